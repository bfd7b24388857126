//! What the reading thread puts aside for the subscriptions of a tab.

use std::collections::VecDeque;

use foldhash::HashMap;
use serde::Serialize;

use super::protocol::events::{DownloadBegan, DownloadProgress};
use crate::data::{Data, Map};

pub const DOWNLOAD: &str = "download";

/// The events that may wait for one `WAITFOR`.
const MAX_QUEUED_EVENTS: usize = 10_000;

pub enum Notice {
    Exchange(Box<Exchange>),
    /// The type of each request in flight.
    InFlight(Vec<String>),
    /// As listen.js reports it.
    DomEvent(Data),
    DownloadBegan(DownloadBegan),
    DownloadProgress(DownloadProgress),
}

/// A request and what has come of it so far. It serializes as the payload of a network event.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Exchange {
    pub event: &'static str,
    pub request_id: String,
    pub loader_id: String,
    pub frame_id: String,
    pub url: String,
    pub method: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub status: i64,
    pub status_text: String,
    pub mime_type: String,
    pub headers: Map,
    pub request_headers: Map,
    pub failed: bool,
    pub error_text: String,
    pub canceled: bool,
    pub blocked_reason: String,
    pub from_cache: bool,
    pub from_disk_cache: bool,
    pub from_service_worker: bool,
    pub from_prefetch_cache: bool,
    pub encoded_data_length: i64,
    pub timestamp: f64,
    pub wall_time: f64,
    /// The `timestamp` of its first event.
    #[serde(skip)]
    pub start: f64,
    #[serde(skip)]
    pub request_body: String,
    /// The session that sent its last event.
    #[serde(skip)]
    pub session: String,
}

/// By the subscription's key: the name of the event that it wants, and its queue.
#[derive(Default)]
pub struct Listeners(HashMap<u64, (&'static str, VecDeque<Notice>)>);

impl Listeners {
    pub fn add(&mut self, key: u64, name: &'static str) {
        self.0.insert(key, (name, VecDeque::new()));
    }

    pub fn remove(&mut self, key: u64) {
        self.0.remove(&key);
    }

    pub fn take(&mut self, key: u64) -> Option<Notice> {
        self.0.get_mut(&key)?.1.pop_front()
    }

    pub fn push(&mut self, key: u64, notice: Notice) {
        if let Some((_, queue)) = self.0.get_mut(&key) {
            push_bounded(queue, notice, MAX_QUEUED_EVENTS);
        }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.0.values().any(|(wanted, _)| *wanted == name)
    }

    /// Gives a notice to each subscription to the event of this name.
    pub fn publish(&mut self, name: &str, notice: impl Fn() -> Notice) {
        for (_, queue) in self.0.values_mut().filter(|(wanted, _)| *wanted == name) {
            push_bounded(queue, notice(), MAX_QUEUED_EVENTS);
        }
    }
}

/// Drops the oldest item of a full queue.
pub fn push_bounded<T>(queue: &mut VecDeque<T>, item: T, limit: usize) {
    if queue.len() == limit {
        queue.pop_front();
    }
    queue.push_back(item);
}
