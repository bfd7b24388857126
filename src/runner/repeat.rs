//! One test from start to end: its repeats and retries, and the report of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::{Report, Retry, Settings};
use crate::case::{Bounds, Case, Problem, Secrets};
use crate::journal::{self, Entry, Journal};
use crate::limits::{self, Budget};
use crate::runtime::{Executor, Failure};
use crate::source::Source;
use crate::text;

/// Bounds on what a report keeps, so that memory stays flat under `--times`.
const KEPT_PROBLEMS: usize = 10;
const SHOWN_PRINTS: usize = 50;
const SHOWN_REQUESTS: usize = 5;
const SHOWN_CHARACTERS: usize = 4000;

/// How a test keeps its supervisor informed.
pub trait Watch {
    /// The next stage should end within `limit`.
    fn stage(&self, limit: Duration);
    /// Gives `false` if the test was given up, and must do no more.
    fn attempt(&self, number: u64) -> bool;
}

/// `index` is the test's place in the run.
pub fn run_test(
    source: &dyn Source,
    index: usize,
    settings: &Settings<'_>,
    watch: &impl Watch,
) -> Report {
    let mut report = Report { file: source.name().to_owned(), ..Report::default() };
    // What the last test left as it closed is not this one's.
    journal::take();
    let mut bounds = Bounds { budget: settings.budget, announce: &|limit| watch.stage(limit) };
    let repeats = settings.times > 1 || settings.attempts > 1;
    let prepare = || Ok((Case::load(source)?, settings.conditions.runtime.executor(repeats)));
    let (mut case, executor) = match bounds.run(prepare) {
        Ok(prepared) => prepared,
        Err(problem) => return Report { failures: vec![problem], assertions_failed: 1, ..report },
    };
    (report.name, report.description) = (case.name.take(), case.description.take());
    report.warnings.extend(case.deprecation());
    // Closing a page or a plan takes what it takes, however little time the scripts were given.
    let closing = bounds;
    bounds.budget =
        Budget { timeout: case.timeout.unwrap_or(bounds.budget.timeout), ..bounds.budget };
    let mut test =
        Test { case, index, settings, bounds, closing, executor, report, kept_credentials: 0 };
    let verdict = test.repeat(watch);

    let Test { executor, mut report, .. } = test;
    report.times = report.times.max(1);
    report.failures.splice(..0, verdict.err());
    report.failures.extend(closing.run(|| executor.close().map_err(plain)).err());
    if report.is_flaky() {
        let Retry { attempt, failure, .. } = &report.retries[0];
        let flaky = failure.clone().prefixed(&format!("flaky: attempt {attempt} failed: "));
        if settings.fail_on_flaky { &mut report.failures } else { &mut report.warnings }
            .push(flaky);
    }
    // A verdict that no `T::` call accounts for counts as one assertion.
    if report.passed() {
        (report.assertions_passed, report.assertions_failed) = (report.assertions_passed.max(1), 0);
    } else {
        report.assertions_failed = report.assertions_failed.max(1);
    }
    report
}

struct Test<'a> {
    case: Case<'a>,
    index: usize,
    settings: &'a Settings<'a>,
    bounds: Bounds<'a>,
    closing: Bounds<'a>,
    executor: Box<dyn Executor + 'a>,
    report: Report,
    /// How many of the report's credentials belong to failures that it keeps.
    kept_credentials: usize,
}

