//! Template values from plain data and to JSON, and the bound on the ones that templates build.

use std::sync::Arc;

use gotmpl::Value;

use super::call::Outcome;
use super::long_numbers;
use crate::data::Data;
use crate::error::Error;

/// Printing, comparing and freeing a value all recurse.
const MAX_DEPTH: usize = 200;

pub fn from_data(data: &Data) -> Value {
    match data {
        Data::Null => Value::Nil,
        Data::Bool(flag) => Value::Bool(*flag),
        Data::Number(number) => (number.as_i64().map(Value::Int))
            .or(number.as_u64().map(Value::Uint))
            .or(number.as_f64().filter(|_| number.is_f64()).map(Value::Float))
            .unwrap_or_else(|| long_numbers::to_value(number)),
        Data::String(text) => text.as_str().into(),
        Data::Array(items) => Value::List(items.iter().map(from_data).collect()),
        Data::Object(entries) => {
            let entries =
                entries.iter().map(|(key, value)| (key.as_str().into(), from_data(value)));
            Value::Map(Arc::new(entries.collect()))
        }
    }
}

/// Keys come out sorted, and a whole float has no fraction, as in Go.
pub fn to_data(value: &Value) -> Data {
    const EXACT: f64 = (1u64 << 53) as f64;
    match value {
        Value::Nil | Value::Function(_) => Data::Null,
        Value::Bool(flag) => (*flag).into(),
        Value::Int(number) => (*number).into(),
        Value::Uint(number) => (*number).into(),
        Value::Float(number) if number.fract() == 0.0 && number.abs() <= EXACT => {
            (*number as i64).into()
        }
        Value::Float(number) => (*number).into(),
        Value::String(text) => {
            long_numbers::find(text).map_or_else(|| (**text).into(), Data::Number)
        }
        Value::List(items) => items.iter().map(to_data).collect(),
        Value::Map(entries) => {
            entries.iter().map(|(key, value)| (&**key, to_data(value))).collect()
        }
    }
}

pub fn to_json(value: &Value) -> String {
    escape_markup(to_data(value).to_string())
}

pub fn write_json_text(text: &str, out: &mut String) {
    if text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\' | b'<' | b'>' | b'&')) {
        out.push_str(&escape_markup(Data::from(text).to_string()));
    } else {
        out.extend(["\"", text, "\""]);
    }
}

/// Go's encoder writes these characters as escapes, so that JSON is safe inside a page.
pub fn escape_markup(json: String) -> String {
    if memchr::memchr3(b'<', b'>', b'&', json.as_bytes()).is_none() {
        return json;
    }
    json.replace('<', "\\u003c").replace('>', "\\u003e").replace('&', "\\u0026")
}

/// Refuses a new list or map that is too deep, or too large once its shared parts are written out.
pub fn bounded(value: impl Into<Value>) -> Outcome {
    fn weigh(value: &Value, depth: usize, total: &mut usize) -> Outcome<()> {
        if depth > MAX_DEPTH {
            return Err(Error::usage(format!(
                "limit exceeded: a value is nested more than {MAX_DEPTH} deep"
            )));
        }
        *total += size_of::<Value>() + value.as_str().map_or(0, str::len);
        super::reserve(*total)?;
        match value {
            Value::List(items) => items.iter().try_for_each(|item| weigh(item, depth + 1, total)),
            Value::Map(entries) => entries.iter().try_for_each(|(key, item)| {
                *total += key.len();
                weigh(item, depth + 1, total)
            }),
            _ => Ok(()),
        }
    }
    let value = value.into();
    weigh(&value, 0, &mut 0).map(|()| value)
}
