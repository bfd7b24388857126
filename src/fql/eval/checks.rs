//! Test code: an answer that nobody reads is a check, and raises if it is no.

use std::rc::Rc;

use super::Machine;
use super::observed::Observed;
use crate::fql::resolve::{Gives, gives};
use crate::fql::syntax::tree::{Callee, Expression, ExpressionKind, Logic, Name};
use crate::fql::{Error, FalseItem, Fields, Purpose, Result, Role, Value};
use crate::journal;

const DISCARD_HINT: &str = "in a test, an answer that nothing reads is a check; to discard it, \
                            write `LET _ = ...`";

/// Where a value goes that the script itself does not read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Position {
    Statement,
    /// The `RETURN` of a `.fql` test, which may be data of any kind.
    TestResult,
    /// The `RETURN` of an `assert`, which must say yes.
    AssertResult,
}

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn unread(&mut self, expression: &Expression, position: Position) -> Result<Value> {
        // Only the branch that is taken gives the value.
        let is_boolean =
            |branch: &Expression| matches!(branch.kind, ExpressionKind::Constant(Value::Bool(_)));
        let is_answer = |part: &Expression| gives(part, self.functions) == Gives::Answer;
        match &expression.kind {
            // In `x ? true : false`, the choice itself is the answer.
            ExpressionKind::Conditional(parts)
                if parts[1..].iter().any(is_boolean) && is_answer(expression) => {}
            ExpressionKind::Match(choice)
                if is_boolean(&choice.otherwise) && is_answer(expression) => {}
            ExpressionKind::Array(items)
                if position != Position::AssertResult
                    && !items.is_empty()
                    && items.iter().all(|item| !item.spread && is_answer(&item.value)) =>
            {
                return items.iter().map(|item| self.check(&item.value, position)).collect();
            }
            ExpressionKind::Record(shape, values)
                if position != Position::AssertResult
                    && !values.is_empty()
                    && values.iter().all(is_answer) =>
            {
                let values = values
                    .iter()
                    .map(|value| self.check(value, position))
                    .collect::<Result<_>>()?;
                return Ok(Fields::with_shape(Rc::clone(shape), values).into());
            }
            ExpressionKind::Conditional(parts) => {
                let taken = if self.holds(&parts[0])? { &parts[1] } else { &parts[2] };
                return self.unread(taken, position);
            }
            ExpressionKind::Match(choice) => {
                let taken = self.chosen_arm(choice).map_err(|error| error.at(expression.span))?;
                return self.unread(taken, position);
            }
            _ => {}
        }
        let value = match (gives(expression, self.functions), &expression.kind) {
            (Gives::Nothing | Gives::Assertion, _) => return self.evaluate_unread(expression),
            (Gives::Answer, _) => return self.check(expression, position),
            (Gives::Read, _) if position != Position::TestResult => {
                return self.check(expression, position);
            }
            (Gives::Action, _) => match self.evaluate_unread(expression)? {
                Value::Bool(false) => {
                    return Err(failed(expression, &describe_miss(expression), position));
                }
                value => value,
            },
            // A guard, such as `cond AND ACTION()`.
            (_, ExpressionKind::Logic(logic, operands)) => match self.evaluate(&operands[0])? {
                left if logic.is_decided_by(&left) => left,
                _ => return self.unread(&operands[1], position),
            },
            _ => self.evaluate_unread(expression)?,
        };
        if position == Position::AssertResult && !value.is_truthy() {
            return Err(failed(expression, &describe_value(&value, position), position));
        }
        Ok(value)
    }

    fn check(&mut self, expression: &Expression, position: Position) -> Result<Value> {
        let (observed, part) = self.answer(expression, position)?;
        if !is_no(&observed, part) {
            return Ok(observed.value);
        }
        let mut error = Error::assertion(describe(&observed, position));
        error.notes = observed.differences();
        Err(explain(error, position).at(part.span))
    }

    /// Evaluates an answer, and counts it if it is yes. Also gives the part that decided.
    fn answer<'e>(
        &mut self,
        expression: &'e Expression,
        position: Position,
    ) -> Result<(Observed, &'e Expression)> {
        let (passed_before, start) = (journal::checks().passed, self.start_of_check());
        let (observed, part) = self.deciding_part(expression, position)?;
        // A wait or a `T::` call in it has been counted already.
        let is_counted = journal::checks().passed > passed_before;
        let is_new_yes = !is_counted && matches!(observed.value, Value::Bool(true));
        if is_new_yes {
            journal::count_check(true);
        }
        if let Some(start) = start.filter(|_| is_new_yes || is_no(&observed, part)) {
            self.note_check(expression.span, start, is_new_yes);
        }
        Ok((observed, part))
    }

    fn deciding_part<'e>(
        &mut self,
        expression: &'e Expression,
        position: Position,
    ) -> Result<(Observed, &'e Expression)> {
        match &expression.kind {
            ExpressionKind::Logic(Logic::And, operands) => {
                let (left, part) = self.deciding_part(&operands[0], position)?;
                if left.value.is_truthy() {
                    return self.deciding_part(&operands[1], position);
                }
                Ok((left, part))
            }
            ExpressionKind::Wait(wait) if wait.on_timeout.is_none() => {
                match self
                    .wait_for(wait, expression.span)
                    .map_err(|error| error.at(expression.span))?
                {
                    Ok(value) => Ok((Observed::of(value), expression)),
                    Err(timed_out) => Err(explain(timed_out, position).at(expression.span)),
                }
            }
            _ => Ok((self.observe(expression)?, expression)),
        }
    }

    /// What a loop whose values nobody reads returns for one item. A no is kept to the end of the
    /// script, so that a `?` around a top-level loop cannot hide it.
    #[inline(never)]
    pub(super) fn unread_item(
        &mut self,
        expression: &Expression,
        variables: &[Name],
    ) -> Result<Value> {
        let (value, denial) = match gives(expression, self.functions) {
            Gives::Answer => {
                let (observed, part) = self.answer(expression, Position::TestResult)?;
                let denial = is_no(&observed, part)
                    .then(|| (part, describe(&observed, Position::TestResult)));
                (observed.value, denial)
            }
            other => {
                let value = self.evaluate_unread(expression)?;
                let counts = other == Gives::Action || self.role == Role::Assert;
                let is_no = counts && matches!(value, Value::Bool(false));
                (value, is_no.then(|| (expression, String::new())))
            }
        };
        if let Some((part, detail)) = denial.filter(|_| self.false_item.is_none()) {
            let item = self.describe_row(variables);
            let found = FalseItem { span: part.span, item, detail };
            // A function may be in another file, which only an error that leaves it can tell.
            if self.call_depth > 0 {
                return Err(found.failure());
            }
            self.false_item = Some(found);
        }
        Ok(value)
    }

    #[cold]
    pub(super) fn describe_row(&mut self, variables: &[Name]) -> String {
        let described = variables
            .iter()
            .map(|name| format!("{} = {}", name.text, self.local(name.place.slot).preview()));
        let described = described.collect::<Vec<_>>().join(", ");
        if described.is_empty() { "an item".to_owned() } else { described }
    }
}

