//! `FOR`: rows flow from the source through the body, one at a time, up to each barrier.

use std::mem;

use super::Machine;
use super::barriers::{Gatherer, Rows};
use crate::fql::syntax::tree::{Action, Expression, Limit, Loop, LoopEnd, Name, Pattern, Source};
use crate::fql::value::{ValueSet, range_items};
use crate::fql::{Error, Result, Value};
use crate::limits;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    Next,
    Stop,
}

/// What is done for each row.
pub(super) type Body<'b, 'a> = &'b mut dyn FnMut(&mut Machine<'a>) -> Result<Flow>;

/// What a loop has returned so far.
pub(super) enum Results {
    All(Vec<Value>),
    Distinct(ValueSet),
}

impl<'a> Machine<'a> {
    /// The loop's values, which after an error are those that came before it.
    pub(super) fn collect_loop(&mut self, inner: &Loop) -> (Vec<Value>, Result<()>) {
        let mut last = inner;
        while let LoopEnd::Flatten(next) = &last.end {
            last = next;
        }
        let mut results = Some(match last.end {
            LoopEnd::Return { distinct: true, .. } => Results::Distinct(ValueSet::default()),
            _ => Results::All(Vec::new()),
        });
        let outcome = self.run_loop(inner, &mut results);
        let values = match results {
            Some(Results::All(values)) => values,
            Some(Results::Distinct(set)) => set.into_values(),
            None => Vec::new(),
        };
        (values, outcome)
    }

    /// Without `results`, the loop's values are dropped.
    #[inline(never)]
    pub(super) fn run_loop(&mut self, inner: &Loop, results: &mut Option<Results>) -> Result<()> {
        self.run_stages(inner, results).map_err(|error| self.name_item(inner, error.at(inner.span)))
    }

    /// Says for which item the body of a test's own loop failed.
    #[cold]
    fn name_item(&mut self, inner: &Loop, error: Error) -> Error {
        let origin = error.callers.last().copied().or(error.span).unwrap_or_default();
        match &inner.watched {
            // After SORT or COLLECT the variables may belong to another row.
            Some(variables)
                if origin.start >= inner.span.end
                    && inner.stages.is_empty()
                    && !variables.is_empty() =>
            {
                let item = self.describe_row(variables);
                error.note(format!("for {item}"))
            }
            _ => error,
        }
    }

    fn run_stages(&mut self, inner: &Loop, results: &mut Option<Results>) -> Result<()> {
        let mut rows = None;
        for stage in &inner.stages {
            let mut gatherer = Gatherer::new(&stage.barrier);
            self.run_stage(&inner.source, rows, &stage.actions, |machine| gatherer.add(machine))?;
            rows = Some(gatherer.finish()?);
        }
        self.run_stage(&inner.source, rows, &inner.actions, |machine| match &inner.end {
            LoopEnd::Nothing => Ok(()),
            LoopEnd::Flatten(last) => machine.run_loop(last, results),
            LoopEnd::Return { value, .. } => machine.emit(value, inner.watched.as_deref(), results),
        })
    }

    /// Takes each row, from the previous barrier or else the source, through `actions` to `end`.
    #[inline(always)]
    fn run_stage(
        &mut self,
        source: &Source,
        rows: Option<Rows<'_>>,
        actions: &[Action],
        mut end: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        for action in actions {
            if let Action::Limit(_, counter) = action {
                self.store(*counter, Value::Int(0));
            }
        }
        let mut body = |machine: &mut Self| {
            for action in actions {
                if let Some(flow) = machine.act(action)? {
                    return Ok(flow);
                }
            }
            end(machine).map(|()| Flow::Next)
        };
        match rows {
            Some(rows) => rows.replay(self, &mut body),
            None => self.run_source(source, &mut body),
        }
    }

