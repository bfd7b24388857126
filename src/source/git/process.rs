//! Git's protocol over a child process: `ssh` for a remote repository, `git` for a local one.

use std::io::{self, Cursor, Read};
use std::path::Path;
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;
use std::{env, thread};

use gix_transport::Protocol;
use gix_transport::client::git::ConnectMode;
use gix_transport::client::git::blocking_io::Connection;

use super::{MAX_SIZE, too_large};
use crate::error::{Error, Result};
use crate::net::{self, Url, percent_decode};
use crate::text;

/// How long a child that has closed its output gets to finish saying why.
const LAST_WORDS: Duration = Duration::from_millis(500);

pub fn local(path: &Path) -> Command {
    let mut command = Command::new("git");
    command.args(["upload-pack", "--"]).arg(path);
    command
}

/// The user and the host cannot pass for options, and the path is quoted for the remote shell.
pub fn ssh(url: &Url) -> Result<Command> {
    let destination = match url.credentials() {
        Some((_, password)) if !password.is_empty() => {
            return Err(Error::usage("an ssh URL cannot carry a password; use a key"));
        }
        Some((user, _)) => format!("{user}@{}", url.host()),
        None => url.host().to_owned(),
    };
    // ssh may put both into a `ProxyCommand`, which a shell reads.
    let is_plain = destination.chars().all(|c| c.is_alphanumeric() || "-._@:+".contains(c));
    if !is_plain || destination.starts_with('-') || url.host().starts_with('-') {
        return Err(Error::usage("the ssh user or host is not a plain name"));
    }
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty());
    let mut command = Command::new(variable("GIT_SSH").unwrap_or("ssh".into()));
    if let Some(mut script) = variable("GIT_SSH_COMMAND") {
        script.push(" \"$@\"");
        command = Command::new("sh");
        command.arg("-c").arg(script).arg("ssh");
    }
    command.args(["-o", "SendEnv=GIT_PROTOCOL"]);
    if let Some(port) = url.port() {
        command.arg("-p").arg(port.to_string());
    }
    let path = percent_decode(url.path());
    let path = path.strip_prefix('/').filter(|rest| rest.starts_with('~')).unwrap_or(&path);
    command.arg(destination).arg(format!("git-upload-pack {}", gix::quote::single(path.into())));
    Ok(command)
}

/// Lets `converse` talk to the command, which is ended afterwards whatever happens.
pub fn run<T>(
    mut command: Command,
    converse: impl FnOnce(Connection<Output, ChildStdin>) -> Result<T>,
) -> Result<T> {
    let program = command.get_program().display().to_string();
    let cannot_start = |error| Error::runtime(format!("cannot start `{program}`: {error}"));
    command.env("GIT_PROTOCOL", "version=2");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = Running(command.spawn().map_err(cannot_start)?);
    let Running(Child { stdin, stdout, stderr, .. }) = &mut child;
    let (Some(stdin), Some(stdout), Some(mut stderr)) =
        (stdin.take(), stdout.take(), stderr.take())
    else {
        return Err(cannot_start(io::ErrorKind::BrokenPipe.into()));
    };
    let (sender, complaints) = mpsc::sync_channel(1);
    let collect = move || {
        let mut bytes = Vec::new();
        let _ = (&mut stderr).take(4096).read_to_end(&mut bytes);
        let _ = sender.send(text::preview(&bytes, 400));
        let _ = io::copy(&mut stderr, &mut io::sink());
    };
    thread::Builder::new().spawn(collect).map_err(cannot_start)?;
    // Requests are far smaller than a pipe's buffer, so writing never blocks.
    let output = Output::of(stdout).map_err(cannot_start)?;
    let (no_host, mode) = (None::<(String, _)>, ConnectMode::Process);
    converse(Connection::new(output, stdin, Protocol::V2, "", no_host, mode, false)).map_err(
        |error| match complaints.recv_timeout(LAST_WORDS).unwrap_or_default() {
            complaint if complaint.is_empty() => error,
            complaint => Error::new(error.kind, format!("{error} ({program}: {complaint})")),
        },
    )
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A child's output, read on another thread so that a wait for it can end with the deadline.
pub struct Output {
    pieces: Receiver<Vec<u8>>,
    current: Cursor<Vec<u8>>,
    total: usize,
}

impl Output {
    fn of(mut pipe: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, pieces) = mpsc::sync_channel(4);
        thread::Builder::new().spawn(move || {
            let mut buffer = vec![0; 64 * 1024];
            while let Ok(length @ 1..) = pipe.read(&mut buffer)
                && sender.send(buffer[..length].to_vec()).is_ok()
            {}
        })?;
        Ok(Self { pieces, current: Cursor::default(), total: 0 })
    }
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let closed = || io::Error::other("the connection closed early");
            let piece = net::receive(&self.pieces)?.ok_or_else(closed)?;
            self.total += piece.len();
            if self.total > MAX_SIZE {
                return Err(io::Error::other(too_large()));
            }
            self.current = Cursor::new(piece);
        }
        self.current.read(buffer)
    }
}
