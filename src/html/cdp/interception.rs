//! Which requests of a page the browser pauses, and what becomes of each.
//!
//! [`Interception::decide`] is the one place that chooses between a stub, a refusal, a recording
//! and the network.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::protocol::events::{AuthRequired, RequestPaused};
use super::taped::{self, FAILED, Recorder};
use crate::data::Data;
use crate::html::route::{Route, Stub};
use crate::html::settings::BlockedResource;
use crate::lock::lock;
use crate::net::{self, Client, Policy, Url, media};
use crate::recording::{Answer, Sent, Tape, Way};

/// A page shares it with its popups.
pub struct Interception {
    client: Arc<Client>,
    /// There is one if the attempt replays, records or maps a host.
    pub tape: Option<Arc<Tape>>,
    pub recorder: Option<Arc<Recorder>>,
    blocked: Vec<BlockedResource>,
    /// Each with whether it has answered a request. The last that matches wins.
    routes: Mutex<Vec<(Route, bool)>>,
    /// The last request that was given the proxy's credentials.
    authenticated: Mutex<String>,
}

pub enum Decision {
    Send,
    /// The policy refuses it.
    Deny(net::Error),
    /// The script's `ignore` blocks it.
    Block,
    /// It fails as on a broken network: for the browser's reason of this name, after this long.
    Abort(&'static str, Duration),
    Answer(Stub, Duration),
    Miss(Box<Miss>),
}

/// A request for which the recording has no reply.
pub struct Miss {
    pub sent: Sent,
    /// What it has in its place.
    pub answer: Option<Answer>,
}

impl Interception {
    pub fn new(
        client: &Arc<Client>,
        tape: Option<Arc<Tape>>,
        blocked: Vec<BlockedResource>,
        routes: Vec<Route>,
    ) -> Self {
        let routes = Mutex::new(routes.into_iter().map(|route| (route, false)).collect());
        let recorder =
            tape.as_ref().filter(|it| it.is_recording()).map(Recorder::new).map(Arc::new);
        Self {
            client: Arc::clone(client),
            tape,
            recorder,
            blocked,
            routes,
            authenticated: Mutex::default(),
        }
    }

    /// It takes effect once each session has been sent [`Self::enable`] again.
    pub fn add(&self, route: Route) {
        lock(&self.routes).push((route, false));
    }

    /// The patterns of the routes that no request has matched.
    pub fn unused_routes(&self) -> Vec<String> {
        let routes = lock(&self.routes);
        let unused = routes.iter().filter(|(_, is_used)| !is_used);
        unused.map(|(route, _)| route.pattern.clone()).collect()
    }

    /// The command that has the browser pause the requests that need a decision. Each pause costs a
    /// round trip.
    pub fn enable(&self) -> (&'static str, Data) {
        let authenticates = self.proxy_credentials().is_some();
        let for_all = authenticates || !self.blocked.is_empty() || self.tape.is_some();
        let fixed = if for_all { &["*"] } else { paused_urls(self.client.policy()) };
        let mut patterns: Vec<_> = fixed.iter().map(|&pattern| pattern.to_owned()).collect();
        for (route, _) in lock(&self.routes).iter() {
            // The browser's patterns have `*`, but not all else that a glob has.
            let is_plain = !route.pattern.contains(['?', '[', '{', '\\']);
            patterns.push(if is_plain { format!("*{}", route.pattern) } else { "*".into() });
        }
        let mut patterns: Vec<_> = patterns.iter().map(|it| json!({"urlPattern": it})).collect();
        if self.recorder.is_some() {
            patterns.push(json!({"urlPattern": "*", "requestStage": "Response"}));
        }
        ("Fetch.enable", json!({"patterns": patterns, "handleAuthRequests": authenticates}))
    }

    /// A stub makes no connection, so the policy has no say in it. There is no decision yet for a
    /// mapped host: see [`Self::forward`].
    pub fn decide(&self, paused: &RequestPaused) -> Option<Decision> {
        let url = &paused.request.url;
        if let Some((route, is_used)) =
            lock(&self.routes).iter_mut().rfind(|(route, _)| route.matches(url))
        {
            *is_used = true;
            return Some(match (&route.stub, preflight(paused)) {
                (None, _) => Decision::Abort(FAILED, route.delay),
                (Some(_), Some(consent)) => Decision::Answer(consent, Duration::ZERO),
                (Some(stub), None) => Decision::Answer(completed(stub, paused), route.delay),
            });
        }
        let parsed = Url::parse(url).map_err(net::Error::from);
        let parsed = match parsed.and_then(|url| self.client.check_page_request(&url).map(|()| url))
        {
            Err(denial) => return Some(Decision::Deny(denial)),
            Ok(_) if self.ignores(url, &paused.resource_type) => return Some(Decision::Block),
            Ok(parsed) => parsed,
        };
        match self.tape.as_deref().map(|tape| (tape, tape.way(&parsed))) {
            Some((tape, Way::Recording)) => Some(replay(tape, paused)),
            Some((_, Way::MappedHost)) => None,
            Some((tape, Way::OwnServer)) if tape.is_out_of_reach(&parsed) => None,
            _ => Some(Decision::Send),
        }
    }

    /// Lab sends a mapped host's request itself, and waits for the reply. The browser would keep
    /// the cookies for the wrong host.
    pub fn forward(&self, paused: &RequestPaused) -> Result<Decision, net::Error> {
        let Some(tape) = &self.tape else { return Ok(Decision::Send) };
        if taped::lacks_body(paused) {
            let cause = "the browser does not give Lab this upload, so it cannot go to a mapped host, \
                         or from a replayed page to a mock with no fixed port";
            return Err(net::Error::Invalid(cause.into()));
        }
        let sent = taped::sent(paused);
        let reply = tape.forward(&Url::parse(&sent.url)?, &sent, &net::Tls::default())?;
        let stub = taped::stub(&reply);
        if preflight(paused).is_none() {
            tape.record(sent, Answer::Reply(reply), taped::is_asset(paused));
        }
        Ok(Decision::Answer(stub, Duration::ZERO))
    }

