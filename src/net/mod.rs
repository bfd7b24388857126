//! Outgoing connections: URLs, the access policy, and the one HTTP client.
//!
//! Every wait in here ends with the calling thread's `limits::Budget`, and with a signal.

mod address;
mod client;
mod connection;
mod credentials;
mod error;
pub mod form;
pub mod header;
mod message;
mod policy;
mod stream;
mod tls;
mod url;
mod wait;

pub use client::Client;
pub use credentials::without_credentials;
pub use error::Error;
pub use message::{Request, Response};
pub use policy::{HostRule, Policy};
pub use stream::{Stream, wait_for, with_silence_limit};
pub use url::{Url, UrlError, percent_decode, split_scheme};
pub use wait::Dependency;
