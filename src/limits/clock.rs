//! A coarse clock that is read with one load, and the flag that signals set.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::platform;

const TICK_LENGTH: Duration = Duration::from_millis(10);

/// Reading the real clock this often costs about as much as starting a thread.
const READS_BEFORE_TICKING: u32 = 2000;
/// Passes every deadline, and so makes each check read the real clock.
const NOT_TICKING: u64 = u64::MAX;

/// Milliseconds since `START`, while a thread advances it.
static TICK: AtomicU64 = AtomicU64::new(NOT_TICKING);
static READS: AtomicU32 = AtomicU32::new(0);
static START: LazyLock<Instant> = LazyLock::new(Instant::now);
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static FIRST_SEEN: OnceLock<Instant> = OnceLock::new();

/// How long after a signal cleanup may still go on.
pub const CLEANUP_GRACE: Duration = Duration::from_millis(500);

thread_local! {
    static GRACE: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// Notes a check that read the real clock. A short run ends before it needs the ticking thread.
pub(super) fn count_read() {
    if READS.load(Relaxed) > READS_BEFORE_TICKING
        || READS.fetch_add(1, Relaxed) != READS_BEFORE_TICKING
    {
        return;
    }
    // If no thread can be had, checks stay slower, and still right.
    let _ = thread::Builder::new().stack_size(64 * 1024).spawn(|| {
        while !interrupted() {
            TICK.store(tick_at(Instant::now()), Relaxed);
            thread::sleep(TICK_LENGTH);
        }
        TICK.store(NOT_TICKING, Relaxed);
    });
}

#[inline(always)]
pub(super) fn tick() -> u64 {
    TICK.load(Relaxed)
}

pub(super) fn tick_at(instant: Instant) -> u64 {
    instant.saturating_duration_since(*START).as_millis() as u64
}

/// From now on Ctrl-C and SIGTERM [`interrupt`] the run.
pub fn watch_signals() -> io::Result<()> {
    platform::flag_termination_signals(&INTERRUPTED)
}

/// Stops every attempt on every thread, for good.
pub fn interrupt() {
    INTERRUPTED.store(true, Relaxed);
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Relaxed) && FIRST_SEEN.get_or_init(Instant::now).elapsed() >= GRACE.get()
}

/// Runs `work`, which must not panic, so that it sees a signal only [`CLEANUP_GRACE`] late.
pub fn with_grace<T>(work: impl FnOnce() -> T) -> T {
    GRACE.set(CLEANUP_GRACE);
    let result = work();
    GRACE.set(Duration::ZERO);
    result
}
