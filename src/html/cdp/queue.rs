//! The events that the reading thread has put aside for one subscription.

use std::rc::Rc;
use std::time::Instant;

use super::frame::{CALL_FUNCTION, Frame};
use super::listeners::Notice;
use super::page_world::Handle;
use crate::fql::Result;

pub struct Queue {
    pub frame: Rc<Frame>,
    pub key: u64,
    /// The `AbortController` that removes a DOM listener again.
    pub controller: Option<Handle>,
}

impl Queue {
    pub fn new(frame: &Frame, name: &'static str) -> Self {
        let key = frame.tab.router.next_id();
        frame.tab.watch.state().listeners.add(key, name);
        Self { frame: Rc::new(frame.clone()), key, controller: None }
    }

    pub fn take(&self, end: Instant) -> Result<Option<Notice>> {
        self.frame.tab.watch.wait(Some(end), |state| state.listeners.take(self.key))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let tab = &self.frame.tab;
        tab.watch.state().listeners.remove(self.key);
        if let Some(controller) = &self.controller {
            let call = controller.call("function () { this.abort(); }", &[]);
            tab.router.tell(&controller.session, CALL_FUNCTION, &call);
        }
    }
}
