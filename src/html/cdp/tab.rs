//! One tab as a test's thread sees it: opening it, commands and their replies, cookies and pictures.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Instant;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::connection::{BROWSER, Connection};
use super::reply::{Refusal, Reply};
use super::routing::{self, RESUME, Rules, TabContext};
use super::state::Watch;
use super::{list, lock, sockets, string};
use crate::data::{Data, Map};
use crate::fql::{Error, Result, Text};
use crate::html::cookie::Cookie;
use crate::html::load::Settings;
use crate::limits;
use crate::net::{Client, Policy, Url};

/// Dropping it closes it.
pub struct Tab {
    pub connection: Arc<Connection>,
    pub watch: Arc<Watch>,
    pub client: Arc<Client>,
    pub session: String,
    /// The init script that runs after each load that the script asks for.
    pub after_navigation: Option<Text>,
    /// Whether the blank page that every tab starts with is the script's own first page.
    pub starts_blank: bool,
    pub pointer: Cell<(f64, f64)>,
    /// The mouse buttons and the modifier keys that are down, as the protocol's bits.
    pub buttons: Cell<u8>,
    pub modifiers: Cell<u8>,
}

/// Refuses a URL that a page may not load.
pub fn check_url(policy: &Policy, url: &str) -> Result<()> {
    Ok(policy.check_page_request(&Url::parse(url)?)?)
}

impl Tab {
    /// It shows a blank page. `url` is where cookies without a domain belong.
    pub fn open(
        connection: Arc<Connection>,
        client: Arc<Client>,
        mut settings: Settings,
        url: Option<&str>,
    ) -> Result<Self> {
        let watch = if settings.keep_cookies {
            routing::open(&connection, TabContext::Shared)
        } else {
            connection.fresh_tab()
        };
        let rules = watch.rules.get_or_init(|| self::rules(&client, &mut settings));
        let script = settings.init_script.filter(|script| !script.before_document);
        let mut tab = Self {
            connection,
            watch: Arc::clone(&watch),
            client,
            session: BROWSER.into(),
            after_navigation: script.map(|script| script.source),
            starts_blank: url.is_none(),
            pointer: Cell::default(),
            buttons: Cell::default(),
            modifiers: Cell::default(),
        };

        let broken = |error: Error| match error.is_catchable() {
            true => Error::runtime(format_args!("cannot open a tab: {error}")),
            false => error,
        };
        let session = tab
            .watch
            .wait(None, |state| (state.session != BROWSER).then(|| state.session.clone()))?;
        tab.session = session.unwrap_or_default();

        let viewport = &settings.viewport;
        let mut metrics = json!({
            "width": viewport.width, "height": viewport.height, "mobile": viewport.mobile,
            "deviceScaleFactor": viewport.scale_factor,
            "screenWidth": viewport.width, "screenHeight": viewport.height,
        });
        if viewport.landscape {
            metrics["screenOrientation"] = json!({"type": "landscapePrimary", "angle": 90});
        }
        let own = [
            ("Emulation.setDeviceMetricsOverride", metrics),
            // Or only one of the tabs of concurrent tests would have the focus.
            ("Emulation.setFocusEmulationEnabled", json!({"enabled": true})),
            (RESUME, json!({})),
        ];
        let commands = rules.for_requests.iter().chain(&rules.for_documents).chain(&own);
        // An older browser lacks that command, and is of use all the same.
        let (optional, needed) =
            commands.cloned().partition::<Vec<_>, _>(|(method, _)| *method == sockets::COMMAND);
        tab.commands(&tab.session, needed).map_err(broken)?;
        optional
            .iter()
            .for_each(|(method, params)| tab.connection.tell(&tab.session, method, params));
        tab.set_cookies(&settings.cookies, url.unwrap_or_default())?;
        Ok(tab)
    }

    pub fn ask(&self, session: &str, method: &'static str, params: &Data) -> u64 {
        self.connection.ask(&self.watch, session, method, params)
    }

    /// The browser's result or complaint; nothing if `end` comes first.
    pub fn reply(&self, id: u64, end: Option<Instant>) -> Result<Option<Reply>> {
        let reply = self.watch.wait(end, |state| state.replies.remove(&id));
        if !matches!(reply, Ok(Some(_))) {
            lock(&self.connection.routes).pending.remove(&id);
        }
        reply
    }

