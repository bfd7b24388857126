//! The `popup` event: a tab or window that the page opens.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::frame::Frame;
use crate::fql::Result;
use crate::fql::value::{Next, Subscription};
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

impl Subscription for Popups {
    fn next(&mut self, timeout: Duration) -> Result<Next> {
        let end = Instant::now() + timeout;
        if self.loading.is_none() {
            self.loading = self.take(end)?;
        }
        let Some(popup) = self.loading.take() else { return Ok(Next::Pending) };
        // It starts blank. Once that page has answered, the load of its first real one is known.
        let end = end.max(Instant::now() + LOAD_TURN);
        match popup.loaded(end).and_then(|is_loaded| Ok(is_loaded && popup.follow_action(end)?)) {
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
