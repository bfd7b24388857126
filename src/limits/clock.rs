//! A coarse clock that is read with one load, and the flag that signals set.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use std::{io, thread};

use crate::platform;

const TICK_LENGTH: Duration = Duration::from_millis(10);

/// Milliseconds since `START`; the largest value once interrupted, which passes every deadline.
static TICK: AtomicU64 = AtomicU64::new(0);
static INTERRUPTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// The first deadline starts the thread that advances `TICK`.
static START: LazyLock<Instant> = LazyLock::new(|| {
    let start = Instant::now();
    let ticker = thread::Builder::new().stack_size(64 * 1024).spawn(move || {
        while !interrupted() {
            thread::sleep(TICK_LENGTH);
            TICK.store(start.elapsed().as_millis() as u64, Relaxed);
        }
        TICK.store(u64::MAX, Relaxed);
    });
    if ticker.is_err() {
        // Every check now reads the real clock: slower, and still right.
        TICK.store(u64::MAX, Relaxed);
    }
    start
});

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
    INTERRUPTED.load(Relaxed)
}
