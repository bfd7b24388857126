//! A child that is fed and read without blocking, and ends with all that it started.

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
        match checked(unsafe { libc::poll(entries.as_mut_ptr(), 3, patience.as_millis() as i32) }) {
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
