//! The content type of a file: by its extension, or else by its first bytes.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;

use super::exchange::{JSON, PLAIN_TEXT};

/// HTML and XML carry no charset, which would override the document's own declaration.
const HTML: &str = "text/html";
const XML: &str = "text/xml";

pub fn of_file(name: &Path, file: &mut File) -> io::Result<&'static str> {
    let extension = name.extension().and_then(|extension| extension.to_str());
    if let Some(known) = extension.and_then(|text| of_extension(&text.to_ascii_lowercase())) {
        return Ok(known);
    }
    let mut start = Vec::with_capacity(512);
    file.take(512).read_to_end(&mut start)?;
    file.rewind()?;
    Ok(sniff(&start))
}

fn of_extension(extension: &str) -> Option<&'static str> {
    Some(match extension {
        "html" | "htm" => HTML,
        "xml" => XML,
        "json" | "map" => JSON,
        "txt" => PLAIN_TEXT,
        "css" => "text/css; charset=utf-8",
        "js" | "mjs" | "cjs" => "text/javascript; charset=utf-8",
        "csv" => "text/csv; charset=utf-8",
        "tsv" => "text/tab-separated-values; charset=utf-8",
        "md" => "text/markdown; charset=utf-8",
        "ics" => "text/calendar; charset=utf-8",
        "vtt" => "text/vtt; charset=utf-8",
        "xhtml" => "application/xhtml+xml",
        "rss" => "application/rss+xml",
        "atom" => "application/atom+xml",
        "jsonld" => "application/ld+json",
        "webmanifest" => "application/manifest+json",
        "yaml" | "yml" => "application/yaml",
        "wasm" => "application/wasm",
        "pdf" => "application/pdf",
        "zip" => "application/zip",
        "gz" => "application/gzip",
        "tar" => "application/x-tar",
        "docx" => "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
        "xlsx" => "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
        "svg" => "image/svg+xml",
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "gif" => "image/gif",
        "webp" => "image/webp",
        "avif" => "image/avif",
        "bmp" => "image/bmp",
        "ico" => "image/vnd.microsoft.icon",
        "woff" => "font/woff",
        "woff2" => "font/woff2",
        "ttf" => "font/ttf",
        "otf" => "font/otf",
        "mp3" => "audio/mpeg",
        "ogg" => "audio/ogg",
        "wav" => "audio/wav",
        "mp4" => "video/mp4",
        "webm" => "video/webm",
        _ => return None,
    })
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
