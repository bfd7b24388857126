//! What a test is: its scripts, their parameters, and what is expected of them.
//!
//! A `.fql` file is a case with a query alone, so both kinds of file run through the same code.

mod attempt;
mod check;
mod ignored;
pub mod params;
mod snapshot;
mod step;
mod suite;

use std::time::Duration;

pub use attempt::{Bounds, Run};
pub use check::{Findings, check};
pub use snapshot::Snapshots;

use crate::data::yaml::Position;
use crate::error::{Error, Result};
use crate::runtime::{Role, Script};
use crate::source::{FileKind, Source};
use snapshot::Snapshot;
use step::{Phase, Step};

const UNKNOWN_FILE_TYPE: &str = "unknown file type: a test ends in .fql, .yaml or .yml";

pub struct Case<'a> {
    source: &'a dyn Source,
    is_suite: bool,
    pub name: Option<String>,
    pub description: Option<String>,
    pub timeout: Option<Duration>,
    /// Setup, query and assert, in that order. Only the query is always there.
    steps: Vec<Step>,
    cleanup: Option<Step>,
    expectation: Expectation,
}

enum Expectation {
    Success,
    Error { contains: String, position: Option<Position> },
    Snapshot(Snapshot, Position),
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
            FileKind::FailingScript => {
                (Role::Step, Expectation::Error { contains: String::new(), position: None })
            }
        };
        let script = Script { name: source.name().to_owned(), text, role };
        Ok(Self {
            source,
            is_suite: false,
            name: None,
            description: None,
            timeout: None,
            steps: vec![Step::whole_file(script)],
            cleanup: None,
            expectation,
        })
    }

    pub fn deprecation(&self) -> Option<Error> {
        let is_legacy = !self.is_suite && self.expected_error().is_some();
        is_legacy
            .then(|| Error::script(".fail.fql is deprecated; use a YAML suite with expect.error"))
    }

    /// The text that the query's error must contain, if the query must fail.
    fn expected_error(&self) -> Option<&str> {
        match &self.expectation {
            Expectation::Error { contains, .. } => Some(contains),
            _ => None,
        }
    }
}
