//! What each target of a tab is told before it runs, and how its requests are judged.

use std::sync::Arc;

use serde_json::json;

use super::protocol::{self, WORLD};
use super::websocket_policy;
use crate::data::{Data, Map};
use crate::fql::Result;
use crate::html::settings::{BlockedResource, Settings};
use crate::net::{self, Client, Policy, Url};

pub struct Rules {
    client: Arc<Client>,
    blocked: Vec<BlockedResource>,
    pub for_requests: Vec<(&'static str, Data)>,
    pub for_documents: Vec<(&'static str, Data)>,
}

/// Refuses a URL that a page may not load.
pub fn check_url(policy: &Policy, url: &str) -> Result<()> {
    Ok(policy.check_page_request(&Url::parse(url)?)?)
}

impl Rules {
    pub fn new(client: &Arc<Client>, settings: &mut Settings) -> Self {
        let blocked = std::mem::take(&mut settings.blocked_resources);
        let patterns = if blocked.is_empty() { paused_urls(client.policy()) } else { &["*"] };
        let patterns: Vec<_> =
            patterns.iter().map(|pattern| json!({"urlPattern": pattern})).collect();
        let mut for_requests = vec![
            ("Fetch.enable", json!({"patterns": patterns})),
            ("Network.enable", json!({})),
            ("Target.setAutoAttach", protocol::auto_attach()),
        ];
        for_requests.extend(
            websocket_policy::conditions(client.policy())
                .map(|rules| (websocket_policy::COMMAND, rules)),
        );
        if !settings.headers.is_empty() {
            let mut headers = Map::new();
            for (name, value) in &settings.headers {
                let earlier =
                    headers.get(name).and_then(Data::as_str).map(|text| format!("{text}, "));
                headers.insert(name.clone(), (earlier.unwrap_or_default() + value).into());
            }
            for_requests.push(("Network.setExtraHTTPHeaders", json!({"headers": headers})));
        }
        if let Some(user_agent) = &settings.user_agent {
            for_requests.push(("Network.setUserAgentOverride", json!({"userAgent": user_agent})));
        }
        let mut for_documents = vec![
            ("Page.enable", json!({})),
            ("Runtime.enable", json!({})),
            // Gives every document an isolated world from its start.
            ("Page.addScriptToEvaluateOnNewDocument", json!({"source": "", "worldName": WORLD})),
        ];
        if let Some(script) = settings.init_script.as_ref().filter(|script| script.before_document)
        {
            for_documents
                .push(("Page.addScriptToEvaluateOnNewDocument", json!({"source": script.source})));
        }
        Self { client: Arc::clone(client), blocked, for_requests, for_documents }
    }

    /// Why the policy refuses a request, if it does.
    pub fn denial(&self, url: &str) -> Option<net::Error> {
        let parsed = Url::parse(url).map_err(net::Error::from);
        parsed.and_then(|url| self.client.policy().check_page_request(&url)).err()
    }

    /// Whether the script's `ignore` option blocks a request of this resource type.
    pub fn ignores(&self, url: &str, kind: &str) -> bool {
        self.blocked.iter().any(|rule| {
            // Chrome reports a paused `fetch` as XHR.
            let fits = |name: &str| {
                name.eq_ignore_ascii_case(kind)
                    || (kind == "XHR" && name.eq_ignore_ascii_case("fetch"))
            };
            rule.url.as_ref().is_none_or(|glob| glob.matches(url))
                && rule.kind.as_deref().is_none_or(fits)
        })
    }
}

/// Patterns for every URL that the policy might refuse. Pausing a request costs a round trip.
fn paused_urls(policy: &Policy) -> &'static [&'static str] {
    let allows =
        |scheme: &str| policy.allowed_schemes.iter().any(|s| s.eq_ignore_ascii_case(scheme));
    let lists_hosts = !policy.allowed_hosts.is_empty() || !policy.blocked_hosts.is_empty();
    if lists_hosts || !allows("http") || !allows("https") {
        return &["*"];
    }
    // Chrome has rewritten every other notation of an address by now.
    &["file:*", "*169.254.*", "*//[*", "*@[*"]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_url_that_the_default_policy_refuses_is_paused() {
        let policy = Policy::default();
        let is_paused = |url: &str| {
            let glob = |pattern: &&str| crate::pattern::Glob::new(&pattern.replace('[', "\\["));
            paused_urls(&policy).iter().any(|pattern| glob(pattern).unwrap().matches(url))
        };
        for url in [
            "file:///tmp/page.html",
            "http://169.254.1.2/",
            "https://user:secret@169.254.1.2:8443/",
            "http://[fe80::1]/",
            "http://user@[::ffff:a9fe:102]/",
        ] {
            assert!(check_url(&policy, url).is_err() && is_paused(url), "{url}");
        }
        for url in ["http://localhost:3000/", "http://10.1.2.3/", "https://shop.test/"] {
            assert!(check_url(&policy, url).is_ok() && !is_paused(url), "{url}");
        }
    }
}
