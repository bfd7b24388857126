//! Requests and responses as plain values.

use std::borrow::Cow;
use std::time::Duration;

use ureq::http::{HeaderMap, StatusCode};

use super::policy::typed_header;
use super::{CookieJar, Tls, Url, cookies, header};
use crate::journal::Part;

#[derive(Clone)]
pub struct Request {
    /// In upper case.
    pub method: String,
    pub url: Url,
    /// A name may repeat.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
    /// What a multipart body was made of, for reports.
    pub parts: Vec<Part>,
    /// For the whole exchange. The policy's timeout and the attempt's deadline still hold.
    pub timeout: Option<Duration>,
    /// The policy can still forbid it.
    pub follow_redirects: bool,
    /// Without one, a cookie lasts only through this request's redirects.
    pub jar: Option<CookieJar>,
    /// What it sets takes the place of the flags.
    pub tls: Tls,
}

impl Request {
    pub fn new(method: &str, url: Url) -> Self {
        Self {
            method: method.to_ascii_uppercase(),
            url,
            headers: Vec::new(),
            body: Vec::new(),
            parts: Vec::new(),
            timeout: None,
            follow_redirects: true,
            jar: None,
            tls: Tls::default(),
        }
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
    /// Decoded, if it was compressed. The headers stay as they were sent.
    pub body: Vec<u8>,
    /// The replies that led here, oldest first, without their bodies.
    pub redirects: Vec<Response>,
    /// From the start of the first request to the end of this body.
    pub duration: Duration,
    pub(super) headers: HeaderMap,
}

impl Response {
    pub fn new(status: u16, url: Url, headers: HeaderMap, body: Vec<u8>) -> Self {
        Self { status, url, headers, body, redirects: Vec::new(), duration: Duration::ZERO }
    }

    pub fn from_pairs(status: u16, url: Url, headers: &[(String, String)], body: Vec<u8>) -> Self {
        Self::new(status, url, header_map(headers), body)
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Such as `404 Not Found`.
    pub fn status_text(&self) -> String {
        status_text(self.status)
    }

    /// The first value of that name, in any letter case.
    pub fn header(&self, name: &str) -> Option<Cow<'_, str>> {
        self.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// The encoding that `Content-Type` names, if it names a known one.
    pub fn charset(&self) -> Option<&'static encoding_rs::Encoding> {
        header::charset(&self.header("content-type")?)
    }

    /// Every `Set-Cookie` value, those of the redirects first.
    pub fn set_cookies(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let replies = self.redirects.iter().chain([self]);
        let values = replies.flat_map(|reply| reply.headers.get_all("set-cookie"));
        values.map(|value| String::from_utf8_lossy(value.as_bytes()))
    }

    /// The names and values in [`Self::set_cookies`]. Where a name repeats, the last one counts.
    pub fn cookies(&self) -> impl Iterator<Item = (String, String)> {
        self.set_cookies().filter_map(|header| cookies::name_and_value(&header))
    }

    /// Names are in lower case, and the values of one name come together.
    pub fn headers(&self) -> impl Iterator<Item = (&str, Cow<'_, str>)> {
        self.headers
            .iter()
            .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
    }
}

/// Without those that HTTP does not allow.
pub(super) fn header_map(pairs: &[(String, String)]) -> HeaderMap {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs.iter().filter_map(|(name, value)| typed_header(name, value).ok()) {
        let _ = headers.try_append(name, value);
    }
    headers
}

pub fn status_text(status: u16) -> String {
    match StatusCode::from_u16(status).ok().and_then(|code| code.canonical_reason()) {
        Some(reason) => format!("{status} {reason}"),
        None => status.to_string(),
    }
}
