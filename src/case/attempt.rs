//! One attempt at a case: its steps in order, with what each did handed to `verdict`.

use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::params::{LAB, ROW};
use super::snapshots::SuiteSnapshots;
use super::{Case, Expectation, Form, Phase, Row, Snapshots, Step};
use crate::data::yaml::Position;
use crate::data::{Data, Map};
use crate::error::{Error, Result};
use crate::fql::value::json;
use crate::fql::{ImportedFile, Input};
use crate::journal::{self, Deed};
use crate::limits::{self, Budget};
use crate::recording::{Library, Tape};
use crate::runtime::{Compiler, Executor, Job, Output, Role, Runtime, Script};
use crate::sandbox::SuiteFiles;
use crate::verdict::{self, script as rules};

/// For reading a recording, which is not the test's own time.
const RECORDING_TIME: Duration = Duration::from_secs(600);

/// What every attempt of a run shares.
#[derive(Clone)]
pub struct Run {
    pub runtime: Arc<dyn Runtime>,
    pub params: Arc<Map>,
    /// The fields of `@lab`.
    pub lab: Map,
    /// The project's.
    pub imports: Vec<Arc<ImportedFile>>,
    pub snapshots: Arc<Snapshots>,
    pub recordings: Arc<Library>,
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

/// What the thread of an attempt brings to it.
pub struct Worker<'a> {
    pub run: &'a Run,
    /// The test's name in its file, if it has one.
    pub name: Option<&'a str>,
    pub bounds: Bounds<'a>,
    pub executor: &'a mut dyn Executor,
    pub compiler: &'a Compiler,
}

/// What a single step leaves for its caller, as JSON. Secrets are not masked in it.
#[derive(Debug, Default)]
pub struct Kept {
    pub result: Option<String>,
    /// The object of what it gave to `LAB::SAVE`.
    pub saved: Option<String>,
}

impl Case {
    pub fn attempt(&self, row: Option<&Row>, worker: Worker<'_>) -> (verdict::Attempt, Kept) {
        let bounds = worker.bounds;
        let files = Rc::new(worker.run.snapshots.of(&self.source));
        worker.executor.begin_attempt(Rc::clone(&files) as _);
        let mut steps = Steps {
            case: self,
            row,
            worker,
            files,
            tape: None,
            has_started: false,
            results: Vec::new(),
            has_asserted: false,
            unused_assertion: None,
            facts: verdict::Attempt::default(),
            kept: Kept::default(),
        };
        let outcome = steps.start_tape().and_then(|()| bounds.run(|| steps.run_all()));
        steps.facts.failure = bounds.run(|| steps.worker.executor.review(outcome)).err();
        if steps.facts.failure.is_some() {
            journal::add_step(Deed::Failure, Duration::ZERO);
        }
        if let Some(cleanup) = self.cleanup.as_ref().filter(|_| steps.has_started)
            && let Err(error) = limits::with_grace(|| bounds.run(|| steps.clean_up(cleanup)))
        {
            journal::add_step(Deed::Failure, Duration::ZERO);
            steps.facts.cleanup_failures.push(error);
        }
        if self.form == Form::Single {
            let saved = steps.worker.executor.saved();
            steps.kept.saved = limits::with_grace(|| bounds.run(|| json_for_later(&saved))).ok();
        }
        steps.finish_tape();
        steps.facts.warnings.append(&mut steps.files.written.borrow_mut());
        (steps.facts, steps.kept)
    }
}

struct Steps<'a, 'w> {
    case: &'a Case,
    row: Option<&'a Row>,
    worker: Worker<'w>,
    files: Rc<SuiteSnapshots>,
    tape: Option<Arc<Tape>>,
    /// Whether the first script has begun.
    has_started: bool,
    /// The result of each step so far, and `None` for one that failed or never ran.
    results: Vec<Option<Output>>,
    /// Whether a `T::` call of the test's own code has run.
    has_asserted: bool,
    /// The failure to report if none ever does.
    unused_assertion: Option<Error>,
    facts: verdict::Attempt,
    kept: Kept,
}

impl Steps<'_, '_> {
    fn start_tape(&mut self) -> Result<()> {
        let (case, library) = (self.case, &self.worker.run.recordings);
        let budget = Budget { timeout: RECORDING_TIME, ..self.worker.bounds.budget };
        let tape = match case.uses_recording(library.for_run.as_ref()) {
            true => Bounds { budget, ..self.worker.bounds }.run(|| {
                case.check_runtime(&*self.worker.run.runtime)?;
                case.tape(self.worker.run, self.worker.name, self.row)
            })?,
            false => None,
        };
        self.tape = tape.or_else(|| library.tape_without_file()).map(Arc::new);
        self.tape.iter().try_for_each(|tape| self.worker.executor.use_tape(tape))
    }

