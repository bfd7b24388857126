//! `T::SCHEMA`: whether a value fits a JSON Schema.

use super::rest::Reply;
use crate::error::Note;
use crate::fql::value::headers::map_headers;
use crate::fql::value::json;
use crate::fql::{Call, Fields, Result, Value};
use crate::schema::Schema;

pub fn holds(call: &Call<'_>) -> Result<bool> {
    Ok(find_misfits(call)?.is_empty())
}

pub fn misfits(call: &Call<'_>) -> Vec<Note> {
    find_misfits(call).unwrap_or_default()
}

fn find_misfits(call: &Call<'_>) -> Result<Vec<Note>> {
    // The schema of a body names no part of a reply, and so would accept it unseen.
    if call.value(0).as_host::<Reply>().is_some() {
        return Err(call.invalid(0, "is a whole reply; give its `.body`"));
    }
    let schema = match call.value(1) {
        Value::String(path) => Schema::load(call.context, path)?,
        schema @ (Value::Object(_) | Value::Bool(_)) => {
            Schema::from_json(call.context, &json::to_string(schema)?)?
        }
        _ => return Err(call.wrong_type(1, "an Object or a file's path")),
    };
    let value = map_headers(call.value(0), &|headers| respell(headers, &schema))?;
    schema.misfits(&json::to_data(&value)?)
}

/// A schema's rule for `Content-Type` would otherwise pass over `content-type`.
fn respell(headers: &Fields, schema: &Schema) -> Fields {
    let mut respelled = Fields::new();
    for (name, value) in headers.iter() {
        let spellings = schema.spellings(name);
        if spellings.is_empty() {
            respelled.insert(name.clone(), value.clone());
        }
        for spelling in spellings {
            respelled.insert(spelling, value.clone());
        }
    }
    respelled
}
