//! Reading a YAML suite. A key that looks like a mistake is an error, because ignoring it could
//! turn a failure green.

use std::time::Duration;

use super::snapshot::Snapshot;
use super::{Case, Expectation, Phase, Step};
use crate::data::Data;
use crate::data::yaml::{Document, Node, Section};
use crate::error::Result;
use crate::source::Source;
use crate::{duration, text};

const SUITE_KEYS: &[&str] =
    &["name", "description", "timeout", "setup", "query", "assert", "cleanup", "expect"];
const EXPECT_KEYS: &[&str] = &["error", "snapshot", "ignore"];
const ERROR_KEYS: &[&str] = &["contains"];

pub fn parse(source: &dyn Source, yaml: String) -> Result<Case<'_>> {
    let document = Document::parse(source.name(), yaml)?;
    read(source, document.root()).map_err(|error| error.context("invalid suite"))
}

fn read<'a>(source: &'a dyn Source, root: Node<'_>) -> Result<Case<'a>> {
    if !root.data.is_object() {
        return Err(root.error("expected a mapping with `query` and `assert`"));
    }
    refuse_slips(root)?;
    let suite = Section(root);
    let step = |phase: Phase| {
        suite.get(phase.key()).map(|node| Step::read(phase, node, source.name())).transpose()
    };
    let (setup, query) = (step(Phase::Setup)?, step(Phase::Query)?);
    let (assert, cleanup) = (step(Phase::Assert)?, step(Phase::Cleanup)?);
    let expectation = suite.get("expect").map_or(Ok(Expectation::Success), expectation)?;
    match (suite.get("query"), suite.get("assert"), &expectation) {
        (None, ..) => {
            let hint = "if this file is not a test, leave it out with --exclude";
            return Err(root.error("`query` is required").note(hint));
        }
        (Some(query), None, Expectation::Success) => {
            return Err(query.error("`assert`, `expect.error` or `expect.snapshot` is required"));
        }
        (_, Some(assert), Expectation::Error { .. }) => {
            return Err(assert.error("`assert` cannot be used with `expect.error`"));
        }
        _ => {}
    }
    let label = |key| suite.filled(key).map(|node| node.text().map(str::to_owned)).transpose();
    Ok(Case {
        source,
        is_suite: true,
        name: label("name")?,
        description: label("description")?,
        timeout: suite.filled("timeout").map_or(Ok(None), timeout)?,
        steps: [setup, query, assert].into_iter().flatten().collect(),
        cleanup,
        expectation,
    })
}

/// Other top-level keys are the user's own, such as a home for anchors.
fn refuse_slips(root: Node<'_>) -> Result<()> {
    for (key, node) in root.entries().filter(|(key, _)| !SUITE_KEYS.contains(key)) {
        if root.get("expect").is_some() && (EXPECT_KEYS.contains(&key) || ERROR_KEYS.contains(&key))
        {
            return Err(node.error(format_args!("`{key}` belongs under `expect`")));
        }
        if text::nearest(key, SUITE_KEYS.iter().copied()).is_some() {
            return Err(node.unknown_key(key, SUITE_KEYS));
        }
        if holds_script(node) && !node.holds_anchor() {
            return Err(node
                .error(format_args!(
                    "`{key}` holds a script, but is no step, so it would never run"
                ))
                .note("the steps are `setup`, `query`, `assert` and `cleanup`"));
        }
    }
    Ok(())
}

/// Whether it is written like a step, or like a list of them.
fn holds_script(node: Node<'_>) -> bool {
    node.one_or_many().any(|step| step.get("text").or(step.get("ref")).is_some())
}

/// Zero stands for the run's own limit.
fn timeout(node: Node<'_>) -> Result<Option<Duration>> {
    let timeout = match node.data {
        Data::String(text) => {
            text.parse().ok().map(Duration::from_secs).or_else(|| duration::parse(text))
        }
        other => other.as_f64().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
    };
    let timeout =
        timeout.ok_or_else(|| node.must_be("a number of seconds or a duration like 500ms"))?;
    Ok(Some(timeout).filter(|timeout| !timeout.is_zero()))
}

fn expectation(node: Node<'_>) -> Result<Expectation> {
    let section = node.section(EXPECT_KEYS)?;
    match (section.get("error"), section.get("snapshot"), section.get("ignore")) {
        (None, None, None) => Ok(Expectation::Success),
        (Some(error), None, None) if error.data.is_null() => {
            Err(error.must_be("`{}`, or a mapping with `contains`"))
        }
        (Some(error), None, None) => {
            let contains = error.section(ERROR_KEYS)?.get("contains").map_or(Ok(""), Node::text)?;
            Ok(Expectation::Error {
                contains: contains.to_owned(),
                position: Some(error.position()),
            })
        }
        (None, Some(path), ignore) => {
            let ignored = ignore.into_iter().flat_map(Node::one_or_many).map(Node::filled_text);
            let snapshot =
                Snapshot::new(path.filled_text()?, &ignored.collect::<Result<Vec<_>>>()?);
            Ok(Expectation::Snapshot(snapshot.map_err(|why| node.error(why))?, path.position()))
        }
        _ => Err(node.error("`expect` takes either `error`, or `snapshot` with optional `ignore`")),
    }
}
