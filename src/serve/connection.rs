//! One client's connection: its requests are answered one at a time, in order.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant};

use super::access::Access;
use super::exchange::{Handler, Reply};
use super::incoming::{Incoming, Message, Progress};
use super::outgoing;
use crate::platform;

/// How long a handler waits for more bytes before it gives the connection back.
const LINGER: Duration = Duration::from_millis(100);
/// Frees the handler of a client that has stopped reading.
const WRITE_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a refused client may go on sending.
const DISCARD_TIME: Duration = Duration::from_secs(10);
/// How often a delayed reply looks whether its client is still there.
const DELAY_STEP: Duration = Duration::from_secs(1);

/// What the connections of one port share.
pub struct Site {
    handler: Arc<dyn Handler>,
    access: Arc<Access>,
    /// `None` once the port is closed.
    sockets: Mutex<Option<Vec<Weak<TcpStream>>>>,
}

impl Site {
    pub fn new(handler: Arc<dyn Handler>, access: Arc<Access>) -> Self {
        Self { handler, access, sockets: Mutex::new(Some(Vec::new())) }
    }

    fn sockets(&self) -> MutexGuard<'_, Option<Vec<Weak<TcpStream>>>> {
        self.sockets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends every connection now, so that no client takes one for a connection to the next server
    /// that gets this port's number.
    pub fn close(&self) {
        let sockets = self.sockets().take();
        for socket in sockets.iter().flatten().filter_map(Weak::upgrade) {
            platform::free_port_on_close(&socket);
            socket.shutdown(Shutdown::Both).ok();
        }
    }

    fn reply(&self, message: &Message) -> Reply {
        let mut request = message.request();
        if let Some(refusal) = self.access.refuse_host(request.header("Host")) {
            return refusal;
        }
        request.allowed_origin = request.header("Origin").filter(|it| self.access.allows(it));
        panic::catch_unwind(AssertUnwindSafe(|| self.handler.reply(&request))).unwrap_or_else(
            |_| Reply::text(500, "internal error: the server failed on this request"),
        )
    }
}

/// What a connection needs once its handler has let go of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// More bytes from the client.
    Wait,
    /// Another turn, since it may have a request that is read already.
    Continue,
    Close,
}

pub struct Connection {
    socket: Arc<TcpStream>,
    site: Arc<Site>,
    incoming: Incoming,
    /// Set after the last reply. To close with bytes unread would reset the connection, and the
    /// client could lose that reply.
    discards_until: Option<Instant>,
}

impl Connection {
    pub fn new(socket: TcpStream, site: &Arc<Site>) -> io::Result<Self> {
        // Some systems hand on the listener's setting.
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(LINGER))?;
        socket.set_write_timeout(Some(WRITE_TIMEOUT))?;
        let socket = Arc::new(socket);
        let mut sockets = site.sockets();
        let sockets = sockets.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        if sockets.len() == sockets.capacity() {
            sockets.retain(|socket| socket.strong_count() > 0);
            sockets.reserve(sockets.len());
        }
        sockets.push(Arc::downgrade(&socket));
        let incoming = Incoming::default();
        Ok(Self { socket, site: Arc::clone(site), incoming, discards_until: None })
    }

    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }

    /// Answers requests until the client falls quiet or leaves, or until it `must_give_way`.
    pub fn serve(&mut self, scratch: &mut [u8], must_give_way: &dyn Fn() -> bool) -> Next {
        // After a failure the client has gone, so there is nobody to tell.
        self.try_serve(scratch, must_give_way).unwrap_or(Next::Close)
    }

    fn try_serve(
        &mut self,
        scratch: &mut [u8],
        must_give_way: &dyn Fn() -> bool,
    ) -> io::Result<Next> {
        use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
        let mut has_had_turn = false;
        loop {
            match self.incoming.advance() {
                Ok(Progress::Request(message)) => {
                    self.answer(&message)?;
                    if must_give_way() && !self.incoming.is_empty() {
                        return Ok(Next::Continue);
                    }
                }
                Ok(Progress::ExpectsContinue) => {
                    self.socket().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
                }
                Ok(Progress::NeedsBytes) if has_had_turn && must_give_way() => {
                    return Ok(Next::Wait);
                }
                Ok(Progress::NeedsBytes) => match self.socket().read(scratch) {
                    Ok(0) => return Ok(Next::Close),
                    Ok(length) => match self.discards_until {
                        None => self.incoming.push(&scratch[..length]),
                        Some(end) if Instant::now() > end => return Ok(Next::Close),
                        Some(_) => {}
                    },
                    Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {
                        return Ok(Next::Wait);
                    }
                    Err(error) => return Err(error),
                },
                Err((status, cause)) => {
                    let refusal = Reply::text(status, &cause);
                    outgoing::send(refusal, Some("close"), false, self.socket())?;
                    self.end()?;
                }
            }
            has_had_turn = true;
        }
    }

    fn answer(&mut self, message: &Message) -> io::Result<()> {
        let reply = self.site.reply(message);
        self.wait(reply.delay)?;
        // After 101, what follows is not HTTP.
        let stays_open = message.keeps_alive && reply.status != 101;
        let connection = match stays_open {
            true => message.is_old_protocol.then_some("keep-alive"),
            false => Some("close"),
        };
        outgoing::send(reply, connection, message.is_head(), self.socket())?;
        if stays_open { Ok(()) } else { self.end() }
    }

    /// Fails if the client leaves during a long wait.
    fn wait(&self, mut left: Duration) -> io::Result<()> {
        while left > DELAY_STEP {
            thread::sleep(DELAY_STEP);
            left -= DELAY_STEP;
            if platform::is_readable_now(&self.socket) && self.socket.peek(&mut [0])? == 0 {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
        }
        thread::sleep(left);
        Ok(())
    }

    fn end(&mut self) -> io::Result<()> {
        self.incoming = Incoming::default();
        self.discards_until = Some(Instant::now() + DISCARD_TIME);
        self.socket.shutdown(Shutdown::Write)
    }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;
    use crate::serve::exchange::Request;

    #[test]
    fn a_panic_fails_its_own_request_alone() {
        struct Fragile;
        impl Handler for Fragile {
            fn reply(&self, request: &Request<'_>) -> Reply {
                assert_eq!(request.path, "/fine");
                Reply::text(200, "fine")
            }
        }

        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let requests = "GET /bad HTTP/1.1\r\n\r\nGET /fine HTTP/1.1\r\nConnection: close\r\n\r\n";
        client.write_all(requests.as_bytes()).unwrap();
        let site = Arc::new(Site::new(Arc::new(Fragile), Arc::default()));
        let mut connection = Connection::new(listener.accept().unwrap().0, &site).unwrap();
        connection.serve(&mut [0; 100], &|| false);
        let replies = io::read_to_string(client).unwrap();
        assert!(replies.starts_with("HTTP/1.1 500 ") && replies.ends_with("fine\n"), "{replies}");
    }
}
