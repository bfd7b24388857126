//! The command line. A command that cannot go on gives its reason, which is printed on stderr.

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

use crate::case::Secrets;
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

    fn named(word: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|command| command.name() == word).ok_or_else(|| {
            // A flag's value may be a token.
            let word = word.split('=').next().unwrap_or(word);
            match text::nearest(word, Self::ALL.map(Self::name)) {
                Some(name) => format!("unknown command {word:?}; did you mean `lab {name}`?"),
                None => format!("unknown command {word:?}; tests run with `lab run LOCATION`"),
            }
        })
    }
}

pub fn main() -> ! {
    let mut secrets = Secrets::default();
    let result = dispatch(&mut secrets);
    platform::exit(conclude(result, &secrets))
}

/// Prints the reason for a failure, unless it is empty, and gives the exit status.
fn conclude(result: Result<(), String>, secrets: &Secrets) -> u8 {
    let Err(mut reason) = result else { return 0 };
    if !reason.is_empty() {
        secrets.mask(&mut reason);
        let mut text = String::new();
        render::paragraph(&mut text, "", &reason);
        let _ = io::stderr().write_all(text.as_bytes());
    }
    1
}

fn dispatch(secrets: &mut Secrets) -> Result<(), String> {
    let mut words = env::args_os().skip(1);
    let mut next_word = || words.next().map(|word| word.to_string_lossy().into_owned());
    let command = match next_word().as_deref() {
        None => return Err(help::overview().trim_end().to_owned()),
        Some("help" | "-h" | "-help" | "--help") => {
            return print(match next_word() {
                Some(word) => help::of(Command::named(&word)?),
                None => help::overview(),
            });
        }
        Some("--version") => Command::Version,
        Some(word) => Command::named(word)?,
    };
    let mark = if command == Command::Eval { eval::own_failure } else { std::convert::identity };
    let parsed = Arguments::parse(command, lexopt::Parser::from_args(words));
    let Some(arguments) = parsed.map_err(mark)? else {
        return print(help::of(command));
    };
    *secrets = parameters::secrets(&arguments);
    let known = secrets.clone();
    // The default hook would print the message unmasked.
    panic::set_hook(Box::new(move |panic| {
        _ = conclude(Err(format!("internal error: {panic}")), &known)
    }));
    // These two first read input that may be a pipe, where a signal should simply end the process.
    if !matches!(command, Command::Eval | Command::Run) {
        watch_signals()?;
    }
    match command {
        Command::Run => run::command(&arguments, secrets),
        Command::Check => check::command(&arguments, secrets),
        Command::Eval => eval::command(&arguments, secrets).map_err(mark),
        Command::Serve => serve::command(&arguments),
        Command::Version => version(&arguments),
    }
}

fn watch_signals() -> Result<(), String> {
    limits::watch_signals().map_err(|error| format!("cannot watch for signals: {error}"))
}

/// Runs tests with `listener` following, asks it for the verdict, and closes the runtime.
fn execute<Listener>(
    files: Vec<Box<dyn Source>>,
    settings: Settings<'_>,
    mut listener: Listener,
    on_event: impl Fn(&mut Listener, Event),
    verdict: impl FnOnce(Listener, &Summary) -> Result<(), String>,
) -> Result<(), String> {
    let scoped = crossbeam::scope(|scope| {
        let summary =
            runner::run(scope, files, settings, &mut |event| on_event(&mut listener, event));
        let verdict = verdict(listener, &summary);
        let closed = settings.budget.run(|| settings.conditions.runtime.close());
        let result = verdict.and(closed.map_err(|failure| failure.message));
        // Leaving the scope would wait for the threads, and after a success nothing else is left.
        if summary.has_stuck_workers || result.is_ok() {
            platform::exit(conclude(result, settings.conditions.secrets));
        }
        result
    });
    scoped.unwrap_or_else(|_| Err("internal error: a worker failed".to_owned()))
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

fn version(arguments: &Arguments) -> Result<(), String> {
    if !arguments.positional.is_empty() {
        return Err("`lab version` takes no arguments".to_owned());
    }
    let connect = runtime::select(arguments)?;
    let runtime = connect(Services::default())?;
    let version = budget(arguments).run(|| runtime.version());
    let closed = budget(arguments).run(|| runtime.close());
    let version = version.and_then(|version| closed.map(|()| version)).map_err(|f| f.message)?;
    let version = render::printable(&version);
    print(format!("Version\n  Self: {}\n  Runtime: {version}\n", env!("CARGO_PKG_VERSION")))
}
