//! The WebSocket to a browser: opening it, and sending and receiving text.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Deserialize;
use tungstenite::protocol::{Role, WebSocketConfig};
use tungstenite::{HandshakeError, Message, Utf8Bytes, WebSocket};

use super::lock::lock;
use crate::limits::{self, MIB};
use crate::net::{self, Client, Request, Stream, Url};

/// Chrome sends nothing larger.
const MAX_MESSAGE_SIZE: usize = 256 * MIB;
/// For the address of the socket, and again for the handshake.
const OPEN_TIMEOUT: Duration = Duration::from_secs(10);
/// A browser that reads nothing for this long is given up.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// For any thread.
pub struct Sender {
    writer: Mutex<WebSocket<Half>>,
    socket: TcpStream,
}

/// For the reading thread.
pub struct Receiver(WebSocket<Half>);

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

pub fn open(address: &Url) -> Result<(Sender, Receiver), net::Error> {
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
    Ok((Sender { writer, socket }, Receiver(reader)))
}

impl Sender {
    pub fn send(&self, text: String) -> tungstenite::Result<()> {
        lock(&self.writer).send(Message::text(text))
    }

    pub fn close(&self) {
        let _ = self.socket.shutdown(Shutdown::Both);
    }
}

impl Receiver {
    /// Waits for the next text.
    pub fn receive(&mut self) -> tungstenite::Result<Utf8Bytes> {
        loop {
            match self.0.read() {
                Ok(Message::Text(text)) => return Ok(text),
                Ok(_) => {}
                Err(tungstenite::Error::Io(error))
                    if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }
}

/// What `/json/version` gives.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    web_socket_debugger_url: String,
}

/// Asks a browser where its socket is. Only the path is believed: the host may be its own idea of itself.
fn socket_path(server: Url, address: &Url) -> Result<String, net::Error> {
    let path = format!("{}/json/version", address.path().trim_end_matches('/'));
    let request = Request::get(server.with_path(&path).with_query(address.query()));
    // The socket itself cannot go through a proxy, so neither does this.
    let client = Client::open(MIB).without_proxy().without_redirects();
    let reply = client.send(request.timeout(OPEN_TIMEOUT))?;
    let version = serde_json::from_slice::<Version>(&reply.body).ok();
    let socket = version.and_then(|version| Url::parse(&version.web_socket_debugger_url).ok());
    let socket = socket.ok_or_else(|| {
        net::Error::Network(format!("{path} gave {}, and no debugger address", reply.status_text()))
    })?;
    Ok(socket.request_target())
}
