//! Globs. Those with more than stars become regular expressions, so none takes exponential time.

use std::iter::Peekable;
use std::str::Chars;

use super::InvalidPattern;
use super::Regex;
use super::syntax::{check_length, push_literal};
use crate::limits::Halt;

const UNCLOSED_CLASS: &str = "a `[` is not closed";

/// A pattern for a whole string.
#[derive(Debug)]
pub struct Glob(Matcher);

#[derive(Debug)]
enum Matcher {
    /// A pattern whose only wildcard is `*`.
    Stars(Box<str>),
    Regex(Box<Regex>),
}

impl Glob {
    /// As `LIKE` reads it: `* ? [a-c] [!def] {a,b}` and `\` escapes, where `*` crosses `/`.
    pub fn new(pattern: &str) -> Result<Self, InvalidPattern> {
        if !pattern.contains(['?', '[', '{', '\\']) {
            return Ok(Self(Matcher::Stars(pattern.into())));
        }
        check_length(pattern)?;
        let (mut rest, mut out, mut open_braces) = (pattern.chars().peekable(), String::new(), 0);
        while let Some(character) = rest.next() {
            match character {
                '*' => out.push_str(".*"),
                '?' => out.push('.'),
                '[' => class(&mut rest, &mut out)?,
                '{' => {
                    open_braces += 1;
                    out.push_str("(?:");
                }
                ',' if open_braces > 0 => out.push('|'),
                '}' if open_braces > 0 => {
                    open_braces -= 1;
                    out.push(')');
                }
                _ => push_literal(&mut out, unescaped(character, &mut rest)?),
            }
        }
        if open_braces > 0 {
            return Err("a `{` is not closed".into());
        }
        Self::from_expression(&out)
    }

    /// As `PATH::MATCH` reads it: `* ? [a-cx] [^d]` and `\` escapes, where `*` and `?` stop at `/`.
    pub fn for_paths(pattern: &str) -> Result<Self, InvalidPattern> {
        check_length(pattern)?;
        let (mut rest, mut out) = (pattern.chars().peekable(), String::new());
        while let Some(character) = rest.next() {
            match character {
                '*' => out.push_str("[^/]*"),
                '?' => out.push_str("[^/]"),
                '[' => path_class(&mut rest, &mut out)?,
                _ => push_literal(&mut out, unescaped(character, &mut rest)?),
            }
        }
        Self::from_expression(&out)
    }

    fn from_expression(expression: &str) -> Result<Self, InvalidPattern> {
        let regex = Regex::from_translated(&format!(r"(?s)\A{expression}\z"))?;
        Ok(Self(Matcher::Regex(Box::new(regex))))
    }

    /// For use outside a test; a script's match is [`Self::try_matches`].
    pub fn matches(&self, text: &str) -> bool {
        match &self.0 {
            Matcher::Stars(pattern) => match_stars(pattern, text).is_some(),
            Matcher::Regex(regex) => regex.is_match(text),
        }
    }

    /// [`Self::matches`] that stops at the test's deadline.
    pub fn try_matches(&self, text: &str) -> Result<bool, Halt> {
        match &self.0 {
            Matcher::Stars(_) => Ok(self.matches(text)),
            Matcher::Regex(regex) => regex.try_is_match(text),
        }
    }

    pub(super) fn size(&self) -> usize {
        match &self.0 {
            Matcher::Stars(pattern) => pattern.len(),
            Matcher::Regex(regex) => regex.size(),
        }
    }
}

/// `Some` if the whole of `text` matches `pattern`, whose only wildcard is `*`.
pub fn match_stars(pattern: &str, text: &str) -> Option<()> {
    let mut pieces = pattern.split('*');
    let rest = text.strip_prefix(pieces.next()?)?;
    let Some(last) = pieces.next_back() else { return rest.is_empty().then_some(()) };
    // The earliest place for each piece between stars is never a worse choice than a later one.
    pieces.try_fold(rest.strip_suffix(last)?, |rest, piece| Some(rest.split_once(piece)?.1))?;
    Some(())
}

