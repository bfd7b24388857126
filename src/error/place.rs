//! Where an error is: as bytes of a script, and as the line that the user reads.

use std::fmt;
use std::ops::Range;

use crate::secrets::credentials;
use crate::text;

/// How many characters of a long line are shown before the fault, and from its start on.
const CONTEXT_BEFORE: usize = 60;
const CONTEXT_AFTER: usize = 100;
/// Enough for a header's name and the quotes around it.
const NAME_LENGTH: usize = 24;

/// A range of bytes in a script.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }
}

impl From<Span> for Range<usize> {
    fn from(span: Span) -> Self {
        span.start as usize..span.end as usize
    }
}

/// A script is far shorter than 4 GiB.
impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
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
