//! JSON as [`Data`].

use std::fmt;
use std::io::{self, BufReader, Read};

use serde::de::{self, DeserializeSeed, Deserializer as _, MapAccess, SeqAccess, Visitor};

use super::{Data, Map, number};
use crate::error::{Error, Place, Result};
use crate::limits;

/// Parses JSON, whose tree may be many times its size. Once that outgrows the attempt's budget, the
/// error is an I/O error that holds the [`limits::Halt`].
pub fn from_json(json: &[u8]) -> serde_json::Result<Data> {
    struct Checked<'a>(&'a [u8]);
    impl Read for Checked<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            limits::check().map_err(io::Error::other)?;
            self.0.read(buffer)
        }
    }

    let mut data = if limits::reserve(json.len().saturating_mul(size_of::<Data>())).is_ok() {
        serde_json::from_slice(json)?
    } else {
        serde_json::from_reader(BufReader::new(Checked(json)))?
    };
    number::normalize(&mut data).map_err(serde::de::Error::custom)?;
    Ok(data)
}

/// Parses a file that a user wrote, in which a repeated key is a mistake.
pub fn from_json_file(text: &str) -> serde_json::Result<Data> {
    read_whole(text, UniqueKeys { is_compact: false })
}

/// [`from_json_file`] for a large tree that is kept. Its lists and objects have no spare room.
pub fn from_large_json_file(text: &str) -> serde_json::Result<Data> {
    read_whole(text, UniqueKeys { is_compact: true })
}

fn read_whole(text: &str, reader: UniqueKeys) -> serde_json::Result<Data> {
    let mut input = serde_json::Deserializer::from_str(text);
    let data = reader.deserialize(&mut input)?;
    input.end().map(|()| data)
}

/// [`from_json_file`] for a list, whose items are handed over one by one and never all held.
pub fn for_each_json_item(name: &str, text: &str, visit: impl FnMut(Data)) -> Result<()> {
    let mut input = serde_json::Deserializer::from_str(text);
    input.deserialize_seq(EachItem(visit)).and_then(|()| input.end()).map_err(|error| {
        let lines = text.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        Error::usage(error).context("invalid JSON").in_place(Place::of_data(
            name,
            text,
            offset..offset,
        ))
    })
}

struct EachItem<Visit>(Visit);

impl<'de, Visit: FnMut(Data)> Visitor<'de> for EachItem<Visit> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut access: A) -> Result<(), A::Error> {
        while let Some(item) = access.next_element_seed(UniqueKeys { is_compact: false })? {
            self.0(item);
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
struct UniqueKeys {
    is_compact: bool,
}

impl<'de> DeserializeSeed<'de> for UniqueKeys {
    type Value = Data;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Data, D::Error> {
        limits::check().map_err(de::Error::custom)?;
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Data;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Data, E> {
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

    fn visit_str<E>(self, value: &str) -> Result<Data, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Data, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        if self.is_compact {
            items.shrink_to_fit();
        }
        Ok(Data::Array(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Data, A::Error> {
        let mut map = Map::new();
        while let Some(key) = access.next_key::<String>()? {
            if map.is_empty() && key == number::VISITOR_KEY {
                let parsed = number::parse(&access.next_value::<String>()?);
                return parsed.ok_or_else(|| de::Error::custom(number::NOT_FINITE));
            }
            if map.contains_key(&key) {
                return Err(de::Error::custom(format_args!("the key `{key}` is repeated")));
            }
            map.insert(key, access.next_value_seed(self)?);
        }
        if self.is_compact {
            let mut exact = Map::with_capacity(map.len());
            exact.extend(map);
            map = exact;
        }
        Ok(Data::Object(map))
    }
}
