//! Evaluating a condition so that a no can be explained: a comparison keeps its two sides, and a
//! question its arguments.

use super::Machine;
use super::expressions::compare;
use crate::error::Note;
use crate::fql::syntax::tree::{Callee, Comparison, Expression, ExpressionKind, Logic};
use crate::fql::{Purpose, Result, Value, value};

/// A value, and what led to it. Nothing is formatted until it is shown.
pub(super) struct Observed {
    pub value: Value,
    inputs: Inputs,
}

enum Inputs {
    Unknown,
    Comparison(Comparison, Value, Value),
    Question(&'static str, Vec<Value>),
}

impl Machine<'_> {
    /// Gives what [`Machine::evaluate`] gives. Of an `AND`, it observes the operand that decided.
    pub(super) fn observe(&mut self, expression: &Expression) -> Result<Observed> {
        crate::limits::descend()?;
        match &expression.kind {
            ExpressionKind::Logic(Logic::And, operands) => {
                let left = self.observe(&operands[0])?;
                if left.value.is_truthy() { self.observe(&operands[1]) } else { Ok(left) }
            }
            ExpressionKind::Compare(comparison, operands) => {
                let (left, right) = (self.evaluate(&operands[0])?, self.evaluate(&operands[1])?);
                let holds = compare(*comparison, &left, &right)
                    .map_err(|error| error.at(expression.span))?;
                let inputs = Inputs::Comparison(*comparison, left, right);
                Ok(Observed { value: holds.into(), inputs })
            }
            ExpressionKind::Call(call)
                if let Callee::Library(function, name) = call.callee
                    && matches!(function.purpose, Purpose::Question | Purpose::Action) =>
            {
                let start = self.stack.len();
                call.arguments.iter().try_for_each(|argument| self.push(argument))?;
                let inputs = Inputs::Question(name, self.stack[start..].to_vec());
                let value = self.call_library(function, name, start, expression.span)?;
                Ok(Observed { value, inputs })
            }
            _ => Ok(Observed::of(self.evaluate(expression)?)),
        }
    }
}

impl Observed {
    pub fn of(value: Value) -> Self {
        Self { value, inputs: Inputs::Unknown }
    }

    /// The condition with its values written out, such as `4 == 5 is false`.
    pub fn written_out(&self) -> Option<String> {
        let condition = match &self.inputs {
            Inputs::Unknown => return None,
            Inputs::Comparison(comparison, left, right) => {
                format!("{} {} {}", left.preview(), operator(*comparison), right.preview())
            }
            Inputs::Question(name, arguments) => {
                let arguments: Vec<_> = arguments.iter().map(Value::preview).collect();
                format!("{name}({})", arguments.join(", "))
            }
        };
        Some(format!("{condition} is {}", self.value.preview()))
    }

    /// What the last try of a wait saw.
    pub fn as_last_try(&self) -> String {
        match self.written_out() {
            Some(condition) => format!("on the last try, {condition}"),
            None => format!("the last value was {}", self.value.preview()),
        }
    }

    /// Where the sides of an `==` differ. The right one counts as expected.
    pub fn differences(&self) -> Vec<Note> {
        match &self.inputs {
            Inputs::Comparison(Comparison::Equal, left, right) => value::differences(right, left),
            _ => Vec::new(),
        }
    }
}

fn operator(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "==",
        Comparison::NotEqual => "!=",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
        Comparison::In => "IN",
        Comparison::NotIn => "NOT IN",
    }
}
