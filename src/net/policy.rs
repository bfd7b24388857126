//! What a script may send, and to where. Every check here is a pure function.

use std::fmt::Display;
use std::net::IpAddr;
use std::time::Duration;

use ureq::http::{HeaderName, HeaderValue};

use super::address::{self, Class};
use super::{ConnectionSettings, Error, Request, Url};
use crate::limits::MIB;

pub(super) const TRANSPORT_HEADERS: &[&str] = &[
    "connection",
    "content-length",
    "host",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// One field for each `--policy-http-*` flag. Names are compared in any letter case.
#[derive(Clone)]
pub struct Policy {
    pub allowed_schemes: Vec<String>,
    pub allowed_methods: Vec<String>,
    /// Empty allows every host.
    pub allowed_hosts: Vec<HostRule>,
    pub blocked_hosts: Vec<HostRule>,
    pub allow_localhost: bool,
    pub allow_private_networks: bool,
    pub allow_link_local: bool,
    pub default_headers: Vec<(String, String)>,
    pub blocked_request_headers: Vec<String>,
    pub timeout: Option<Duration>,
    pub max_request_size: usize,
    pub max_response_size: usize,
    pub max_response_header_size: usize,
    pub follow_redirects: bool,
    pub max_redirects: usize,
    /// The TLS and proxy flags, which go wherever the policy goes.
    pub connections: ConnectionSettings,
}

impl Default for Policy {
    fn default() -> Self {
        let methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
        Self {
            allowed_schemes: vec!["http".into(), "https".into()],
            allowed_methods: methods.map(String::from).into(),
            allowed_hosts: Vec::new(),
            blocked_hosts: Vec::new(),
            allow_localhost: false,
            allow_private_networks: false,
            allow_link_local: false,
            default_headers: Vec::new(),
            blocked_request_headers: Vec::new(),
            timeout: Some(Duration::from_secs(30)),
            max_request_size: 16 * MIB,
            max_response_size: 16 * MIB,
            max_response_header_size: MIB,
            follow_redirects: true,
            max_redirects: 10,
            connections: ConnectionSettings::default(),
        }
    }
}

/// An entry of a host list: `host` for any port, or `host:port`.
#[derive(Clone, Debug)]
pub struct HostRule(Url);

impl HostRule {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        if text.contains('*') {
            return Err("wildcards are not supported");
        }
        let bare_ipv6 = text.contains(':') && text.parse::<IpAddr>().is_ok();
        // A scheme with no default port, so that `:80` stays.
        let url = if bare_ipv6 { format!("tcp://[{text}]") } else { format!("tcp://{text}") };
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:[]".contains(c);
        Url::parse(&url)
            .ok()
            .filter(|url| !url.host().is_empty() && text.chars().all(is_plain))
            .map(Self)
            .ok_or("must be an ASCII host or host:port, with no scheme or path")
    }

    /// A URL with its host, and its port if it names one.
    pub fn url(&self) -> &Url {
        &self.0
    }

    pub fn matches(&self, url: &Url) -> bool {
        let same_host = match (self.0.address(), url.address()) {
            (Some(ours), Some(theirs)) => {
                address::unwrap_ipv4(ours) == address::unwrap_ipv4(theirs)
            }
            _ => address::bare_name(self.0.host()) == address::bare_name(url.host()),
        };
        same_host && self.0.port().is_none_or(|port| url.port_or_default() == Some(port))
    }
}

/// A refusal, before it is known what was refused: a request, a redirect or a connection.
struct Refusal(String);

impl Refusal {
    fn new(subject: &str, value: impl Display, reason: &str, remedy: &str) -> Self {
        let value = value.to_string();
        let remedy = if remedy.is_empty() { String::new() } else { format!(" ({remedy})") };
        Self(format!("{subject} {value:?}: {reason}{remedy}"))
    }

    fn of(self, what: &str) -> Error {
        Error::Denied(format!("{what} blocked by access policy: {}", self.0))
    }
}

impl Policy {
    /// The rules for what a browser page loads: schemes, host lists and link-local literals.
    /// WebSockets count as HTTP, and what a page holds itself (`data:`, `blob:`, `about:`) is free.
    pub fn check_page_request(&self, url: &Url, has_address_rules: bool) -> Result<(), Error> {
        let scheme = match url.scheme() {
            "data" | "blob" | "about" => return Ok(()),
            "ws" => "http",
            "wss" => "https",
            scheme => scheme,
        };
        let address = url.address().filter(|_| has_address_rules);
        let link_local = address.filter(|&ip| address::classify(ip) == Class::LinkLocal);
        self.check_scheme(scheme)
            .and_then(|()| self.check_host_lists(url))
            .and_then(|()| link_local.map_or(Ok(()), |address| self.check_class(address)))
            .map_err(|refusal| refusal.of("request"))
    }

    /// Whether HTTP allows a header.
    pub fn is_valid_header(name: &str, value: &str) -> bool {
        typed_header(name, value).is_ok()
    }

