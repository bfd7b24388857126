//! The workers and their supervisor.
//!
//! Workers take tests from a queue and leave reports in a list. The calling thread empties that
//! list on a timer, so a fast test costs no wake-up and no write of its own. On the same timer it
//! gives up any worker that is long past its deadline.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{iter, mem, vec};

use crossbeam::thread::Scope;

use super::repeat::{self, Supervisor};
use super::{Event, Progress, Report, Settings, Summary, shown_name};
use crate::error::Error;
use crate::limits::{self, Halt};
use crate::source::Source;
use crate::verdict::Verdict;

const MAX_WORKERS: usize = 1024;
/// How long a worker may go on after its deadline, and after a signal.
const DEADLINE_GRACE: Duration = Duration::from_secs(2);
const SIGNAL_GRACE: Duration = limits::CLEANUP_GRACE.saturating_add(Duration::from_millis(250));
/// Workers pause at this many unprinted reports, so that a slow reader bounds our memory.
const MAX_BACKLOG: usize = 2048;

struct Pool {
    state: Mutex<State>,
    /// Wakes the supervisor before its timer.
    attention: Condvar,
    /// Wakes the workers that paused.
    drained: Condvar,
}

struct State {
    queue: iter::Enumerate<vec::IntoIter<Box<dyn Source>>>,
    is_stopping: bool,
    // Boxed because an `Event` holds it so, and a moved pointer is cheaper than a moved report.
    #[allow(clippy::vec_box)]
    reports: Vec<Box<Report>>,
    /// One for each worker that was ever started.
    slots: Vec<Slot>,
    /// Workers that have neither ended nor been given up.
    active: usize,
}

#[derive(Default)]
struct Slot {
    running: Option<Running>,
    is_abandoned: bool,
}

struct Running {
    file: String,
    start: Instant,
    attempts: u64,
    stage_start: Instant,
    stage_limit: Duration,
}

/// Runs `files`, and calls `listen` on this thread for each event.
pub fn run<'env>(
    scope: &Scope<'env>,
    files: Vec<Box<dyn Source>>,
    settings: Settings<'env>,
    listen: &mut dyn FnMut(Event),
) -> Summary {
    let (start, total) = (Instant::now(), files.len());
    listen(Event::Started { tests: total });
    let queue = files.into_iter().enumerate();
    let state =
        State { queue, is_stopping: false, reports: Vec::new(), slots: Vec::new(), active: 0 };
    let pool =
        Arc::new(Pool { state: state.into(), attention: Condvar::new(), drained: Condvar::new() });
    let mut summary = Summary::default();
    let mut signalled = None;
    loop {
        pool.start_workers(scope, settings, total - summary.passed - summary.failed);
        let is_quiet =
            |state: &mut State| state.active > 0 && state.reports.len() < MAX_BACKLOG / 2;
        let woken = pool.attention.wait_timeout_while(pool.lock(), limits::POLL_INTERVAL, is_quiet);
        let (mut state, _) = woken.unwrap_or_else(PoisonError::into_inner);
        if limits::interrupted() {
            state.is_stopping = true;
            signalled.get_or_insert_with(Instant::now);
        }
        if state.abandon_overdue(signalled) {
            summary.has_stuck_workers = true;
            state.is_stopping |= settings.fail_fast;
        }
        let is_over = state.active == 0 && (state.is_stopping || state.queue.len() == 0);
        let running = state.slots.iter().filter_map(|slot| slot.running.as_ref());
        let oldest =
            running.min_by_key(|test| test.start).map(|t| (shown_name(&t.file), t.attempts));
        let reports = mem::take(&mut state.reports);
        drop(state);
        pool.drained.notify_all();
        for report in reports {
            summary.passed += usize::from(report.verdict.passed());
            summary.failed += usize::from(!report.verdict.passed());
            summary.flaky += usize::from(report.verdict.passed() && report.verdict.is_flaky);
            listen(Event::Finished(report));
        }
        if is_over {
            break;
        }
        let Summary { passed, failed, .. } = summary;
        listen(Event::Progress(Progress { finished: passed + failed, failed, total, oldest }));
    }
    summary.not_run = pool.lock().queue.by_ref().map(|(_, file)| shown_name(file.name())).collect();
    summary.interrupted = limits::interrupted();
    summary.duration = start.elapsed();
    listen(Event::Done(summary.clone()));
    summary
}

