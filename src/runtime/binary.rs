//! The `bin:` runtime: one process for each script, which it reads on stdin.

use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::diagnosis::diagnose;
use super::remote::{Engine, Remote};
use super::{Executor, Output, Runtime, Script, json_error, reply};
use crate::data::{Map, Params};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, MIB, POLL_INTERVAL};
use crate::platform::{ARGUMENT_LIMIT, ChildOutput, PipedChild, Terminal};
use crate::{sort, text};

/// Only the end of stdout is searched for an error: logs come first and the error last.
const MAX_REPORT: usize = MIB;
/// How long output may go on after the program has ended, from a process that it left behind.
const LINGER: Duration = Duration::from_millis(500);
/// These have had their effect. A `lab eval` that serves as the engine would apply them again, and
/// start itself without end.
const OWN_VARIABLES: [&str; 6] = [
    "LAB_RUNTIME",
    "LAB_RUNTIME_OPTION",
    "LAB_PARAM",
    "LAB_PARAM_BIND",
    "LAB_PARAM_FILE",
    "LAB_SECRET",
];

pub struct Binary {
    program: String,
    flags: Vec<String>,
    shared: Vec<(String, String)>,
    needs_subcommand: OnceLock<bool>,
}

struct Finished {
    status: ExitStatus,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
    read_all_input: bool,
}

impl Binary {
    pub fn new(program: String, flags: Vec<String>, shared: Map) -> Self {
        Self {
            program,
            flags,
            shared: shared.into_iter().map(|(name, value)| (name, value.to_string())).collect(),
            needs_subcommand: OnceLock::new(),
        }
    }

    /// Whether this is the Ferret CLI, which runs a script only under `exec`.
    fn needs_subcommand(&self) -> Result<bool> {
        if let Some(&known) = self.needs_subcommand.get() {
            return Ok(known);
        }
        let could_be = Path::new(&self.program).file_stem().is_some_and(|name| name == "ferret")
            && self.flags.iter().all(|flag| flag.starts_with('-'));
        let is_cli = could_be && {
            let version = self.execute(&["version".into()], b"")?.stdout;
            labelled(&String::from_utf8_lossy(&version), "Self:").is_some()
        };
        Ok(*self.needs_subcommand.get_or_init(|| is_cli))
    }

    fn arguments(&self, params: &Params<'_>) -> Result<Vec<String>> {
        let mut own = params.to_vec();
        let shared = self.shared.iter().map(|(name, json)| (name.as_str(), json.as_str()));
        let mut shared: Vec<_> =
            shared.filter(|(name, _)| own.iter().all(|(other, _)| other != name)).collect();
        sort::ascending(&mut own);
        sort::ascending(&mut shared);

        let subcommand = self.needs_subcommand()?.then(|| "exec".to_owned());
        let params = shared.into_iter().chain(own).map(|(name, value)| parameter(name, value));
        subcommand.into_iter().chain(self.flags.iter().cloned()).map(Ok).chain(params).collect()
    }

    fn execute(&self, arguments: &[String], input: &[u8]) -> Result<Finished> {
        limits::check_exactly()?;
        let mut command = Command::new(&self.program);
        command.args(arguments);
        for name in OWN_VARIABLES {
            command.env_remove(name);
        }
        command.env(json_error::VARIABLE, "true");
        let mut child = PipedChild::spawn(command, Terminal::Detached)
            .map_err(|error| self.cannot_start(&error, arguments))?;
        let broken = |error| Error::runtime(format!("cannot talk to {}: {error}", self.program));

        child.send(input);
        child.end_input();

        let mut stdout = Vec::new();
        let (mut buffer, mut ended) = ([0; 16 * 1024], None);
        loop {
            limits::check_exactly()?;
            match child.exchange(&mut buffer, POLL_INTERVAL).map_err(broken)? {
                ChildOutput::Stdout(count) => reply::append(&mut stdout, &buffer[..count])?,
                ChildOutput::Nothing => {}
                ChildOutput::Over => break,
            }
            // Only stderr may keep coming: a result that is still being written is not cut short.
            if child.has_exited().map_err(broken)? {
                let (since, length) = ended.get_or_insert((Instant::now(), stdout.len()));
                if *length != stdout.len() {
                    ended = None;
                } else if since.elapsed() > LINGER {
                    break;
                }
            }
        }
        let stderr = child.stderr().to_vec();
        let (status, read_all_input) = child.finish().map_err(broken)?;
        Ok(Finished { status, stdout, stderr, read_all_input })
    }

