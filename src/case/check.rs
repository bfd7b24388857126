//! What can be said about a test without running it.

use super::{Case, Expectation, Phase, Snapshots, Step};
use crate::error::{Error, Result};
use crate::runtime::builtin::Builtin;
use crate::source::Source;
use crate::verdict::script as rules;

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Error>,
    pub warnings: Vec<Error>,
}

pub fn check(source: &dyn Source, snapshots: &Snapshots) -> Result<Findings> {
    let case = Case::load(source)?;
    let mut findings =
        Findings { errors: Vec::new(), warnings: Vec::from_iter(case.deprecation()) };
    let mut has_check = !matches!(case.expectation, Expectation::Success);
    for step in case.steps.iter().chain(&case.cleanup) {
        match check_step(&case, step, &mut findings) {
            Ok(step_has_check) => has_check |= step_has_check,
            Err(error) => findings.errors.push(error),
        }
    }
    if let Expectation::Snapshot(snapshot, position) = &case.expectation
        && let Err(error) = snapshots.read(snapshot, source)
    {
        findings.errors.push(error.in_place(position.place()));
    }
    if !has_check && findings.errors.is_empty() {
        let warning = Error::script("no assertion: nothing in this test checks a result");
        findings.warnings.push(warning.in_place(case.steps.last().and_then(Step::place)));
    }
    Ok(findings)
}

/// Gives whether the step's script can fail the test on a wrong result.
fn check_step(case: &Case<'_>, step: &Step, findings: &mut Findings) -> Result<bool> {
    let script = step.script(case.source)?;
    let locate = |error| step.locate(&script, error);
    let expected_error = case.expected_error().filter(|_| step.phase == Phase::Query);
    match (Builtin::analyse(&script), expected_error) {
        (Ok(analysis), _) => {
            for unknown in analysis.unknown_options {
                let is_expected = expected_error
                    .is_some_and(|text| !text.is_empty() && unknown.message.contains(text));
                if !is_expected {
                    findings.errors.push(locate(unknown));
                }
            }
            for (span, difference) in analysis.differences {
                findings.warnings.push(locate(Error::script(difference).at(span)));
            }
            findings.warnings.extend(analysis.warnings.into_iter().map(locate));
            Ok(analysis.has_check)
        }
        (Err(error), Some(contains)) => {
            rules::of_expected_error(error, contains).map(|()| true).map_err(locate)
        }
        (Err(error), None) => Err(locate(error)),
    }
}
