//! Runs libFuzzer on one of Lab's worker threads, whose stack the engine relies on, and watches it.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::process::{self, ExitCode};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{io, panic, slice, thread};

use lab::limits::{self, Budget, MIB};
use libfuzzer_sys as _;

const BUDGET: Budget = Budget { timeout: Duration::from_millis(20), memory: 32 * MIB };
/// Processor time, so that a busy machine does not make an input look slow.
const LONGEST_INPUT: Duration = Duration::from_secs(2);

static RUN: OnceLock<fn(&[u8])> = OnceLock::new();
/// Odd while an input runs.
static PROGRESS: AtomicU64 = AtomicU64::new(0);

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(
        count: &mut c_int,
        arguments: &mut *const *const c_char,
        run: extern "C" fn(*const u8, usize) -> c_int,
    ) -> c_int;
}

/// libFuzzer ends the process itself, and saves the current input when it aborts.
pub fn fuzz(run: fn(&[u8]), arguments: Vec<String>) -> io::Result<ExitCode> {
    RUN.get_or_init(|| run);
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        report(panic);
        process::abort();
    }));
    let arguments = arguments.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>()?;
    let worker = limits::spawn_worker(move || {
        let pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        // SAFETY: the count and the strings are right, and outlive the call.
        unsafe { LLVMFuzzerRunDriver(&mut (pointers.len() as c_int), &mut pointers.as_ptr(), one) }
    })?;
    let (mut seen, mut since) = (0, processor_time());
    while !worker.is_finished() {
        thread::sleep(Duration::from_millis(200));
        let (progress, now) = (PROGRESS.load(Relaxed), processor_time());
        if progress != seen || progress % 2 == 0 {
            (seen, since) = (progress, now);
        }
        assert!(now - since < LONGEST_INPUT, "an input outlasts its deadline");
    }
    Ok(ExitCode::FAILURE)
}

extern "C" fn one(start: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer passes a buffer of that length, which is never null.
    let input = unsafe { slice::from_raw_parts(start, length) };
    PROGRESS.fetch_add(1, Relaxed);
    BUDGET.run(|| RUN.wait()(input));
    PROGRESS.fetch_add(1, Relaxed);
    0
}

fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it only writes to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
