//! Go templates for mock replies, with the Sprig functions that mocks use.

mod call;
mod collections;
mod formats;
mod long_numbers;
mod numbers;
mod prepare;
mod strings;
mod value;

use std::fmt;
use std::sync::LazyLock;
use std::time::Duration;

use gotmpl::parse::Parser;
use gotmpl::{TemplateError, Value};

pub use prepare::Fields;
pub use value::{from_data, to_json, write_json_text};

use crate::error::{Error, Result};
use crate::limits::{self, Budget, MIB};
use call::{Function, Outcome};

/// What all the templates of one reply may use together.
pub const BUDGET: Budget = Budget { timeout: Duration::from_secs(5), memory: 256 * MIB };
const MAX_ITERATIONS: u64 = 10_000_000;
/// The name of a template's own text, which no `define` is likely to take.
const MAIN: &str = "\0";

fn functions() -> impl Iterator<Item = &'static Function> {
    [strings::FUNCTIONS, numbers::FUNCTIONS, collections::FUNCTIONS, formats::FUNCTIONS]
        .into_iter()
        .flatten()
}

/// Its clones share one table of functions.
static BLANK: LazyLock<gotmpl::Template> = LazyLock::new(|| {
    let blank = gotmpl::Template::new("").max_range_iters(MAX_ITERATIONS);
    let blank = blank.func(prepare::CHECK, |arguments| {
        within_budget().map_err(|error| TemplateError::Exec(error.to_string()))?;
        Ok(arguments.first().cloned().unwrap_or(Value::Nil))
    });
    functions().fold(blank, |blank, function| blank.func(function.0, call::adapt(function)))
});

pub enum Template {
    Literal(String),
    Program(Box<gotmpl::Template>),
}

impl Template {
    /// Adds the fields of the request that it may read to `reads`.
    pub fn parse(source: &str, reads: &mut Fields) -> Result<Self> {
        if !source.contains("{{") {
            return Ok(Self::Literal(source.to_owned()));
        }
        let parsed = Parser::with_name(None, source, "{{", "}}").and_then(Parser::parse);
        let (main, defined) = parsed.map_err(Error::usage)?;
        let mut trees: Vec<_> = defined.into_iter().map(|it| (it.name, it.body)).collect();
        trees.push((MAIN.into(), main));
        prepare::prepare(&mut trees, reads)?;
        let add = |all: gotmpl::Template, (name, tree): (gotmpl::parse::SmolStr, _)| {
            all.add_parse_tree(&name, tree)
        };
        Ok(Self::Program(Box::new(trees.into_iter().fold(BLANK.clone(), add))))
    }

    pub fn render(&self, context: &Value) -> Result<String> {
        let program = match self {
            Self::Literal(text) => return Ok(text.clone()),
            Self::Program(program) => program,
        };
        let mut output = BoundedText::default();
        let cause = match program.execute_template_fmt(&mut output, MAIN, context) {
            Ok(()) => return Ok(output.text),
            Err(TemplateError::Exec(cause)) => cause,
            Err(TemplateError::RangeIterLimit) => {
                format!("limit exceeded: more than {MAX_ITERATIONS} steps of `range`")
            }
            Err(error) => return Err(output.stopped_by.unwrap_or_else(|| Error::usage(error))),
        };
        Err(Error::usage(cause))
    }
}

/// Rendered text, which stops growing when the budget is spent.
#[derive(Default)]
struct BoundedText {
    text: String,
    stopped_by: Option<Error>,
}

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.stopped_by = within_budget().and_then(|()| reserve(text.len())).err();
        if self.stopped_by.is_some() {
            return Err(fmt::Error);
        }
        self.text.push_str(text);
        Ok(())
    }
}

fn within_budget() -> Outcome<()> {
    limits::check().map_err(describe)
}

fn reserve(bytes: usize) -> Outcome<()> {
    limits::reserve(bytes).map_err(describe)
}

fn describe(halt: limits::Halt) -> Error {
    Error::usage(match halt {
        limits::Halt::Timeout(limit) => {
            format!("limit exceeded: the templates ran for more than {}s", limit.as_secs())
        }
        limits::Halt::Memory(limit) => {
            format!("limit exceeded: the templates need more than {} MiB", limit / MIB)
        }
        other => other.to_string(),
    })
}