    /// Why a header cannot be sent under any policy, if it cannot.
    pub fn header_fault(name: &str, value: &str) -> Option<&'static str> {
        if contains(TRANSPORT_HEADERS, name) {
            return Some("request header is reserved for the transport");
        }
        typed_header(name, value).err()
    }

    pub(super) fn check_request(
        &self,
        request: &Request,
        what: &str,
        has_address_rules: bool,
    ) -> Result<(), Error> {
        self.check_target(request)
            .and_then(
                |()| if has_address_rules { self.check_address(&request.url) } else { Ok(()) },
            )
            .and_then(|()| request.headers.iter().try_for_each(|(name, _)| self.check_header(name)))
            .and_then(|()| self.check_host_header(request))
            .map_err(|refusal| refusal.of(what))?;
        let (size, limit) = (request.body.len(), self.max_request_size);
        if size > limit {
            return Err(Error::Denied(format!(
                "request body exceeds limit: {size} > {limit} (see --policy-http-max-request-size)"
            )));
        }
        Ok(())
    }

    /// Those of a name's addresses that may be connected to; an error if that leaves none.
    pub(super) fn admit(&self, mut addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, Error> {
        let refusal = addresses.iter().find_map(|&address| self.check_class(address).err());
        addresses.retain(|&address| self.check_class(address).is_ok());
        match refusal {
            Some(refusal) if addresses.is_empty() => Err(refusal.of("connection destination")),
            _ => Ok(addresses),
        }
    }

    /// A proxy may connect to any of a name's addresses, so each of them must be allowed.
    pub(super) fn admit_all(&self, addresses: &[IpAddr]) -> Result<(), Error> {
        let outcome = addresses.iter().try_for_each(|&address| self.check_class(address));
        outcome.map_err(|refusal| refusal.of("connection destination"))
    }

    fn check_target(&self, Request { method, url, .. }: &Request) -> Result<(), Refusal> {
        if !contains(&self.allowed_methods, method) {
            let remedy = "see --policy-http-allowed-methods";
            return Err(Refusal::new("method", method, "method is not allowed", remedy));
        }
        if url.credentials().is_some() {
            let reason = "URL user information is not allowed (send an Authorization header)";
            return Err(Refusal(format!("URL credentials: {reason}")));
        }
        self.check_scheme(url.scheme())?;
        self.check_host_lists(url)
    }

    fn check_address(&self, url: &Url) -> Result<(), Refusal> {
        let host = url.host();
        if address::is_localhost(host) && !self.allow_localhost {
            let remedy = "allow it with --policy-http-allow-localhost";
            return Err(Refusal::new("host", host, "localhost is not allowed", remedy));
        }
        url.address().map_or(Ok(()), |address| self.check_class(address))
    }

    fn check_scheme(&self, scheme: &str) -> Result<(), Refusal> {
        let remedy = match scheme {
            "http" | "https" if contains(&self.allowed_schemes, scheme) => return Ok(()),
            "http" | "https" => "see --policy-http-allowed-schemes",
            _ => "only http and https can be",
        };
        Err(Refusal::new("scheme", scheme, "scheme is not allowed", remedy))
    }

    fn check_host_lists(&self, url: &Url) -> Result<(), Refusal> {
        let listed = |rules: &[HostRule]| rules.iter().any(|rule| rule.matches(url));
        let (reason, remedy) = if listed(&self.blocked_hosts) {
            ("host is blocked", "see --policy-http-blocked-hosts")
        } else if !self.allowed_hosts.is_empty() && !listed(&self.allowed_hosts) {
            ("host is not allowed", "see --policy-http-allowed-hosts")
        } else {
            return Ok(());
        };
        Err(Refusal::new("host", url.host(), reason, remedy))
    }

    fn check_class(&self, address: IpAddr) -> Result<(), Refusal> {
        let (reason, remedy) = match address::classify(address) {
            Class::Loopback if !self.allow_localhost => {
                ("localhost is not allowed", "allow it with --policy-http-allow-localhost")
            }
            Class::Private if !self.allow_private_networks => (
                "private networks are not allowed",
                "allow them with --policy-http-allow-private-networks",
            ),
            Class::LinkLocal if !self.allow_link_local => (
                "link-local addresses are not allowed",
                "allow them with --policy-http-allow-link-local",
            ),
            Class::Public | Class::Loopback | Class::Private | Class::LinkLocal => return Ok(()),
            Class::Unspecified => ("unspecified addresses are not allowed", ""),
            Class::Multicast => ("multicast addresses are not allowed", ""),
            Class::Reserved => ("reserved addresses are not allowed", ""),
            Class::NonPublic => ("non-public addresses are not allowed", ""),
        };
        Err(Refusal::new("address", address, reason, remedy))
    }

    /// A `Host` header chooses a site as the URL does, so the host lists judge it too.
    fn check_host_header(&self, request: &Request) -> Result<(), Refusal> {
        let mut hosts = request.headers.iter().filter(|(name, _)| is_host(name));
        let Some((_, host)) = hosts.next() else { return Ok(()) };
        let url = Url::parse(&format!("{}://{host}", request.url.scheme()));
        match url {
            Ok(url) if HostRule::parse(host).is_ok() && hosts.next().is_none() => {
                self.check_host_lists(&url)
            }
            _ => Err(Refusal::new("header", "Host", "it must be one ASCII host or host:port", "")),
        }
    }

    fn check_header(&self, name: &str) -> Result<(), Refusal> {
        let (reason, remedy) = if contains(TRANSPORT_HEADERS, name) && !is_host(name) {
            ("request header is reserved for the transport", "")
        } else if contains(&self.blocked_request_headers, name) {
            ("request header is not allowed", "see --policy-http-blocked-request-headers")
        } else {
            return Ok(());
        };
        Err(Refusal::new("header", name, reason, remedy))
    }
}

