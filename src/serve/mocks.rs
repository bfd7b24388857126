//! The mocks of a session, and the copies of them that attempts are given.
//!
//! A copy has a port of its own. Its URL is then all that tells one attempt's requests from
//! another's, whoever sends them: a script, a page, a remote runtime or the application under test.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use super::Hosts;
use super::access::Access;
use super::gate::{self, Gate, Port};
use super::mock::Mock;
use super::site::Site;
use crate::error::{Error, Result};
use crate::lock::lock;

/// A mock as the flags name it, at the address that lasts for the whole session.
pub struct Original {
    pub mock: Arc<Mock>,
    pub url: String,
    pub(super) has_fixed_port: bool,
    pub(super) is_handed_out: AtomicBool,
    pub(super) access: Arc<Access>,
}

impl Original {
    /// Whether programs outside Lab know its address, so that tests must use it and not a copy.
    pub fn is_shared(&self) -> bool {
        self.has_fixed_port || self.is_handed_out.load(SeqCst)
    }

    pub fn set_handed_out(&self, is_handed_out: bool) {
        self.is_handed_out.store(is_handed_out, SeqCst);
    }
}

pub(super) struct Ports {
    pub gate: Arc<Gate>,
    pub hosts: Hosts,
}

#[derive(Default)]
pub struct Mocks {
    pub originals: Vec<Original>,
    /// The URL of every server, the folders' too.
    pub(super) server_urls: Vec<String>,
    /// `None` if there are no servers.
    pub(super) ports: Option<Ports>,
    /// The open copies by their URL, each with the index of its original.
    copies: Mutex<HashMap<String, (Arc<Mock>, usize)>>,
}

/// Dropping it closes its port.
pub struct MockCopy {
    pub mock: Arc<Mock>,
    pub url: String,
    owner: Arc<Mocks>,
    _port: Port,
}

impl Drop for MockCopy {
    fn drop(&mut self) {
        lock(&self.owner.copies).remove(&self.url);
    }
}

impl Mocks {
    /// Opens a copy of the original with this index.
    pub fn copy(self: &Arc<Self>, index: usize) -> Result<MockCopy> {
        let Original { mock, access, .. } = &self.originals[index];
        let Ports { gate, hosts } = self.ports.as_ref().ok_or_else(|| Error::bug("no ports"))?;
        let failed = |error| {
            Error::runtime(error).context(format_args!("no port for mock {:?}", mock.alias))
        };
        let socket = gate::bind(&hosts.bind, 0).map_err(failed)?;
        let url = hosts.url(socket.local_addr().map_err(failed)?.port());
        let mock = Arc::new(mock.copy());
        let port = gate.open(socket, Site::new(Arc::clone(&mock) as _, Arc::clone(access)));
        lock(&self.copies).insert(url.clone(), (Arc::clone(&mock), index));
        Ok(MockCopy { mock, url, owner: Arc::clone(self), _port: port })
    }

    /// The mock at this URL. With a copy comes its original.
    pub fn find(&self, url: &str) -> Option<(Arc<Mock>, Option<&Original>)> {
        let url = url.trim_end_matches('/');
        if let Some((copy, index)) = lock(&self.copies).get(url) {
            return Some((Arc::clone(copy), Some(&self.originals[*index])));
        }
        let original = self.originals.iter().find(|original| original.url == url)?;
        Some((Arc::clone(&original.mock), None))
    }

    /// Whether a request for `url` goes to one of Lab's own servers.
    pub fn is_own(&self, url: &str) -> bool {
        let origin = url.match_indices('/').nth(2).map_or(url, |(end, _)| &url[..end]);
        lock(&self.copies).contains_key(origin) || self.server_urls.iter().any(|own| own == origin)
    }
}
