//! What comes back for a command.

use std::fmt;

use crate::data::Data;

/// How Chrome says that the document went away before or during a call. It has no codes for these.
const DOCUMENT_GONE: [&str; 6] = [
    "Cannot find context",
    "uniqueContextId not found",
    "Could not find object",
    "context was destroyed",
    "navigated or closed",
    "Session with given id not found",
];

pub type Reply = Result<Data, Refusal>;

/// Why a command has no result. Its sender decides whether that is an error, and of which kind.
#[derive(PartialEq)]
pub enum Refusal {
    /// The browser's own words.
    Stated(String),
    /// The tab or frame went away before it answered.
    SessionEnded,
}

impl Refusal {
    pub fn is_document_gone(&self) -> bool {
        match self {
            Self::Stated(reason) => DOCUMENT_GONE.iter().any(|text| reason.contains(text)),
            Self::SessionEnded => true,
        }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Stated(reason) => reason,
            Self::SessionEnded => "the session has ended",
        })
    }
}
