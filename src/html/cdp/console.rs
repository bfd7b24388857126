//! What a page has logged and thrown.

use std::collections::VecDeque;

use super::listeners::push_bounded;
use crate::text;

/// Of each kind, a tab keeps the latest so many.
const KEPT: usize = 1000;
const LONGEST_LINE: usize = 2000;

#[derive(Default)]
pub struct Console {
    /// Everything, failed requests too, for the saved log.
    pub lines: VecDeque<String>,
    /// The type and the text of each message and dialog.
    pub messages: VecDeque<(String, String)>,
    /// Each with the browser's number for it, which is unique in a session.
    errors: VecDeque<(i64, String)>,
}

impl Console {
    pub fn log(&mut self, line: &str) {
        push_bounded(&mut self.lines, text::abbreviate(line, LONGEST_LINE), KEPT);
    }

    pub fn add_message(&mut self, kind: &str, message: &str) {
        self.log(&format!("{kind}: {message}"));
        let message = text::abbreviate(message, LONGEST_LINE);
        push_bounded(&mut self.messages, (kind.into(), message), KEPT);
    }

    pub fn add_error(&mut self, id: i64, error: &str) {
        self.log(&format!("uncaught: {error}"));
        push_bounded(&mut self.errors, (id, text::abbreviate(error, LONGEST_LINE)), KEPT);
    }

    /// A rejected promise has been given a handler after all.
    pub fn revoke_error(&mut self, id: i64) {
        if let Some(index) = self.errors.iter().rposition(|(own, _)| *own == id) {
            self.errors.remove(index);
        }
    }

    pub fn errors(&self) -> impl Iterator<Item = &str> {
        self.errors.iter().map(|(_, error)| error.as_str())
    }
}
