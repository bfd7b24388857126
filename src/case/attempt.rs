//! One attempt at a case, and the rules that give its verdict.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use foldhash::HashSet;

use super::params::LAB;
use super::{Case, Expectation, Phase, Problem, Secrets, Step};
use crate::data::{self, Data};
use crate::fql::TopLevelLoops;
use crate::limits::{self, Budget};
use crate::runtime::{Cause, Executor, Failure, Output, Runtime, Script};

/// What every attempt of a run shares.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    pub runtime: &'a dyn Runtime,
    /// The user's parameters, and `lab`, each as JSON.
    pub params: &'a [(String, String)],
    pub secrets: &'a Secrets,
    pub update_snapshots: bool,
}

/// The limits of each stage of a test, and whom to tell as a stage starts.
#[derive(Clone, Copy)]
pub struct Bounds<'a> {
    pub budget: Budget,
    pub announce: &'a dyn Fn(Duration),
}

#[derive(Default)]
pub struct Outcome {
    pub failure: Option<Problem>,
    /// This fails the test even if a retry passes, because something was left behind.
    pub cleanup_failure: Option<Problem>,
    pub warnings: Vec<Problem>,
    /// The JSON result of a `.fql` file.
    pub result: Vec<u8>,
}

impl Bounds<'_> {
    /// Runs one stage on a fresh budget. A panic in it fails this test alone.
    pub fn run<T>(self, stage: impl FnOnce() -> Result<T, Problem>) -> Result<T, Problem> {
        (self.announce)(self.budget.timeout);
        panic::catch_unwind(AssertUnwindSafe(|| self.budget.run(stage))).unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
            Err(Problem::new(format!("internal error: {text}")).note("this is a bug in Lab"))
        })
    }
}

impl Case<'_> {
    pub fn attempt(
        &self,
        conditions: Conditions<'_>,
        bounds: Bounds<'_>,
        executor: &mut dyn Executor,
    ) -> Outcome {
        let outcome = Outcome::default();
        let mut attempt = Attempt {
            case: self,
            conditions,
            executor,
            has_started: false,
            results: Vec::new(),
            outcome,
        };
        attempt.outcome.failure = bounds.run(|| attempt.run_steps()).err();
        if let Some(cleanup) = self.cleanup.as_ref().filter(|_| attempt.has_started) {
            attempt.outcome.cleanup_failure =
                limits::with_grace(|| bounds.run(|| attempt.clean_up(cleanup))).err();
        }
        attempt.outcome
    }
}

struct Attempt<'a> {
    case: &'a Case<'a>,
    conditions: Conditions<'a>,
    executor: &'a mut dyn Executor,
    /// Whether a suite's first script has begun.
    has_started: bool,
    /// The JSON result of each step so far.
    results: Vec<String>,
    outcome: Outcome,
}

