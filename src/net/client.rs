//! The HTTP client: checks, sends, follows redirects, and reads a bounded reply.

use std::env;
use std::io::{self, ErrorKind, Read};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::http::{self, HeaderMap, Method, Uri};
use ureq::{Agent, Body, Proxy};

use super::connection::{self, MAX_LINE, REUSE, Reuse};
use super::policy::{self, Policy};
use super::{Error, Request, Response, Url, address, stream};
use crate::journal::{self, Entry};
use crate::{fql, limits, secrets, text};

const BODY_HEADERS: &[&str] =
    &["content-encoding", "content-language", "content-length", "content-location", "content-type"];
const MAX_SHOWN_URL: usize = 500;

/// It keeps connections open, is shared by all threads, and builds nothing until it is used.
pub struct Client {
    policy: Arc<Policy>,
    /// Whether it serves scripts, rather than the person who wrote the command line.
    guarded: bool,
    reads_bodies: bool,
    keeps_methods: bool,
    hides_urls: bool,
    direct: OnceLock<Agent>,
    /// For `http` and for `https`, where the environment names a proxy.
    proxied: [OnceLock<Option<Agent>>; 2],
}

impl fql::Service for Client {}

impl Client {
    /// The client of scripts. It uses no proxy, and records each exchange in the journal.
    pub fn new(policy: Policy) -> Self {
        let (direct, proxied) = Default::default();
        Self {
            policy: Arc::new(policy),
            guarded: true,
            reads_bodies: true,
            keeps_methods: false,
            hides_urls: false,
            direct,
            proxied,
        }
    }

    /// A client for addresses from the command line: any host, no timeout of its own, the proxy
    /// variables apply, and credentials in a URL are sent as Basic authentication.
    pub fn open(max_response_size: usize) -> Self {
        let policy = Policy { max_response_size, timeout: None, ..Policy::default() };
        Self { guarded: false, ..Self::new(policy) }
    }

    /// An open client that wants only the first status, however long the body after it.
    pub(super) fn for_statuses() -> Self {
        Self { reads_bodies: false, ..Self::open(0).without_redirects() }
    }

    /// Ignores the proxy variables.
    pub fn without_proxy(self) -> Self {
        Self { proxied: [None.into(), None.into()], ..self }
    }

    /// Makes a 3xx reply the result.
    pub fn without_redirects(mut self) -> Self {
        Arc::make_mut(&mut self.policy).follow_redirects = false;
        self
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
        &self.policy
    }

    /// A reply of any status is `Ok`.
    pub fn send(&self, mut request: Request) -> Result<Response, Error> {
        for (name, value) in &self.policy.default_headers {
            if !request.has_header(name) {
                request.headers.push((name.clone(), value.clone()));
            }
        }
        let timeout = request.timeout.into_iter().chain(self.policy.timeout).min();
        stream::within(timeout, || self.follow(request))
    }

    fn follow(&self, mut request: Request) -> Result<Response, Error> {
        let (mut redirects, mut referrer) = (0, None);
        loop {
            let what = if redirects == 0 { "request" } else { "redirect destination" };
            let outcome = self
                .check(&request, what)
                .and_then(|()| self.record(&request, || self.exchange(&request, referrer.take())));
            let response = outcome.map_err(|error| match error {
                // The server chose this address, so the caller did nothing wrong.
                Error::Invalid(cause) if redirects > 0 => {
                    self.failure(&request, format_args!("redirected to a bad location: {cause}"))
                }
                error => error,
            })?;
            let redirected = matches!(response.status, 301 | 302 | 303 | 307 | 308);
            let refused = self.keeps_methods && response.status <= 303 && request.method != "GET";
            let location = (redirected && !refused && self.policy.follow_redirects)
                .then(|| response.header("location"))
                .flatten();
            let Some(location) = location else { return Ok(response) };
            if redirects == self.policy.max_redirects {
                let hint = self.hint("--policy-http-max-redirects");
                return Err(Error::Denied(format!("stopped after {redirects} redirect(s){hint}")));
            }
            let target = request.url.join(&location).map_err(|error| {
                self.failure(&request, format_args!("redirected to a bad location: {error}"))
            })?;
            referrer = referrer_for(&request.url, &target)
                .filter(|_| !policy::contains(&self.policy.blocked_request_headers, "referer"));
            redirect(&mut request, response.status, target);
            redirects += 1;
        }
    }

