//! Outgoing connections: URLs, the access policy, and the one HTTP client.
//!
//! ```text
//! Client (policy, redirects, cookies) → Transport → Network (proxies, encodings) → Connection
//! ```
//!
//! Every wait in here ends with the calling thread's `limits::Budget`, and with a signal.

mod address;
mod client;
mod connection;
mod cookies;
mod credentials;
mod encoding;
mod error;
pub mod form;
pub mod header;
mod idn;
pub mod media;
mod message;
pub mod multipart;
mod network;
mod policy;
mod proxy;
mod record;
mod redirect;
mod stream;
mod tidy;
mod tls;
mod transport;
mod trust;
mod url;
mod wait;

pub use address::is_localhost;
pub use client::{Client, MAX_SHOWN_URL};
#[cfg(feature = "html")]
pub use cookies::parse_set_cookie;
pub use cookies::{CookieJar, cookie_expiry};
pub use credentials::without_credentials;
#[cfg(feature = "formats")]
pub use encoding::inflate_if_gzip;
pub use error::Error;
pub use message::{Request, Response, status_text};
pub use network::ConnectionSettings;
pub use policy::{HostRule, Policy};
pub use proxy::Proxy;
pub use record::observe_sent_body;
pub use redirect::method_after_redirect;
pub use stream::{Stream, wait_for, with_silence_limit};
pub use tls::Tls;
pub use transport::{Hop, Transport};
pub use url::{Url, UrlError, percent_decode, split_scheme};
pub use wait::Dependency;
