//! One script of a test: inline or in a file of its own, with its parameters.

use std::sync::Arc;

use super::params;
use crate::data::Map;
use crate::data::yaml::{Node, Position};
use crate::error::{Error, Place, Result};
use crate::fql;
use crate::runtime::{Role, Script};
use crate::source::Source;

const STEP_KEYS: &[&str] = &["text", "ref", "params"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Setup,
    Query,
    Assert,
    Cleanup,
}

impl Phase {
    pub fn key(self) -> &'static str {
        match self {
            Self::Setup => "setup",
            Self::Query => "query",
            Self::Assert => "assert",
            Self::Cleanup => "cleanup",
        }
    }
}

pub struct Step {
    pub(super) phase: Phase,
    body: Body,
    pub(super) params: Map,
    /// Its key in a suite.
    position: Option<Position>,
}

enum Body {
    /// A whole `.fql` file.
    File(Arc<Script>),
    Inline(Arc<Script>, Position),
    Reference(String, Role, Position),
}

impl Step {
    fn new(phase: Phase, body: Body, position: Option<Position>) -> Self {
        Self { phase, body, params: Map::new(), position }
    }

    pub fn whole_file(script: Script) -> Self {
        Self::new(Phase::Query, Body::File(script.into()), None)
    }

    /// Reads a mapping with `text` or `ref`, and `params`. `file` is the name of its file.
    pub fn read(phase: Phase, node: Node<'_>, file: &str) -> Result<Self> {
        let section = node.section(STEP_KEYS)?;
        let role = if phase == Phase::Assert { Role::Assert } else { Role::Step };
        let step = match (section.get("text"), section.get("ref")) {
            (Some(text), None) => Self::inline(phase, role, text, file)?,
            (None, Some(path)) if phase == Phase::Query => {
                Self::referenced(phase, Role::UnderTest, path)?
            }
            (None, Some(path)) => Self::referenced(phase, role, path)?,
            _ => {
                let path = node.path();
                return Err(node.error(format_args!("`{path}` takes one of `text` and `ref`")));
            }
        };
        Ok(Self {
            params: params::read(section)?.unwrap_or_default(),
            position: Some(node.position()),
            ..step
        })
    }

    pub(super) fn inline(phase: Phase, role: Role, text: Node<'_>, file: &str) -> Result<Self> {
        let name = [file, " -> ", phase.key()].concat();
        let script = Script { name, text: inline_script(text)?.into(), role };
        Ok(Self::new(phase, Body::Inline(script.into(), text.position()), Some(text.position())))
    }

    pub(super) fn referenced(phase: Phase, role: Role, path: Node<'_>) -> Result<Self> {
        let body = Body::Reference(path.filled_text()?.into(), role, path.position());
        Ok(Self::new(phase, body, Some(path.position())))
    }

    pub fn reference(&self) -> Option<&str> {
        match &self.body {
            Body::Reference(reference, ..) => Some(reference),
            _ => None,
        }
    }

    /// A `ref` is read anew each time.
    pub fn script(&self, suite: &dyn Source) -> Result<Arc<Script>> {
        let (reference, role, position) = match &self.body {
            Body::File(script) | Body::Inline(script, _) => return Ok(Arc::clone(script)),
            Body::Reference(reference, role, position) => (reference, *role, position),
        };
        let read = || -> Result<Script> {
            let file = suite.resolve(reference)?;
            Ok(Script { text: file.read()?, name: file.name().into(), role })
        };
        read().map(Arc::new).map_err(|error| {
            let phase = self.phase.key();
            error
                .context(format_args!("resolve {phase} script: {reference}"))
                .in_place(position.place())
        })
    }

    pub fn place(&self) -> Option<Place> {
        self.position.as_ref().map(Position::place)
    }

    /// Gives an error of this step's script its place. Without a span, that is the step's key.
    /// An error in an imported file has its place already, and its span is that of the call.
    pub fn locate(&self, script: &Script, error: Error) -> Error {
        let exact = error.span.map(|span| match &self.body {
            Body::Inline(_, position) => position.place_inside(&script.text, span),
            _ => Place::new(&script.name, &script.text, span.into()),
        });
        match (&error.place, exact) {
            (Some(_), Some(call)) => error.note(format!("called from {call}")),
            (Some(_), None) => error,
            (None, exact) => error.in_place(exact.or_else(|| self.place())),
        }
    }
}

/// Refuses a script in which YAML has joined a line of code to the end of a comment.
fn inline_script(node: Node<'_>) -> Result<&str> {
    let (text, position) = (node.filled_text()?, node.position());
    if !position.may_be_folded() {
        return Ok(text);
    }
    let is_code =
        |line: &str| !line.is_empty() && !line.starts_with("//") && !line.starts_with("-- ");
    for comment in fql::line_comments(text) {
        let written = position.spelling(text, comment).unwrap_or_default();
        if written.lines().skip(1).map(str::trim).any(is_code) {
            let message = "YAML joins the next line to this comment, so that line would not run";
            return Err(Error::usage(message)
                .note("start the script with `text: |`, which keeps its lines apart")
                .in_place(position.place_inside(text, comment)));
        }
    }
    Ok(text)
}
