//! The content type of a file: by its extension, or else by its first bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use crate::net::media::{self, HTML, PLAIN_TEXT, XML};

pub fn of_file(name: &Path, file: &mut File) -> io::Result<&'static str> {
    if let Some(known) = media::of_name(name) {
        return Ok(known);
    }
    let mut start = Vec::with_capacity(512);
    file.take(512).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(sniff(&start))
}

fn sniff(start: &[u8]) -> &'static str {
    const SIGNATURES: &[(&[u8], &str)] = &[
        (b"<?xml", XML),
        (b"%PDF-", "application/pdf"),
        (b"\x89PNG\r\n", "image/png"),
        (b"\xFF\xD8\xFF", "image/jpeg"),
        (b"GIF87a", "image/gif"),
        (b"GIF89a", "image/gif"),
    ];
    const PAGE_OPENINGS: &str =
        "!doctype html head body script iframe style title table div h1 p a b br font !--";

    let text = start.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(start).trim_ascii_start();
    let ends_name = |byte: &u8| byte.is_ascii_whitespace() || *byte == b'>';
    let tag = text.strip_prefix(b"<").and_then(|rest| rest.split(ends_name).next());
    let opens_page =
        |tag: &[u8]| PAGE_OPENINGS.split(' ').any(|name| tag.eq_ignore_ascii_case(name.as_bytes()));
    if tag.is_some_and(opens_page) {
        HTML
    } else if let Some((_, kind)) = SIGNATURES.iter().find(|(mark, _)| text.starts_with(mark)) {
        kind
    } else if text.iter().any(|&byte| byte < b' ' && !byte.is_ascii_whitespace() && byte != 0x1B) {
        "application/octet-stream"
    } else {
        PLAIN_TEXT
    }
}
