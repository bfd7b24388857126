//! The state of an HTTP/2 connection: its streams, its windows and the bytes that await sending.

use std::collections::HashMap;
use std::thread::{self, Thread, ThreadId};

use super::frames::{self, DEFAULT_WINDOW, Event, Fields, MAX_PAYLOAD, MAX_WINDOW};
use crate::error::{Error, Result};
use crate::limits::MIB;

/// What the host may send on one stream before its worker reads: the bound on buffered memory.
const STREAM_WINDOW: u32 = MIB as u32;
/// Granted again on receipt, so that a slow worker does not hold up the others.
const CONNECTION_WINDOW: u32 = 16 * MIB as u32;
/// Requests wait while this much is unsent.
const OUTBOX_FULL: usize = MIB;
/// Only a host that asks for acknowledgements and never reads them gets this far.
const MAX_OUTBOX: usize = 16 * MIB;
const CANCEL: u32 = 8;

pub struct Streams {
    pub outbox: Vec<u8>,
    /// Why no further stream can be opened.
    pub refusal: Option<String>,
    /// Threads whose wait may be over. Whoever changed the state wakes them, outside the lock.
    pub ready: Vec<Thread>,
    open: foldhash::HashMap<u32, Stream>,
    next_id: u32,
    max_open: usize,
    initial_send_window: i64,
    send_window: i64,
    /// Received on the connection since credit was last granted.
    received: u32,
    /// Threads that wait for a free stream or for credit.
    senders: HashMap<ThreadId, Thread>,
}

#[derive(Default)]
struct Stream {
    send_window: i64,
    sent_all: bool,
    has_head: bool,
    inbox: Vec<u8>,
    /// Received on the stream since credit was last granted.
    received: u32,
    /// The trailers, or why there will be none, until the receiver takes them.
    outcome: Option<Result<Fields>>,
    finished: bool,
    /// Whether the host, too, counts the stream as closed.
    closed: bool,
    receiver: Option<Thread>,
}

impl Stream {
    fn finish(&mut self, outcome: Result<Fields>, ready: &mut Vec<Thread>) {
        if !std::mem::replace(&mut self.finished, true) {
            self.outcome = Some(outcome);
        }
        ready.extend(self.receiver.take());
    }
}

impl Streams {
    pub fn new() -> Self {
        let mut outbox = frames::PREFACE.to_vec();
        let settings = [(frames::ENABLE_PUSH, 0), (frames::INITIAL_WINDOW_SIZE, STREAM_WINDOW)]
            .map(|(id, value)| [&id.to_be_bytes()[..], &value.to_be_bytes()].concat());
        frames::write(&mut outbox, frames::SETTINGS, 0, 0, &settings.concat());
        grant(&mut outbox, 0, CONNECTION_WINDOW - DEFAULT_WINDOW);
        Self {
            outbox,
            refusal: None,
            ready: Vec::new(),
            open: foldhash::HashMap::default(),
            next_id: 1,
            max_open: usize::MAX,
            initial_send_window: DEFAULT_WINDOW.into(),
            send_window: DEFAULT_WINDOW.into(),
            received: 0,
            senders: HashMap::new(),
        }
    }

    /// Opens a stream, or notes that this thread waits for one.
    pub fn open(&mut self, authority: &str, path: &str) -> Option<Result<u32>> {
        if self.next_id > MAX_WINDOW {
            self.refusal.get_or_insert_with(|| "its stream numbers are used up".into());
        }
        if let Some(refusal) = &self.refusal {
            return Some(Err(lost(refusal)));
        }
        if self.open.len() >= self.max_open {
            self.wait_to_send();
            return None;
        }
        let id = self.next_id;
        self.next_id += 2;
        self.open.insert(id, Stream { send_window: self.initial_send_window, ..Stream::default() });
        frames::write_request_headers(&mut self.outbox, id, authority, path);
        Some(Ok(id))
    }

    /// Queues as much of `body` as the windows allow. True once there is nothing more to send,
    /// which includes a stream that the host has answered early.
    pub fn send(&mut self, id: u32, body: &mut &[u8]) -> bool {
        let Some(stream) = self.open.get_mut(&id).filter(|it| !it.finished) else { return true };
        while self.outbox.len() < OUTBOX_FULL {
            let credit = stream.send_window.min(self.send_window).clamp(0, MAX_PAYLOAD as i64);
            if credit == 0 {
                break;
            }
            let (piece, rest) = body.split_at(body.len().min(credit as usize));
            let flags = if rest.is_empty() { frames::END_STREAM } else { 0 };
            frames::write(&mut self.outbox, frames::DATA, flags, id, piece);
            stream.send_window -= piece.len() as i64;
            self.send_window -= piece.len() as i64;
            *body = rest;
            if rest.is_empty() {
                stream.sent_all = true;
                return true;
            }
        }
        stream.receiver = Some(thread::current());
        self.wait_to_send();
        false
    }

    /// Moves what has arrived to `into`, and gives the trailers if they have come too. With nothing
    /// new, notes that this thread waits.
    pub fn receive(&mut self, id: u32, into: &mut Vec<u8>) -> Option<Result<Option<Fields>>> {
        let stream = self.open.get_mut(&id)?;
        let has_bytes = !stream.inbox.is_empty();
        into.append(&mut stream.inbox);
        if stream.finished {
            let outcome = stream.outcome.take();
            return Some(
                outcome.unwrap_or_else(|| Err(Error::runtime("the stream has ended"))).map(Some),
            );
        }
        if stream.received >= STREAM_WINDOW / 2 {
            grant(&mut self.outbox, id, std::mem::take(&mut stream.received));
        }
        if !has_bytes {
            stream.receiver = Some(thread::current());
        }
        has_bytes.then_some(Ok(None))
    }

