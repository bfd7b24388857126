//! A value as the body of a request, and the body of a reply as a value.

use std::borrow::Cow;

use encoding_rs::UTF_8;

use crate::fql::options::pairs;
use crate::fql::value::json;
use crate::fql::{Error, Fields, Result, Value};
use crate::journal::Part;
use crate::net::{Request, Response, form, header};
use crate::stdlib::io::binary;
use crate::{limits, text};

pub const BYTES: &str = "application/octet-stream";
const SHOWN_CHARACTERS: usize = 400;

pub struct Body {
    pub bytes: Vec<u8>,
    pub content_type: ContentType,
    /// What a multipart body was made of.
    pub parts: Vec<Part>,
}

pub enum ContentType {
    /// A `Content-Type` that the script gave wins.
    Default(&'static str),
    /// No server can read the body unless the header names this boundary.
    Multipart { boundary: String },
}

impl Body {
    fn new(bytes: Vec<u8>, content_type: &'static str) -> Self {
        Self { bytes, content_type: ContentType::Default(content_type), parts: Vec::new() }
    }

    pub fn json(value: &Value) -> Result<Self> {
        Ok(Self::new(json::encode(value)?, "application/json"))
    }

    pub fn form(value: &Value) -> Result<Self> {
        let text = form::encode(pairs(value, "a form body")?);
        Ok(Self::new(text.into_bytes(), form::CONTENT_TYPE))
    }

    /// Binary as it is, and any other value's string form.
    pub fn raw(value: &Value, content_type: &'static str) -> Result<Self> {
        Ok(Self::new(bytes_of(value)?, content_type))
    }

    pub fn put_in(self, request: &mut Request) {
        request.body = self.bytes;
        request.parts = self.parts;
        let is_content_type = |name: &str| name.eq_ignore_ascii_case("content-type");
        let given = request.headers.iter_mut().find(|(name, _)| is_content_type(name));
        match (self.content_type, given) {
            (ContentType::Default(_), Some(_)) => {}
            (ContentType::Default(default), None) => {
                request.headers.push(("Content-Type".into(), default.into()));
            }
            (ContentType::Multipart { boundary }, given) => {
                let given = given.map(|(_, value)| header::essence(value));
                let kind = given.as_deref().filter(|kind| kind.starts_with("multipart/"));
                let value =
                    format!("{}; boundary={boundary}", kind.unwrap_or("multipart/form-data"));
                request.headers.retain(|(name, _)| !is_content_type(name));
                request.headers.push(("Content-Type".into(), value));
            }
        }
    }
}

pub fn bytes_of(value: &Value) -> Result<Vec<u8>> {
    match value {
        Value::Binary(bytes) => Ok(bytes.to_vec()),
        _ => Ok(value.to_text()?.as_bytes().to_vec()),
    }
}

/// In the charset that the reply declares, or else in UTF-8.
pub fn read_text(response: &Response) -> Cow<'_, str> {
    response.charset().unwrap_or(UTF_8).decode(&response.body).0
}

pub fn text_value(response: &Response) -> Result<Value> {
    limits::reserve(response.body.len())?;
    Ok(Value::from(&*read_text(response)))
}

/// An empty body is NONE. `remedy` says how to read a body that is not JSON.
pub fn read_json(response: &Response, remedy: &str) -> Result<Value> {
    match read_text(response).trim_ascii() {
        "" => Ok(Value::None),
        text => json::decode(text).map_err(|error| {
            if !error.is_catchable() {
                return error;
            }
            let status = response.status_text();
            let error = Error::script(format_args!("decode response body ({status}): {error}"));
            with_excerpt(error, response).note(remedy)
        }),
    }
}

pub fn is_json(response: &Response) -> bool {
    header::is_json(&header::essence(&response.header("content-type").unwrap_or_default()))
}

/// Text if the reply says so, and else Binary, or NONE if there is no body.
pub fn read_text_or_bytes(response: &Response) -> Result<Value> {
    if response.header("content-type").is_some_and(|kind| header::is_text(&kind)) {
        text_value(response)
    } else if response.body.is_empty() {
        Ok(Value::None)
    } else {
        binary(response.body.clone())
    }
}

pub fn with_excerpt(error: Error, response: &Response) -> Error {
    let body = read_text(response);
    if body.trim_ascii().is_empty() || body.contains('\0') {
        return error;
    }
    error.note(format!("the reply: {}", text::preview(body.as_bytes(), SHOWN_CHARACTERS)))
}

/// Headers or form fields by name. A name that repeats has an array.
pub fn group(pairs: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Fields {
    let mut fields = Fields::new();
    for (name, value) in pairs {
        let (name, value) = (name.as_ref(), Value::from(value.as_ref()));
        match fields.get_mut(name) {
            Some(Value::Array(earlier)) => earlier.modify(|values| values.push(value)),
            Some(first) => *first = vec![first.clone(), value].into(),
            None => fields.insert(name, value),
        }
    }
    fields
}
