//! Checks a runtime's target and options. No error here repeats a value: values hold tokens.

use std::time::Duration;

use super::Runtime;
use super::binary::Binary;
use super::builtin::Builtin;
use super::http::Http;
use crate::data::{Data, Map};
use crate::duration;
use crate::error::{Error, Result};
use crate::fql::Services;
use crate::net::{ConnectionSettings, Policy, Url, UrlError};

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TARGETS: &str = "builtin, an HTTP/HTTPS URL, bin:<path>, or wire+tcp://127.0.0.1:<port>";

#[derive(Debug, PartialEq, Eq)]
pub enum Target {
    Builtin,
    Http(Url),
    Binary(String),
    Wire { port: u16 },
}

/// Makes the connection, if the runtime has one. Only the built-in runtime uses the services.
pub type Connector = Box<dyn FnOnce(Services) -> Result<Box<dyn Runtime>>>;

impl Target {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (scheme, rest) = text.split_once(':').unwrap_or(("", text));
        match (scheme.to_ascii_lowercase().as_str(), rest) {
            _ if text.is_empty() || text == "builtin" => Ok(Self::Builtin),
            ("http" | "https", _) => http_target(text).map(Self::Http),
            ("bin", "" | "//") => {
                Err(Error::usage("invalid bin: target: use bin:<path> or bin://<name>"))
            }
            ("bin", _) => Ok(Self::Binary(rest.strip_prefix("//").unwrap_or(rest).to_owned())),
            ("wire+tcp", _) => wire_port(rest).map(|port| Self::Wire { port }),
            _ => Err(Error::usage(format!("unsupported --runtime target: use {TARGETS}"))),
        }
    }

    /// What messages call this kind of runtime.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Builtin => "built-in",
            Self::Http(_) => "HTTP",
            Self::Binary(_) => "binary",
            Self::Wire { .. } => "Wire",
        }
    }

    /// `shared` holds the parameters that a binary runtime gets with every script.
    pub fn configure(
        self,
        options: &Map,
        shared: Map,
        connections: &ConnectionSettings,
    ) -> Result<Connector> {
        let supported: &[&str] = match self {
            Self::Builtin => &[],
            Self::Http(_) => &["headers", "cookies", "path"],
            Self::Binary(_) => &["flags"],
            Self::Wire { .. } => &["connect-timeout"],
        };
        if let Some(name) = options.keys().filter(|name| !supported.contains(&&***name)).min() {
            let list = if supported.is_empty() {
                "no adapter options".into()
            } else {
                supported.join(", ")
            };
            return Err(Error::usage(format!(
                "runtime option {name:?} is not supported by {} runtimes (supported: {list}); \
                 use --param for FQL inputs",
                self.kind()
            )));
        }
        let ready = |runtime: Box<dyn Runtime>| -> Connector { Box::new(|_| Ok(runtime)) };
        match self {
            Self::Builtin => Ok(Box::new(|services| Ok(Box::new(Builtin::new(services))))),
            Self::Http(url) => {
                let (headers, run_url) = (headers(options)?, run_url(&url, options)?);
                Ok(ready(Box::new(Http::new(url, run_url, headers, connections))))
            }
            Self::Binary(program) => {
                Ok(ready(Box::new(Binary::new(program, flags(options)?, shared))))
            }
            Self::Wire { port } => wire(port, connect_timeout(options)?),
        }
    }
}

#[cfg(feature = "wire")]
fn wire(port: u16, timeout: Duration) -> Result<Connector> {
    Ok(Box::new(move |_| Ok(Box::new(super::wire::Wire::connect(port, timeout)?))))
}

#[cfg(not(feature = "wire"))]
fn wire(_port: u16, _timeout: Duration) -> Result<Connector> {
    Err(Error::usage("this build of lab has no Wire runtime: it needs the cargo feature `wire`"))
}

fn http_target(text: &str) -> Result<Url> {
    let authority = text.split(['/', '?', '#']).nth(2).unwrap_or_default();
    let problem = match Url::parse(text) {
        Ok(url) if !url.host().is_empty() => return Ok(url.with_query(None).without_fragment()),
        Err(UrlError::Port) => "port must be from 1 to 65535",
        _ if authority.matches(':').count() > 1 && !authority.contains(['[', '@']) => {
            "IPv6 addresses must be bracketed"
        }
        _ => "expected an HTTP/HTTPS URL with a host and optional port",
    };
    Err(Error::usage(format!("invalid HTTP runtime target: {problem}")))
}

fn wire_port(rest: &str) -> Result<u16> {
    let address = rest.strip_prefix("//").unwrap_or_default();
    let digits = address.strip_prefix("127.0.0.1:").filter(|port| !port.starts_with('+'));
    let problem = match digits.and_then(|digits| digits.parse().ok()) {
        Some(port @ 1..) => return Ok(port),
        _ if address.contains(['@', '/', '?', '#']) => {
            "credentials, paths, queries, and fragments are not supported"
        }
        _ => "use wire+tcp://127.0.0.1:<port> with a port from 1 to 65535",
    };
    Err(Error::usage(format!("invalid Wire target: {problem}")))
}

fn invalid(option: &str, problem: impl std::fmt::Display) -> Error {
    Error::usage(format!("runtime option {option:?} {problem}"))
}