impl Test<'_> {
    fn repeat(&mut self, watch: &impl Watch) -> Result<(), Problem> {
        let mut failed_in_a_row = 0;
        while self.report.times < self.settings.times {
            if self.report.attempts > 0 {
                watch.stage(self.settings.interval);
                limits::sleep(self.settings.interval).map_err(|halt| plain(halt.into()))?;
            }
            if !watch.attempt(self.report.attempts + 1) {
                return Err(Problem::new("given up"));
            }
            let Some(failure) = self.attempt() else {
                self.report.times += 1;
                failed_in_a_row = 0;
                continue;
            };
            failed_in_a_row += 1;
            if failed_in_a_row >= self.settings.attempts || limits::interrupted() {
                self.report.failures.retain(|known| *known != failure);
                return Err(failure);
            }
            if self.report.retries.len() < KEPT_PROBLEMS {
                let log = std::mem::take(&mut self.report.log);
                self.report.retries.push(Retry { attempt: self.report.attempts, failure, log });
            }
        }
        Ok(())
    }

    /// Gives the reason if the attempt failed.
    fn attempt(&mut self) -> Option<Problem> {
        let (settings, start) = (self.settings, Instant::now());
        self.report.attempts += 1;
        let outcome = self.case.attempt(settings.conditions, self.bounds, &mut *self.executor);
        let failed = outcome.failure.is_some() || outcome.cleanup_failure.is_some();
        let artifacts =
            settings.artifacts.filter(|_| failed).map(|root| self.artifact_folder(root));
        let ended =
            self.closing.run(|| self.executor.end_attempt(artifacts.as_deref()).map_err(plain));

        let report = &mut self.report;
        report.duration += start.elapsed();
        let (mut failure, known_failures) = (outcome.failure, report.failures.len());
        for problem in outcome.cleanup_failure.into_iter().chain(ended.err()) {
            failure.get_or_insert_with(|| problem.clone());
            keep(&mut report.failures, problem);
        }
        outcome.warnings.into_iter().for_each(|warning| keep(&mut report.warnings, warning));
        if settings.keep_results {
            report.result = outcome.result;
        }
        let mut journal = journal::take();
        // Those of an attempt that the report no longer shows are dropped.
        report.credentials.truncate(self.kept_credentials);
        report.credentials.append(&mut journal.credentials);
        if failure.is_some() && report.retries.len() < KEPT_PROBLEMS
            || report.failures.len() > known_failures
        {
            self.kept_credentials = report.credentials.len();
        }
        report.assertions_passed = journal.assertions_passed;
        report.assertions_failed = journal.assertions_failed;
        report.log = match failure.is_some() || settings.verbose {
            true => shown_log(journal, settings, &report.credentials),
            false => Vec::new(),
        };
        failure
    }

    /// The index keeps apart two tests whose names differ only in punctuation.
    fn artifact_folder(&self, root: &Path) -> PathBuf {
        let mut name = self.report.file.clone();
        self.settings.conditions.secrets.mask(&mut name);
        let name = name.replace(|c: char| !c.is_alphanumeric() && c != '.' && c != '_', "-");
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(100))..];
        root.join(format!("{}-{name}", self.index + 1))
            .join(format!("attempt-{}", self.report.attempts))
    }
}

fn plain(failure: Failure) -> Problem {
    Problem { notes: failure.notes, ..Problem::new(failure.message) }
}

fn keep(problems: &mut Vec<Problem>, problem: Problem) {
    if problems.len() < KEPT_PROBLEMS && !problems.contains(&problem) {
        problems.push(problem);
    }
}

fn shown_log(journal: Journal, settings: &Settings<'_>, credentials: &[String]) -> Vec<Entry> {
    let (mut prints, mut requests, mut hidden) = (0, 0, journal.dropped_entries);
    let mut log = Vec::new();
    for mut entry in journal.entries.into_iter().rev() {
        let is_surplus = match &mut entry {
            Entry::Print(text) | Entry::Note(text) => {
                if !settings.verbose {
                    *text = text::abbreviate(text, SHOWN_CHARACTERS);
                }
                prints += 1;
                prints > SHOWN_PRINTS
            }
            Entry::Request { .. } => {
                requests += 1;
                requests > SHOWN_REQUESTS
            }
            Entry::Artifact(path) => {
                mask_file(path, [settings.conditions.secrets, &Secrets::seen_in(credentials)]);
                false
            }
        };
        if is_surplus && !settings.verbose { hidden += 1 } else { log.push(entry) }
    }
    if hidden > 0 {
        log.push(Entry::Note(format!("{hidden} earlier entries are not shown")));
    }
    log.reverse();
    log
}

/// Masks a saved page or console log. A screenshot is not text, and stays as it is.
fn mask_file(path: &Path, secrets: [&Secrets; 2]) {
    let Ok(original) = fs::read_to_string(path) else { return };
    let mut masked = original.clone();
    secrets.iter().for_each(|secrets| secrets.mask(&mut masked));
    if masked != original && fs::write(path, masked).is_err() {
        let _ = fs::remove_file(path);
    }
}
