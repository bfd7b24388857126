//! The seam between the client and whatever answers it.

use std::borrow::Cow;

use ureq::http::HeaderMap;

use super::{Error, Response, Tls, Url};

/// Answers one request. The client has applied the policy, and sees to redirects and cookies.
pub trait Transport {
    /// The reply has its body decoded. An `Error::Network` gives the cause alone: the client adds
    /// the method and the URL.
    fn exchange(&self, hop: &Hop<'_>) -> Result<Response, Error>;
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

impl Hop<'_> {
    /// The `Location` of a reply that the client will follow, and whose body it will not use.
    pub fn redirect_in<'a>(&self, response: &'a Response) -> Option<Cow<'a, str>> {
        if self.followed.contains(&response.status) { response.header("location") } else { None }
    }
}
