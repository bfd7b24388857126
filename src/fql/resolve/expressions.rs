//! Resolves the names inside expressions.

use super::scope::Meaning;
use super::{Resolver, Use, differences, options};
use crate::fql::syntax::tree::{
    Access, Amount, Callee, Difference, Expression, ExpressionKind, Fallback, Limit, Match,
    MatchPattern, Method, Name, Query, Recovery, Step, StepKind, Wait,
};
use crate::fql::{Error, Result, Value};
use crate::limits;

impl Resolver {
    pub(super) fn expression(&mut self, expression: &mut Expression) -> Result<()> {
        limits::descend()?;
        self.parts(expression)?;
        options::find(expression, self.function_library, &mut self.unknown_options);
        self.differences.extend(differences::find(expression));
        Ok(())
    }

    fn parts(&mut self, expression: &mut Expression) -> Result<()> {
        let span = expression.span;
        match &mut expression.kind {
            ExpressionKind::Constant(Value::String(text)) if self.notes_mentions => {
                self.uses.push(Use::Text(text.clone()));
                Ok(())
            }
            ExpressionKind::Constant(_) | ExpressionKind::Local(_) => Ok(()),
            ExpressionKind::Variable(name) => {
                if let Some(Meaning::Function { .. }) = self.look_up(name) {
                    let message = format_args!(
                        "Variable '{0}' is not defined: '{0}' is a function",
                        name.text
                    );
                    return Err(Error::compile(message, span));
                }
                if name.place.level == self.scopes.level() {
                    expression.kind = ExpressionKind::Local(name.place.slot);
                }
                Ok(())
            }
            ExpressionKind::Parameter(name, index) => {
                *index = self.parameter(name, span);
                Ok(())
            }
            ExpressionKind::Template(parts) | ExpressionKind::Record(_, parts) => self.each(parts),
            ExpressionKind::Array(items) => self.each(items.iter_mut().map(|item| &mut item.value)),
            ExpressionKind::Object(entries) => self.each(
                entries.iter_mut().flat_map(|entry| entry.key.iter_mut().chain([&mut entry.value])),
            ),
            ExpressionKind::Path(source, steps) => {
                self.expression(source)?;
                if let Some(Step { kind: StepKind::Key { .. } | StepKind::Index(_), .. }) =
                    steps.first()
                {
                    self.literals.note_harmless_use(source, self.scopes.level());
                }
                if let (
                    ExpressionKind::Parameter(..),
                    Some(Use::Parameter { keys, is_optional, .. }),
                ) = (&source.kind, self.uses.last_mut())
                {
                    *is_optional = steps.first().is_some_and(|step| {
                        matches!(step.kind, StepKind::Key { access: Access::Optional, .. })
                    });
                    keys.extend(steps.iter().map_while(|step| match &step.kind {
                        StepKind::Key { key, .. } => Some(key.clone()),
                        _ => None,
                    }));
                }
                self.steps(steps)
            }
            ExpressionKind::Call(call) => self.call(call, span),
            ExpressionKind::Arithmetic(_, operands)
            | ExpressionKind::Compare(_, operands)
            | ExpressionKind::Binary(_, operands)
            | ExpressionKind::Logic(_, operands) => self.each(&mut **operands),
            ExpressionKind::Conditional(parts) => self.each(&mut **parts),
            ExpressionKind::Matches { subject: operand, .. }
            | ExpressionKind::Not(operand)
            | ExpressionKind::Sign { operand, .. }
            | ExpressionKind::Distinct(operand) => self.expression(operand),
            ExpressionKind::Loop(inner) => {
                self.for_loop(inner)?;
                let message = "this loop has no RETURN, so it cannot be used as a value";
                if inner.collects() { Ok(()) } else { Err(Error::compile(message, span)) }
            }
            ExpressionKind::Match(choice) => self.match_expression(choice),
            ExpressionKind::Query(source, query) => {
                self.expression(source)?;
                self.query(query)
            }
            ExpressionKind::Dispatch(dispatch) => {
                self.each([&mut dispatch.target, &mut dispatch.event])?;
                self.each(dispatch.payload.iter_mut().chain(&mut dispatch.options))
            }
            ExpressionKind::Wait(wait) => self.wait(wait),
            ExpressionKind::Recover(guarded, recovery) => {
                self.expression(guarded)?;
                if let (Some(Callee::User(_)), Recovery::Handle { .. }) =
                    (callee(guarded), &**recovery)
                {
                    self.differences.push((guarded.span, Difference::RecoveredUserFunction));
                }
                self.recovery(recovery)
            }
        }
    }

