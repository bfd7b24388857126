//! `?` and `ON ERROR`.

use std::time::Duration;

use super::Machine;
use crate::fql::syntax::tree::{Expression, ExpressionKind, Fallback, Recovery};
use crate::fql::{Result, Value};
use crate::limits;

impl Machine<'_> {
    pub(super) fn recover(&mut self, guarded: &Expression, recovery: &Recovery) -> Result<Value> {
        let height = self.stack.len();
        let Recovery::Handle { retries, delay, backoff, fallback } = recovery else {
            let (salvaged, outcome) = self.salvage(guarded);
            self.trim_stack(height);
            return match outcome {
                Err(error) if !error.is_catchable() => Err(error),
                _ => Ok(salvaged),
            };
        };
        let mut attempt = 0;
        let error = loop {
            let outcome = match &guarded.kind {
                ExpressionKind::Wait(wait) => self.wait(wait, guarded.span),
                _ => self.evaluate(guarded).map(Ok),
            };
            let error = match outcome {
                Ok(result) => return result,
                Err(error) if !error.is_catchable() => return Err(error),
                Err(error) => error,
            };
            self.trim_stack(height);
            if attempt == *retries {
                break error;
            }
            let base = delay
                .as_ref()
                .map_or(Ok(Duration::ZERO), |delay| self.evaluate_as(delay, Value::to_wait))?;
            limits::sleep(backoff.delay(base, attempt))?;
            attempt += 1;
        };
        match fallback {
            Fallback::Fail => Err(error),
            Fallback::Return(value) => self.evaluate(value),
        }
    }

    /// The value, or what there is of it after an error: NONE, or a loop's rows so far.
    fn salvage(&mut self, guarded: &Expression) -> (Value, Result<()>) {
        if let ExpressionKind::Loop(inner) = &guarded.kind {
            let (rows, outcome) = self.collect_loop(inner);
            return (rows.into(), outcome);
        }
        match self.evaluate(guarded) {
            Ok(value) => (value, Ok(())),
            Err(error) => (Value::None, Err(error)),
        }
    }
}
