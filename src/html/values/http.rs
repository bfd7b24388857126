//! Requests, responses and their headers as values.

use crate::fql::value::Items;
use crate::fql::{Fields, Host, Object, Result, Text, Value};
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

pub struct Headers {
    pairs: Vec<(Text, Text)>,
    /// By names such as `Content-Type`, with repeated values joined.
    joined: Object,
}

impl Headers {
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let pairs: Vec<(Text, Text)> = pairs
            .into_iter()
            .map(|(name, value)| (header::capitalize(name).into(), value.into()))
            .collect();
        let mut joined = Fields::new();
        for (name, value) in &pairs {
            secrets::observe(name, value);
            match joined.get_mut(name) {
                Some(Value::String(earlier)) => earlier.extend([", ", value]),
                _ => joined.insert(name.clone(), value.clone().into()),
            }
        }
        Self { pairs, joined: Object::new(joined) }
    }
}

impl Host for Headers {
    fn type_name(&self) -> &'static str {
        "HTTPHeaders"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(self.joined.clone().into())
    }

    fn as_object(&self) -> Option<&Object> {
        Some(&self.joined)
    }

    fn field(&self, name: &str) -> Option<Value> {
        self.joined.get(&header::capitalize(name))
    }

    fn get(&self, key: &Value) -> Result<Value> {
        let key = header::capitalize(&key.to_text()?);
        let first = self.pairs.iter().find(|(name, _)| *name == key);
        Ok(first.map(|(_, value)| value.clone()).unwrap_or_default().into())
    }

    fn length(&self) -> Result<usize> {
        Ok(self.joined.len())
    }

    fn iterate(&self) -> Result<Items> {
        self.to_plain()?.iterate()
    }
}

pub fn response(url: &str, code: i64, status: &str, headers: Headers, milliseconds: f64) -> Value {
    let shared = [
        ("headers", Value::host(headers)),
        ("url", url.into()),
        ("status", status.into()),
        ("body", Vec::<u8>::new().into()),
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

pub fn request(url: &str, method: &str, headers: Headers, body: &str) -> Value {
    Value::object([
        ("url", url.into()),
        ("method", method.into()),
        ("headers", Value::host(headers)),
        ("body", body.as_bytes().to_vec().into()),
    ])
}
