//! A child that is fed and read without blocking, so that its caller can keep a deadline.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use super::checked;
use super::child::{OwnedChild, ProcessGroup};

/// At least this much of the end of stderr is kept: logs come first and the error last.
const KEPT_STDERR: usize = 1 << 20;

/// A child with piped streams, which ends when this is dropped.
pub struct PipedChild {
    child: OwnedChild,
    stdin: Option<PipeWriter>,
    unsent: VecDeque<u8>,
    is_input_complete: bool,
    /// The child's end of stdin, kept to see what it left unread.
    unread: PipeReader,
    /// Each is `None` once it has ended.
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
    stderr_bytes: Vec<u8>,
    pause: Duration,
}

pub enum ChildOutput {
    /// So many bytes are in the buffer.
    Stdout(usize),
    Nothing,
    /// The child has exited and both streams have ended.
    Over,
}

impl PipedChild {
    pub fn spawn(mut command: Command, group: ProcessGroup) -> io::Result<Self> {
        let (unread, stdin) = io::pipe()?;
        let (stdout, child_stdout) = io::pipe()?;
        let (stderr, child_stderr) = io::pipe()?;
        // SAFETY: the descriptor is open, and the call takes no pointer.
        checked(unsafe { libc::fcntl(stdin.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) })?;
        command.stdin(unread.try_clone()?).stdout(child_stdout).stderr(child_stderr);
        Ok(Self {
            child: OwnedChild::spawn(command, group)?,
            stdin: Some(stdin),
            unsent: VecDeque::new(),
            is_input_complete: false,
            unread,
            stdout: Some(stdout),
            stderr: Some(stderr),
            stderr_bytes: Vec::new(),
            pause: Duration::from_micros(25),
        })
    }

    /// Queues input, which [`Self::exchange`] writes.
    pub fn send(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
    }

    /// Has stdin closed once the queued input is written.
    pub fn end_input(&mut self) {
        self.is_input_complete = true;
    }

    /// Writes what it can of the input and reads what has come, waiting no longer than `patience`.
    pub fn exchange(&mut self, buffer: &mut [u8], patience: Duration) -> io::Result<ChildOutput> {
        self.write_input()?;
        if self.stdout.is_none() && self.stderr.is_none() {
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
        let stdin = self.stdin.as_ref().filter(|_| !self.unsent.is_empty());
        let mut entries = [
            entry(self.stdout.as_ref().map(AsRawFd::as_raw_fd), libc::POLLIN),
            entry(self.stderr.as_ref().map(AsRawFd::as_raw_fd), libc::POLLIN),
            entry(stdin.map(AsRawFd::as_raw_fd), libc::POLLOUT),
        ];
        // SAFETY: the pointer is to three valid entries.
        match checked(unsafe { libc::poll(entries.as_mut_ptr(), 3, patience.as_millis() as i32) }) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => result?,
        }
        let [has_stdout, has_stderr, _] = entries.map(|entry| entry.revents != 0);
        if has_stderr {
            let count = read(&mut self.stderr, buffer)?;
            if self.stderr_bytes.len() > 2 * KEPT_STDERR {
                self.stderr_bytes.drain(..KEPT_STDERR);
            }
            self.stderr_bytes.extend_from_slice(&buffer[..count]);
        }
        if has_stdout && let count @ 1.. = read(&mut self.stdout, buffer)? {
            return Ok(ChildOutput::Stdout(count));
        }
        Ok(ChildOutput::Nothing)
    }

    fn write_input(&mut self) -> io::Result<()> {
        let Some(stdin) = &mut self.stdin else { return Ok(()) };
        if !self.unsent.is_empty() {
            match stdin.write(self.unsent.as_slices().0) {
                Ok(count) => drop(self.unsent.drain(..count)),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        if self.is_input_complete && self.unsent.is_empty() {
            self.stdin = None;
        }
        Ok(())
    }

    #[cfg(feature = "git")]
    pub fn is_stdout_open(&self) -> bool {
        self.stdout.is_some()
    }

    /// What the child has written to stderr so far.
    pub fn stderr(&self) -> &[u8] {
        &self.stderr_bytes
    }

    pub fn has_exited(&self) -> io::Result<bool> {
        self.child.has_exited()
    }

    /// Ends the child. Gives its status, and whether it read all that was sent.
    pub fn finish(mut self) -> io::Result<(ExitStatus, bool)> {
        let status = self.child.end()?;
        self.stdin = None;
        Ok((status, self.unsent.is_empty() && self.unread.read(&mut [0])? == 0))
    }
}

/// Reads from a pipe that is ready, and closes it at its end.
fn read(pipe: &mut Option<PipeReader>, buffer: &mut [u8]) -> io::Result<usize> {
    let count = pipe.as_mut().map_or(Ok(0), |pipe| pipe.read(buffer))?;
    if count == 0 {
        *pipe = None;
    }
    Ok(count)
}
