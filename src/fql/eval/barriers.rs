//! `SORT` and `COLLECT`, which take in every row before they give out the first.

use std::cmp::Ordering;
use std::mem;

use super::Machine;
use super::loops::{Body, Flow};
use crate::fql::syntax::tree::{Barrier, Collect};
use crate::fql::value::{ValueSet, sort_by};
use crate::fql::{Result, Value};
use crate::limits;

/// Rows or groups are stored flat: each has a fixed number of values in each list.
pub(super) struct Gatherer<'a> {
    barrier: &'a Barrier,
    /// For a sort, each row's keys. For a grouping, each group's keys.
    keys: Vec<Value>,
    /// For a sort, each row's variables.
    carried: Vec<Value>,
    groups: ValueSet,
    /// The number of rows in each group.
    sizes: Vec<usize>,
    /// Each group's aggregate inputs, then its `INTO` items.
    lists: Vec<Vec<Value>>,
}

/// A finished barrier.
pub(super) struct Rows<'a> {
    gathered: Gatherer<'a>,
    order: Vec<usize>,
}

impl<'a> Gatherer<'a> {
    pub fn new(barrier: &'a Barrier) -> Self {
        Self {
            barrier,
            keys: Vec::new(),
            carried: Vec::new(),
            groups: ValueSet::default(),
            sizes: Vec::new(),
            lists: Vec::new(),
        }
    }

    /// Takes the row that is in the machine's variables.
    pub fn add(&mut self, machine: &mut Machine<'_>) -> Result<()> {
        match self.barrier {
            Barrier::Sort(sort) => {
                for key in &sort.keys {
                    self.keys.push(machine.evaluate(&key.value)?);
                }
                self.carried
                    .extend(sort.carried.iter().map(|&place| machine.variable(place).share()));
                Ok(())
            }
            Barrier::Collect(collect) => self.add_to_group(collect, machine),
        }
    }

    fn add_to_group(&mut self, collect: &Collect, machine: &mut Machine<'_>) -> Result<()> {
        let start = self.keys.len();
        for (_, key) in &collect.keys {
            self.keys.push(machine.evaluate(key)?);
        }
        let (group, is_new) = match &self.keys[start..] {
            [] => self.groups.insert(&Value::None)?,
            [only] => self.groups.insert(only)?,
            several => self.groups.insert(&several.to_vec().into())?,
        };
        let width = list_count(collect);
        if is_new {
            self.sizes.push(0);
            self.lists.resize_with((group + 1) * width, Vec::new);
        } else {
            self.keys.truncate(start);
        }
        self.sizes[group] += 1;
        let inputs = collect
            .aggregates
            .iter()
            .flat_map(|aggregate| &aggregate.inputs)
            .map(|(input, _)| input);
        let projection = collect.into.iter().flat_map(|(_, projection)| projection);
        for (list, expression) in
            self.lists[group * width..].iter_mut().zip(inputs.chain(projection))
        {
            list.push(machine.evaluate(expression)?);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<Rows<'a>> {
        let order = match self.barrier {
            Barrier::Sort(sort) => sorted_order(
                &self.keys,
                &Vec::from_iter(sort.keys.iter().map(|key| key.descending)),
            )?,
            // Without keys there is one group, even for no rows.
            Barrier::Collect(collect) if collect.keys.is_empty() => vec![0],
            Barrier::Collect(collect) => {
                sorted_order(&self.keys, &vec![false; collect.keys.len()])?
            }
        };
        Ok(Rows { gathered: self, order })
    }

    /// Puts row or group number `index` into the machine's variables.
    fn restore(&mut self, index: usize, machine: &mut Machine<'_>) -> Result<()> {
        match self.barrier {
            Barrier::Sort(sort) => {
                for (&place, value) in
                    sort.carried.iter().zip(&mut self.carried[index * sort.carried.len()..])
                {
                    machine.variable(place).assign(mem::take(value));
                }
                Ok(())
            }
            Barrier::Collect(collect) => self.restore_group(collect, index, machine),
        }
    }

    fn restore_group(
        &mut self,
        collect: &Collect,
        group: usize,
        machine: &mut Machine<'_>,
    ) -> Result<()> {
        for ((name, _), key) in
            collect.keys.iter().zip(&mut self.keys[group * collect.keys.len()..])
        {
            machine.store(name.place.slot, mem::take(key));
        }
        if let Some(name) = &collect.count {
            machine.store(name.place.slot, self.sizes.get(group).copied().unwrap_or(0).into());
        }
        // The one group of no rows has no lists, and all that is made from them is NONE.
        let mut lists = self.lists[group * list_count(collect)..].iter_mut().map(mem::take);
        for aggregate in &collect.aggregates {
            for (_, slot) in &aggregate.inputs {
                machine.store(*slot, lists.next().into());
            }
            let value = if self.sizes.is_empty() {
                Value::None
            } else {
                machine.evaluate(&aggregate.call)?
            };
            machine.store(aggregate.name.place.slot, value);
        }
        if let Some((name, _)) = &collect.into {
            machine.store(name.place.slot, lists.next().into());
        }
        Ok(())
    }
}

impl Rows<'_> {
    pub fn replay<'m>(mut self, machine: &mut Machine<'m>, body: Body<'_, 'm>) -> Result<()> {
        for index in self.order {
            limits::check()?;
            self.gathered.restore(index, machine)?;
            if body(machine)? == Flow::Stop {
                break;
            }
        }
        Ok(())
    }
}

fn list_count(collect: &Collect) -> usize {
    collect.aggregates.iter().map(|aggregate| aggregate.inputs.len()).sum::<usize>()
        + usize::from(collect.into.is_some())
}

/// The row numbers in order, for rows of one key for each of `descending`.
fn sorted_order(keys: &[Value], descending: &[bool]) -> Result<Vec<usize>> {
    let width = descending.len();
    let mut order: Vec<usize> = (0..keys.len() / width).collect();
    sort_by(&mut order, |left, right| {
        for (column, &descending) in descending.iter().enumerate() {
            let ordering = keys[left * width + column].compare(&keys[right * width + column])?;
            if ordering.is_ne() {
                return Ok(if descending { ordering.reverse() } else { ordering });
            }
        }
        Ok(Ordering::Equal)
    })?;
    Ok(order)
}
