//! The WebSocket to a browser: opening it, sending commands, and the thread that reads it.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{panic, thread};

use serde_json::json;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{HandshakeError, Message, WebSocket};

use super::routing::{self, Pending, Routes, TabContext};
use super::state::Watch;
use super::{lock, string};
use crate::data::Data;
use crate::limits::{self, MIB};
use crate::net::{self, Client, Request, Stream, Url};

/// Chrome sends nothing larger.
const MAX_MESSAGE_SIZE: usize = 256 * MIB;
/// For the address of the socket, and again for the handshake.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// A browser that reads nothing for this long is given up.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);
/// Commands to the browser itself name no session.
pub const BROWSER: &str = "";

pub struct Connection {
    writer: Mutex<WebSocket<Half>>,
    socket: TcpStream,
    last_id: AtomicU64,
    pub routes: Mutex<Routes>,
    spare: Mutex<Spare>,
}

/// Starting a tab's process takes half the time of a short test, so the next one starts meanwhile.
pub enum Spare {
    /// The browser is somebody else's.
    Never,
    /// A run with one page would only lose by it.
    FromSecondPage,
    Wanted,
    Ready(Arc<Watch>),
}

/// One thread's view of the socket. The reader writes too, to answer a ping, so each write is whole.
struct Half {
    input: TcpStream,
    output: Arc<Mutex<TcpStream>>,
}

impl Read for Half {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer)
    }
}

impl Write for Half {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.output).write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Connection {
    pub fn open(address: &Url, spare: Spare) -> Result<Arc<Self>, net::Error> {
        let port = address.port_or_default().unwrap_or(80);
        let socket = Stream::connect(address.host(), port)?.into_socket();
        // Chrome refuses a Host header that is a name, such as a container's.
        let host = socket.peer_addr()?;
        let path = match (address.scheme(), address.path()) {
            ("ws", path) if path.len() > 1 => address.request_target(),
            _ => socket_path(Url::parse(&format!("http://{host}"))?, address)?,
        };

        let output = Arc::new(Mutex::new(socket.try_clone()?));
        let half = || socket.try_clone().map(|input| Half { input, output: Arc::clone(&output) });
        let config = WebSocketConfig::default()
            .read_buffer_size(32 * 1024)
            .max_message_size(Some(MAX_MESSAGE_SIZE))
            .max_frame_size(Some(MAX_MESSAGE_SIZE));
        let url = format!("ws://{host}{path}");
        let mut handshake = tungstenite::client::client_with_config(url, half()?, Some(config));
        let start = Instant::now();
        let reader = loop {
            limits::check_exactly()?;
            match handshake {
                Ok((reader, _)) => break reader,
                Err(HandshakeError::Failure(error)) => {
                    return Err(net::Error::Network(error.to_string()));
                }
                Err(_) if start.elapsed() > OPEN_TIMEOUT => {
                    return Err(net::Error::TimedOut(OPEN_TIMEOUT));
                }
                Err(HandshakeError::Interrupted(unfinished)) => handshake = unfinished.handshake(),
            }
        };
        socket.set_read_timeout(None)?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        socket.set_nodelay(true)?;

        let writer = Mutex::new(WebSocket::from_raw_socket(half()?, Role::Client, Some(config)));
        let (last_id, routes) = Default::default();
        let connection =
            Arc::new(Self { writer, socket, last_id, routes, spare: Mutex::new(spare) });
        let shared = Arc::clone(&connection);
        thread::Builder::new().spawn(move || {
            let cause = panic::catch_unwind(panic::AssertUnwindSafe(|| shared.read(reader)));
            shared.fail(cause.unwrap_or_else(|_| "internal error in the browser driver".into()));
        })?;
        connection.tell(BROWSER, "Target.setAutoAttach", &routing::auto_attach());
        Ok(connection)
    }

    /// Returns why it ended.
    fn read(&self, mut reader: WebSocket<Half>) -> String {
        loop {
            match reader.read() {
                Ok(Message::Text(text)) => match parse(&text) {
                    Ok(message) => routing::route(self, message),
                    Err(error) => {
                        return format!("the browser sent an unreadable message: {error}");
                    }
                },
                Ok(_) => {}
                Err(tungstenite::Error::Io(error))
                    if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return format!("the browser crashed or was closed ({error})"),
            }
        }
    }

    /// Fails every tab with the first cause.
    fn fail(&self, cause: String) {
        let mut routes = lock(&self.routes);
        let cause = routes.failure.get_or_insert(cause).clone();
        routes.tabs.iter().for_each(|tab| tab.fail(&cause));
        let _ = self.socket.shutdown(Shutdown::Both);
    }

