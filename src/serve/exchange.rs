//! One request and its reply: what handlers see, and how both travel through tiny_http.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::panic::{self, AssertUnwindSafe};
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::limits::MIB;

pub const MAX_BODY_SIZE: usize = 16 * MIB;
/// A reply up to this size goes out in one write, which a socket's buffer normally takes at once.
pub const SMALL_REPLY: usize = 64 * 1024;
const STREAM_BUFFER: usize = 256 * 1024;
/// tiny_http has already read a body up to this size when it hands the request over.
const PREFETCHED_BODY: usize = 1024;

pub const PLAIN_TEXT: &str = "text/plain; charset=utf-8";
pub const JSON: &str = "application/json";
const ALLOW_ORIGIN: &str = "Access-Control-Allow-Origin";

pub trait Handler: Send + Sync {
    fn reply(&self, request: &Request<'_>) -> Reply;
}

pub struct Request<'a> {
    pub method: &'a str,
    /// As sent, like `query`: not yet percent-decoded.
    pub path: &'a str,
    pub query: &'a str,
    pub headers: Vec<(&'a str, &'a str)>,
    pub body: &'a [u8],
}

impl<'a> Request<'a> {
    fn new(raw: &'a tiny_http::Request, body: &'a [u8]) -> Self {
        let (mut path, query) = raw.url().split_once('?').unwrap_or((raw.url(), ""));
        if let Some(absolute) = path.strip_prefix("http://") {
            path = absolute.find('/').map_or("/", |start| &absolute[start..]);
        }
        let headers = raw.headers().iter();
        let headers = headers.map(|line| (line.field.as_str().as_str(), line.value.as_str()));
        Self { method: raw.method().as_str(), path, query, headers: headers.collect(), body }
    }

    pub fn header(&self, name: &str) -> Option<&'a str> {
        self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|&(_, value)| value)
    }

    /// The reply that lets a browser go on, if this is a CORS preflight.
    pub fn preflight(&self) -> Option<Reply> {
        let method = self.header("Access-Control-Request-Method");
        let method = method.filter(|_| self.method == "OPTIONS")?;
        let mut reply = Reply::empty(204).with("Access-Control-Allow-Methods", method.to_owned());
        if let Some(names) = self.header("Access-Control-Request-Headers") {
            reply = reply.with("Access-Control-Allow-Headers", names.to_owned());
        }
        Some(reply.shared_with(self))
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(Cow<'static, str>, Cow<'static, str>)>,
    pub body: Body,
    pub delay: Duration,
}

pub enum Body {
    Bytes(Vec<u8>),
    /// As many bytes as the limit says, from the file's position.
    File(io::Take<File>),
}

impl Reply {
    pub fn empty(status: u16) -> Self {
        let headers = Vec::with_capacity(8);
        Self { status, headers, body: Body::Bytes(Vec::new()), delay: Duration::ZERO }
    }

    pub fn new(status: u16, kind: impl Into<Cow<'static, str>>, body: impl Into<Vec<u8>>) -> Self {
        Self { body: Body::Bytes(body.into()), ..Self::empty(status) }.with("Content-Type", kind)
    }

    pub fn text(status: u16, message: &str) -> Self {
        Self::new(status, PLAIN_TEXT, format!("{message}\n"))
    }

    pub fn with(mut self, name: &'static str, value: impl Into<Cow<'static, str>>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    pub fn has(&self, name: &str) -> bool {
        self.headers.iter().any(|(key, _)| key.eq_ignore_ascii_case(name))
    }

    /// Lets a page of any origin read the reply, unless it already says who may.
    pub fn shared_with(self, request: &Request<'_>) -> Self {
        if self.has(ALLOW_ORIGIN) {
            return self;
        }
        let reply = self.with("Vary", "Origin");
        match request.header("Origin") {
            Some(_) => reply.with(ALLOW_ORIGIN, "*").with("Access-Control-Expose-Headers", "*"),
            None => reply,
        }
    }
}

pub fn reason(status: u16) -> &'static str {
    tiny_http::StatusCode(status).default_reason_phrase()
}

/// Answers one request. `before_waiting` is called ahead of each step that is likely to block.
pub fn answer(mut raw: tiny_http::Request, handler: &dyn Handler, before_waiting: &dyn Fn()) {
    let body = match read_body(&mut raw, before_waiting) {
        Ok(body) => body,
        Err((status, message)) => {
            // Unlike `into_writer`, this replies before it discards the rest of the body.
            let refusal = tiny_http::Response::from_string(message).with_status_code(status);
            raw.respond(refusal).ok();
            return;
        }
    };
    let request = Request::new(&raw, &body);
    let reply = panic::catch_unwind(AssertUnwindSafe(|| handler.reply(&request)))
        .unwrap_or_else(|_| Reply::text(500, "internal error: the server failed on this request"));
    let connection = connection_header(&request, *raw.http_version() == (1, 0));
    let head_only = request.method == "HEAD";
    if !reply.delay.is_zero() {
        before_waiting();
        thread::sleep(reply.delay);
    }
    // A failure means that the client has gone, so there is nobody to tell.
    send(reply, connection, head_only, &mut raw.into_writer(), before_waiting).ok();
}

