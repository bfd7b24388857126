//! A coarse clock that is read with one load.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use super::cancel;

const TICK_LENGTH: Duration = Duration::from_millis(10);

/// Reading the real clock this often costs about as much as starting a thread.
const READS_BEFORE_TICKING: u32 = 2000;
/// Passes every deadline, and so makes each check read the real clock.
const NOT_TICKING: u64 = u64::MAX;

/// Milliseconds since `START`, while a thread advances it.
static TICK: AtomicU64 = AtomicU64::new(NOT_TICKING);
static READS: AtomicU32 = AtomicU32::new(0);
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Notes a check that read the real clock. A short run ends before it needs the ticking thread.
pub(super) fn count_read() {
    if READS.load(Relaxed) > READS_BEFORE_TICKING
        || READS.fetch_add(1, Relaxed) != READS_BEFORE_TICKING
    {
        return;
    }
    // If no thread can be had, checks stay slower, and still right.
    let _ = thread::Builder::new().stack_size(64 * 1024).spawn(|| {
        loop {
            // Only the exact check looks at a thread's token.
            TICK.store(
                if cancel::is_any_cancelled() { NOT_TICKING } else { tick_at(Instant::now()) },
                Relaxed,
            );
            thread::sleep(TICK_LENGTH);
        }
    });
}

#[inline(always)]
pub(super) fn tick() -> u64 {
    TICK.load(Relaxed)
}

pub(super) fn tick_at(instant: Instant) -> u64 {
    instant.saturating_duration_since(*START).as_millis() as u64
}
