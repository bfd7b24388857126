//! Text that users write and read: decoding it, locating an offset, shortening, suggesting a spelling.

use std::borrow::Cow;
use std::io::Read;
use std::path::Path;
use std::{fs, io};

use crate::limits::{self, MAX_FILE_SIZE, MIB};
use crate::secrets;

/// Far more than a preview shows, so that a secret at its end is still whole.
const PREVIEWED_BYTES: usize = 64 * 1024;
const LONG_TOKEN: usize = 4096;
/// How much is read between two looks at the deadline.
pub const READ_STEP: usize = 256 * 1024;

/// The text of a file: UTF-8, or what its byte order mark says, without the mark.
pub fn decode(bytes: &[u8]) -> io::Result<Cow<'_, str>> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        let (line, _) = position(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        let name = encoding.name();
        return Err(io::Error::other(format!(
            "line {line} is not valid {name}; save the file as UTF-8"
        )));
    }
    Ok(text)
}

/// Reads and decodes a script, suite or similar input, refusing one past the size limit.
pub fn read(input: impl Read) -> io::Result<String> {
    Ok(decode(&read_bytes(input)?)?.into_owned())
}

/// [`read`] for an input that is not text.
pub fn read_bytes(mut input: impl Read) -> io::Result<Vec<u8>> {
    // Most inputs fit, which saves the small probing reads that an empty buffer starts with.
    let bytes = read_within(&mut input, 4096, MAX_FILE_SIZE)?;
    bytes.ok_or_else(|| io::Error::other(too_large()))
}

pub fn read_file(path: &Path) -> io::Result<String> {
    read(fs::File::open(path)?)
}

/// [`read_within`] for a file that may be large.
pub fn read_file_within(path: &Path, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let mut file = fs::File::open(path)?;
    let size = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    read_within(&mut file, size, limit)
}

/// All of `input`, which should have about `size` bytes, or `None` if it has more than `limit`.
/// If the attempt runs out of time or memory, the error holds the [`limits::Halt`].
pub fn read_within(input: &mut dyn Read, size: usize, limit: usize) -> io::Result<Option<Vec<u8>>> {
    if size > limit {
        return Ok(None);
    }
    limits::reserve(size).map_err(io::Error::other)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size)?;
    read_in_steps(input, &mut bytes, limit, &|_| limits::check().map_err(io::Error::other))?;
    Ok((bytes.len() <= limit).then_some(bytes))
}

/// Adds `input` to `bytes` until it ends, or until they are more than `limit`. `between_steps` sees the
/// bytes so far, and may stop the reading.
pub fn read_in_steps(
    input: &mut dyn Read,
    bytes: &mut Vec<u8>,
    limit: usize,
    between_steps: &dyn Fn(&Vec<u8>) -> io::Result<()>,
) -> io::Result<()> {
    while input.take(READ_STEP as u64).read_to_end(bytes)? == READ_STEP && bytes.len() <= limit {
        between_steps(bytes)?;
    }
    Ok(())
}

pub fn too_large() -> String {
    format!("the file is larger than the limit of {} MiB", MAX_FILE_SIZE / MIB)
}

/// The line and the column, in characters and both from 1, of a byte offset.
pub fn position(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = memchr::memchr_iter(b'\n', before.as_bytes()).count() + 1;
    (line, before[line_start..].chars().count() + 1)
}

/// The first `limit` characters, with an ellipsis if there were more. What is cut is masked first,
/// since half a secret could not be recognised later.
pub fn abbreviate(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some(_) => excerpt(text, 0, limit),
        None => text.to_owned(),
    }
}

/// At most `limit` characters from the byte `start` on, masked, with an ellipsis for each cut.
pub fn excerpt(text: &str, start: usize, limit: usize) -> String {
    let end = text[start..].char_indices().nth(limit).map_or(text.len(), |(end, _)| start + end);
    let mut shown = secrets::mask_part(text, start..end);
    let mut is_cut = end < text.len();
    if is_cut && matches!(shown, Cow::Owned(_)) {
        // A mask is shorter than its token, which leaves room for what follows.
        let end = text.floor_char_boundary(end + LONG_TOKEN);
        let longer = secrets::mask_part(text, start..end);
        shown = longer.chars().take(limit).collect();
        is_cut = end < text.len() || shown.len() < longer.len();
    }
    let ellipsis = |is_cut| if is_cut { "…" } else { "" };
    [ellipsis(start > 0), &shown, ellipsis(is_cut)].concat()
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Two lower-case digits for each byte.
pub fn hexadecimal(bytes: &[u8]) -> String {
    let mut digits = vec![0; 2 * bytes.len()];
    for (pair, byte) in digits.as_chunks_mut().0.iter_mut().zip(bytes) {
        *pair = [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    }
    String::from_utf8(digits).unwrap_or_default()
}

/// A version 4 UUID from random bytes.
pub fn uuid(mut bytes: [u8; 16]) -> String {
    // The version, and the variant of RFC 9562.
    bytes[6] = bytes[6] & 0x0f | 0x40;
    bytes[8] = bytes[8] & 0x3f | 0x80;
    let hex = hexadecimal(&bytes);
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

/// The words of `text` with one space between them.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// The start of what a server or a program sent, on one line of at most `limit` characters.
pub fn preview(bytes: &[u8], limit: usize) -> String {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(PREVIEWED_BYTES)]);
    abbreviate(&one_line(&excerpt(&start, 0, limit * 8)), limit)
}

/// Whether it can be a server's alias, or a step in a parameter's path.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// The candidate that `name` is most likely a slip for, ignoring letter case.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let tolerance = (name.chars().count() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter(|candidate| candidate.len().abs_diff(name.len()) <= tolerance && name.len() < 200)
        .map(|candidate| (strsim::osa_distance(&name, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= tolerance && distance < name.len())
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}
