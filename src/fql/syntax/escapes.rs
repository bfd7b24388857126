//! What `lab check` says of escapes that other languages decode and FQL keeps as typed.

use std::ops::Range;

use super::lexer;
use super::token::TokenKind;
use crate::fql::{Error, Span};

/// One warning for each string that has such an escape.
pub fn undecoded_escapes(script: &str) -> Vec<Error> {
    let tokens = lexer::tokenize(script, &mut Vec::new()).unwrap_or_default();
    let mut warnings = Vec::new();
    // For each open parenthesis: whether it is that of a function that takes a regular expression.
    let mut calls = Vec::new();
    let mut previous = "";
    for token in tokens {
        let text = &script[Range::from(token.span)];
        let is_regex = calls.last() == Some(&true) || matches!(previous, "=~" | "!~");
        let literal = match (token.kind, text) {
            (TokenKind::String, _) => Some(Literal { text, quote: text.chars().next(), is_regex }),
            (TokenKind::TemplateText, _) => Some(Literal { text, quote: None, is_regex }),
            (_, "(") => {
                let name = previous.to_ascii_uppercase();
                calls.push(name.contains("REGEX") || name.ends_with("MATCH"));
                None
            }
            (_, ")") => {
                calls.pop();
                None
            }
            _ => None,
        };
        if let Some((at, escape, advice)) = literal.and_then(|literal| literal.first_slip()) {
            let start = token.span.start + at as u32;
            let span = Span { start, end: start + escape.len() as u32 };
            let message = format_args!("`{escape}` stays as typed, with its backslash");
            warnings.push(Error::script(message).at(span).note(advice));
        }
        previous = text;
    }
    warnings
}

struct Literal<'a> {
    /// As it is written, with its quotes.
    text: &'a str,
    /// `None` for a piece of a template.
    quote: Option<char>,
    is_regex: bool,
}

impl<'a> Literal<'a> {
    /// The offset of the first escape that was surely meant to be decoded, its text, and what to write.
    fn first_slip(&self) -> Option<(usize, &'a str, String)> {
        // A regular expression reads `\"` and `\r` as its author meant, and JSON text reads them all.
        let is_regex = self.is_regex
            || self.escapes().any(|(_, escaped)| "dDwWsS.+*?()[]".contains(escaped))
            || self.text.contains("[\\r")
            || self.text.contains("\\r?");
        let is_json = self.quote != Some('"') && self.text.contains('"');
        self.escapes().find_map(|(at, escaped)| {
            let rest = &self.text[at..];
            let (length, advice) = match escaped {
                'u' if !is_json => unicode_advice(rest)?,
                'r' if !is_json && !is_regex => (2, decoding_advice("\\r")),
                '\\' if self.is_regex
                    && self.quote.is_some()
                    && rest[2..].starts_with(['d', 'D', 'w', 'W', 's', 'S', '.']) =>
                {
                    (3, format!("in a regular expression, write one backslash: `{}`", &rest[1..3]))
                }
                _ if Some(escaped) == self.quote && !is_regex => {
                    (1 + escaped.len_utf8(), self.quote_advice(escaped))
                }
                _ => return None,
            };
            Some((at, &rest[..length], advice))
        })
    }

    /// The offset of each backslash that starts a pair, with the character after it.
    fn escapes(&self) -> impl Iterator<Item = (usize, char)> {
        let mut characters = self.text.char_indices();
        std::iter::from_fn(move || {
            let (at, _) = characters.find(|&(_, character)| character == '\\')?;
            Some((at, characters.next()?.1))
        })
    }

    fn quote_advice(&self, quote: char) -> String {
        let inner = &self.text[quote.len_utf8()..self.text.len() - quote.len_utf8()];
        let meant = inner.replace(&format!("\\{quote}"), &quote.to_string());
        match ['"', '\'', '´'].into_iter().find(|&other| !meant.contains(other)) {
            Some(other) => {
                let shown = crate::text::abbreviate(&meant, 60);
                format!("put other quotes around the string: {other}{shown}{other}")
            }
            None => "put backticks around the string, and leave out the backslash".to_owned(),
        }
    }
}

/// For text that starts with `\u`: the length of the escape, and what to write.
fn unicode_advice(text: &str) -> Option<(usize, String)> {
    // A character beyond 16 bits is written as two escapes.
    let decode = |length| {
        let escape = text.get(..length)?;
        Some((escape, serde_json::from_str::<char>(&format!("\"{escape}\"")).ok()?))
    };
    let (escape, character) = decode(6).or_else(|| decode(12))?;
    let is_visible = !character.is_whitespace() && character.escape_debug().len() == 1;
    let advice = match is_visible {
        true => format!("write the character itself: {character}"),
        false => decoding_advice(escape),
    };
    Some((escape.len(), advice))
}

fn decoding_advice(escape: &str) -> String {
    format!("for that character, write ENCODING::JSON_PARSE('\"{escape}\"')")
}