impl Pool {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts workers until there are enough, which also replaces those that were given up.
    fn start_workers<'env>(
        self: &Arc<Self>,
        scope: &Scope<'env>,
        settings: Settings<'env>,
        unfinished: usize,
    ) {
        let most = MAX_WORKERS.min(settings.run.runtime.max_concurrency());
        let wanted = settings.concurrency.min(most).min(unfinished);
        loop {
            let mut state = self.lock();
            if state.active >= wanted || state.is_stopping || state.queue.len() == 0 {
                return;
            }
            let worker = Worker { pool: Arc::clone(self), slot: state.slots.len() };
            state.slots.push(Slot::default());
            state.active += 1;
            drop(state);
            if let Err(error) = limits::spawn_scoped_worker(scope, move || worker.work(&settings)) {
                // Fewer workers will do. With none, a test has to carry the reason.
                let mut state = self.lock();
                state.slots.pop();
                state.active -= 1;
                if state.active == 0
                    && let Some((_, file)) = state.queue.next()
                {
                    let failure = Error::runtime(error).context("cannot start a thread");
                    let report = Report::of(file.name(), Verdict::unfinished(failure, 0));
                    state.reports.push(report.into());
                }
                return;
            }
        }
    }
}

impl State {
    /// Fails the test of each worker that should have stopped by now. Gives whether there was one.
    fn abandon_overdue(&mut self, signalled: Option<Instant>) -> bool {
        let is_last_call = signalled.is_some_and(|signalled| signalled.elapsed() > SIGNAL_GRACE);
        let is_overdue = |test: &mut Running| {
            is_last_call
                || test.stage_start.elapsed().saturating_sub(test.stage_limit) > DEADLINE_GRACE
        };
        let active_before = self.active;
        for slot in &mut self.slots {
            let Some(test) = slot.running.take_if(is_overdue) else { continue };
            slot.is_abandoned = true;
            self.active -= 1;
            let halt =
                if is_last_call { Halt::Interrupted } else { Halt::Timeout(test.stage_limit) };
            let note = "the test did not stop when told to, so it was given up without cleanup";
            let verdict = Verdict::unfinished(Error::from(halt).note(note), test.attempts);
            let report =
                Report { duration: test.start.elapsed(), ..Report::of(&test.file, verdict) };
            self.reports.push(Box::new(report));
        }
        self.active < active_before
    }
}

struct Worker {
    pool: Arc<Pool>,
    slot: usize,
}

impl Worker {
    fn work(&self, settings: &Settings<'_>) {
        let mut state = self.pool.lock();
        while !state.is_stopping && !limits::interrupted() {
            if state.reports.len() >= MAX_BACKLOG {
                state = self.pool.drained.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            let Some((index, file)) = state.queue.next() else { break };
            let start = Instant::now();
            state.slots[self.slot].running = Some(Running {
                file: file.name().to_owned(),
                start,
                attempts: 0,
                stage_start: start,
                stage_limit: settings.budget.timeout,
            });
            drop(state);
            let report = Box::new(repeat::run_test(&*file, index, settings, self));
            drop(file);
            state = self.pool.lock();
            if state.slots[self.slot].is_abandoned {
                return;
            }
            state.slots[self.slot].running = None;
            state.is_stopping |= settings.fail_fast && !report.verdict.passed();
            state.reports.push(report);
            if state.reports.len() == MAX_BACKLOG / 2 {
                self.pool.attention.notify_one();
            }
        }
        state.active -= 1;
        drop(state);
        self.pool.attention.notify_one();
    }

    fn update(&self, change: impl FnOnce(&mut Running)) -> bool {
        self.pool.lock().slots[self.slot].running.as_mut().map(change).is_some()
    }
}

impl Supervisor for Worker {
    fn stage(&self, limit: Duration) {
        let now = Instant::now();
        self.update(|test| {
            test.stage_start = now;
            test.stage_limit = limit;
        });
    }

    fn attempt(&self, number: u64) -> bool {
        self.update(|test| test.attempts = number)
    }
}
