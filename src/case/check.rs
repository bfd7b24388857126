//! What can be said about a test without running it.

use super::{Case, Expectation, Phase, Problem, Step};
use crate::runtime::Cause;
use crate::runtime::builtin::Builtin;
use crate::source::Source;

#[derive(Default)]
pub struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

pub fn check(source: &dyn Source) -> Result<Findings, Problem> {
    let case = Case::load(source)?;
    let mut findings =
        Findings { errors: Vec::new(), warnings: Vec::from_iter(case.deprecation()) };
    let mut asserts = !matches!(case.expectation, Expectation::Success);
    for step in case.steps.iter().chain(&case.cleanup) {
        match check_step(&case, step, &mut findings) {
            Ok(step_asserts) => asserts |= step_asserts,
            Err(problem) => findings.errors.push(problem),
        }
    }
    if let Expectation::Snapshot(snapshot) = &case.expectation {
        let locate = |problem: Problem| problem.at(case.place_of_key(&["expect", "snapshot"]));
        findings.errors.extend(snapshot.read(source).err().map(locate));
    }
    if !asserts && findings.errors.is_empty() {
        let warning = Problem::new("no assertion: this test passes whatever the result is");
        findings.warnings.push(warning.at(case.place_of_key(&["assert"])));
    }
    Ok(findings)
}

/// Gives whether the step's script can fail the test on a wrong result.
fn check_step(case: &Case<'_>, step: &Step, findings: &mut Findings) -> Result<bool, Problem> {
    let Findings { errors, warnings } = findings;
    let script = case.script(step)?;
    let expected_error = case.expected_error().filter(|_| step.phase == Phase::Query);
    match (Builtin::analyse(&script), expected_error) {
        (Ok(analysis), _) => {
            for unknown in analysis.unknown_options {
                let is_expected = expected_error
                    .is_some_and(|text| !text.is_empty() && unknown.message.contains(text));
                if !is_expected {
                    errors.push(case.explain(step, &script, unknown));
                }
            }
            for (span, difference) in analysis.differences {
                warnings.push(Problem::new(difference).at(case.place_in(
                    step,
                    &script,
                    Some(span),
                )));
            }
            // The value of `assert` is a verdict too, unless it can depend on nothing.
            Ok(analysis.asserts || step.phase == Phase::Assert && script.text.contains(['@', '(']))
        }
        (Err(failure), Some("")) if failure.cause == Cause::Script => {
            let prefix = "this test passes only because it does not compile: ";
            warnings.push(case.explain(step, &script, failure).prefixed(prefix));
            Ok(true)
        }
        (Err(failure), Some(contains)) if failure.cause == Cause::Script => {
            case.match_error(step, &script, failure, contains).map(|()| true)
        }
        (Err(failure), _) => Err(case.explain(step, &script, failure)),
    }
}
