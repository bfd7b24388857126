//! YAML as [`Data`]: one document, unique keys, `<<` merges applied, aliases bounded.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::fmt;

use serde::de::{self, Deserialize, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::yaml_events::{YamlEvent, for_each_yaml_event};
use super::{Data, Map, number};
use crate::limits::{self, MIB};

/// How many bytes of values aliases may add to what the text itself spells out.
const MAX_EXPANSION: usize = 64 * MIB;
/// `serde_yaml`'s own limit.
const MAX_DEPTH: usize = 128;
const TOO_DEEP: &str = "nested past the limit of 128 levels";
/// About what `serde_yaml` and the tree hold for each node.
const NODE_SIZE: usize = 200;

#[derive(Debug)]
pub struct Error {
    pub message: String,
    /// The byte at fault.
    pub offset: Option<usize>,
}

pub fn parse(text: &str) -> Result<Data, Error> {
    if needs_survey(text) {
        survey(text)?;
    }
    let huge = HugeNumbers::default();
    let read = || {
        let allowance = Cell::new(MAX_EXPANSION + text.len() * size_of::<Data>());
        huge.node.set(0);
        let document = serde_yaml::Deserializer::from_str(text);
        Node { allowance: &allowance, huge: &huge, is_yaml: true }.deserialize(document)
    };
    let mut document = read();
    if !huge.nodes.borrow().is_empty() {
        document = read();
    }
    document.map_err(|error| {
        let message = (error.to_string().replace("recursion limit exceeded", TOO_DEEP))
            .replace("repetition limit exceeded", "aliases expand past the limit");
        match error.location() {
            Some(at) => {
                let position = format!(" at line {} column {}", at.line(), at.column());
                Error { message: message.replacen(&position, "", 1), offset: Some(at.index()) }
            }
            None => survey(text).err().unwrap_or(Error { message, offset: None }),
        }
    })
}

/// An ordinary suite is too small to do harm, and is read only once.
fn needs_survey(text: &str) -> bool {
    let bytes = text.as_bytes();
    let starts_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
    let could_be_anchor = |at: &usize| bytes.get(at + 1).is_some_and(starts_name);
    bytes.len() > MIB / 16
        || memchr::memchr2_iter(b'[', b'{', bytes).nth(512).is_some()
        || memchr::memchr_iter(b'&', bytes).filter(could_be_anchor).nth(1).is_some()
}

/// Refuses what `serde_yaml` would mishandle. It loads a whole document unchecked, in time that
/// grows with the square of the depth, and after a repeated anchor it gives aliases wrong values.
/// This is the same parser, event by event. Syntax errors are left for `serde_yaml` to word.
fn survey(text: &str) -> Result<(), Error> {
    let (mut size, mut depth, mut documents, mut anchors) = (0, 0, 0, HashSet::new());
    for_each_yaml_event(text, |event, offset, anchor| {
        size += NODE_SIZE;
        documents += usize::from(event == YamlEvent::Document);
        depth =
            depth + usize::from(event == YamlEvent::Open) - usize::from(event == YamlEvent::Close);
        let message = if let Err(halt) = limits::check().and_then(|()| limits::reserve(size)) {
            &halt.to_string()
        } else if documents > 1 {
            "a file holds one document, and a second one starts here"
        } else if depth > MAX_DEPTH {
            TOO_DEEP
        } else if anchor.is_some_and(|name| !anchors.insert(name.to_owned())) {
            "this anchor is defined already; give it another name"
        } else {
            return Ok(());
        };
        Err(Error { message: message.to_owned(), offset: Some(offset) })
    })
}

/// JSON under the same rule, that no key is repeated. YAML would refuse some of JSON's escapes.
pub fn parse_json(text: &str) -> serde_json::Result<Data> {
    let mut input = serde_json::Deserializer::from_str(text);
    let (allowance, huge) = (&Cell::new(usize::MAX), &HugeNumbers::default());
    let data = Node { allowance, huge, is_yaml: false }.deserialize(&mut input)?;
    input.end().map(|()| data)
}

#[derive(Clone, Copy)]
struct Node<'a> {
    allowance: &'a Cell<usize>,
    huge: &'a HugeNumbers,
    is_yaml: bool,
}

