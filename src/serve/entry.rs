//! What to serve and where, as the flags spell it: `path[@alias][:port]` and the two hosts.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv6Addr};
use std::path::{Path, PathBuf};

use super::ServerKind;
use crate::error::{Error, Result};
use crate::text;

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub kind: ServerKind,
    pub path: PathBuf,
    pub alias: String,
    pub port: Option<u16>,
    pub rules: SpecRules,
}

/// What other flags say of every mock.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SpecRules {
    /// The file policy's root. A spec may refer to files there, and in its own folder.
    pub root: PathBuf,
    /// Whether requests must fit the spec.
    pub validates: bool,
}

impl Entry {
    pub fn parse(kind: ServerKind, text: &str) -> Result<Self> {
        let invalid = |cause: &str| Error::usage(format!("invalid {kind} entry {text:?}: {cause}"));
        let (rest, port) = match split_port(text) {
            Some((rest, digits)) => match digits.parse() {
                Ok(port @ 1..) => (rest, Some(port)),
                _ => return Err(invalid("the port must be from 1 to 65535")),
            },
            None => (text, None),
        };
        let (path, given_alias) = match rest.rsplit_once('@') {
            Some((path, _)) if split_port(path).is_some() => {
                return Err(invalid("the port goes last, as in <path>@<alias>:<port>"));
            }
            Some((path, alias)) => (Path::new(path), Some(alias)),
            None => (Path::new(rest), None),
        };
        if path.as_os_str().is_empty() {
            return Err(invalid("the path is missing"));
        }
        let name = if kind == ServerKind::Static { path.file_name() } else { path.file_stem() };
        let alias = match given_alias {
            Some(alias) => alias.to_owned(),
            None => alias_from(&name.unwrap_or_default().to_string_lossy()),
        };
        if !text::is_name(&alias) {
            return Err(invalid(&format!(
                "{alias:?} cannot be an alias, which takes letters, digits, `_` and `-` and starts \
                 with a letter or `_`; give one, as in {}@app",
                path.display()
            )));
        }
        Ok(Self { kind, path: path.to_owned(), alias, port, rules: SpecRules::default() })
    }
}

/// `api.shop.test` gives `api_shop_test`, and `2024` gives `_2024`.
fn alias_from(name: &str) -> String {
    let alias = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_");
    if alias.is_empty() || text::is_name(&alias) { alias } else { format!("_{alias}") }
}

fn split_port(text: &str) -> Option<(&str, &str)> {
    text.rsplit_once(':')
        .filter(|(_, port)| !port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()))
}

pub(super) fn check_aliases(entries: &[Entry]) -> Result<()> {
    let mut seen = HashSet::new();
    match entries.iter().find(|entry| !seen.insert((entry.kind as u8, &entry.alias))) {
        Some(Entry { kind, alias, .. }) => Err(Error::usage(format!(
            "duplicate {kind} alias {alias:?}: name each entry, as in <path>@<alias>"
        ))),
        None => Ok(()),
    }
}

/// The host to listen on and the one to put in URLs, both without brackets.
#[derive(Debug, PartialEq)]
pub struct Hosts {
    pub(super) bind: String,
    advertised: String,
}

impl Hosts {
    pub fn new(bind: Option<&str>, advertised: Option<&str>) -> Result<Self> {
        let bind = parse_host("--serve-bind", bind)?;
        let advertised = parse_host("--serve-host", advertised)?;
        let (bind, advertised) = match (bind, advertised) {
            (Some(bind), Some(advertised)) => (bind, advertised),
            (None, None) => ("127.0.0.1", "127.0.0.1"),
            (None, Some(advertised)) if advertised.contains(':') => ("::", advertised),
            (None, Some(advertised)) => ("0.0.0.0", advertised),
            (Some(bind), None) => match bind.parse() {
                Ok(IpAddr::V4(address)) if address.is_unspecified() => (bind, "127.0.0.1"),
                Ok(IpAddr::V6(address)) if address.is_unspecified() => (bind, "::1"),
                _ => (bind, bind),
            },
        };
        Ok(Self { bind: bind.to_owned(), advertised: advertised.to_owned() })
    }

