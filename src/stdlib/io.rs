//! `IO::FS` and `IO::NET::HTTP`: files under the file policy, and requests under the HTTP policy.

use crate::fql::value::json;
use crate::fql::{Call, Error, Family, Function, Object, Result, Value};
use crate::limits;
use crate::net::{Client, Request, Url};
use crate::sandbox::{Sandbox, WriteMode};

pub static FAMILY: Family = Family {
    title: "Files and HTTP",
    functions: &[
        Function::new(&["IO::FS::READ"], "path", read, "The content of a file, as Binary."),
        Function::new(
            &["IO::FS::WRITE"],
            "path, data, options?",
            write,
            "Writes Binary data to a file; `options.mode` is `w`, `a`, `wx` or `ax`.",
        ),
        Function::new(
            &["IO::NET::HTTP::GET"],
            "request",
            get,
            "The body, whatever the status, of a GET of a URL or of `{url, headers, body}`.",
        ),
        Function::new(
            &["IO::NET::HTTP::POST"],
            "request",
            |call| send_object(call, "POST"),
            "The body of the reply to a POST of `{url, headers, body}`.",
        ),
        Function::new(
            &["IO::NET::HTTP::PUT"],
            "request",
            |call| send_object(call, "PUT"),
            "The body of the reply to a PUT of `{url, headers, body}`.",
        ),
        Function::new(
            &["IO::NET::HTTP::DELETE"],
            "request",
            |call| send_object(call, "DELETE"),
            "The body of the reply to a DELETE of `{url, headers, body}`.",
        ),
        Function::new(
            &["IO::NET::HTTP::DO"],
            "request",
            send_with_own_method,
            "The body of the reply to `{method, url, headers, body}`.",
        ),
    ],
};

fn read(call: &Call<'_>) -> Result<Value> {
    let path = call.string(0)?;
    binary(call.context.service::<Sandbox>()?.read(path)?)
}

fn write(call: &Call<'_>) -> Result<Value> {
    let path = call.string(0)?;
    let Value::Binary(data) = call.value(1) else {
        return Err(call.wrong_type(1, "Binary").note("TO_BINARY(text) converts a String"));
    };
    let mode = match call.optional(2, Call::object)? {
        None => WriteMode::default(),
        Some(options) => match &*field(options, "mode").to_text()?.to_ascii_lowercase() {
            mode @ ("w" | "a" | "wx" | "xw" | "ax" | "xa") => {
                WriteMode { append: mode.contains('a'), exclusive: mode.contains('x') }
            }
            _ => return Err(call.invalid(2, "must have a `mode` of w, a, wx or ax")),
        },
    };
    call.context.service::<Sandbox>()?.write(path, data, mode)?;
    Ok(Value::None)
}

fn get(call: &Call<'_>) -> Result<Value> {
    match call.value(0) {
        Value::String(url) => send(call, Request::get(Url::parse(url)?)),
        Value::Object(_) => send_object(call, "GET"),
        other => Err(Error::invalid_type(format_args!(
            "argument 1 of {} must be a String or an Object, got {}",
            call.name,
            other.describe()
        ))),
    }
}

fn send_with_own_method(call: &Call<'_>) -> Result<Value> {
    let method = field(call.object(0)?, "method");
    let method = if method.is_none() { Default::default() } else { method.to_text()? };
    send_object(call, if method.trim().is_empty() { "GET" } else { method.trim() })
}

fn send_object(call: &Call<'_>, method: &str) -> Result<Value> {
    let fields = call.object(0)?;
    let missing = || Error::run(format_args!("missed argument: .url of {}", call.name));
    let url = fields.get("url").ok_or_else(missing)?;
    let mut request = Request::new(method, Url::parse(&url.to_text()?)?);
    match fields.get("headers") {
        None => {}
        Some(Value::Object(headers)) => {
            for (name, value) in headers.fields().iter() {
                request.headers.push((name.to_string(), value.to_text()?.to_string()));
            }
        }
        Some(other) => {
            let (name, actual) = (call.name, other.type_name());
            let detail = format_args!(".headers of {name} must be an Object, got {actual}");
            return Err(Error::invalid_argument_type(detail));
        }
    }
    let request = match fields.get("body") {
        None => request,
        Some(Value::Binary(bytes)) => request.body(&*bytes),
        Some(body) => request.body(json::encode(&body)?).header("Content-Type", "application/json"),
    };
    send(call, request)
}

fn send(call: &Call<'_>, request: Request) -> Result<Value> {
    binary(call.context.service::<Client>()?.send(request)?.body)
}

pub(super) fn field(object: &Object, name: &str) -> Value {
    object.get(name).unwrap_or_default()
}

/// The value holds a copy of the bytes.
pub(super) fn binary(bytes: Vec<u8>) -> Result<Value> {
    limits::reserve(bytes.len())?;
    Ok(bytes.into())
}
