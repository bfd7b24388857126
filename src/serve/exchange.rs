//! One request and its reply, as handlers see them.

use std::borrow::Cow;
use std::io::Read;
use std::time::Duration;

use super::access;
use crate::net::media::PLAIN_TEXT;

pub const JSON: &str = "application/json";
const ALLOW_ORIGIN: &str = "Access-Control-Allow-Origin";
const ALLOW_CREDENTIALS: &str = "Access-Control-Allow-Credentials";
const EXPOSE_HEADERS: &str = "Access-Control-Expose-Headers";

/// A status and its cause, for a request that gets no proper reply.
pub type Refusal = (u16, String);

pub trait Handler: Send + Sync {
    fn reply(&self, request: &Request<'_>) -> Reply;

    /// Told of a request that the server has refused by itself.
    fn note_turned_away(&self, _request: &Request<'_>, _refusal: &Refusal) {}
}

/// A request without its body, in one piece of text. Its lines are the method, the URL, and then
/// the name and the value of each header.
#[derive(Clone)]
pub struct Head(String);

impl Head {
    /// None of the parts has a line break.
    pub fn new<'a>(
        method: &str,
        target: &str,
        headers: impl Iterator<Item = (&'a str, Cow<'a, str>)>,
    ) -> Self {
        let mut text = String::with_capacity(256);
        text.extend([method, "\n", target]);
        for (name, value) in headers {
            text.extend(["\n", name, "\n", &value]);
        }
        Self(text)
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn method(&self) -> &str {
        self.0.split('\n').next().unwrap_or_default()
    }

    pub fn target(&self) -> &str {
        self.0.split('\n').nth(1).unwrap_or_default()
    }

    pub fn request<'a>(&'a self, body: &'a [u8]) -> Request<'a> {
        let mut lines = self.0.split('\n');
        let method = lines.next().unwrap_or_default();
        let target = lines.next().unwrap_or_default();
        let (mut path, query) = target.split_once('?').unwrap_or((target, ""));
        if let Some(absolute) = path.strip_prefix("http://") {
            path = absolute.find('/').map_or("/", |start| &absolute[start..]);
        }
        let headers = std::iter::from_fn(|| lines.next().zip(lines.next())).collect();
        Request { head: self, method, path, query, headers, body, allowed_origin: None }
    }
}

pub struct Request<'a> {
    pub head: &'a Head,
    pub method: &'a str,
    /// As sent, like `query`: not yet percent-decoded.
    pub path: &'a str,
    pub query: &'a str,
    pub headers: Vec<(&'a str, &'a str)>,
    pub body: &'a [u8],
    /// Its `Origin`, if pages from there may read replies.
    pub allowed_origin: Option<&'a str>,
}

impl<'a> Request<'a> {
    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|&(_, value)| value)
    }

    /// The reply that lets a browser go on or stops it, if this is a CORS preflight.
    pub fn preflight(&self) -> Option<Reply> {
        let method = self.header("Access-Control-Request-Method");
        let method = method.filter(|_| self.method == "OPTIONS")?;
        if let Some(cause) = self.origin_fault() {
            return Some(Reply::text(403, &cause));
        }
        let mut reply = Reply::empty(204).with("Access-Control-Allow-Methods", method.to_owned());
        if let Some(names) = self.header("Access-Control-Request-Headers") {
            reply = reply.with("Access-Control-Allow-Headers", names.to_owned());
        }
        Some(reply)
    }

    /// Why the page that sent it may not read the reply.
    pub fn origin_fault(&self) -> Option<String> {
        let origin = self.header("Origin").filter(|_| self.allowed_origin.is_none())?;
        Some(format!("pages of {origin} may not use this server (see {})", access::FLAG))
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(Cow<'static, str>, Cow<'static, str>)>,
    pub body: Body,
    pub delay: Duration,
}

pub enum Body {
    Bytes(Vec<u8>),
    /// This many bytes, read as they are sent.
    Stream(u64, Box<dyn Read + Send>),
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        let headers = Vec::with_capacity(8);
        Self { status, headers, body: Body::Bytes(Vec::new()), delay: Duration::ZERO }
    }

    pub fn new(status: u16, kind: impl Into<Cow<'static, str>>, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Body::Bytes(body.into()), ..Self::empty(status) }.with("Content-Type", kind)
    }

    pub fn text(status: u16, message: &str) -> Self {
        Self::new(status, PLAIN_TEXT, format!("{message}\n"))
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Cow<'static, str>>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.headers.iter().any(|(key, _)| key.eq_ignore_ascii_case(name))
    }

    pub fn says_who_may_read(&self) -> bool {
        self.has(ALLOW_ORIGIN)
    }

    /// Lets a page of an allowed origin read all of the reply, unless that already says who may.
    pub fn shared_with(mut self, request: &Request<'_>) -> Self {
        if self.says_who_may_read() {
            return self;
        }
        if let Some(origin) = request.allowed_origin {
            // With credentials, browsers take no `*` in any of these.
            if !self.has(EXPOSE_HEADERS) && !self.headers.is_empty() {
                let names = Vec::from_iter(self.headers.iter().map(|(name, _)| &**name)).join(", ");
                self = self.with(EXPOSE_HEADERS, names);
            }
            if !self.has(ALLOW_CREDENTIALS) {
                self = self.with(ALLOW_CREDENTIALS, "true");
            }
            self = self.with(ALLOW_ORIGIN, origin.to_owned());
        }
        self.with("Vary", "Origin")
    }
}

pub fn reason(status: u16) -> &'static str {
    tiny_http::StatusCode(status).default_reason_phrase()
}
