//! `lab run`. Every flag is checked before anything is waited for, connected or started.

use std::path::Path;
use std::time::Duration;

use super::rerun::rerun;
use super::selection::Tests;
use super::{
    Arguments, Status, budget, execute, flags, is_verbose, parameters, policy, runtime, serve,
};
use crate::case::params::{self, Bindings};
use crate::case::{Run, Snapshots};
use crate::data;
use crate::error::{Error, Result};
use crate::limits::{self, Halt};
use crate::net::Dependency;
use crate::report::Reports;
use crate::runner::Settings;
use crate::verdict::Repeats;

pub fn command(arguments: &Arguments) -> Result<Status> {
    if arguments.switch(&flags::LIST) {
        super::watch_signals()?;
        return Tests::named_by(arguments)?.print();
    }
    let (reporter, verbose) = (arguments.text(&flags::REPORTER), is_verbose(arguments));
    let mut output = Reports::new(reporter, verbose, rerun(arguments))?;
    let path = |flag| arguments.given(flag).filter(|path| !path.is_empty()).map(Path::new);
    if let Some(path) = path(&flags::JUNIT) {
        output.add_junit(path)?;
    }
    let tests = Tests::named_by(arguments)?;
    let mut params = parameters::values(arguments)?;
    if params.contains_key(params::LAB) {
        return Err(Error::usage(params::RESERVED));
    }
    let bindings = Bindings::parse(&arguments.list(&flags::PARAM_BIND), &params)?;
    let services = policy::services(arguments)?;
    let connect = runtime::select(arguments)?;

    super::watch_signals()?;
    wait_for_services(arguments)?;
    let runtime = connect(services)?;
    let prepared = tests.find().and_then(|files| {
        let servers = serve::bind(arguments)?;
        params.insert(params::LAB.into(), servers.urls());
        bindings.apply(&mut params)?;
        Ok((files, servers))
    });
    let (files, servers) =
        prepared.inspect_err(|_| drop(budget(arguments).run(|| runtime.close())))?;

    let updates = arguments.switch(&flags::UPDATE_SNAPSHOTS);
    let snapshots = Snapshots::new(policy::kept_files(arguments), updates);
    let params = data::encode_fields(&params);
    let run = Run { runtime: &*runtime, params: &params, snapshots: &snapshots };
    let concurrency =
        usize::try_from(arguments.positive(&flags::CONCURRENCY)).unwrap_or(usize::MAX);
    let settings = Settings {
        concurrency: limits::fit_workers(concurrency.min(files.len())),
        repeats: Repeats {
            times: arguments.positive(&flags::TIMES),
            attempts: arguments.positive(&flags::ATTEMPTS),
            fail_on_flaky: arguments.switch(&flags::FAIL_ON_FLAKY),
        },
        interval: Duration::from_secs(arguments.number(&flags::TIMES_INTERVAL)),
        fail_fast: arguments.switch(&flags::FAIL_FAST),
        verbose,
        artifacts: path(&flags::ARTIFACTS),
        ..Settings::new(run, budget(arguments))
    };
    servers.serve_during(|| {
        execute(files, settings, output, Reports::on, |mut output, summary| {
            output.finish()?;
            match summary {
                _ if summary.is_success() => Ok(Status::Success),
                _ if summary.interrupted => Err(Halt::Interrupted.into()),
                _ => Err(Error::script("has errors")),
            }
        })
    })
}

/// Returns once every `--wait` service is ready.
fn wait_for_services(arguments: &Arguments) -> Result<()> {
    let parse = |(index, url)| {
        Dependency::parse(url)
            .map_err(|error| error.context(format_args!("invalid --wait entry {}", index + 1)))
    };
    let urls = arguments.list(&flags::WAIT).into_iter().enumerate();
    let dependencies = urls.map(parse).collect::<Result<Vec<_>, _>>()?;
    if dependencies.is_empty() {
        return Ok(());
    }
    let round = Duration::from_secs(arguments.positive(&flags::WAIT_TIMEOUT));
    let rounds = arguments.positive(&flags::WAIT_ATTEMPTS).try_into().unwrap_or(u32::MAX);
    Dependency::wait_for_all(&dependencies, round, rounds, &Default::default())
}
