//! The last pass over what a test reports, for the credentials that no earlier step masked. It
//! happens on the test's own thread, which knows the credentials that the test met.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use super::log;
use crate::error::{Error, Note};
use crate::journal::{Deed, Entry, Timeline};
use crate::verdict::Attempt;
use crate::{secrets, text, whole_file};

/// A message is cut here, so that one test cannot flood a report.
const MAX_MESSAGE_CHARACTERS: usize = 16_000;
const MAX_STEP_LENGTH: usize = 300;

pub fn attempt(attempt: &mut Attempt) {
    let failures = attempt.failure.iter_mut().chain(&mut attempt.cleanup_failures);
    for error in failures.chain(&mut attempt.warnings) {
        mask_error(error);
    }
    for entry in &mut attempt.log {
        if let Entry::Artifact(path) = entry {
            mask_file(path);
        }
        mask_entry(entry);
    }
    if let Some(timeline) = &mut attempt.timeline {
        mask_timeline(timeline);
    }
}

/// Each text is cut after it is masked.
fn mask_timeline(timeline: &mut Timeline) {
    for step in &mut timeline.steps {
        match &mut step.deed {
            Deed::Check { text, file, .. } => {
                let end = text.floor_char_boundary(MAX_STEP_LENGTH);
                let rest = if end < text.len() { "…" } else { "" };
                *text = secrets::mask_source(text, 0..end).into_owned() + rest;
                file.iter_mut().for_each(secrets::mask_name);
            }
            Deed::Entry(_, entry) => {
                mask_entry(entry);
                log::shorten(entry);
            }
            Deed::Page(url) => *url = text::abbreviate(&secrets::mask(url), MAX_STEP_LENGTH),
            Deed::Script(_) | Deed::Failure => {}
        }
    }
    for picture in &mut timeline.pictures {
        secrets::mask_name(&mut picture.name);
    }
}

/// `error` as it may be shown.
pub fn masked(mut error: Error) -> Error {
    mask_error(&mut error);
    error
}

fn mask_error(error: &mut Error) {
    error.message = text::abbreviate(&error.message, MAX_MESSAGE_CHARACTERS);
    mask_text(&mut error.message);
    error.notes.iter_mut().flat_map(Note::texts_mut).for_each(mask_text);
    if let Some(place) = &mut error.place {
        place.mask();
    }
}

fn mask_entry(entry: &mut Entry) {
    match entry {
        Entry::Print(text) | Entry::Note(text) | Entry::Action { text, .. } => mask_text(text),
        Entry::Request(request) => {
            mask_text(&mut request.method);
            mask_text(&mut request.url);
        }
        Entry::Artifact(path) => *path = secrets::masked_path(path),
    }
}

fn mask_text(text: &mut String) {
    if let Cow::Owned(masked) = secrets::mask(text) {
        *text = masked;
    }
}

/// Masks a saved page or console log. A screenshot is not text, and stays as it is.
fn mask_file(path: &Path) {
    let Ok(original) = fs::read_to_string(path) else { return };
    if let Cow::Owned(masked) = secrets::mask(&original)
        && whole_file::write(path, masked.as_bytes()).is_err()
    {
        let _ = fs::remove_file(path);
    }
}
