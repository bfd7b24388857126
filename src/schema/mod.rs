//! JSON Schema, and OpenAPI specs as contracts.
//!
//! `files` reads, `prepare` makes every dialect ready for `validator`, and `misfits` words its
//! errors. `openapi` loads a spec, and `contract` judges a reply by it.

mod cache;
mod contract;
mod files;
mod keywords;
mod misfits;
mod openapi;
mod own_checks;
mod prepare;
mod validator;

pub use cache::{Cache, Schema};
pub use contract::{Contract, Exchange};

use crate::error::{Error, ErrorKind};

/// A fault in a schema or a spec. It is a slip like a misspelt function, so `?` does not hide it.
fn invalid(detail: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Compile, format_args!("invalid schema: {detail}"))
}
