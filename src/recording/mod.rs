//! Recordings: a test's HTTP traffic in a HAR file, and answering from that file. Mapped hosts too.
//!
//! ```text
//! Library (one a run) → Tape (one an attempt) → Player     answers from a Recording
//!                                             → Take       what was recorded, with stand-ins
//! ```
//!
//! A [`Tape`] is the transport of the attempt's HTTP client, and the browser driver asks it too.

mod chance;
mod entry;
mod fields;
mod har;
mod hosts;
mod library;
mod merge;
mod misses;
mod parameters;
mod player;
mod recipe;
mod scrub;
mod tape;

pub use chance::{now, random, token};
#[cfg(feature = "browser")]
pub use entry::{Answer, Reply, Sent};
pub use hosts::MappedHost;
pub use library::{File, Library, Mode, Replay, Settings};
pub use parameters::Parameters;
pub use scrub::Given;
pub use tape::Tape;
#[cfg(feature = "browser")]
pub use tape::Way;
