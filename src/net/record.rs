//! What the journal keeps of a script's exchanges.

use std::time::Duration;

use super::{Hop, Response};
use crate::journal::{self, Entry};

/// There is no response if the exchange failed.
pub fn exchange(hop: &Hop<'_>, response: Option<&Response>, duration: Duration) {
    journal::record(Entry::Request {
        method: hop.method.to_owned(),
        url: hop.url.to_string(),
        status: response.map(|response| response.status),
        duration,
    });
}
