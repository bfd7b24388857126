//! `--map-host`: sending the requests for one host to another server, unseen by the script.

use super::entry::{Headers, Sent};
use crate::data::Map;
use crate::error::{Error, Result};
use crate::net::{HostRule, Url};
use crate::text;

#[derive(Clone)]
pub struct MappedHost {
    pub host: HostRule,
    /// A URL, or until [`Self::resolve`], one of Lab's servers as `@lab.static.site`.
    target: String,
}

impl MappedHost {
    /// From `HOST=TARGET`.
    pub fn parse(text: &str) -> Result<Self> {
        let Some((host, target)) = text.split_once('=') else {
            return Err(Error::usage("expected HOST=URL or HOST=@lab.static.ALIAS"));
        };
        let host = HostRule::parse(host.trim());
        let host = host.map_err(|why| Error::usage(why).context("the host before `=`"))?;
        let target = target.trim();
        let is_base = |url: Url| {
            url.is_http() && url.credentials().is_none() && url.query().or(url.fragment()).is_none()
        };
        if !target.starts_with('@') && !Url::parse(target).is_ok_and(is_base) {
            return Err(Error::usage(
                "the target must be one of Lab's servers, or an http or https URL with no credentials and no query",
            ));
        }
        Ok(Self { host, target: target.to_owned() })
    }

    /// `lab` is the start of `@lab`.
    pub fn resolve(&mut self, lab: &Map) -> Result<()> {
        let servers = servers(lab);
        let url = match servers.iter().find(|(name, _)| *name == self.target) {
            Some((_, url)) => url.to_string(),
            None if self.target.starts_with('@') => {
                let names = servers.iter().map(|(name, _)| name.as_str());
                let target = &self.target;
                return Err(Error::usage(format_args!(
                    "invalid --map-host: no server is {target}"
                ))
                .suggest(text::nearest(target, names)));
            }
            None => Url::parse(&self.target)?.to_string(),
        };
        self.target = url.trim_end_matches('/').to_owned();
        Ok(())
    }

    /// The request as it goes to the target, which sees its own address in the headers too.
    pub(super) fn redirect(
        &self,
        url: &Url,
        sent: &Sent,
    ) -> Result<(Url, Headers), crate::net::Error> {
        let target = Url::parse(&[&*self.target, &url.request_target()].concat())?;
        let mut headers = sent.headers.clone();
        for (name, value) in &mut headers {
            let Some(named) = Url::parse(value).ok().filter(|it| self.host.matches(it)) else {
                continue;
            };
            if name.eq_ignore_ascii_case("origin") {
                *value = target.origin();
            } else if name.eq_ignore_ascii_case("referer") {
                *value = [&*self.target, &named.request_target()].concat();
            }
        }
        Ok((target, headers))
    }

    /// Puts the address of `url` back where the target's reply names its own.
    pub(super) fn hide_target(&self, url: &Url, target: &Url, headers: &mut Headers) {
        for (name, value) in headers {
            match &*name.to_ascii_lowercase() {
                "location" => {
                    let location = target.join(value).map(|it| it.to_string()).unwrap_or_default();
                    if let Some(rest) = location.strip_prefix(&self.target)
                        && rest.starts_with('/')
                        && *value != rest
                    {
                        *value = url.origin() + rest;
                    }
                }
                "access-control-allow-origin" if *value == target.origin() => *value = url.origin(),
                "set-cookie" => {
                    let is_for_target = |attribute: &&str| {
                        let attribute = attribute.trim().to_ascii_lowercase();
                        let domain =
                            attribute.strip_prefix("domain=").map(|it| it.trim_matches('.'));
                        domain.is_some_and(|domain| {
                            target.host().ends_with(domain) && !url.host().ends_with(domain)
                        })
                    };
                    *value =
                        Vec::from_iter(value.split(';').filter(|it| !is_for_target(it))).join(";");
                }
                _ => {}
            }
        }
    }

    pub(super) fn move_target(&mut self, old: &str, new: &str) {
        if self.target == old {
            self.target = new.to_owned();
        }
    }

    pub(super) fn target(&self) -> &str {
        &self.target
    }
}

/// Each of Lab's servers as `@lab.static.site`, with its URL.
pub fn servers(lab: &Map) -> Vec<(String, &str)> {
    let mut servers = Vec::new();
    for kind in ["static", "mock"] {
        for (alias, url) in lab.get(kind).and_then(|it| it.as_object()).into_iter().flatten() {
            servers.extend(url.as_str().map(|url| (format!("@lab.{kind}.{alias}"), url)));
        }
    }
    servers
}
