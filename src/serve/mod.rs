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
use std::{fmt, io, panic};

use serde_json::json;

pub use entry::{Entry, Hosts};

use crate::data::Data;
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
}

/// Servers whose ports are open. Connections wait until [`Servers::serve_during`] is called.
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
            let handler: Arc<dyn Handler> = match entry.kind {
                ServerKind::Static => Arc::new(files::Folder::open(&entry.path)?),
                ServerKind::Mock => Arc::new(mock::Mock::load(&entry, log)?),
            };
            let socket = socket.map_or_else(|| open_port(&entry, hosts), Ok)?;
            let address = socket.local_addr().map_err(Error::runtime)?;
            let url = hosts.url(address.port());
            let listener = Listener::new(socket, handler).map_err(Error::runtime)?;
            Ok(Server { entry, url, listener })
        });
        servers.collect::<Result<_, _>>().map(Self)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Server> {
        self.0.iter()
    }

    /// The start of `@lab`: under `static` and `mock`, the URL of each alias.
    pub fn urls(&self) -> Data {
        let of = |kind| -> Data {
            let servers = self.iter().filter(|server| server.entry.kind == kind);
            servers.map(|server| (&*server.entry.alias, &*server.url)).collect()
        };
        json!({ "static": of(ServerKind::Static), "mock": of(ServerKind::Mock) })
    }

    /// Answers requests for as long as `work` runs. Replies still under way are not waited for.
    pub fn serve_during<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Stop<'a>(&'a Servers);
        impl Drop for Stop<'_> {
            fn drop(&mut self) {
                self.0.iter().for_each(|server| server.listener.stop());
            }
        }

        crossbeam::scope(|scope| {
            let _stop = Stop(self);
            for server in self.iter() {
                let started = scope.builder().spawn(|_| server.listener.supervise());
                started.map_err(|error| {
                    Error::runtime(format!("failed to start {}: {error}", server.entry.kind))
                })?;
            }
            work()
        })
        .unwrap_or_else(|cause| panic::resume_unwind(cause))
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
