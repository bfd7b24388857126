//! The `headers` option of a page or a route.

use crate::fql::{Error, Options, Result};
use crate::net::Policy;

/// A browser lets nobody set `Host`. In a request of Lab's own, the policy judges it.
pub fn read(options: &Options, is_for_browser: bool) -> Result<Vec<(String, String)>> {
    let pairs = options.pairs("headers")?;
    for (name, value) in &pairs {
        crate::secrets::observe(name, value);
    }
    for (name, value) in &pairs {
        if !is_for_browser && name.eq_ignore_ascii_case("host") {
            continue;
        }
        if let Some(fault) = Policy::header_fault(name, value) {
            return Err(Error::invalid_argument(format_args!("header `{name}`: {fault}")));
        }
    }
    Ok(pairs)
}
