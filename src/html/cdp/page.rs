//! The [`Page`] trait, for a frame.

use std::rc::Rc;

use super::frame::Frame;
use super::{interception, picture, storage};
use crate::fql::{Result, Value};
use crate::html::dom::NodeId;
use crate::html::page::{Argument, DialogAnswer, Page, Subject};
use crate::html::route::Route;
use crate::html::stored::StoredState;

impl Page for Frame {
    fn call_script(&self, this: NodeId, source: &str, arguments: &[Argument]) -> Result<Value> {
        Rc::new(self.clone()).evaluate_function(this, source, arguments)
    }

    fn add_route(&self, route: Route) -> Result<()> {
        let tab = &self.tab;
        tab.rules.interception.add(route);
        let mut asked = Vec::new();
        for session in tab.router.sessions_under(&tab.rules) {
            for (method, params) in [tab.rules.interception.enable(), interception::skip_cache()] {
                let id = tab.ask(&session, method, &params);
                asked.push(id);
            }
        }
        // Some workers know neither command. Their requests are paused by their page.
        asked.into_iter().try_for_each(|id| tab.reply(id, None).map(drop))
    }

    fn answer_dialog(&self, answer: DialogAnswer) {
        self.tab.watch.state().dialog_answers.push_back(answer);
    }

    fn stored_state(&self) -> Result<StoredState> {
        storage::read(&Self::main(&self.tab))
    }

    fn errors(&self) -> Result<Vec<String>> {
        self.catch_up()?;
        Ok(self.tab.watch.state().console.errors().map(String::from).collect())
    }

    fn console(&self) -> Result<Vec<(String, String)>> {
        self.catch_up()?;
        Ok(self.tab.watch.state().console.messages.iter().cloned().collect())
    }

    fn has_closed_itself(&self) -> bool {
        self.tab.watch.state().has_closed_itself
    }

    fn still_picture(&self, subject: Subject) -> Result<Option<Vec<u8>>> {
        picture::take(self, subject)
    }
}

impl Frame {
    /// Waits for the news of all that the page has done so far.
    fn catch_up(&self) -> Result<()> {
        let outcome = self.follow_action_patiently().and_then(|()| self.tab.catch_up());
        if self.has_closed_itself() { Ok(()) } else { outcome }
    }
}
