//! Where an error is: as bytes of a script, and as the line that the user reads.

use std::fmt;
use std::ops::Range;

use crate::{secrets, text};

/// How many characters of a long line are shown before the fault, and from its start on.
const CONTEXT_BEFORE: usize = 60;
const CONTEXT_AFTER: usize = 100;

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
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let before = &text[line_start..start];
        let after = text[start..].lines().next().unwrap_or("");
        let whole = &text[line_start..start + after.len()];

        let is_long = before.chars().nth(CONTEXT_BEFORE + CONTEXT_AFTER).is_some();
        let first = before.char_indices().nth_back(CONTEXT_BEFORE).filter(|_| is_long);
        let first = first.map_or(0, |(at, _)| at);
        let end = after.char_indices().nth(CONTEXT_AFTER).map_or(after.len(), |(at, _)| at);
        let end = before.len() + end;
        let mark_end = whole.floor_char_boundary(before.len() + span.end.saturating_sub(start));

        let (mut excerpt, mut marked) = masked(whole, first..end, before.len()..mark_end.min(end));
        if first > 0 {
            excerpt.insert(0, '…');
            marked = marked.start + '…'.len_utf8()..marked.end + '…'.len_utf8();
        }
        if end < whole.len() {
            excerpt.push('…');
        }
        Self { file: file.to_owned(), line, column, excerpt, marked: Some(marked) }
    }

    /// For a line of data, not of code, where the value after a credential's name is that credential.
    pub fn of_data(file: &str, text: &str, span: Range<usize>) -> Self {
        let mut place = Self::new(file, text, span);
        let masked = match place.excerpt.split_once(": ") {
            Some((key, value)) => {
                format!("{key}: {}", secrets::mask_field(key.trim_start_matches([' ', '-']), value))
            }
            None => secrets::mask(&place.excerpt).into_owned(),
        };
        if masked != place.excerpt {
            place
                .marked
                .take_if(|marked| masked.get(..marked.end) != place.excerpt.get(..marked.end));
            place.excerpt = masked;
        }
        place
    }

    /// Masks the file's name, and the secrets that became known after the excerpt was made.
    pub fn mask(&mut self) {
        secrets::mask_name(&mut self.file);
        let marked = self.marked.clone().unwrap_or_default();
        let (excerpt, marked) = masked(&self.excerpt, 0..self.excerpt.len(), marked);
        self.excerpt = excerpt;
        self.marked = self.marked.take().and(Some(marked));
    }
}

/// `line[shown]` with its secrets masked, and where `marked` is in that.
fn masked(line: &str, shown: Range<usize>, marked: Range<usize>) -> (String, Range<usize>) {
    let mut excerpt = secrets::mask_source(line, shown.start..marked.start).into_owned();
    let mark_start = excerpt.len();
    excerpt += &secrets::mask_source(line, marked.clone());
    let mark_end = excerpt.len();
    excerpt += &secrets::mask_source(line, marked.end..shown.end);
    (excerpt, mark_start..mark_end)
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}:{}", self.file, self.line, self.column)
    }
}