    /// A tab in a context of its own, which nothing has used. It may still be on its way.
    pub fn fresh_tab(&self) -> Arc<Watch> {
        let mut spare = lock(&self.spare);
        let tab = match &*spare {
            Spare::Ready(tab) if tab.state().failure.is_none() => Arc::clone(tab),
            Spare::Ready(crashed) => {
                routing::close(self, crashed);
                routing::open(self, TabContext::Own)
            }
            _ => routing::open(self, TabContext::Own),
        };
        *spare = match *spare {
            Spare::Never => Spare::Never,
            Spare::FromSecondPage => Spare::Wanted,
            Spare::Wanted | Spare::Ready(_) => Spare::Ready(routing::open(self, TabContext::Own)),
        };
        tab
    }

    pub fn is_alive(&self) -> bool {
        lock(&self.routes).failure.is_none()
    }

    /// A number that nothing else on this connection has.
    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }

    /// Sends a command whose reply nobody waits for.
    pub fn tell(&self, session: &str, method: &str, params: &Data) {
        self.write(self.next_id(), session, method, params);
    }

    /// Sends a command. Its reply will be in the tab's state, under the id that this returns.
    pub fn ask(&self, tab: &Arc<Watch>, session: &str, method: &'static str, params: &Data) -> u64 {
        let id = self.next_id();
        let pending = Pending { tab: Arc::clone(tab), session: session.into(), method };
        lock(&self.routes).pending.insert(id, pending);
        self.write(id, session, method, params);
        id
    }

    fn write(&self, id: u64, session: &str, method: &str, params: &Data) {
        let session = if session == BROWSER {
            String::new()
        } else {
            format!(r#","sessionId":{}"#, json!(session))
        };
        let message = format!(r#"{{"id":{id},"method":"{method}","params":{params}{session}}}"#);
        let sent = lock(&self.writer).send(Message::text(message));
        if let Err(error) = sent {
            self.fail(format!("the browser crashed or stopped answering ({error})"));
        }
    }

    /// Closes our tabs in a browser that goes on running, and waits until it has heard that.
    pub fn leave(&self) {
        let tabs = lock(&self.routes).tabs.clone();
        tabs.iter().for_each(|tab| routing::close(self, tab));
        let (start, watch) = (Instant::now(), Arc::<Watch>::default());
        let id = self.ask(&watch, BROWSER, "Browser.getVersion", &json!({}));
        // Not `Watch::wait`, which gives up once the run is interrupted.
        while self.is_alive()
            && !watch.state().replies.contains_key(&id)
            && start.elapsed() < LEAVE_TIMEOUT
        {
            thread::sleep(Duration::from_millis(1));
        }
        self.fail("the run has ended".into());
    }
}

/// Asks a browser where its socket is. Only the path is believed: the host may be its own idea of itself.
fn socket_path(server: Url, address: &Url) -> Result<String, net::Error> {
    let path = format!("{}/json/version", address.path().trim_end_matches('/'));
    let request = Request::get(server.with_path(&path).with_query(address.query()));
    // The socket itself cannot go through a proxy, so neither does this.
    let client = Client::open(MIB).without_proxy().without_redirects();
    let reply = client.send(request.timeout(OPEN_TIMEOUT))?;
    let version: Data = serde_json::from_slice(&reply.body).unwrap_or_default();
    let socket = Url::parse(string(&version["webSocketDebuggerUrl"])).map_err(|_| {
        net::Error::Network(format!("{path} gave {}, and no debugger address", reply.status_text()))
    })?;
    Ok(socket.request_target())
}

/// A page's strings may hold half a surrogate pair, which Chrome passes on and JSON readers refuse.
pub fn parse(text: &str) -> serde_json::Result<Data> {
    serde_json::from_str(text).or_else(|_| {
        let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
        let (mut mended, mut rest) = (String::with_capacity(text.len()), text);
        while let Some(start) = rest.find('\\') {
            mended.push_str(&rest[..start]);
            rest = &rest[start..];
            let (length, is_lone) = match (unit(rest), rest.get(6..).and_then(unit)) {
                (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, false),
                (Some(0xd800..0xe000), _) => (6, true),
                _ => (rest.ceil_char_boundary(2), false),
            };
            mended.push_str(if is_lone { "\\ufffd" } else { &rest[..length] });
            rest = &rest[length..];
        }
        serde_json::from_str(&(mended + rest))
    })
}
