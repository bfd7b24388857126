//! Files and standard output.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// Makes opening a pipe or a terminal return at once. Regular files are not affected.
pub fn never_block_on_open(options: &mut cap_std::fs::OpenOptions) {
    cap_std::fs::OpenOptionsExt::custom_flags(options, libc::O_NONBLOCK | libc::O_NOCTTY);
}

/// How much can be written without blocking once [`wait_for_stdout`] has succeeded.
pub const STDOUT_PIECE: usize = libc::PIPE_BUF;

/// Whether, within `patience`, a write to stdout would return at once: with success or an error.
pub fn wait_for_stdout(patience: Duration) -> bool {
    is_ready(libc::STDOUT_FILENO, libc::POLLOUT, patience)
}

pub(super) fn is_ready(descriptor: i32, events: i16, patience: Duration) -> bool {
    let mut watched = libc::pollfd { fd: descriptor, events, revents: 0 };
    // SAFETY: the pointer is to one valid entry.
    unsafe { libc::poll(&mut watched, 1, patience.as_millis() as i32) > 0 }
}

/// Whether the process was started with no stdout at all. By `main`, Rust has put the null device
/// in its place, so the question is asked earlier, by the loader.
pub fn stdout_was_closed() -> bool {
    static CLOSED: AtomicBool = AtomicBool::new(false);
    #[used]
    #[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
    static AT_LOAD: extern "C" fn() = {
        extern "C" fn look() {
            // SAFETY: `F_GETFD` takes no pointer and changes nothing.
            CLOSED.store(unsafe { libc::fcntl(libc::STDOUT_FILENO, libc::F_GETFD) } < 0, Relaxed);
        }
        look
    };
    CLOSED.load(Relaxed)
}
