//! The HTTP client: checks a request, completes its headers, and follows its redirects.

use std::sync::Arc;
use std::time::Instant;

use ureq::http::header::{
    ACCEPT, ACCEPT_ENCODING, ACCEPT_RANGES, CONNECTION, CONTENT_LENGTH, CONTENT_TYPE, DATE, ETAG,
    LAST_MODIFIED, RANGE, SERVER, USER_AGENT,
};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

use super::connection::MAX_LINE;
use super::network::{Audience, Network};
use super::policy::{self, Policy};
use super::{
    ConnectionSettings, CookieJar, Error, Hop, Request, Response, Transport, Url, cookies, header,
    record, redirect, stream,
};
use crate::{fql, secrets, text};

pub const MAX_SHOWN_URL: usize = 500;
/// Nearly every exchange has these, and they hold no credential, so they are not searched for one.
static ROUTINE_HEADERS: [HeaderName; 11] = [
    ACCEPT,
    ACCEPT_ENCODING,
    ACCEPT_RANGES,
    CONNECTION,
    CONTENT_LENGTH,
    CONTENT_TYPE,
    DATE,
    ETAG,
    LAST_MODIFIED,
    SERVER,
    USER_AGENT,
];

/// It keeps connections open, is shared by all threads, and builds nothing until it is used.
#[derive(Clone)]
pub struct Client {
    network: Network,
    /// Answers in the place of the network.
    transport: Option<Arc<dyn Transport>>,
    follows_redirects: bool,
    keeps_methods: bool,
    hides_urls: bool,
}

impl fql::Service for Client {}

impl Client {
    /// The client of scripts. It ignores the proxy variables, and records each exchange in the
    /// journal.
    pub fn new(policy: Policy) -> Self {
        Self::serving(Audience::Scripts, policy)
    }

    /// A client for addresses from the command line: any host, no timeout of its own, the proxy
    /// variables apply, and credentials in a URL are sent as Basic authentication.
    pub fn open(max_response_size: usize) -> Self {
        let policy = Policy { max_response_size, timeout: None, ..Policy::default() };
        Self::serving(Audience::CommandLine, policy)
    }

    fn serving(audience: Audience, policy: Policy) -> Self {
        Self {
            follows_redirects: policy.follow_redirects,
            network: Network::new(audience, Arc::new(policy)),
            transport: None,
            keeps_methods: false,
            hides_urls: false,
        }
    }

    /// An open client that wants only the first status, however long the body after it.
    pub(super) fn for_statuses() -> Self {
        let mut client = Self::open(0).without_redirects();
        client.network.reads_bodies = false;
        client
    }

    /// Obeys the TLS and proxy flags. The client of scripts has them in its policy.
    pub fn with_connections(mut self, connections: &ConnectionSettings) -> Self {
        Arc::make_mut(&mut self.network.policy).connections = connections.clone();
        self
    }

    /// Ignores the proxy variables.
    pub fn without_proxy(mut self) -> Self {
        self.network.reads_proxy_variables = false;
        self
    }

    /// Makes a 3xx reply the result.
    pub fn without_redirects(self) -> Self {
        Self { follows_redirects: false, ..self }
    }

    /// Makes a redirect the result if following it would change the method and drop the body.
    pub fn keeping_methods(self) -> Self {
        Self { keeps_methods: true, ..self }
    }

    /// Leaves the method and the URL out of errors, which then give the cause alone.
    pub fn hiding_urls(self) -> Self {
        Self { hides_urls: true, ..self }
    }

    pub fn policy(&self) -> &Policy {
        &self.network.policy
    }

    /// A client with the same connections, for which `transport` answers each hop.
    pub fn through(&self, transport: Arc<dyn Transport>) -> Self {
        Self { transport: Some(transport), ..self.clone() }
    }

    fn transport(&self) -> &dyn Transport {
        self.transport.as_deref().unwrap_or(&self.network)
    }

    /// Refuses what a page in a browser may not load.
    pub fn check_page_request(&self, url: &Url) -> Result<(), Error> {
        self.policy().check_page_request(url, self.transport().has_address_rules(url))
    }

    /// The transport that makes connections, for another transport to wrap.
    pub fn network(&self) -> &dyn Transport {
        &self.network
    }

    /// A reply of any status is `Ok`.
    pub fn send(&self, mut request: Request) -> Result<Response, Error> {
        for (name, value) in &self.policy().default_headers {
            if !request.has_header(name) {
                request.headers.push((name.clone(), value.clone()));
            }
        }
        let timeout = request.timeout.into_iter().chain(self.policy().timeout).min();
        let outcome = stream::within(timeout, || self.follow(&mut request));
        outcome.map_err(|error| match error {
            Error::Network(cause) if !self.hides_urls => {
                let url = text::abbreviate(&request.url.to_string(), MAX_SHOWN_URL);
                Error::Network(format!("http: {} {url}: {cause}", request.method))
            }
            error => error,
        })
    }

