//! The requests that a mock has had, and their list as JSON.

use std::collections::VecDeque;
use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::{iter, mem};

use serde::de::IgnoredAny;
use serde_json::json;

use super::input::{self, Payload};
use crate::data::inside_json_string;
use crate::limits::MIB;
use crate::net;
use crate::serve::exchange::{Head, Request};

pub const PATH: &str = "/__lab/requests";
pub const MAX_REQUESTS: usize = 10_000;
const MAX_BYTES: usize = 32 * MIB;
/// A larger body is copied into the list in pieces of this size, since a tree of its values could
/// take a hundred times its memory.
const PIECE_SIZE: usize = 64 * 1024;
/// A larger form with more fields is listed as text.
const MAX_FORM_FIELDS: usize = 10_000;

#[derive(Clone, Default)]
pub struct History {
    records: VecDeque<Arc<Record>>,
    bytes: usize,
    dropped: usize,
}

/// Kept as it came, because most records are never looked at.
pub struct Record {
    head: Head,
    body: Box<[u8]>,
}

impl History {
    pub fn add(&mut self, record: Arc<Record>) {
        self.bytes += record.size();
        self.records.push_back(record);
        while self.records.len() > MAX_REQUESTS || self.bytes > MAX_BYTES {
            self.bytes -= self.records.pop_front().map_or(0, |oldest| oldest.size());
            self.dropped += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// What is wrong with the list, if it lacks some requests.
    pub fn gap(&self) -> Option<String> {
        let (dropped, size) = (self.dropped, MAX_BYTES / MIB);
        (dropped > 0).then(|| {
            format!(
                "the list of requests has dropped the oldest {dropped}: \
                 it holds up to {MAX_REQUESTS} requests and {size} MiB"
            )
        })
    }

    pub fn retain(&mut self, mut is_wanted: impl FnMut(&Request<'_>) -> bool) {
        self.records.retain(|record| is_wanted(&record.head.request(&record.body)));
    }

    /// A JSON array, made as it is read.
    pub fn into_json(self) -> impl Read {
        let records = self.records.into_iter().enumerate().flat_map(|(index, record)| {
            iter::once(if index == 0 { Vec::new() } else { b",".into() }).chain(record.pieces())
        });
        let pieces = iter::once(b"[".into()).chain(records).chain([b"]".into()]);
        Pieces { current: Cursor::default(), rest: Box::new(pieces) }
    }
}

struct Pieces {
    current: Cursor<Vec<u8>>,
    rest: Box<dyn Iterator<Item = Vec<u8>> + Send>,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64 {
            let Some(piece) = self.rest.next() else { break };
            self.current = Cursor::new(piece);
        }
        self.current.read(buffer)
    }
}

impl Record {
    pub fn of(request: &Request<'_>) -> Arc<Self> {
        Arc::new(Self { head: request.head.clone(), body: request.body.into() })
    }

    fn size(&self) -> usize {
        self.head.size() + self.body.len()
    }

    /// Its JSON object.
    fn pieces(self: Arc<Self>) -> impl Iterator<Item = Vec<u8>> {
        let request = self.head.request(&self.body);
        let head = json!({
            "method": request.method,
            "path": request.path,
            "query": input::grouped(net::form::decode(request.query)),
            "headers": input::grouped(input::headers(&request)),
        });
        let mut start = head.to_string();
        start.pop();
        start += r#","body":"#;

        let size = self.body.len();
        let payload = Payload::of(request.header("Content-Type"), request.body);
        let is_json = |body| {
            str::from_utf8(body).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
        };
        let decodes = match payload {
            _ if size <= PIECE_SIZE => true,
            Payload::Form(body) => memchr::memchr_iter(b'&', body).count() < MAX_FORM_FIELDS,
            Payload::Empty | Payload::Multipart(..) => true,
            Payload::Json(_) | Payload::Other(_) => false,
        };
        let (mut at, is_text) = match (decodes.then(|| payload.decode()), payload) {
            (Some(Ok(value)), _) => {
                start += &value.to_string();
                (size, false)
            }
            (None, Payload::Json(body) | Payload::Other(body)) if is_json(body) => {
                (size - body.len(), false)
            }
            _ => {
                start.push('"');
                (0, true)
            }
        };
        let escape = |text: &[u8]| inside_json_string(&String::from_utf8_lossy(text)).into_bytes();
        let body = iter::from_fn(move || {
            let end = piece_end(&self.body, at);
            let piece = &self.body[mem::replace(&mut at, end)..end];
            (!piece.is_empty()).then(|| if is_text { escape(piece) } else { piece.into() })
        });
        let end = if is_text { "\"}" } else { "}" };
        iter::once(start.into()).chain(body).chain([end.into()])
    }
}

/// Where the piece that starts at `start` ends, which is not inside a character.
fn piece_end(body: &[u8], start: usize) -> usize {
    let end = body.len().min(start + PIECE_SIZE);
    end + body[end..].iter().take(3).take_while(|&&byte| byte & 0xC0 == 0x80).count()
}
