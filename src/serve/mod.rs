//! The local servers: folders of static files, and mock APIs described in OpenAPI.

mod entry;
mod exchange;
mod files;
mod listener;
mod media;
mod mock;
mod template;

use std::net::TcpListener;
use std::sync::Arc;
use std::{fmt, io};

use crossbeam::thread::{Scope, ScopedJoinHandle};

pub use entry::{Entry, Hosts};

use crate::data::{Data, Map};
use crate::error::{Error, Result};
use crate::platform;
use exchange::Handler;
use listener::Listener;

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
    listener: Listener,
    mock: Option<Arc<mock::Reloadable>>,
}

/// Servers whose ports are open. Connections wait until [`Servers::start`] is called.
pub struct Servers(Vec<Server>);

impl Servers {
    pub fn bind(entries: Vec<Entry>, hosts: &Hosts, log: Log) -> Result<Self> {
        entry::check_aliases(&entries)?;
        if !entries.is_empty() {
            platform::raise_descriptor_limit();
        }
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
            let listener = Listener::new(socket, handler).map_err(Error::runtime)?;
            Ok(Server { entry, url, listener, mock })
        });
        servers.collect::<Result<_, _>>().map(Self)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Server> {
        self.0.iter()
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
        let mut running = Running { servers: Arc::new(self), threads: Vec::new() };
        for (index, server) in running.servers.iter().enumerate() {
            let servers = Arc::clone(&running.servers);
            let started = scope.builder().spawn(move |_| servers.0[index].listener.supervise());
            let context = format_args!("failed to start {}", server.entry.kind);
            running.threads.push(started.map_err(|error| Error::runtime(error).context(context))?);
        }
        Ok(running)
    }
}

pub struct Running<'s> {
    servers: Arc<Servers>,
    threads: Vec<ScopedJoinHandle<'s, ()>>,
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
        self.iter().for_each(|server| server.listener.stop());
        for thread in self.threads {
            let _ = thread.join();
        }
    }
}

/// Reads a mock's spec for its mistakes alone.
pub fn check_mock(entry: &Entry) -> Result<()> {
    mock::Mock::load(entry, |_, _| ()).map(drop)
}

fn open_port(entry: &Entry, hosts: &Hosts) -> Result<TcpListener> {
    listener::bind(&hosts.bind, entry.port.unwrap_or(0)).map_err(|error| {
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