    fn check(&self, request: &Request, what: &str) -> Result<(), Error> {
        if request.url.host().is_empty() {
            Err(Error::Invalid("url host is required".into()))
        } else if self.guarded {
            self.policy.check_request(request, what)
        } else if !request.url.is_http() {
            Err(Error::Invalid(format!("the {what} is not an http or https URL")))
        } else {
            Ok(())
        }
    }

    fn record(
        &self,
        request: &Request,
        exchange: impl FnOnce() -> Result<Response, Error>,
    ) -> Result<Response, Error> {
        let start = Instant::now();
        let outcome = exchange();
        if self.guarded {
            journal::record(Entry::Request {
                method: request.method.clone(),
                url: request.url.to_string(),
                status: outcome.as_ref().ok().map(|response| response.status),
                duration: start.elapsed(),
            });
        }
        outcome
    }

    fn exchange(&self, request: &Request, referrer: Option<String>) -> Result<Response, Error> {
        let mut reuse = Reuse::Allowed;
        let reply = loop {
            let head = head(request, referrer.as_deref())?;
            observe(head.headers());
            let agent = self.agent(&request.url, head.uri());
            REUSE.set(reuse);
            let expects_body = matches!(&*request.method, "POST" | "PUT" | "PATCH");
            let outcome = if expects_body || !request.body.is_empty() {
                agent.run(head.map(|()| request.body.as_slice()))
            } else {
                agent.run(head)
            };
            match outcome {
                Err(error) if REUSE.get() == Reuse::Happened && may_resend(request, &error) => {
                    reuse = Reuse::Forbidden;
                }
                outcome => break outcome.map_err(|error| self.explain(request, error))?,
            }
        };
        let (head, body) = reply.into_parts();
        observe(&head.headers);
        let body = if self.reads_bodies { self.read_body(request, body)? } else { Vec::new() };
        secrets::observe_reply(&body);
        let (status, url) = (head.status.as_u16(), request.url.clone());
        Ok(Response { status, url, body, headers: head.headers })
    }

    fn read_body(&self, request: &Request, body: Body) -> Result<Vec<u8>, Error> {
        const STEP: usize = 256 * 1024;
        let limit = self.policy.max_response_size;
        let declared = body.content_length().filter(|_| request.method != "HEAD").unwrap_or(0);
        if declared > limit as u64 {
            return Err(Error::TooLarge(limit));
        }
        let mut bytes = Vec::with_capacity(STEP.min(declared as usize));
        let mut reader = body.into_reader();
        loop {
            // In steps, because a few compressed bytes can inflate to any size without a read.
            let amount = (&mut reader).take(STEP as u64).read_to_end(&mut bytes);
            let amount = amount.map_err(|error| self.explain(request, error.into()))?;
            if bytes.len() > limit {
                return Err(Error::TooLarge(limit));
            }
            if amount < STEP {
                return Ok(bytes);
            }
            stream::check()?;
            if bytes.capacity() - bytes.len() < STEP {
                limits::reserve(bytes.capacity())?;
            }
        }
    }

    fn agent(&self, url: &Url, uri: &Uri) -> &Agent {
        let build = |proxy| {
            let policy = self.guarded.then(|| Arc::clone(&self.policy));
            connection::agent(policy, self.policy.max_response_header_size, proxy)
        };
        let is_local = || {
            address::is_localhost(url.host()) || url.address().is_some_and(|ip| ip.is_loopback())
        };
        if !self.guarded && !is_local() {
            let slot = &self.proxied[usize::from(url.scheme() == "https")];
            if let Some(agent) = slot.get_or_init(|| proxy_for(url.scheme()).map(Some).map(build))
                && !Proxy::try_from_env().is_some_and(|proxy| proxy.is_no_proxy(uri))
            {
                return agent;
            }
        }
        self.direct.get_or_init(|| build(None))
    }

    fn explain(&self, request: &Request, error: ureq::Error) -> Error {
        // A wait that was cut short may come back in another library's wrapping.
        if let Err(error) = stream::check() {
            return error;
        }
        match error {
            ureq::Error::LargeResponseHeader(_, limit) => {
                let hint = self.hint("--policy-http-max-response-header-size");
                Error::Denied(format!("server response headers exceeded {limit} bytes{hint}"))
            }
            ureq::Error::Io(error) | ureq::Error::Decompress(_, error) if is_cut(&error) => {
                let cause = "the server closed the connection before its reply was complete";
                match request.headers.iter().find(|(_, value)| !value.is_ascii()) {
                    Some((name, _)) => self.failure(
                        request,
                        format_args!(
                            "{cause} (some refuse a header that is not ASCII, as {name} is)"
                        ),
                    ),
                    None => self.failure(request, cause),
                }
            }
            ureq::Error::Io(error) => match Error::from(error) {
                Error::Network(cause) if cause.contains("UnknownIssuer") => self.failure(
                    request,
                    format_args!("{cause} (trust a private CA with SSL_CERT_FILE)"),
                ),
                Error::Network(cause) => self.failure(request, cause),
                error => error,
            },
            error => self.failure(request, error),
        }
    }

