//! One script of a test: inline or in a file of its own, with its parameters.

use std::borrow::Cow;

use super::params;
use crate::data::yaml::{Node, Position, Section};
use crate::data::{self, Data, Map};
use crate::error::{Error, Place, Result};
use crate::runtime::{Role, Script};
use crate::source::Source;
use crate::{fql, secrets};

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

    /// The role of test code in this phase.
    fn role(self) -> Role {
        if self == Self::Assert { Role::Assert } else { Role::Step }
    }
}

pub struct Step {
    pub phase: Phase,
    body: Body,
    pub params: Vec<(String, String)>,
    /// Its key in a suite.
    position: Option<Position>,
}

enum Body {
    /// A whole `.fql` file.
    File(Script),
    Inline(Script, Position),
    Reference(String, Position),
}

impl Step {
    pub fn whole_file(script: Script) -> Self {
        Self { phase: Phase::Query, body: Body::File(script), params: Vec::new(), position: None }
    }

    /// `file` is the name of the suite that `node` is in.
    pub fn read(phase: Phase, node: Node<'_>, file: &str) -> Result<Self> {
        let section = node.section(STEP_KEYS)?;
        let body = match (section.get("text"), section.get("ref")) {
            (Some(text), None) => {
                let name = [file, " -> ", phase.key()].concat();
                let script = Script { name, text: inline_script(text)?.into(), role: phase.role() };
                Body::Inline(script, text.position())
            }
            (None, Some(path)) => Body::Reference(path.filled_text()?.into(), path.position()),
            _ => {
                let path = node.path();
                return Err(node.error(format_args!("`{path}` takes one of `text` and `ref`")));
            }
        };
        let params = data::encode_fields(&read_params(section)?);
        Ok(Self { phase, body, params, position: Some(node.position()) })
    }

    /// A `ref` is read anew each time.
    pub fn script(&self, suite: &dyn Source) -> Result<Cow<'_, Script>> {
        let (reference, position) = match &self.body {
            Body::File(script) | Body::Inline(script, _) => return Ok(Cow::Borrowed(script)),
            Body::Reference(reference, position) => (reference, position),
        };
        let role = if self.phase == Phase::Query { Role::UnderTest } else { self.phase.role() };
        let read = || -> Result<Script> {
            let file = suite.resolve(reference)?;
            Ok(Script { text: file.read()?, name: file.name().into(), role })
        };
        read().map(Cow::Owned).map_err(|error| {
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
    pub fn locate(&self, script: &Script, error: Error) -> Error {
        let exact = error.span.map(|span| match &self.body {
            Body::Inline(_, position) => position.place_inside(&script.text, span),
            _ => Place::new(&script.name, &script.text, span.into()),
        });
        error.in_place(exact.or_else(|| self.place()))
    }
}

fn read_params(section: Section<'_>) -> Result<Map> {
    let Some(node) = section.filled("params") else { return Ok(Map::new()) };
    match (node.data, node.get(params::LAB)) {
        (_, Some(lab)) => Err(lab.error(params::RESERVED)),
        (Data::Object(values), None) => {
            values.iter().for_each(|(name, value)| secrets::observe_parameter(name, value));
            Ok(values.clone())
        }
        _ => Err(node.must_be("a mapping")),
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
