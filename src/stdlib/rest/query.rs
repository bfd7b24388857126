//! `QUERY path IN client`: a request whose reply is a list of matches.

use super::body::{self, Body};
use super::client::{self, RestClient};
use super::reply;
use crate::fql::value::{Headers, Query};
use crate::fql::{Clause, ClauseKeys, Error, Keys, Options, Result, Value};
use crate::net::{Response, form, media};
use crate::stdlib::io::binary;

const DIALECTS: &[&str] = &["", "http"];
const REQUEST_KEYS: Keys = Keys::new(&["method", "query", "headers", "body"]);
pub const SETTING_KEYS: Keys =
    Keys::new(&["timeout", "response", "errorMode", "requestEncoding", "responseEncoding"]);
pub const CLAUSES: [ClauseKeys; 2] = [
    ClauseKeys::new(Clause::QueryWith, DIALECTS, &REQUEST_KEYS),
    ClauseKeys::new(Clause::QueryOptions, DIALECTS, &SETTING_KEYS),
];

#[derive(Clone, Copy, Default)]
enum Encoding {
    #[default]
    Json,
    Text,
    Bytes,
    Form,
}

const ENCODINGS: &[(&str, Encoding)] = &[
    ("json", Encoding::Json),
    ("text", Encoding::Text),
    ("bytes", Encoding::Bytes),
    ("form", Encoding::Form),
];

/// What a client sets for all its queries, and `OPTIONS` for one.
#[derive(Clone, Copy, Default)]
pub struct Settings {
    full_response: bool,
    returns_errors: bool,
    request_encoding: Encoding,
    response_encoding: Encoding,
}

impl Settings {
    pub fn of_client(config: &Options) -> Result<Self> {
        let encoding = config.meaning("encoding", ENCODINGS)?.unwrap_or_default();
        Self { request_encoding: encoding, response_encoding: encoding, ..Self::default() }
            .with(config)
    }

    fn with(self, given: &Options) -> Result<Self> {
        let response = given.meaning("response", &[("body", false), ("full", true)])?;
        let error_mode = given.meaning("errorMode", &[("raise", false), ("response", true)])?;
        let encoding = |name| given.meaning(name, ENCODINGS);
        Ok(Self {
            full_response: response.unwrap_or(self.full_response),
            returns_errors: error_mode.unwrap_or(self.returns_errors),
            request_encoding: encoding("requestEncoding")?.unwrap_or(self.request_encoding),
            response_encoding: encoding("responseEncoding")?.unwrap_or(self.response_encoding),
        })
    }
}

pub fn answer(client: &RestClient, query: &Query) -> Result<Value> {
    match matches(client, query) {
        Ok(matches) => Ok(query.mode.reduce(matches)),
        Err(error) if error.is_catchable() => Err(error.context("HTTP QUERY failed")),
        Err(error) => Err(error),
    }
}

fn matches(client: &RestClient, query: &Query) -> Result<Vec<Value>> {
    let dialect = query.dialect.as_deref().unwrap_or_default();
    if !DIALECTS.contains(&dialect) {
        return Err(Error::script(format_args!("unsupported dialect {dialect:?}; use `http`")));
    }
    let with = Options::new(&query.params, &Clause::QueryWith.owner(dialect), &REQUEST_KEYS)?;
    let options =
        Options::new(&query.options, &Clause::QueryOptions.owner(dialect), &SETTING_KEYS)?;
    let settings = client.query_settings.with(&options)?;

    let (method, body) = (with.string("method")?, with.value("body"));
    let method = match method.as_deref().map(str::trim) {
        None if !body.is_none() => "POST",
        None | Some("") => "GET",
        Some(method) => method,
    };
    let mut request = client.request(method, &query.expression, &with)?;
    request.timeout = client::timeout(&options, client.timeout)?;
    if !body.is_none() {
        encode(&body, settings.request_encoding)?.put_in(&mut request);
    }
    let url = request.url.to_string();
    let mut response = client.send(request)?;

    let ok = reply::is_ok(&response);
    if !ok && !settings.returns_errors {
        let error = Error::script(format_args!("unexpected status {}", response.status_text()));
        return Err(body::with_excerpt(error, &response)
            .note("to check an error reply, add OPTIONS { errorMode: \"response\" }"));
    }
    let body = match decode(&mut response, settings.response_encoding) {
        // An error page often comes from a gateway, which knows nothing of the API's format.
        Err(error) if !ok && error.is_catchable() => body::text_value(&response)?,
        decoded => decoded?,
    };
    if settings.full_response || !ok {
        return Ok(vec![Value::object([
            ("ok", ok.into()),
            ("status", i64::from(response.status).into()),
            // As upstream, a header that repeats is an array here.
            ("headers", Headers::with_lists(&body::group(response.headers()))),
            ("body", body),
            ("url", url.into()),
        ])]);
    }
    Ok(match body {
        Value::Array(items) => items.into_vec(),
        body => vec![body],
    })
}

fn encode(value: &Value, encoding: Encoding) -> Result<Body> {
    match (encoding, value) {
        (Encoding::Bytes, _) | (Encoding::Json, Value::Binary(_)) => Body::raw(value, body::BYTES),
        (Encoding::Json, _) => Body::json(value),
        (Encoding::Text, _) => Body::raw(value, media::PLAIN_TEXT),
        (Encoding::Form, Value::Binary(_)) => Body::raw(value, form::CONTENT_TYPE),
        (Encoding::Form, _) => Body::form(value),
    }
}

fn decode(response: &mut Response, encoding: Encoding) -> Result<Value> {
    const REMEDY: &str = "for a body that is not JSON, add OPTIONS { responseEncoding: \"text\" }";
    match encoding {
        Encoding::Bytes => binary(std::mem::take(&mut response.body)),
        Encoding::Text => body::text_value(response),
        Encoding::Form => Ok(body::group(form::decode(&body::read_text(response))).into()),
        Encoding::Json => body::read_json(response, REMEDY),
    }
}
