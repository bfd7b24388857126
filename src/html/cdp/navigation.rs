//! Taking a frame to another document, and waiting until that has loaded.

use std::time::{Duration, Instant};

use serde_json::json;

use super::frame::{Frame, thrown};
use super::protocol::{
    self,
    replies::{History, NavigationStarted},
};
use super::state::Navigation;
use crate::data::Data;
use crate::error::{Error, ErrorKind, Result};
use crate::html::{address, values};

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
        self.tab.begin_load();
        self.run_init_script()
    }

    pub fn go_to(&self, url: &str, timeout: Duration) -> Result<()> {
        self.travel("Page.navigate", json!({"url": url, "frameId": self.id}), url, timeout)
    }

    /// Before another load, which would cancel the submission of a form. The script is leaving, so
    /// it does not matter how that ends.
    pub fn let_action_land(&self, timeout: Duration) -> Result<()> {
        match self.follow_action(Instant::now() + timeout) {
            Err(error) if !error.is_catchable() => Err(error),
            _ => Ok(()),
        }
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
        tab.begin_load();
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
        // Whoever waits for this load also hears of its failure, so a later read need not.
        self.other(&navigation.frame).note_arrival();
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

    fn run_init_script(&self) -> Result<()> {
        let Some(source) = self.tab.after_navigation.get() else { return Ok(()) };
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
}
