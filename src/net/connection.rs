//! The connections under ureq. Ours apply the policy to the very address that they connect to, look
//! a name up only when no connection to it is open, and see deadlines and signals.

use std::cell::Cell;
use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::Arc;

use rustls::ClientConnection;
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{
    Buffers, ConnectProxyConnector, ConnectionDetails, Connector, LazyBuffers, NextTimeout,
    Transport, TransportAdapter,
};
use ureq::{Agent, Proxy, Timeout};

use super::{Error, Policy, Stream, stream, tls};
use crate::platform;

/// Small, because every idle connection holds a pair. They grow for a long head.
const BUFFER_SIZE: usize = 16 * 1024;
const MAX_INPUT_BUFFER: usize = 64 * crate::limits::MIB;
/// A request line must fit in the output buffer, as must each header.
pub const MAX_LINE: usize = 64 * 1024;
const MAX_IDLE_CONNECTIONS: usize = 256;

/// How the request on this thread stands with the pool. ureq has no other way to ask or to tell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    Allowed,
    Forbidden,
    Happened,
}

thread_local! {
    pub static REUSE: Cell<Reuse> = const { Cell::new(Reuse::Allowed) };
}

pub fn agent(policy: Option<Arc<Policy>>, max_head: usize, proxy: Option<Proxy>) -> Agent {
    let config = Agent::config_builder()
        .proxy(proxy)
        .http_status_as_error(false)
        .max_redirects(0)
        .allow_non_standard_methods(true)
        .user_agent(concat!("ferret-lab/", env!("CARGO_PKG_VERSION")))
        .max_response_header_size(max_head)
        .max_idle_connections(MAX_IDLE_CONNECTIONS)
        .max_idle_connections_per_host(MAX_IDLE_CONNECTIONS)
        .build();
    let connector = ().chain(ConnectProxyConnector::default()).chain(Dialer(policy));
    Agent::with_parts(config, connector, ResolveOnConnect)
}

/// ureq resolves before it looks in its pool, which would cost a lookup for every request.
#[derive(Debug)]
struct ResolveOnConnect;

impl Resolver for ResolveOnConnect {
    fn resolve(
        &self,
        _: &Uri,
        _: &Config,
        _: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        Ok(self.empty())
    }
}

struct Dialer(Option<Arc<Policy>>);

impl Dialer {
    fn dial(&self, host: &str, port: u16) -> Result<Stream, Error> {
        let mut addresses = stream::resolve(host)?;
        if let Some(policy) = &self.0 {
            addresses = policy.admit(addresses)?;
        }
        Stream::connect_any(&addresses, port)
    }
}

impl<Proxied: Transport> Connector<Proxied> for Dialer {
    type Out = Box<dyn Transport>;

    fn connect(
        &self,
        details: &ConnectionDetails,
        proxied: Option<Proxied>,
    ) -> Result<Option<Self::Out>, ureq::Error> {
        let host = details.uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port = details.uri.port_u16().unwrap_or(if details.needs_tls() { 443 } else { 80 });
        let channel: Box<dyn Channel> = match proxied {
            Some(proxied) if !details.needs_tls() => return Ok(Some(Box::new(proxied))),
            Some(tunnel) => Box::new(TransportAdapter::new(tunnel, details.current_time.clone())),
            None => Box::new(self.dial(host, port).map_err(io::Error::from)?),
        };
        let tls = details.needs_tls().then(|| tls::session(host));
        Ok(Some(Box::new(Connection {
            channel,
            tls: tls.transpose().map_err(io::Error::from)?,
            buffers: LazyBuffers::new(BUFFER_SIZE, MAX_LINE + 1024),
            unsent: Vec::new(),
            write_failure: None,
            state: State::Sending,
        })))
    }
}

trait Channel: Read + Write + Send + Sync {
    /// Whether the peer has neither closed it nor sent anything.
    fn is_quiet(&mut self) -> bool;
}

impl Channel for Stream {
    fn is_quiet(&mut self) -> bool {
        !platform::is_readable_now(self.socket())
    }
}

