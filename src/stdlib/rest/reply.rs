//! The reply that an `API::` function gives. Each part is made when a script first reads it.

use std::cell::OnceCell;

use super::body;
use crate::fql::value::Headers;
use crate::fql::{Error, ErrorKind, Fields, Host, Object, Result, Value};
use crate::net::Response;
use crate::text;

/// The names that are in the reply as data. Its duration would make every snapshot differ.
const DATA_NAMES: [&str; 8] =
    ["status", "ok", "headers", "body", "text", "cookies", "url", "redirects"];

pub struct Reply {
    response: Response,
    headers: OnceCell<Value>,
    body: OnceCell<Value>,
    text: OnceCell<Value>,
    data: OnceCell<Object>,
}

pub fn is_ok(response: &Response) -> bool {
    (200..400).contains(&response.status)
}

impl Reply {
    pub fn new(response: Response) -> Self {
        Self {
            response,
            headers: OnceCell::new(),
            body: OnceCell::new(),
            text: OnceCell::new(),
            data: OnceCell::new(),
        }
    }

    fn part(&self, name: &str) -> Result<Value> {
        let response = &self.response;
        Ok(match name {
            "status" => i64::from(response.status).into(),
            "ok" => is_ok(response).into(),
            "headers" => self.headers.get_or_init(|| headers(response)).clone(),
            "body" => once(&self.body, || read_body(response))?.clone(),
            "text" => once(&self.text, || body::text_value(response))?.clone(),
            "cookies" => Value::object::<String>(
                response.cookies().map(|(name, value)| (name, value.into())),
            ),
            "url" => response.url.to_string().into(),
            "redirects" => response.redirects.iter().map(redirect).collect(),
            "duration" => Value::Duration(response.duration.as_nanos() as i64),
            _ => {
                return Err(unknown_name(
                    "a reply",
                    name,
                    &[&DATA_NAMES[..], &["duration"]].concat(),
                ));
            }
        })
    }

    fn data(&self) -> Result<&Object> {
        once(&self.data, || {
            let mut fields = Fields::new();
            for name in DATA_NAMES {
                let value = match self.part(name) {
                    // A body that is not the JSON that it claims to be must not hide the status.
                    Err(error) if error.is_catchable() => self.part("text")?,
                    value => value?,
                };
                fields.insert(name, value);
            }
            Ok(Object::new(fields))
        })
    }
}

impl Host for Reply {
    fn type_name(&self) -> &'static str {
        "Reply"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(self.data()?.clone().into())
    }

    fn as_object(&self) -> Option<&Object> {
        self.data().ok()
    }

    fn is_data(&self) -> bool {
        true
    }

    fn summary(&self) -> Option<Value> {
        let data = self.data().ok()?;
        Some(Value::object(["status", "body"].map(|name| (name, data.get(name).into()))))
    }

    fn is_failure(&self) -> bool {
        !is_ok(&self.response)
    }

    fn get(&self, key: &Value) -> Result<Value> {
        self.part(&key.to_text()?)
    }
}

fn headers(response: &Response) -> Value {
    Headers::value(Headers::join(response.headers()), "Object")
}

fn once<T>(cell: &OnceCell<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if let Some(made) = cell.get() {
        return Ok(made);
    }
    let made = make()?;
    Ok(cell.get_or_init(|| made))
}

fn read_body(response: &Response) -> Result<Value> {
    if body::is_json(response) {
        body::read_json(response, "its Content-Type says JSON; `.text` is the body as it came")
    } else {
        body::read_text_or_bytes(response)
    }
}

/// A reply on the way to the last one.
struct Redirect(Object);

fn redirect(response: &Response) -> Value {
    let mut fields = Fields::new();
    fields.insert("status", i64::from(response.status).into());
    fields.insert("url", response.url.to_string().into());
    fields.insert("headers", headers(response));
    Value::host(Redirect(Object::new(fields)))
}

impl Host for Redirect {
    fn type_name(&self) -> &'static str {
        "Redirect"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(self.0.clone().into())
    }

    fn as_object(&self) -> Option<&Object> {
        Some(&self.0)
    }

    fn is_data(&self) -> bool {
        true
    }

    fn summary(&self) -> Option<Value> {
        self.to_plain().ok()
    }

    fn get(&self, key: &Value) -> Result<Value> {
        let name = key.to_text()?;
        let unknown = || unknown_name("a redirect", &name, &["status", "url", "headers"]);
        self.0.get(&name).ok_or_else(unknown)
    }
}

/// It is a slip like a misspelt function, so `?` does not hide it.
fn unknown_name(owner: &str, name: &str, names: &[&str]) -> Error {
    Error::new(ErrorKind::Compile, format_args!("{owner} has no `{}`", text::abbreviate(name, 80)))
        .suggest(text::nearest(name, names.iter().copied()))
        .note(format!("it has: {}", names.join(", ")))
}
