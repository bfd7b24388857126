//! The command line. A command that cannot go on gives its reason, which is printed on stderr.

mod arguments;
mod eval;
pub mod flags;
mod help;
mod policy;
mod run;
mod runtime;
mod serve;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use arguments::Arguments;

use crate::fql::Services;
use crate::limits::{self, Budget};
use crate::text;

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

pub fn main() -> ExitCode {
    match dispatch() {
        Ok(()) => ExitCode::SUCCESS,
        Err(reason) => {
            let _ = writeln!(io::stderr(), "{reason}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch() -> Result<(), String> {
    let mut words = std::env::args_os().skip(1);
    let mut next_word = || words.next().map(|word| word.to_string_lossy().into_owned());
    let command = match next_word().as_deref() {
        None => return Err(help::overview().trim_end().to_owned()),
        Some("help" | "-h" | "-help" | "--help") => {
            return print(&match next_word() {
                Some(word) => help::of(Command::named(&word)?),
                None => help::overview(),
            });
        }
        Some("--version") => Command::Version,
        Some(word) => Command::named(word)?,
    };
    let Some(arguments) = Arguments::parse(command, lexopt::Parser::from_args(words))? else {
        return print(&help::of(command));
    };
    limits::watch_signals().map_err(|error| format!("cannot watch for signals: {error}"))?;
    match command {
        Command::Run | Command::Check => run::command(&arguments),
        Command::Eval => eval::command(&arguments),
        Command::Serve => serve::command(&arguments),
        Command::Version => version(&arguments),
    }
}

/// Writes to stdout. Unlike `print!`, it does not panic when stdout is closed or full.
fn print(text: &str) -> Result<(), String> {
    let mut out = io::stdout().lock();
    let written = out.write_all(text.as_bytes()).and_then(|()| out.flush());
    written.map_err(|error| format!("cannot write to stdout: {error}"))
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
    let runtime = runtime::select(arguments)?.connect(Services::default())?;
    let version = budget(arguments).run(|| runtime.version());
    let closed = budget(arguments).run(|| runtime.close());
    let version = version.and_then(|version| closed.map(|()| version)).map_err(|f| f.message)?;
    print(&format!("Version\n  Self: {}\n  Runtime: {version}\n", env!("CARGO_PKG_VERSION")))
}
