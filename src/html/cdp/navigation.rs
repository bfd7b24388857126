//! Taking a frame to another document, and waiting until that has loaded.

use std::time::{Duration, Instant};

use serde_json::json;

use super::frame::{DOCUMENT_PATIENCE, Frame, thrown};
use super::protocol::{
    self,
    replies::{History, NavigationStarted},
};
use super::state::Navigation;
use crate::data::Data;
use crate::error::{Error, ErrorKind, Result};
use crate::html::{address, values};

/// Chrome's codes for a failed load that say nothing against the network or the policy: the server
/// answered with a status or a download, or the script wrote a bad URL or blocked it with `ignore`.
const OWN_LOAD_FAILURES: [&str; 5] = [
    "net::ERR_HTTP_RESPONSE_CODE_FAILURE",
    "net::ERR_INVALID_AUTH_CREDENTIALS",
    "net::ERR_ABORTED",
    "net::ERR_INVALID_URL",
    BLOCKED,
];
const BLOCKED: &str = "net::ERR_BLOCKED_BY_CLIENT";

impl Frame {
    /// Replaces the blank page.
    pub fn show(&self, html: &str, timeout: Duration) -> Result<()> {
        let end = Instant::now() + timeout;
        let content = json!({"frameId": self.id, "html": html});
        let id = self.tab.ask(&self.tab.session, "Page.setDocumentContent", &content);
        if self.tab.reply(id, Some(end))?.transpose().map_err(Error::runtime)?.is_none()
            || !self.loaded(end)?
        {
            return Err(values::deadline_exceeded(timeout, "the HTML to load"));
        }
        self.tab.begin_action();
        self.run_init_script()
    }

    pub fn go_to(&self, url: &str, timeout: Duration) -> Result<()> {
        self.travel("Page.navigate", json!({"url": url, "frameId": self.id}), url, timeout)
    }

    /// Sends a command that navigates, and waits for the load.
    fn travel(
        &self,
        method: &'static str,
        params: Data,
        url: &str,
        timeout: Duration,
    ) -> Result<()> {
        let (tab, end) = (&self.tab, Instant::now() + timeout);
        let url = address::display(url);
        let timed_out = || {
            values::deadline_exceeded(timeout, format_args!("{url} to load"))
                .with_kind(ErrorKind::Surroundings)
        };
        tab.begin_action();
        let before = tab.watch.state().navigation_count;
        let reply = tab.reply(tab.ask(&tab.session, method, &params), Some(end))?;
        let reply = reply
            .ok_or_else(timed_out)?
            .map_err(|refusal| Error::script(format_args!("cannot load {url}: {refusal}")))?;
        let reply: NavigationStarted = protocol::read(method, reply)?;
        let reason = &reply.error_text;
        // An error status with an empty body is a page all the same.
        if !reason.is_empty() && !reason.ends_with("HTTP_RESPONSE_CODE_FAILURE") {
            return Err(self.load_failure(&url, reason));
        }

        let is_ours = |navigation: &&Navigation| match reply.loader_id.as_deref() {
            Some(loader) => navigation.loader == loader,
            // A step through the history may move a frame alone.
            None => navigation.number > before && !navigation.is_first,
        };
        let ours =
            tab.watch.wait(Some(end), |state| state.navigations.iter().find(is_ours).cloned())?;
        let ours = ours.ok_or_else(timed_out)?;
        if !self.arrive(&ours, end)? {
            return Err(timed_out());
        }
        tab.watch.state().age_navigations(|navigation| navigation.number > ours.number);
        if ours.loader.is_empty() { Ok(()) } else { self.run_init_script() }
    }

    /// Waits for the load that a navigation began. False if `end` comes first.
    pub fn arrive(&self, navigation: &Navigation, end: Instant) -> Result<bool> {
        if let Some(reason) = &navigation.error {
            return Err(self.load_failure(&address::display(&navigation.url), reason));
        }
        let frame = self.other(&navigation.frame);
        let is_gone = || !frame.look(|_| true);
        match frame.loaded(end) {
            Ok(false) => return Ok(false),
            Err(error) if !(error.is_catchable() && is_gone()) => return Err(error),
            _ => {}
        }
        // What a new page does while it loads is no answer to a later wait, unless it leaves.
        if !navigation.loader.is_empty() && frame.look(|frame| frame.parent.is_empty()) {
            let leaves = |later: &Navigation| later.frame == frame.id && !later.loader.is_empty();
            self.tab.watch.state().age_navigations(leaves);
        }
        Ok(true)
    }

    fn load_failure(&self, url: &str, reason: &str) -> Error {
        let denial = self.tab.watch.state().last_denial.clone();
        if let Some(denial) = denial.filter(|_| reason.starts_with(BLOCKED)) {
            return Error::surroundings(format_args!("cannot load {denial}"));
        }
        let message = format_args!("cannot load {url}: {reason}");
        if OWN_LOAD_FAILURES.iter().any(|code| reason.starts_with(code)) {
            Error::script(message)
        } else {
            Error::surroundings(message)
        }
    }

    fn run_init_script(&self) -> Result<()> {
        let Some(source) = &self.tab.after_navigation else { return Ok(()) };
        let params = json!({"expression": source, "awaitPromise": true});
        thrown(self.tab.get(&self.tab.session, "Runtime.evaluate", params)?, "initScript").map(drop)
    }

    pub fn step_through_history(&self, steps: i64, timeout: Duration) -> Result<bool> {
        let history: History =
            self.tab.get(&self.tab.session, "Page.getNavigationHistory", json!({}))?;
        let (entries, current) = (history.entries, history.current_index);
        let starts_with_ours = entries.first().is_some_and(|entry| entry.url == "about:blank");
        let first = i64::from(starts_with_ours && !self.tab.starts_blank);
        let index = (current + steps).min(entries.len() as i64 - 1).max(first);
        let Some(entry) = entries.get(index as usize).filter(|_| index != current) else {
            return Ok(false);
        };
        let params = json!({"entryId": entry.id});
        self.travel("Page.navigateToHistoryEntry", params, &entry.url, timeout)?;
        Ok(true)
    }

    pub fn finish_loading(&self) -> Result<()> {
        self.call::<bool>("flush", json!([]))?;
        let end = Instant::now() + DOCUMENT_PATIENCE;
        let stopped = self.tab.watch.wait(Some(end), |state| {
            let is_ours =
                |navigation: &&Navigation| navigation.is_fresh && navigation.frame == self.id;
            let is_loading = state.frame(&self.id).is_some_and(|frame| frame.is_loading);
            (!is_loading).then(|| state.navigations.iter().rfind(is_ours).cloned())
        })?;
        match stopped {
            Some(None) => Ok(()),
            Some(Some(navigation)) if self.arrive(&navigation, end)? => Ok(()),
            _ => Err(values::deadline_exceeded(DOCUMENT_PATIENCE, "the next page to load")),
        }
    }
}
