//! `lab check`: the mistakes that show without running anything.

use std::io;
use std::sync::Arc;

use foldhash::HashSet;

use super::{Status, on_worker, project_code, run};
use crate::case::{Bounds, Case, Checker, Findings, Snapshots};
use crate::config::Config;
use crate::data::Map;
use crate::error::Result;
use crate::limits::Budget;
use crate::plan::{Body, Test};
use crate::recording::Library;
use crate::report::print;
use crate::report::render::{self, Severity, Style};
use crate::session::ProjectCode;
use crate::{limits, runner, serve, text};

pub fn command(mut config: Config) -> Result<Status> {
    config.read_project()?;
    if config.is_listing() {
        return run::list(&config);
    }
    let mock_warnings = check_mocks(&config)?;
    if config.has_only_mocks() {
        return summarise(config.mocks()?.len(), 0, mock_warnings);
    }
    let request = config.tests()?;
    let (project, files) = project_code(&config)?;
    let plan = request.plan(&project.imports, files)?;
    run::warn_of_selection(&plan);
    let steps = [&project.setup, &project.cleanup].into_iter().flatten();
    let steps: Vec<_> = steps.map(|case| Test::of_case(Arc::clone(case), None)).collect();
    let (snapshots, budget) = (Snapshots::new(config.kept_files(), false), config.budget());
    let recordings = Library::new(config.recordings()?.clone(), config.kept_files(), &Map::new());
    let is_portable = config.checks_portability();
    on_worker(|| {
        let checker = Checker::new(&snapshots, is_portable);
        let tests = steps.iter().chain(&*plan.tests);
        check_all(tests, &project, &checker, &recordings, budget, mock_warnings)
    })
}

/// Lists what the mocks cannot serve, and gives the number of those warnings.
fn check_mocks(config: &Config) -> Result<usize> {
    let (style, mut count) = (Style::of(&io::stdout()), 0);
    for mock in config.mocks()? {
        let mut text = String::new();
        for warning in serve::check_mock(&mock)? {
            style.problem(&mut text, "", Severity::Warning, &runner::masked(warning));
            count += 1;
        }
        print(text)?;
    }
    Ok(count)
}

fn check_all<'a>(
    tests: impl Iterator<Item = &'a Test>,
    project: &ProjectCode,
    checker: &Checker<'_>,
    recordings: &Library,
    budget: Budget,
    mock_warnings: usize,
) -> Result<Status> {
    let (style, bounds) = (Style::of(&io::stdout()), Bounds { budget, announce: &|_| {} });
    let (mut error_count, mut warning_count) = (0, mock_warnings);
    // Tests share steps and imports, and each mistake in those is shown once.
    let (mut files, mut cases, mut shown) =
        (HashSet::default(), HashSet::default(), HashSet::default());
    for test in tests {
        limits::check_exactly()?;
        files.insert(test.source().name());
        let mut findings = Findings::default();
        let checked = bounds.run(|| match &test.body {
            Body::Script(source) => {
                let case = Case::of_script(source, &project.imports)?;
                checker.case(&case, None, &mut findings)?;
                case.check_recording(recordings, None)
            }
            Body::Case(case, row) => {
                if cases.insert(Arc::as_ptr(case)) {
                    checker.case(case, row.as_ref(), &mut findings)?;
                }
                findings.errors.extend(case.check_recording(recordings, row.as_ref()).err());
                checker.snapshot(case, row.as_ref())
            }
            Body::Broken(_, error) => Err(error.clone()),
        });
        findings.errors.extend(checked.err());
        let mut text = String::new();
        for (severity, count, found) in [
            (Severity::Error, &mut error_count, findings.errors),
            (Severity::Warning, &mut warning_count, findings.warnings),
        ] {
            for mut finding in found {
                if finding.place.is_none() {
                    finding = finding.context(render::printable(test.source().name()));
                }
                let mut own = String::new();
                style.problem(&mut own, "", severity, &runner::masked(finding));
                if shown.insert(own.clone()) {
                    *count += 1;
                    text.extend([&own, "\n"]);
                }
            }
        }
        print(text)?;
    }
    summarise(files.len(), error_count, warning_count)
}

fn summarise(file_count: usize, error_count: usize, warning_count: usize) -> Result<Status> {
    let (errors, warnings) =
        (text::count(error_count, "error"), text::count(warning_count, "warning"));
    print(format!("Checked {}: {errors}, {warnings}\n", text::count(file_count, "file")))?;
    if error_count > 0 {
        super::say("The check found errors.");
        return Ok(Status::Failure);
    }
    Ok(Status::Success)
}
