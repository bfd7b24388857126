//! What any remote engine may send as a result: JSON, up to a fixed size.

use std::fmt::Display;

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
    let not_json = |problem: &dyn Display, bytes: &[u8]| {
        Error::runtime(format_args!(
            "the runtime's reply is not JSON ({problem}): {}",
            preview(bytes)
        ))
    };
    let text = String::from_utf8(json).map_err(|error| not_json(&error, error.as_bytes()))?;
    if text.is_empty() {
        return Ok(Output::Json("null".to_owned()));
    }
    serde_json::from_str::<IgnoredAny>(&text).map_err(|error| not_json(&error, text.as_bytes()))?;
    Ok(Output::Json(text))
}

pub fn preview(bytes: &[u8]) -> String {
    text::preview(bytes, 200)
}
