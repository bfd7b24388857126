//! Runs tests on a pool of workers, and tells the calling thread what happened.

mod pool;
mod repeat;
mod select;

use std::path::Path;
use std::time::Duration;

pub use pool::run;
pub use select::Selection;

use crate::case::{Conditions, Problem};
use crate::journal::Entry;
use crate::limits::Budget;

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub conditions: Conditions<'a>,
    pub budget: Budget,
    pub concurrency: usize,
    /// How often each test must pass.
    pub times: u64,
    /// How often each of those runs may be tried.
    pub attempts: u64,
    pub interval: Duration,
    pub fail_fast: bool,
    pub fail_on_flaky: bool,
    /// Keep the whole log of each test, whether it fails or not.
    pub verbose: bool,
    pub keep_results: bool,
    pub artifacts: Option<&'a Path>,
}

impl<'a> Settings<'a> {
    /// One test at a time, each once.
    pub fn new(conditions: Conditions<'a>, budget: Budget) -> Self {
        Self {
            conditions,
            budget,
            concurrency: 1,
            times: 1,
            attempts: 1,
            interval: Duration::ZERO,
            fail_fast: false,
            fail_on_flaky: false,
            verbose: false,
            keep_results: false,
            artifacts: None,
        }
    }
}

pub enum Event {
    Started {
        tests: usize,
    },
    Finished(Box<Report>),
    /// Comes after each batch of results, and several times a second while nothing finishes.
    Progress(Progress),
    Done(Summary),
}

#[derive(Debug, Default)]
pub struct Report {
    pub file: String,
    pub name: Option<String>,
    pub description: Option<String>,
    /// Empty if the test passed.
    pub failures: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// The first few attempts that failed and were tried again.
    pub retries: Vec<Retry>,
    /// The time of all attempts together.
    pub duration: Duration,
    pub attempts: u64,
    /// The runs that passed, but at least 1 once there was an attempt.
    pub times: u64,
    /// These and the log are from the last attempt.
    pub assertions_passed: u64,
    pub assertions_failed: u64,
    pub log: Vec<Entry>,
    /// Header values that the attempts in this report sent and received, to be masked in it.
    pub credentials: Vec<String>,
    /// The JSON result of a `.fql` file, under [`Settings::keep_results`].
    pub result: Vec<u8>,
}

#[derive(Debug)]
pub struct Retry {
    /// From 1.
    pub attempt: u64,
    pub failure: Problem,
    pub log: Vec<Entry>,
}

impl Report {
    pub fn passed(&self) -> bool {
        self.failures.is_empty()
    }

    pub fn is_flaky(&self) -> bool {
        self.passed() && !self.retries.is_empty()
    }

    pub fn duration_per_run(&self) -> Duration {
        self.duration.div_f64(self.times.max(1) as f64)
    }
}

pub struct Progress {
    pub finished: usize,
    pub failed: usize,
    pub total: usize,
    /// The test that has run longest, and how many attempts it has started.
    pub oldest: Option<(String, u64)>,
}

#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub passed: usize,
    pub failed: usize,
    /// How many of `passed` needed a retry.
    pub flaky: usize,
    pub not_run: Vec<String>,
    pub interrupted: bool,
    pub duration: Duration,
    /// Whether a worker was given up. It may never end, so the process must exit without joining.
    pub has_stuck_workers: bool,
}

impl Summary {
    pub fn is_success(&self) -> bool {
        self.failed == 0 && self.not_run.is_empty() && !self.interrupted
    }
}
