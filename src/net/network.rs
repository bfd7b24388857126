//! The transport that makes connections: it picks a route, sends, and reads a bounded reply.

use std::collections::HashSet;
use std::io::{self, Read};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ureq::http::header::PROXY_AUTHORIZATION;
use ureq::http::{self, HeaderValue, Method, Uri};
use ureq::{Agent, Body};

use super::connection::{self, Dialer};
use super::tls::{self, TlsClient};
use super::{Error, Hop, Policy, Proxy, Response, Tls, Transport, Url, encoding, stream};
use crate::lock::lock;
use crate::text::READ_STEP;

/// Past this many, the oldest pool is closed.
const MAX_POOLS: usize = 32;
/// The body of a redirect is read only to keep the connection, which is worth no more than this.
const MAX_SKIPPED_BODY: u64 = 64 * 1024;
const SKIPPED_BODY_PATIENCE: Duration = Duration::from_millis(50);

/// What `--cacert`, `--cert`, `--key`, `--insecure` and `--proxy` say.
#[derive(Clone, Default)]
pub struct ConnectionSettings {
    pub tls: Tls,
    pub proxy: Option<Proxy>,
}

impl ConnectionSettings {
    /// Whether the server of `url` shows a certificate that these settings trust. No request is sent.
    pub fn check_certificate(&self, url: &Url) -> Result<(), Error> {
        let client = || TlsClient::new(self.tls.clone().without_identity());
        let proxy = self.proxy.clone().filter(|proxy| proxy.serves(url));
        let proxy = proxy.map(|proxy| (proxy, client()));
        let dialer = Dialer { policy: None, max_head: 0, tls: client(), proxy };
        dialer.check_certificate(url.host(), url.port().unwrap_or(443))
    }

    /// A TLS session on `stream`, for a protocol other than HTTP.
    pub fn handshake(
        &self,
        host: &str,
        stream: &mut stream::Stream,
    ) -> Result<rustls::ClientConnection, Error> {
        connection::handshake(stream, &TlsClient::new(self.tls.clone()), host)
    }
}

/// Who chooses a client's addresses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Audience {
    Scripts,
    CommandLine,
}

impl Audience {
    /// The policy's flags apply to scripts alone.
    pub fn hint(self, flag: &str) -> String {
        if self == Self::Scripts { format!(" (see {flag})") } else { String::new() }
    }
}

/// Its clones share their connections.
#[derive(Clone)]
pub struct Network {
    pub audience: Audience,
    pub policy: Arc<Policy>,
    pub reads_bodies: bool,
    pub reads_proxy_variables: bool,
    pools: Arc<Mutex<Vec<Pool>>>,
    /// Names that the policy has let through to a proxy, so that each is looked up once.
    proxied_names: Arc<Mutex<HashSet<String>>>,
}

/// The open connections that were made with the same settings.
struct Pool {
    tls: Tls,
    proxy: Option<Proxy>,
    agent: Agent,
}

impl Transport for Network {
    fn exchange(&self, hop: &Hop<'_>) -> Result<Response, Error> {
        let proxy = self.proxy_for(hop.url)?;
        // A tunnel carries the request as it is. Plain HTTP is addressed to the proxy.
        let forwarder = proxy.as_ref().filter(|_| hop.url.scheme() == "http");
        let agent = self.agent(hop.tls, proxy.as_ref());
        let reply = match run(&agent, head(hop, forwarder)?, hop) {
            Err(error) if may_resend(hop, &error) => {
                let head = agent.configure_request(head(hop, forwarder)?);
                run(&agent, head.max_idle_age(Duration::ZERO).build(), hop)
            }
            outcome => outcome,
        };
        let (head, body) = reply.map_err(|error| self.explain(hop, error))?.into_parts();
        let status = head.status.as_u16();
        if let Some(proxy) = forwarder.filter(|_| status == 407) {
            return Err(proxy.blame(proxy.refusal(status)));
        }
        let mut response = Response::new(status, hop.url.clone(), head.headers, Vec::new());
        if hop.redirect_in(&response).is_some() {
            skip(body);
        } else if self.reads_bodies {
            response.body = self.read_body(hop, body)?;
            encoding::decode(&mut response, self.policy.max_response_size)?;
        }
        Ok(response)
    }
}

impl Network {
    pub fn new(audience: Audience, policy: Arc<Policy>) -> Self {
        Self {
            audience,
            policy,
            reads_bodies: true,
            reads_proxy_variables: audience == Audience::CommandLine,
            pools: Arc::default(),
            proxied_names: Arc::default(),
        }
    }

    fn proxy_for(&self, url: &Url) -> Result<Option<Proxy>, Error> {
        let proxy = match &self.policy.connections.proxy {
            Some(proxy) => proxy.serves(url).then(|| proxy.clone()),
            None if self.reads_proxy_variables => Proxy::from_variables(url)?,
            None => None,
        };
        if proxy.is_some() && self.audience == Audience::Scripts {
            self.check_proxied_name(url.host())?;
        }
        Ok(proxy)
    }

