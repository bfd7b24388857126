//! `lab eval`: one script, with its result as JSON on stdout.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use super::{
    Arguments, Status, budget, execute, flags, is_verbose, parameters, policy, print, runtime,
};
use crate::case::params::{self, Bindings};
use crate::case::{Run, Snapshots};
use crate::data::Data;
use crate::error::{Error, ErrorKind, Result};
use crate::limits::Halt;
use crate::report::render::{Label, Style};
use crate::runner::{Event, Report, Settings};
use crate::runtime::diagnosis::OWN_FAILURE;
use crate::source::{self, Source};
use crate::{data, secrets, text};

pub fn command(arguments: &Arguments) -> Result<Status> {
    let mut params = parameters::values(arguments)?;
    let bindings = Bindings::parse(&arguments.list(&flags::PARAM_BIND), &params)?;
    params.entry(params::LAB).or_insert_with(|| serde_json::json!({ "static": {}, "mock": {} }));
    bindings.apply(&mut params)?;
    let services = policy::services(arguments)?;
    let connect = runtime::select(arguments)?;
    let script = read_script(arguments)?;
    super::watch_signals()?;
    let runtime = connect(services)?;

    let params = data::encode_fields(&params);
    let snapshots = Snapshots::new(policy::kept_files(arguments), false);
    let run = Run { runtime: &*runtime, params: &params, snapshots: &snapshots };
    let settings =
        Settings { verbose: is_verbose(arguments), ..Settings::new(run, budget(arguments)) };
    let keep_report = |kept: &mut Option<Box<Report>>, event| {
        if let Event::Finished(report) = event {
            *kept = Some(report);
        }
    };
    execute(vec![script], settings, None, keep_report, |report, _| {
        show(*report.ok_or(Halt::Interrupted)?)
    })
}

/// Marks a reason for stopping as not the script's.
pub fn own_failure(mut error: Error) -> Error {
    error.message.insert_str(0, OWN_FAILURE);
    error
}

fn read_script(arguments: &Arguments) -> Result<Box<dyn Source>> {
    let (name, text) = match (arguments.given(&flags::EXPRESSION), arguments.positional.as_slice())
    {
        (Some(text), []) => ("<expression>", Ok(text.to_owned())),
        (None, [path]) if path != "-" => (path.as_str(), text::read_file(Path::new(path))),
        (None, [_]) => ("<stdin>", text::read(io::stdin())),
        (None, []) if !io::stdin().is_terminal() => ("<stdin>", text::read(io::stdin())),
        _ => {
            return Err(Error::usage("`lab eval` takes one script: FILE, - for stdin, or -e TEXT"));
        }
    };
    Ok(source::script(name, text.map_err(|error| Error::usage(error).context(name))?))
}

fn show(report: Report) -> Result<Status> {
    if !report.verdict.passed() || !report.verdict.log.is_empty() {
        let (style, mut text) = (Style::of(&io::stderr()), String::new());
        for failure in &report.verdict.failures {
            let label = if failure.is_catchable() || failure.kind == ErrorKind::Compile {
                Label::Error
            } else {
                Label::OwnFailure
            };
            style.problem(&mut text, "", label, failure);
        }
        style.log(&mut text, "", &report.verdict.log);
        let _ = io::stderr().write_all(text.as_bytes());
    }
    if !report.verdict.passed() {
        return Ok(Status::Failure);
    }
    let mut json = report.result;
    json.truncate(json.trim_ascii_end().len());
    if json.is_empty() {
        json.extend(b"null");
    } else if secrets::is_any_declared()
        && secrets::declared_occur_in(&String::from_utf8_lossy(&json))
    {
        let parsed = serde_json::from_slice::<Data>(&json);
        let mut result = parsed
            .map_err(|error| Error::runtime(error).context("cannot mask a secret in the result"))?;
        secrets::mask_declared_in(&mut result);
        json = result.to_string().into_bytes();
    }
    json.push(b'\n');
    print(json)?;
    Ok(Status::Success)
}
