//! Masking secrets in what a test reports. It happens on the test's own thread, which knows the
//! credentials that the attempt met.

use std::fs;
use std::path::Path;

use crate::error::Error;
use crate::journal::Entry;
use crate::verdict::Attempt;
use crate::{secrets, text};

/// A message is cut here, so that one test cannot flood a report.
const MAX_MESSAGE_CHARACTERS: usize = 16_000;

pub fn attempt(attempt: &mut Attempt) {
    let failures = attempt.failure.iter_mut().chain(&mut attempt.cleanup_failures);
    for error in failures.chain(&mut attempt.warnings) {
        mask_error(error);
    }
    for entry in &mut attempt.log {
        mask_entry(entry);
    }
}

/// `error` as it may be shown.
pub fn masked(mut error: Error) -> Error {
    mask_error(&mut error);
    error
}

fn mask_error(error: &mut Error) {
    secrets::mask(&mut error.message);
    error.message = text::abbreviate(&error.message, MAX_MESSAGE_CHARACTERS);
    error.notes.iter_mut().for_each(secrets::mask);
    if let Some(place) = &mut error.place {
        secrets::mask_declared(&mut place.file);
        let original = place.excerpt.clone();
        secrets::mask(&mut place.excerpt);
        // The marks would now stand under the wrong characters.
        place.marked.take_if(|_| place.excerpt != original);
    }
}

fn mask_entry(entry: &mut Entry) {
    match entry {
        Entry::Print(text) | Entry::Note(text) => secrets::mask(text),
        Entry::Request { method, url, .. } => {
            secrets::mask(method);
            secrets::mask(url);
        }
        Entry::Artifact(path) => {
            mask_file(path);
            let mut text = path.display().to_string();
            secrets::mask_declared(&mut text);
            *path = text.into();
        }
    }
}

/// Masks a saved page or console log. A screenshot is not text, and stays as it is.
fn mask_file(path: &Path) {
    let Ok(original) = fs::read_to_string(path) else { return };
    let mut masked = original.clone();
    secrets::mask(&mut masked);
    if masked != original && fs::write(path, masked).is_err() {
        let _ = fs::remove_file(path);
    }
}
