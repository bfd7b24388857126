//! An HTTP exchange as people read it: `>` marks what was sent, and `<` what came back.

use std::fmt::Write;

use super::{curl, render};
use crate::journal::{Part, Request, ShownContent, ShownMessage};

/// A page of HTML would otherwise fill the screen. The JSON reporter has all the lines.
const SHOWN_LINES: usize = 40;

/// Such as `GET http://host/ -> 200 (3ms)`.
pub fn summary(request: &Request) -> String {
    let Request { method, url, status, duration, .. } = request;
    let status = status.map_or("no reply".to_owned(), |status| status.to_string());
    format!("{method} {url} -> {status} ({})", render::rounded(*duration))
}

/// The summary, and then the transcript and its `curl` line if the request has one.
pub fn in_full(request: &Request) -> String {
    let mut out = summary(request);
    if let Some(transcript) = &request.transcript {
        write_message(&mut out, '>', &transcript.sent);
        if let Some(received) = &transcript.received {
            write_message(&mut out, '<', received);
        }
        let _ = write!(out, "\n{}", curl::command(request, transcript));
    }
    out
}

fn write_message(out: &mut String, mark: char, message: &ShownMessage) {
    for (name, value) in &message.headers {
        let _ = write!(out, "\n{mark} {name}: {value}");
    }
    if message.body.size == 0 {
        return;
    }
    let _ = write!(out, "\n{mark}");
    let body = body(message);
    let mut lines = body.lines().filter(|line| !line.trim().is_empty());
    for line in lines.by_ref().take(SHOWN_LINES) {
        let _ = write!(out, "\n{mark} {line}");
    }
    if lines.next().is_some() {
        let _ = write!(out, "\n{mark} … ({} bytes in all)", message.body.size);
    }
}

/// The body's text, or a description of what cannot be shown.
pub fn body(message: &ShownMessage) -> String {
    if message.parts.is_empty() {
        return content(&message.body);
    }
    message.parts.iter().map(part).collect::<Vec<_>>().join("\n")
}

fn content(content: &ShownContent) -> String {
    match &content.text {
        Some(text) if content.is_cut => format!("{text}… ({} bytes in all)", content.size),
        Some(text) => text.clone(),
        None => format!("({} bytes of binary data)", content.size),
    }
}

fn part(part: &Part<ShownContent>) -> String {
    let about = [&part.filename, &part.content_type].into_iter().flatten();
    let about: String = about.map(|text| format!(", {text}")).collect();
    let value = match &part.path {
        Some(path) => format!("({} bytes from {})", part.content.size, path.display()),
        None => content(&part.content),
    };
    format!("{}{about}: {value}", part.name)
}
