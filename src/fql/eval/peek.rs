//! Reads operands where they are, without making a value of each.
//!
//! Moving a value costs more than most operators do, so the evaluator tries these first. Nothing
//! here has an effect or raises: on `None` the expression is evaluated in the usual way.

use super::Machine;
use crate::fql::syntax::tree::{Expression, ExpressionKind, Step, StepKind};
use crate::fql::value::arithmetic::{Number, Operator};
use crate::fql::{Value, shortcuts};

/// Bounds the work that is wasted where a long chain turns out not to be of numbers.
const MAX_DEPTH: u32 = 6;
/// Bounds the recursion along a path.
const MAX_STEPS: usize = 8;

impl Machine<'_> {
    #[inline(always)]
    pub(super) fn peek_number(&self, expression: &Expression) -> Option<Number> {
        self.number_at(expression, 0)
    }

    #[inline(always)]
    fn number_at(&self, expression: &Expression, depth: u32) -> Option<Number> {
        if !shortcuts::enabled() {
            return None;
        }
        match &expression.kind {
            ExpressionKind::Local(slot) => Number::of(&self.stack[self.base + *slot as usize]),
            ExpressionKind::Constant(value) => Number::of(value),
            ExpressionKind::Arithmetic(operator, operands) => {
                self.peek_arithmetic(*operator, operands, depth)
            }
            ExpressionKind::Path(source, steps) => self.number_in_path(source, steps, depth),
            _ => None,
        }
    }

    #[inline(never)]
    pub(super) fn peek_arithmetic(
        &self,
        operator: Operator,
        [left, right]: &[Expression; 2],
        depth: u32,
    ) -> Option<Number> {
        if depth >= MAX_DEPTH {
            return None;
        }
        operator.on_numbers(self.number_at(left, depth + 1)?, self.number_at(right, depth + 1)?)
    }

    #[inline(never)]
    fn number_in_path(&self, source: &Expression, steps: &[Step], depth: u32) -> Option<Number> {
        self.peek_path(source, steps, depth, Number::of)
    }

    /// Gives `read` the value of a variable, a constant or a plain path.
    #[inline(always)]
    pub(super) fn peek<T>(
        &self,
        expression: &Expression,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<T> {
        match &expression.kind {
            ExpressionKind::Path(source, steps) => self.peek_path(source, steps, 0, read),
            _ => read(self.stored(expression)?),
        }
    }

    #[inline(always)]
    fn stored<'v>(&'v self, expression: &'v Expression) -> Option<&'v Value> {
        if !shortcuts::enabled() {
            return None;
        }
        match &expression.kind {
            ExpressionKind::Local(slot) => Some(&self.stack[self.base + *slot as usize]),
            ExpressionKind::Constant(value) => Some(value),
            ExpressionKind::Variable(name) => Some(&self.stack[self.position(name.place)]),
            ExpressionKind::Parameter(_, index) => Some(&self.parameters[*index]),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn peek_path<T>(
        &self,
        source: &Expression,
        steps: &[Step],
        depth: u32,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<T> {
        match (self.stored(source)?, steps) {
            (Value::Object(object), [Step { kind: StepKind::Key { key, cache, .. }, .. }]) => {
                read(object.fields().get_cached(key, cache)?)
            }
            (value, _) if steps.len() <= MAX_STEPS && depth < MAX_DEPTH => {
                self.walk(value, steps, depth + 1, read)
            }
            _ => None,
        }
    }

    fn walk<T>(
        &self,
        value: &Value,
        steps: &[Step],
        depth: u32,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Option<T> {
        let (step, rest) = steps.split_first()?;
        let next = |member: &Value| {
            if rest.is_empty() { read(member) } else { self.walk(member, rest, depth, read) }
        };
        match (value, &step.kind) {
            (Value::Object(object), StepKind::Key { key, cache, .. }) => {
                next(object.fields().get_cached(key, cache)?)
            }
            (Value::Object(object), StepKind::Index(member)) => {
                next(object.fields().get(self.stored(&member.key)?.as_str()?)?)
            }
            (Value::Array(array), StepKind::Index(member)) => {
                let index = self.number_at(&member.key, depth)?.as_int()?;
                next(array.items().get(usize::try_from(index).ok()?)?)
            }
            _ => None,
        }
    }
}
