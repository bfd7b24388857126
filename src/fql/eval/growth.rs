//! Assignments whose value only adds to its first operand, such as `list = APPEND(list, x)`.
//!
//! The operand and the addition are evaluated apart. Then the target lets go of its old value, so
//! that an operand which nothing else refers to grows in place, and a loop takes linear time.

use std::mem;

use super::Machine;
use super::expressions::cannot_spread;
use crate::fql::syntax::tree::{Callee, Expression, Kind};
use crate::fql::value::arithmetic::Operator;
use crate::fql::value::reserve_values;
use crate::fql::{Growth, Result, Text, Value};

impl Machine<'_> {
    /// The value of `expression`. `release` gets the operand, once only a limit can stop the write.
    #[inline(never)]
    pub(super) fn grow(
        &mut self,
        expression: &Expression,
        release: impl FnOnce(&mut Self, &Value),
    ) -> Result<Value> {
        let (base, addition) = self.split(expression).map_err(|error| error.at(expression.span))?;
        if addition.is_none() {
            return Ok(base);
        }
        release(self, &base);
        Ok(match (base, addition) {
            (Value::Array(base), Value::Array(addition)) => {
                let mut items = base.into_vec();
                items.append(&mut addition.into_vec());
                items.into()
            }
            (Value::Object(base), Value::Object(addition)) => {
                let mut fields = base.into_fields();
                fields.merge(&addition.fields());
                fields.into()
            }
            (base, addition) => Operator::Add.apply(base, &addition)?,
        })
    }

    /// The first operand and a new value of its type to add to it, or else the result and NONE.
    fn split(&mut self, expression: &Expression) -> Result<(Value, Value)> {
        let mut text = Text::new();
        match &expression.kind {
            Kind::Template(parts) => {
                let base = self.evaluate(&parts[0])?.to_text()?;
                parts[1..].iter().try_for_each(|part| self.append(part, &mut text))?;
                Ok((base.into(), text.into()))
            }
            Kind::Array(items) => match self.evaluate(&items[0].value)? {
                Value::None => Ok((self.items(&items[1..])?.into(), Value::None)),
                base @ Value::Array(_) => Ok((base, self.items(&items[1..])?.into())),
                other => Err(cannot_spread(&other, "Array").at(items[0].value.span)),
            },
            Kind::Object(entries) => match self.evaluate(&entries[0].value)? {
                Value::None => Ok((self.object(&entries[1..])?, Value::None)),
                base @ Value::Object(_) => Ok((base, self.object(&entries[1..])?)),
                ref host if let Some(base) = host.as_object() => {
                    Ok((base.clone().into(), self.object(&entries[1..])?))
                }
                other => Err(cannot_spread(&other, "Object").at(entries[0].value.span)),
            },
            Kind::Call(call) if let Callee::Library(function, name) = call.callee => {
                let start = self.stack.len();
                call.arguments.iter().try_for_each(|argument| self.push(argument))?;
                let addition = match (function.growth, &self.stack[start..]) {
                    (Some(Growth::Text), [Value::String(_), rest @ ..]) => {
                        rest.iter().try_for_each(|value| value.append_to(&mut text))?;
                        text.into()
                    }
                    (Some(Growth::Item), [Value::Array(_), item]) => vec![item.clone()].into(),
                    (Some(Growth::Items), [Value::Array(_), Value::Array(items)]) => {
                        reserve_values(items.len())?;
                        items.to_vec().into()
                    }
                    _ => {
                        let result = self.call_library(function, name, start, expression.span)?;
                        return Ok((result, Value::None));
                    }
                };
                let base = mem::take(&mut self.stack[start]);
                self.trim_stack(start);
                Ok((base, addition))
            }
            _ => {
                let base = self.split_sum(expression, &mut text)?;
                Ok((base, (!text.is_empty()).then_some(text).into()))
            }
        }
    }

    /// A sum up to where it becomes a String. The terms after that go to `rest`.
    fn split_sum(&mut self, sum: &Expression, rest: &mut Text) -> Result<Value> {
        let Kind::Arithmetic(Operator::Add, terms) = &sum.kind else { return self.evaluate(sum) };
        let result = match self.split_sum(&terms[0], rest)? {
            base @ Value::String(_) => self.append(&terms[1], rest).map(|()| base),
            left => Operator::Add.apply(left, &self.evaluate(&terms[1])?),
        };
        result.map_err(|error| error.at(sum.span))
    }
}
