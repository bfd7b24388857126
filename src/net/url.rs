//! Absolute URLs (RFC 3986), read as leniently as people write them.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::net::{IpAddr, Ipv6Addr};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::address;

const UNSAFE_IN_QUERY: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'#');
const UNSAFE_IN_PATH: &AsciiSet =
    &UNSAFE_IN_QUERY.add(b'?').add(b'`').add(b'{').add(b'}').add(b'\\').add(b'^').add(b'|');

/// Spaces and non-ASCII text after the host are percent-encoded. Neither `Display` nor `Debug`
/// shows the credentials.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Url {
    scheme: String,
    authority: Option<Authority>,
    path: String,
    query: Option<String>,
    fragment: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Authority {
    user_information: Option<String>,
    host: String,
    port: Option<u16>,
}

/// It never quotes the URL, which may hold a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UrlError {
    NoScheme,
    Host,
    Port,
}

impl fmt::Display for UrlError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::NoScheme => "url scheme is required",
            Self::Host => "url host is not valid (an IPv6 address goes in brackets)",
            Self::Port => "url port must be from 1 to 65535",
        })
    }
}

impl std::error::Error for UrlError {}

impl Url {
    pub fn parse(text: &str) -> Result<Self, UrlError> {
        let text = clean(text);
        let (scheme, rest) = split_scheme(&text).ok_or(UrlError::NoScheme)?;
        Self::from_parts(scheme, rest)
    }

    fn from_parts(scheme: &str, rest: &str) -> Result<Self, UrlError> {
        let (rest, fragment) = split_off(rest, '#');
        let (rest, query) = split_off(rest, '?');
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => {
                let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                (Some(Authority::parse(authority)?), path)
            }
            None => (None, rest),
        };
        // The path of `data:` or `mailto:` is not made of segments, and stays nearly as written.
        let unsafe_in_path = if path.starts_with('/') { UNSAFE_IN_PATH } else { CONTROLS };
        Ok(Self {
            scheme: scheme.to_ascii_lowercase(),
            authority,
            path: encode(path, unsafe_in_path),
            query: query.map(|query| encode(query, UNSAFE_IN_QUERY)),
            fragment: fragment.map(|fragment| encode(fragment, UNSAFE_IN_QUERY)),
        })
    }

    /// Resolves a reference, such as a link or a `Location`, against this URL.
    pub fn join(&self, reference: &str) -> Result<Self, UrlError> {
        let reference = clean(reference);
        let (scheme, rest) = split_scheme(&reference).unwrap_or((&self.scheme, &reference));
        let mut url = Self::from_parts(scheme, rest)?;
        if rest.len() == reference.len() && url.authority.is_none() {
            url.authority.clone_from(&self.authority);
            if url.path.is_empty() {
                url.path.clone_from(&self.path);
                url.query = url.query.or_else(|| self.query.clone());
            } else if !url.path.starts_with('/') {
                let folder = self.path.rfind('/').map_or("", |slash| &self.path[..slash]);
                url.path = format!("{folder}/{}", encode(&url.path, UNSAFE_IN_PATH));
            }
        }
        if url.path.starts_with('/') && url.path.contains("/.") {
            url.path = remove_dot_segments(&url.path);
        }
        Ok(url)
    }

    /// In lower case.
    pub fn scheme(&self) -> &str {
        &self.scheme
    }

    pub fn is_http(&self) -> bool {
        matches!(self.scheme(), "http" | "https")
    }

    /// In lower case, without brackets; empty if there is none.
    pub fn host(&self) -> &str {
        self.authority.as_ref().map_or("", |authority| &authority.host)
    }

    /// The host, if it is an address in any notation, such as `127.1`.
    pub fn address(&self) -> Option<IpAddr> {
        address::parse_literal(self.host())
    }

    /// The port as written.
    pub fn port(&self) -> Option<u16> {
        self.authority.as_ref()?.port
    }

    pub fn port_or_default(&self) -> Option<u16> {
        self.port().or(match self.scheme() {
            "http" | "ws" => Some(80),
            "https" | "wss" => Some(443),
            _ => None,
        })
    }

    /// `host[:port]`, with brackets around an IPv6 address.
    pub fn host_and_port(&self) -> String {
        self.authority.as_ref().map(Authority::to_string).unwrap_or_default()
    }

    /// `scheme://host[:port]`.
    pub fn origin(&self) -> String {
        format!("{}://{}", self.scheme, self.host_and_port())
    }

    pub fn same_origin(&self, other: &Self) -> bool {
        (self.scheme(), self.host(), self.port_or_default())
            == (other.scheme(), other.host(), other.port_or_default())
    }

    /// The decoded user name and password. A missing password is empty.
    pub fn credentials(&self) -> Option<(String, String)> {
        let (user, password) = split_off(self.authority.as_ref()?.user_information.as_ref()?, ':');
        Some((percent_decode(user).into(), percent_decode(password.unwrap_or("")).into()))
    }

    pub(super) fn inherit_credentials(&mut self, source: &Self) {
        if let (Some(ours), Some(theirs)) = (&mut self.authority, &source.authority)
            && ours.user_information.is_none()
        {
            ours.user_information.clone_from(&theirs.user_information);
        }
    }

    /// Percent-encoded; empty for `http://host`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Percent-encoded; see [`super::form::decode`].
    pub fn query(&self) -> Option<&str> {
        self.query.as_deref()
    }

    pub fn fragment(&self) -> Option<&str> {
        self.fragment.as_deref()
    }

    pub fn with_scheme(mut self, scheme: &str) -> Self {
        self.scheme = scheme.to_ascii_lowercase();
        self
    }

    pub fn with_path(mut self, path: &str) -> Self {
        self.path = encode(path, UNSAFE_IN_PATH);
        if self.authority.is_some() && !path.is_empty() && !path.starts_with('/') {
            self.path.insert(0, '/');
        }
        self
    }

    pub fn with_query(mut self, query: Option<&str>) -> Self {
        self.query = query.map(|query| encode(query, UNSAFE_IN_QUERY));
        self
    }

    pub fn without_fragment(mut self) -> Self {
        self.fragment = None;
        self
    }

    /// What goes in a request line: the path, never empty, and the query.
    pub fn request_target(&self) -> String {
        let path = if self.path.is_empty() { "/" } else { &self.path };
        match &self.query {
            Some(query) => [path, "?", query].concat(),
            None => path.to_owned(),
        }
    }
}