    pub(super) fn recovery(&mut self, recovery: &mut Recovery) -> Result<()> {
        let Recovery::Handle { delay, fallback, .. } = recovery else { return Ok(()) };
        self.optional(delay)?;
        self.fallback(fallback)
    }

    pub(super) fn each<'a>(
        &mut self,
        expressions: impl IntoIterator<Item = &'a mut Expression>,
    ) -> Result<()> {
        expressions.into_iter().try_for_each(|expression| self.expression(expression))
    }

    pub(super) fn optional(&mut self, expression: &mut Option<Expression>) -> Result<()> {
        self.each(expression)
    }

    pub(super) fn limit(&mut self, limit: &mut Limit) -> Result<()> {
        self.each(limit.offset.iter_mut().chain([&mut limit.count]))
    }

    /// Resolves where `.` means `item`.
    fn with_item(
        &mut self,
        item: &mut Name,
        resolve: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.scoped(|resolver| {
            resolver.scopes.declare(item, Meaning::Constant)?;
            resolve(resolver)
        })
    }

    fn steps(&mut self, steps: &mut [Step]) -> Result<()> {
        steps.iter_mut().try_for_each(|step| match &mut step.kind {
            StepKind::Key { .. } => Ok(()),
            StepKind::Index(member) => self.expression(&mut member.key),
            StepKind::Query(query) => self.query(query),
            StepKind::Expand(expansion) => {
                self.with_item(&mut expansion.item, |resolver| {
                    resolver.optional(&mut expansion.filter)?;
                    expansion.limit.iter_mut().try_for_each(|limit| resolver.limit(limit))?;
                    resolver.optional(&mut expansion.result)
                })?;
                self.steps(&mut expansion.each)
            }
            StepKind::Test(test) => {
                if let Amount::AtLeast(amount) | Amount::Within(amount) = &mut test.amount {
                    self.expression(amount)?;
                }
                self.with_item(&mut test.item, |resolver| resolver.optional(&mut test.filter))
            }
        })
    }

    fn query(&mut self, query: &mut Query) -> Result<()> {
        self.each(
            [&mut query.expression].into_iter().chain(&mut query.params).chain(&mut query.options),
        )
    }

    fn match_expression(&mut self, choice: &mut Match) -> Result<()> {
        self.optional(&mut choice.subject)?;
        for arm in &mut choice.arms {
            self.scoped(|resolver| {
                arm.pattern.iter_mut().try_for_each(|pattern| resolver.match_pattern(pattern))?;
                resolver.each(arm.guard.iter_mut().chain([&mut arm.result]))
            })?;
        }
        self.expression(&mut choice.otherwise)
    }

    fn match_pattern(&mut self, pattern: &mut MatchPattern) -> Result<()> {
        match pattern {
            MatchPattern::Literal(literal) => self.expression(literal),
            MatchPattern::Name(name) => self.scopes.declare(name, Meaning::Constant),
            MatchPattern::Object(fields) => {
                fields.iter_mut().try_for_each(|(_, field)| self.match_pattern(field))
            }
        }
    }

    fn wait(&mut self, wait: &mut Wait) -> Result<()> {
        for arm in &mut wait.arms {
            self.each(
                [&mut arm.subject].into_iter().chain(&mut arm.source).chain(&mut arm.options),
            )?;
        }
        self.with_item(&mut wait.item, |resolver| {
            resolver.each(wait.arms.iter_mut().flat_map(|arm| &mut arm.conditions))
        })?;
        self.optional(&mut wait.timeout)?;
        match &mut wait.method {
            Method::Poll(polling) => {
                self.each(
                    polling
                        .interval
                        .iter_mut()
                        .chain(&mut polling.longest_interval)
                        .chain(&mut polling.jitter),
                )?;
            }
            Method::Event { trigger } => {
                self.uses.push(Use::Check);
                self.scoped(|resolver| {
                    trigger.iter_mut().try_for_each(|statement| resolver.statement(statement))
                })?;
            }
        }
        if let Some(Fallback::Fail) = wait.on_timeout {
            self.uses.push(Use::Check);
        }
        wait.on_timeout.iter_mut().try_for_each(|fallback| self.fallback(fallback))
    }

    fn fallback(&mut self, fallback: &mut Fallback) -> Result<()> {
        match fallback {
            Fallback::Fail => Ok(()),
            Fallback::Return(value) => self.expression(value),
        }
    }
}

fn callee(expression: &Expression) -> Option<Callee> {
    match &expression.kind {
        ExpressionKind::Call(call) => Some(call.callee),
        _ => None,
    }
}
