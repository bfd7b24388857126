//! `NET::REST`: a client whose queries are HTTP requests, with status and headers in reach.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs::UTF_8;

use super::io::binary;
use crate::fql::options::pairs;
use crate::fql::value::{Query, json};
use crate::fql::{
    Call, Clause, ClauseKeys, Error, Family, Function, Host, Keys, Options, Result, Value,
};
use crate::net::{Client, Request, Response, Url, form};
use crate::text;

pub static FAMILY: Family = Family {
    title: "REST clients",
    functions: &[Function::new(
        &["NET::REST::CLIENT"],
        "config",
        client,
        "A client for `QUERY path IN client`, from a base URL or `{baseUrl, headers, ...}`.",
    )
    .with_options(0, &CLIENT_KEYS)
    .with_clauses(&[&[
        ClauseKeys::new(Clause::QueryWith, DIALECTS, &REQUEST_KEYS),
        ClauseKeys::new(Clause::QueryOptions, DIALECTS, &SETTING_KEYS),
    ]])],
};

const DIALECTS: &[&str] = &["", "http"];
const CLIENT_KEYS: Keys =
    Keys::new(&["baseUrl", "headers", "encoding"]).including(&[&SETTING_KEYS]);
const REQUEST_KEYS: Keys = Keys::new(&["method", "query", "headers", "body"]);
const SETTING_KEYS: Keys =
    Keys::new(&["timeout", "response", "errorMode", "requestEncoding", "responseEncoding"]);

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
struct Settings {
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
    settings: Settings,
}

fn client(call: &Call<'_>) -> Result<Value> {
    let mut settings = Settings::default();
    let (base, headers) = match call.value(0) {
        Value::String(_) => (call.value(0).clone(), Vec::new()),
        Value::Object(_) => {
            let config = call.options(0, &CLIENT_KEYS)?;
            let encoding = config.meaning("encoding", ENCODINGS)?.unwrap_or_default();
            settings.request_encoding = encoding;
            settings.response_encoding = encoding;
            settings = settings.with(&config)?;
            (config.value("baseUrl"), config.pairs("headers")?)
        }
        _ => return Err(call.wrong_type(0, "a String or an Object")),
    };
    let base = base.as_str().filter(|base| !base.is_empty());
    let base = base.ok_or_else(|| Error::invalid_argument("baseUrl is required, as a String"))?;
    let base = Url::parse(base).ok().filter(|base| !base.host().is_empty());
    let base = base.ok_or_else(|| Error::invalid_argument("baseUrl must be an absolute URL"))?;
    Ok(Value::host(RestClient { client: call.context.service()?, base, headers, settings }))
}

impl Settings {
    fn with(self, given: &Options) -> Result<Self> {
        let response = given.meaning("response", &[("body", false), ("full", true)])?;
        let error_mode = given.meaning("errorMode", &[("raise", false), ("response", true)])?;
        let encoding = |name| given.meaning(name, ENCODINGS);
        Ok(Self {
            timeout: given.duration("timeout")?.or(self.timeout).filter(|limit| !limit.is_zero()),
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
            true => error.context("HTTP QUERY failed"),
            false => error,
        })?;
        Ok(query.mode.reduce(matches))
    }
}

impl RestClient {
    fn run(&self, query: &Query) -> Result<Vec<Value>> {
        let dialect = query.dialect.as_deref().unwrap_or_default();
        if !DIALECTS.contains(&dialect) {
            return Err(Error::script(format_args!("unsupported dialect {dialect:?}; use `http`")));
        }
        let with = Options::new(&query.params, &Clause::QueryWith.owner(dialect), &REQUEST_KEYS)?;
        let options =
            Options::new(&query.options, &Clause::QueryOptions.owner(dialect), &SETTING_KEYS)?;
        let settings = self.settings.with(&options)?;
        let request = self.request(&query.expression, &with, settings)?;
        let url = request.url.clone();
        let mut response = self.client.send(request)?;
        let ok = (200..400).contains(&response.status);
        if !ok && !settings.returns_errors {
            let error = Error::script(format_args!("unexpected status {}", response.status_text()));
            return Err(with_excerpt(error, &response)
                .note("to check an error reply, add OPTIONS { errorMode: \"response\" }"));
        }
        let body = decode(&mut response, settings.response_encoding)?;
        if settings.full_response || !ok {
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

    fn request(&self, path: &str, with: &Options, settings: Settings) -> Result<Request> {
        let (method, body) = (with.string("method")?, with.value("body"));
        let method = match method.as_deref().map(str::trim) {
            None if !body.is_none() => "POST",
            None | Some("") => "GET",
            Some(method) => method,
        };
        let url = with_query(self.base.join(path)?, with.pairs("query")?);
        let mut request = Request::new(method, url);
        request.timeout = settings.timeout;
        request.headers = with.pairs("headers")?;
        let inherited = self.headers.iter().filter(|(name, _)| !request.has_header(name));
        request.headers.extend(inherited.cloned().collect::<Vec<_>>());
        if !body.is_none() {
            let (bytes, content_type) = encode(&body, settings.request_encoding)?;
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
            text => json::decode(text).map_err(|error| {
                if !error.is_catchable() {
                    return error;
                }
                let status = response.status_text();
                let error = Error::script(format_args!("decode response body ({status}): {error}"));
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
