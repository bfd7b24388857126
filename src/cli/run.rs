//! `lab run`. Every setting is checked before anything is waited for, connected or started.

use super::{Status, on_worker, project_code, watch};
use crate::config::{Arguments, Config, Waiting};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, Halt};
use crate::net::Dependency;
use crate::plan::{Body, Plan};
use crate::report::{Reports, print, render};
use crate::runner::{Label, Scope};
use crate::runtime::Compiler;
use crate::session::{ProjectCode, Session};

pub fn command(scope: &Scope, arguments: &Arguments, mut config: Config) -> Result<Status> {
    let read = config.read_project();
    if config.is_listing() {
        super::watch_signals()?;
        return read.and_then(|()| list(&config));
    }
    if config.is_watching() {
        read?;
        super::watch_signals()?;
        return watch::command(scope, arguments);
    }
    // First, so that a run that cannot start leaves no older, green JUnit file.
    let reports = open_reports(&config);
    read?;
    let reports = reports?;
    let (request, parts, waiting) = (config.tests()?, config.session()?, config.waiting()?);
    let (project, files) = project_code(&config)?;

    super::watch_signals()?;
    wait_for(&waiting)?;
    let plan = request.plan(&project.imports, files)?;
    let session = Session::start(scope, parts, plan.tests.len())?;
    let status = run(&session, &config, &plan, &project, reports);
    let closed = session.close();
    status.and_then(|status| closed.map(|()| status))
}

pub fn open_reports(config: &Config) -> Result<Reports> {
    let reporting = config.reporting();
    let mut reports = Reports::new(&reporting.reporter, reporting.verbose, reporting.rerun)?;
    if let Some(path) = &reporting.junit {
        reports.add_junit(path)?;
    }
    Ok(reports)
}

/// Returns once every `--wait` service is ready.
pub fn wait_for(waiting: &Waiting) -> Result<()> {
    if waiting.services.is_empty() {
        return Ok(());
    }
    Dependency::wait_for_all(&waiting.services, waiting.round, waiting.rounds, &waiting.connections)
}

pub fn run(
    session: &Session<'_>,
    config: &Config,
    plan: &Plan,
    project: &ProjectCode,
    mut reports: Reports,
) -> Result<Status> {
    check_imports(session, config, project)?;
    let summary = session.run(plan, project, &mut |event| reports.on(event));
    reports.finish()?;
    if summary.is_success() {
        Ok(Status::Success)
    } else if summary.interrupted {
        Err(Halt::Interrupted.into())
    } else if summary.is_all_skipped {
        Err(Error::script("no test ran: every selected test is skipped"))
    } else {
        Err(Error::script("has errors"))
    }
}

/// A mistake in the project's imports is one error, and not one for each test.
pub fn check_imports(session: &Session<'_>, config: &Config, project: &ProjectCode) -> Result<()> {
    if project.imports.is_empty() {
        return Ok(());
    }
    let (budget, runtime) = (config.budget(), session.runtime());
    let checked =
        on_worker(|| budget.run(|| Compiler::default().check_imports(&project.imports, runtime)));
    checked.map_err(|error| {
        if error.kind == ErrorKind::Compile { error.with_kind(ErrorKind::Usage) } else { error }
    })
}

/// Prints the id of each selected test.
pub fn list(config: &Config) -> Result<Status> {
    let (project, files) = project_code(config)?;
    let plan = config.tests()?.plan(&project.imports, files)?;
    let (mut ids, mut errors) = (String::new(), Vec::new());
    for test in plan.tests.iter() {
        let id = Label::of(test).id;
        match &test.body {
            Body::Broken(_, error) if error.place.is_some() => errors.push(error.clone()),
            Body::Broken(_, error) => errors.push(error.clone().context(id)),
            _ if test.is_broken() => {
                errors.extend(test.source().read().err().map(|error| error.context(id)))
            }
            _ => ids.extend([&render::printable(&id), "\n"]),
        }
    }
    print(&ids)?;
    limits::check_exactly()?;
    let status = if errors.is_empty() { Status::Success } else { Status::Failure };
    errors.into_iter().for_each(super::show_error);
    Ok(status)
}
