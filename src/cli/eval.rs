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
use crate::journal::Entry;
use crate::limits::Halt;
use crate::report::render::{self, Label, Style};
use crate::runner::{self, Event, Report, Settings};
use crate::runtime::json_error;
use crate::source::{self, Source};
use crate::{data, secrets, text};

pub fn command(arguments: &Arguments) -> Result<Status> {
    evaluate(arguments).or_else(|error| {
        if !arguments.switch(&flags::JSON_ERRORS) || error.kind == ErrorKind::OutputClosed {
            return Err(error);
        }
        let status = Status::of(&error);
        show_problems(arguments, &[runner::masked(error)], &[]);
        Ok(status)
    })
}

fn evaluate(arguments: &Arguments) -> Result<Status> {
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
        show(arguments, *report.ok_or(Halt::Interrupted)?)
    })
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

fn show_problems(arguments: &Arguments, errors: &[Error], log: &[Entry]) {
    let mut text = String::new();
    if arguments.switch(&flags::JSON_ERRORS) && !errors.is_empty() {
        let mut log: Vec<_> = log.iter().map(render::describe).collect();
        for error in errors {
            text += &json_error::write(error, &log);
            log.clear();
        }
    } else {
        let style = Style::of(&io::stderr());
        for error in errors {
            style.problem(&mut text, "", Label::Error, error);
        }
        style.log(&mut text, "", log);
    }
    let _ = io::stderr().write_all(text.as_bytes());
}

fn show(arguments: &Arguments, report: Report) -> Result<Status> {
    if !report.verdict.passed() || !report.verdict.log.is_empty() {
        show_problems(arguments, &report.verdict.failures, &report.verdict.log);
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
