//! Assignments and `DELETE`.

use std::mem;

use super::Machine;
use crate::fql::syntax::tree::{Access, Assignment, Expression, Kind, Place, Target};
use crate::fql::value::arithmetic::{Number, Operator};
use crate::fql::{Growth, Result, Text, Value};

impl Machine<'_> {
    #[inline]
    pub(super) fn assign(&mut self, assignment: &Assignment) -> Result<()> {
        let Assignment { target, operator, value, growth } = assignment;
        if !target.members.is_empty() {
            return self.assign_member(assignment);
        }
        let place = target.variable.place;
        let peeked = || match operator {
            Some(operator) => operator.on_numbers(
                Number::of(&self.stack[self.position(place)])?,
                self.peek_number(value)?,
            ),
            None => self.peek_number(value),
        };
        if let Some(number) = peeked() {
            self.variable(place).assign(number.into());
            return Ok(());
        }
        let new = match (operator, growth, &*self.variable(place)) {
            (None, Some(Growth::Text), Value::String(_)) => return self.grow_text(place, value),
            (None, Some(Growth::Items), Value::Array(_)) => return self.grow_items(place, value),
            (None, ..) => self.evaluate(value)?,
            (Some(operator), _, old) => {
                let old = old.share();
                self.combine(old, *operator, value, |machine| {
                    *machine.variable(place) = Value::None
                })?
            }
        };
        self.variable(place).assign(new);
        Ok(())
    }

    /// The value of `old operator= right`. Before a String is added to, `release` empties the place
    /// that it came from, so that it grows in place and building one in a loop takes linear time.
    #[inline(always)]
    fn combine(
        &mut self,
        old: Value,
        operator: Operator,
        right: &Expression,
        release: impl FnOnce(&mut Self),
    ) -> Result<Value> {
        let mut right = self.evaluate(right)?;
        if let (Value::String(_), Operator::Add) = (&old, operator) {
            right = right.to_text()?.into();
            release(self);
        }
        operator.apply(old, &right)
    }

    fn assign_member(&mut self, assignment: &Assignment) -> Result<()> {
        let Some((container, key)) = self.locate(&assignment.target)? else { return Ok(()) };
        // As upstream, `a?.b = x` only replaces a value that is there.
        let only_replaces =
            assignment.target.members.last().is_some_and(|last| last.access == Access::Optional);
        if only_replaces && container.member(&key)?.is_none() {
            return Ok(());
        }
        let new = match assignment.operator {
            None => self.evaluate(&assignment.value)?,
            Some(operator) => {
                self.combine(container.member(&key)?, operator, &assignment.value, |_| {
                    if !matches!(container, Value::Host(_)) {
                        // If this fails, so does the write below.
                        let _ = container.set_member(&key, Value::None);
                    }
                })?
            }
        };
        container.set_member(&key, new)
    }

    pub(super) fn delete(&mut self, target: &Target) -> Result<()> {
        self.locate(target)?.map_or(Ok(()), |(container, key)| container.remove_member(&key))
    }

    /// The container and key of a target's last member, unless a `?.` met NONE on the way.
    fn locate(&mut self, target: &Target) -> Result<Option<(Value, Value)>> {
        let (mut container, mut key) = (self.variable(target.variable.place).clone(), None);
        for member in &target.members {
            if let Some(key) = &key {
                container = container.member(key)?;
            }
            if member.access == Access::Optional && container.is_none() {
                return Ok(None);
            }
            key = Some(self.evaluate(&member.key)?);
        }
        Ok(key.map(|key| (container, key)))
    }

    fn grow_text(&mut self, place: Place, value: &Expression) -> Result<()> {
        let mut addition = Text::new();
        self.added_text(value, &mut addition)?;
        let old = mem::take(self.variable(place));
        *self.variable(place) = Operator::Add.apply(old, &addition.into())?;
        Ok(())
    }

    /// All of `value` but its first operand, which is the variable.
    fn added_text(&mut self, value: &Expression, addition: &mut Text) -> Result<()> {
        let parts: &[Expression] = match &value.kind {
            Kind::Arithmetic(_, operands) => {
                self.added_text(&operands[0], addition)?;
                &**operands
            }
            Kind::Template(parts) => parts,
            Kind::Call(call) => &call.arguments,
            _ => return Ok(()),
        };
        parts[1..].iter().try_for_each(|part| self.append(part, addition))
    }

    fn grow_items(&mut self, place: Place, value: &Expression) -> Result<()> {
        let additions = match &value.kind {
            Kind::Array(items) => self.items(&items[1..])?,
            Kind::Call(call) => vec![self.evaluate(&call.arguments[1])?],
            _ => Vec::new(),
        };
        if let Value::Array(array) = mem::take(self.variable(place)) {
            let mut items = array.into_vec();
            items.extend(additions);
            *self.variable(place) = items.into();
        }
        Ok(())
    }
}
