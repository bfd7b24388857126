//! The user's parameters: values from flags and files, and bindings between them.

use std::path::Path;

use crate::data::yaml::{Document, Section};
use crate::data::{self, Data, Map};
use crate::error::{Error, Result};
use crate::fql::long_lists;
use crate::text;

/// The parameter that holds Lab's own values.
pub const LAB: &str = "lab";
/// The parameter that holds the row of an `each`.
pub const ROW: &str = "row";
pub const RESERVED: &str = "the parameter name `lab` is reserved";
/// Parameters are copied and freed by recursion.
const MAX_TARGET_DEPTH: usize = 100;

/// JSON if it parses, and else plain text, because a shell removes the quotes around a string.
/// The error leaves the value out: it may be a token.
pub fn parse_value(text: &str) -> Result<Data> {
    match data::from_json(text.as_bytes()) {
        Ok(value) => Ok(value),
        Err(error) if text.trim_start().starts_with(['{', '[', '"']) => {
            Err(Error::usage(error).context("the value is not valid JSON"))
        }
        Err(_) => Ok(text.into()),
    }
}

/// The `params` of a project, a suite, a test or a step.
pub fn read(section: Section<'_>) -> Result<Option<Map>> {
    let Some(node) = section.filled("params") else { return Ok(None) };
    match (node.data, node.get(LAB)) {
        (_, Some(lab)) => Err(lab.error(RESERVED)),
        (Data::Object(values), None) => Ok(Some(values.clone())),
        _ => Err(node.must_be("a mapping")),
    }
}

/// Puts `over` into `base`. Two mappings under one name merge in turn.
pub fn merge(base: &mut Map, over: Map) {
    for (name, value) in over {
        match (base.get_mut(&name), value) {
            (Some(Data::Object(inner)), Data::Object(value)) => merge(inner, value),
            (_, value) => drop(base.insert(name, value)),
        }
    }
}

/// The mapping in a JSON or YAML file.
pub fn read_file(path: &Path) -> Result<Map> {
    let name = path.display().to_string();
    let text = text::read_file(path).map_err(|error| Error::usage(error).context(&name))?;
    let document = if name.to_ascii_lowercase().ends_with(".json") {
        long_lists::from_json_file(&name, &text)
            .map_err(|error| Error::usage(error).context(format_args!("{name}: invalid JSON")))?
    } else {
        // No excerpt: this is where people keep passwords.
        Document::parse(&name, text).map(Document::into_data).map_err(|mut error| {
            let place = error.place.take().map_or(name.clone(), |place| place.to_string());
            error.context(place)
        })?
    };
    match document {
        Data::Object(values) => Ok(values),
        _ => Err(Error::usage("expected a mapping of names to values").context(name)),
    }
}

/// `--param-bind` entries that agree with each other and with the parameters.
#[derive(Default)]
pub struct Bindings(Vec<Binding>);

pub struct Binding {
    entry: String,
    pub target: Vec<String>,
    pub source: Vec<String>,
}

impl Binding {
    /// Whether its source is `@lab.KEY`, or inside that.
    pub fn reads_lab(&self, key: &str) -> bool {
        self.source.len() > 1 && self.source[..2] == [LAB, key]
    }
}

impl Bindings {
    pub fn add(&mut self, entry: &str, params: &Map) -> Result<()> {
        let invalid = |why: &str| invalid_binding(entry, why);
        let paths = entry.split_once('=').and_then(|(target, source)| {
            Some((path(target)?, path(source.trim().strip_prefix('@')?)?))
        });
        let (target, source) = paths.ok_or_else(|| invalid("expected target.path=@source.path"))?;
        if target.len() > MAX_TARGET_DEPTH {
            return Err(invalid(&format!("its target has more than {MAX_TARGET_DEPTH} parts")));
        }
        if target[0] == LAB {
            return Err(invalid(RESERVED));
        }
        let overlaps = |other: &&Binding| other.target.iter().zip(&target).all(|(a, b)| a == b);
        if let Some(other) = self.0.iter().find(overlaps) {
            return Err(invalid(&format!("its target overlaps that of {:?}", other.entry)));
        }
        if is_taken(params, &target) {
            return Err(invalid("its target conflicts with a parameter that is set already"));
        }
        self.0.push(Binding { entry: entry.to_owned(), target, source });
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Binding> {
        self.0.iter()
    }

    /// Applies the bindings that are `wanted`, where `lab` has the fields of `@lab`. Every source is
    /// read before any target is written, so one binding cannot read another.
    pub fn apply(
        &self,
        params: &mut Map,
        lab: &Map,
        wanted: impl Fn(&Binding) -> bool,
    ) -> Result<()> {
        let mut values = Vec::new();
        for binding in self.iter().filter(|binding| wanted(binding)) {
            let value = match &binding.source[..] {
                [first, keys @ ..] if first == LAB => find(lab, keys),
                keys => find(params, keys),
            };
            values.push((
                binding,
                value
                    .ok_or_else(|| invalid_binding(&binding.entry, "its source does not exist"))?,
            ));
        }
        for (binding, value) in values {
            let start = params.entry(&binding.target[0]).or_insert(Data::Null);
            *binding.target[1..].iter().fold(start, |slot, key| &mut slot[key]) = value;
        }
        Ok(())
    }
}

fn find(map: &Map, keys: &[String]) -> Option<Data> {
    let [first, rest @ ..] = keys else { return Some(map.clone().into()) };
    rest.iter().try_fold(map.get(first)?, |value, key| value.get(key)).cloned()
}

fn invalid_binding(entry: &str, why: &str) -> Error {
    Error::usage(format_args!("invalid --param-bind {entry:?}: {why}"))
}

fn path(text: &str) -> Option<Vec<String>> {
    text.trim()
        .split('.')
        .map(|segment| text::is_name(segment).then(|| segment.to_owned()))
        .collect()
}

/// Whether writing at `path` would replace a value.
fn is_taken(params: &Map, path: &[String]) -> bool {
    match params.get(&path[0]) {
        None => false,
        Some(Data::Object(inner)) if path.len() > 1 => is_taken(inner, &path[1..]),
        Some(_) => true,
    }
}