/// `serde_yaml` rounds an integer beyond 128 bits to a float. A first reading notes which nodes
/// could be such integers, and a second one takes those as text.
#[derive(Default)]
struct HugeNumbers {
    /// How many nodes this reading has come to.
    node: Cell<usize>,
    nodes: RefCell<HashSet<usize>>,
}

fn parse_number<E: de::Error>(text: &str) -> Result<Data, E> {
    number::parse(text).ok_or_else(|| E::custom(number::NOT_FINITE))
}

impl Node<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        limits::check().map_err(E::custom)?;
        let left = self.allowance.get().checked_sub(bytes);
        self.allowance
            .set(left.ok_or_else(|| E::custom("aliases expand past the limit of 64 MiB"))?);
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Data;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Data, D::Error> {
        self.spend(size_of::<Data>())?;
        self.huge.node.update(|node| node + 1);
        if self.huge.nodes.borrow().contains(&self.huge.node.get()) {
            return parse_number(&String::deserialize(deserializer)?);
        }
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Data;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a value without a custom tag")
    }

    fn visit_unit<E>(self) -> Result<Data, E> {
        Ok(Data::Null)
    }

    fn visit_none<E>(self) -> Result<Data, E> {
        Ok(Data::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Data, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Data, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Data, E> {
        Ok(value.into())
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<Data, E> {
        parse_number(&value.to_string())
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Data, E> {
        parse_number(&value.to_string())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Data, E> {
        if !value.is_finite() {
            return Err(E::custom(number::NOT_FINITE));
        }
        if value.abs() >= i128::MAX as f64 {
            self.huge.nodes.borrow_mut().insert(self.huge.node.get());
        }
        Ok(value.into())
    }

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Data, E> {
        self.spend(value.len())?;
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Data, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Data::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Data, A::Error> {
        let mut map = Map::new();
        let repeated = |map: &Map, key: &str| {
            map.contains_key(key).then(|| format!("the key `{key}` is repeated"))
        };
        while let Some(key) = access.next_key_seed(Key(|key: &str| repeated(&map, key)))? {
            if !self.is_yaml && map.is_empty() && key == number::VISITOR_KEY {
                return parse_number(&access.next_value::<String>()?);
            }
            self.spend(key.len() + size_of::<String>())?;
            map.insert(key, access.next_value_seed(self)?);
        }
        let merged = match self.is_yaml.then(|| map.shift_remove("<<")).flatten() {
            Some(Data::Array(sources)) => sources,
            source => Vec::from_iter(source),
        };
        for source in merged {
            let Data::Object(source) = source else {
                return Err(de::Error::custom("`<<` takes a mapping or a list of mappings"));
            };
            for (key, value) in source {
                map.entry(key).or_insert(value);
            }
        }
        Ok(Data::Object(map))
    }
}

/// Reads a key as written (`200` is a string), unless the function objects to it. Failing from here
/// puts the key's own position in the error.
pub struct Key<Objection>(pub Objection);

impl<'de, Objection: Fn(&str) -> Option<String>> DeserializeSeed<'de> for Key<Objection> {
    type Value = String;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<Objection: Fn(&str) -> Option<String>> Visitor<'_> for Key<Objection> {
    type Value = String;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a plain key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        (self.0)(key).map_or_else(|| Ok(key.to_owned()), |objection| Err(E::custom(objection)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_survey_sees_a_fault_after_any_valid_yaml() {
        let pieces = [
            "a", "é😀", ": ", ":", "- ", "? ", "\n", "\r\n", "\r", "\n  ", " ", "\t", "[", "]",
            "{", "}", ",", "\"", "'", "\\", "\\u", "\\ud800", "#", "|", ">", "+", "2", "!",
            "!!str ", "!<", "%", "%C3", "*x", "\u{85}", "\u{2028}", "\u{feff}", "\0", "---", "...",
        ];
        let (mut random, mut valid) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..10_000 {
            let noise: String =
                (0..random.usize(..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let start = format!("k: {noise}");
            let _ = (survey(&noise), survey(&start));
            let whole = |second| format!("{start}\nx: &one 1\ny: &{second} 2");
            if parse(&whole("two")).is_ok() {
                valid += 1;
                let text = whole("one");
                assert_eq!(survey(&text).unwrap_err().offset, text.rfind('&'), "{text:?}");
            }
        }
        assert!(valid > 300);
    }
}