impl<Tunnel: Transport> Channel for TransportAdapter<Tunnel> {
    fn is_quiet(&mut self) -> bool {
        // Asked twice, because the connection to the proxy has not heard that it became idle.
        self.get_mut().is_open() && self.get_mut().is_open()
    }
}

#[derive(PartialEq, Eq)]
enum State {
    Sending,
    Receiving,
    Idle,
}

struct Connection {
    channel: Box<dyn Channel>,
    tls: Option<ClientConnection>,
    buffers: LazyBuffers,
    /// Held back, so that a head and a small body leave in one packet.
    unsent: Vec<u8>,
    /// A server may answer, with 413 for one, and close without reading the whole request.
    write_failure: Option<io::Error>,
    state: State,
}

/// A reset in a form that ureq passes on. It would take the plain error for the end of the body.
const RESET: ErrorKind = ErrorKind::BrokenPipe;

pub fn is_reset(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted
    )
}

impl Connection {
    fn send(&mut self) -> io::Result<()> {
        let outcome = match &mut self.tls {
            _ if self.unsent.is_empty() || self.write_failure.is_some() => Ok(()),
            Some(tls) => {
                let mut stream = rustls::Stream::new(tls, &mut self.channel);
                stream.write_all(&self.unsent).and_then(|()| stream.flush())
            }
            None => self.channel.write_all(&self.unsent),
        };
        self.unsent.clear();
        match outcome {
            Err(error) if is_reset(&error) => self.write_failure = Some(error),
            outcome => outcome?,
        }
        Ok(())
    }

    fn grow_input(&mut self) {
        let held = self.buffers.input();
        let size = (held.len() * 2).clamp(BUFFER_SIZE, MAX_INPUT_BUFFER);
        let mut larger = LazyBuffers::new(size, MAX_LINE + 1024);
        larger.input_append_buf()[..held.len()].copy_from_slice(held);
        larger.input_appended(held.len());
        self.buffers = larger;
    }
}

impl Transport for Connection {
    fn buffers(&mut self) -> &mut dyn Buffers {
        &mut self.buffers
    }

    fn transmit_output(&mut self, amount: usize, _: NextTimeout) -> Result<(), ureq::Error> {
        self.state = State::Sending;
        self.unsent.extend_from_slice(&self.buffers.output()[..amount]);
        if self.unsent.len() >= BUFFER_SIZE {
            self.send()?;
        }
        Ok(())
    }

    fn await_input(&mut self, timeout: NextTimeout) -> Result<bool, ureq::Error> {
        if timeout.reason == Timeout::Await100 {
            // A client need not wait for `100 Continue`, and many servers never send it.
            return Err(ureq::Error::Timeout(Timeout::Await100));
        }
        self.send()?;
        if self.buffers.input_append_buf().is_empty() {
            self.grow_input();
        }
        let space = self.buffers.input_append_buf();
        let outcome = match &mut self.tls {
            Some(tls) => rustls::Stream::new(tls, &mut self.channel).read(space),
            None => self.channel.read(space),
        };
        let amount = match (outcome, &self.write_failure) {
            (Ok(amount @ 1..), _) => amount,
            (Err(error), _) if is_reset(&error) => return Err(io::Error::new(RESET, error).into()),
            // The system reports a reset once. If a write got it, a read sees only an end.
            (_, Some(failure))
                if self.state == State::Sending || failure.kind() == ErrorKind::ConnectionReset =>
            {
                return Err(io::Error::new(RESET, failure.to_string()).into());
            }
            (outcome, _) => outcome?,
        };
        self.state = State::Receiving;
        self.buffers.input_appended(amount);
        Ok(amount > 0)
    }

    /// ureq asks as a connection enters the pool and as it leaves. Only the second needs a probe.
    fn is_open(&mut self) -> bool {
        if self.state != State::Idle {
            self.state = State::Idle;
            return self.write_failure.is_none();
        }
        let usable = REUSE.get() != Reuse::Forbidden && self.channel.is_quiet();
        if usable {
            REUSE.set(Reuse::Happened);
        }
        usable
    }

    fn is_tls(&self) -> bool {
        self.tls.is_some()
    }
}

impl fmt::Debug for Dialer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Dialer")
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Connection")
    }
}
