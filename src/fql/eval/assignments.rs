//! Assignments and `DELETE`.

use super::Machine;
use crate::fql::syntax::tree::{Access, Assignment, Expression, Target};
use crate::fql::value::arithmetic::{Number, Operator};
use crate::fql::{Result, Value, shortcuts};

impl Machine<'_> {
    #[inline]
    pub(super) fn assign(&mut self, assignment: &Assignment) -> Result<()> {
        let Assignment { target, operator, value } = assignment;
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
        let new = match (operator, &*self.variable(place)) {
            (None, _) => self.evaluate(value)?,
            (Some(operator), old) => {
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
    /// that it came from, so that it grows in place and no second copy of it is kept.
    #[inline(always)]
    fn combine(
        &mut self,
        old: Value,
        operator: Operator,
        right: &Expression,
        release: impl FnOnce(&mut Self),
    ) -> Result<Value> {
        let mut right = self.evaluate(right)?;
        if let (Value::String(_), Operator::Add) = (&old, operator)
            && shortcuts::enabled()
        {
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
        let release = || {
            if !matches!(container, Value::Host(_)) {
                // If this fails, so does the write below.
                let _ = container.set_member(&key, Value::None);
            }
        };
        let value = &assignment.value;
        let new = match assignment.operator {
            Some(operator) => {
                self.combine(container.member(&key)?, operator, value, |_| release())?
            }
            None if let Some(number) = self.peek_number(value) => number.into(),
            None => self.evaluate(value)?,
        };
        self.context.written.note(&container);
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
}
