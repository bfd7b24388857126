//! A scripted Wire host on the `h2` crate. It shares no HTTP/2 or protobuf code with the client.

use std::collections::HashMap;
use std::future::poll_fn;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};
use std::thread;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use h2::server::{Builder, SendResponse};
use h2::{Reason, RecvStream};
use serde_json::{Value, json};
use ureq::http::{HeaderMap, Request, Response};

/// A call, with the script and parameters of the resource that it is about.
#[derive(Clone, Default)]
pub struct Call {
    pub method: String,
    pub id: String,
    pub name: String,
    pub script: String,
    pub params: Value,
    /// How many calls of this method came before.
    pub index: usize,
}

#[derive(Clone)]
pub struct Answer(pub Vec<Vec<u8>>, pub End);

#[derive(Clone)]
pub enum End {
    /// The code, the message and the encoded details.
    Status(u32, &'static str, Vec<u8>),
    Reset,
    /// The stream stays open until the client resets it, which is logged as `reset METHOD`.
    Never,
    GoAway,
    CutConnection,
}

pub const OK: End = End::Status(0, "", Vec::new());

pub fn number(tag: u64, value: u64) -> Vec<u8> {
    [varint(tag << 3), varint(value)].concat()
}

pub fn field(tag: u64, bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let bytes = bytes.as_ref();
    [&varint(tag << 3 | 2), &varint(bytes.len() as u64), bytes].concat()
}

fn varint(value: u64) -> Vec<u8> {
    match value {
        0..128 => vec![value as u8],
        _ => [vec![value as u8 | 0x80], varint(value >> 7)].concat(),
    }
}

fn take_varint(bytes: &mut &[u8]) -> u64 {
    let byte = *bytes.split_off_first().unwrap();
    u64::from(byte & 0x7f) | if byte < 128 { 0 } else { take_varint(bytes) << 7 }
}

/// Each field's tag, with its number or its bytes.
fn fields(mut bytes: &[u8]) -> impl Iterator<Item = (u64, u64, &[u8])> {
    std::iter::from_fn(move || {
        let key = (!bytes.is_empty()).then(|| take_varint(&mut bytes))?;
        let number = if key & 7 == 1 { 8 } else { take_varint(&mut bytes) };
        let length = if key & 7 == 0 { 0 } else { number as usize };
        Some((key >> 3, number, bytes.split_off(..length).unwrap()))
    })
}

fn find<'a>(bytes: &'a [u8], path: &[u64]) -> &'a [u8] {
    path.iter().fold(bytes, |bytes, &tag| fields(bytes).find(|f| f.0 == tag).map_or(&[], |f| f.2))
}

fn text(bytes: &[u8], path: &[u64]) -> String {
    String::from_utf8(find(bytes, path).to_vec()).unwrap()
}

fn map(bytes: &[u8]) -> Value {
    fields(bytes).map(|(.., entry)| (text(entry, &[1]), value(find(entry, &[2])))).collect()
}

fn value(bytes: &[u8]) -> Value {
    match fields(bytes).next().unwrap() {
        (1, ..) => Value::Null,
        (2, number, _) => json!(number != 0),
        (3, number, _) => json!((number >> 1) as i64 ^ -((number & 1) as i64)),
        (4, _, bytes) => json!(f64::from_le_bytes(bytes.try_into().unwrap())),
        (5, _, bytes) => json!(text(bytes, &[])),
        (10, _, bytes) => fields(bytes).map(|(.., item)| value(item)).collect(),
        (11, _, bytes) => map(bytes),
        (tag, ..) => panic!("a value with tag {tag}"),
    }
}

pub fn header(content: impl AsRef<[u8]>) -> Vec<u8> {
    field(1, field(1, content))
}

pub fn chunk(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    field(1, field(2, bytes))
}

pub fn terminal(count: usize, rest: &[u8]) -> Vec<u8> {
    field(1, field(3, [&number(1, count as u64), rest].concat()))
}

/// A terminal frame's failure field.
pub fn failure(category: u64, diagnostic: &[u8]) -> Vec<u8> {
    let details = if diagnostic.is_empty() { Vec::new() } else { field(4, field(1, diagnostic)) };
    field(2, [number(1, category), field(2, "runtime operation failed"), details].concat())
}

pub fn diagnostic(text: &str) -> Vec<u8> {
    [field(1, "TypeError"), field(2, text)].concat()
}

pub fn handshake(framing: u64) -> Vec<u8> {
    let protocol = field(4, [field(1, "ferret.wire"), field(2, "v1")].concat());
    [field(3, field(1, "c")), protocol, field(6, "9.8.7"), number(7, framing)].concat()
}

