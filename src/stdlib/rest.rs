//! `NET::REST`: a client whose queries are HTTP requests, with status and headers in reach.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::UTF_8;

use super::io::{binary, field};
use crate::fql::value::{Query, json};
use crate::fql::{Call, Error, Family, Function, Host, Object, Result, Value};
use crate::net::{Client, Request, Response, Url, form};
use crate::text;

pub static FAMILY: Family = Family {
    title: "REST clients",
    functions: &[Function::new(
        &["NET::REST::CLIENT"],
        "config",
        client,
        "A client for `QUERY path IN client`, from a base URL or `{baseUrl, headers, ...}`.",
    )],
};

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
struct Options {
    timeout: Option<Duration>,
    full_response: bool,
    returns_errors: bool,
    request_encoding: Encoding,
    response_encoding: Encoding,
}

struct RestClient {
    client: Arc<Client>,
    base: Url,
    headers: Vec<(String, String)>,
    options: Options,
}

fn client(call: &Call<'_>) -> Result<Value> {
    let mut options = Options::default();
    let (base, headers) = match call.value(0) {
        Value::String(_) => (call.value(0).clone(), Vec::new()),
        Value::Object(config) => {
            let encoding = choice(config, "encoding", ENCODINGS)?.unwrap_or_default();
            (options.request_encoding, options.response_encoding) = (encoding, encoding);
            options = options.with(config)?;
            (field(config, "baseUrl"), pairs(&field(config, "headers"), "headers")?)
        }
        _ => return Err(call.wrong_type(0, "a String or an Object")),
    };
    let base = base.as_str().filter(|base| !base.is_empty());
    let base = base.ok_or_else(|| Error::invalid_argument("baseUrl is required, as a String"))?;
    let base = Url::parse(base).ok().filter(|base| !base.host().is_empty());
    let base = base.ok_or_else(|| Error::invalid_argument("baseUrl must be an absolute URL"))?;
    Ok(Value::host(RestClient { client: call.context.service()?, base, headers, options }))
}

impl Options {
    fn with(mut self, given: &Object) -> Result<Self> {
        let timeout = field(given, "timeout");
        if !timeout.is_none() {
            self.timeout = Some(timeout.to_wait()?).filter(|timeout| !timeout.is_zero());
        }
        let response = choice(given, "response", &[("body", false), ("full", true)])?;
        let error_mode = choice(given, "errorMode", &[("raise", false), ("response", true)])?;
        let encoding = |name| choice(given, name, ENCODINGS);
        Ok(Self {
            timeout: self.timeout,
            full_response: response.unwrap_or(self.full_response),
            returns_errors: error_mode.unwrap_or(self.returns_errors),
            request_encoding: encoding("requestEncoding")?.unwrap_or(self.request_encoding),
            response_encoding: encoding("responseEncoding")?.unwrap_or(self.response_encoding),
        })
    }
}

impl Host for RestClient {
    fn type_name(&self) -> &'static str {
        "RESTClient"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok("<http.client>".into())
    }

    fn query(&self, query: &Query) -> Result<Value> {
        let matches = self.run(query).map_err(|error| match error.is_catchable() {
            true => (error.notes().iter())
                .fold(Error::run(format_args!("HTTP QUERY failed: {error}")), Error::note),
            false => error,
        })?;
        Ok(query.mode.reduce(matches))
    }
}

impl RestClient {
    fn run(&self, query: &Query) -> Result<Vec<Value>> {
        if let Some(dialect) = query.dialect.as_deref().filter(|name| !matches!(*name, "" | "http"))
        {
            return Err(Error::run(format_args!("unsupported dialect {dialect:?}; use `http`")));
        }
        let options = match object(&query.options, "OPTIONS")? {
            Some(given) => self.options.with(given)?,
            None => self.options,
        };
        let request = self.request(&query.expression, object(&query.params, "WITH")?, options)?;
        let url = request.url.clone();
        let mut response = self.client.send(request)?;
        let ok = (200..400).contains(&response.status);
        if !ok && !options.returns_errors {
            let error = Error::run(format_args!("unexpected status {}", response.status_text()));
            return Err(with_excerpt(error, &response)
                .note("to check an error reply, add OPTIONS { errorMode: \"response\" }"));
        }
        let body = decode(&mut response, options.response_encoding)?;
        if options.full_response || !ok {
            return Ok(vec![Value::object([
                ("ok", ok.into()),
                ("status", i64::from(response.status).into()),
                ("headers", group(response.headers())),
                ("body", body),
                ("url", url.to_string().into()),
            ])]);
        }
        Ok(match body {
            Value::Array(items) => items.into_vec(),
            body => vec![body],
        })
    }

    fn request(&self, path: &str, given: Option<&Object>, options: Options) -> Result<Request> {
        let part = |name| given.map(|given| field(given, name)).unwrap_or_default();
        let (method, body) = (part("method"), part("body"));
        let method = match &method {
            Value::None if body.is_none() => "GET",
            Value::None => "POST",
            Value::String(method) if method.trim().is_empty() => "GET",
            Value::String(method) => method.trim(),
            other => return Err(wrong_type("method", "a String", other)),
        };
        let url = with_query(self.base.join(path)?, pairs(&part("query"), "query")?);
        let mut request = Request::new(method, url);
        request.timeout = options.timeout;
        request.headers = pairs(&part("headers"), "headers")?;
        let inherited = self.headers.iter().filter(|(name, _)| !request.has_header(name));
        request.headers.extend(inherited.cloned().collect::<Vec<_>>());
        if !body.is_none() {
            let (bytes, content_type) = encode(&body, options.request_encoding)?;
            request.body = bytes;
            if !request.has_header("Content-Type") {
                request = request.header("Content-Type", content_type);
            }
        }
        Ok(request)
    }
}

