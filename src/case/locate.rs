//! Positions in a YAML file. They are worked out only when something has gone wrong, so that a
//! passing suite pays nothing for them.

use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::data::yaml;
use crate::error::{Error, Place};

const FOUND: &str = "the node was found";

/// A YAML error, with its position beside the message.
pub fn syntax_problem(file: &str, yaml: &str, error: &yaml::Error) -> Error {
    let place = error.offset.map(|offset| Place::new(file, yaml, offset..offset));
    Error::usage(format_args!("invalid YAML: {}", error.message)).in_place(place)
}

/// The bytes of the last key of `path`, or of the nearest key above it that is written. A step
/// into a list is the item's number, from 0.
pub fn key(yaml: &str, path: &[&str]) -> Option<Range<usize>> {
    let name = path.last()?;
    match (Seek { wants_key: true, ..Seek::value(path) }).offset(yaml) {
        Some(start) => Some(start..start + name.len()),
        None => key(yaml, &path[..path.len() - 1]),
    }
}

/// Where `span` of `script` is written, given that the script is the string at `path`.
///
/// YAML indents, folds and escapes a string, but keeps its visible characters in order.
pub fn inside(yaml: &str, path: &[&str], script: &str, span: Range<usize>) -> Option<Range<usize>> {
    let visible_before = |offset| {
        let before = &script[..script.floor_char_boundary(offset)];
        before.chars().filter(|c| !c.is_ascii_whitespace()).count()
    };
    let scalar = Seek::value(path).offset(yaml)?;
    let written = |index| visible_characters(yaml, scalar).nth(index);
    let (first, end) = (visible_before(span.start), visible_before(span.end));
    if first == visible_before(script.len()) {
        return written(first.checked_sub(1)?).map(|last| last.end..last.end);
    }
    Some(written(first)?.start..written(end.max(first + 1) - 1)?.end)
}

/// The bytes that spell each visible character of the scalar at `start`, and on past its end.
fn visible_characters(yaml: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let mut rest = yaml.get(start..).unwrap_or("");
    while rest.starts_with(['&', '!']) {
        rest = rest.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
    }
    let style = rest.chars().next();
    rest = match style {
        Some('|' | '>') => rest.split_once('\n').map_or("", |(_, body)| body),
        Some('"' | '\'') => &rest[1..],
        _ => rest,
    };
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            let (length, is_visible) = match (style, first, rest.as_bytes().get(1)) {
                (Some('\''), '\'', _) => (2, true),
                (Some('"'), '\\', Some(b'x')) => (4, true),
                (Some('"'), '\\', Some(b'u')) => (6, true),
                (Some('"'), '\\', Some(b'U')) => (10, true),
                (Some('"'), '\\', Some(next)) => (2, !b"ntrf \t\r\n".contains(next)),
                _ => (first.len_utf8(), !first.is_ascii_whitespace()),
            };
            let start = yaml.len() - rest.len();
            rest = rest.get(length..)?;
            if is_visible {
                return Some(start..start + length);
            }
        }
    })
}

/// Reads the document again and fails at one node, because only an error carries a position.
#[derive(Clone, Copy)]
struct Seek<'a> {
    path: &'a [&'a str],
    wants_key: bool,
    follows_merges: bool,
}

impl<'a> Seek<'a> {
    fn value(path: &'a [&'a str]) -> Self {
        Self { path, wants_key: false, follows_merges: false }
    }

    fn offset(self, yaml: &str) -> Option<usize> {
        // A key that is written out wins over a merged one, wherever the `<<` stands.
        [false, true].into_iter().find_map(|follows_merges| {
            let document = serde_yaml::Deserializer::from_str(yaml);
            let error = Self { follows_merges, ..self }.deserialize(document).err()?;
            error.location().filter(|_| error.to_string().contains(FOUND)).map(|at| at.index())
        })
    }
}

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.path.is_empty() { FOUND } else { "a mapping" })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let [name, path @ ..] = self.path else { return Err(de::Error::custom(FOUND)) };
        let stop_at = (self.wants_key && path.is_empty()).then_some(*name);
        let objection = |key: &str| (stop_at == Some(key)).then(|| FOUND.to_owned());
        while let Some(key) = access.next_key_seed(yaml::Key(objection))? {
            if key == *name {
                access.next_value_seed(Self { path, ..self })?;
            } else if key == "<<" && self.follows_merges {
                access.next_value_seed(self)?;
            } else {
                access.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<(), A::Error> {
        let [number, path @ ..] = self.path else { return Err(de::Error::custom(FOUND)) };
        let number = number.parse().map_err(|_| de::Error::custom("a list has no keys"))?;
        for _ in 0_usize..number {
            access.next_element::<IgnoredAny>()?;
        }
        access.next_element_seed(Self { path, ..self })?;
        while access.next_element::<IgnoredAny>()?.is_some() {}
        Ok(())
    }
}