    fn cannot_start(&self, error: &io::Error, arguments: &[String]) -> Error {
        let mut failure = Error::runtime(format!("cannot start {}: {error}", self.program));
        let longest = arguments.iter().max_by_key(|argument| argument.len());
        if let Some(longest) =
            longest.filter(|_| error.kind() == io::ErrorKind::ArgumentListTooLong)
        {
            let name = longest.strip_prefix("--param=").and_then(|rest| rest.split_once(':'));
            let what = name.map_or("a flag".into(), |(name, _)| format!("parameter {name:?}"));
            failure.message = format!(
                "cannot start {}: argument list too long: {what} takes {} bytes",
                self.program,
                longest.len()
            );
            failure = failure.note(format!(
                "{ARGUMENT_LIMIT}, and `lab` carries a suite's whole query result; return less, or \
                 use another runtime"
            ));
        }
        failure
    }

    /// Ferret's command lines end with status 1 when a script fails. Any other end, and any end
    /// before the script was read, is trouble of the program's own.
    fn failure(&self, finished: &Finished, script: &str) -> Error {
        let stdout = &finished.stdout[finished.stdout.len().saturating_sub(MAX_REPORT)..];
        let report = [stdout, b"\n", &finished.stderr].concat();
        let mut failure = diagnose(&String::from_utf8_lossy(&report), None, script);
        let may_blame_script = finished.status.code() == Some(1) && finished.read_all_input;
        if !may_blame_script || failure.message.is_empty() {
            let when = if finished.read_all_input { "" } else { " without reading the script" };
            let colon = if failure.message.is_empty() { "" } else { ": " };
            let (program, status) = (&self.program, finished.status);
            failure.kind = ErrorKind::Runtime;
            failure.message.insert_str(0, &format!("{program} ended{when} ({status}){colon}"));
        }
        failure
    }
}

impl Runtime for Binary {
    fn version(&self) -> Result<String> {
        let finished = self.execute(&["version".into()], b"")?;
        if !finished.status.success() {
            return Err(self.failure(&finished, ""));
        }
        let bytes =
            if finished.stdout.trim_ascii().is_empty() { finished.stderr } else { finished.stdout };
        let printed = String::from_utf8_lossy(&bytes);
        Ok(text::one_line(labelled(&printed, "Runtime:").unwrap_or(&printed)))
    }

    fn executor(&self, _repeats: bool) -> Box<dyn Executor + '_> {
        Box::new(Remote(self))
    }
}

impl Engine for &Binary {
    fn run(&mut self, script: &Script, params: &Params<'_>) -> Result<Output> {
        let finished = self.execute(&self.arguments(params)?, script.text.as_bytes())?;
        // A program that neither reads nor answers, such as `true`, has run no test.
        let is_inert = !finished.read_all_input && finished.stdout.trim_ascii().is_empty();
        if !finished.status.success() || is_inert {
            return Err(self.failure(&finished, &script.text));
        }
        reply::output(finished.stdout).map_err(|mut failure| {
            let stderr = reply::preview(&finished.stderr);
            if !stderr.is_empty() {
                failure = failure.note(format!("stderr: {stderr}"));
            }
            failure
        })
    }
}

/// The newer Ferret CLI splits at the first `=`, which JSON has only inside strings.
fn parameter(name: &str, json: &str) -> Result<String> {
    if name.is_empty() || name.contains([':', '=']) {
        let problem = "a bin: runtime cannot be given a name that is empty or holds `:` or `=`";
        return Err(Error::runtime(format!("parameter {name:?}: {problem}")));
    }
    Ok(format!("--param={name}:{}", json.replace('=', "\\u003d")))
}

fn labelled<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.trim_start().strip_prefix(label))
}
