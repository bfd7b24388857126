//! Everything that depends on the operating system, so that a port changes this file alone, and
//! the calls to interfaces in the style of C.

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

/// Ends the process without the allocator's exit handler, which hands back memory piece by piece.
/// Output must have been flushed.
pub fn exit(status: u8) -> ! {
    signal_hook::low_level::exit(status.into())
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

/// How much can be written without blocking once [`wait_for_stdout`] has succeeded.
pub const STDOUT_PIECE: usize = libc::PIPE_BUF;

/// Whether, within `patience`, a write to stdout would return at once: with success or an error.
#[allow(unsafe_code)]
pub fn wait_for_stdout(patience: std::time::Duration) -> bool {
    let mut watched = libc::pollfd { fd: libc::STDOUT_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointer is to one valid entry.
    unsafe { libc::poll(&mut watched, 1, patience.as_millis() as i32) > 0 }
}

pub use yaml_events::{YamlEvent, for_each_yaml_event};

#[allow(unsafe_code)]
mod yaml_events {
    use std::ffi::CStr;
    use std::mem::MaybeUninit;

    use libyaml_rs as yaml;

    #[derive(Clone, Copy, PartialEq, Eq)]
    pub enum YamlEvent {
        Document,
        Open,
        Close,
        Other,
    }

    /// Calls `visit` with each event, its offset and its anchor, up to the end or a syntax error.
    pub fn for_each_yaml_event<E>(
        text: &str,
        mut visit: impl FnMut(YamlEvent, usize, Option<&CStr>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut parser, mut event) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (parser, event) = (parser.as_mut_ptr(), event.as_mut_ptr());
        let mut result = Ok(());
        // SAFETY: the parser stays in place, and is deleted while `text` lives. An event is read
        // only after it was parsed, by the field that its type names, and before it is deleted.
        unsafe {
            if yaml::yaml_parser_initialize(parser).fail {
                return result;
            }
            yaml::yaml_parser_set_encoding(parser, yaml::YAML_UTF8_ENCODING);
            yaml::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
            let mut is_over = false;
            while !is_over && !yaml::yaml_parser_parse(parser, event).fail {
                let (data, none) = (&(*event).data, std::ptr::null_mut());
                let (kind, anchor) = match (*event).type_ {
                    yaml::YAML_DOCUMENT_START_EVENT => (YamlEvent::Document, none),
                    yaml::YAML_SEQUENCE_START_EVENT => {
                        (YamlEvent::Open, data.sequence_start.anchor)
                    }
                    yaml::YAML_MAPPING_START_EVENT => (YamlEvent::Open, data.mapping_start.anchor),
                    yaml::YAML_SEQUENCE_END_EVENT | yaml::YAML_MAPPING_END_EVENT => {
                        (YamlEvent::Close, none)
                    }
                    yaml::YAML_SCALAR_EVENT => (YamlEvent::Other, data.scalar.anchor),
                    _ => (YamlEvent::Other, none),
                };
                let anchor = (!anchor.is_null()).then(|| CStr::from_ptr(anchor.cast()));
                result = visit(kind, (*event).start_mark.index as usize, anchor);
                is_over = result.is_err() || (*event).type_ == yaml::YAML_STREAM_END_EVENT;
                yaml::yaml_event_delete(event);
            }
            yaml::yaml_parser_delete(parser);
        }
        result
    }
}

pub use process_group::{ChildOutput, ProcessGroup};

#[allow(unsafe_code)]
mod process_group {
    use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
    use std::os::fd::AsRawFd;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command, ExitStatus};
    use std::time::Duration;

    /// A child with piped streams, in a process group of its own that ends when this is dropped.
    pub struct ProcessGroup {
        child: Child,
        status: Option<ExitStatus>,
        stdin: Option<PipeWriter>,
        /// The child's end of stdin, kept to see what it left unread.
        unread: PipeReader,
        /// Stdout and stderr, until they end.
        outputs: [Option<PipeReader>; 2],
        pause: Duration,
    }

    pub enum ChildOutput {
        /// So many bytes are in the buffer.
        Stdout(usize),
        Stderr(usize),
        Nothing,
        /// The child has exited and both streams have ended.
        Over,
    }

    impl ProcessGroup {
        pub fn spawn(mut command: Command) -> io::Result<Self> {
            let (unread, stdin) = io::pipe()?;
            let ((stdout, child_stdout), (stderr, child_stderr)) = (io::pipe()?, io::pipe()?);
            // SAFETY: the descriptor is open, and the call takes no pointer.
            checked(unsafe { libc::fcntl(stdin.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
            command.stdin(unread.try_clone()?).stdout(child_stdout).stderr(child_stderr);
            Ok(Self {
                child: command.process_group(0).spawn()?,
                status: None,
                stdin: Some(stdin),
                unread,
                outputs: [Some(stdout), Some(stderr)],
                pause: Duration::from_micros(25),
            })
        }

        /// Writes what it can of `input` and reads one stream, waiting no longer than `patience`.
        pub fn exchange(
            &mut self,
            input: &mut &[u8],
            buffer: &mut [u8],
            patience: Duration,
        ) -> io::Result<ChildOutput> {
            if let Some(stdin) = &mut self.stdin {
                match stdin.write(input) {
                    Ok(count) => *input = &input[count..],
                    Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                    Err(error) => return Err(error),
                }
                self.stdin.take_if(|_| input.is_empty());
            }
            if self.outputs.iter().all(Option::is_none) {
                if self.has_exited()? {
                    return Ok(ChildOutput::Over);
                }
                // The streams end an instant before the process does.
                self.pause = patience.min(self.pause * 2);
                std::thread::sleep(self.pause);
                return Ok(ChildOutput::Nothing);
            }
            let entry =
                |fd: Option<i32>, events| libc::pollfd { fd: fd.unwrap_or(-1), events, revents: 0 };
            let mut entries = [
                entry(self.outputs[0].as_ref().map(AsRawFd::as_raw_fd), libc::POLLIN),
                entry(self.outputs[1].as_ref().map(AsRawFd::as_raw_fd), libc::POLLIN),
                entry(self.stdin.as_ref().map(AsRawFd::as_raw_fd), libc::POLLOUT),
            ];
            // SAFETY: the pointer is to three valid entries.
            match checked(unsafe {
                libc::poll(entries.as_mut_ptr(), 3, patience.as_millis() as i32)
            }) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => result?,
            }
            let kinds = [ChildOutput::Stdout, ChildOutput::Stderr];
            for ((output, entry), kind) in self.outputs.iter_mut().zip(entries).zip(kinds) {
                if let Some(pipe) = output.as_mut().filter(|_| entry.revents != 0) {
                    match pipe.read(buffer)? {
                        0 => *output = None,
                        count => return Ok(kind(count)),
                    }
                }
            }
            Ok(ChildOutput::Nothing)
        }

        /// It does not reap the child, whose number must stay ours until the group is killed.
        pub fn has_exited(&self) -> io::Result<bool> {
            let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
            // SAFETY: all zeros is a valid `siginfo_t`, and it outlives the call.
            unsafe {
                let mut info: libc::siginfo_t = std::mem::zeroed();
                checked(libc::waitid(libc::P_PID, self.child.id(), &mut info, flags))?;
                Ok(info.si_signo != 0)
            }
        }

        /// Ends the group. Gives the child's status, and whether it read all that was written.
        pub fn finish(mut self) -> io::Result<(ExitStatus, bool)> {
            let status = self.end()?;
            self.stdin = None;
            Ok((status, self.unread.read(&mut [0])? == 0))
        }

        fn end(&mut self) -> io::Result<ExitStatus> {
            if let Some(status) = self.status {
                return Ok(status);
            }
            // SAFETY: the call takes no pointer.
            unsafe { libc::killpg(self.child.id() as libc::pid_t, libc::SIGKILL) };
            // The child may have moved to another group.
            self.child.kill()?;
            Ok(*self.status.insert(self.child.wait()?))
        }
    }

    impl Drop for ProcessGroup {
        fn drop(&mut self) {
            let _ = self.end();
        }
    }

    fn checked(result: libc::c_int) -> io::Result<()> {
        if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
    }
}

/// Makes opening a pipe or a terminal return at once. Regular files are not affected.
pub fn never_block_on_open(options: &mut cap_std::fs::OpenOptions) {
    cap_std::fs::OpenOptionsExt::custom_flags(options, libc::O_NONBLOCK | libc::O_NOCTTY);
}

/// Whether the process was started with no stdout at all. By `main`, Rust has put the null device
/// in its place, so the question is asked earlier, by the loader.
#[allow(unsafe_code)]
pub fn stdout_was_closed() -> bool {
    use std::sync::atomic::Ordering::Relaxed;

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

/// Sets what the sockets accepted from `listener` inherit: no delay before a small write, which
/// would stall a kept-alive connection for 40 ms, and a limit on how long a write may block.
pub fn configure_accepted_sockets(
    listener: std::net::TcpListener,
    write_timeout: std::time::Duration,
) -> io::Result<std::net::TcpListener> {
    use std::os::fd::OwnedFd;
    // Only streams have these setters, but the options belong to any socket.
    let socket = std::net::TcpStream::from(OwnedFd::from(listener));
    socket.set_nodelay(true)?;
    socket.set_write_timeout(Some(write_timeout))?;
    Ok(OwnedFd::from(socket).into())
}

/// Blocks until a client is waiting at `listener`, or there is something to read from `alarm`.
#[allow(unsafe_code)]
pub fn wait_for_client(listener: &std::net::TcpListener, alarm: &io::PipeReader) {
    use std::os::fd::AsRawFd;
    let mut watched = [listener.as_raw_fd(), alarm.as_raw_fd()].map(|fd| libc::pollfd {
        fd,
        events: libc::POLLIN,
        revents: 0,
    });
    // SAFETY: the pointer is to two valid entries, whose descriptors outlive the call.
    unsafe { libc::poll(watched.as_mut_ptr(), 2, -1) };
}

/// Allows more open files than the usual 1,024, as far as the system permits.
#[allow(unsafe_code)]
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

#[cfg(feature = "browser")]
pub use tethered::{Tethered, is_root};

#[cfg(feature = "browser")]
#[allow(unsafe_code)]
mod tethered {
    use std::os::unix::fs::DirBuilderExt;
    use std::os::unix::process::CommandExt;
    use std::path::PathBuf;
    use std::process::{Child, Command, Stdio};
    use std::time::Duration;
    use std::{fs, io, thread};

    /// Waits for the end of its input, which comes when Lab dies, however it dies.
    const GUARD: &str = r#"read -r _; kill -s KILL -- "-$1"; sleep 1; rm -rf -- "$2""#;

    pub fn is_root() -> bool {
        // SAFETY: the call takes no argument and cannot fail.
        unsafe { libc::geteuid() == 0 }
    }

    /// A long-lived child, all that it starts, and a private folder. None of them outlives this
    /// value, or Lab.
    pub struct Tethered {
        folder: PathBuf,
        child: Option<Child>,
        guard: Option<Child>,
    }

    impl Tethered {
        /// `folder` must not exist yet.
        pub fn spawn(mut command: Command, folder: PathBuf) -> io::Result<Self> {
            fs::DirBuilder::new().mode(0o700).create(&folder).map_err(|error| {
                io::Error::new(error.kind(), format!("{}: {error}", folder.display()))
            })?;
            let mut tethered = Self { folder, child: None, guard: None };
            let group = tethered.child.insert(command.process_group(0).spawn()?).id();
            let mut guard = Command::new("/bin/sh");
            guard.args(["-c", GUARD, "lab-guard", &group.to_string()]).arg(&tethered.folder);
            guard.env("PATH", "/usr/bin:/bin").process_group(0);
            guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            // Where there is no shell, only an orderly exit cleans up.
            tethered.guard = guard.spawn().ok();
            Ok(tethered)
        }
    }

    impl Drop for Tethered {
        fn drop(&mut self) {
            if let Some(child) = &mut self.child {
                // SAFETY: the call takes no pointer, and the unreaped child keeps its number ours.
                unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
            }
            // A process that is still dying may add a file to a folder that was just emptied.
            for _ in 0..100 {
                if fs::remove_dir_all(&self.folder).is_ok() || !self.folder.exists() {
                    break;
                }
                thread::sleep(Duration::from_millis(10));
            }
            for child in self.guard.iter_mut().chain(&mut self.child) {
                let _ = child.kill().and_then(|()| child.wait());
            }
        }
    }
}
