//! The standard library: one table of functions for each family.

mod arguments;
mod array_changes;
mod arrays;
mod assertions;
mod collections;
mod control;
mod crypto;
mod dates;
mod encoding;
#[cfg(feature = "formats")]
mod formats;
mod io;
#[cfg(feature = "jwt")]
mod jwt;
mod lab;
mod math;
mod mocks;
mod objects;
mod paths;
mod patterns;
mod random;
mod removed;
mod rest;
#[cfg(feature = "schema")]
mod schema;
mod sets;
mod statistics;
mod strings;
mod subset;
mod types;

#[cfg(feature = "html")]
pub use assertions::error as assertion_error;
pub use lab::Saved;
pub use mocks::MockService;

use crate::fql::Family;

/// In the order of the manual.
pub static FAMILIES: &[&Family] = &[
    &assertions::FAMILY,
    &assertions::NEGATED,
    &types::FAMILY,
    &strings::FAMILY,
    &patterns::FAMILY,
    &collections::FAMILY,
    &arrays::FAMILY,
    &sets::FAMILY,
    &array_changes::FAMILY,
    &objects::FAMILY,
    &dates::FAMILY,
    &math::FAMILY,
    &statistics::FAMILY,
    &random::FAMILY,
    &encoding::FAMILY,
    #[cfg(feature = "formats")]
    &formats::FAMILY,
    #[cfg(feature = "formats")]
    &formats::CRAWLING,
    &crypto::FAMILY,
    #[cfg(feature = "jwt")]
    &jwt::FAMILY,
    &paths::FAMILY,
    &control::FAMILY,
    &lab::FAMILY,
    &mocks::FAMILY,
    &io::FAMILY,
    &rest::FAMILY,
    &removed::FAMILY,
];