impl Answer {
    pub fn output(bytes: &[u8]) -> Self {
        let length = [number(2, bytes.len() as u64), number(3, 1)].concat();
        let chunks = bytes.chunks(64 * 1024).map(chunk);
        let frames = [header(length)].into_iter().chain(chunks).chain([terminal(bytes.len(), &[])]);
        Self(frames.collect(), OK)
    }

    pub fn script_error(text: &str) -> Self {
        Self::labelled_error("UncaughtError", text)
    }

    pub fn labelled_error(label: &str, text: &str) -> Self {
        let diagnostic = [field(1, label), field(2, text)].concat();
        Self(vec![header([]), terminal(0, &failure(3, &diagnostic))], OK)
    }

    pub fn error(code: u32, message: &'static str, category: u64, diagnostic: &[u8]) -> Self {
        let any = |name, value| {
            let url = field(1, format!("type.googleapis.com/ferret.wire.v1.{name}"));
            field(3, [url, field(2, value)].concat())
        };
        let mut details = any("ErrorDetail", number(1, category));
        if !diagnostic.is_empty() {
            details.extend(any("DiagnosticSet", field(1, diagnostic)));
        }
        Self(Vec::new(), End::Status(code, message, details))
    }
}

pub struct Host {
    /// `--runtime=...`
    pub flag: String,
    address: std::net::SocketAddr,
    shared: Arc<Shared>,
}

type Script = dyn Fn(&Call) -> Option<Answer> + Send + Sync;

struct Shared {
    script: Box<Script>,
    calls: Mutex<Vec<Call>>,
    live: Mutex<HashMap<String, Call>>,
    most_live: Mutex<HashMap<char, usize>>,
    connections: AtomicUsize,
    pongs: AtomicUsize,
    stopped: AtomicBool,
}

/// Lets a stream's task end its connection.
struct Link {
    socket: TcpStream,
    go_away: AtomicBool,
    waker: Mutex<Waker>,
}

impl Host {
    /// Where `script` gives no answer the host behaves, and every output is `1`.
    pub fn start(script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static) -> Self {
        Self::start_with(Builder::new(), script)
    }

    pub fn start_with(
        settings: Builder,
        script: impl Fn(&Call) -> Option<Answer> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap();
        let script = Box::new(script);
        let shared = Arc::new(Shared {
            script,
            calls: Mutex::default(),
            live: Mutex::default(),
            most_live: Mutex::default(),
            connections: AtomicUsize::new(0),
            pongs: AtomicUsize::new(0),
            stopped: AtomicBool::new(false),
        });
        let host = Self {
            flag: format!("--runtime=wire+tcp://{address}"),
            address,
            shared: shared.clone(),
        };
        thread::spawn(move || {
            for socket in listener.incoming().take_while(|_| !shared.stopped.load(SeqCst)).flatten()
            {
                shared.connections.fetch_add(1, SeqCst);
                let (shared, settings) = (shared.clone(), settings.clone());
                thread::spawn(move || {
                    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
                    runtime.unwrap().block_on(shared.serve(socket, settings))
                });
            }
        });
        host
    }

    pub fn calls(&self) -> Vec<Call> {
        self.shared.calls.lock().unwrap().clone()
    }

    /// The methods called, but for the reset that ends Connect.
    pub fn methods(&self) -> Vec<String> {
        self.calls()
            .into_iter()
            .map(|call| call.method)
            .filter(|it| it != "reset Connect")
            .collect()
    }

    pub fn unreleased(&self) -> usize {
        self.shared.live.lock().unwrap().len()
    }

    /// The most plans (`p`), sessions (`s`) or executions (`e`) that existed at once.
    pub fn peak(&self, kind: char) -> usize {
        self.shared.most_live.lock().unwrap()[&kind]
    }

    pub fn connections(&self) -> usize {
        self.shared.connections.load(SeqCst)
    }

