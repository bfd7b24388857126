//! The order in which tests start. Two tests with one lock never overlap.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use crate::plan::Test;
use crate::sort;

/// Gives out tests by their index.
pub struct Queue {
    tests: Arc<[Test]>,
    untouched: Range<usize>,
    /// Tests that have been handed a lock by the test before them.
    ready: VecDeque<usize>,
    /// The locks that are held, each with the tests that wait for it.
    held: HashMap<String, VecDeque<usize>>,
}

impl Queue {
    pub fn new(tests: &Arc<[Test]>) -> Self {
        Self {
            tests: Arc::clone(tests),
            untouched: 0..tests.len(),
            ready: VecDeque::new(),
            held: HashMap::default(),
        }
    }

    /// Whether [`Self::take`] may give a test before another one ends.
    pub fn may_have_next(&self) -> bool {
        !self.ready.is_empty() || !self.untouched.is_empty()
    }

    pub fn take(&mut self) -> Option<usize> {
        if let Some(index) = self.ready.pop_front() {
            return Some(index);
        }
        for index in self.untouched.by_ref() {
            let Some(lock) = self.tests[index].lock() else { return Some(index) };
            match self.held.get_mut(lock) {
                Some(waiting) => waiting.push_back(index),
                None => {
                    self.held.insert(lock.to_owned(), VecDeque::new());
                    return Some(index);
                }
            }
        }
        None
    }

    /// Passes on the lock of a test that has ended.
    pub fn release(&mut self, index: usize) {
        let Some(lock) = self.tests[index].lock() else { return };
        match self.held.get_mut(lock).and_then(VecDeque::pop_front) {
            Some(next) => self.ready.push_back(next),
            None => drop(self.held.remove(lock)),
        }
    }

    /// The tests that never started, in the order of the plan.
    pub fn rest(&self) -> Vec<usize> {
        let waiting = self.held.values().flatten().chain(&self.ready).copied();
        let mut rest: Vec<_> = waiting.chain(self.untouched.clone()).collect();
        sort::ascending(&mut rest);
        rest
    }
}
