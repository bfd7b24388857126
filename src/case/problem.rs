//! A failure or a warning as the user reads it: what happened, and where.

use std::fmt;
use std::ops::Range;

use super::credentials;
use crate::text;

/// How many characters of a long line are shown before the fault, and from its start on.
const CONTEXT_BEFORE: usize = 60;
const CONTEXT_AFTER: usize = 100;
/// Enough for a header's name and the quotes around it.
const NAME_LENGTH: usize = 24;
/// A message is cut here, so that one test cannot flood a report.
const MAX_MESSAGE_CHARACTERS: usize = 16_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub message: String,
    /// Hints, paths that differ, callers.
    pub notes: Vec<String>,
    pub place: Option<Box<Place>>,
    /// Whether it is a script's own compile or run error.
    pub is_script_error: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: usize,
    pub column: usize,
    /// The line, or the part of it around the fault.
    pub excerpt: String,
    /// The bytes of `excerpt` at fault.
    pub marked: Option<Range<usize>>,
}

impl Problem {
    pub fn new(message: impl AsRef<str>) -> Self {
        let message = text::abbreviate(message.as_ref(), MAX_MESSAGE_CHARACTERS);
        Self { message, notes: Vec::new(), place: None, is_script_error: false }
    }

    pub fn at(self, place: Option<Place>) -> Self {
        Self { place: place.map(Box::new), ..self }
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn prefixed(mut self, prefix: &str) -> Self {
        self.message.insert_str(0, prefix);
        self
    }
}

impl Place {
    pub fn new(file: &str, text: &str, span: Range<usize>) -> Self {
        // A fault at the very end is shown after the last word, not on an empty line.
        let start = text.floor_char_boundary(span.start).min(text.trim_end().len());
        let (line, column) = text::position(text, start);
        let before = text[..start].rsplit('\n').next().unwrap_or("");
        let after = text[start..].lines().next().unwrap_or("");
        let mut excerpt = match before.char_indices().nth_back(CONTEXT_BEFORE + CONTEXT_AFTER) {
            Some(_) => {
                let cut = before.char_indices().nth_back(CONTEXT_BEFORE).map_or(0, |(at, _)| at);
                // A credential could not be masked without the name before it.
                let reached = credentials::find(before).into_iter();
                let reached = reached.filter(|value| value.start < cut + NAME_LENGTH);
                let cut = reached.map(|value| value.end).fold(cut, usize::max);
                format!("…{}", &before[cut..])
            }
            None => before.to_owned(),
        };
        let mark = excerpt.len();
        excerpt += &text::abbreviate(after, CONTEXT_AFTER);
        let mark_end = excerpt.floor_char_boundary(mark + span.end.saturating_sub(start));
        Self { file: file.to_owned(), line, column, excerpt, marked: Some(mark..mark_end) }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}
