//! The built-in runtime: our own engine with the standard library.

use std::ops::Range;
use std::path::Path;

use super::{Executor, Output, Plans, Runtime, Script};
use crate::data::Params;
use crate::error::{Error, ErrorKind, Result, Span};
use crate::fql::{self, Context, Family, Program, Services};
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
    /// Whether anything in it can fail on a wrong result.
    pub has_check: bool,
    /// Constructs that upstream Ferret rejects or evaluates differently.
    pub differences: Vec<(Span, &'static str)>,
    /// The errors that a run will raise at the options objects that the script writes out.
    pub unknown_options: Vec<Error>,
    /// What runs, but hardly as its author meant.
    pub warnings: Vec<Error>,
}

impl Builtin {
    /// `services` holds what functions reach the outside through: files, HTTP, the browser.
    pub fn new(services: Services) -> Self {
        #[cfg(feature = "schema")]
        let services = services.with(crate::schema::Cache::default());
        Self { services }
    }

    pub fn families() -> impl Iterator<Item = &'static Family> {
        LIBRARY.iter().copied().flatten().copied()
    }

    pub fn analyse(script: &Script) -> Result<Analysis> {
        let mut program = Program::compile(&script.text, script.role, LIBRARY)?;
        let unknown_options = program.take_unknown_options();
        let differences = program.differences().collect();
        let warnings = fql::undecoded_escapes(&script.text);
        Ok(Analysis { has_check: program.has_check(), differences, unknown_options, warnings })
    }
}

impl Runtime for Builtin {
    fn version(&self) -> Result<String> {
        Ok(format!("built-in (FQL {LANGUAGE_VERSION})"))
    }

    fn executor(&self, _repeats: bool) -> Box<dyn Executor + '_> {
        Box::new(Engine { context: Context::new(&self.services), plans: Plans::default() })
    }

    fn close(&self) -> Result<()> {
        self.services.close();
        Ok(())
    }
}

struct Engine<'a> {
    context: Context<'a>,
    plans: Plans<Program>,
}

impl Executor for Engine<'_> {
    fn run(&mut self, script: &Script, params: &Params<'_>) -> Result<Output> {
        let compile = || Program::compile(&script.text, script.role, LIBRARY);
        let program = self.plans.get_or_compile(script, compile)?;
        let (json, inside) =
            program.run(params, &self.context).map_err(|error| with_callers(error, script))?;
        Ok(Output { json, inside: Some(inside) })
    }

    fn end_attempt(&mut self, artifacts: Option<&Path>) -> Result<()> {
        self.context.close_resources(artifacts).map_err(|error| error.with_kind(ErrorKind::Runtime))
    }
}

/// Names each call by its text, since a line number would be wrong for a script inside a suite.
fn with_callers(error: Error, script: &Script) -> Error {
    error.callers.clone().into_iter().fold(error, |error, call| {
        let line = script.text[Range::from(call)].lines().next().unwrap_or_default();
        error.note(format!("in the call `{}`", text::abbreviate(line, 80)))
    })
}