    fn run_source(&mut self, source: &Source, body: Body<'_, 'a>) -> Result<()> {
        match source {
            Source::Each { value, key, items, spare } => {
                let items = self.evaluate(items)?;
                let key = key.as_ref().map(|key| key.place.slot);
                match value {
                    Pattern::Name(name) => self.for_each(&items, name.place.slot, key, body),
                    _ => self.for_each(&items, *spare, key, &mut |machine: &mut Self| {
                        let item = mem::take(machine.local(*spare));
                        machine.destructure(value, &item)?;
                        body(machine)
                    }),
                }
            }
            Source::While { counter, condition, runs_first } => {
                for pass in 0.. {
                    limits::check()?;
                    if let Some(counter) = counter {
                        self.store(counter.place.slot, Value::Int(pass));
                    }
                    let runs = (*runs_first && pass == 0) || self.holds(condition)?;
                    if !runs || body(self)? == Flow::Stop {
                        break;
                    }
                }
                Ok(())
            }
        }
    }

    /// Visits with each value of `source` in `slot`, and its key or index in `key_slot`.
    #[inline(never)]
    pub(super) fn for_each(
        &mut self,
        source: &Value,
        slot: u32,
        key_slot: Option<u32>,
        visit: Body<'_, 'a>,
    ) -> Result<()> {
        let mut step = |machine: &mut Self, index: usize| {
            if let Some(key_slot) = key_slot {
                machine.store(key_slot, index.into());
            }
            limits::check()?;
            visit(machine)
        };
        match source {
            Value::Array(array) => {
                for index in 0..array.len() {
                    match array.items().get(index) {
                        Some(item) => self.local(slot).copy_from(item),
                        None => break,
                    }
                    if step(self, index)? == Flow::Stop {
                        break;
                    }
                }
            }
            Value::Range(start, end) => {
                for (index, item) in range_items(*start, *end).enumerate() {
                    self.store(slot, Value::Int(item));
                    if step(self, index)? == Flow::Stop {
                        break;
                    }
                }
            }
            _ => {
                for entry in source.iterate()? {
                    let (item, key) = entry?;
                    self.store(slot, item);
                    key_slot
                        .into_iter()
                        .zip([key])
                        .for_each(|(key_slot, key)| self.store(key_slot, key));
                    limits::check()?;
                    if visit(self)? == Flow::Stop {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// How to go on, if the row ends here.
    #[inline(always)]
    fn act(&mut self, action: &Action) -> Result<Option<Flow>> {
        match action {
            Action::Statement(statement) => self.execute(statement).map(|()| None),
            Action::Filter(condition) => Ok((!self.holds(condition)?).then_some(Flow::Next)),
            Action::Limit(limit, counter) => {
                let seen = mem::take(self.local(*counter)).to_int()? + 1;
                self.store(*counter, Value::Int(seen));
                self.limited(limit, seen)
            }
        }
    }

    /// How to go on, if row number `seen` (from 1) is outside the limit.
    #[inline(never)]
    pub(super) fn limited(&mut self, limit: &Limit, seen: i64) -> Result<Option<Flow>> {
        let offset = limit
            .offset
            .as_ref()
            .map_or(Ok(0), |offset| self.evaluate_as(offset, Value::to_int))?
            .max(0);
        if seen <= offset {
            return Ok(Some(Flow::Next));
        }
        Ok((seen - offset > self.evaluate_as(&limit.count, Value::to_int)?).then_some(Flow::Stop))
    }

    #[inline(always)]
    fn emit(
        &mut self,
        expression: &Expression,
        watched: Option<&[Name]>,
        results: &mut Option<Results>,
    ) -> Result<()> {
        let value = match watched {
            Some(variables) => self.unread_item(expression, variables)?,
            None if results.is_none() => self.evaluate_unread(expression)?,
            None => self.evaluate(expression)?,
        };
        match results {
            None => value.discard(),
            Some(Results::All(values)) => values.push(value),
            Some(Results::Distinct(set)) => drop(set.insert(&value)?),
        }
        Ok(())
    }
}
