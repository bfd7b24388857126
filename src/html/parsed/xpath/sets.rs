//! Node sets, kept as ranges of a list that many of them share.

use std::cell::{Cell, OnceCell};
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;

use super::index::Item;
use crate::fql::Text;

/// Up to this many nodes are always taken one by one. The generated pages of the tests are small.
pub const FEW_NODES: usize = if cfg!(test) { 1 } else { 8 };

#[derive(Default)]
pub struct List {
    pub items: Vec<Item>,
    /// For each item, the place of its nearest ancestor in this list.
    pub enclosing: OnceCell<Vec<Option<u32>>>,
    /// How many of its items have been compared with a string, one by one.
    pub comparisons: Cell<usize>,
    /// The places of the items that have each string value.
    pub by_string: OnceCell<HashMap<Text, Vec<usize>>>,
}

impl List {
    pub fn new(items: Vec<Item>) -> Rc<Self> {
        Rc::new(Self { items, ..Self::default() })
    }
}

/// What one step leads to from each item of a list, all in a row. So a range of that list leads to
/// a range of this one.
#[derive(Default)]
pub struct Image {
    pub source: Rc<List>,
    /// How many items of the source the step has started from, while there is no `list` yet.
    pub tried: usize,
    pub list: Option<Rc<List>>,
    /// For each item of the source, and for its end, the place in `list`.
    pub starts: Vec<usize>,
    /// The places whose item does not come after the one before.
    pub breaks: Vec<usize>,
}

impl Image {
    /// Nothing if it is not made yet, or if those nodes are not in document order.
    pub fn of(&self, sources: &Runs) -> Option<Rc<NodeSet>> {
        let (list, [run]) = (self.list.as_ref()?, &sources.0[..]) else { return None };
        let range = self.starts[run.start]..self.starts[run.end];
        let next_break = self.breaks.get(self.breaks.partition_point(|at| *at <= range.start));
        let is_in_order = next_break.is_none_or(|at| *at >= range.end);
        is_in_order.then(|| NodeSet::new(Rc::clone(list), Runs::one(range)))
    }
}

/// Ranges of places in a list. Unless stated, they ascend and do not overlap.
#[derive(Default)]
pub struct Runs(pub Vec<Range<usize>>);

impl Runs {
    pub fn one(range: Range<usize>) -> Self {
        let mut runs = Self::default();
        runs.push(range);
        runs
    }

    pub fn push(&mut self, range: Range<usize>) {
        match self.0.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if (last.start..=last.end).contains(&range.start) => {
                last.end = last.end.max(range.end);
            }
            _ => self.0.push(range),
        }
    }

    /// Puts them in order, after pushes in any order.
    pub fn merge(&mut self) {
        if self.0.len() < 2 {
            return;
        }
        let pack = |run: Range<usize>| (run.start as u64) << 32 | run.end as u64;
        let mut packed: Vec<_> = self.0.drain(..).map(pack).collect();
        packed.sort_unstable();
        for run in packed {
            self.push((run >> 32) as usize..run as u32 as usize);
        }
    }

    /// How many places they hold.
    pub fn count(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn places(&self) -> impl DoubleEndedIterator<Item = usize> {
        self.0.iter().flat_map(Range::clone)
    }

    /// Keeps the places whose rank, from 0, is in `ranks`.
    pub fn keep(&mut self, ranks: Range<usize>) {
        let mut before = 0;
        self.0.retain_mut(|run| {
            let place = |rank: usize| run.start + rank.saturating_sub(before).min(run.len());
            let kept = place(ranks.start)..place(ranks.end);
            before += run.len();
            *run = kept;
            run.start < run.end
        });
    }
}

/// Its items are in document order.
pub struct NodeSet {
    pub list: Rc<List>,
    pub runs: Runs,
    /// The least and the greatest of its values as numbers.
    pub extremes: OnceCell<(f64, f64)>,
}

impl NodeSet {
    pub fn new(list: Rc<List>, runs: Runs) -> Rc<Self> {
        Rc::new(Self { list, runs, extremes: OnceCell::new() })
    }

    /// The items may be in any order, and repeat.
    pub fn of(mut items: Vec<Item>) -> Rc<Self> {
        items.sort_unstable();
        items.dedup();
        let runs = Runs::one(0..items.len());
        Self::new(List::new(items), runs)
    }

    pub fn items(&self) -> impl Iterator<Item = Item> {
        self.runs.places().map(|place| self.list.items[place])
    }

    pub fn has(&self, item: Item) -> bool {
        let (items, runs) = (&self.list.items, &self.runs.0);
        let run = runs.get(runs.partition_point(|run| items[run.end - 1] < item));
        run.is_some_and(|run| items[run.clone()].binary_search(&item).is_ok())
    }

    pub fn first(&self) -> Option<Item> {
        self.runs.0.first().map(|run| self.list.items[run.start])
    }

    pub fn last(&self) -> Option<Item> {
        self.runs.0.last().map(|run| self.list.items[run.end - 1])
    }
}
