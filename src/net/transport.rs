//! The seam between the client and whatever answers it.

use std::borrow::Cow;

use ureq::http::{HeaderMap, HeaderValue};

use super::message::header_map;
use super::policy::TRANSPORT_HEADERS;
use super::{Error, Response, Tls, Url};

/// Answers one request. The client has applied the policy, and sees to redirects and cookies.
pub trait Transport: Send + Sync {
    /// The reply has its body decoded. An `Error::Network` gives the cause alone: the client adds
    /// the method and the URL.
    fn exchange(&self, hop: &Hop<'_>) -> Result<Response, Error>;

    /// Whether the policy's rules for localhost and other classes of address hold for `url`.
    fn has_address_rules(&self, _url: &Url) -> bool {
        true
    }
}

/// One request as it goes out. Each redirect makes another.
pub struct Hop<'a> {
    pub method: &'a str,
    pub url: &'a Url,
    /// All but those of the connection: `Host`, `Content-Length` and `Proxy-Authorization`.
    pub headers: HeaderMap,
    pub body: &'a [u8],
    pub tls: &'a Tls,
    /// The statuses whose `Location` the client will follow.
    pub(super) followed: &'static [u16],
}

impl<'a> Hop<'a> {
    /// One whose redirect is the result. `headers` are from another client, whose encodings and
    /// connection are not this one's.
    pub fn new(
        method: &'a str,
        url: &'a Url,
        headers: &[(String, String)],
        body: &'a [u8],
        tls: &'a Tls,
    ) -> Self {
        let mut headers = header_map(headers);
        for name in TRANSPORT_HEADERS.iter().chain(&["accept-encoding"]) {
            headers.remove(*name);
        }
        Self { method, url, headers, body, tls, followed: &[] }
    }

    pub fn header_pairs(&self) -> Vec<(String, String)> {
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        self.headers.iter().map(|(name, value)| (name.as_str().to_owned(), text(value))).collect()
    }

    /// The `Location` of a reply that the client will follow, and whose body it will not use.
    pub fn redirect_in<'r>(&self, response: &'r Response) -> Option<Cow<'r, str>> {
        if self.followed.contains(&response.status) { response.header("location") } else { None }
    }
}
