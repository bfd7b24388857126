//! YAML as [`Data`]: one document, unique keys, `<<` merges applied, aliases bounded.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::{Data, Map};

/// How many bytes of values aliases may add to what the text itself spells out.
const MAX_EXPANSION: usize = 64 * crate::limits::MIB;

/// The error names the line and the cause.
pub fn parse(text: &str) -> Result<Data, serde_yaml::Error> {
    // The library scans a whole document before it checks the depth, in time that grows with the
    // square of the depth. So where brackets pile up, it is first shown the text up to there.
    let (mut depth, mut suspicious) = (0_usize, 2048);
    for (offset, byte) in text.bytes().enumerate() {
        match byte {
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => continue,
        }
        if depth > suspicious {
            match parse_whole(&text[..offset]) {
                Err(error) if error.to_string().starts_with("recursion limit") => {
                    return Err(error);
                }
                _ => suspicious *= 2,
            }
        }
    }
    parse_whole(text)
}

fn parse_whole(text: &str) -> Result<Data, serde_yaml::Error> {
    let allowance = Cell::new(MAX_EXPANSION + text.len() * size_of::<Data>());
    Node { allowance: &allowance }.deserialize(serde_yaml::Deserializer::from_str(text))
}

/// JSON under the same rule, that no key is repeated. YAML would refuse some of JSON's escapes.
pub fn parse_json(text: &str) -> serde_json::Result<Data> {
    let mut input = serde_json::Deserializer::from_str(text);
    let data = Node { allowance: &Cell::new(usize::MAX) }.deserialize(&mut input)?;
    input.end().map(|()| data)
}

#[derive(Clone, Copy)]
struct Node<'a> {
    allowance: &'a Cell<usize>,
}

impl Node<'_> {
    fn spend<E: de::Error>(self, bytes: usize) -> Result<(), E> {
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
        self.visit_f64(value as f64)
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Data, E> {
        self.visit_f64(value as f64)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<Data, E> {
        if value.is_finite() { Ok(value.into()) } else { Err(E::custom("a number must be finite")) }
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
        while let Some(key) = access.next_key_seed(Key { taken: &map })? {
            self.spend(key.len() + size_of::<String>())?;
            map.insert(key, access.next_value_seed(self)?);
        }
        let merged = match map.shift_remove("<<") {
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

/// A key as written (`200` is a string). Failing from here puts the key's own line in the error.
struct Key<'a> {
    taken: &'a Map,
}

impl<'de> DeserializeSeed<'de> for Key<'_> {
    type Value = String;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for Key<'_> {
    type Value = String;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a plain key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.taken.contains_key(key) {
            return Err(E::custom(format_args!("the key `{key}` is repeated")));
        }
        Ok(key.to_owned())
    }
}
