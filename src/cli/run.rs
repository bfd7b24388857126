//! `lab run`. Every setting is checked before anything is waited for, connected or started.

use super::{Status, on_worker, project_code, watch};
use crate::config::{Arguments, Config, Waiting};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{self, Halt};
use crate::net::Dependency;
use crate::plan::{Body, Plan, Test};
use crate::recording::Mode;
use crate::report::{Reports, print, render};
use crate::runner::{Event, Label, Report, Scope, Summary};
use crate::runtime::Compiler;
use crate::session::{ProjectCode, Session};

pub fn command(scope: &Scope, arguments: &Arguments, mut config: Config) -> Result<Status> {
    let read = config.read_project();
    if config.is_listing() {
        super::watch_signals()?;
        return read.and_then(|()| list(&config));
    }
    if config.is_watching() && read.is_ok() {
        super::watch_signals()?;
        return watch::command(scope, arguments);
    }
    // First, so that a run that cannot start leaves no older, green report.
    let reports = Reports::new(config.reporting());
    read?;
    let mut reports = reports?;
    let (request, parts, waiting) = (config.tests()?, config.session()?, config.waiting()?);
    let (project, files) = project_code(&config)?;

    super::watch_signals()?;
    wait_for(&waiting)?;
    let plan = request.plan(&project.imports, files)?;
    check_recording(&config, &plan)?;
    let session = super::start_session(scope, parts, plan.tests.len())?;
    let status = run(&session, &config, &plan, &project, &mut reports, |_| ())
        .map(|summary| status_of(&summary));
    let closed = session.close();
    status.and_then(|status| closed.map(|()| status))
}

/// `--record` with no file to write is a mistake, which a green run would hide.
pub fn check_recording(config: &Config, plan: &Plan) -> Result<()> {
    let settings = config.recordings()?;
    let may_record =
        |test: &Test| test.is_broken() || test.case().is_some_and(|it| it.uses_recording(None));
    // Another shard may have the tests that name one.
    if settings.mode != Mode::Record
        || settings.for_run.is_some()
        || config.is_sharded()
        || plan.tests.iter().any(may_record)
    {
        return Ok(());
    }
    Err(Error::usage("--record has no file to write")
        .note("name one with `replay: FILE` in a suite, or with --replay FILE"))
}

/// Returns once every `--wait` service is ready.
pub fn wait_for(waiting: &Waiting) -> Result<()> {
    if waiting.services.is_empty() {
        return Ok(());
    }
    Dependency::wait_for_all(&waiting.services, waiting.round, waiting.rounds, &waiting.connections)
}

/// Runs a plan into the reports, and tells `on_test` of each result.
pub fn run(
    session: &Session<'_>,
    config: &Config,
    plan: &Plan,
    project: &ProjectCode,
    reports: &mut Reports,
    mut on_test: impl FnMut(&Report),
) -> Result<Summary> {
    warn_of_selection(plan);
    check_project(session, config, project)?;
    let summary = session.run(plan, project, &mut |event| {
        if let Event::Finished(report) = &event {
            on_test(report);
        }
        reports.on(event);
    });
    reports.finish()?;
    summary.recorded.iter().for_each(|line| super::say(&render::printable(line)));
    if summary.interrupted { Err(Halt::Interrupted.into()) } else { Ok(summary) }
}

/// Ends a run that failed with a word on stderr, where a log of stdout may not show it.
fn status_of(summary: &Summary) -> Status {
    if summary.is_success() {
        return Status::Success;
    }
    super::say(if summary.is_all_skipped {
        "no test ran: every selected test is skipped"
    } else {
        // Set apart, since on a terminal it follows the command that runs the failed tests again.
        "\nThe run has errors."
    });
    Status::Failure
}

/// A mistake in the project's code is one error before anything runs, and not one for each test.
pub fn check_project(session: &Session<'_>, config: &Config, project: &ProjectCode) -> Result<()> {
    if project.imports.is_empty() && project.cleanup.is_none() {
        return Ok(());
    }
    let (budget, runtime) = (config.budget(), session.runtime());
    let check = || {
        let compiler = Compiler::default();
        compiler.check_imports(&project.imports, runtime)?;
        project
            .cleanup
            .iter()
            .filter(|_| runtime.is_built_in())
            .try_for_each(|case| case.compile(&compiler))
    };
    on_worker(|| budget.run(check)).map_err(|error| match error.kind {
        ErrorKind::Compile => error.with_kind(ErrorKind::Usage),
        _ => error,
    })
}

/// Prints the id of each selected test.
pub fn list(config: &Config) -> Result<Status> {
    let (project, files) = project_code(config)?;
    let plan = config.tests()?.plan(&project.imports, files)?;
    warn_of_selection(&plan);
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

pub fn warn_of_selection(plan: &Plan) {
    for warning in &plan.warnings {
        super::say(&format!("warning: {warning}"));
    }
}