    fn finish_tape(&mut self) {
        let Some(tape) = self.tape.take() else { return };
        self.facts.warnings.extend(tape.warnings());
        if !tape.is_recording() {
            return;
        }
        let failure = self.facts.failure.as_ref().or(self.facts.cleanup_failures.first());
        let given = self.case.given(self.worker.run, self.row);
        self.facts.warnings.extend(self.worker.run.recordings.keep(&tape, failure, given));
    }

    fn run_all(&mut self) -> Result<()> {
        let case = self.case;
        let scripts = self.prepare()?;
        let (expectation, mut snapshot_result) = (case.expectation.for_row(self.row), None);
        self.has_started = true;
        for (step, script) in case.steps.iter().zip(&scripts) {
            let is_query = step.phase == Phase::Query;
            if let (true, Expectation::Error { contains, position }) = (is_query, &*expectation) {
                return match self.execute(step, script) {
                    Ok(_) => {
                        Err(rules::missing_error().in_place(position.as_ref().map(Position::place)))
                    }
                    Err(error) => rules::of_expected_error(error, contains)
                        .map_err(|error| step.locate(script, error)),
                };
            }
            let output = self.run_step(step, script)?;
            let explain = |error| explain(case, step, script, error);
            if case.form == Form::Single {
                let json = match &output {
                    Output::Value(value, _) if case.is_project_setup() => json_for_later(value),
                    _ => output.to_json(),
                };
                self.kept.result = Some(json.map_err(explain)?);
                return Ok(());
            }
            // Taken now, since a later step could change the value.
            if is_query && expectation.snapshot_path().is_some() {
                snapshot_result = Some(output.to_data().map_err(explain)?);
            }
            self.results.push(Some(output));
        }
        if let Some(error) = self.unused_assertion.take().filter(|_| !self.has_asserted) {
            return Err(error);
        }
        snapshot_result.map_or(Ok(()), |result| self.check_snapshot(&expectation, result))
    }

    /// Gives the script of each step. A missing file, a broken import or an unknown column shows here, before any
    /// script has had an effect.
    fn prepare(&self) -> Result<Vec<Arc<Script>>> {
        let case = self.case;
        case.observe_credentials();
        self.worker.compiler.check_imports(&case.imports, &*self.worker.run.runtime)?;
        let mut scripts = Vec::new();
        for step in &case.steps {
            let script = step.script(&*case.source)?;
            // A script that does not compile fails in its turn, where that may be expected.
            if self.row.is_some()
                && let Ok(program) = self.worker.compiler.program(&script, case.imports_of(&script))
            {
                case.check_columns(&program).map_err(|error| step.locate(&script, error))?;
            }
            scripts.push(script);
        }
        Ok(scripts)
    }

    fn run_step(&mut self, step: &Step, script: &Arc<Script>) -> Result<Output> {
        let before = journal::checks();
        let output =
            self.execute(step, script).map_err(|error| explain(self.case, step, script, error))?;
        let after = journal::checks();
        let locate = |error| step.locate(script, error);
        rules::of_output(script, &output, after.passed - before.passed).map_err(locate)?;
        self.facts.warnings.extend(rules::unseen_loop(script, &output).map(locate));
        // A script that makes its own checks cannot lean on those of its `setup`.
        if script.role == Role::WholeTest
            && output.inside().is_some_and(|it| it.first_assertion.is_some())
        {
            self.has_asserted = false;
            self.unused_assertion = None;
        }
        if script.role != Role::UnderTest {
            self.has_asserted |= after.assertions > before.assertions;
            if !self.has_asserted && self.unused_assertion.is_none() {
                let first = output.inside().and_then(|inside| inside.first_assertion);
                self.unused_assertion = first.map(|span| locate(rules::no_assertion_ran(span)));
            }
        }
        Ok(output)
    }

    fn clean_up(&mut self, step: &Step) -> Result<()> {
        journal::start_cleanup();
        self.results.resize_with(self.case.steps.len(), || None);
        let script = step.script(&*self.case.source)?;
        let output = self.execute(step, &script);
        let judged = output.and_then(|output| rules::of_output(&script, &output, 0));
        judged.map_err(|error| explain(self.case, step, &script, error))
    }

