//! The `API::` functions, which give the whole reply whatever its status.

use super::body::{self, Body};
use super::client::{self, RestClient};
use super::reply::Reply;
use super::{multipart, query};
use crate::fql::{Call, Error, Family, Function, Keys, Options, Result, Value};
use crate::net::{form, media};

const BODY_KEYS: [&str; 4] = ["json", "form", "multipart", "body"];
const KEYS: Keys = Keys::new(&["query", "headers", "followRedirects", "timeout"])
    .including(&[&Keys::new(&BODY_KEYS)]);

macro_rules! method {
    ($method:literal, $summary:literal) => {
        Function::new(
            &[concat!("API::", $method)],
            "client, path?, options?",
            |call| send(call, $method),
            $summary,
        )
        .with_options(2, &KEYS)
        .only_in_lab()
    };
}

pub static FAMILY: Family = Family {
    title: "APIs",
    functions: &[
        Function::new(
            &["NET::REST::CLIENT"],
            "config",
            client::create,
            "A client for `API::` and `QUERY`, from a base URL or `{baseUrl, headers, ...}`.",
        )
        .with_options(0, &client::KEYS)
        .with_clauses(&[&query::CLAUSES]),
        method!(
            "GET",
            "The whole reply to a GET, whatever its status. `client` may be a base URL."
        ),
        method!("HEAD", "The reply to a HEAD."),
        method!("POST", "The reply to a POST."),
        method!("PUT", "The reply to a PUT."),
        method!("PATCH", "The reply to a PATCH."),
        method!("DELETE", "The reply to a DELETE."),
        method!("OPTIONS", "The reply to an OPTIONS request."),
    ],
};

fn send(call: &Call<'_>, method: &str) -> Result<Value> {
    let client = match call.value(0) {
        Value::String(base) => &RestClient::new(call, base)?,
        other => other
            .as_host::<RestClient>()
            .ok_or_else(|| call.wrong_type(0, "a NET::REST::CLIENT or a base URL"))?,
    };
    let options = call.options(2, &KEYS)?;
    let mut request = client.request(method, path(call)?, &options)?;
    request.follow_redirects = options.boolean("followRedirects")?.unwrap_or(true);
    request.timeout = client::timeout(&options, client.timeout)?;
    if let Some(body) = chosen_body(call, &options)? {
        // A client's `Content-Type: application/json` is meant for its other requests.
        if !options.value("form").is_none() && !has_own_content_type(&options)? {
            request = request.header("Content-Type", form::CONTENT_TYPE);
        }
        body.put_in(&mut request);
    }
    Ok(Value::host(Reply::new(client.send(request)?)))
}

/// NONE is refused: it is what a missing `Location` header gives.
fn path<'a>(call: &Call<'a>) -> Result<&'a str> {
    match call.arguments.get(1) {
        None => Ok(""),
        Some(Value::String(path)) => Ok(path),
        Some(Value::Object(_)) => Err(call
            .wrong_type(1, "a String")
            .note("the options come after the path, which is \"\" for the base URL itself")),
        Some(_) => Err(call.wrong_type(1, "a String")),
    }
}

fn has_own_content_type(options: &Options) -> Result<bool> {
    Ok(options.pairs("headers")?.iter().any(|(name, _)| name.eq_ignore_ascii_case("content-type")))
}

fn chosen_body(call: &Call<'_>, options: &Options) -> Result<Option<Body>> {
    let mut given = BODY_KEYS.iter().filter_map(|&key| {
        // NONE is a value in JSON.
        let value = options.given(key).filter(|value| key == "json" || !value.is_none())?;
        Some((key, value))
    });
    let Some((key, value)) = given.next() else { return Ok(None) };
    if let Some((other, _)) = given.next() {
        let detail = format_args!("{} takes one body, and got `{key}` and `{other}`", call.name);
        return Err(Error::invalid_argument(detail));
    }
    Ok(Some(match (key, &value) {
        ("json", _) => Body::json(&value)?,
        ("form", _) => Body::form(&value)?,
        ("multipart", _) => multipart::encode(&value, call.context)?,
        (_, Value::String(_)) => Body::raw(&value, media::PLAIN_TEXT)?,
        (_, Value::Binary(_)) => Body::raw(&value, body::BYTES)?,
        _ => {
            let (name, actual) = (call.name, value.describe());
            let detail = format_args!("`body` of {name} must be a String or Binary, got {actual}");
            return Err(Error::invalid_argument(detail).note("to send it as JSON, name it `json`"));
        }
    }))
}
