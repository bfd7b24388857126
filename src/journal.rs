//! What an attempt did on its way, kept to explain its result.
//!
//! Each thread has its own journal. Functions write to it; the runner takes it after an attempt.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Duration;

/// Older entries are dropped, so that a script that prints in a loop holds bounded memory.
const MAX_ENTRIES: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct Journal {
    pub checks: Checks,
    /// The latest entries, oldest first.
    pub entries: VecDeque<Entry>,
    pub dropped_entries: u64,
}

/// How many checks ran.
#[derive(Clone, Copy, Debug, Default)]
pub struct Checks {
    pub passed: u64,
    pub failed: u64,
    /// How many of all those were `T::` calls.
    pub assertions: u64,
}

impl Checks {
    fn add(&mut self, passed: bool) {
        self.passed += u64::from(passed);
        self.failed += u64::from(!passed);
    }
}

#[derive(Clone, Debug)]
pub enum Entry {
    /// The output of `PRINT`.
    Print(String),
    /// One HTTP exchange. It has no status if no reply came.
    Request { method: String, url: String, status: Option<u16>, duration: Duration },
    /// Something done to a page, with the time that it took, its wait included.
    Action { text: String, duration: Duration },
    /// Something that is no error but may explain one, such as a click that matched nothing.
    Note(String),
    /// A file saved for a failed attempt.
    Artifact(PathBuf),
}

thread_local! {
    static CURRENT: RefCell<Journal> = RefCell::default();
}

pub fn record(entry: Entry) {
    CURRENT.with_borrow_mut(|journal| {
        if journal.entries.len() == MAX_ENTRIES {
            journal.entries.pop_front();
            journal.dropped_entries += 1;
        }
        journal.entries.push_back(entry);
    });
}

/// Counts a check of any kind.
pub fn count_check(passed: bool) {
    CURRENT.with_borrow_mut(|journal| journal.checks.add(passed));
}

/// Counts a `T::` call.
pub fn count_assertion(passed: bool) {
    CURRENT.with_borrow_mut(|journal| {
        journal.checks.add(passed);
        journal.checks.assertions += 1;
    });
}

/// The attempt's checks so far.
pub fn checks() -> Checks {
    CURRENT.with_borrow(|journal| journal.checks)
}

/// Forgets the checks that ran since [`checks`] gave `earlier`.
pub fn reset_checks(earlier: Checks) {
    CURRENT.with_borrow_mut(|journal| journal.checks = earlier);
}

/// Everything recorded on this thread since the last call.
pub fn take() -> Journal {
    CURRENT.take()
}
