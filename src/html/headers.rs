//! The `headers` option of a page or a route.

use crate::fql::{Error, Options, Result};
use crate::net::Policy;

pub fn read(options: &Options) -> Result<Vec<(String, String)>> {
    let pairs = options.pairs("headers")?;
    for (name, value) in &pairs {
        crate::secrets::observe(name, value);
    }
    for (name, value) in &pairs {
        if let Some(fault) = Policy::header_fault(name, value) {
            return Err(Error::invalid_argument(format_args!("header `{name}`: {fault}")));
        }
    }
    Ok(pairs)
}