    /// Whether a stream is open with nothing unread.
    pub fn is_idle(&self, id: u32) -> bool {
        self.open.get(&id).is_some_and(|stream| !stream.finished && stream.inbox.is_empty())
    }

    /// Forgets a stream, and resets it unless both sides have ended it.
    pub fn close(&mut self, id: u32) {
        if self.open.remove(&id).is_some_and(|stream| !stream.closed) {
            frames::write(&mut self.outbox, frames::RST_STREAM, 0, id, &CANCEL.to_be_bytes());
        }
        self.wake_senders();
    }

    /// Fails every stream above `last_served`, and all later ones.
    pub fn refuse(&mut self, reason: &str, last_served: u32) {
        let refusal = self.refusal.get_or_insert_with(|| reason.to_owned());
        for (_, stream) in self.open.iter_mut().filter(|(id, _)| **id > last_served) {
            stream.closed = true;
            stream.finish(Err(lost(refusal)), &mut self.ready);
        }
        self.wake_senders();
    }

    /// An error is the end of the connection.
    pub fn apply(&mut self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Data { stream, bytes, cost, end } => self.data(stream, bytes, cost, end)?,
            Event::Headers { stream, fields, end } => self.headers(stream, fields, end),
            Event::Reset { stream, code } => {
                if let Some(stream) = self.open.get_mut(&stream) {
                    stream.closed = true;
                    let reason = format!("the host reset the call: {}", frames::error_name(code));
                    stream.finish(Err(Error::runtime(reason)), &mut self.ready);
                }
            }
            Event::Settings { max_streams, window } => {
                self.max_open = max_streams.map_or(self.max_open, |count| count as usize);
                let change = window.map_or(0, |size| i64::from(size) - self.initial_send_window);
                self.initial_send_window += change;
                self.open.values_mut().for_each(|stream| stream.send_window += change);
                frames::write(&mut self.outbox, frames::SETTINGS, frames::ACK, 0, &[]);
                self.wake_senders();
            }
            Event::Ping(token) => {
                frames::write(&mut self.outbox, frames::PING, frames::ACK, 0, token);
            }
            Event::GoAway { last_stream, code, reason } => {
                let (name, reason) = (frames::error_name(code), String::from_utf8_lossy(reason));
                let reason = format!("the host is going away: {name} {reason}");
                self.refuse(reason.trim_end(), last_stream);
            }
            Event::Credit { stream, amount } => {
                let window = match self.open.get_mut(&stream) {
                    Some(stream) => &mut stream.send_window,
                    None if stream == 0 => &mut self.send_window,
                    None => return Ok(()),
                };
                *window += i64::from(amount);
                if *window > MAX_WINDOW.into() {
                    return Err(Error::runtime("a flow-control window overflowed"));
                }
                self.wake_senders();
            }
        }
        if self.outbox.len() > MAX_OUTBOX {
            return Err(Error::runtime("the host does not read what it is sent"));
        }
        Ok(())
    }

    fn data(&mut self, id: u32, bytes: &[u8], cost: u32, end: bool) -> Result<()> {
        self.received += cost;
        if self.received >= CONNECTION_WINDOW / 2 {
            grant(&mut self.outbox, 0, std::mem::take(&mut self.received));
        }
        let Some(stream) = self.open.get_mut(&id).filter(|it| !it.finished) else { return Ok(()) };
        stream.received += cost;
        if stream.received > STREAM_WINDOW {
            return Err(Error::runtime("the host overran a flow-control window"));
        }
        if end || !stream.has_head {
            stream.finish(
                Err(Error::runtime("the reply lacks its headers or trailers")),
                &mut self.ready,
            );
        } else {
            stream.inbox.extend_from_slice(bytes);
            self.ready.extend(stream.receiver.take());
        }
        Ok(())
    }

    fn headers(&mut self, id: u32, fields: Fields, end: bool) {
        let Some(stream) = self.open.get_mut(&id) else { return };
        let is_head = !std::mem::replace(&mut stream.has_head, true);
        stream.closed |= end && stream.sent_all;
        let status = fields.http_status.as_deref().unwrap_or("none");
        let kind = fields.content_type.as_deref().unwrap_or("none");
        if is_head && (status != "200" || !kind.starts_with("application/grpc")) {
            let reason = format!("the reply is not gRPC: status {status}, content type {kind}");
            stream.finish(Err(Error::runtime(reason)), &mut self.ready);
        } else if end {
            stream.finish(Ok(fields), &mut self.ready);
        } else if !is_head {
            stream.finish(
                Err(Error::runtime("the reply goes on after its trailers")),
                &mut self.ready,
            );
        }
    }

    fn wait_to_send(&mut self) {
        let current = thread::current();
        self.senders.insert(current.id(), current);
    }

    pub fn wake_senders(&mut self) {
        self.ready.extend(self.senders.drain().map(|(_, thread)| thread));
    }
}

fn grant(outbox: &mut Vec<u8>, stream: u32, amount: u32) {
    frames::write(outbox, frames::WINDOW_UPDATE, 0, stream, &amount.to_be_bytes());
}

pub fn lost(reason: &str) -> Error {
    Error::runtime(format!("wire transport connection was lost; start a new command ({reason})"))
}
