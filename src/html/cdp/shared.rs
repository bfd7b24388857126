//! The one browser that all tests share: found or started on first use, and again if it has crashed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::Duration;

use super::connection::{Connection, Spare};
use super::lock::lock;
use super::process::{self, PROGRAMS, Process};
use crate::fql::{Error, Result, Service};
use crate::limits::{self, Halt};
use crate::net::{self, Url};

const DEFAULT_ADDRESS: &str = "http://127.0.0.1:9222";
const START_POLL: Duration = Duration::from_millis(2);

pub enum BrowserChoice {
    Running(Url),
    Program(PathBuf),
    /// A browser at this address, or else one in these folders.
    Any {
        address: Url,
        folders: OsString,
    },
}

impl BrowserChoice {
    /// From `--cdp` and `--browser`.
    pub fn new(address: Option<&str>, program: Option<&str>) -> Result<Self> {
        let text = address.unwrap_or(DEFAULT_ADDRESS);
        let url = Url::parse(text).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "ws") && !url.host().is_empty());
        let url = url.ok_or_else(|| {
            let text = net::without_credentials(text);
            Error::usage(format_args!(
                "--cdp must be an http:// or ws:// address such as {DEFAULT_ADDRESS}, got {text:?}"
            ))
        })?;
        Ok(match (address, program) {
            (Some(_), _) => Self::Running(url),
            (None, Some(program)) => Self::Program(program.into()),
            (None, None) => {
                Self::Any { address: url, folders: std::env::var_os("PATH").unwrap_or_default() }
            }
        })
    }
}

pub struct SharedBrowser {
    choice: BrowserChoice,
    /// Held while connecting, so that one browser is started. `close` never waits for it.
    turn: Mutex<()>,
    connection: Mutex<Option<Arc<Connection>>>,
    process: Mutex<Option<Process>>,
    is_closed: AtomicBool,
}

impl SharedBrowser {
    pub fn new(choice: BrowserChoice) -> Self {
        let (turn, connection, process, is_closed) = Default::default();
        Self { choice, turn, connection, process, is_closed }
    }

    pub(super) fn connection(&self) -> Result<Arc<Connection>> {
        let _turn = loop {
            match self.turn.try_lock() {
                Ok(turn) => break turn,
                Err(TryLockError::Poisoned(poisoned)) => break poisoned.into_inner(),
                Err(TryLockError::WouldBlock) => limits::sleep(START_POLL)?,
            }
        };
        let earlier = lock(&self.connection).clone();
        match earlier {
            Some(connection) if connection.is_alive() => return Ok(connection),
            Some(_) => {
                lock(&self.connection).take();
                lock(&self.process).take();
            }
            None => {}
        }
        let connection = self.connect()?;
        Ok(Arc::clone(lock(&self.connection).insert(connection)))
    }

    fn connect(&self) -> Result<Arc<Connection>> {
        match &self.choice {
            BrowserChoice::Running(address) => Connection::open(address, Spare::Never).map_err(|error| {
                // A hosted browser's token is in the credentials or the query.
                let address = net::without_credentials(&address.clone().with_query(None).to_string()).into_owned();
                fault(error, |reason| format!("no browser at {address}: {reason}")).note(
                    "start one with --headless --remote-debugging-port, or leave out --cdp and Lab starts its own",
                )
            }),
            BrowserChoice::Program(program) => self.start(program),
            BrowserChoice::Any { address, folders } => Connection::open(address, Spare::Never).or_else(|error| {
                limits::check_exactly()?;
                let program = process::find(folders).ok_or_else(|| {
                    let programs = PROGRAMS.join(", ");
                    fault(error, |reason| {
                        format!(
                            "no browser found: tried {address} ({reason}), then {programs} on PATH; \
                             install Chromium, or name a browser with --browser PATH or --cdp URL"
                        )
                    })
                })?;
                self.start(&program)
            }),
        }
    }

    fn start(&self, program: &Path) -> Result<Arc<Connection>> {
        let failed = |reason: &dyn std::fmt::Display| {
            format!("cannot start the browser {}: {reason}", program.display())
        };
        // A test that runs out of time leaves the browser starting, for the next one.
        let address = loop {
            let mut slot = lock(&self.process);
            if self.is_closed.load(SeqCst) {
                return Err(Halt::Interrupted.into());
            }
            let process = match &*slot {
                Some(process) => process,
                None => {
                    slot.insert(Process::start(program).map_err(|e| Error::runtime(failed(&e)))?)
                }
            };
            match process.address() {
                Ok(Some(address)) => break address,
                Ok(None) => drop(slot),
                Err(last_lines) => {
                    *slot = None;
                    let error =
                        Error::runtime(failed(&"it exited without opening a debugging port"));
                    return Err(last_lines.into_iter().fold(error, Error::note));
                }
            }
            limits::sleep(START_POLL)?;
        };
        let opened = Url::parse(&address)
            .map_err(Into::into)
            .and_then(|url| Connection::open(&url, Spare::FromSecondPage));
        opened.map_err(|error| fault(error, |reason| failed(&reason)))
    }
}

/// A script cannot catch a missing browser, and no test expects one.
fn fault(error: net::Error, message: impl FnOnce(String) -> String) -> Error {
    match error {
        net::Error::Halt(halt) => halt.into(),
        _ => Error::runtime(message(error.to_string())),
    }
}

impl Service for SharedBrowser {
    fn close(&self) {
        self.is_closed.store(true, SeqCst);
        let (process, connection) = (lock(&self.process).take(), lock(&self.connection).take());
        match (process, connection) {
            (None, Some(connection)) => connection.leave(),
            (process, _) => drop(process),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::fql::ErrorKind;

    #[test]
    fn with_no_browser_the_error_says_what_was_tried() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || listener.incoming().for_each(drop));
        let choice =
            BrowserChoice::Any { address: Url::parse(&address).unwrap(), folders: "".into() };
        let error = SharedBrowser::new(choice).connection().err().unwrap();
        assert_eq!(error.kind, ErrorKind::Runtime);
        for part in [&address, "chromium-headless-shell", "--browser PATH", "--cdp URL"] {
            assert!(error.to_string().contains(part), "no {part} in {error}");
        }
    }

    #[test]
    fn the_headless_shell_is_preferred_wherever_it_is_on_the_path() {
        let root = std::env::temp_dir().join(format!("lab-find-browser-{}", std::process::id()));
        let programs = [root.join("a/chromium"), root.join("b/chrome-headless-shell")];
        for program in &programs {
            std::fs::create_dir_all(program.parent().unwrap()).unwrap();
            std::fs::write(program, "").unwrap();
        }
        let found = process::find(&std::env::join_paths([root.join("a"), root.join("b")]).unwrap());
        std::fs::remove_dir_all(&root).unwrap();
        assert_eq!(found.as_ref(), Some(&programs[1]));
    }
}
