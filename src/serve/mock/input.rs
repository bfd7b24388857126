//! A request as templates see it: `.Method`, `.Path`, `.Query`, `.Headers` and `.Body`.

use std::collections::BTreeMap;
use std::sync::Arc;

use gotmpl::Value;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Refusal;
use crate::data::Data;
use crate::net;
use crate::net::header::{capitalize, essence, is_json, parameter};
use crate::net::multipart::{self, Part};
use crate::serve::exchange::Request;
use crate::serve::template::{Fields, from_data};

/// Builds only the fields in `reads`. Fails if the body claims to be JSON and is not.
pub fn context(
    request: &Request<'_>,
    parameters: &[(&str, String)],
    payload: Payload<'_>,
    reads: &Fields,
) -> serde_json::Result<Value> {
    let mut fields = BTreeMap::<Arc<str>, Value>::new();
    let mut add = |name: &str, build: &dyn Fn() -> Value| {
        if reads.includes(name) {
            fields.insert(name.into(), build());
        }
    };
    add("Method", &|| request.method.into());
    add("Path", &|| dictionary(parameters.iter().map(|(name, value)| (*name, &**value))));
    add("Query", &|| lists(grouped(net::form::decode(request.query))));
    add("Headers", &|| lists(grouped(headers(request))));
    if reads.includes("Body") {
        fields.insert("Body".into(), from_data(&payload.decode()?));
    } else {
        payload.check()?;
    }
    Ok(fields.into())
}

fn dictionary(entries: impl Iterator<Item = (impl Into<Arc<str>>, impl Into<Value>)>) -> Value {
    Value::Map(Arc::new(entries.map(|(key, value)| (key.into(), value.into())).collect()))
}

fn lists(groups: BTreeMap<String, Vec<String>>) -> Value {
    let list = |items: Vec<String>| Value::List(items.into_iter().map(Value::from).collect());
    dictionary(groups.into_iter().map(|(name, items)| (name, list(items))))
}

pub fn grouped<T>(pairs: impl Iterator<Item = (String, T)>) -> BTreeMap<String, Vec<T>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    pairs.for_each(|(name, value)| groups.entry(name).or_default().push(value));
    groups
}

pub fn headers(request: &Request<'_>) -> impl Iterator<Item = (String, String)> {
    request.headers.iter().map(|&(name, value)| (capitalize(name), value.to_owned()))
}

/// A body, by the way that it is to be read.
#[derive(Clone, Copy)]
pub enum Payload<'a> {
    Empty,
    Json(&'a [u8]),
    Form(&'a [u8]),
    Multipart(&'a [u8], &'a str),
    /// JSON if it parses, and text if not.
    Other(&'a [u8]),
}

impl<'a> Payload<'a> {
    pub fn of(content_type: Option<&'a str>, body: &'a [u8]) -> Self {
        let body = body.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(body);
        if body.trim_ascii().is_empty() {
            return Self::Empty;
        }
        let content_type = content_type.unwrap_or_default();
        let kind = essence(content_type);
        let is_form = kind == "application/x-www-form-urlencoded";
        // curl and others label whatever they are given as a form.
        let opens_json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
        if is_json(&kind) || (opens_json && (is_form || kind.is_empty())) {
            Self::Json(body)
        } else if is_form {
            Self::Form(body)
        } else if kind == "multipart/form-data"
            && let Some(mark) = parameter(content_type, "boundary")
        {
            Self::Multipart(body, mark)
        } else {
            Self::Other(body)
        }
    }

    pub fn check(self) -> serde_json::Result<()> {
        match self {
            Self::Json(body) => serde_json::from_slice::<IgnoredAny>(body).map(drop),
            _ => Ok(()),
        }
    }

    pub fn decode(self) -> serde_json::Result<Data> {
        Ok(match self {
            Self::Empty => Data::Null,
            Self::Json(body) => serde_json::from_slice(body)?,
            Self::Form(body) => form(
                net::form::decode(&String::from_utf8_lossy(body))
                    .map(|(name, value)| (name, value.into())),
            ),
            Self::Multipart(body, boundary) => {
                form(multipart::split(body, boundary.as_bytes()).0.into_iter().filter_map(field))
            }
            Self::Other(body) => serde_json::from_slice(body)
                .unwrap_or_else(|_| String::from_utf8_lossy(body).into()),
        })
    }
}

pub fn invalid_json(cause: serde_json::Error) -> Refusal {
    (400, format!("the request body is not valid JSON: {cause}"))
}

/// A field that is sent once is its value; one that is repeated is a list.
pub fn form(fields: impl Iterator<Item = (String, Data)>) -> Data {
    let single = |mut all: Vec<Data>| if all.len() == 1 { all.remove(0) } else { all.into() };
    grouped(fields).into_iter().map(|(name, values)| (name, single(values))).collect()
}

fn field(Part { head, content }: Part<'_>) -> Option<(String, Data)> {
    let head = String::from_utf8_lossy(head);
    let header = |name: &str| {
        let mut lines = head.lines().filter_map(|line| line.split_once(':'));
        lines.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    };
    let disposition = header("Content-Disposition")?;
    let value = match parameter(disposition, "filename") {
        Some(name) => {
            json!({"filename": name, "contentType": header("Content-Type"), "size": content.len()})
        }
        None => String::from_utf8_lossy(content).into(),
    };
    Some((parameter(disposition, "name")?.to_owned(), value))
}