    /// Sends them all, then waits for them all, and gives the last result.
    pub fn commands(
        &self,
        session: &str,
        commands: impl IntoIterator<Item = (&'static str, Data)>,
    ) -> Result<Data> {
        self.commands_excusing(session, commands, |_| false)
    }

    /// As [`Tab::commands`], but a refusal that `is_excused` accepts is no error.
    pub fn commands_excusing(
        &self,
        session: &str,
        commands: impl IntoIterator<Item = (&'static str, Data)>,
        is_excused: fn(&Refusal) -> bool,
    ) -> Result<Data> {
        let ask = |(method, params)| (method, self.ask(session, method, &params));
        let mut last = Data::Null;
        for (method, id) in commands.into_iter().map(ask).collect::<Vec<_>>() {
            last = match self.reply(id, None)?.unwrap_or(Ok(Data::Null)) {
                Ok(result) => result,
                Err(refusal) if is_excused(&refusal) => break,
                Err(refusal) => {
                    return Err(Error::script(format_args!(
                        "the browser refused {method}: {refusal}"
                    )));
                }
            };
        }
        Ok(last)
    }

    pub fn command(&self, method: &'static str, params: Data) -> Result<Data> {
        self.commands(&self.session, [(method, params)])
    }

    /// What a navigation wait takes from now on is the doing of the action that follows.
    pub fn begin_action(&self) {
        self.watch.state().age_navigations(|_| false);
    }

    pub fn cookies(&self) -> Result<Vec<Cookie>> {
        let reply = self.command("Network.getCookies", json!({}))?;
        let cookie = |cookie: &Data| Cookie {
            name: string(&cookie["name"]).into(),
            value: string(&cookie["value"]).into(),
            path: string(&cookie["path"]).into(),
            domain: string(&cookie["domain"]).into(),
            expires: cookie["expires"].as_f64().filter(|&time| time > 0.0).map(|time| time as i64),
            max_age: 0,
            secure: cookie["secure"] == true,
            http_only: cookie["httpOnly"] == true,
            same_site: Cookie::same_site(string(&cookie["sameSite"])),
        };
        let cookies: Vec<_> = list(&reply["cookies"]).iter().map(cookie).collect();
        for cookie in &cookies {
            crate::secrets::observe_cookie(&cookie.name, &cookie.value);
        }
        Ok(cookies)
    }

    pub fn set_cookies(&self, cookies: &[Cookie], url: &str) -> Result<()> {
        for cookie in cookies {
            let mut params = json!({
                "name": cookie.name, "value": cookie.value,
                "path": if cookie.path.is_empty() { "/" } else { &cookie.path },
                "secure": cookie.secure, "httpOnly": cookie.http_only,
            });
            if !cookie.domain.is_empty() {
                params["domain"] = json!(cookie.domain);
            } else if Url::parse(url).is_ok_and(|url| url.is_http()) {
                params["url"] = url.into();
            } else {
                let reason = format!("cookie `{}` needs a `domain` on a blank page", cookie.name);
                return Err(Error::invalid_argument(reason));
            }
            let by_age =
                (cookie.max_age != 0).then(|| jiff::Timestamp::now().as_second() + cookie.max_age);
            if let Some(expires) = by_age.or(cookie.expires) {
                params["expires"] = expires.max(1).into();
            }
            if !cookie.same_site.is_empty() {
                params["sameSite"] = cookie.same_site.into();
            }
            if self.command("Network.setCookie", params)?["success"] == false {
                let reason = format!("the browser refused the cookie `{}`", cookie.name);
                return Err(Error::invalid_argument(reason));
            }
        }
        Ok(())
    }

    /// For a command whose result is a file.
    pub fn capture(&self, method: &'static str, params: Data) -> Result<Vec<u8>> {
        decode_base64(string(&self.command(method, params)?["data"]))
    }

    pub fn close(&self) {
        if !self.watch.state().is_closed {
            routing::close(&self.connection, &self.watch);
        }
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        self.close();
    }
}

pub fn decode_base64(text: &str) -> Result<Vec<u8>> {
    limits::reserve(text.len())?;
    let invalid = |error| Error::runtime(format_args!("the browser sent invalid base64: {error}"));
    BASE64_STANDARD.decode(text).map_err(invalid)
}

fn rules(client: &Arc<Client>, settings: &mut Settings) -> Rules {
    let blocked = std::mem::take(&mut settings.blocked_resources);
    let patterns = if blocked.is_empty() { paused_urls(client.policy()) } else { &["*"] };
    let patterns: Vec<_> = patterns.iter().map(|pattern| json!({"urlPattern": pattern})).collect();
    let mut for_requests = vec![
        ("Fetch.enable", json!({"patterns": patterns})),
        ("Network.enable", json!({})),
        ("Target.setAutoAttach", routing::auto_attach()),
    ];
    for_requests
        .extend(sockets::conditions(client.policy()).map(|rules| (sockets::COMMAND, rules)));
    if !settings.headers.is_empty() {
        let mut headers = Map::new();
        for (name, value) in &settings.headers {
            let earlier = headers.get(name).map(|earlier| format!("{}, ", string(earlier)));
            headers.insert(name.clone(), (earlier.unwrap_or_default() + value).into());
        }
        for_requests.push(("Network.setExtraHTTPHeaders", json!({"headers": headers})));
    }
    if let Some(user_agent) = &settings.user_agent {
        for_requests.push(("Network.setUserAgentOverride", json!({"userAgent": user_agent})));
    }
    let mut for_documents = vec![("Page.enable", json!({})), ("Runtime.enable", json!({}))];
    if let Some(script) = settings.init_script.as_ref().filter(|script| script.before_document) {
        for_documents
            .push(("Page.addScriptToEvaluateOnNewDocument", json!({"source": script.source})));
    }
    Rules { client: Arc::clone(client), blocked, for_requests, for_documents }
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
