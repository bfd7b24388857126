//! How threads share the memory that the system leaves for tests.
//!
//! A thread takes more as its test grows. When none is left it waits for others to finish, and when
//! all are waiting the one that holds most fails. So a runaway test fails, and not its neighbours.

use std::sync::Mutex;
use std::thread::{self, ThreadId};
use std::time::Duration;

use super::capacity::SharedMemory;
use super::{Halt, MIB, check_time};
use crate::lock::lock;

const PAUSE: Duration = Duration::from_millis(5);

static SHARES: Mutex<Vec<Share>> = Mutex::new(Vec::new());

struct Share {
    thread: ThreadId,
    bytes: usize,
    is_waiting: bool,
}

/// Adds at least `needed` bytes to this thread's share, and gives how many.
pub fn take(shared: SharedMemory, needed: usize) -> Result<usize, Halt> {
    let thread = thread::current().id();
    loop {
        let mut shares = lock(&SHARES);
        let index = shares.iter().position(|share| share.thread == thread).unwrap_or_else(|| {
            shares.push(Share { thread, bytes: 0, is_waiting: false });
            shares.len() - 1
        });
        let held = shares[index].bytes;
        let left = shared.bytes - shares.iter().map(|share| share.bytes).sum::<usize>();
        let is_hopeless = needed > shared.bytes - held
            || shares.iter().all(|other| {
                other.thread == thread
                    || other.bytes == 0
                    || other.is_waiting && other.bytes <= held
            });
        let outcome = if needed <= left {
            // More than is needed, so that a growing test seldom has to ask.
            Some(Ok(needed.max(MIB + held / 8).min(left)))
        } else if is_hopeless {
            Some(Err(exceeded(shared)))
        } else {
            check_time().err().map(Err)
        };
        shares[index].is_waiting = outcome.is_none();
        if let Some(outcome) = outcome {
            shares[index].bytes += outcome.unwrap_or(0);
            shares.retain(|share| share.bytes > 0 || share.is_waiting);
            return outcome;
        }
        drop(shares);
        thread::sleep(PAUSE);
    }
}

pub fn give_back(bytes: usize) {
    let thread = thread::current().id();
    lock(&SHARES).retain_mut(|share| {
        if share.thread == thread {
            share.bytes -= bytes;
        }
        share.bytes > 0 || share.is_waiting
    });
}

fn exceeded(SharedMemory { bytes, limit }: SharedMemory) -> Halt {
    let mib = |bytes: usize| u32::try_from(bytes / MIB).unwrap_or(u32::MAX);
    Halt::SystemMemory { shared_mib: mib(bytes), limit_mib: mib(limit.bytes), name: limit.name }
}
