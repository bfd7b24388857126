//! What a mock remembers: the recent requests, and how far each sequence has come.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde_json::json;

use super::input::{self, Payload};
use crate::data::Data;
use crate::limits::MIB;
use crate::net;
use crate::serve::exchange::{Head, JSON, Reply, Request};

pub const PATH: &str = "/__lab/requests";
const MAX_REQUESTS: usize = 1000;
const MAX_BYTES: usize = 32 * MIB;

#[derive(Default)]
pub struct History(Mutex<State>);

#[derive(Default)]
struct State {
    requests: VecDeque<Arc<Record>>,
    bytes: usize,
    turns: HashMap<usize, usize>,
}

/// Kept as it came, because most records are never looked at.
struct Record {
    head: Head,
    body: Box<[u8]>,
}

impl History {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn record(&self, request: &Request<'_>) {
        let record = Record { head: request.head.clone(), body: request.body.into() };
        let mut state = self.state();
        state.bytes += record.size();
        state.requests.push_back(Arc::new(record));
        while state.requests.len() > MAX_REQUESTS || state.bytes > MAX_BYTES {
            state.bytes -= state.requests.pop_front().map_or(0, |oldest| oldest.size());
        }
    }

    /// How many times this sequence was asked before.
    pub fn take_turn(&self, sequence: usize) -> usize {
        let mut state = self.state();
        let turn = state.turns.entry(sequence).or_default();
        std::mem::replace(turn, turn.saturating_add(1))
    }

    pub fn reply(&self, request: &Request<'_>) -> Reply {
        match request.method {
            "GET" | "HEAD" => {
                let records = self.state().requests.clone();
                let records = records.iter().map(|record| record.describe().to_string());
                Reply::new(200, JSON, format!("[{}]", records.collect::<Vec<_>>().join(",")))
            }
            "DELETE" => {
                *self.state() = State::default();
                Reply::empty(204)
            }
            _ => Reply::text(405, "use GET or DELETE").with("Allow", "DELETE, GET, HEAD"),
        }
    }
}

impl Record {
    fn size(&self) -> usize {
        self.head.size() + self.body.len()
    }

    fn describe(&self) -> Data {
        let request = self.head.request(&self.body);
        let body = Payload::of(request.header("Content-Type"), request.body).decode();
        json!({
            "method": request.method,
            "path": request.path,
            "query": input::grouped(net::form::decode(request.query)),
            "headers": input::grouped(input::headers(&request)),
            "body": body.unwrap_or_else(|_| String::from_utf8_lossy(request.body).into()),
        })
    }
}
