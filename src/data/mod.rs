//! Plain trees that can cross threads: parameters, suites, mock specs, results.

mod difference;
pub mod number;
pub mod yaml;
mod yaml_events;

use std::io::{self, BufReader, Read};

use crate::limits;
pub use difference::{Step, differences};

/// Objects keep their keys in insertion order, and whole numbers stay exact.
pub type Data = serde_json::Value;
pub type Map = serde_json::Map<String, Data>;

/// The parameters of one run: unique names, each with its value as JSON. Every runtime reads or
/// sends that form, so a large result passes from one script to the next without becoming a tree.
pub type Params<'a> = [(&'a str, &'a str)];

/// The fields of a map, each with its value as JSON.
pub fn encode_fields(map: &Map) -> Vec<(String, String)> {
    map.iter().map(|(name, value)| (name.clone(), value.to_string())).collect()
}

pub fn borrow_fields(fields: &[(String, String)]) -> impl Iterator<Item = (&str, &str)> {
    fields.iter().map(|(name, json)| (name.as_str(), json.as_str()))
}

/// Writes a JSON object from values that are JSON already.
pub fn write_object(out: &mut String, fields: &Params<'_>) {
    out.push('{');
    for (index, (name, json)) in fields.iter().enumerate() {
        out.extend([if index == 0 { "" } else { "," }, &Data::from(*name).to_string(), ":", json]);
    }
    out.push('}');
}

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