    /// Leaves `request` as it was for the last hop.
    fn follow(&self, request: &mut Request) -> Result<Response, Error> {
        let start = Instant::now();
        let mut redirects = Vec::new();
        let mut referrer = None;
        loop {
            let what = if redirects.is_empty() { "request" } else { "redirect destination" };
            let hop = self.check(request, what).and_then(|()| self.hop(request, referrer.take()));
            let hop = hop.map_err(|error| match error {
                // The server chose this address, so the caller did nothing wrong.
                Error::Invalid(cause) if !redirects.is_empty() => bad_location(cause),
                error => error,
            })?;
            let mut response = self.exchange(request, &hop, !redirects.is_empty())?;
            response.duration = start.elapsed();
            if let Some(jar) = &request.jar {
                jar.store(&response);
            }
            let Some(location) = hop.redirect_in(&response) else {
                return Ok(Response { redirects, ..response });
            };
            if redirects.len() == self.policy().max_redirects {
                let hint = self.network.audience.hint("--policy-http-max-redirects");
                let count = redirects.len();
                return Err(Error::Denied(format!("stopped after {count} redirect(s){hint}")));
            }
            let target = request.url.join(&location).map_err(bad_location)?;
            if request.jar.is_none() {
                request.jar.insert(CookieJar::default()).store(&response);
            }
            cookies::remove_replaced(&mut request.headers, &response);
            referrer = redirect::referrer(&request.url, &target);
            redirect::apply(request, response.status, target);
            redirects.push(Response { body: Vec::new(), ..response });
        }
    }

    fn check(&self, request: &Request, what: &str) -> Result<(), Error> {
        if request.url.host().is_empty() && request.url.scheme() != "file" {
            Err(Error::Invalid("url host is required".into()))
        } else if self.network.audience == Audience::Scripts {
            let has_address_rules = self.transport().has_address_rules(&request.url);
            self.policy().check_request(request, what, has_address_rules)
        } else if !request.url.is_http() {
            Err(Error::Invalid(format!("the {what} is not an http or https URL")))
        } else {
            Ok(())
        }
    }

    fn hop<'a>(&self, request: &'a Request, referrer: Option<String>) -> Result<Hop<'a>, Error> {
        let mut headers = HeaderMap::with_capacity(request.headers.len().min(16) + 5);
        for (name, value) in &request.headers {
            append(&mut headers, name, value)?;
        }
        let is_allowed = |name| !policy::contains(&self.policy().blocked_request_headers, name);
        if let Some(referrer) = referrer
            && is_allowed("referer")
            && !request.has_header("referer")
        {
            append(&mut headers, "referer", &referrer)?;
        }
        if let Some((user, password)) = request.url.credentials()
            && !request.has_header("authorization")
        {
            append(&mut headers, "authorization", &header::basic_authorization(&user, &password))?;
        }
        if let Some(cookies) = request.jar.as_ref().and_then(|jar| jar.header_for(request))
            && is_allowed("cookie")
        {
            headers.remove("cookie");
            append(&mut headers, "cookie", &cookies)?;
        }
        add_defaults(&mut headers, &request.method)?;
        Ok(Hop {
            method: &request.method,
            url: &request.url,
            headers,
            body: &request.body,
            tls: &request.tls,
            followed: self.followed_statuses(request),
        })
    }

    fn followed_statuses(&self, request: &Request) -> &'static [u16] {
        if !self.follows_redirects || !request.follow_redirects {
            &[]
        } else if self.keeps_methods && request.method != "GET" {
            &[307, 308]
        } else {
            &[301, 302, 303, 307, 308]
        }
    }

    fn exchange(
        &self,
        request: &Request,
        hop: &Hop<'_>,
        follows_redirect: bool,
    ) -> Result<Response, Error> {
        observe(&hop.headers);
        let start = Instant::now();
        let outcome = self.transport().exchange(hop);
        let duration = start.elapsed();
        if let Ok(response) = &outcome {
            observe(&response.headers);
            secrets::observe_reply(&response.body);
        }
        if self.network.audience == Audience::Scripts {
            let response = outcome.as_ref().ok();
            let exchange = record::Exchange { request, hop, follows_redirect, response, duration };
            record::exchange(exchange, &self.policy().connections);
        }
        outcome
    }
}

fn bad_location(cause: impl std::fmt::Display) -> Error {
    Error::Network(format!("redirected to a bad location: {cause}"))
}

fn observe(headers: &HeaderMap) {
    for (name, value) in headers {
        if !ROUTINE_HEADERS.contains(name) && !secrets::is_public_header(name.as_str()) {
            secrets::observe(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
    }
}

fn append(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), Error> {
    let invalid = |reason| Error::Invalid(format!("invalid request header {name:?}: {reason}"));
    if name.len() + value.len() > MAX_LINE {
        return Err(invalid("it is longer than the limit of 64 KiB"));
    }
    let (name, value) = policy::typed_header(name, value).map_err(invalid)?;
    headers.try_append(name, value).map(drop).map_err(|_| invalid("there are too many headers"))
}

fn add_defaults(headers: &mut HeaderMap, method: &str) -> Result<(), Error> {
    // A length or a range is of use only if it counts the bytes that the script would get.
    let wants_plain_bytes = method == "HEAD" || headers.contains_key(RANGE);
    let mut add = |name, value| match headers.try_entry(name) {
        Ok(entry) => entry.or_try_insert(HeaderValue::from_static(value)).is_ok(),
        Err(_) => false,
    };
    let added = add(USER_AGENT, concat!("ferret-lab/", env!("CARGO_PKG_VERSION")))
        && add(ACCEPT, "*/*")
        && (wants_plain_bytes || add(ACCEPT_ENCODING, "gzip"));
    if added { Ok(()) } else { Err(Error::Invalid("the request has too many headers".into())) }
}