    pub(super) fn url(&self, port: u16) -> String {
        match &self.advertised {
            host if host.contains(':') => format!("http://[{host}]:{port}"),
            host => format!("http://{host}:{port}"),
        }
    }
}

fn parse_host<'a>(flag: &str, text: Option<&'a str>) -> Result<Option<&'a str>> {
    let Some(text) = text.map(str::trim).filter(|text| !text.is_empty()) else {
        return Ok(None);
    };
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    if bare.parse::<Ipv6Addr>().is_ok() {
        Ok(Some(bare))
    } else if text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte)) {
        Ok(Some(text))
    } else {
        Err(Error::usage(format!(
            "invalid {flag}: expected a host name or an address, with no scheme or port"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_split_into_path_alias_and_port() {
        for (kind, text, path, alias, port) in [
            (ServerKind::Static, "./api-mocks/", "./api-mocks/", "api-mocks", None),
            (ServerKind::Static, "dist:8080", "dist", "dist", Some(8080)),
            (ServerKind::Static, "@scope/my site@app:1", "@scope/my site", "app", Some(1)),
            (ServerKind::Static, "a:b@c", "a:b", "c", None),
            (ServerKind::Mock, "specs/users.yaml", "specs/users.yaml", "users", None),
            (ServerKind::Mock, "api.shop.test.json", "api.shop.test.json", "api_shop_test", None),
            (ServerKind::Mock, "2 café.yaml:1", "2 café.yaml", "_2_caf_", Some(1)),
        ] {
            let expected = Entry {
                kind,
                path: path.into(),
                alias: alias.into(),
                port,
                rules: SpecRules::default(),
            };
            assert_eq!(Entry::parse(kind, text), Ok(expected));
        }
        for text in ["", ".", "@a", "a@", "a@1st", "a:0", "a:65536", "a:80@b", "a@b.c", "a@b:"] {
            assert!(Entry::parse(ServerKind::Mock, text).is_err(), "{text}");
        }
    }

    #[test]
    fn any_accepted_entry_reads_the_same_when_written_out_in_full() {
        let mut random = fastrand::Rng::with_seed(3);
        let pieces = ["a", "é", "@", ":", "/", ".", "80", "0", "_", " "];
        let mut accepted = 0;
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..7)).map(|_| pieces[random.usize(..10)]).collect();
            let Ok(entry) = Entry::parse(ServerKind::Static, &text) else { continue };
            let path = entry.path.to_str().unwrap();
            if split_port(path).is_none() {
                let port = entry.port.map(|port| format!(":{port}")).unwrap_or_default();
                let full = format!("{path}@{}{port}", entry.alias);
                assert_eq!(Entry::parse(ServerKind::Static, &full).as_ref(), Ok(&entry), "{text}");
                accepted += 1;
            }
        }
        assert!(accepted > 1000);
    }

    #[test]
    fn each_host_defaults_from_the_other() {
        for (bind, advertised, listens, url) in [
            (None, None, "127.0.0.1", "http://127.0.0.1:1"),
            (None, Some("runner.test"), "0.0.0.0", "http://runner.test:1"),
            (None, Some("[fd00::1]"), "::", "http://[fd00::1]:1"),
            (Some("0.0.0.0"), None, "0.0.0.0", "http://127.0.0.1:1"),
            (Some("::"), None, "::", "http://[::1]:1"),
            (Some("192.0.2.1"), None, "192.0.2.1", "http://192.0.2.1:1"),
            (Some("::1"), Some("runner.test"), "::1", "http://runner.test:1"),
        ] {
            let hosts = Hosts::new(bind, advertised).unwrap();
            assert_eq!((hosts.bind.as_str(), hosts.url(1).as_str()), (listens, url));
        }
        for host in ["127.0.0.1:0", "[::1]:80", "http://a", "a/b", "[a]"] {
            assert!(Hosts::new(Some(host), None).is_err(), "{host}");
        }
    }
}