impl Authority {
    pub(super) fn parse(text: &str) -> Result<Self, UrlError> {
        let (user_information, rest) = match text.rsplit_once('@') {
            Some((user_information, rest)) => (Some(user_information.to_owned()), rest),
            None => (None, text),
        };
        let (host, port) = if let Some(rest) = rest.strip_prefix('[') {
            let (host, after) = rest.split_once(']').ok_or(UrlError::Host)?;
            host.parse::<Ipv6Addr>().map_err(|_| UrlError::Host)?;
            if !after.is_empty() && !after.starts_with(':') {
                return Err(UrlError::Host);
            }
            (host, after.get(1..))
        } else {
            let (host, port) = split_off(rest, ':');
            let allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '.' | '_' | '~');
            if !host.chars().all(allowed) || port.is_some_and(|port| port.contains(':')) {
                return Err(UrlError::Host);
            }
            (host, port)
        };
        let port = port.filter(|port| !port.is_empty()).map(|digits| {
            let port = digits.parse().ok().filter(|&port| port != 0 && !digits.starts_with('+'));
            port.ok_or(UrlError::Port)
        });
        Ok(Self { user_information, host: host.to_ascii_lowercase(), port: port.transpose()? })
    }
}

impl fmt::Display for Authority {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.host.contains(':') {
            write!(out, "[{}]", self.host)?;
        } else {
            out.write_str(&self.host)?;
        }
        self.port.map_or(Ok(()), |port| write!(out, ":{port}"))
    }
}

