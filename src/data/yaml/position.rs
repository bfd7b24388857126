//! Where a value of a document is written, kept after the document itself is gone.

use std::ops::Range;
use std::sync::Arc;

use super::File;
use crate::error::{Place, Span};

#[derive(Clone)]
pub struct Position {
    pub(super) file: Arc<File>,
    pub(super) key: Span,
    pub(super) value: Span,
}

impl Position {
    /// The place of its key.
    pub fn place(&self) -> Place {
        Place::of_data(&self.file.name, &self.file.text, self.key.into())
    }

    /// Where `span` of `text` is written, given that `text` is this value.
    pub fn place_inside(&self, text: &str, span: Span) -> Place {
        let span = self.written(text, span.into()).unwrap_or(self.key.into());
        Place::new(&self.file.name, &self.file.text, span)
    }

    /// How the file spells `span` of `text`, given that `text` is this value.
    pub fn spelling(&self, text: &str, span: Span) -> Option<&str> {
        self.file.text.get(self.written(text, span.into())?)
    }

    /// Whether YAML may have joined some of its lines. A `|` block keeps them all.
    pub fn may_be_folded(&self) -> bool {
        let written = without_properties(&self.file.text[Range::from(self.value)]);
        !written.starts_with('|') && written.contains('\n')
    }

    /// YAML indents, folds and escapes a string, but keeps its visible characters in order.
    fn written(&self, text: &str, span: Range<usize>) -> Option<Range<usize>> {
        let visible_before = |offset| {
            let before = &text[..text.floor_char_boundary(offset)];
            before.chars().filter(|c| !c.is_ascii_whitespace()).count()
        };
        let written =
            |index| visible_characters(&self.file.text, self.value.start as usize).nth(index);
        let (first, end) = (visible_before(span.start), visible_before(span.end));
        if first == visible_before(text.len()) {
            return written(first.checked_sub(1)?).map(|last| last.end..last.end);
        }
        Some(written(first)?.start..written(end.max(first + 1) - 1)?.end)
    }
}

/// The text after a value's anchor and tag.
fn without_properties(mut text: &str) -> &str {
    while text.starts_with(['&', '!']) {
        text = text.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
    }
    text
}

/// The bytes that spell each visible character of the scalar at `start`, and on past its end.
fn visible_characters(yaml: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let mut rest = without_properties(yaml.get(start..).unwrap_or(""));
    let style = rest.chars().next();
    rest = match style {
        Some('|' | '>') => rest.split_once('\n').map_or("", |(_, body)| body),
        Some('"' | '\'') => &rest[1..],
        _ => rest,
    };
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            let (length, is_visible) = match (style, first, rest.as_bytes().get(1)) {
                (Some('\''), '\'', _) => (2, true),
                (Some('"'), '\\', Some(b'x')) => (4, true),
                (Some('"'), '\\', Some(b'u')) => (6, true),
                (Some('"'), '\\', Some(b'U')) => (10, true),
                (Some('"'), '\\', Some(next)) => (2, !b"ntrf \t\r\n".contains(next)),
                _ => (first.len_utf8(), !first.is_ascii_whitespace()),
            };
            let start = yaml.len() - rest.len();
            rest = rest.get(length..)?;
            if is_visible {
                return Some(start..start + length);
            }
        }
    })
}