fn is_host(name: &str) -> bool {
    name.eq_ignore_ascii_case("host")
}

/// A header as it is sent, or the reason why it cannot be.
pub(super) fn typed_header(
    name: &str,
    value: &str,
) -> Result<(HeaderName, HeaderValue), &'static str> {
    let name = HeaderName::from_bytes(name.as_bytes()).map_err(|_| "name is not a valid token")?;
    match HeaderValue::from_bytes(value.as_bytes()) {
        Ok(value) => Ok((name, value)),
        Err(_) if value.contains(['\r', '\n']) => Err("value contains a newline"),
        Err(_) => Err("value contains a control character"),
    }
}

pub(super) fn contains(names: &[impl AsRef<str>], name: &str) -> bool {
    names.iter().any(|known| known.as_ref().eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    fn verdict(policy: &Policy, text: &str) -> String {
        let outcome = policy.check_request(&Request::get(url(text)), "request", true);
        outcome.map_or_else(|error| error.to_string(), |()| "allowed".into())
    }

    #[test]
    fn each_flag_lifts_its_own_class_alone() {
        let targets =
            ["http://a.localhost.", "http://127.1", "http://10.0.0.1", "http://[fe80::1]"];
        let flags = ["localhost", "localhost", "private-networks", "link-local"];
        for lifted in ["", "localhost", "private-networks", "link-local"] {
            let policy = Policy {
                allow_localhost: lifted == "localhost",
                allow_private_networks: lifted == "private-networks",
                allow_link_local: lifted == "link-local",
                ..Policy::default()
            };
            for (target, flag) in targets.into_iter().zip(flags) {
                let denial = format!("--policy-http-allow-{flag}");
                let expected = if flag == lifted { "allowed" } else { &denial };
                let verdict = verdict(&policy, target);
                assert!(verdict.trim_end_matches(')').ends_with(expected), "{target}: {verdict}");
            }
            assert!(verdict(&policy, "http://0.0.0.0").contains("unspecified addresses"));
        }
    }

    #[test]
    fn host_rules_match_every_spelling() {
        for (rule, target, matches) in [
            ("Example.test", "https://EXAMPLE.test.:8443/", true),
            ("example.test:443", "https://example.test/", true),
            ("example.test:443", "http://example.test/", false),
            ("example.test", "https://www.example.test/", false),
            ("127.0.0.1", "http://0x7f.1/", true),
            ("127.0.0.1", "http://[::ffff:7f00:1]/", true),
            ("::1", "http://[0::1]:81/", true),
        ] {
            assert_eq!(HostRule::parse(rule).unwrap().matches(&url(target)), matches, "{target}");
        }
        for rule in ["", "*.test", "http://a", "a/b", "a:0", "é.test", "u@a"] {
            assert!(HostRule::parse(rule).is_err(), "{rule}");
        }
    }

    #[test]
    fn refused_addresses_of_a_name_are_skipped() {
        let [private, public] = ["10.0.0.1", "192.0.0.9"].map(|text| text.parse().unwrap());
        assert_eq!(Policy::default().admit(vec![private, public]), Ok(vec![public]));
        assert_eq!(Policy::default().admit_all(&[public]), Ok(()));
        assert!(Policy::default().admit_all(&[public, private]).is_err());
        let error = Policy::default().admit(vec![private]).unwrap_err().to_string();
        assert!(error.starts_with("http: connection destination blocked by access policy"));
    }

    #[test]
    fn pages_need_no_flag_for_local_networks() {
        let blocked_hosts = vec![HostRule::parse("blocked.test").unwrap()];
        let policy = Policy { blocked_hosts, ..Policy::default() };
        for target in ["http://localhost", "ws://10.0.0.1", "data:text/html,a", "about:blank"] {
            assert_eq!(policy.check_page_request(&url(target), true), Ok(()), "{target}");
        }
        for target in ["file:///a", "http://169.254.0.1", "wss://blocked.test", "chrome://gpu"] {
            assert!(policy.check_page_request(&url(target), true).is_err(), "{target}");
        }
    }
}
