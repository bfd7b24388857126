//! The tiny_http server behind the gate, and the threads that answer its requests.
//!
//! tiny_http has no limit on headers or threads, and takes only ASCII. So no client reaches it. The
//! gate passes it whole requests, one at a time on each of a few private connections. A reply goes
//! back as a value, so that a delay, a large file or a slow client holds up none of these threads.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::exchange::{Head, Reply, Request};
use super::lock;
use super::site::Site;
use crate::platform;

/// As many as tiny_http starts threads for by itself. Each has one thread that answers.
pub const LINKS: usize = 4;
const START_TIMEOUT: Duration = Duration::from_secs(10);
/// Beside what is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
/// Goes before the name of each of the client's headers, so that tiny_http acts on none of them.
const CLIENT_PREFIX: &str = "-";

pub struct Relay {
    // Its `Drop` panics on a socket that has no path. Its threads end when the links close.
    server: ManuallyDrop<tiny_http::Server>,
    links: Vec<Link>,
    /// The indexes of the links that carry no request.
    free: Mutex<Vec<usize>>,
    has_free: Condvar,
    is_stopped: AtomicBool,
}

struct Link {
    socket: platform::PrivateSocket,
    errand: Mutex<Errand>,
    is_answered: Condvar,
}

/// What goes with the request that a link carries.
#[derive(Default)]
struct Errand {
    site: Option<Arc<Site>>,
    reply: Option<Reply>,
}

impl Relay {
    pub fn new() -> io::Result<Self> {
        let (listener, sockets) = platform::private_connections(LINKS)?;
        let server = tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?;
        let server = ManuallyDrop::new(server);
        // Once it has taken the links, it finds no other connection, reports that, and stops listening.
        if server.recv_timeout(START_TIMEOUT).is_ok() {
            return Err(io::Error::other("the HTTP server did not start"));
        }
        let link = |socket| Link { socket, errand: Mutex::default(), is_answered: Condvar::new() };
        Ok(Self {
            server,
            links: sockets.into_iter().map(link).collect(),
            free: Mutex::new((0..LINKS).collect()),
            has_free: Condvar::new(),
            is_stopped: false.into(),
        })
    }

    /// Passes a request to the server, and waits for what `site` replies.
    pub fn pass(&self, site: &Arc<Site>, request: &Request<'_>) -> io::Result<Reply> {
        let free = self.has_free.wait_while(lock(&self.free), |free| free.is_empty());
        let index = free.unwrap_or_else(PoisonError::into_inner).pop().unwrap_or_default();
        let outcome = self.pass_on(index, site, request);
        lock(&self.free).push(index);
        self.has_free.notify_one();
        outcome
    }

    fn pass_on(&self, index: usize, site: &Arc<Site>, request: &Request<'_>) -> io::Result<Reply> {
        let link = &self.links[index];
        lock(&link.errand).site = Some(Arc::clone(site));
        (&link.socket).write_all(&encode(request, index))?;
        let is_pending =
            |errand: &mut Errand| errand.reply.is_none() && !self.is_stopped.load(SeqCst);
        let errand = link.is_answered.wait_while(lock(&link.errand), is_pending);
        let reply = errand.unwrap_or_else(PoisonError::into_inner).reply.take();
        reply.ok_or_else(|| io::ErrorKind::ConnectionAborted.into())
    }

    /// Answers the server's requests until [`Relay::stop`].
    pub fn answer_requests(&self) {
        while let Ok(request) = self.server.recv() {
            let Some((index, head, body)) = decode(request) else { continue };
            let Some(link) = self.links.get(index) else { continue };
            let Some(site) = lock(&link.errand).site.take() else { continue };
            let reply = site.reply(head.request(&body));
            lock(&link.errand).reply = Some(reply);
            link.is_answered.notify_one();
        }
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        for link in &self.links {
            link.socket.shutdown(std::net::Shutdown::Both).ok();
            self.server.unblock();
            let _errand = lock(&link.errand);
            link.is_answered.notify_one();
        }
    }
}

