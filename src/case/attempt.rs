//! One attempt at a case: its steps in order, with what each did handed to `verdict`.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use foldhash::HashSet;

use super::params::LAB;
use super::{Case, Expectation, Phase, Snapshots, Step};
use crate::data::yaml::Position;
use crate::error::{Error, Result};
use crate::limits::{self, Budget};
use crate::runtime::{Executor, Output, Role, Runtime, Script};
use crate::verdict::{self, script as rules};
use crate::{data, journal};

/// What every attempt of a run shares.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub runtime: &'a dyn Runtime,
    /// The user's parameters, and `lab`, each as JSON.
    pub params: &'a [(String, String)],
    pub snapshots: &'a Snapshots,
}

/// The limits of each stage of a test, and whom to tell as a stage starts.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub budget: Budget,
    pub announce: &'a dyn Fn(Duration),
}

impl Bounds<'_> {
    /// Runs one stage on a fresh budget. A panic in it fails this test alone.
    pub fn run<T>(self, stage: impl FnOnce() -> Result<T>) -> Result<T> {
        (self.announce)(self.budget.timeout);
        panic::catch_unwind(AssertUnwindSafe(|| self.budget.run(stage))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            Err(Error::bug(text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic")))
        })
    }
}

impl Case<'_> {
    /// Also gives the JSON result of a script that is only evaluated.
    pub fn attempt(
        &self,
        run: Run<'_>,
        bounds: Bounds<'_>,
        executor: &mut dyn Executor,
    ) -> (verdict::Attempt, Vec<u8>) {
        let mut steps = Steps {
            case: self,
            run,
            executor,
            has_started: false,
            results: Vec::new(),
            has_asserted: false,
            unused_assertion: None,
            facts: verdict::Attempt::default(),
            evaluated: Vec::new(),
        };
        steps.facts.failure = bounds.run(|| steps.run_all()).err();
        if let Some(cleanup) = self.cleanup.as_ref().filter(|_| steps.has_started)
            && let Err(error) = limits::with_grace(|| bounds.run(|| steps.clean_up(cleanup)))
        {
            steps.facts.cleanup_failures.push(error);
        }
        (steps.facts, steps.evaluated)
    }
}

struct Steps<'a> {
    case: &'a Case<'a>,
    run: Run<'a>,
    executor: &'a mut dyn Executor,
    /// Whether the first script has begun.
    has_started: bool,
    /// The JSON result of each step so far.
    results: Vec<String>,
    /// Whether a `T::` call of the test's own code has run.
    has_asserted: bool,
    /// The failure to report if none ever does.
    unused_assertion: Option<Error>,
    facts: verdict::Attempt,
    evaluated: Vec<u8>,
}

