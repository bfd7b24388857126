//! Requests, responses and their headers as values.

use crate::fql::value::Headers;
use crate::fql::{Host, Result, Value};
use crate::net::header;
use crate::secrets;

/// A value whose properties and JSON form differ.
pub struct Record {
    pub type_name: &'static str,
    pub properties: Value,
    pub json: Value,
}

impl Host for Record {
    fn type_name(&self) -> &'static str {
        self.type_name
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(self.json.clone())
    }

    fn get(&self, key: &Value) -> Result<Value> {
        self.properties.member(key)
    }
}

/// By names such as `Content-Type`.
pub fn headers<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Value {
    let pairs = pairs.into_iter().map(|(name, value)| {
        secrets::observe(name, value);
        (header::capitalize(name), value)
    });
    Headers::value(Headers::join(pairs), "HTTPHeaders")
}

pub fn response(
    url: &str,
    code: i64,
    status: &str,
    headers: Value,
    body: Vec<u8>,
    milliseconds: f64,
) -> Value {
    let shared = [
        ("headers", headers),
        ("url", url.into()),
        ("status", status.into()),
        ("body", body.into()),
    ];
    let with = |code_key, time_key| {
        let own = [(code_key, code.into()), (time_key, milliseconds.into())];
        Value::object(shared.iter().cloned().chain(own))
    };
    Value::host(Record {
        type_name: "HTTPResponse",
        properties: with("statusCode", "responseTime"),
        json: with("status_code", "response_time"),
    })
}

pub fn request(url: &str, method: &str, headers: Value, body: &str) -> Value {
    Value::object([
        ("url", url.into()),
        ("method", method.into()),
        ("headers", headers),
        ("body", body.as_bytes().to_vec().into()),
    ])
}
