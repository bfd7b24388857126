//! The built-in runtime: our own engine with the standard library.

use std::ops::Range;
use std::path::Path;

use super::{Cause, Executor, Failure, FalseItem, Output, Plans, Runtime, Script};
use crate::data::Params;
use crate::fql::{self, Context, ErrorKind, Family, Program, Services};
use crate::{stdlib, text};

/// The release of Ferret's core whose language the engine implements.
const LANGUAGE_VERSION: &str = "2.0.0-alpha.62";

static LIBRARY: &[&[&Family]] = &[
    stdlib::FAMILIES,
    #[cfg(feature = "html")]
    crate::html::FAMILIES,
];

pub struct Builtin {
    services: Services,
}

/// What compiling a script shows without running it.
pub struct Analysis {
    /// Whether it calls an assertion or a function that waits for a condition.
    pub asserts: bool,
    /// Constructs that upstream Ferret rejects or evaluates differently.
    pub differences: Vec<(Range<usize>, &'static str)>,
    /// The errors that a run will raise at the options objects that the script writes out.
    pub unknown_options: Vec<Failure>,
}

impl Builtin {
    /// `services` holds what functions reach the outside through: files, HTTP, the browser.
    pub fn new(services: Services) -> Self {
        Self { services }
    }

    pub fn families() -> impl Iterator<Item = &'static Family> {
        LIBRARY.iter().copied().flatten().copied()
    }

    pub fn analyse(script: &Script) -> Result<Analysis, Failure> {
        let mut program = Program::compile(&script.text, LIBRARY)?;
        let unknown_options = program.take_unknown_options().into_iter().map(Into::into).collect();
        let differences = program.differences().map(|(span, text)| (span.into(), text)).collect();
        Ok(Analysis { asserts: program.asserts(), differences, unknown_options })
    }
}

impl Runtime for Builtin {
    fn version(&self) -> Result<String, Failure> {
        Ok(format!("built-in (FQL {LANGUAGE_VERSION})"))
    }

    fn executor(&self, _repeats: bool) -> Box<dyn Executor + '_> {
        Box::new(Engine { context: Context::new(&self.services), plans: Plans::default() })
    }

    fn observes_loops(&self) -> bool {
        true
    }

    fn close(&self) -> Result<(), Failure> {
        self.services.close();
        Ok(())
    }
}

struct Engine<'a> {
    context: Context<'a>,
    plans: Plans<Program>,
}

impl Executor for Engine<'_> {
    fn run(&mut self, script: &Script, params: &Params<'_>) -> Result<Output, Failure> {
        let compile = || Ok(Program::compile(&script.text, LIBRARY)?);
        let program = self.plans.get_or_compile(script, compile)?;
        let outcome =
            program.run(params, &self.context).map_err(|error| with_callers(error, script))?;
        let false_item =
            outcome.false_item.map(|(span, item)| FalseItem { span: span.into(), item });
        Ok(Output { json: outcome.json, false_item })
    }

    fn end_attempt(&mut self, artifacts: Option<&Path>) -> Result<(), Failure> {
        self.context.close_resources(artifacts).map_err(|error| Failure::fault(error.to_string()))
    }
}

/// Names each call by its text, since a line number would be wrong for a script inside a suite.
fn with_callers(error: fql::Error, script: &Script) -> fql::Error {
    error.callers().to_vec().into_iter().fold(error, |error, call| {
        let line = script.text[Range::from(call)].lines().next().unwrap_or_default();
        error.note(format!("in the call `{}`", text::abbreviate(line, 80)))
    })
}

impl From<fql::Error> for Failure {
    fn from(error: fql::Error) -> Self {
        let cause = match error.kind() {
            ErrorKind::Compile | ErrorKind::Run => Cause::Script,
            ErrorKind::Halt(halt) => Cause::Halt(halt),
            ErrorKind::Fault => Cause::Fault,
        };
        let (notes, span) = (error.notes().to_vec(), error.span().map(Range::from));
        Self { cause, message: error.to_string(), notes, span }
    }
}
