//! `IO::FS` and `IO::NET::HTTP`: files under the file policy, and requests under the HTTP policy.

use crate::fql::value::json;
use crate::fql::{Call, Error, Family, Function, Keys, Options, Result, Value};
use crate::limits;
use crate::net::{Client, Request, Url};
use crate::sandbox::{Sandbox, WriteMode};

const WRITE_KEYS: Keys = Keys::new(&["mode"]);
const REQUEST_KEYS: Keys = Keys::new(&["url", "headers", "body"]);
const REQUEST_KEYS_WITH_METHOD: Keys = Keys::new(&["method"]).including(&[&REQUEST_KEYS]);

pub static FAMILY: Family = Family {
    title: "Files and HTTP",
    functions: &[
        Function::new(&["IO::FS::READ"], "path", read, "The content of a file, as Binary."),
        Function::new(
            &["IO::FS::WRITE"],
            "path, data, options?",
            write,
            "Writes Binary data to a file; `options.mode` is `w`, `a`, `wx` or `ax`.",
        )
        .with_options(2, &WRITE_KEYS),
        Function::new(
            &["IO::NET::HTTP::GET"],
            "request",
            get,
            "The body, whatever the status, of a GET of a URL or of `{url, headers, body}`.",
        )
        .with_options(0, &REQUEST_KEYS),
        Function::new(
            &["IO::NET::HTTP::POST"],
            "request",
            |call| send_object(call, "POST"),
            "The body of the reply to a POST of `{url, headers, body}`.",
        )
        .with_options(0, &REQUEST_KEYS),
        Function::new(
            &["IO::NET::HTTP::PUT"],
            "request",
            |call| send_object(call, "PUT"),
            "The body of the reply to a PUT of `{url, headers, body}`.",
        )
        .with_options(0, &REQUEST_KEYS),
        Function::new(
            &["IO::NET::HTTP::DELETE"],
            "request",
            |call| send_object(call, "DELETE"),
            "The body of the reply to a DELETE of `{url, headers, body}`.",
        )
        .with_options(0, &REQUEST_KEYS),
        Function::new(
            &["IO::NET::HTTP::DO"],
            "request",
            send_with_own_method,
            "The body of the reply to `{method, url, headers, body}`.",
        )
        .with_options(0, &REQUEST_KEYS_WITH_METHOD),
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
        Some(_) => {
            match &*call.options(2, &WRITE_KEYS)?.value("mode").to_text()?.to_ascii_lowercase() {
                mode @ ("w" | "a" | "wx" | "xw" | "ax" | "xa") => {
                    WriteMode { append: mode.contains('a'), exclusive: mode.contains('x') }
                }
                _ => return Err(call.invalid(2, "must have a `mode` of w, a, wx or ax")),
            }
        }
    };
    crate::journal::note_unlisted_effect();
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
    call.object(0)?;
    let options = call.options(0, &REQUEST_KEYS_WITH_METHOD)?;
    let method = options.string("method")?.unwrap_or_default();
    send_described(call, &options, if method.trim().is_empty() { "GET" } else { method.trim() })
}

fn send_object(call: &Call<'_>, method: &str) -> Result<Value> {
    call.object(0)?;
    send_described(call, &call.options(0, &REQUEST_KEYS)?, method)
}

fn send_described(call: &Call<'_>, options: &Options, method: &str) -> Result<Value> {
    let missing = || Error::script(format_args!("missed argument: .url of {}", call.name));
    let url = options.given("url").ok_or_else(missing)?;
    let mut request = Request::new(method, Url::parse(&url.to_text()?)?);
    request.headers = options.pairs("headers")?;
    let request = match options.given("body") {
        None => request,
        Some(Value::Binary(bytes)) => request.body(&*bytes),
        Some(body) => request.body(json::encode(&body)?).header("Content-Type", "application/json"),
    };
    send(call, request)
}

fn send(call: &Call<'_>, request: Request) -> Result<Value> {
    binary(call.context.service::<Client>()?.send(request)?.body)
}

/// The value holds a copy of the bytes.
pub(super) fn binary(bytes: Vec<u8>) -> Result<Value> {
    limits::reserve(bytes.len())?;
    Ok(bytes.into())
}
