//! Runs tests on a pool of workers, and tells the calling thread what happened.

mod mask;
mod pool;
mod repeat;
mod select;

use std::path::Path;
use std::time::Duration;

pub use mask::masked;
pub use pool::run;
pub use select::Selection;

use crate::case::Run;
use crate::limits::Budget;
use crate::secrets;
use crate::verdict::{Repeats, Verdict};

#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub run: Run<'a>,
    pub budget: Budget,
    pub concurrency: usize,
    pub repeats: Repeats,
    pub interval: Duration,
    pub fail_fast: bool,
    /// Keep the whole log of each test, whether it fails or not.
    pub verbose: bool,
    pub artifacts: Option<&'a Path>,
}

impl<'a> Settings<'a> {
    /// One test at a time, each once.
    pub fn new(run: Run<'a>, budget: Budget) -> Self {
        Self {
            run,
            budget,
            concurrency: 1,
            repeats: Repeats::ONCE,
            interval: Duration::ZERO,
            fail_fast: false,
            verbose: false,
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

/// One finished test. Secrets are masked in it.
#[derive(Debug, Default)]
pub struct Report {
    pub file: String,
    pub name: Option<String>,
    pub description: Option<String>,
    pub verdict: Verdict,
    /// The time of all attempts together.
    pub duration: Duration,
    /// The JSON result of a script that is only evaluated. This alone is not masked.
    pub result: Vec<u8>,
}

impl Report {
    fn of(file: &str, verdict: Verdict) -> Self {
        Self { file: shown_name(file), verdict, ..Self::default() }
    }

    pub fn duration_per_run(&self) -> Duration {
        self.duration.div_f64(self.verdict.times.max(1) as f64)
    }
}

fn shown_name(file: &str) -> String {
    let mut name = file.to_owned();
    secrets::mask_name(&mut name);
    name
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