impl Steps<'_> {
    fn run_all(&mut self) -> Result<()> {
        let case = self.case;
        // A missing file shows before any script has had an effect.
        let scripts = case.steps.iter().map(|step| step.script(case.source));
        let scripts = scripts.collect::<Result<Vec<_>>>()?;
        self.has_started = true;
        for (step, script) in case.steps.iter().zip(&scripts) {
            match &case.expectation {
                Expectation::Error { contains, position } if step.phase == Phase::Query => {
                    return match self.execute(step, script) {
                        Ok(_) => {
                            Err(rules::missing_error()
                                .in_place(position.as_ref().map(Position::place)))
                        }
                        Err(error) => rules::of_expected_error(error, contains)
                            .map_err(|error| step.locate(script, error)),
                    };
                }
                _ => self.run_step(step, script)?,
            }
        }
        if let Some(error) = self.unused_assertion.take().filter(|_| !self.has_asserted) {
            return Err(error);
        }
        self.check_snapshot()
    }

    fn run_step(&mut self, step: &Step, script: &Script) -> Result<()> {
        let before = journal::checks();
        let output =
            self.execute(step, script).map_err(|error| self.explain(step, script, error))?;
        let after = journal::checks();
        let locate = |error| step.locate(script, error);
        rules::of_output(script, &output, after.passed - before.passed).map_err(locate)?;
        self.facts.warnings.extend(rules::unseen_loop(script, &output).map(locate));
        if script.role != Role::UnderTest {
            self.has_asserted |= after.assertions > before.assertions;
            if !self.has_asserted && self.unused_assertion.is_none() {
                let first = output.inside.as_ref().and_then(|inside| inside.first_assertion);
                self.unused_assertion = first.map(|span| locate(rules::no_assertion_ran(span)));
            }
        }
        if self.case.is_suite {
            let json = String::from_utf8(output.json).map_err(Error::runtime)?;
            self.results.push(if json.is_empty() { "null".to_owned() } else { json });
        } else if script.role == Role::UnderTest {
            self.evaluated = output.json;
        }
        Ok(())
    }

    fn clean_up(&mut self, step: &Step) -> Result<()> {
        // The result of a step that failed or never ran reads as NONE.
        self.results.resize(self.case.steps.len(), "null".to_owned());
        let script = step.script(self.case.source)?;
        let output = self.execute(step, &script);
        let judged = output.and_then(|output| rules::of_output(&script, &output, 0));
        judged.map_err(|error| self.explain(step, &script, error))
    }

    /// The run's parameters with the step's own over them.
    fn params<'p>(common: &'p [(String, String)], step: &'p Step) -> Vec<(&'p str, &'p str)> {
        let own: HashSet<_> = step.params.iter().map(|(name, _)| name.as_str()).collect();
        let inherited = data::borrow_fields(common).filter(|(name, _)| !own.contains(name));
        inherited.chain(data::borrow_fields(&step.params)).collect()
    }

    /// The run's `@lab`, which is an object with fields, and `data` for the steps so far.
    fn lab_with_data(&self, lab: &str) -> String {
        let mut json = format!(r#"{},"data":{{"#, lab.strip_suffix('}').unwrap_or(lab));
        json.reserve(self.results.iter().map(String::len).sum::<usize>() + 256);
        for (index, (step, result)) in self.case.steps.iter().zip(&self.results).enumerate() {
            let comma = if index == 0 { "" } else { "," };
            json.extend([
                comma,
                "\"",
                step.phase.key(),
                r#"":{"result":"#,
                result,
                r#","params":"#,
            ]);
            data::write_object(&mut json, &Self::params(self.run.params, step));
            json.push('}');
        }
        json + "}}"
    }

    fn execute(&mut self, step: &Step, script: &Script) -> Result<Output> {
        let mut params = Self::params(self.run.params, step);
        let lab;
        if !self.results.is_empty()
            && let Some((_, json)) = params.iter_mut().find(|(name, _)| *name == LAB)
        {
            lab = self.lab_with_data(json);
            *json = &lab;
        }
        rules::within_limits(self.executor.run(script, &params))
    }

    fn explain(&self, step: &Step, script: &Script, error: Error) -> Error {
        let error = step.locate(script, error);
        if !self.case.is_suite || step.phase == Phase::Assert {
            return error;
        }
        error.context(format_args!("failed to execute {} script", step.phase.key()))
    }

    fn check_snapshot(&mut self) -> Result<()> {
        let query =
            self.case.steps.iter().zip(&self.results).find(|(step, _)| step.phase == Phase::Query);
        let (Expectation::Snapshot(snapshot, position), Some((_, json))) =
            (&self.case.expectation, query)
        else {
            return Ok(());
        };
        let result = rules::parse_result(json.as_bytes())?;
        let checked = self.run.snapshots.check(snapshot, self.case.source, result);
        journal::count_check(checked.is_ok());
        if let Some(file) = checked.map_err(|error| error.in_place(position.place()))? {
            self.facts.warnings.push(Error::script(format_args!("wrote the snapshot {file}")));
        }
        Ok(())
    }
}
