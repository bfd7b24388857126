//! The DevTools protocol: its messages as types, and the names that several modules need.

pub mod events;
pub mod replies;

use std::fmt;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::data::Data;
use crate::error::Error;

/// Commands to the browser itself name no session.
pub const BROWSER: &str = "";
pub const RESUME: &str = "Runtime.runIfWaitingForDebugger";
/// The name of the isolated world in which Lab's scripts run.
pub const WORLD: &str = "lab";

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

/// A reply if it has an id; else an event.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: Option<u64>,
    #[serde(default)]
    pub result: Data,
    pub error: Option<Complaint>,
    #[serde(default)]
    pub method: String,
    #[serde(default)]
    pub params: Data,
    #[serde(default)]
    pub session_id: String,
}

#[derive(Deserialize)]
pub struct Complaint {
    message: String,
    #[serde(default)]
    data: Data,
}

impl From<Complaint> for Refusal {
    fn from(Complaint { message, data }: Complaint) -> Self {
        Self::Stated(match data {
            Data::String(detail) => format!("{message} {detail}"),
            _ => message,
        })
    }
}

pub fn command(id: u64, session: &str, method: &str, params: &Data) -> String {
    let session = match session {
        BROWSER => String::new(),
        _ => format!(r#","sessionId":{}"#, json!(session)),
    };
    format!(r#"{{"id":{id},"method":"{method}","params":{params}{session}}}"#)
}

/// The parameters of `Target.setAutoAttach`.
pub fn auto_attach() -> Data {
    json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
}

/// A command that does nothing. The page's own process answers it, after all its earlier news.
pub fn ping() -> (&'static str, Data) {
    ("Runtime.evaluate", json!({"expression": "0"}))
}

/// The result of `method` as a type.
pub fn read<T: DeserializeOwned>(method: &str, result: Data) -> Result<T, Error> {
    serde_json::from_value(result).map_err(|error| {
        Error::runtime(format_args!("the browser's answer to {method} is unreadable: {error}"))
    })
}