impl fmt::Display for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:", self.scheme)?;
        if let Some(authority) = &self.authority {
            write!(out, "//{authority}")?;
        } else if self.path.starts_with("//") {
            // Or the start of the path would be read back as a host.
            out.write_str("/.")?;
        }
        out.write_str(&self.path)?;
        for (mark, part) in [('?', &self.query), ('#', &self.fragment)] {
            if let Some(part) = part {
                out.write_char(mark)?;
                out.write_str(part)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// Bytes that are not UTF-8 become U+FFFD.
pub fn percent_decode(text: &str) -> Cow<'_, str> {
    percent_decode_str(text).decode_utf8_lossy()
}

/// Browsers ignore surrounding blanks, and tabs and line breaks anywhere.
fn clean(text: &str) -> Cow<'_, str> {
    let text = text.trim_matches(|c| c <= ' ');
    let breaks = ['\t', '\n', '\r'];
    if text.contains(breaks) { text.replace(breaks, "").into() } else { text.into() }
}

/// What stands before the first `:` and after it, if that can be a scheme.
pub fn split_scheme(text: &str) -> Option<(&str, &str)> {
    text.split_once(':').filter(|(scheme, _)| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'))
    })
}

fn split_off(text: &str, mark: char) -> (&str, Option<&str>) {
    text.split_once(mark).map_or((text, None), |(before, after)| (before, Some(after)))
}

fn encode(text: &str, unsafe_bytes: &'static AsciiSet) -> String {
    utf8_percent_encode(text, unsafe_bytes).collect()
}

fn remove_dot_segments(path: &str) -> String {
    let mut kept = Vec::new();
    for segment in path[1..].split('/') {
        match segment {
            "." => {}
            ".." => drop(kept.pop()),
            _ => kept.push(segment),
        }
    }
    if path.ends_with("/.") || path.ends_with("/..") {
        kept.push("");
    }
    format!("/{}", kept.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn references_resolve() {
        let base = Url::parse("http://user:secret@a/b/c/d?q#f").unwrap();
        for (reference, expected) in [
            ("", "http://a/b/c/d?q"),
            ("g", "http://a/b/c/g"),
            ("./g/", "http://a/b/c/g/"),
            ("/g", "http://a/g"),
            ("//G:81", "http://g:81"),
            ("?y", "http://a/b/c/d?y"),
            ("#s", "http://a/b/c/d?q#s"),
            ("..", "http://a/b/"),
            ("../../../g", "http://a/g"),
            (".g/..g", "http://a/b/c/.g/..g"),
            ("g?y/../x", "http://a/b/c/g?y/../x"),
            (" é 1.fql?a b\r\n", "http://a/b/c/%C3%A9%201.fql?a%20b"),
            ("a%20b", "http://a/b/c/a%20b"),
            ("HTTPS://[::1]:8/a/../b", "https://[::1]:8/b"),
            ("mailto:a b@c", "mailto:a b@c"),
        ] {
            assert_eq!(base.join(reference).unwrap().to_string(), expected, "{reference}");
        }
        assert_eq!(base.join("g").unwrap().credentials(), Some(("user".into(), "secret".into())));
        assert_eq!(base.join("//a/g").unwrap().credentials(), None);
    }

    #[test]
    fn bad_urls_are_refused() {
        for (text, error) in [
            ("/a", UrlError::NoScheme),
            ("http://a b/", UrlError::Host),
            ("http://a\\b/", UrlError::Host),
            ("http://::1/", UrlError::Host),
            ("http://[::1]x/", UrlError::Host),
            ("http://a:0/", UrlError::Port),
            ("http://a:+1/", UrlError::Port),
            ("http://a:65536/", UrlError::Port),
        ] {
            assert_eq!(Url::parse(text), Err(error), "{text}");
        }
    }

    #[test]
    fn what_is_displayed_parses_back() {
        let pieces = ["/", "//", ".", "..", ":", "?", "#", "é", " ", "%", "a", "[", "]", "8", "\\"];
        let mut random = fastrand::Rng::with_seed(1);
        let base = Url::parse("http://host/a/b").unwrap();
        for _ in 0..20_000 {
            let text: String =
                (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Some(url) = base.join(&text).ok().filter(Url::is_http) {
                assert_eq!(Url::parse(&url.to_string()).as_ref(), Ok(&url), "{text}");
                assert!(url.request_target().bytes().all(|byte| byte.is_ascii_graphic()));
            }
        }
    }

    #[test]
    fn a_path_is_never_shown_as_a_host() {
        let joined = Url::parse("http://a/").unwrap().join("https:/.//b/c").unwrap();
        assert_eq!((joined.host(), joined.to_string().as_str()), ("", "https:/.//b/c"));
    }
}
