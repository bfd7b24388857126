//! Telling an action that nobody reads its answer, so that it waits for its element and raises.

use super::Machine;
use crate::fql::resolve::Routine;
use crate::fql::syntax::tree::{Expression, ExpressionKind};
use crate::fql::{Reader, Result, Role, Span, Value};

impl Machine<'_> {
    /// Evaluates an expression of test code whose value goes nowhere.
    pub(super) fn evaluate_unread(&mut self, expression: &Expression) -> Result<Value> {
        let call = match &expression.kind {
            ExpressionKind::Conditional(parts) => {
                let taken = if self.holds(&parts[0])? { &parts[1] } else { &parts[2] };
                return self.evaluate_unread(taken);
            }
            ExpressionKind::Match(choice) => {
                let taken = self.chosen_arm(choice).map_err(|error| error.at(expression.span))?;
                return self.evaluate_unread(taken);
            }
            ExpressionKind::Logic(logic, operands) => {
                return match self.evaluate(&operands[0])? {
                    left if logic.is_decided_by(&left) => Ok(left),
                    _ => self.evaluate_unread(&operands[1]),
                };
            }
            ExpressionKind::Recover(guarded, _) => guarded.span,
            _ => expression.span,
        };
        let outer = self.unread_call.replace(call);
        let value = self.evaluate(expression);
        self.unread_call = outer;
        value
    }

    /// Runs the body of a `FUNC` whose result nobody reads.
    #[inline(never)]
    pub(super) fn run_unread(&mut self, routine: &Routine) -> Result<Value> {
        routine.statements.iter().try_for_each(|statement| self.execute(statement))?;
        routine.result.as_ref().map_or(Ok(Value::None), |result| self.evaluate_unread(result))
    }

    #[inline(always)]
    pub(super) fn reader(&self, call: Span) -> Reader {
        match self.role {
            Role::UnderTest => Reader::ScriptUnderTest,
            _ if self.unread_call == Some(call) => Reader::Nobody,
            _ => Reader::TestCode,
        }
    }
}
