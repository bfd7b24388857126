//! What a recording holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::chance::Draws;
use super::recipe::Recipes;

pub type Headers = Vec<(String, String)>;

/// One request and what became of it. Each redirect makes another.
#[derive(Clone)]
pub struct Entry {
    pub time: Option<Timestamp>,
    pub sent: Sent,
    pub answer: Answer,
    /// Whether it is a page's script, style, image or the like, whose headers no test reads.
    pub is_asset: bool,
}

#[derive(Clone)]
pub struct Sent {
    pub method: String,
    /// It has no fragment.
    pub url: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

#[derive(Clone)]
pub enum Answer {
    Reply(Reply),
    /// The program that saved the file left out the reply's body, or its end.
    WithoutBody(Reply),
    /// Why no reply came.
    Failure(String),
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    /// Decoded, if it was compressed.
    pub body: Arc<Vec<u8>>,
}

/// What one test did while it was recorded.
#[derive(Clone, Default)]
pub struct Take {
    /// Those for one path are in the order in which they were sent.
    pub entries: Vec<Arc<Entry>>,
    pub draws: Draws,
    /// The stand-ins for the tokens that it got from a reply and sent back.
    pub issued: Vec<String>,
    /// How it made its own credentials from its parameters.
    pub recipes: Recipes,
}

/// The content of a file.
#[derive(Default)]
pub struct Recording {
    /// By the test's name. The entries that another program saved are under [`NO_TEST`].
    pub takes: BTreeMap<String, Take>,
    /// Whether another program saved it, so that it may hold credentials.
    pub is_foreign: bool,
}

pub const NO_TEST: &str = "";

impl Entry {
    pub fn reply(&self) -> Option<&Reply> {
        match &self.answer {
            Answer::Reply(reply) | Answer::WithoutBody(reply) => Some(reply),
            Answer::Failure(_) => None,
        }
    }
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn content_type(&self) -> &str {
        self.header("content-type").unwrap_or_default()
    }

    /// Keeps `Content-Length` true, where it counts these bytes.
    pub fn set_body(&mut self, body: Vec<u8>) {
        if self.header("content-length") == Some(&self.body.len().to_string()) {
            set_header(&mut self.headers, "content-length", body.len().to_string());
        }
        self.body = body.into();
    }
}

impl Take {
    pub fn start(&self) -> Option<Timestamp> {
        self.entries.iter().filter_map(|entry| entry.time).min()
    }
}

pub fn header<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
}

pub fn set_header(headers: &mut Headers, name: &str, value: String) {
    match headers.iter_mut().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
        Some((_, own)) => *own = value,
        None => headers.push((name.to_owned(), value)),
    }
}
