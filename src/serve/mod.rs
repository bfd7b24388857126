//! The local servers: folders of static files, and mock APIs described in OpenAPI.

mod access;
mod connection;
mod entry;
mod exchange;
mod files;
mod gate;
mod incoming;
mod media;
mod mock;
mod outgoing;
mod template;

use std::net::TcpListener;
use std::sync::Arc;
use std::{fmt, io};

use crossbeam::thread::{Scope, ScopedJoinHandle};

pub use access::Access;
pub use entry::{Entry, Hosts};

use crate::data::{Data, Map};
use crate::error::{Error, Result};
use crate::platform;
use connection::Site;
use exchange::Handler;
use gate::{Gate, Port};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServerKind {
    Static,
    Mock,
}

impl fmt::Display for ServerKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Static => "static file server",
            Self::Mock => "mock API server",
        })
    }
}

/// Told of each request that a mock could not answer as its spec meant: the alias, then the cause.
pub type Log = fn(&str, &str);

pub struct Server {
    pub entry: Entry,
    /// With no trailing slash.
    pub url: String,
    _port: Port,
    mock: Option<Arc<mock::Reloadable>>,
}

/// Servers whose ports are open. Connections wait until [`Servers::start`] is called.
pub struct Servers {
    all: Vec<Server>,
    /// `None` if there are no servers.
    gate: Option<Arc<Gate>>,
}

impl Servers {
    pub fn bind(entries: Vec<Entry>, hosts: &Hosts, access: &Access, log: Log) -> Result<Self> {
        entry::check_aliases(&entries)?;
        if entries.is_empty() {
            return Ok(Self { all: Vec::new(), gate: None });
        }
        platform::raise_descriptor_limit();
        let gate = Gate::new().map_err(cannot_start)?;
        let mut sockets: Vec<Option<TcpListener>> = entries.iter().map(|_| None).collect();
        // Fixed ports go first, so that the system cannot hand one of them to another entry.
        for (entry, socket) in entries.iter().zip(&mut sockets) {
            *socket = entry.port.map(|_| open_port(entry, hosts)).transpose()?;
        }
        let servers = entries.into_iter().zip(sockets).map(|(entry, socket)| {
            let mock = match entry.kind {
                ServerKind::Static => None,
                ServerKind::Mock => Some(Arc::new(mock::Reloadable::load(&entry, log)?)),
            };
            let handler: Arc<dyn Handler> = match &mock {
                Some(mock) => mock.clone(),
                None => Arc::new(files::Folder::open(&entry.path)?),
            };
            let socket = socket.map_or_else(|| open_port(&entry, hosts), Ok)?;
            let address = socket.local_addr().map_err(Error::runtime)?;
            let url = hosts.url(address.port());
            let access = Arc::new(access.at(address.ip(), &[&url, &hosts.bind]));
            Ok(Server { entry, url, _port: gate.open(socket, Site::new(handler, access)), mock })
        });
        Ok(Self { all: servers.collect::<Result<_>>()?, gate: Some(gate) })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Server> {
        self.all.iter()
    }

    /// The start of `@lab`: under `static` and `mock`, the URL of each alias.
    pub fn urls(&self) -> Map {
        let of = |kind| -> Data {
            let servers = self.iter().filter(|server| server.entry.kind == kind);
            servers.map(|server| (&*server.entry.alias, &*server.url)).collect()
        };
        Map::from_iter([
            ("static".into(), of(ServerKind::Static)),
            ("mock".into(), of(ServerKind::Mock)),
        ])
    }

    /// Answers requests until [`Running::stop`], or until the process exits.
    pub fn start<'s>(self, scope: &'s Scope<'static>) -> Result<Running<'s>> {
        let thread = self.gate.clone().map(|gate| scope.builder().spawn(move |_| gate.run()));
        Ok(Running { servers: self, thread: thread.transpose().map_err(cannot_start)? })
    }
}

pub struct Running<'s> {
    servers: Servers,
    thread: Option<ScopedJoinHandle<'s, ()>>,
}

impl Running<'_> {
    pub fn iter(&self) -> impl Iterator<Item = &Server> {
        self.servers.iter()
    }

    /// Reads each mock's spec again, and starts its sequences and its request log afresh.
    pub fn reload_mocks(&self) -> Result<()> {
        for server in self.iter() {
            if let Some(mock) = &server.mock {
                mock.reload(&server.entry)?;
            }
        }
        Ok(())
    }

    /// Closes the ports. Replies still under way are not waited for.
    pub fn stop(self) {
        if let Some((gate, thread)) = self.servers.gate.zip(self.thread) {
            gate.stop();
            let _ = thread.join();
        }
    }
}

/// Reads a mock's spec for its mistakes alone.
pub fn check_mock(entry: &Entry) -> Result<()> {
    mock::Mock::load(entry, |_, _| ()).map(drop)
}

fn cannot_start(error: io::Error) -> Error {
    Error::runtime(error).context("failed to start the servers")
}

fn open_port(entry: &Entry, hosts: &Hosts) -> Result<TcpListener> {
    gate::bind(&hosts.bind, entry.port.unwrap_or(0)).map_err(|error| {
        let Entry { kind, alias, .. } = entry;
        let port = entry.port.map_or("a free port".to_owned(), |port| format!("port {port}"));
        let advice = match error.kind() {
            io::ErrorKind::AddrInUse => "; choose another port, or leave it out to get a free one",
            _ => "",
        };
        let host = &hosts.bind;
        let message =
            format!("failed to start {kind} on {port} of {host} for {alias:?}: {error}{advice}");
        match error.kind() {
            // The flag names an address of another machine.
            io::ErrorKind::AddrNotAvailable => Error::usage(message),
            _ => Error::runtime(message),
        }
    })
}
