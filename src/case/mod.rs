//! What a test is: its scripts, their parameters, and what is expected of them.
//!
//! A `.fql` file is a case with a query alone, so both kinds of file run through the same code.

mod attempt;
mod check;
mod ignored;
pub mod locate;
pub mod params;
mod snapshot;
mod suite;

use std::borrow::Cow;
use std::time::Duration;

pub use attempt::{Bounds, Run};
pub use check::{Findings, check};
pub use snapshot::Snapshots;

use crate::error::{Error, Place, Result};
use crate::runtime::{Role, Script};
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

    /// The role of test code in this phase.
    fn role(self) -> Role {
        if self == Self::Assert { Role::Assert } else { Role::Step }
    }
}

impl<'a> Case<'a> {
    pub fn load(source: &'a dyn Source) -> Result<Self> {
        let text = source.read()?;
        let kind = FileKind::of(source.path()).ok_or_else(|| Error::usage(UNKNOWN_FILE_TYPE))?;
        let (role, expectation) = match kind {
            FileKind::Suite => return suite::parse(source, text),
            FileKind::Script if source.is_only_evaluated() => {
                (Role::UnderTest, Expectation::Success)
            }
            FileKind::Script => (Role::WholeTest, Expectation::Success),
            FileKind::FailingScript => (Role::Step, Expectation::Error { contains: String::new() }),
        };
        let body = Body::Text(Script { name: source.name().to_owned(), text, role });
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

    pub fn deprecation(&self) -> Option<Error> {
        let is_legacy = self.yaml.is_none() && self.expected_error().is_some();
        is_legacy
            .then(|| Error::script(".fail.fql is deprecated; use a YAML suite with expect.error"))
    }

    /// The text that the query's error must contain, if the query must fail.
    fn expected_error(&self) -> Option<&str> {
        match &self.expectation {
            Expectation::Error { contains } => Some(contains),
            _ => None,
        }
    }

    fn script<'s>(&self, step: &'s Step) -> Result<Cow<'s, Script>> {
        let reference = match &step.body {
            Body::Text(script) => return Ok(Cow::Borrowed(script)),
            Body::Reference(reference) => reference,
        };
        let role = if step.phase == Phase::Query { Role::UnderTest } else { step.phase.role() };
        let read = || -> Result<Script> {
            let file = self.source.resolve(reference)?;
            Ok(Script { text: file.read()?, name: file.name().into(), role })
        };
        read().map(Cow::Owned).map_err(|error| {
            let phase = step.phase.key();
            error
                .context(format_args!("resolve {phase} script: {reference}"))
                .in_place(self.place_of_key(&[phase, "ref"]))
        })
    }

    fn place_of_key(&self, path: &[&str]) -> Option<Place> {
        let yaml = self.yaml.as_deref()?;
        Some(Place::new(self.source.name(), yaml, locate::key(yaml, path)?))
    }

    /// Gives an error of a step's script its place. Without a span, that is where the step is.
    fn locate(&self, step: &Step, script: &Script, error: Error) -> Error {
        let phase = step.phase.key();
        let exact = error.span.and_then(|span| match (&step.body, &self.yaml) {
            (Body::Text(_), Some(yaml)) => {
                let span = locate::inside(yaml, &[phase, "text"], &script.text, span.into())?;
                Some(Place::new(self.source.name(), yaml, span))
            }
            _ => Some(Place::new(&script.name, &script.text, span.into())),
        });
        error.in_place(exact.or_else(|| self.place_of_key(&[phase])))
    }
}
