//! `lab run`. Every flag is checked before anything is waited for, connected or started.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::arguments;
use super::flags::{self, Flag, Kind};
use super::{Arguments, budget, execute, is_verbose, parameters, policy, print, runtime, serve};
use crate::case::params::{self, Bindings};
use crate::case::{Conditions, MASK, Secrets};
use crate::limits::{self, Budget};
use crate::report::{Output, Rerun, render};
use crate::runner::{Selection, Settings};
use crate::source::{self, Source};
use crate::{data, net};

/// A clone or a large folder may take longer than one test is allowed to.
const MIN_LISTING_TIME: Duration = Duration::from_secs(300);

pub fn command(arguments: &Arguments, secrets: &Secrets) -> Result<(), String> {
    if arguments.switch(&flags::LIST) {
        super::watch_signals()?;
        return Tests::named_by(arguments)?.print(secrets);
    }
    let (reporter, verbose) = (arguments.text(&flags::REPORTER), is_verbose(arguments));
    let mut output = Output::new(reporter, verbose, rerun(arguments, secrets), secrets)?;
    let path = |flag| arguments.given(flag).filter(|path| !path.is_empty()).map(Path::new);
    if let Some(path) = path(&flags::JUNIT) {
        output.add_junit(path)?;
    }
    let tests = Tests::named_by(arguments)?;
    let mut params = parameters::values(arguments)?;
    if params.contains_key(params::LAB) {
        return Err(params::RESERVED.to_owned());
    }
    let bindings = Bindings::parse(&arguments.list(&flags::PARAM_BIND), &params)?;
    let services = policy::services(arguments)?;
    let target = runtime::select(arguments)?;

    super::watch_signals()?;
    policy::wait(arguments)?;
    let runtime = target.connect(services)?;
    let prepared = tests.find().and_then(|files| {
        let servers = serve::bind(arguments)?;
        params.insert(params::LAB.into(), servers.urls());
        bindings.apply(&mut params)?;
        Ok((files, servers))
    });
    let (files, servers) =
        prepared.inspect_err(|_| drop(budget(arguments).run(|| runtime.close())))?;

    let update_snapshots = arguments.switch(&flags::UPDATE_SNAPSHOTS);
    let params = data::encode_fields(&params);
    let conditions = Conditions { runtime: &*runtime, params: &params, secrets, update_snapshots };
    let settings = Settings {
        concurrency: usize::try_from(arguments.positive(&flags::CONCURRENCY)).unwrap_or(usize::MAX),
        times: arguments.positive(&flags::TIMES),
        attempts: arguments.positive(&flags::ATTEMPTS),
        interval: Duration::from_secs(arguments.number(&flags::TIMES_INTERVAL)),
        fail_fast: arguments.switch(&flags::FAIL_FAST),
        fail_on_flaky: arguments.switch(&flags::FAIL_ON_FLAKY),
        verbose,
        artifacts: path(&flags::ARTIFACTS),
        ..Settings::new(conditions, budget(arguments))
    };
    servers.serve_during(|| {
        execute(files, settings, output, Output::on, |mut output, summary| {
            output.finish()?;
            match summary {
                _ if summary.is_success() => Ok(()),
                _ if summary.interrupted => Err("interrupted".to_owned()),
                _ => Err("has errors".to_owned()),
            }
        })
    })
}

/// The tests that the locations and the selection flags name.
pub struct Tests<'a> {
    locations: Vec<&'a str>,
    selection: Selection,
    policy: net::Policy,
    budget: Budget,
}

impl<'a> Tests<'a> {
    pub fn named_by(arguments: &'a Arguments) -> Result<Self, String> {
        let mut locations = arguments.list(&flags::FILES);
        // Whatever the command line names replaces the variable.
        if !arguments.positional.is_empty() && !arguments.is_typed(&flags::FILES) {
            locations.clear();
        }
        locations.extend(arguments.positional.iter().map(String::as_str));
        if locations.is_empty() {
            return Err("no tests given: name a file, folder, glob or URL".to_owned());
        }
        let mut not_tests = serve::mock_files(arguments)?;
        not_tests.extend(arguments.list(&flags::PARAM_FILE).into_iter().map(PathBuf::from));
        let (include, exclude) = (arguments.list(&flags::INCLUDE), arguments.list(&flags::EXCLUDE));
        let selection =
            Selection::new(&include, &exclude, arguments.text(&flags::SHARD), &not_tests)?;
        let budget = budget(arguments);
        Ok(Self { locations, selection, policy: policy::http(arguments)?, budget })
    }

    pub fn find(&self) -> Result<Vec<Box<dyn Source>>, String> {
        let Budget { timeout, memory } = self.budget;
        let budget = Budget { timeout: timeout.max(MIN_LISTING_TIME), memory };
        let list = |location: &&str| {
            net::with_silence_limit(timeout, || budget.run(|| source::list(location, &self.policy)))
        };
        self.selection.apply(self.locations.iter().flat_map(list).collect())
    }

    pub fn print(&self, secrets: &Secrets) -> Result<(), String> {
        let (mut names, mut errors) = (String::new(), Vec::new());
        for file in self.find()? {
            let mut name = file.name().to_owned();
            secrets.mask(&mut name);
            if file.is_unlisted() {
                errors.push(format!("{name}: {}", file.read().err().unwrap_or_default()));
            } else {
                names.extend([&render::printable(&name), "\n"]);
            }
        }
        print(&names)?;
        errors.extend(limits::check_exactly().err().map(|halt| halt.to_string()));
        if errors.is_empty() { Ok(()) } else { Err(errors.join("\n")) }
    }
}

/// This command without its selection and its report file. It ends up in logs, so any value that
/// may be a credential is left out.
fn rerun(arguments: &Arguments, secrets: &Secrets) -> Rerun {
    let mut words = vec!["lab".to_owned(), "run".to_owned()];
    for (flag, value) in arguments.command_line() {
        let mut dropped = flags::SELECTION.flags.iter().copied().chain([&flags::JUNIT]);
        if dropped.any(|dropped| dropped.name == flag.name) {
            continue;
        }
        let values = match flag.kind {
            Kind::Pairs => arguments::split(value, flag.kind),
            _ => vec![value.as_str()],
        };
        for value in values {
            let mut word = match flag.kind {
                Kind::Switch if value == "true" => format!("--{}", flag.name),
                _ => format!("--{}={}", flag.name, without_credentials(flag, value)),
            };
            secrets.mask(&mut word);
            words.push(word);
        }
    }
    if arguments.is_set(&flags::SHARD) && !arguments.is_typed(&flags::SHARD) {
        words.push("--shard=1/1".to_owned());
    }
    Rerun(words)
}

fn without_credentials(flag: &Flag, value: &str) -> String {
    let is_private = |name: &str| {
        parameters::sounds_secret(value)
            || flag.name == flags::RUNTIME_OPTION.name && matches!(name.trim(), "headers" | "path")
    };
    match value.split_once(':').filter(|(name, _)| is_private(name)) {
        Some((name, _)) if flag.kind == Kind::Pairs => format!("{name}:{MASK}"),
        Some(_) if flag.name == flags::POLICY_HTTP_DEFAULT_HEADERS.name => MASK.to_owned(),
        _ => value.to_owned(),
    }
}
