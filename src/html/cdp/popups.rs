//! The `popup` event: a tab or window that the page opens.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::frame::Frame;
use super::state::Navigation;
use crate::fql::Result;
use crate::fql::value::{Next, Subscription};
use crate::html::address;
use crate::html::values::Node;

/// The least time that a page is given to say that it has loaded.
pub const LOAD_TURN: Duration = Duration::from_millis(200);

pub struct Popups {
    opener: Frame,
    /// How many of the opener's popups came before the subscription, or have been taken.
    passed: usize,
    loading: Option<Frame>,
}

impl Popups {
    pub fn new(opener: &Frame) -> Self {
        let passed = opener.tab.watch.state().popups.len();
        Self { opener: opener.clone(), passed, loading: None }
    }

    fn take(&mut self, end: Instant) -> Result<Option<Frame>> {
        let tab = &self.opener.tab;
        let found = tab.watch.wait(Some(end), |state| state.popups.get(self.passed).cloned())?;
        let Some(watch) = found else { return Ok(None) };
        self.passed += 1;
        Ok(Some(Frame::main(&tab.popup(watch))))
    }
}

/// False if `end` comes first.
fn has_loaded(popup: &Frame, end: Instant) -> Result<bool> {
    let first = popup.tab.watch.wait(Some(end), |state| {
        let is_real = |it: &&Navigation| it.frame == popup.id && it.url != "about:blank";
        let first = state.navigations.iter().find(is_real).cloned();
        (first.is_some() || !state.has_address).then_some(first)
    })?;
    match first {
        None => Ok(false),
        Some(Some(Navigation { error: Some(reason), url, .. })) => {
            Err(popup.load_failure(&address::display(&url), &reason))
        }
        Some(_) => Ok(popup.loaded(end)? && popup.follow_action(end)?),
    }
}

impl Subscription for Popups {
    fn next(&mut self, timeout: Duration) -> Result<Next> {
        let end = Instant::now() + timeout;
        if self.loading.is_none() {
            self.loading = self.take(end)?;
        }
        let Some(popup) = self.loading.take() else { return Ok(Next::Pending) };
        let end = end.max(Instant::now() + LOAD_TURN);
        match has_loaded(&popup, end) {
            Ok(true) => {}
            Ok(false) => {
                self.loading = Some(popup);
                return Ok(Next::Pending);
            }
            Err(_) if popup.tab.watch.state().has_closed_itself => {}
            Err(error) => return Err(error),
        }
        Ok(Next::Event(Node::page(Rc::new(popup))))
    }
}
