//! The commands. Each gives its exit status, or the error that stopped it.

mod check;
mod completions;
mod eval;
mod help;
mod init;
mod run;
mod schema;
mod serve;
mod watch;

use std::io::{self, Write};
use std::panic::AssertUnwindSafe;
use std::{env, panic};

use crate::case::Files;
use crate::config::{Arguments, Command, Config};
use crate::error::{Error, ErrorKind, Result};
use crate::fql::Services;
use crate::limits::{self, Cancel};
use crate::platform;
use crate::report::{print, render};
use crate::runner::{self, Scope};
use crate::serve::Server;
use crate::session::{Parts, ProjectCode, Session};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Success = 0,
    /// Tests failed, a signal came, or a report could not be written.
    Failure = 1,
    /// The command line or the configuration is wrong, so nothing ran.
    Usage = 2,
}

impl Status {
    fn of(error: &Error) -> Self {
        if error.kind == ErrorKind::Usage { Self::Usage } else { Self::Failure }
    }
}

pub fn main() -> ! {
    platform::run_main(run_command)
}

/// Exits inside the scope of all threads: leaving it would wait for servers, and for any worker that
/// ignores its deadline.
fn run_command() -> ! {
    let _ = crossbeam::scope(|scope| {
        let command = AssertUnwindSafe(|| Cancel::new().obey(|| dispatch(scope)));
        let status =
            panic::catch_unwind(command).unwrap_or(Ok(Status::Failure)).unwrap_or_else(|error| {
                let status = Status::of(&error);
                show_error(error);
                status
            });
        platform::exit(status as u8)
    });
    unreachable!("the process has exited")
}

fn show_error(error: Error) {
    if error.kind == ErrorKind::OutputClosed {
        return;
    }
    let (error, mut text) = (runner::masked(error), String::new());
    if error.place.is_some() {
        render::Style::of(&io::stderr()).problem(&mut text, "", render::Severity::Error, &error);
    } else {
        render::paragraph(&mut text, "", &render::summarise(&error));
    }
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Writes a line to stderr, without the panic of `eprintln!`.
fn say(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn dispatch(scope: &Scope) -> Result<Status> {
    let mut words = env::args_os().skip(1);
    let mut next_word = || words.next().map(|word| word.to_string_lossy().into_owned());
    let command = match next_word().as_deref() {
        None => return Err(Error::usage(help::overview())),
        Some("help" | "-h" | "-help" | "--help") => {
            print(match next_word() {
                Some(word) => help::of(Command::named(&word)?),
                None => help::overview(),
            })?;
            return Ok(Status::Success);
        }
        Some("--version") => Command::Version,
        Some(word) => Command::named(word)?,
    };
    let Some(arguments) = Arguments::parse(command, lexopt::Parser::from_args(words)) else {
        print(help::of(command))?;
        return Ok(Status::Success);
    };
    let config = Config::without_project(command, &arguments);
    // `lab run` checks later, after it has deleted the reports of the last run. Otherwise a wrong flag
    // would leave an old, green report in place.
    if command != Command::Run {
        config.check()?;
    }
    // The default hook would print the message unmasked.
    panic::set_hook(Box::new(|panic| show_error(Error::bug(panic))));
    // These two first read input that may be a pipe, where a signal should simply end the process.
    if !matches!(command, Command::Eval | Command::Run) {
        watch_signals()?;
    }
    match command {
        Command::Run => run::command(scope, &arguments, config),
        Command::Check => check::command(config),
        Command::Eval => eval::command(scope, config),
        Command::Serve => serve::command(scope, config).map(|()| Status::Success),
        Command::Init => init::command(&config).map(|()| Status::Success),
        Command::Schema => {
            print(schema::text(chosen(command, &config, schema::NAMES)?)).map(|()| Status::Success)
        }
        Command::Completions => {
            let shell = chosen(command, &config, completions::SHELLS)?;
            print(completions::script(shell)).map(|()| Status::Success)
        }
        Command::Version => version(&config).map(|()| Status::Success),
    }
}

/// The one operand of a command that takes one of `choices`.
fn chosen<'a>(command: Command, config: &'a Config, choices: &[&str]) -> Result<&'a str> {
    match config.positional.as_slice() {
        [word] if choices.contains(&word.as_str()) => Ok(word),
        _ => Err(Error::usage(format_args!(
            "`lab {}` takes one of: {}",
            command.name(),
            choices.join(", ")
        ))),
    }
}

fn watch_signals() -> Result<()> {
    Cancel::current()
        .on_signals()
        .map_err(|error| Error::runtime(error).context("cannot watch for signals"))
}

/// The project's imports, `setup` and `cleanup`, and the files that were read for them.
fn project_code(config: &Config) -> Result<(ProjectCode, Files)> {
    let mut files = Files::default();
    let code = config
        .project
        .as_ref()
        .map(|project| project.code(&mut files, &config.http_policy()?))
        .transpose();
    Ok((code.map_err(|error| error.with_kind(ErrorKind::Usage))?.unwrap_or_default(), files))
}

/// `most_tests` is how many tests could run at once.
fn start_session(scope: &Scope, parts: Parts, most_tests: usize) -> Result<Session<'_>> {
    let session = Session::start(scope, parts, most_tests)?;
    session.servers.iter().for_each(warn_of_unserved);
    Ok(session)
}

fn warn_of_unserved(server: &Server) {
    if let Some(warning) = server.warning() {
        say(&format!("warning: {}", render::printable(&warning)));
    }
}

/// Runs `work` on a thread whose stack is large enough to compile any script.
fn on_worker<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let joined = crossbeam::scope(|scope| match limits::spawn_scoped_worker(scope, work) {
        Ok(thread) => thread.join().ok(),
        Err(error) => Some(Err(Error::runtime(error).context("cannot start a thread"))),
    });
    joined.ok().flatten().unwrap_or_else(|| Err(Error::bug("a thread failed")))
}

fn version(config: &Config) -> Result<()> {
    if !config.positional.is_empty() {
        return Err(Error::usage("`lab version` takes no arguments"));
    }
    let runtime = config.runtime()?(Services::default())?;
    let version = config.budget().run(|| runtime.version());
    let closed = config.budget().run(|| runtime.close());
    let version = version.and_then(|version| closed.map(|()| version))?;
    let version = render::printable(&version);
    print(format!("Version\n  Self: {}\n  Runtime: {version}\n", env!("CARGO_PKG_VERSION")))
}
