//! Everything that depends on the operating system, so that a port changes this file alone.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};

/// Makes Ctrl-C and SIGTERM set `flag`. A second signal ends the process at once.
pub fn flag_termination_signals(flag: &Arc<AtomicBool>) -> io::Result<()> {
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(signal, 1, Arc::clone(flag))?;
        signal_hook::flag::register(signal, Arc::clone(flag))?;
    }
    Ok(())
}

/// Keeps a static glibc from loading the host's name-service plug-ins, which it cannot run safely.
pub fn prepare_name_lookups() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    #[allow(unsafe_code)]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        // SAFETY: both strings are static and end in NUL, and every lookup waits for this call.
        ONCE.call_once(|| unsafe {
            __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr());
        });
    }
}

/// Whether a read would return at once: with bytes, at the end, or with an error.
#[allow(unsafe_code)]
pub fn is_readable_now(socket: &std::net::TcpStream) -> bool {
    let fd = std::os::fd::AsRawFd::as_raw_fd(socket);
    let mut watched = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one valid entry, and the socket outlives the call.
    unsafe { libc::poll(&mut watched, 1, 0) != 0 }
}
