//! Explaining a request that a recording cannot answer.

use std::collections::BTreeSet;

use super::entry::{Recording, Sent};
use super::fields::{self, Field, FieldKind};
use super::recipe::{Piece, Recipe};
use crate::error::Error;
use crate::prefix::common_length;
use crate::{net, secrets, text};

const MAX_SHOWN_BODY: usize = 200;
const MAX_SHOWN_NAMES: usize = 5;
/// How much of two bodies is shown before their first difference.
const LEAD: usize = 60;

pub fn request_line(method: &str, url: &str) -> String {
    let url = secrets::mask_stand_ins(url);
    format!("{method} {}", text::abbreviate(&net::without_credentials(&url), net::MAX_SHOWN_URL))
}

/// No script can catch it.
pub fn not_recorded(sent: &Sent, file: &str, recording: &Recording, ignored: &[String]) -> Error {
    let line = request_line(&sent.method, &sent.url);
    let mut error = Error::usage(format_args!("{line} is not in the recording {file}"));
    let entries = recording.takes.values().flat_map(|take| &take.entries);
    let (requests, actual) = (entries.rev().map(|entry| &entry.sent), fields::of(sent, ignored));
    let differs_in_credentials = |recorded: &Sent| {
        fields::fit_all(&fields::of(recorded, ignored), &actual).is_some_and(|it| !it.is_empty())
    };
    let differs_in_headers = |recorded: &Sent| {
        let recorded = fields::of(recorded, ignored);
        let [recorded, actual] = [&recorded, &actual].map(|it| fields::split_at_headers(it).0);
        fields::fit_all(recorded, actual).is_some()
    };
    match requests.clone().max_by_key(|it| likeness(it, sent)) {
        None => error.notes.push("the recording has no requests".into()),
        Some(_) if requests.clone().any(differs_in_credentials) => {
            error = error.note("it was recorded for another test, or with other credentials, such as a reply's token or a user name");
            for name in parameters_sent(recording, &actual, ignored) {
                error = error.note(format!("the recorded request had the value of @{name}"));
            }
        }
        Some(_) if let Some(recorded) = requests.clone().find(|it| differs_in_headers(it)) => {
            error = error
                .note("the nearest recorded request has other credentials in its headers")
                .note(format!("    sent: {}", header_names(&actual)))
                .note(format!("recorded: {}", header_names(&fields::of(recorded, ignored))));
        }
        Some(nearest) => {
            let nearest_line = request_line(&nearest.method, &nearest.url);
            if (&nearest.method, &nearest.url) != (&sent.method, &sent.url) {
                error = error.note(format!("the nearest recorded request is {nearest_line}"));
            } else {
                let start = common_length(nearest.body.iter(), sent.body.iter());
                error = error
                    .note("the nearest recorded request has another body")
                    .note(format!("    sent: {}", excerpt(&sent.body, start)))
                    .note(format!("recorded: {}", excerpt(&nearest.body, start)));
            }
            let names = differing_names(&fields::of(nearest, ignored), &actual);
            if let Some(names) = names {
                error = error.note(format!(
                    "for a value that changes each time, write `replay: {{file: ..., ignore: [{names}]}}`"
                ));
            }
        }
    }
    error.note("if the request is right, record again with --record")
}

pub fn without_body(sent: &Sent, file: &str) -> Error {
    let line = request_line(&sent.method, &sent.url);
    Error::usage(format_args!("the recording {file} lacks the body of the reply to {line}"))
        .note("save it again with all its content, or record it with --record")
}

/// The parameters whose values were in the recorded requests that differ from `actual` only in credentials.
fn parameters_sent(
    recording: &Recording,
    actual: &[Field],
    ignored: &[String],
) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for take in recording.takes.values() {
        for recorded in take.entries.iter().map(|entry| fields::of(&entry.sent, ignored)) {
            for (stand_in, _) in fields::fit_all(&recorded, actual).unwrap_or_default() {
                let recipe = take.recipes.get(&*String::from_utf8_lossy(stand_in));
                for piece in recipe.into_iter().flat_map(Recipe::pieces) {
                    if let Piece::Parameter(paths) = piece {
                        names.extend(paths.first().map(|path| path.join(".")));
                    }
                }
            }
        }
    }
    names.into_iter().take(MAX_SHOWN_NAMES).collect()
}

fn header_names(fields: &[Field]) -> String {
    let names = fields.iter().filter(|field| field.kind == FieldKind::HeaderName);
    let names: Vec<_> = names.map(|name| text::preview(&name.bytes, 40)).collect();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

fn likeness(recorded: &Sent, sent: &Sent) -> (bool, usize, bool, usize) {
    let shared = |left: &[u8], right: &[u8]| {
        let start = common_length(left, right);
        start + common_length(left[start..].iter().rev(), right[start..].iter().rev())
    };
    (
        recorded.url.split('?').next() == sent.url.split('?').next(),
        shared(recorded.url.as_bytes(), sent.url.as_bytes()),
        recorded.method == sent.method,
        shared(&recorded.body, &sent.body),
    )
}

fn excerpt(body: &[u8], difference: usize) -> String {
    let body = String::from_utf8_lossy(body);
    let start = body.floor_char_boundary(difference.saturating_sub(LEAD));
    let shown = text::one_line(&text::excerpt(&body, start, MAX_SHOWN_BODY));
    if shown.is_empty() { "nothing".into() } else { secrets::mask(&shown).into_owned() }
}

/// The names whose values differ, if that is all that does.
fn differing_names(recorded: &[Field], sent: &[Field]) -> Option<String> {
    let mut names = Vec::new();
    for at in 0..recorded.len().max(sent.len()) {
        if fields::fit(&recorded.get(at)?.bytes, &sent.get(at)?.bytes).is_none() {
            let name = &sent[at.checked_sub(1)?];
            if !matches!(name.kind, FieldKind::QueryName | FieldKind::BodyName) {
                return None;
            }
            names.push(text::preview(&name.bytes, 40));
        }
    }
    (1..=MAX_SHOWN_NAMES).contains(&names.len()).then(|| names.join(", "))
}