    fn failure(&self, request: &Request, cause: impl std::fmt::Display) -> Error {
        if self.hides_urls {
            return Error::Network(cause.to_string());
        }
        let url = text::abbreviate(&request.url.to_string(), MAX_SHOWN_URL);
        Error::Network(format!("http: {} {url}: {cause}", request.method))
    }

    fn hint(&self, flag: &str) -> String {
        if self.guarded { format!(" (see {flag})") } else { String::new() }
    }
}

fn observe(headers: &HeaderMap) {
    for (name, value) in
        headers.iter().filter(|(name, _)| !secrets::is_public_header(name.as_str()))
    {
        secrets::observe(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
    }
}

fn head(request: &Request, referrer: Option<&str>) -> Result<http::Request<()>, Error> {
    let mut headers = HeaderMap::with_capacity(request.headers.len().min(16));
    let mut add = |name: &str, value: &str| {
        let invalid = |reason| Error::Invalid(format!("invalid request header {name:?}: {reason}"));
        if name.len() + value.len() > MAX_LINE {
            return Err(invalid("it is longer than the limit of 64 KiB"));
        }
        let (name, value) = policy::typed_header(name, value).map_err(invalid)?;
        headers.try_append(name, value).map_err(|_| invalid("there are too many headers"))
    };
    for (name, value) in &request.headers {
        add(name, value)?;
    }
    if let Some(referrer) = referrer.filter(|_| !request.has_header("referer")) {
        add("referer", referrer)?;
    }
    if let Some((user, password)) = request.url.credentials()
        && !request.has_header("authorization")
    {
        let token = BASE64_STANDARD.encode(format!("{user}:{password}"));
        add("authorization", &format!("Basic {token}"))?;
    }
    let mut head = http::Request::new(());
    *head.headers_mut() = headers;
    *head.method_mut() = Method::from_bytes(request.method.as_bytes())
        .map_err(|_| Error::Invalid(format!("invalid method {:?}", request.method)))?;
    *head.uri_mut() = Uri::try_from(request.url.origin() + &request.url.request_target())
        .map_err(|error| Error::Invalid(format!("invalid url: {error}")))?;
    Ok(head)
}

/// Whether a request that failed on a kept connection may go again on a new one. Neither a close nor
/// a reset proves that the server did not act, so only a request that changes nothing is repeated.
fn may_resend(request: &Request, error: &ureq::Error) -> bool {
    let ureq::Error::Io(error) = error else { return false };
    matches!(&*request.method, "GET" | "HEAD" | "OPTIONS") && is_cut(error)
}

fn is_cut(error: &io::Error) -> bool {
    connection::is_reset(error) || error.kind() == ErrorKind::UnexpectedEof
}

fn redirect(request: &mut Request, status: u16, mut target: Url) {
    if status <= 303 {
        if request.method != "HEAD" {
            request.method = "GET".into();
        }
        request.body.clear();
        request.headers.retain(|(name, _)| !policy::contains(BODY_HEADERS, name));
    }
    let upgraded = || request.url.clone().with_scheme("https");
    if target.same_origin(&request.url) || target.same_origin(&upgraded()) {
        target.inherit_credentials(&request.url);
    } else {
        request.headers.retain(|(name, _)| secrets::is_public_header(name));
    }
    request.url = target;
}

/// As browsers do it: another origin learns only ours, since a path or query may hold a token.
fn referrer_for(source: &Url, target: &Url) -> Option<String> {
    if source.same_origin(target) {
        Some(source.origin() + &source.request_target())
    } else {
        (source.scheme() == "http" || target.scheme() == "https").then(|| source.origin() + "/")
    }
}

/// ureq on its own would take `HTTPS_PROXY` for `http` too.
fn proxy_for(scheme: &str) -> Option<Proxy> {
    let name = format!("{scheme}_proxy");
    let mut values = [name.to_uppercase(), name].into_iter().filter_map(|name| env::var(name).ok());
    Proxy::new(&values.find(|value| !value.is_empty())?).ok()
}