    /// A name that only the proxy can resolve is judged by the host lists alone.
    fn check_proxied_name(&self, host: &str) -> Result<(), Error> {
        let names = || lock(&self.proxied_names);
        if !names().contains(host) {
            match stream::resolve(host) {
                Ok(addresses) => self.policy.admit_all(&addresses)?,
                Err(Error::Network(_)) => {}
                Err(error) => return Err(error),
            }
            names().insert(host.to_owned());
        }
        Ok(())
    }

    fn agent(&self, tls: &Tls, proxy: Option<&Proxy>) -> Agent {
        let mut pools = lock(&self.pools);
        if let Some(pool) =
            pools.iter().find(|pool| pool.tls == *tls && pool.proxy.as_ref() == proxy)
        {
            return pool.agent.clone();
        }
        let flags = &self.policy.connections.tls;
        let dialer = Dialer {
            policy: (self.audience == Audience::Scripts).then(|| Arc::clone(&self.policy)),
            max_head: self.policy.max_response_header_size,
            tls: TlsClient::new(tls.over(flags)),
            proxy: proxy
                .map(|proxy| (proxy.clone(), TlsClient::new(flags.clone().without_identity()))),
        };
        let agent = dialer.into_agent();
        if pools.len() == MAX_POOLS {
            pools.remove(0);
        }
        pools.push(Pool { tls: tls.clone(), proxy: proxy.cloned(), agent: agent.clone() });
        agent
    }

    fn read_body(&self, hop: &Hop<'_>, body: Body) -> Result<Vec<u8>, Error> {
        let limit = self.policy.max_response_size;
        let declared = body.content_length().filter(|_| hop.method != "HEAD").unwrap_or(0);
        if declared > limit as u64 {
            return Err(Error::TooLarge(limit));
        }
        let mut bytes = Vec::with_capacity(READ_STEP.min(declared as usize));
        encoding::read_body(limit, &mut body.into_reader(), &mut bytes)
            .map_err(|error| self.explain(hop, error.into()))?;
        Ok(bytes)
    }

    fn explain(&self, hop: &Hop<'_>, error: ureq::Error) -> Error {
        // A wait that was cut short may come back in another library's wrapping.
        if let Err(error) = stream::check() {
            return error;
        }
        match error {
            ureq::Error::LargeResponseHeader(_, limit) => {
                let hint = self.audience.hint("--policy-http-max-response-header-size");
                Error::Denied(format!("server response headers exceeded {limit} bytes{hint}"))
            }
            ureq::Error::Io(error) if connection::is_cut(&error) => {
                let cause = "the server closed the connection before its reply was complete";
                let mut headers = hop.headers.iter();
                Error::Network(match headers.find(|(_, value)| !value.as_bytes().is_ascii()) {
                    Some((name, _)) => {
                        let name = super::header::capitalize(name.as_str());
                        format!("{cause} (some refuse a header that is not ASCII, as {name} is)")
                    }
                    None => cause.to_owned(),
                })
            }
            ureq::Error::Io(error) => match tls::explain(&error) {
                Some(cause) => Error::Network(cause),
                None => error.into(),
            },
            ureq::Error::Protocol(error) => {
                Error::Network(format!("the reply is not valid HTTP/1.1: {error}"))
            }
            error => Error::Network(error.to_string()),
        }
    }
}

fn head(hop: &Hop<'_>, forwarder: Option<&Proxy>) -> Result<http::Request<()>, Error> {
    let mut head = http::Request::new(());
    head.headers_mut().clone_from(&hop.headers);
    if let Some(Ok(value)) = forwarder.and_then(Proxy::authorization).map(HeaderValue::try_from) {
        head.headers_mut().insert(PROXY_AUTHORIZATION, value);
    }
    *head.method_mut() = Method::from_bytes(hop.method.as_bytes())
        .map_err(|_| Error::Invalid(format!("invalid method {:?}", hop.method)))?;
    let url = [hop.url.scheme(), "://", hop.url.host_and_port(), &hop.url.request_target()];
    *head.uri_mut() = Uri::try_from(url.concat())
        .map_err(|error| Error::Invalid(format!("invalid url: {error}")))?;
    Ok(head)
}

fn run(
    agent: &Agent,
    head: http::Request<()>,
    hop: &Hop<'_>,
) -> Result<http::Response<Body>, ureq::Error> {
    if matches!(hop.method, "POST" | "PUT" | "PATCH") || !hop.body.is_empty() {
        agent.run(head.map(|()| hop.body))
    } else {
        agent.run(head)
    }
}

/// Whether a request that failed on a kept connection may go again on a new one. Neither a close nor
/// a reset proves that the server did not act, so only a request that changes nothing is repeated.
fn may_resend(hop: &Hop<'_>, error: &ureq::Error) -> bool {
    matches!(hop.method, "GET" | "HEAD" | "OPTIONS")
        && matches!(error, ureq::Error::Io(error) if connection::is_stale(error))
}

/// A body that is broken, long or slow costs only its connection.
fn skip(body: Body) {
    let mut start = body.into_reader().take(MAX_SKIPPED_BODY);
    let _ =
        stream::with_silence_limit(SKIPPED_BODY_PATIENCE, || io::copy(&mut start, &mut io::sink()));
}