    /// Whether the script's `ignore` option blocks a request of this resource type.
    fn ignores(&self, url: &str, kind: &str) -> bool {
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

    fn proxy_credentials(&self) -> Option<(String, String)> {
        self.client.policy().connections.proxy.as_ref()?.url().credentials()
    }

    /// The parameters of `Fetch.continueWithAuth`. Only the proxy is told its password, and only
    /// once for a request: a second challenge means that it is wrong.
    pub fn authenticate(&self, challenge: &AuthRequired) -> Data {
        let id = &challenge.request_id;
        let is_repeat = std::mem::replace(&mut *lock(&self.authenticated), id.clone()) == *id;
        let answer = match self.proxy_credentials() {
            Some((user, password)) if challenge.auth_challenge.source == "Proxy" && !is_repeat => {
                json!({"response": "ProvideCredentials", "username": user, "password": password})
            }
            _ => json!({"response": "CancelAuth"}),
        };
        json!({"requestId": id, "authChallengeResponse": answer})
    }
}

impl Decision {
    pub fn delay(&self) -> Duration {
        match self {
            Self::Abort(_, delay) | Self::Answer(_, delay) => *delay,
            _ => Duration::ZERO,
        }
    }

    /// The command that carries it out for a paused request.
    pub fn command(&self, id: &str) -> (&'static str, Data) {
        let fail = |reason| ("Fetch.failRequest", json!({"requestId": id, "errorReason": reason}));
        match self {
            Self::Send => ("Fetch.continueRequest", json!({"requestId": id})),
            Self::Deny(_) | Self::Block | Self::Miss(_) => fail("BlockedByClient"),
            Self::Abort(reason, _) => fail(reason),
            Self::Answer(stub, _) => {
                let header =
                    |(name, value): &(String, String)| json!({"name": name, "value": value});
                let status = net::status_text(stub.status);
                let params = json!({
                    "requestId": id, "responseCode": stub.status,
                    // The browser refuses a status that it does not know, unless it has a phrase.
                    "responsePhrase": status.split_once(' ').map_or("Unknown", |(_, it)| it),
                    "responseHeaders": stub.headers.iter().map(header).collect::<Vec<_>>(),
                    "body": BASE64_STANDARD.encode(&stub.body),
                });
                ("Fetch.fulfillRequest", params)
            }
        }
    }
}

/// What the page has in its memory is never requested, so a new route would not be asked.
pub fn skip_cache() -> (&'static str, Data) {
    ("Network.setCacheDisabled", json!({"cacheDisabled": true}))
}

fn replay(tape: &Tape, paused: &RequestPaused) -> Decision {
    // If the server had refused, the request after it would not be in the recording.
    if let Some(consent) = preflight(paused) {
        return Decision::Answer(consent, Duration::ZERO);
    }
    let sent = taped::sent(paused);
    match tape.play(&sent) {
        Some(Answer::Reply(reply)) => Decision::Answer(taped::stub(&reply), Duration::ZERO),
        Some(Answer::Failure(cause)) => Decision::Abort(taped::failure(&cause), Duration::ZERO),
        answer => Decision::Miss(Box::new(Miss { sent, answer })),
    }
}

/// Consent, if the request only asks whether another origin may send the real one.
fn preflight(paused: &RequestPaused) -> Option<Stub> {
    let method = paused.request.header("Access-Control-Request-Method")?;
    let mut stub = Stub { status: 204, headers: Vec::new(), body: Vec::new() };
    stub.default_header("Access-Control-Allow-Methods", method);
    if let Some(names) = paused.request.header("Access-Control-Request-Headers") {
        stub.default_header("Access-Control-Allow-Headers", names);
    }
    Some(completed(&stub, paused))
}

/// With the headers that the page needs in order to read it.
fn completed(stub: &Stub, paused: &RequestPaused) -> Stub {
    let mut stub = stub.clone();
    if let Some(origin) = paused.request.header("Origin") {
        let names: Vec<_> = stub.headers.iter().map(|(name, _)| name.as_str()).collect();
        stub.default_header("Access-Control-Expose-Headers", &names.join(", "));
        stub.default_header("Access-Control-Allow-Origin", origin);
        stub.default_header("Access-Control-Allow-Credentials", "true");
    }
    let path = paused.request.url.split('?').next().unwrap_or_default();
    let kind = match (media::of_name(Path::new(path)), paused.resource_type.as_str()) {
        (Some(media::HTML), _) | (None, "Document") => "text/html; charset=utf-8",
        (Some(kind), _) => kind,
        (None, "Script") => "text/javascript; charset=utf-8",
        (None, "Stylesheet") => "text/css; charset=utf-8",
        (None, _) => media::PLAIN_TEXT,
    };
    stub.default_header("Content-Type", kind);
    stub
}

/// Patterns for every URL that the policy might refuse.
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
        let is_allowed = |url| policy.check_page_request(&Url::parse(url).unwrap(), true).is_ok();
        for url in [
            "file:///tmp/page.html",
            "http://169.254.1.2/",
            "https://user:secret@169.254.1.2:8443/",
            "http://[fe80::1]/",
            "http://user@[::ffff:a9fe:102]/",
        ] {
            assert!(!is_allowed(url) && is_paused(url), "{url}");
        }
        for url in ["http://localhost:3000/", "http://10.1.2.3/", "https://shop.test/"] {
            assert!(is_allowed(url) && !is_paused(url), "{url}");
        }
    }
}