    pub fn pongs(&self) -> usize {
        self.shared.pongs.load(SeqCst)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.shared.stopped.store(true, SeqCst);
        let _ = TcpStream::connect(self.address);
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, socket: TcpStream, settings: Builder) -> Option<()> {
        socket.set_nonblocking(true).and(socket.set_nodelay(true)).ok()?;
        let io = tokio::net::TcpStream::from_std(socket.try_clone().ok()?).ok()?;
        let waker = Mutex::new(Waker::noop().clone());
        let link = Arc::new(Link { socket, go_away: AtomicBool::new(false), waker });
        let mut connection = settings.handshake::<_, Bytes>(io).await.ok()?;
        let (mut pings, shared) = (connection.ping_pong()?, self.clone());
        tokio::spawn(async move {
            pings.ping(h2::Ping::opaque()).await.map(|_| shared.pongs.fetch_add(1, SeqCst))
        });
        loop {
            let accepted = poll_fn(|context| {
                link.waker.lock().unwrap().clone_from(context.waker());
                if link.go_away.swap(false, SeqCst) {
                    connection.abrupt_shutdown(Reason::ENHANCE_YOUR_CALM);
                }
                connection.poll_accept(context)
            });
            let (request, respond) = accepted.await?.ok()?;
            tokio::spawn(self.clone().answer(request, respond, link.clone()));
        }
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<RecvStream>,
        mut respond: SendResponse<Bytes>,
        link: Arc<Link>,
    ) -> Option<()> {
        let (head, mut body) = request.into_parts();
        assert_eq!(
            (head.method.as_str(), &head.headers["te"]),
            ("POST", &"trailers".parse().ok()?)
        );
        let method =
            head.uri.path().strip_prefix("/ferret.wire.v1.")?.split_once('/')?.1.to_owned();
        let mut bytes = Vec::new();
        while let Some(data) = body.data().await {
            bytes.extend_from_slice(data.as_ref().ok()?);
            body.flow_control().release_capacity(data.ok()?.len()).ok()?;
        }
        assert_eq!(bytes[..5], prefix(&bytes[5..]));
        let (shared, name) = (self.clone(), method.clone());
        let work = tokio::task::spawn_blocking(move || shared.dispatch(name, &bytes[5..]));
        let Answer(messages, end) = work.await.ok()?;

        let mut trailers = HeaderMap::new();
        if let End::Status(code, message, details) = &end {
            trailers.insert("grpc-status", (*code).into());
            trailers.insert("grpc-message", message.replace(' ', "%20").parse().ok()?);
            trailers
                .insert("grpc-status-details-bin", BASE64_STANDARD.encode(details).parse().ok()?);
        }
        let mut head =
            Response::builder().header("content-type", "application/grpc").body(()).ok()?;
        if messages.is_empty() && !trailers.is_empty() {
            head.headers_mut().extend(trailers);
            return respond.send_response(head, true).ok().map(drop);
        }
        let mut stream = respond.send_response(head, false).ok()?;
        for message in messages {
            stream.send_data([&prefix(&message)[..], &message].concat().into(), false).ok()?;
        }
        match end {
            End::Status(..) => return stream.send_trailers(trailers).ok(),
            End::Reset => stream.send_reset(Reason::INTERNAL_ERROR),
            End::CutConnection => link.socket.shutdown(Shutdown::Both).ok()?,
            End::GoAway => {
                link.go_away.store(true, SeqCst);
                link.waker.lock().unwrap().wake_by_ref();
            }
            End::Never => {
                poll_fn(|context| stream.poll_reset(context)).await.ok()?;
                let method = format!("reset {method}");
                self.calls.lock().unwrap().push(Call { method, ..Call::default() });
            }
        }
        poll_fn(|_| Poll::Pending).await
    }

    fn dispatch(&self, method: String, request: &[u8]) -> Answer {
        let mut call = match &*method {
            "Connect" | "CloseConnection" => Call::default(),
            "Run" | "Compile" => Call {
                name: text(request, &[2, 3]),
                script: text(request, &[2, 1]),
                ..Call::default()
            },
            _ => match self.live.lock().unwrap().get(&text(request, &[2, 1])) {
                Some(resource) => resource.clone(),
                None => return Answer::error(5, "resource not found", 5, &[]),
            },
        };
        if method != "Connect" {
            assert_eq!(text(request, &[1, 1]), "c");
        }
        if matches!(&*method, "Run" | "CreateSession") {
            call.params = map(find(request, &[3]));
        }
        let serial = {
            let mut calls = self.calls.lock().unwrap();
            call.index = calls.iter().filter(|earlier| earlier.method == method).count();
            call.method = method;
            calls.push(call.clone());
            calls.len()
        };
        if call.method.starts_with("Release") {
            self.live.lock().unwrap().remove(&call.id);
        }
        (self.script)(&call).unwrap_or_else(|| match &*call.method {
            "Connect" => Answer(vec![handshake(1)], End::Never),
            "Compile" => self.create('p', serial, call),
            "CreateSession" => self.create('s', serial, call),
            "Run" | "RunSession" => self.create('e', serial, call),
            "ReadExecutionOutput" => Answer::output(b"1"),
            _ => Answer(vec![Vec::new()], OK),
        })
    }

    fn create(&self, kind: char, serial: usize, call: Call) -> Answer {
        let id = format!("{kind}{serial}");
        let mut live = self.live.lock().unwrap();
        live.insert(id.clone(), Call { id: id.clone(), ..call });
        let count = live.keys().filter(|id| id.starts_with(kind)).count();
        let mut most_live = self.most_live.lock().unwrap();
        most_live.entry(kind).and_modify(|most| *most = count.max(*most)).or_insert(count);
        Answer(vec![field(1, field(1, field(1, id)))], OK)
    }
}

fn prefix(message: &[u8]) -> [u8; 5] {
    let [a, b, c, d] = (message.len() as u32).to_be_bytes();
    [0, a, b, c, d]
}