/// The request as tiny_http takes it. Its first header is the index of its link.
fn encode(request: &Request<'_>, link: usize) -> Vec<u8> {
    let mut text = String::with_capacity(request.head.size() * 2 + request.body.len());
    text.extend([request.method, " "]);
    text.extend(utf8_percent_encode(request.head.target(), ESCAPED));
    text.extend([" HTTP/1.1\r\nLink:", itoa::Buffer::new().format(link)]);
    text.extend(["\r\nContent-Length:", itoa::Buffer::new().format(request.body.len())]);
    for (name, value) in &request.headers {
        text.extend(["\r\n", CLIENT_PREFIX, name, ":"]);
        text.extend(utf8_percent_encode(value, ESCAPED));
    }
    text.push_str("\r\n\r\n");
    let mut bytes = text.into_bytes();
    bytes.extend_from_slice(request.body);
    bytes
}

/// Undoes [`encode`], and leaves the link ready for its next request.
fn decode(mut request: tiny_http::Request) -> Option<(usize, Head, Vec<u8>)> {
    let mut body = Vec::with_capacity(request.body_length()?);
    request.as_reader().read_to_end(&mut body).ok()?;
    let link = request.headers().first()?.value.as_str().parse().ok()?;
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy();
    let headers = request.headers().iter().filter_map(|header| {
        let name = header.field.as_str().as_str().strip_prefix(CLIENT_PREFIX)?;
        Some((name, unescape(header.value.as_str())))
    });
    let head = Head::new(request.method().as_str(), &unescape(request.url()), headers);
    // A request that is simply dropped would be answered with 500.
    drop(request.into_writer());
    Some((link, head, body))
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;
    use crate::serve::exchange::{Body, Handler};

    struct Echo;

    fn describe(request: &Request<'_>) -> String {
        assert_ne!(request.path, "/panic");
        let Request { method, path, query, headers, body, .. } = request;
        format!("{method} {path} {query} {headers:?} {}", body.escape_ascii())
    }

    impl Handler for Echo {
        fn reply(&self, request: &Request<'_>) -> Reply {
            Reply::new(200, "text/plain", describe(request))
        }
    }

    #[test]
    fn any_request_reaches_its_handler_unchanged_and_a_panic_fails_its_own_alone() {
        let (relay, site) =
            (Relay::new().unwrap(), Arc::new(Site::new(Arc::new(Echo), Arc::default())));
        let names =
            ["Connection", "Expect", "Content-Length", "Transfer-Encoding", "Link", "-x", "a"];
        let pieces = ["close", "upgrade", "chunked", "%", "%41", "ë", "?", "/", ":", "7", "\u{a0}"];
        let send_many = |seed| {
            let mut random = fastrand::Rng::with_seed(seed);
            for _ in 0..100 {
                let mut text = || String::from_iter(random.choose_multiple(pieces, 2));
                let target = format!("/{}", text());
                let headers = names.map(|name| (name, format!("{} {}", text(), text()).into()));
                let method = random.choice(["GET", "head", "M-SEARCH"]).unwrap();
                let head =
                    Head::new(method, &target, headers.into_iter().chain([("e", "".into())]));
                let body = vec![random.u8(..); random.choice([0, 1, 1024, 1025, 9000]).unwrap()];
                let request = head.request(&body);
                let Body::Bytes(seen) = relay.pass(&site, &request).unwrap().body else { panic!() };
                assert_eq!(String::from_utf8(seen).unwrap(), describe(&request));
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| relay.answer_requests());
            let head = Head::new("GET", "/panic", [].into_iter());
            let status = relay.pass(&site, &head.request(&[])).unwrap().status;
            let senders = Vec::from_iter(
                (0..2 * LINKS as u64).map(|seed| scope.spawn(move || send_many(seed))),
            );
            let failures = senders.into_iter().filter_map(|sender| sender.join().err()).count();
            relay.stop();
            assert_eq!((status, failures), (500, 0));
        });
    }
}