#[cold]
fn failed(expression: &Expression, detail: &str, position: Position) -> Error {
    explain(Error::assertion(detail), position).at(expression.span)
}

/// Counts a check that did not hold, and says why a statement was one.
fn explain(error: Error, position: Position) -> Error {
    journal::count_check(false);
    if position == Position::Statement { error.note(DISCARD_HINT) } else { error }
}

/// A wait that held is a yes whatever it gives, and a library call says no only with `false`.
fn is_no(observed: &Observed, part: &Expression) -> bool {
    match &part.kind {
        ExpressionKind::Wait(wait) if wait.on_timeout.is_none() => false,
        ExpressionKind::Call(call) if matches!(call.callee, Callee::Library(..)) => {
            matches!(observed.value, Value::Bool(false))
        }
        _ => !observed.value.is_truthy(),
    }
}

fn describe(observed: &Observed, position: Position) -> String {
    observed.written_out().unwrap_or_else(|| describe_value(&observed.value, position))
}

fn describe_value(value: &Value, position: Position) -> String {
    let subject = match position {
        Position::Statement => "this gives",
        Position::TestResult => "the script returned",
        Position::AssertResult => "the assert script returned",
    };
    let hint = match value {
        Value::Bool(_) => "",
        Value::None => ", as a misspelt key does; if that is right, say so with T::NONE(...)",
        _ => ", which counts as no; if that is right, say so with T::EQ(...)",
    };
    format!("{subject} {}{hint}", value.preview())
}

fn describe_miss(expression: &Expression) -> String {
    match &expression.kind {
        ExpressionKind::Call(call) => match call.callee {
            Callee::Library(function, name) if function.purpose == Purpose::Action => {
                format!("{name} found no element")
            }
            _ => format!("{}() returned false", call.name.text),
        },
        _ => "this gives false".to_owned(),
    }
}
