//! The syntax `git+SCHEME://[user:token@]host/repository[@revision][//path][?filter=GLOB]`.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::net::{self, Url, percent_decode};
use crate::source::Glob;

pub struct Location {
    /// Everything before the path, without credentials.
    pub name: String,
    pub remote: Remote,
    pub revision: Option<String>,
    pub path: String,
    pub filter: Option<Glob>,
}

#[derive(Debug, PartialEq)]
pub enum Remote {
    Http(Url),
    Ssh(Url),
    Local(PathBuf),
}

impl Location {
    pub fn parse(text: &str) -> Result<Self> {
        let (scheme, rest) =
            text.split_once("://").ok_or_else(|| Error::usage("expected a URL"))?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (versioned, path) = rest.split_once("//").unwrap_or((rest, ""));
        let (repository, revision) = split_revision(versioned);
        let url = |scheme| match Url::parse(&format!("{scheme}://{authority}{repository}")) {
            Ok(url) if url.host().is_empty() => Err(Error::usage("url host is required")),
            outcome => outcome.map_err(Error::usage),
        };
        let remote = match &*scheme.to_ascii_lowercase() {
            "git+http" => Remote::Http(url("http")?),
            "git+https" => Remote::Http(url("https")?),
            "git+ssh" => Remote::Ssh(url("ssh")?),
            "git+file" => {
                let start = if authority == "localhost" { "" } else { authority };
                Remote::Local(percent_decode(&format!("{start}{repository}")).into_owned().into())
            }
            _ => return Err(Error::usage(format!("unsupported scheme `{scheme}`"))),
        };
        let revision = revision.map(|revision| percent_decode(revision).into_owned());
        if revision.as_ref().is_some_and(|name| name.is_empty() || name.contains(char::is_control))
        {
            return Err(Error::usage("expected a branch, a tag or a commit after `@`"));
        }
        Ok(Self {
            name: net::without_credentials(&format!("{scheme}://{authority}{versioned}")).into(),
            remote,
            revision,
            path: percent_decode(path).trim_matches('/').to_owned(),
            filter: Glob::from_query(query)?,
        })
    }
}

/// Both a repository's path and a revision may hold an `@` of their own.
fn split_revision(text: &str) -> (&str, Option<&str>) {
    let text = text.trim_end_matches('/');
    let after_suffix = text.find(".git@").map(|start| start + ".git".len());
    let inside_a_segment = || {
        let mut marks = text.match_indices('@').map(|(at, _)| at);
        marks.find(|&at| !text[..at].ends_with('/')).filter(|_| !text.ends_with(".git"))
    };
    match after_suffix.or_else(inside_a_segment) {
        Some(at) => (&text[..at], Some(&text[at + 1..])),
        None => (text, None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_are_told_apart() {
        let http = |text| Remote::Http(Url::parse(text).unwrap());
        for (text, remote, revision, path) in [
            ("git+https://u:t@h/r.git", http("https://u:t@h/r.git"), None, ""),
            ("git+http://h/r.git//tests/", http("http://h/r.git"), None, "tests"),
            ("git+http://h/r@a/b//c@d.fql", http("http://h/r"), Some("a/b"), "c@d.fql"),
            ("git+http://h/@o/r.git@p@1.0", http("http://h/@o/r.git"), Some("p@1.0"), ""),
            ("git+http://h/a@b/r.git?filter=*//a", http("http://h/a@b/r.git"), None, ""),
            ("git+file:///a%20b@v1//é%20", Remote::Local("/a b".into()), Some("v1"), "é "),
            ("git+file://./r", Remote::Local("./r".into()), None, ""),
        ] {
            let found = Location::parse(text).unwrap();
            let found = (found.remote, found.revision.as_deref(), &*found.path);
            assert_eq!(found, (remote, revision, path), "{text}");
        }
        for text in ["git+http://h/r.git@", "git+http:///r", "git+ftp://h/r", "git+http://h/r?a"] {
            assert!(Location::parse(text).is_err(), "{text}");
        }
    }
}
