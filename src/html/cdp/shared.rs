//! The one browser that all tests share: found or started on first use, and again if it has crashed or
//! frozen.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, TryLockError};
use std::time::Duration;

use super::connection::Connection;
use super::process::{self, Failure, PROGRAMS, Process};
use super::routing::TabContext;
use super::state::WatchedState;
use crate::fql::{Error, Result, Service};
use crate::limits::{self, Halt};
use crate::lock::lock;
use crate::net::{self, ConnectionSettings, Url};
use crate::{platform, secrets};

const DEFAULT_ADDRESS: &str = "http://127.0.0.1:9222";
const START_POLL: Duration = Duration::from_millis(2);

pub enum BrowserChoice {
    Running(Url),
    Program(PathBuf),
    /// A browser at this address, or else one of the programs that `places` lists.
    Any {
        address: Url,
        places: fn() -> Vec<PathBuf>,
    },
}

impl BrowserChoice {
    /// From `--cdp` and `--browser`.
    pub fn new(address: Option<&str>, program: Option<&str>) -> Result<Self> {
        let text = address.unwrap_or(DEFAULT_ADDRESS);
        let url = Url::parse(text).ok();
        let url = url.filter(|url| url.is_http() || matches!(url.scheme(), "ws" | "wss"));
        let url = url.ok_or_else(|| {
            let text = net::without_credentials(text.split('?').next().unwrap_or_default());
            Error::usage(format_args!(
                "--cdp must be an http, https, ws or wss address such as {DEFAULT_ADDRESS}, got {text:?}"
            ))
        })?;
        declare_credentials(&url);
        Ok(match (address, program) {
            (Some(_), _) => Self::Running(url),
            (None, Some(program)) => Self::Program(program.into()),
            (None, None) => Self::Any { address: url, places: usual_places },
        })
    }
}

fn usual_places() -> Vec<PathBuf> {
    let mut places = process::on_path(&std::env::var_os("PATH").unwrap_or_default());
    places.extend(platform::installed_browsers());
    places
}

/// A hosted browser takes its token as a password, or in the query under a name of its own.
fn declare_credentials(address: &Url) {
    if let Some((user, password)) = address.credentials() {
        secrets::declare_header("password", if password.is_empty() { &user } else { &password });
    }
    let fields = address.query().unwrap_or_default().split('&');
    for (name, value) in fields.filter_map(|field| field.split_once('=')) {
        secrets::declare_header(name, &net::percent_decode(value));
    }
}

#[derive(Default)]
pub struct BrowserOptions {
    pub is_headed: bool,
    /// From `--browser-arg`.
    pub arguments: Vec<String>,
    pub fails_on_page_error: bool,
    pub connections: ConnectionSettings,
}

pub struct SharedBrowser {
    choice: BrowserChoice,
    pub(super) options: BrowserOptions,
    /// The programs that have not started, so that a test need not try them again.
    failures: Mutex<Vec<(PathBuf, Failure)>>,
    /// Held while connecting, so that one browser is started. `close` never waits for it.
    turn: Mutex<()>,
    connection: Mutex<Option<Arc<Connection>>>,
    process: Mutex<Option<Process>>,
    is_closed: AtomicBool,
}

impl SharedBrowser {
    pub fn new(choice: BrowserChoice, options: BrowserOptions) -> Result<Self> {
        if let BrowserChoice::Program(program) = &choice
            && options.is_headed
            && process::is_shell(program)
        {
            return Err(Error::usage(format_args!(
                "--headed needs a full Chrome or Chromium, and {} has no windows",
                program.display()
            )));
        }
        Ok(Self {
            choice,
            options,
            failures: Mutex::default(),
            turn: Mutex::default(),
            connection: Mutex::default(),
            process: Mutex::default(),
            is_closed: AtomicBool::default(),
        })
    }

    /// A blank tab. If the browser turns out to have died or frozen since its last test, it is
    /// replaced. With `sealed_but_for`, it can connect to those servers alone.
    pub(super) fn open_tab(
        &self,
        keeps_cookies: bool,
        sealed_but_for: Option<&[Url]>,
    ) -> Result<(Arc<Connection>, Arc<WatchedState>)> {
        let mut connection = self.connection()?;
        if connection.is_silent() && !connection.is_answering()? {
            connection = self.connection()?;
        }
        if let Some(servers) = sealed_but_for {
            connection.prepare_seal(servers);
        }
        let tab = match keeps_cookies {
            true => connection.router.open(TabContext::Shared, sealed_but_for.is_some()),
            false => connection.fresh_tab(sealed_but_for.is_some()),
        };
        Ok((connection, tab))
    }

