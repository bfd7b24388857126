//! Reading OpenAPI 3 and Swagger 2 specs, for mocks and for contracts alike.
//!
//! `files` reads the files of a spec or a schema, and a `Part` is a value in one of them. `spec`
//! lists the operations and `routes` finds them. `messages` gives their requests and responses one
//! form, whatever the version. `sample` builds a value from a schema.
//!
//! A spec is kept as plain data, and openapiv3 types one small part at a time. So all versions are
//! read, and a part that it cannot type spoils nothing else.

mod files;
mod location;
mod messages;
mod part;
mod routes;
pub mod sample;
mod spec;

pub use files::Files;
pub use location::{Location, without_root};
pub use messages::{Content, Parameter, Response};
pub use part::Part;
pub use routes::{Lookup, Routes};
pub use spec::{Operation, Spec, Version, method_named};

use crate::error::{Error, ErrorKind};

/// A fault in a schema or a spec. It is a slip like a misspelt function, so `?` does not hide it.
pub fn invalid(detail: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Compile, detail)
}
