//! A page's requests and replies in the terms of a recording, and back.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use foldhash::HashMap;

use super::protocol;
use super::protocol::events::RequestPaused;
use super::protocol::replies::ResponseBody;
use crate::data::Data;
use crate::html::route::Stub;
use crate::lock::lock;
use crate::net::{Policy, Url, header};
use crate::recording::{Answer, Reply, Sent, Tape, Way};

/// The browser is given a body decoded and whole, so these would be untrue.
const TRANSFER_HEADERS: [&str; 3] = ["content-encoding", "content-length", "transfer-encoding"];
/// The browser's name for a failure of no particular kind.
pub const FAILED: &str = "Failed";
/// Some of the browser's names for why a request failed. A recording keeps them as they are.
const FAILURES: [&str; 6] = [
    "AddressUnreachable",
    "ConnectionClosed",
    "ConnectionRefused",
    "ConnectionReset",
    "NameNotResolved",
    "TimedOut",
];

pub fn sent(paused: &RequestPaused) -> Sent {
    let request = &paused.request;
    let headers = request.headers.iter();
    let headers = headers.map(|(name, value)| (name.clone(), value.as_str().unwrap_or("").into()));
    let pieces = request.post_data_entries.iter().filter_map(|piece| piece["bytes"].as_str());
    let mut body = Vec::new();
    for piece in pieces {
        let _ = BASE64_STANDARD.decode_vec(piece, &mut body);
    }
    if body.is_empty() {
        body = request.post_data.clone().into();
    }
    let method = request.method.to_ascii_uppercase();
    // This takes a user name and password out of it.
    let url = Url::parse(&request.url).map_or_else(|_| request.url.clone(), |url| url.to_string());
    Sent { method, url, headers: headers.collect(), body }
}

/// Whether the browser has kept a part of the body to itself, as it may with a file.
pub fn lacks_body(paused: &RequestPaused) -> bool {
    paused.request.post_data_entries.iter().any(|piece| piece["bytes"].is_null())
}

pub fn is_asset(paused: &RequestPaused) -> bool {
    matches!(&*paused.resource_type, "Script" | "Stylesheet" | "Image" | "Font" | "Media")
}

pub fn stub(reply: &Reply) -> Stub {
    let is_kept = |(name, value): &&(String, String)| {
        !TRANSFER_HEADERS.iter().any(|other| other.eq_ignore_ascii_case(name))
            // The browser would refuse the whole reply, and the request would never end.
            && Policy::is_valid_header(name, value)
    };
    let headers = reply.headers.iter().filter(is_kept).cloned().collect();
    Stub { status: reply.status, headers, body: reply.body.to_vec() }
}

pub fn failure(cause: &str) -> &'static str {
    FAILURES.into_iter().find(|&known| known == cause).unwrap_or(FAILED)
}

/// Records what the network answers to a page and its popups.
pub struct Recorder {
    tape: Arc<Tape>,
    /// The browser tells of a reply's cookies apart from the rest, and either may come first. These
    /// wait for their other half, by the request's id and the status.
    halves: Mutex<HashMap<(String, u16), VecDeque<Half>>>,
}

enum Half {
    /// By its number on the tape.
    Entry(usize),
    /// `Set-Cookie` values, one a line.
    Cookies(String),
}

impl Recorder {
    pub fn new(tape: &Arc<Tape>) -> Self {
        Self { tape: Arc::clone(tape), halves: Mutex::default() }
    }

    /// Records what has become of a request, as far as its head tells. Gives the reply if its body
    /// is still to be read.
    pub fn take_head(&self, paused: &RequestPaused) -> Option<Reply> {
        let (request, tape) = (&paused.request, &self.tape);
        let is_preflight = request.header("Access-Control-Request-Method").is_some();
        if is_preflight || !Url::parse(&request.url).is_ok_and(|it| tape.way(&it) == Way::Network) {
            return None;
        }
        let Some(status) = paused.response_status_code else {
            let cause = paused.response_error_reason.as_ref().filter(|it| *it != "Aborted")?;
            tape.record(sent(paused), Answer::Failure(cause.clone()), is_asset(paused));
            return None;
        };
        let text = |field: &Data| field.as_str().unwrap_or_default().to_owned();
        let headers =
            paused.response_headers.iter().map(|it| (text(&it["name"]), text(&it["value"])));
        let reply = Reply { status, headers: headers.collect(), body: Arc::default() };
        // Its end may never come, and the page would get none of it before.
        if header::essence(reply.content_type()) == "text/event-stream" {
            tape.leave_out(&request.method, &request.url);
            return None;
        }
        if matches!(status, 301 | 302 | 303 | 307 | 308) && reply.header("location").is_some() {
            self.record(paused, reply);
            return None;
        }
        Some(reply)
    }

    /// `body` is the browser's answer to `Fetch.getResponseBody`. It has none if the page gave up.
    pub fn take_body(&self, paused: &RequestPaused, reply: Reply, body: protocol::Reply) {
        let bytes = match body.ok().and_then(|body| serde_json::from_value(body).ok()) {
            Some(ResponseBody { body, base64_encoded: true }) => BASE64_STANDARD.decode(body).ok(),
            Some(ResponseBody { body, .. }) => Some(body.into()),
            None => None,
        };
        if let Some(bytes) = bytes {
            self.record(paused, Reply { body: bytes.into(), ..reply });
        }
    }

    /// Takes the parameters of `Network.responseReceivedExtraInfo`.
    pub fn take_cookies(&self, news: &Data) {
        let mut headers = news["headers"].as_object().into_iter().flatten();
        let cookies = headers.find(|(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        let cookies = cookies.and_then(|(_, lines)| lines.as_str()).unwrap_or_default();
        let status = news["statusCode"].as_u64().unwrap_or(0) as u16;
        self.join(
            news["requestId"].as_str().unwrap_or_default(),
            status,
            Half::Cookies(cookies.into()),
        );
    }

    fn record(&self, paused: &RequestPaused, reply: Reply) {
        let status = reply.status;
        let number = self.tape.record(sent(paused), Answer::Reply(reply), is_asset(paused));
        self.join(&paused.network_id, status, Half::Entry(number));
    }

    fn join(&self, request: &str, status: u16, half: Half) {
        let mut halves = lock(&self.halves);
        let waiting = halves.entry((request.to_owned(), status)).or_default();
        match (waiting.front(), &half) {
            (Some(Half::Entry(number)), Half::Cookies(lines))
            | (Some(Half::Cookies(lines)), Half::Entry(number)) => {
                self.tape.add_cookies(*number, lines);
                waiting.pop_front();
            }
            _ => waiting.push_back(half),
        }
    }
}
