//! The command line. A command gives its exit status, or the error that stopped it.

mod arguments;
mod check;
mod eval;
pub mod flags;
mod help;
mod parameters;
mod policy;
mod rerun;
mod run;
mod runtime;
mod selection;
mod serve;

use std::io::{self, Write};
use std::time::Duration;
use std::{env, panic};

use arguments::Arguments;

use crate::error::{Error, ErrorKind, Result};
use crate::fql::Services;
use crate::limits::{self, Budget};
use crate::report::{print, render};
use crate::runner::{self, Event, Settings, Summary};
use crate::source::Source;
use crate::{platform, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    Run,
    Check,
    Eval,
    Serve,
    Version,
}

impl Command {
    pub const ALL: [Self; 5] = [Self::Run, Self::Check, Self::Eval, Self::Serve, Self::Version];

    pub fn name(self) -> &'static str {
        match self {
            Self::Run => "run",
            Self::Check => "check",
            Self::Eval => "eval",
            Self::Serve => "serve",
            Self::Version => "version",
        }
    }

    fn named(word: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|command| command.name() == word).ok_or_else(|| {
            // A flag's value may be a token.
            let word = word.split('=').next().unwrap_or(word);
            Error::usage(match text::nearest(word, Self::ALL.map(Self::name)) {
                Some(name) => format!("unknown command {word:?}; did you mean `lab {name}`?"),
                None => format!("unknown command {word:?}; tests run with `lab run LOCATION`"),
            })
        })
    }
}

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
    exit(dispatch())
}

fn exit(result: Result<Status>) -> ! {
    let status = result.unwrap_or_else(|error| {
        let status = Status::of(&error);
        show_error(error);
        status
    });
    platform::exit(status as u8)
}

fn show_error(error: Error) {
    if error.kind == ErrorKind::OutputClosed {
        return;
    }
    let (error, mut text) = (runner::masked(error), String::new());
    if error.place.is_some() {
        render::Style::of(&io::stderr()).problem(&mut text, "", render::Label::Error, &error);
    } else {
        render::paragraph(&mut text, "", &render::summarise(&error));
    }
    let _ = io::stderr().write_all(text.as_bytes());
}

fn dispatch() -> Result<Status> {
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
    let parsed = Arguments::parse(command, lexopt::Parser::from_args(words));
    let Some(arguments) = parsed? else {
        print(help::of(command))?;
        return Ok(Status::Success);
    };
    parameters::declare_secrets(&arguments);
    // The default hook would print the message unmasked.
    panic::set_hook(Box::new(|panic| show_error(Error::bug(panic))));
    // These two first read input that may be a pipe, where a signal should simply end the process.
    if !matches!(command, Command::Eval | Command::Run) {
        watch_signals()?;
    }
    match command {
        Command::Run => run::command(&arguments),
        Command::Check => check::command(&arguments),
        Command::Eval => eval::command(&arguments),
        Command::Serve => serve::command(&arguments).map(|()| Status::Success),
        Command::Version => version(&arguments).map(|()| Status::Success),
    }
}

fn watch_signals() -> Result<()> {
    limits::watch_signals()
        .map_err(|error| Error::runtime(error).context("cannot watch for signals"))
}

/// Runs tests with `listener` following, asks it for the status, and closes the runtime.
fn execute<Listener>(
    files: Vec<Box<dyn Source>>,
    settings: Settings<'_>,
    mut listener: Listener,
    on_event: impl Fn(&mut Listener, Event),
    status: impl FnOnce(Listener, &Summary) -> Result<Status>,
) -> Result<Status> {
    let scoped = crossbeam::scope(|scope| {
        let summary =
            runner::run(scope, files, settings, &mut |event| on_event(&mut listener, event));
        let status = status(listener, &summary);
        let closed = settings.budget.run(|| settings.run.runtime.close());
        let result = status.and_then(|status| closed.map(|()| status));
        // Leaving the scope would wait for the threads, and after a success nothing else is left.
        if summary.has_stuck_workers || result == Ok(Status::Success) {
            exit(result);
        }
        result
    });
    scoped.unwrap_or_else(|_| Err(Error::bug("a worker failed")))
}

fn is_verbose(arguments: &Arguments) -> bool {
    if arguments.is_set(&flags::VERBOSE) {
        return arguments.switch(&flags::VERBOSE);
    }
    env::var_os("LOG_LEVEL").is_some_and(|level| level.eq_ignore_ascii_case("debug"))
}

/// What one attempt may use.
fn budget(arguments: &Arguments) -> Budget {
    Budget {
        timeout: Duration::from_secs(arguments.positive(&flags::TIMEOUT)),
        memory: usize::try_from(arguments.positive(&flags::MAX_MEMORY)).unwrap_or(usize::MAX),
    }
}

fn version(arguments: &Arguments) -> Result<()> {
    if !arguments.positional.is_empty() {
        return Err(Error::usage("`lab version` takes no arguments"));
    }
    let connect = runtime::select(arguments)?;
    let runtime = connect(Services::default())?;
    let version = budget(arguments).run(|| runtime.version());
    let closed = budget(arguments).run(|| runtime.close());
    let version = version.and_then(|version| closed.map(|()| version))?;
    let version = render::printable(&version);
    print(format!("Version\n  Self: {}\n  Runtime: {version}\n", env!("CARGO_PKG_VERSION")))
}
