//! Reading a YAML suite. A key that looks like a mistake is an error, because ignoring it could
//! turn a failure green.

use std::time::Duration;

use super::snapshot::Snapshot;
use super::{Body, Case, Expectation, Phase, Step, locate, params};
use crate::data::{self, Data, Map};
use crate::error::{Error, Place, Result};
use crate::runtime::Script;
use crate::source::Source;
use crate::{duration, secrets, text};

const SUITE_KEYS: &[&str] =
    &["name", "description", "timeout", "setup", "query", "assert", "cleanup", "expect"];
const STEP_KEYS: &[&str] = &["text", "ref", "params"];
const EXPECT_KEYS: &[&str] = &["error", "snapshot", "ignore"];
const ERROR_KEYS: &[&str] = &["contains"];

pub fn parse(source: &dyn Source, yaml: String) -> Result<Case<'_>> {
    let reader = Reader { file: source.name(), yaml: &yaml };
    let document = data::yaml::parse(&yaml);
    let document = document.map_err(|error| locate::syntax_problem(reader.file, &yaml, &error))?;
    let Data::Object(mut suite) = document else {
        return Err(reader.invalid(&[], "expected a mapping with `query` and `assert`"));
    };
    reader.refuse_slips(&suite)?;
    let mut step = |phase: Phase| reader.step(phase, suite.swap_remove(phase.key()));
    let [setup, query, assert, cleanup] =
        [Phase::Setup, Phase::Query, Phase::Assert, Phase::Cleanup].map(&mut step);
    let (setup, query, assert, cleanup) = (setup?, query?, assert?, cleanup?);
    let expectation = reader.expectation(suite.swap_remove("expect"))?;
    match (&query, &assert, &expectation) {
        (None, ..) => {
            let hint = "if this file is not a test, leave it out with --exclude";
            return Err(reader.invalid(&[], "`query` is required").note(hint));
        }
        (_, None, Expectation::Success) => {
            let message = "`assert`, `expect.error` or `expect.snapshot` is required";
            return Err(reader.invalid(&["query"], message));
        }
        (_, Some(_), Expectation::Error { .. }) => {
            return Err(reader.invalid(&["assert"], "`assert` cannot be used with `expect.error`"));
        }
        _ => {}
    }
    let mut label = |key| {
        let value = suite.swap_remove(key).filter(|value| !value.is_null());
        let read = |value: Data| match value {
            Data::Number(number) => Ok(number.to_string()),
            _ => reader.text(&[key], value),
        };
        value.map(read).transpose()
    };
    Ok(Case {
        source,
        name: label("name")?,
        description: label("description")?,
        timeout: reader.timeout(suite.get("timeout"))?,
        steps: [setup, query, assert].into_iter().flatten().collect(),
        cleanup,
        expectation,
        yaml: Some(yaml),
    })
}

struct Reader<'a> {
    file: &'a str,
    yaml: &'a str,
}

