//! What a test is: its scripts, their parameters, and what is expected of them.
//!
//! A `.fql` file is a case with a query alone, so both kinds of file run through the same code.

mod attempt;
mod check;
mod credentials;
pub mod locate;
pub mod params;
mod problem;
mod secrets;
mod snapshot;
mod suite;

use std::borrow::Cow;
use std::ops::Range;
use std::time::Duration;

pub use attempt::{Bounds, Conditions, Outcome};
pub use check::{Findings, check};
pub use problem::{Place, Problem};
pub use secrets::Secrets;

use crate::runtime::{Cause, Failure, Script};
use crate::source::{FileKind, Source};
use snapshot::Snapshot;

const UNKNOWN_FILE_TYPE: &str = "unknown file type: a test ends in .fql, .yaml or .yml";

pub struct Case<'a> {
    source: &'a dyn Source,
    /// The text of the file, if it is a suite.
    yaml: Option<String>,
    pub name: Option<String>,
    pub description: Option<String>,
    pub timeout: Option<Duration>,
    /// Setup, query and assert, in that order. Only the query is always there.
    steps: Vec<Step>,
    cleanup: Option<Step>,
    expectation: Expectation,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Setup,
    Query,
    Assert,
    Cleanup,
}

struct Step {
    phase: Phase,
    body: Body,
    params: Vec<(String, String)>,
}

enum Body {
    Text(Script),
    Reference(String),
}

enum Expectation {
    Success,
    Error { contains: String },
    Snapshot(Snapshot),
}

impl Phase {
    fn key(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Query => "query",
            Self::Assert => "assert",
            Self::Cleanup => "cleanup",
        }
    }
}

impl<'a> Case<'a> {
    pub fn load(source: &'a dyn Source) -> Result<Self, Problem> {
        let text = source.read().map_err(Problem::new)?;
        let kind = FileKind::of(source.path());
        let expectation = match kind.ok_or_else(|| Problem::new(UNKNOWN_FILE_TYPE))? {
            FileKind::Suite => return suite::parse(source, text),
            FileKind::Script => Expectation::Success,
            FileKind::FailingScript => Expectation::Error { contains: String::new() },
        };
        let body = Body::Text(Script { name: source.name().to_owned(), text });
        Ok(Self {
            source,
            yaml: None,
            name: None,
            description: None,
            timeout: None,
            steps: vec![Step { phase: Phase::Query, body, params: Vec::new() }],
            cleanup: None,
            expectation,
        })
    }

    pub fn deprecation(&self) -> Option<Problem> {
        let is_legacy = self.yaml.is_none() && self.expected_error().is_some();
        is_legacy
            .then(|| Problem::new(".fail.fql is deprecated; use a YAML suite with expect.error"))
    }

    /// The text that the query's error must contain, if the query must fail.
    fn expected_error(&self) -> Option<&str> {
        match &self.expectation {
            Expectation::Error { contains } => Some(contains),
            _ => None,
        }
    }

    fn script<'s>(&self, step: &'s Step) -> Result<Cow<'s, Script>, Problem> {
        let reference = match &step.body {
            Body::Text(script) => return Ok(Cow::Borrowed(script)),
            Body::Reference(reference) => reference,
        };
        let read =
            |file: Box<dyn Source>| Ok(Script { text: file.read()?, name: file.name().into() });
        self.source.resolve(reference).and_then(read).map(Cow::Owned).map_err(|error| {
            let phase = step.phase.key();
            Problem::new(format!("resolve {phase} script: {reference}: {error}"))
                .at(self.place_of_key(&[phase, "ref"]))
        })
    }

    fn place_of_key(&self, path: &[&str]) -> Option<Place> {
        let yaml = self.yaml.as_deref()?;
        Some(Place::new(self.source.name(), yaml, locate::key(yaml, path)?))
    }

    /// Where `span` of a step's script is written. Without a span, where the step is.
    fn place_in(&self, step: &Step, script: &Script, span: Option<Range<usize>>) -> Option<Place> {
        let phase = step.phase.key();
        let exact = span.and_then(|span| match (&step.body, &self.yaml) {
            (Body::Text(_), Some(yaml)) => {
                let span = locate::inside(yaml, &[phase, "text"], &script.text, span)?;
                Some(Place::new(self.source.name(), yaml, span))
            }
            _ => Some(Place::new(&script.name, &script.text, span)),
        });
        exact.or_else(|| self.place_of_key(&[phase]))
    }

    /// Passes if the script's own error is the expected one.
    fn match_error(
        &self,
        step: &Step,
        script: &Script,
        failure: Failure,
        contains: &str,
    ) -> Result<(), Problem> {
        if failure.message.contains(contains) {
            return Ok(());
        }
        let prefix = format!("expected an error that contains {contains:?}, but got: ");
        Err(self.explain(step, script, failure).prefixed(&prefix))
    }

    fn explain(&self, step: &Step, script: &Script, failure: Failure) -> Problem {
        let place = self.place_in(step, script, failure.span);
        let is_script_error = failure.cause == Cause::Script;
        Problem { notes: failure.notes, is_script_error, ..Problem::new(failure.message) }.at(place)
    }
}
