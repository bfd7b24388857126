//! The tiny_http server behind the gate, and the threads that answer its requests.
//!
//! tiny_http has no limit on headers or threads, and takes only ASCII. So no client reaches it. The
//! gate passes it whole requests on one private connection. A reply goes back as a value, so that a
//! delay, a large file or a slow client holds up none of these threads.

use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::net::Shutdown;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam::thread::Scope;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::exchange::{Head, Reply, Request};
use super::site::Site;
use crate::lock::lock;
use crate::platform::{self, PrivateSocket};

const MAX_THREADS: usize = 256;
/// Room for the deepest template and the deepest value that the limits allow.
const STACK_SIZE: usize = 16 * crate::limits::MIB;
const START_TIMEOUT: Duration = Duration::from_secs(10);
/// Beside what is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%');
/// Goes before the name of each of the client's headers, so that tiny_http acts on none of them.
const CLIENT_PREFIX: &str = "-";

pub struct Relay {
    server: ManuallyDrop<tiny_http::Server>,
    socket: PrivateSocket,
    /// Held while a request is written.
    turn: Mutex<()>,
    /// For the requests that are on their way. Each carries its index here.
    senders: Mutex<Vec<Option<Sender>>>,
    /// The threads that answer requests, and those of them that have none.
    threads: AtomicUsize,
    idle_threads: AtomicUsize,
}

/// Which port a request came to, and who waits for its reply.
type Sender = (Arc<Site>, SyncSender<Reply>);

impl Relay {
    pub fn new() -> io::Result<Self> {
        let (server, socket) = platform::private_http_server(START_TIMEOUT)?;
        Ok(Self {
            server,
            socket,
            turn: Mutex::default(),
            senders: Mutex::default(),
            threads: AtomicUsize::new(0),
            idle_threads: AtomicUsize::new(0),
        })
    }

    /// Passes a request to the server, and waits for what `site` replies.
    pub fn pass(&self, site: &Arc<Site>, request: &Request<'_>) -> io::Result<Reply> {
        let (sender, reply) = mpsc::sync_channel(1);
        let bytes = encode(request, self.add_sender((Arc::clone(site), sender)));
        let turn = lock(&self.turn);
        (&self.socket).write_all(&bytes)?;
        drop(turn);
        reply.recv().map_err(io::Error::other)
    }

    /// Gives its index in `senders`.
    fn add_sender(&self, sender: Sender) -> usize {
        let mut senders = lock(&self.senders);
        let index = senders.iter().position(Option::is_none).unwrap_or(senders.len());
        if index == senders.len() {
            senders.push(None);
        }
        senders[index] = Some(sender);
        index
    }

    /// Starts a thread that answers the server's requests until [`Relay::stop`].
    pub fn add_thread(self: &Arc<Self>, scope: &Scope<'_>) -> io::Result<()> {
        let relay = Arc::clone(self);
        scope.builder().stack_size(STACK_SIZE).spawn(move |scope| relay.answer_requests(scope))?;
        self.threads.fetch_add(1, SeqCst);
        Ok(())
    }

    fn answer_requests(self: &Arc<Self>, scope: &Scope<'_>) {
        self.idle_threads.fetch_add(1, SeqCst);
        while let Ok(request) = self.server.recv() {
            // So that a slow template holds up no other request. Without a thread, those wait.
            let was_last_idle = self.idle_threads.fetch_sub(1, SeqCst) == 1;
            if was_last_idle && self.threads.load(SeqCst) < MAX_THREADS {
                self.add_thread(scope).ok();
            }
            let answered = self.answer(request);
            self.idle_threads.fetch_add(1, SeqCst);
            if let Some((reply, sender)) = answered {
                sender.send(reply).ok();
            }
        }
        // Each thread that stops passes the word on.
        self.server.unblock();
    }

    fn answer(&self, request: tiny_http::Request) -> Option<(Reply, SyncSender<Reply>)> {
        let (index, head, body) = decode(request)?;
        let (site, sender) = lock(&self.senders).get_mut(index)?.take()?;
        Some((site.reply(head.request(&body)), sender))
    }

    pub fn stop(&self) {
        self.socket.shutdown(Shutdown::Both).ok();
        lock(&self.senders).fill(None);
        self.server.unblock();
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
    use std::sync::Condvar;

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
            (Arc::new(Relay::new().unwrap()), Arc::new(Site::new(Arc::new(Echo), Arc::default())));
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
        crossbeam::scope(|scope| {
            relay.add_thread(scope).unwrap();
            let head = Head::new("GET", "/panic", [].into_iter());
            let status = relay.pass(&site, &head.request(&[])).unwrap().status;
            let senders = Vec::from_iter((0..8).map(|seed| scope.spawn(move |_| send_many(seed))));
            let failures = senders.into_iter().filter_map(|sender| sender.join().err()).count();
            relay.stop();
            assert_eq!((status, failures), (500, 0));
        })
        .unwrap();
    }

    /// Replies 200 once this many requests are being answered at the same time.
    struct Meeting(usize, Mutex<usize>, Condvar);

    impl Handler for Meeting {
        fn reply(&self, _: &Request<'_>) -> Reply {
            let Self(wanted, count, has_grown) = self;
            *lock(count) += 1;
            has_grown.notify_all();
            let is_short = |count: &mut usize| *count < *wanted;
            let (_count, wait) =
                has_grown.wait_timeout_while(lock(count), START_TIMEOUT, is_short).unwrap();
            Reply::empty(if wait.timed_out() { 500 } else { 200 })
        }
    }

    #[test]
    fn slow_requests_hold_up_no_other() {
        let relay = Arc::new(Relay::new().unwrap());
        let meeting = Arc::new(Meeting(20, Mutex::default(), Condvar::new()));
        let (site, head) =
            (Arc::new(Site::new(meeting, Arc::default())), Head::new("GET", "/", [].into_iter()));
        let statuses = crossbeam::scope(|scope| {
            relay.add_thread(scope).unwrap();
            let senders = [(); 20]
                .map(|()| scope.spawn(|_| relay.pass(&site, &head.request(&[])).unwrap().status));
            let statuses = senders.map(|sender| sender.join().ok());
            relay.stop();
            statuses
        });
        assert_eq!(statuses.unwrap(), [Some(200); 20]);
    }
}
