//! Sockets and name lookups.

use std::io;
use std::net::{TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

/// Keeps a static glibc from loading the host's name-service plug-ins, which it cannot run safely.
pub fn prepare_name_lookups() {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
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
pub fn is_readable_now(socket: &TcpStream) -> bool {
    let fd = socket.as_raw_fd();
    let mut watched = libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    // SAFETY: the pointer is to one valid entry, and the socket outlives the call.
    unsafe { libc::poll(&mut watched, 1, 0) != 0 }
}

/// Sets what the sockets accepted from `listener` inherit: no delay before a small write, which
/// would stall a kept-alive connection for 40 ms, and a limit on how long a write may block.
pub fn configure_accepted_sockets(
    listener: TcpListener,
    write_timeout: Duration,
) -> io::Result<TcpListener> {
    // Only streams have these setters, but the options belong to any socket.
    let socket = TcpStream::from(OwnedFd::from(listener));
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(write_timeout))?;
    Ok(OwnedFd::from(socket).into())
}

/// Blocks until a client is waiting at `listener`, or there is something to read from `alarm`.
pub fn wait_for_client(listener: &TcpListener, alarm: &io::PipeReader) {
    let mut watched = [listener.as_raw_fd(), alarm.as_raw_fd()].map(|fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    });
    // SAFETY: the pointer is to two valid entries, whose descriptors outlive the call.
    unsafe { libc::poll(watched.as_mut_ptr(), 2, -1) };
}

/// Allows more open files than the usual 1,024, as far as the system permits.
pub fn raise_descriptor_limit() {
    const ENOUGH: libc::rlim_t = 10_240;
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls get a pointer to one valid structure.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 && limit.rlim_cur < ENOUGH {
            limit.rlim_cur = limit.rlim_max.min(ENOUGH);
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}
