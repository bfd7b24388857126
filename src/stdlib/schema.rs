//! `T::SCHEMA`: whether a value fits a JSON Schema.

use crate::fql::value::json;
use crate::fql::{Call, Result, Value};
use crate::schema::Schema;

pub fn holds(call: &Call<'_>) -> Result<bool> {
    Ok(find_misfits(call)?.is_empty())
}

pub fn misfits(call: &Call<'_>) -> Vec<String> {
    find_misfits(call).unwrap_or_default()
}

fn find_misfits(call: &Call<'_>) -> Result<Vec<String>> {
    let schema = match call.value(1) {
        Value::String(path) => Schema::load(call.context, path)?,
        schema @ (Value::Object(_) | Value::Bool(_)) => {
            Schema::from_json(call.context, &json::to_string(schema)?)?
        }
        _ => return Err(call.wrong_type(1, "an Object or a file's path")),
    };
    schema.misfits(&json::to_data(call.value(0))?)
}