impl Reader<'_> {
    fn invalid(&self, path: &[&str], message: &str) -> Error {
        let span = locate::key(self.yaml, path).unwrap_or_default();
        let place = Place::new(self.file, self.yaml, span);
        Error::usage(format_args!("invalid suite: {message}")).in_place(place)
    }

    fn expected(&self, path: &[&str], what: &str) -> Error {
        self.invalid(path, &format!("`{}` must be {what}", path.join(".")))
    }

    fn unknown(&self, parent: &[&str], key: &str, known: &[&str]) -> Error {
        let path = [parent, &[key]].concat();
        let problem = self.invalid(&path, &format!("unknown key `{}`", path.join(".")));
        problem.note(match text::nearest(key, known.iter().copied()) {
            Some(nearest) => format!("did you mean `{nearest}`?"),
            None => format!("the keys here are: {}", known.join(", ")),
        })
    }

    /// Other top-level keys are the user's own, such as a home for anchors.
    fn refuse_slips(&self, suite: &Map) -> Result<()> {
        for key in suite.keys().map(String::as_str).filter(|key| !SUITE_KEYS.contains(key)) {
            let is_outdented = suite.contains_key("expect")
                && (EXPECT_KEYS.contains(&key) || ERROR_KEYS.contains(&key));
            if is_outdented {
                return Err(self.invalid(&[key], &format!("`{key}` belongs under `expect`")));
            }
            if text::nearest(key, SUITE_KEYS.iter().copied()).is_some() {
                return Err(self.unknown(&[], key, SUITE_KEYS));
            }
        }
        Ok(())
    }

    fn section(&self, path: &[&str], value: Data, known: &[&str]) -> Result<Map> {
        let Data::Object(section) = value else {
            return Err(self.expected(path, &format!("a mapping (keys: {})", known.join(", "))));
        };
        match section.keys().find(|key| !known.contains(&key.as_str())) {
            Some(key) => Err(self.unknown(path, key, known)),
            None => Ok(section),
        }
    }

    fn text(&self, path: &[&str], value: Data) -> Result<String> {
        match value {
            Data::String(text) => Ok(text),
            // `1.10` has become `1.1` by now.
            Data::Number(number) if number.is_f64() => Err(self.expected(path, "in quotes")),
            Data::Number(_) | Data::Bool(_) => Ok(value.to_string()),
            _ => Err(self.expected(path, "text")),
        }
    }

    fn filled(&self, path: &[&str], value: Data) -> Result<String> {
        let text = self.text(path, value)?;
        if text.trim().is_empty() { Err(self.expected(path, "filled in")) } else { Ok(text) }
    }

    fn timeout(&self, value: Option<&Data>) -> Result<Option<Duration>> {
        let timeout = match value {
            None | Some(Data::Null) => return Ok(None),
            Some(Data::String(text)) => {
                text.parse().ok().map(Duration::from_secs).or_else(|| duration::parse(text))
            }
            Some(other) => other.as_f64().and_then(|n| Duration::try_from_secs_f64(n).ok()),
        };
        let invalid =
            || self.expected(&["timeout"], "a number of seconds or a duration like 500ms");
        Ok(Some(timeout.ok_or_else(invalid)?).filter(|timeout| !timeout.is_zero()))
    }

    fn step(&self, phase: Phase, value: Option<Data>) -> Result<Option<Step>> {
        let Some(value) = value else { return Ok(None) };
        let key = phase.key();
        let mut section = self.section(&[key], value, STEP_KEYS)?;
        let body = match (section.swap_remove("text"), section.swap_remove("ref")) {
            (Some(text), None) => Body::Text(Script {
                name: [self.file, " -> ", key].concat(),
                text: self.filled(&[key, "text"], text)?,
                role: phase.role(),
            }),
            (None, Some(reference)) => Body::Reference(self.filled(&[key, "ref"], reference)?),
            _ => {
                return Err(self.invalid(&[key], &format!("`{key}` takes one of `text` and `ref`")));
            }
        };
        let params = match section.swap_remove("params") {
            None | Some(Data::Null) => Map::new(),
            Some(Data::Object(values)) if values.contains_key(params::LAB) => {
                return Err(self.invalid(&[key, "params", params::LAB], params::RESERVED));
            }
            Some(Data::Object(values)) => values,
            Some(_) => return Err(self.expected(&[key, "params"], "a mapping")),
        };
        params.iter().for_each(|(name, value)| secrets::observe_parameter(name, value));
        Ok(Some(Step { phase, body, params: data::encode_fields(&params) }))
    }

    fn expectation(&self, value: Option<Data>) -> Result<Expectation> {
        let Some(value) = value else { return Ok(Expectation::Success) };
        let mut section = self.section(&["expect"], value, EXPECT_KEYS)?;
        match ["error", "snapshot", "ignore"].map(|key| section.swap_remove(key)) {
            [None, None, None] => Ok(Expectation::Success),
            [Some(Data::Null), None, None] => {
                Err(self.expected(&["expect", "error"], "`{}`, or a mapping with `contains`"))
            }
            [Some(error), None, None] => {
                let mut error = self.section(&["expect", "error"], error, ERROR_KEYS)?;
                let contains = error.swap_remove("contains").unwrap_or_else(|| "".into());
                let contains = self.text(&["expect", "error", "contains"], contains)?;
                Ok(Expectation::Error { contains })
            }
            [None, Some(path), ignore] => {
                let path = self.filled(&["expect", "snapshot"], path)?;
                let ignored = match ignore {
                    None | Some(Data::Null) => Vec::new(),
                    Some(Data::Array(paths)) => paths,
                    Some(path) => vec![path],
                };
                let read = |path| self.filled(&["expect", "ignore"], path);
                let ignored = ignored.into_iter().map(read).collect::<Result<Vec<_>, _>>()?;
                let snapshot = Snapshot::new(path, &ignored);
                snapshot.map(Expectation::Snapshot).map_err(|why| self.invalid(&["expect"], why))
            }
            _ => {
                let message = "`expect` takes either `error`, or `snapshot` with optional `ignore`";
                Err(self.invalid(&["expect"], message))
            }
        }
    }
}