/// The entries of an option that is an object of strings.
fn entries(
    options: &Map,
    option: &str,
    noun: &str,
    is_valid: impl Fn(&str, &str) -> bool,
) -> Result<Vec<(String, String)>> {
    let Some(value) = options.get(option) else { return Ok(Vec::new()) };
    let object = value.as_object();
    let object = object.ok_or_else(|| invalid(option, "must be a JSON object of strings"))?;
    let entry = |(name, value): (&String, &Data)| match value.as_str() {
        Some(value) if is_valid(name, value) => Ok((name.clone(), value.to_owned())),
        Some(_) => Err(invalid(option, format_args!("entry {name:?} is not a valid HTTP {noun}"))),
        None => Err(invalid(option, format_args!("entry {name:?} must be a string"))),
    };
    object.iter().map(entry).collect()
}

/// The `headers` option, with the `cookies` option as one more header.
fn headers(options: &Map) -> Result<Vec<(String, String)>> {
    let is_header = |name: &str, value: &str| Policy::header_fault(name, value).is_none();
    let cookies = entries(options, "cookies", "cookie", |name, value| {
        let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && !b"\";\\".contains(&byte);
        ureq::http::HeaderName::try_from(name).is_ok() && value.bytes().all(is_plain)
    })?;
    let (given, mut headers): (Vec<_>, Vec<_>) = entries(options, "headers", "header", is_header)?
        .into_iter()
        .partition(|(name, _)| name.eq_ignore_ascii_case("cookie"));
    let cookies = cookies.into_iter().map(|(name, value)| match value.contains([' ', ',']) {
        true => format!("{name}=\"{value}\""),
        false => format!("{name}={value}"),
    });
    let cookies: Vec<_> = given.into_iter().map(|(_, value)| value).chain(cookies).collect();
    if !cookies.is_empty() {
        headers.push(("cookie".into(), cookies.join("; ")));
    }
    Ok(headers)
}

fn run_url(target: &Url, options: &Map) -> Result<Url> {
    let problem = match options.get("path") {
        None => return Ok(target.clone()),
        Some(Data::String(path)) if path.contains(char::is_control) => {
            "must be a valid URL reference"
        }
        Some(Data::String(path)) => match target.join(path) {
            Ok(url) if !url.is_http() => "must resolve to an HTTP/HTTPS URL",
            // Joined as a browser joins it, `http:///run` would name the host `run`.
            Ok(url) if Url::parse(path) != Err(UrlError::NoHost) => return Ok(url),
            _ => "must resolve to a valid HTTP/HTTPS URL",
        },
        Some(_) => "must be a JSON string",
    };
    Err(invalid("path", problem))
}

fn flags(options: &Map) -> Result<Vec<String>> {
    let flags = options.get("flags").cloned().map_or(Ok(Vec::new()), serde_json::from_value);
    flags.map_err(|_| invalid("flags", "must be a JSON array of strings"))
}

fn connect_timeout(options: &Map) -> Result<Duration> {
    let problem = match options.get("connect-timeout") {
        None => return Ok(DEFAULT_CONNECT_TIMEOUT),
        Some(Data::String(text)) => match duration::parse(text) {
            Some(timeout) if !timeout.is_zero() => return Ok(timeout),
            _ => "must be a positive duration",
        },
        Some(_) => "must be a JSON duration string",
    };
    Err(invalid("connect-timeout", format_args!("{problem}, such as \"5s\"")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_are_read_as_written() {
        let binary = |program: &str| Target::Binary(program.into());
        for (text, expected) in [
            ("", Target::Builtin),
            ("bin:/opt/my ferret/é#1%20", binary("/opt/my ferret/é#1%20")),
            ("bin:///opt/ferret", binary("/opt/ferret")),
            ("BIN://ferret", binary("ferret")),
            ("bin:./ferret", binary("./ferret")),
            ("wire+tcp://127.0.0.1:00042", Target::Wire { port: 42 }),
            ("HTTPS://a.test/api?x=1#y", Target::Http(Url::parse("https://a.test/api").unwrap())),
        ] {
            assert_eq!(Target::parse(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn bad_targets_are_explained_and_not_repeated() {
        for (problem, targets) in [
            ("unsupported --runtime", &["wire", "buildin", "tcp://127.0.0.1:1", ":builtin"][..]),
            ("invalid bin:", &["bin:", "bin://"]),
            ("with a host", &["http://", "http:secret", "http://a secret/"]),
            ("must be bracketed", &["http://::1:80/secret"]),
            ("port must be", &["http://a.test:0", "https://a.test:65536", "http://a.test:secret"]),
            ("credentials, paths", &["wire+tcp://secret@127.0.0.1:1", "wire+tcp://127.0.0.1:1/"]),
            ("credentials, paths", &["wire+tcp://127.0.0.1:1?", "wire+tcp://127.0.0.1:1#"]),
            ("with a port", &["wire+tcp://localhost:1", "wire+tcp://[::1]:1", "wire+tcp:1"]),
            ("with a port", &["wire+tcp://127.0.0.2:1", "wire+tcp://127.0.0.1"]),
            ("with a port", &["wire+tcp://127.0.0.1:0", "wire+tcp://127.0.0.1:+1"]),
            ("with a port", &["wire+tcp://127.0.0.1:65536"]),
        ] {
            for target in targets {
                let error = Target::parse(target).unwrap_err().to_string();
                assert!(error.contains(problem) && !error.contains("secret"), "{target}: {error}");
            }
        }
    }
}
