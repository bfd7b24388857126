//! What any remote engine may send as a result: JSON, up to a fixed size.

use serde::de::IgnoredAny;

use super::Output;
use crate::error::{Error, Result};
use crate::limits::{self, Halt, MIB};
use crate::text;

pub const MAX_SIZE: usize = 256 * MIB;
pub const TOO_LARGE: Halt =
    Halt::Exceeded { limit: MAX_SIZE / MIB, what: "MiB in the runtime's reply" };

pub fn check_size(size: usize) -> Result<()> {
    if size > MAX_SIZE { Err(TOO_LARGE.into()) } else { Ok(()) }
}

/// Adds a piece to a reply, within its limit and the attempt's memory.
pub fn append(reply: &mut Vec<u8>, piece: &[u8]) -> Result<()> {
    let size = reply.len() + piece.len();
    check_size(size)?;
    if size > reply.capacity() {
        let capacity = size.max(reply.capacity() * 2).min(MAX_SIZE);
        limits::reserve(capacity - reply.capacity())?;
        reply.reserve_exact(capacity - reply.len());
    }
    reply.extend_from_slice(piece);
    Ok(())
}

/// Anything but JSON, such as a login page or a usage text, shows that no script ran.
pub fn output(mut json: Vec<u8>) -> Result<Output> {
    json.truncate(json.trim_ascii_end().len());
    let problem = match str::from_utf8(&json) {
        Ok("") => None,
        Ok(text) => serde_json::from_str::<IgnoredAny>(text).err().map(|error| error.to_string()),
        Err(error) => Some(error.to_string()),
    };
    match problem {
        None => Ok(Output { json, inside: None }),
        Some(problem) => Err(Error::runtime(format!(
            "the runtime's reply is not JSON ({problem}): {}",
            preview(&json)
        ))),
    }
}

pub fn preview(bytes: &[u8]) -> String {
    text::preview(bytes, 200)
}
