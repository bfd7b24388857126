//! Test code: an answer that nobody reads is a check, and raises if it is no.

use super::Machine;
use super::expressions::compare;
use crate::fql::resolve::{Gives, gives};
use crate::fql::syntax::tree::{self, Callee, Comparison, Expression, Kind, Logic, Name};
use crate::fql::{Error, FalseItem, Purpose, Result, Role, Value};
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
        match &expression.kind {
            Kind::Conditional(parts) => {
                let taken = if self.holds(&parts[0])? { &parts[1] } else { &parts[2] };
                return self.unread(taken, position);
            }
            Kind::Match(choice) => {
                let taken = self.chosen_arm(choice).map_err(|error| error.at(expression.span))?;
                return self.unread(taken, position);
            }
            _ => {}
        }
        let value = match (gives(expression, self.functions), &expression.kind) {
            (Gives::Nothing | Gives::Assertion, _) => return self.evaluate(expression),
            (Gives::Answer, _) => return self.check(expression, position),
            (Gives::Read, _) if position != Position::TestResult => {
                return self.check(expression, position);
            }
            (Gives::Action, _) => match self.evaluate(expression)? {
                Value::Bool(false) => {
                    return Err(failed(expression, &describe_miss(expression), position));
                }
                value => value,
            },
            // A guard, such as `cond AND ACTION()`.
            (_, Kind::Logic(logic, operands)) => match self.evaluate(&operands[0])? {
                left if logic.is_decided_by(&left) => left,
                _ => return self.unread(&operands[1], position),
            },
            _ => self.evaluate(expression)?,
        };
        if position == Position::AssertResult && !value.is_truthy() {
            return Err(failed(expression, &describe_value(&value, position), position));
        }
        Ok(value)
    }

    fn check(&mut self, expression: &Expression, position: Position) -> Result<Value> {
        let (value, denial) = self.answer(expression, position)?;
        denial.map_or(Ok(value), |(part, detail)| Err(failed(part, &detail, position)))
    }

    /// Evaluates an answer, and counts it if it is yes. For a no, also gives the part that said so
    /// and what it saw.
    fn answer<'e>(
        &mut self,
        expression: &'e Expression,
        position: Position,
    ) -> Result<(Value, Option<(&'e Expression, String)>)> {
        let passed_before = journal::checks().passed;
        let (value, denial) = self.explained(expression, position)?;
        // A wait or a `T::` call in it has been counted already.
        let is_counted = journal::checks().passed > passed_before;
        if denial.is_none() && !is_counted && matches!(value, Value::Bool(true)) {
            journal::count_check(true);
        }
        Ok((value, denial))
    }

    fn explained<'e>(
        &mut self,
        expression: &'e Expression,
        position: Position,
    ) -> Result<(Value, Option<(&'e Expression, String)>)> {
        let locate = |error: Error| error.at(expression.span);
        let (value, detail) = match &expression.kind {
            Kind::Logic(Logic::And, operands) => {
                return match self.explained(&operands[0], position)? {
                    (value, None) if value.is_truthy() => self.explained(&operands[1], position),
                    decided => Ok(decided),
                };
            }
            Kind::Compare(comparison, operands) => {
                let (left, right) = (self.evaluate(&operands[0])?, self.evaluate(&operands[1])?);
                let holds = compare(*comparison, &left, &right).map_err(locate)?;
                (holds.into(), (!holds).then(|| describe_comparison(*comparison, &left, &right)))
            }
            Kind::Wait(wait) if wait.on_timeout.is_none() => {
                match self.wait_for(wait).map_err(locate)? {
                    Ok(value) => (value, None),
                    Err(timed_out) => return Err(explain(timed_out, position).at(expression.span)),
                }
            }
            Kind::Call(call) if matches!(call.callee, Callee::Library(..)) => {
                self.question(call, expression)?
            }
            _ => {
                let value = self.evaluate(expression)?;
                let detail = (!value.is_truthy()).then(|| describe_value(&value, position));
                (value, detail)
            }
        };
        Ok((value, detail.map(|detail| (expression, detail))))
    }

    /// Calls a library function, and writes the call out with its arguments if it says no.
    fn question(
        &mut self,
        call: &tree::Call,
        whole: &Expression,
    ) -> Result<(Value, Option<String>)> {
        let Callee::Library(function, name) = call.callee else {
            return Err(Error::bug("a question is not a library call"));
        };
        let start = self.stack.len();
        call.arguments.iter().try_for_each(|argument| self.push(argument))?;
        let arguments = self.stack[start..].to_vec();
        let value = self.call_library(function, name, start, whole.span)?;
        let detail = matches!(value, Value::Bool(false)).then(|| {
            let arguments: Vec<_> = arguments.iter().map(Value::preview).collect();
            format!("{name}({}) is false", arguments.join(", "))
        });
        Ok((value, detail))
    }

    /// What a loop whose values nobody reads returns for one item. A no is kept to the end of the
    /// script, so that a `?` around the loop cannot hide it.
    #[inline(never)]
    pub(super) fn unread_item(
        &mut self,
        expression: &Expression,
        variables: &[Name],
    ) -> Result<Value> {
        let (value, denial) = match gives(expression, self.functions) {
            Gives::Answer => self.answer(expression, Position::TestResult)?,
            other => {
                let value = self.evaluate(expression)?;
                let counts = other == Gives::Action || self.role == Role::Assert;
                let is_no = counts && matches!(value, Value::Bool(false));
                (value, is_no.then(|| (expression, String::new())))
            }
        };
        if let Some((part, detail)) = denial.filter(|_| self.false_item.is_none()) {
            let item = self.describe_row(variables);
            self.false_item = Some(FalseItem { span: part.span, item, detail });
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
    explain(Error::script(format_args!("assertion error: {detail}")), position).at(expression.span)
}

/// Counts a check that did not hold, and says why a statement was one.
fn explain(error: Error, position: Position) -> Error {
    journal::count_check(false);
    if position == Position::Statement { error.note(DISCARD_HINT) } else { error }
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
        Kind::Call(call) => match call.callee {
            Callee::Library(function, name) if function.purpose == Purpose::Action => {
                format!("{name} found no element")
            }
            _ => format!("{}() returned false", call.name.text),
        },
        _ => "this gives false".to_owned(),
    }
}

fn describe_comparison(comparison: Comparison, left: &Value, right: &Value) -> String {
    let operator = match comparison {
        Comparison::Equal => "==",
        Comparison::NotEqual => "!=",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
        Comparison::In => "IN",
        Comparison::NotIn => "NOT IN",
    };
    format!("{} {operator} {} is false", left.preview(), right.preview())
}
