//! `lab eval`: one script, with its result as JSON on stdout.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use super::{Arguments, budget, execute, flags, is_verbose, parameters, policy, print, runtime};
use crate::case::params::{self, Bindings};
use crate::case::{Conditions, Secrets};
use crate::data::Data;
use crate::report::render::{Label, Style};
use crate::runner::{Event, Report, Settings};
use crate::runtime::diagnosis::OWN_FAILURE;
use crate::source::{self, Source};
use crate::{data, report, text};

pub fn command(arguments: &Arguments, secrets: &Secrets) -> Result<(), String> {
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
    let conditions =
        Conditions { runtime: &*runtime, params: &params, secrets, update_snapshots: false };
    let settings = Settings {
        verbose: is_verbose(arguments),
        keep_results: true,
        ..Settings::new(conditions, budget(arguments))
    };
    let keep_report = |kept: &mut Option<Box<Report>>, mut event| {
        report::mask(&mut event, secrets);
        if let Event::Finished(report) = event {
            *kept = Some(report);
        }
    };
    execute(vec![script], settings, None, keep_report, |report, _| {
        show(*report.ok_or("interrupted")?, secrets)
    })
}

/// Marks a reason for stopping as not the script's. An empty one has been shown already.
pub fn own_failure(reason: String) -> String {
    if reason.is_empty() { reason } else { format!("{OWN_FAILURE}{reason}") }
}

fn read_script(arguments: &Arguments) -> Result<Box<dyn Source>, String> {
    let (name, text) = match (arguments.given(&flags::EXPRESSION), arguments.positional.as_slice())
    {
        (Some(text), []) => ("<expression>", Ok(text.to_owned())),
        (None, [path]) if path != "-" => (path.as_str(), text::read_file(Path::new(path))),
        (None, [_]) => ("<stdin>", text::read(io::stdin())),
        (None, []) if !io::stdin().is_terminal() => ("<stdin>", text::read(io::stdin())),
        _ => return Err("`lab eval` takes one script: FILE, - for stdin, or -e TEXT".to_owned()),
    };
    Ok(source::script(name, text.map_err(|error| format!("{name}: {error}"))?))
}

fn show(report: Report, secrets: &Secrets) -> Result<(), String> {
    if !report.passed() || !report.log.is_empty() {
        let (style, mut text) = (Style::of(&io::stderr()), String::new());
        for failure in &report.failures {
            let label = if failure.is_script_error { Label::Error } else { Label::OwnFailure };
            style.problem(&mut text, "", label, failure);
        }
        style.log(&mut text, "", &report.log);
        let _ = io::stderr().write_all(text.as_bytes());
    }
    if !report.passed() {
        return Err(String::new());
    }
    let mut json = report.result;
    json.truncate(json.trim_ascii_end().len());
    if json.is_empty() {
        json.extend(b"null");
    } else if !secrets.is_empty() && secrets.occur_in(&String::from_utf8_lossy(&json)) {
        let parsed = serde_json::from_slice::<Data>(&json);
        let mut result =
            parsed.map_err(|error| format!("cannot mask a secret in the result: {error}"))?;
        secrets.mask_data(&mut result);
        json = result.to_string().into_bytes();
    }
    json.push(b'\n');
    print(json)
}