impl Attempt<'_> {
    fn run_steps(&mut self) -> Result<(), Problem> {
        let case = self.case;
        if case.yaml.is_none() {
            return self.run_file(&case.steps[0]);
        }
        // A missing file shows before any script has had an effect.
        let scripts = case.steps.iter().map(|step| case.script(step));
        let scripts = scripts.collect::<Result<Vec<_>, _>>()?;
        self.has_started = true;
        for (step, script) in case.steps.iter().zip(&scripts) {
            let result = self.execute(step, script);
            if let (Phase::Query, Some(contains)) = (step.phase, case.expected_error()) {
                return self.expect_error(step, script, result, contains);
            }
            let output = result.map_err(|failure| self.explain(step, script, failure))?;
            if step.phase == Phase::Assert {
                self.judge(step, script, &output)?;
            }
            let json =
                String::from_utf8(output.json).map_err(|error| Problem::new(error.to_string()))?;
            self.results.push(if json.is_empty() { "null".to_owned() } else { json });
        }
        self.check_snapshot()
            .map_err(|problem| problem.at(case.place_of_key(&["expect", "snapshot"])))
    }

    fn run_file(&mut self, step: &Step) -> Result<(), Problem> {
        let script = self.case.script(step)?;
        let result = self.execute(step, &script);
        if let Some(contains) = self.case.expected_error() {
            return self.expect_error(step, &script, result, contains);
        }
        self.outcome.result = result.map_err(|failure| self.explain(step, &script, failure))?.json;
        if self.outcome.result.trim_ascii() == b"false" {
            let warning = "the script returned false, which does not fail a .fql test; use T::TRUE";
            self.outcome.warnings.push(Problem::new(warning));
        }
        Ok(())
    }

    fn clean_up(&mut self, step: &Step) -> Result<(), Problem> {
        // The result of a step that failed or never ran reads as NONE.
        self.results.resize(self.case.steps.len(), "null".to_owned());
        let script = self.case.script(step)?;
        self.execute(step, &script)
            .map(drop)
            .map_err(|failure| self.explain(step, &script, failure))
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
            data::write_object(&mut json, &Self::params(self.conditions.params, step));
            json.push('}');
        }
        json + "}}"
    }

    fn execute(&mut self, step: &Step, script: &Script) -> Result<Output, Failure> {
        let mut params = Self::params(self.conditions.params, step);
        let lab;
        if !self.results.is_empty()
            && let Some((_, json)) = params.iter_mut().find(|(name, _)| *name == LAB)
        {
            lab = self.lab_with_data(json);
            *json = &lab;
        }
        let result = self.executor.run(script, &params);
        // What ends after the deadline or a signal neither passes nor counts as the script's error.
        match (limits::check_exactly(), &result) {
            (Err(halt), Ok(_)) => Err(halt.into()),
            (Err(halt), Err(failure)) if failure.cause == Cause::Script => {
                Err(Failure { span: failure.span.clone(), ..halt.into() })
            }
            _ => result,
        }
    }

    fn explain(&self, step: &Step, script: &Script, failure: Failure) -> Problem {
        let problem = self.case.explain(step, script, failure);
        if self.case.yaml.is_none() || step.phase == Phase::Assert {
            return problem;
        }
        problem.prefixed(&format!("failed to execute {} script: ", step.phase.key()))
    }

    fn expect_error(
        &self,
        step: &Step,
        script: &Script,
        result: Result<Output, Failure>,
        contains: &str,
    ) -> Result<(), Problem> {
        match result {
            Ok(_) => Err(Problem::new("expected an error, but the script succeeded")
                .at(self.case.place_of_key(&["expect", "error"]))),
            Err(failure) if failure.cause != Cause::Script => Err(self
                .explain(step, script, failure)
                .note("only the script's own error counts as the expected one")),
            Err(failure) => self.case.match_error(step, script, failure, contains),
        }
    }

    /// The verdict of an `assert` script that raised nothing.
    fn judge(&mut self, step: &Step, script: &Script, output: &Output) -> Result<(), Problem> {
        let fail = |what: &str, span| {
            Err(Problem::new(format!("assertion error: {what}"))
                .at(self.case.place_in(step, script, span)))
        };
        if let Some(found) = &output.false_item {
            return fail(
                &format!("a loop returned false for {}", found.item),
                Some(found.span.clone()),
            );
        }
        if output.json.trim_ascii() == b"false" {
            return fail("the assert script returned false", None);
        }
        if self.conditions.runtime.observes_loops() {
            return Ok(());
        }
        let loops = TopLevelLoops::of(&script.text);
        if loops.returned {
            let result = parse_result(&output.json).unwrap_or_default();
            if let Some(index) =
                result.as_array().and_then(|all| all.iter().position(|v| v == false))
            {
                return fail(&format!("a loop returned false for the item at index {index}"), None);
            }
        }
        if loops.discarded {
            let warning = "this runtime cannot show what the loop in `assert` returns, so a false \
                           there would go unseen; use a T:: assertion in the loop";
            self.outcome
                .warnings
                .push(Problem::new(warning).at(self.case.place_in(step, script, None)));
        }
        Ok(())
    }

    fn check_snapshot(&mut self) -> Result<(), Problem> {
        let query =
            self.case.steps.iter().zip(&self.results).find(|(step, _)| step.phase == Phase::Query);
        let (Expectation::Snapshot(snapshot), Some((_, json))) = (&self.case.expectation, query)
        else {
            return Ok(());
        };
        let unreadable = |error| Problem::new(format!("deserialize query output: {error}"));
        let (suite, result) =
            (self.case.source, &parse_result(json.as_bytes()).map_err(unreadable)?);
        match snapshot.compare(suite, result) {
            Err(_) if self.conditions.update_snapshots => {
                let file = snapshot.update(suite, result, self.conditions.secrets)?;
                self.outcome.warnings.push(Problem::new(format!("wrote the snapshot {file}")));
                Ok(())
            }
            verdict => verdict,
        }
    }
}

fn parse_result(json: &[u8]) -> serde_json::Result<Data> {
    if json.trim_ascii().is_empty() { Ok(Data::Null) } else { data::from_json(json) }
}