/// Adds to the URL's query, and sorts it by name. What the path had keeps its spelling.
fn with_query(url: Url, added: Vec<(String, String)>) -> Url {
    let added = form::encode(added);
    let written = url.query().unwrap_or_default().split('&');
    let mut pairs: Vec<_> = written.chain(added.split('&')).filter(|p| !p.is_empty()).collect();
    pairs.sort_by_cached_key(|pair| form::unescape(pair.split('=').next().unwrap_or(pair)));
    let query = pairs.join("&");
    url.with_query(Some(&*query).filter(|query| !query.is_empty()))
}

fn encode(body: &Value, encoding: Encoding) -> Result<(Vec<u8>, &'static str)> {
    let raw = || match body {
        Value::Binary(bytes) => Ok(bytes.to_vec()),
        _ => body.to_text().map(|text| text.as_bytes().to_vec()),
    };
    Ok(match encoding {
        Encoding::Json => (json::encode(body)?, "application/json"),
        Encoding::Text => (raw()?, "text/plain; charset=utf-8"),
        Encoding::Bytes => (raw()?, "application/octet-stream"),
        Encoding::Form => {
            let mut pairs = pairs(body, "a form body")?;
            pairs.sort_by(|left, right| left.0.cmp(&right.0));
            (form::encode(pairs).into_bytes(), "application/x-www-form-urlencoded")
        }
    })
}

fn decode(response: &mut Response, encoding: Encoding) -> Result<Value> {
    match encoding {
        Encoding::Bytes => binary(std::mem::take(&mut response.body)),
        Encoding::Text => {
            let charset = response.charset().unwrap_or(UTF_8);
            Ok(Value::from(&*charset.decode(&response.body).0))
        }
        Encoding::Form => Ok(group(form::decode(&UTF_8.decode(&response.body).0))),
        Encoding::Json => match UTF_8.decode(&response.body).0.trim_ascii() {
            "" => Ok(Value::None),
            text => json::decode(text.as_bytes()).map_err(|error| {
                if !error.is_catchable() {
                    return error;
                }
                let status = response.status_text();
                let error = Error::run(format_args!("decode response body ({status}): {error}"));
                with_excerpt(error, response)
                    .note("for a body that is not JSON, add OPTIONS { responseEncoding: \"text\" }")
            }),
        },
    }
}

fn with_excerpt(error: Error, response: &Response) -> Error {
    match text::preview(&response.body, 400) {
        start if start.is_empty() => error,
        start => error.note(format!("the reply: {start}")),
    }
}

/// An object in which a name that repeats has an array.
fn group(pairs: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Value {
    let mut groups = BTreeMap::<crate::fql::Text, Vec<Value>>::new();
    for (name, value) in pairs {
        groups.entry(name.as_ref().into()).or_default().push(value.as_ref().into());
    }
    Value::object(groups.into_iter().map(|(name, mut values)| match values.len() {
        1 => (name, values.remove(0)),
        _ => (name, values.into()),
    }))
}

/// The opposite of [`group`]. NONE is left out.
fn pairs(value: &Value, what: &str) -> Result<Vec<(String, String)>> {
    let Some(object) = object(value, what)? else { return Ok(Vec::new()) };
    let mut pairs = Vec::new();
    for (name, value) in object.fields().iter() {
        let values = match value {
            Value::Array(items) => items.to_vec(),
            Value::Object(_) => {
                let detail = format_args!("{what}: {name}: nested objects are not supported");
                return Err(Error::invalid_argument(detail));
            }
            value => vec![value.clone()],
        };
        for value in values.iter().filter(|value| !value.is_none()) {
            pairs.push((name.to_string(), value.to_text()?.to_string()));
        }
    }
    Ok(pairs)
}

fn object<'a>(value: &'a Value, what: &str) -> Result<Option<&'a Object>> {
    match value {
        Value::None => Ok(None),
        Value::Object(object) => Ok(Some(object)),
        other => Err(wrong_type(what, "an Object", other)),
    }
}

fn choice<T: Copy>(given: &Object, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let value = field(given, name);
    if value.is_none() {
        return Ok(None);
    }
    let word = value.as_str().unwrap_or_default().trim();
    let chosen = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
    chosen.map(|&(_, choice)| Some(choice)).ok_or_else(|| {
        let names = choices.iter().map(|choice| choice.0).collect::<Vec<_>>().join(", ");
        let actual = value.preview();
        Error::invalid_argument(format_args!("unsupported {name} {actual}; use one of {names}"))
    })
}

fn wrong_type(what: &str, expected: &str, actual: &Value) -> Error {
    Error::invalid_type(format_args!("{what} must be {expected}, got {}", actual.type_name()))
}
