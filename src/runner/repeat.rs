//! One test from start to end: its attempts, and the report of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::mask::{self, masked};
use super::mocks::WorkerMocks;
use super::{Report, Settings, log};
use crate::case::{Bounds, Case, Row, Run, Worker};
use crate::error::Result;
use crate::journal::{Artifacts, Entry};
use crate::limits::{self, Budget, Halt};
use crate::plan::{Body, Test};
use crate::runtime::{Compiler, Executor};
use crate::verdict::{Attempt, Repeats, Tally, Verdict};
use crate::{journal, secrets};

/// How a test keeps its supervisor informed.
pub trait Supervisor {
    /// The next stage should end within `limit`.
    fn stage(&self, limit: Duration);
    /// Returns once the test may start: with no other running if it or that one `is_alone`.
    fn wait_for_turn(&self, is_alone: bool) -> Result<(), Halt>;
    /// Gives `false` if the test was given up, and must do no more.
    fn attempt(&self, number: u64) -> bool;
}

/// What a worker gives to each of its tests.
#[derive(Clone, Copy)]
pub struct Surroundings<'a> {
    pub run: &'a Run,
    pub settings: &'a Settings,
    pub compiler: &'a Compiler,
    pub supervisor: &'a dyn Supervisor,
}

/// `index` is the test's place in the run.
pub fn run_test(
    test: &Test,
    index: usize,
    around: Surroundings<'_>,
    mocks: &mut WorkerMocks<'_>,
) -> Report {
    let report = Report::of(test, Verdict::default());
    if report.skipped.is_some() {
        return report;
    }
    // What the last test left as it closed is not this one's.
    journal::take();
    secrets::forget_seen();
    let announce = |limit| around.supervisor.stage(limit);
    // Closing a page or a plan takes what it takes, however little time the scripts are given.
    let closing = Bounds { budget: around.settings.budget, announce: &announce };
    let Repeats { times, attempts, .. } = around.settings.repeats;
    let prepare = || {
        let (case, row) = match &test.body {
            Body::Script(source) => (Arc::new(Case::of_script(source, &around.run.imports)?), None),
            Body::Case(case, row) => (Arc::clone(case), row.as_ref()),
            Body::Broken(_, error) => return Err(error.clone()),
        };
        let is_alone = around.settings.mocks.must_run_alone(&case, around.compiler);
        Ok((case, row, is_alone, around.run.runtime.executor(times > 1 || attempts > 1)))
    };
    let prepared = closing.run(prepare).and_then(|(case, row, is_alone, executor)| {
        if let Some(is_alone) = is_alone {
            around.supervisor.wait_for_turn(is_alone)?;
        }
        Ok((case, row, is_alone, executor))
    });
    let (case, row, is_alone, executor) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => return Report { verdict: Verdict::unfinished(masked(error), 0), ..report },
    };
    let mut tally = Tally::new(around.settings.repeats);
    if let Some(warning) = case.deprecation() {
        tally.warn(warning);
    }
    let budget =
        Budget { timeout: case.timeout.unwrap_or(closing.budget.timeout), ..closing.budget };
    let bounds = Bounds { budget, ..closing };
    let mut attempts = Attempts {
        case: &case,
        name: test.name(),
        row,
        index,
        is_alone: is_alone == Some(true),
        around,
        bounds,
        closing,
        executor,
        report,
    };
    attempts.repeat(&mut tally, mocks);

    let Attempts { executor, report, .. } = attempts;
    if let Err(error) = closing.run(|| executor.close()) {
        tally.fail(masked(error));
    }
    if case.is_project_setup() {
        secrets::share_seen();
    }
    Report { verdict: tally.finish(), ..report }
}

struct Attempts<'a> {
    case: &'a Case,
    name: Option<&'a str>,
    row: Option<&'a Row>,
    index: usize,
    is_alone: bool,
    around: Surroundings<'a>,
    bounds: Bounds<'a>,
    closing: Bounds<'a>,
    executor: Box<dyn Executor + 'a>,
    report: Report,
}

impl Attempts<'_> {
    fn repeat(&mut self, tally: &mut Tally, mocks: &mut WorkerMocks<'_>) {
        let Surroundings { supervisor, settings, .. } = self.around;
        while tally.needs_attempt() {
            if tally.attempts() > 0 {
                supervisor.stage(settings.interval);
                if let Err(halt) = limits::sleep(settings.interval) {
                    return tally.fail(halt.into());
                }
            }
            let number = tally.attempts() + 1;
            if !supervisor.attempt(number) {
                return tally.fail(Halt::Interrupted.into());
            }
            let attempt = match self.attempt(number, mocks) {
                Ok(attempt) => attempt,
                Err(error) => return tally.fail(error),
            };
            let is_last = attempt.has_failed() && limits::interrupted();
            tally.add(attempt);
            if is_last {
                return;
            }
        }
    }

    fn attempt(&mut self, number: u64, mocks: &mut WorkerMocks<'_>) -> Result<Attempt> {
        let run = mocks.begin_attempt(self.case, self.is_alone)?;
        let (Surroundings { settings, compiler, .. }, start) = (self.around, Instant::now());
        if settings.verbose {
            journal::keep_every_exchange();
        }
        if settings.keeps_timelines {
            journal::start_timeline();
        }
        let worker = Worker {
            run,
            name: self.name,
            bounds: self.bounds,
            executor: &mut *self.executor,
            compiler,
        };
        let (mut attempt, kept) = self.case.attempt(self.row, worker);
        let wants_artifacts = settings.artifacts.is_some() || settings.keeps_timelines;
        let artifacts = (wants_artifacts && attempt.has_failed()).then(|| Artifacts {
            folder: settings.artifacts.as_deref().map(|root| self.artifact_folder(root, number)),
        });
        if let Err(error) = self.closing.run(|| self.executor.end_attempt(artifacts.as_ref())) {
            attempt.cleanup_failures.push(error);
        }
        self.report.duration += start.elapsed();
        self.report.kept = kept;

        if attempt.has_failed() || settings.verbose {
            mocks.refusals().for_each(|line| journal::record(Entry::Note(line)));
        }
        let mut journal = journal::take();
        mocks.end_attempt(self.case, compiler, &journal);
        attempt.checks = journal.checks;
        let shows_log = attempt.has_failed() || settings.verbose;
        // What the project's `setup` sent may come up in any test.
        if shows_log || self.case.is_project_setup() {
            log::observe_credentials(&journal);
        }
        if shows_log {
            attempt.timeline = log::timeline(&mut journal);
            attempt.log = log::shown(journal, &attempt, settings.verbose);
        }
        mask::attempt(&mut attempt);
        if !settings.verbose {
            attempt.log.iter_mut().for_each(log::shorten);
        }
        Ok(attempt)
    }

    /// The index keeps apart two tests whose names differ only in punctuation.
    fn artifact_folder(&self, root: &Path, attempt: u64) -> PathBuf {
        let name =
            self.report.label.id.replace(|c: char| !c.is_alphanumeric() && !"._".contains(c), "-");
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(100))..];
        // Windows drops a dot at the end of a name.
        let name = name.trim_end_matches('.');
        root.join(format!("{}-{name}", self.index + 1)).join(format!("attempt-{attempt}"))
    }
}
