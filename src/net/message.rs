//! Requests and responses as plain values.

use std::borrow::Cow;
use std::time::Duration;

use ureq::http::{HeaderMap, StatusCode};

use super::{Url, header};

#[derive(Clone)]
pub struct Request {
    /// In upper case.
    pub method: String,
    pub url: Url,
    /// A name may repeat.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// For the whole exchange. The policy's timeout and the attempt's deadline still hold.
    pub timeout: Option<Duration>,
}

impl Request {
    pub fn new(method: &str, url: Url) -> Self {
        let method = method.to_ascii_uppercase();
        Self { method, url, headers: Vec::new(), body: Vec::new(), timeout: None }
    }

    pub fn get(url: Url) -> Self {
        Self::new("GET", url)
    }

    /// Sets a header in place of any others of that name.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.retain(|(known, _)| !known.eq_ignore_ascii_case(name));
        self.headers.push((name.to_owned(), value.into()));
        self
    }

    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = body.into();
        self
    }

    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    pub fn has_header(&self, name: &str) -> bool {
        self.headers.iter().any(|(known, _)| known.eq_ignore_ascii_case(name))
    }
}

/// A reply of any status.
#[derive(Debug)]
pub struct Response {
    pub status: u16,
    /// Where the reply came from, after redirects.
    pub url: Url,
    /// Inflated, if it was compressed.
    pub body: Vec<u8>,
    pub(super) headers: HeaderMap,
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Such as `404 Not Found`.
    pub fn status_text(&self) -> String {
        match StatusCode::from_u16(self.status).ok().and_then(|code| code.canonical_reason()) {
            Some(reason) => format!("{} {reason}", self.status),
            None => self.status.to_string(),
        }
    }

    /// The first value of that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        self.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// The encoding that `Content-Type` names, if it names a known one.
    pub fn charset(&self) -> Option<&'static encoding_rs::Encoding> {
        header::charset(&self.header("content-type")?)
    }

    /// Names are in lower case, and the values of one name come together.
    pub fn headers(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.headers
            .iter()
            .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
    }
}
