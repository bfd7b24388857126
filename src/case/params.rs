//! The user's parameters: values from flags and files, and bindings between them.

use std::path::Path;

use crate::data::yaml::Document;
use crate::data::{self, Data, Map};
use crate::text;

/// The parameter that holds Lab's own values.
pub const LAB: &str = "lab";
pub const RESERVED: &str = "the parameter name `lab` is reserved";
/// Parameters are copied and freed by recursion.
const MAX_TARGET_DEPTH: usize = 100;

/// JSON if it parses, and else plain text, because a shell removes the quotes around a string.
/// The error leaves the value out: it may be a token.
pub fn parse_value(text: &str) -> Result<Data, String> {
    match data::from_json(text.as_bytes()) {
        Ok(value) => Ok(value),
        Err(error) if text.trim_start().starts_with(['{', '[', '"']) => {
            Err(format!("the value is not valid JSON: {error}"))
        }
        Err(_) => Ok(text.into()),
    }
}

/// The mapping in a JSON or YAML file.
pub fn read_file(name: &str) -> Result<Map, String> {
    let text = text::read_file(Path::new(name)).map_err(|error| format!("{name}: {error}"))?;
    let document = if name.to_ascii_lowercase().ends_with(".json") {
        data::from_json_file(&text).map_err(|error| format!("{name}: invalid JSON: {error}"))?
    } else {
        // No excerpt: this is where people keep passwords.
        Document::parse(name, text).map(Document::into_data).map_err(|error| {
            let place = error.place.as_ref().map_or(name.to_owned(), |place| place.to_string());
            format!("{place}: {error}")
        })?
    };
    match document {
        Data::Object(values) => Ok(values),
        _ => Err(format!("{name}: expected a mapping of names to values")),
    }
}

/// `--param-bind` entries that agree with each other and with the parameters.
pub struct Bindings<'a>(Vec<Binding<'a>>);

struct Binding<'a> {
    entry: &'a str,
    target: Vec<&'a str>,
    source: Vec<&'a str>,
}

impl<'a> Bindings<'a> {
    pub fn parse(entries: &[&'a str], params: &Map) -> Result<Self, String> {
        let mut bindings: Vec<Binding<'a>> = Vec::new();
        for &entry in entries {
            let invalid = |why: &str| invalid_binding(entry, why);
            let paths = entry.split_once('=').and_then(|(target, source)| {
                Some((path(target)?, path(source.trim().strip_prefix('@')?)?))
            });
            let (target, source) =
                paths.ok_or_else(|| invalid("expected target.path=@source.path"))?;
            if target.len() > MAX_TARGET_DEPTH {
                return Err(invalid(&format!("its target has more than {MAX_TARGET_DEPTH} parts")));
            }
            if target[0] == LAB {
                return Err(invalid(RESERVED));
            }
            let overlaps =
                |other: &&Binding<'_>| other.target.iter().zip(&target).all(|(a, b)| a == b);
            if let Some(other) = bindings.iter().find(overlaps) {
                return Err(invalid(&format!("its target overlaps that of {:?}", other.entry)));
            }
            if is_taken(params, &target) {
                return Err(invalid("its target conflicts with a parameter that is set already"));
            }
            bindings.push(Binding { entry, target, source });
        }
        Ok(Self(bindings))
    }

    /// Every source is read before any target is written, so one binding cannot read another.
    pub fn apply(&self, params: &mut Map) -> Result<(), String> {
        let values = self.0.iter().map(|binding| {
            let start = params.get(binding.source[0]);
            let value = binding.source[1..].iter().fold(start, |value, key| value?.get(key));
            value
                .cloned()
                .ok_or_else(|| invalid_binding(binding.entry, "its source does not exist"))
        });
        for (binding, value) in self.0.iter().zip(values.collect::<Result<Vec<_>, _>>()?) {
            let start = params.entry(binding.target[0]).or_insert(Data::Null);
            *binding.target[1..].iter().fold(start, |slot, key| &mut slot[key]) = value;
        }
        Ok(())
    }
}

fn invalid_binding(entry: &str, why: &str) -> String {
    format!("invalid --param-bind {entry:?}: {why}")
}

fn path(text: &str) -> Option<Vec<&str>> {
    text.trim().split('.').map(|segment| text::is_name(segment).then_some(segment)).collect()
}

/// Whether writing at `path` would replace a value.
fn is_taken(params: &Map, path: &[&str]) -> bool {
    match params.get(path[0]) {
        None => false,
        Some(Data::Object(inner)) if path.len() > 1 => is_taken(inner, &path[1..]),
        Some(_) => true,
    }
}