fn unescaped(character: char, rest: &mut Peekable<Chars<'_>>) -> Result<char, &'static str> {
    if character == '\\' {
        rest.next().ok_or("the pattern ends in a backslash")
    } else {
        Ok(character)
    }
}

/// One range or a list, never both: in `[xa-c]` the hyphen is a member.
fn class(rest: &mut Peekable<Chars<'_>>, out: &mut String) -> Result<(), &'static str> {
    out.push_str(if rest.next_if_eq(&'!').is_some() { "[^" } else { "[" });
    let mut next = rest.next().ok_or(UNCLOSED_CLASS)?;
    if next == ']' {
        return Err("a class is empty");
    }
    if next != '\\' && rest.next_if_eq(&'-').is_some() {
        let (Some(last), Some(']')) = (rest.next(), rest.next()) else {
            return Err("a class is one range, as in `[a-c]`, or a list, as in `[abc]`");
        };
        push_range(out, next, last);
    } else {
        while next != ']' {
            push_literal(out, unescaped(next, rest)?);
            next = rest.next().ok_or(UNCLOSED_CLASS)?;
        }
    }
    out.push(']');
    Ok(())
}

fn path_class(rest: &mut Peekable<Chars<'_>>, out: &mut String) -> Result<(), &'static str> {
    let member = |rest: &mut Peekable<Chars<'_>>| match rest.next().ok_or(UNCLOSED_CLASS)? {
        '-' | ']' => Err("a `-` or `]` in a class needs a backslash"),
        character => unescaped(character, rest),
    };
    out.push_str(if rest.next_if_eq(&'^').is_some() { "[^" } else { "[" });
    loop {
        let first = member(rest)?;
        let last = if rest.next_if_eq(&'-').is_some() { member(rest)? } else { first };
        // A backward range is allowed, and holds nothing.
        if first <= last {
            push_range(out, first, last)
        } else {
            out.push_str("[a&&b]")
        }
        if rest.next_if_eq(&']').is_some() {
            out.push(']');
            return Ok(());
        }
    }
}

fn push_range(out: &mut String, first: char, last: char) {
    push_literal(out, first);
    out.push('-');
    push_literal(out, last);
}

#[cfg(test)]
mod tests {
    use super::*;

    const PIECES: [&str; 9] = ["a", "é", "/", "*", "*", "?", "[!a]", "{a,/é}", r"\*"];

    /// Tries every way to match, straight from the meaning of each piece.
    fn by_definition(pieces: &[&str], text: &str) -> bool {
        let Some((&piece, later)) = pieces.split_first() else { return text.is_empty() };
        (0..=text.len()).filter_map(|cut| text.split_at_checked(cut)).any(|(head, tail)| {
            let fits = match piece {
                "*" => true,
                "?" => head.chars().count() == 1,
                "[!a]" => head.chars().count() == 1 && head != "a",
                "{a,/é}" => head == "a" || head == "/é",
                _ => head == piece.trim_start_matches('\\'),
            };
            fits && by_definition(later, tail)
        })
    }

    #[test]
    fn globs_agree_with_their_definition() {
        let (mut random, mut matched) = (fastrand::Rng::with_seed(5), 0);
        for _ in 0..3000 {
            let pieces: Vec<_> =
                (0..random.u8(..5)).filter_map(|_| random.choice(PIECES)).collect();
            let characters = ['a', 'a', 'é', '/', '*', '\n'];
            let text: String =
                (0..random.u8(..5)).filter_map(|_| random.choice(characters)).collect();
            let actual = Glob::new(&pieces.concat()).unwrap().matches(&text);
            assert_eq!(actual, by_definition(&pieces, &text), "{pieces:?} on {text:?}");
            matched += usize::from(actual);
        }
        assert!(matched > 200);
    }

    #[test]
    fn many_wildcards_and_alternatives_finish() {
        let text = "a".repeat(500);
        for piece in ["*a", "*?", "{a,a*}"] {
            assert!(!Glob::new(&format!("{}b", piece.repeat(60))).unwrap().matches(&text));
        }
    }
}