    fn execute(&mut self, step: &Step, script: &Arc<Script>) -> Result<Output> {
        journal::add_step(Deed::Script(step.phase.key()), Duration::ZERO);
        let (case, Worker { run, executor, compiler, .. }) = (self.case, &mut self.worker);
        let maps_of = |step| params_of(run, case, step);
        let row = Vec::from_iter(self.row.map(|row| (ROW, Input::Json(row.json()))));

        // `@lab.data` has the `result` and the `params` of each earlier step, and `saved`.
        let earlier_maps: Vec<_> = case.steps[..self.results.len()].iter().map(maps_of).collect();
        let mut earlier = Vec::new();
        for (output, maps) in self.results.iter().zip(&earlier_maps) {
            let result = output.as_ref().map_or(Input::Data(&Data::Null), Output::as_input);
            earlier.push([("result", result), ("params", Input::Object { maps, own: &row })]);
        }
        let saved = (!earlier.is_empty()).then(|| executor.saved());
        let mut data = Vec::new();
        for (step, own) in case.steps.iter().zip(&earlier) {
            data.push((step.phase.key(), Input::Object { maps: &[], own }));
        }
        data.extend(saved.as_ref().map(|saved| ("saved", Input::Value(saved))));

        let lab_data = [("data", Input::Object { maps: &[], own: &data })];
        let lab =
            Input::Object { maps: &[&run.lab], own: if data.is_empty() { &[] } else { &lab_data } };
        let mut own = row.clone();
        // `lab eval` is given its `@lab` when it serves as another Lab's engine.
        if !run.params.contains_key(LAB) {
            own.push((LAB, lab));
        }
        let params = &Input::Object { maps: &maps_of(step), own: &own };
        let output =
            executor.run(Job { script, imports: case.imports_of(script), params, compiler });
        // A query's result is what Ferret would give its caller, so a suite holds on every runtime.
        let is_read_later = step.phase == Phase::Query
            && case.form == Form::Suite
            && script.role != Role::WholeTest;
        rules::within_limits(if is_read_later {
            output.and_then(Output::without_hosts)
        } else {
            output
        })
    }

    fn check_snapshot_path(&self, path: &str) -> Result<()> {
        if self.row.is_none() {
            return Ok(());
        }
        if path.split_once('{').is_some_and(|(_, rest)| rest.contains('}')) {
            return Err(Error::usage(format_args!(
                "the snapshot {path} names a column that this row lacks"
            )));
        }
        let file = self.case.source.resolve_local(path).and_then(|file| file.canonicalize().ok());
        if file.is_some_and(|file| self.case.loaded_files.contains(&file)) {
            return Err(Error::usage(format_args!(
                "the snapshot {path} is the file of this test's rows"
            )));
        }
        Ok(())
    }

    fn check_snapshot(&mut self, expectation: &Expectation, mut result: Data) -> Result<()> {
        let Expectation::Snapshot(snapshot, position) = expectation else { return Ok(()) };
        if let Some(tape) = &self.tape {
            tape.mask_result(&mut result, &self.case.credentials(self.row))?;
        }
        let warnings = snapshot.unmatched_paths(&result);
        self.facts.warnings.extend(warnings.map(|warning| warning.in_place(position.place())));
        let checked = self
            .check_snapshot_path(&snapshot.path)
            .and_then(|()| self.files.check(&snapshot.path, &snapshot.of_result(result)?));
        let name = format_args!("the result equals {}", snapshot.path);
        journal::count_named_check(name, checked.is_ok());
        checked.map_err(|error| error.in_place(position.place()))
    }
}

/// As JSON for the scripts of other threads, in which headers are still found in any letter case.
fn json_for_later(value: &crate::fql::Value) -> Result<String> {
    json::to_string(&crate::fql::value::headers::marked(value)?)
}

/// The parameters of a step, of which a later one wins.
fn params_of<'a>(run: &'a Run, case: &'a Case, step: &'a Step) -> Vec<&'a Map> {
    let shared = [&run.params].into_iter().chain(&case.params).map(|map| &**map);
    shared.chain([&step.params]).collect()
}

/// Gives an error its place, and says which step it is from where that is not plain.
fn explain(case: &Case, step: &Step, script: &Script, error: Error) -> Error {
    let error = step.locate(script, error);
    let is_only_script =
        step.phase == Phase::Query && (case.form != Form::Suite || script.role == Role::WholeTest);
    if is_only_script || step.phase == Phase::Assert {
        return error;
    }
    error.context(format_args!("failed to execute {} script", step.phase.key()))
}
