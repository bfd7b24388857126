//! The tiny_http server behind the gate, and the threads that answer its requests.
//!
//! tiny_http has no limit on headers or threads, and takes only ASCII. So no client reaches it. The
//! gate passes it whole requests on one private connection. A reply goes back as a value, so that a
//! delay, a large file or a slow client holds up none of these threads.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::net::Shutdown;
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::exchange::{Head, Reply, Request};
use super::site::Site;
use crate::platform::{self, PrivateSocket};

/// How many threads answer requests.
pub const THREADS: usize = 4;
const START_TIMEOUT: Duration = Duration::from_secs(10);
/// Beside what is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
/// Goes before the name of each of the client's headers, so that tiny_http acts on none of them.
const CLIENT_PREFIX: &str = "-";

pub struct Relay {
    // Its `Drop` panics on a socket that has no path. Its threads end when the socket closes.
    server: ManuallyDrop<tiny_http::Server>,
    socket: PrivateSocket,
    /// Held while a request is written.
    turn: Mutex<()>,
    /// For the requests that are on their way. Each carries its index here.
    senders: Mutex<Vec<Option<Sender>>>,
}

/// Which port a request came to, and who waits for its reply.
type Sender = (Arc<Site>, SyncSender<Reply>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Relay {
    pub fn new() -> io::Result<Self> {
        let (listener, socket) = platform::private_connection()?;
        let server = tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?;
        let server = ManuallyDrop::new(server);
        // Once it has taken our connection, it finds no other, reports that, and stops listening.
        if server.recv_timeout(START_TIMEOUT).is_ok() {
            return Err(io::Error::other("the HTTP server did not start"));
        }
        Ok(Self { server, socket, turn: Mutex::default(), senders: Mutex::default() })
    }

    /// Passes a request to the server, and waits for what `site` replies.
    pub fn pass(&self, site: &Arc<Site>, request: &Request<'_>) -> io::Result<Reply> {
        let (sender, reply) = mpsc::sync_channel(1);
        let bytes = encode(request, self.note((Arc::clone(site), sender)));
        let turn = lock(&self.turn);
        (&self.socket).write_all(&bytes)?;
        drop(turn);
        reply.recv().map_err(io::Error::other)
    }

    fn note(&self, sender: Sender) -> usize {
        let mut senders = lock(&self.senders);
        let index = senders.iter().position(Option::is_none).unwrap_or(senders.len());
        if index == senders.len() {
            senders.push(None);
        }
        senders[index] = Some(sender);
        index
    }

    /// Answers the server's requests until [`Relay::stop`].
    pub fn answer_requests(&self) {
        while let Ok(request) = self.server.recv() {
            let Some((index, head, body)) = decode(request) else { continue };
            let sender = lock(&self.senders).get_mut(index).and_then(Option::take);
            if let Some((site, reply)) = sender {
                reply.send(site.reply(head.request(&body))).ok();
            }
        }
    }

    pub fn stop(&self) {
        self.socket.shutdown(Shutdown::Both).ok();
        lock(&self.senders).fill(None);
        for _ in 0..THREADS {
            self.server.unblock();
        }
    }
}

/// The request as tiny_http takes it. Its first header is the index of its sender.
fn encode(request: &Request<'_>, index: usize) -> Vec<u8> {
    let mut text = String::with_capacity(request.head.size() * 2 + request.body.len());
    text.extend([request.method, " "]);
    text.extend(utf8_percent_encode(request.head.target(), ESCAPED));
    text.extend([" HTTP/1.1\r\nSender:", itoa::Buffer::new().format(index)]);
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

/// Undoes [`encode`], and leaves the connection ready for its next request.
fn decode(mut request: tiny_http::Request) -> Option<(usize, Head, Vec<u8>)> {
    let mut body = Vec::with_capacity(request.body_length()?);
    request.as_reader().read_to_end(&mut body).ok()?;
    let index = request.headers().first()?.value.as_str().parse().ok()?;
    let unescape = |text| percent_decode_str(text).decode_utf8_lossy();
    let headers = request.headers().iter().filter_map(|header| {
        let name = header.field.as_str().as_str().strip_prefix(CLIENT_PREFIX)?;
        Some((name, unescape(header.value.as_str())))
    });
    let head = Head::new(request.method().as_str(), &unescape(request.url()), headers);
    // A request that is simply dropped would be answered with 500.
    drop(request.into_writer());
    Some((index, head, body))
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
            ["Connection", "Expect", "Content-Length", "Transfer-Encoding", "Sender", "-x", "a"];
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
            let senders = Vec::from_iter((0..8).map(|seed| scope.spawn(move || send_many(seed))));
            let failures = senders.into_iter().filter_map(|sender| sender.join().err()).count();
            relay.stop();
            assert_eq!((status, failures), (500, 0));
        });
    }
}
