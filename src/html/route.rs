//! Routes: the replies that a test gives to a page's requests, in place of the network.

use std::time::Duration;

use crate::fql::value::json;
use crate::fql::{Error, Keys, Options, Result, Value};
use crate::net::Url;
use crate::pattern::Glob;

pub const KEYS: Keys = Keys::new(&["status", "headers", "json", "body", "delay", "abort"]);

pub struct Route {
    /// As written.
    pub pattern: String,
    glob: Glob,
    pub delay: Duration,
    /// With none, the request fails.
    pub stub: Option<Stub>,
}

#[derive(Clone)]
pub struct Stub {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Route {
    pub fn new(pattern: &str, delay: Duration, stub: Option<Stub>) -> Result<Self> {
        let glob = Glob::new(pattern).map_err(|reason| {
            Error::invalid_argument(format_args!("the route `{pattern}` is no glob: {reason}"))
        })?;
        if !pattern.starts_with('/') {
            super::address::check_glob_start(pattern)?;
        }
        Ok(Self { pattern: pattern.into(), glob, delay, stub })
    }

    pub fn from_value(pattern: &str, reply: &Value) -> Result<Self> {
        let owner = format!("the route `{pattern}`");
        let invalid = |reason| Error::invalid_argument(format_args!("{owner} {reason}"));
        let options = Options::new(reply, &owner, &KEYS)?;
        let delay = options.duration("delay")?.unwrap_or_default();
        if options.boolean("abort")? == Some(true) {
            if ["status", "headers", "json", "body"].iter().any(|key| options.given(key).is_some())
            {
                return Err(invalid("aborts, so it takes no other key than `delay`"));
            }
            return Self::new(pattern, delay, None);
        }
        let status = options.whole("status", 200, 599)?.unwrap_or(200) as u16;
        let body = options.get("body", "a String or Binary", |value| match value {
            Value::Binary(bytes) => Some(bytes.to_vec()),
            _ => value.as_str().map(Vec::from),
        })?;
        let mut stub =
            Stub { status, headers: super::headers::read(&options, true)?, body: Vec::new() };
        match (options.given("json"), body) {
            (Some(_), Some(_)) => return Err(invalid("takes `json` or `body`, not both")),
            (Some(value), None) => {
                stub.body = json::encode(&value)?;
                stub.default_header("Content-Type", "application/json");
            }
            (None, body) => stub.body = body.unwrap_or_default(),
        }
        Self::new(pattern, delay, Some(stub))
    }

    /// A pattern that starts with `/` is for the path and query, on any host.
    pub fn matches(&self, url: &str) -> bool {
        if self.pattern.starts_with('/') {
            return Url::parse(url).is_ok_and(|url| self.glob.matches(&url.request_target()));
        }
        self.glob.matches(url)
    }
}

impl Stub {
    /// Adds a header, unless the test has given one of that name.
    pub fn default_header(&mut self, name: &str, value: &str) {
        if !self.headers.iter().any(|(own, _)| own.eq_ignore_ascii_case(name)) {
            self.headers.push((name.into(), value.into()));
        }
    }
}