    fn connection(&self) -> Result<Arc<Connection>> {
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
        let join = |address| Connection::open(address, &self.options.connections, false);
        match &self.choice {
            BrowserChoice::Running(address) => join(address).map_err(|error| {
                // Any other part of a hosted browser's address may hold its token.
                fault(error, |reason| format!("no browser at {}: {reason}", address.origin())).note(
                    "start one with --headless --remote-debugging-port, or leave out --cdp and Lab starts its own",
                )
            }),
            BrowserChoice::Program(program) => self.start_any(std::slice::from_ref(program)),
            BrowserChoice::Any { address, places } => {
                let mut tried = String::new();
                // These flags ask for a browser that Lab starts.
                if !self.options.is_headed && self.options.arguments.is_empty() {
                    match join(address) {
                        Ok(connection) => return Ok(connection),
                        Err(error) => tried = format!("{address} ({error}), then "),
                    }
                    limits::check_exactly()?;
                }
                let fits = |program: &Path| !(self.options.is_headed && process::is_shell(program));
                let mut programs = process::find(&places());
                programs.retain(|program| fits(program));
                if programs.is_empty() {
                    let names: Vec<_> = PROGRAMS.into_iter().filter(|it| fits(Path::new(it))).collect();
                    let elsewhere = match platform::installed_browsers().is_empty() {
                        true => "",
                        false => ", then where Chromium, Chrome and Edge are installed",
                    };
                    return Err(Error::runtime(format_args!(
                        "no browser found: tried {tried}{} on PATH{elsewhere}; \
                         install Chromium, or name a browser with --browser PATH or --cdp URL",
                        names.join(", ")
                    )));
                }
                self.start_any(&programs)
            }
        }
    }

    /// The first of the programs that starts.
    fn start_any(&self, programs: &[PathBuf]) -> Result<Arc<Connection>> {
        for program in programs {
            if lock(&self.failures).iter().any(|(failed, _)| failed == program) {
                continue;
            }
            match self.start(program)? {
                Ok(connection) => return Ok(connection),
                Err(failure) => {
                    lock(&self.process).take();
                    lock(&self.failures).push((program.clone(), failure));
                }
            }
        }
        // The next test tries them all again.
        Err(start_error(&std::mem::take(&mut *lock(&self.failures))))
    }

    /// The outer error is the test's deadline or a signal.
    fn start(&self, program: &Path) -> Result<Result<Arc<Connection>, Failure>> {
        let options = &self.options;
        let failed = |reason: String| Ok(Err(Failure { reason, lines: Vec::new() }));
        // A test that runs out of time leaves the browser starting, for the next one.
        let (address, profile) = loop {
            let mut slot = lock(&self.process);
            if self.is_closed.load(SeqCst) {
                return Err(Halt::Interrupted.into());
            }
            let process = match &*slot {
                Some(process) => process,
                None => match Process::start(program, options.is_headed, &options.arguments) {
                    Ok(process) => slot.insert(process),
                    Err(error) => return failed(error.to_string()),
                },
            };
            match process.address() {
                Ok(Some(address)) => break (address, process.profile.clone()),
                Ok(None) => drop(slot),
                Err(failure) => return Ok(Err(failure)),
            }
            limits::sleep(START_POLL)?;
        };
        let keeps_spare = !options.is_headed;
        let opened = Url::parse(&address)
            .map_err(Into::into)
            .and_then(|url| Connection::open(&url, &options.connections, keeps_spare));
        let connection = match opened {
            Ok(connection) => connection,
            Err(net::Error::Halt(halt)) => return Err(halt.into()),
            Err(error) => return self.early_exit(error.to_string()),
        };
        if !connection.is_answering()? {
            return self.early_exit("it exited as it started".into());
        }
        lock(&connection.router.download_folders).profile = Some(profile);
        Ok(Ok(connection))
    }

    /// A browser may open its port, and die only then.
    fn early_exit<T>(&self, reason: String) -> Result<Result<T, Failure>> {
        // Its last lines may still be on their way.
        limits::sleep(Duration::from_millis(100))?;
        let lines = lock(&self.process).as_ref().map(Process::last_lines).unwrap_or_default();
        Ok(Err(Failure { reason, lines }))
    }
}

fn start_error(failures: &[(PathBuf, Failure)]) -> Error {
    let mut lines = Vec::new();
    for (program, failure) in failures {
        lines.push(format!("cannot start the browser {}: {}", program.display(), failure.reason));
        lines.extend(failure.lines.iter().cloned());
    }
    if let Some(flag) = failures.iter().find_map(|(_, failure)| failure.advised_flag()) {
        lines.push(format!("to give the browser that flag, add --browser-arg={flag}"));
    }
    let mut lines = lines.into_iter();
    let error = Error::runtime(lines.next().unwrap_or_default());
    lines.fold(error, Error::note)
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
            BrowserChoice::Any { address: Url::parse(&address).unwrap(), places: Vec::new };
        let error = SharedBrowser::new(choice, BrowserOptions::default())
            .unwrap()
            .connection()
            .err()
            .unwrap();
        assert_eq!(error.kind, ErrorKind::Runtime);
        for part in [&address, "chromium-headless-shell", "--browser PATH", "--cdp URL"] {
            assert!(error.to_string().contains(part), "no {part} in {error}");
        }
    }

    #[test]
    fn the_headless_shell_is_preferred_wherever_it_is_on_the_path() {
        let root = std::env::temp_dir().join(format!("lab-find-browser-{}", std::process::id()));
        let programs = ["a/chromium", "b/chrome-headless-shell"]
            .map(|name| root.join(name).with_extension(std::env::consts::EXE_EXTENSION));
        for program in &programs {
            std::fs::create_dir_all(program.parent().unwrap()).unwrap();
            std::fs::write(program, "").unwrap();
        }
        let path = std::env::join_paths([root.join("a"), root.join("b")]).unwrap();
        let found = process::find(&process::on_path(&path));
        std::fs::remove_dir_all(&root).unwrap();
        assert_eq!(found, [programs[1].clone(), programs[0].clone()]);
    }
}
