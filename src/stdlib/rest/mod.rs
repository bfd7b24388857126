//! Calling APIs. `API::` and `QUERY` are two ways to use one kind of client.

mod api;
mod body;
mod client;
mod multipart;
mod query;
mod reply;

pub use api::FAMILY;
#[cfg(feature = "schema")]
pub use reply::Reply;