fn read_body(
    raw: &mut tiny_http::Request,
    before_waiting: &dyn Fn(),
) -> Result<Vec<u8>, (u16, String)> {
    let header = |name| raw.headers().iter().find(|header| header.field.equiv(name));
    let chunked = header("Transfer-Encoding").is_some();
    let length = match raw.body_length() {
        None if chunked => MAX_BODY_SIZE + 1,
        None | Some(0) => return Ok(Vec::new()),
        Some(length) => length,
    };
    if length > PREFETCHED_BODY {
        before_waiting();
    }
    let too_large = || {
        let limit = MAX_BODY_SIZE / MIB;
        (413, format!("the request body is larger than the limit of {limit} MiB\n"))
    };
    if !chunked && length > MAX_BODY_SIZE {
        return Err(too_large());
    }
    // For an upgrade request tiny_http hands over the bare socket, chunk sizes and all.
    let upgrade = |header: &tiny_http::Header| contains(header.value.as_str(), "upgrade");
    if chunked && header("Connection").is_some_and(upgrade) {
        return Err((411, "a request that asks for an upgrade needs a Content-Length\n".into()));
    }
    let mut body = Vec::with_capacity(length.min(SMALL_REPLY));
    match raw.as_reader().take(length as u64).read_to_end(&mut body) {
        Ok(read) if read > MAX_BODY_SIZE => {
            // tiny_http would take the remaining chunks for the next request.
            io::copy(raw.as_reader(), &mut io::sink()).ok();
            Err(too_large())
        }
        Ok(read) if chunked || read == length => Ok(body),
        _ => Err((400, "the request body is incomplete\n".into())),
    }
}

fn contains(header: &str, word: &str) -> bool {
    header.as_bytes().windows(word.len()).any(|part| part.eq_ignore_ascii_case(word.as_bytes()))
}

/// Tells the client what tiny_http will do with the connection, where that is not the default.
fn connection_header(request: &Request<'_>, old_protocol: bool) -> &'static str {
    let asked = |word| request.header("Connection").is_some_and(|value| contains(value, word));
    if asked("close") || asked("upgrade") || (old_protocol && !asked("keep-alive")) {
        "Connection: close\r\n"
    } else if old_protocol {
        "Connection: keep-alive\r\n"
    } else {
        ""
    }
}

/// tiny_http's own `respond` takes a write for the head and one for each 8 KiB, and is ASCII only.
fn send(
    reply: Reply,
    connection: &str,
    head_only: bool,
    socket: &mut dyn Write,
    before_waiting: &dyn Fn(),
) -> io::Result<()> {
    let length = match &reply.body {
        Body::Bytes(bytes) => bytes.len() as u64,
        Body::File(file) => file.limit(),
    };
    let mut out = Vec::with_capacity(512 + length.min(SMALL_REPLY as u64) as usize);
    let mut status = reply.status;
    if status < 200 && status != 101 {
        // An interim status is no answer: the client would wait for ever.
        write!(out, "HTTP/1.1 {status} {}\r\n\r\n", reason(status))?;
        status = 200;
    }
    let mut digits = itoa::Buffer::new();
    append(
        &mut out,
        &["HTTP/1.1 ", digits.format(status), " ", reason(status), "\r\n", connection],
    );
    if !reply.has("Date") {
        append_date(&mut out);
    }
    for (name, value) in &reply.headers {
        append(&mut out, &[name, ": "]);
        // A value may come from the request: it must not be able to end its own line.
        out.extend(value.bytes().map(|byte| if byte.is_ascii_control() { b' ' } else { byte }));
        out.extend_from_slice(b"\r\n");
    }
    let has_body = !matches!(status, 101 | 204 | 304);
    if has_body {
        append(&mut out, &["Content-Length: ", digits.format(length), "\r\n"]);
    }
    out.extend_from_slice(b"\r\n");

    let sends_body = has_body && !head_only;
    match reply.body {
        Body::Bytes(bytes) if sends_body && bytes.len() <= SMALL_REPLY => {
            out.extend_from_slice(&bytes);
            socket.write_all(&out)?;
        }
        Body::Bytes(bytes) if sends_body => {
            before_waiting();
            socket.write_all(&out)?;
            socket.write_all(&bytes)?;
        }
        Body::File(file) if sends_body => {
            before_waiting();
            socket.write_all(&out)?;
            io::copy(&mut io::BufReader::with_capacity(STREAM_BUFFER, file), socket)?;
        }
        _ => socket.write_all(&out)?,
    }
    socket.flush()
}

fn append(out: &mut Vec<u8>, pieces: &[&str]) {
    pieces.iter().for_each(|piece| out.extend_from_slice(piece.as_bytes()));
}

/// The text is made once a second.
fn append_date(out: &mut Vec<u8>) {
    thread_local! {
        static LAST: RefCell<(u64, String)> = const { RefCell::new((u64::MAX, String::new())) };
    }
    let now = SystemTime::now().max(UNIX_EPOCH);
    let second = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    LAST.with_borrow_mut(|last| {
        if last.0 != second {
            *last = (second, httpdate::fmt_http_date(now));
        }
        append(out, &["Date: ", &last.1, "\r\n"]);
    });
}

#[cfg(test)]
mod tests {
    use std::net::TcpStream;

    use super::*;

    #[test]
    fn a_panic_fails_its_own_request_alone() {
        struct Fragile;
        impl Handler for Fragile {
            fn reply(&self, request: &Request<'_>) -> Reply {
                assert_eq!(request.path, "/fine");
                Reply::text(200, "fine")
            }
        }

        let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(server.server_addr().to_ip().unwrap()).unwrap();
        let requests = "GET /bad HTTP/1.1\r\n\r\nGET /fine HTTP/1.1\r\nConnection: close\r\n\r\n";
        client.write_all(requests.as_bytes()).unwrap();
        server.incoming_requests().take(2).for_each(|raw| answer(raw, &Fragile, &|| ()));
        let replies = io::read_to_string(client).unwrap();
        assert!(replies.starts_with("HTTP/1.1 500 ") && replies.ends_with("fine\n"), "{replies}");
    }
}
