//! Splits a script into tokens.

use super::syntax_error;
use super::token::{Keyword, Token, TokenKind};
use super::tree::Difference;
use crate::fql::{Error, Result, Span};
use crate::limits;

/// A backtick string is lexed in pieces; an acute accent is one of the plain quotes.
const ACUTE: &str = "´";

pub fn tokenize(text: &str, differences: &mut Vec<(Span, Difference)>) -> Result<Vec<Token>> {
    let mut lexer = Lexer::new(text);
    lexer.read_all(differences)?;
    Ok(lexer.tokens)
}

/// The comments that reach to the end of their line, up to the first thing that is no token.
pub fn line_comments(text: &str) -> Vec<Span> {
    let mut lexer = Lexer::new(text);
    let _ = lexer.read_all(&mut Vec::new());
    lexer.line_comments
}

struct Lexer<'a> {
    text: &'a str,
    position: usize,
    tokens: Vec<Token>,
    starts_line: bool,
    /// For each open brace: where its template starts, if it is a `${`.
    braces: Vec<Option<usize>>,
    line_comments: Vec<Span>,
}

impl<'a> Lexer<'a> {
    fn new(text: &'a str) -> Self {
        let tokens = Vec::with_capacity(text.len().min(4096) / 3 + 1);
        Self {
            text,
            position: 0,
            tokens,
            starts_line: true,
            braces: Vec::new(),
            line_comments: Vec::new(),
        }
    }

    fn read_all(&mut self, differences: &mut Vec<(Span, Difference)>) -> Result<()> {
        loop {
            self.skip_blanks(differences)?;
            let start = self.position;
            let kind = self.next_kind().map_err(|error| self.runaway_string().unwrap_or(error))?;
            self.push(kind, start);
            match kind {
                TokenKind::End => return Ok(()),
                TokenKind::Backtick => self.template_text(start)?,
                TokenKind::OpenBrace => self.braces.push(None),
                TokenKind::CloseBrace => {
                    if let Some(Some(template_start)) = self.braces.pop() {
                        self.template_text(template_start)?;
                    }
                }
                _ => limits::check()?,
            }
        }
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        &self.text.as_bytes()[self.position..]
    }

    #[inline]
    fn span_from(&self, start: usize) -> Span {
        Span { start: start as u32, end: self.position as u32 }
    }

    #[inline]
    fn push(&mut self, kind: TokenKind, start: usize) {
        let starts_line = std::mem::take(&mut self.starts_line);
        self.tokens.push(Token { kind, span: self.span_from(start), starts_line });
    }

    fn skip_while(&mut self, accept: impl Fn(u8) -> bool) {
        self.position += self.rest().iter().take_while(|&&byte| accept(byte)).count();
    }

    fn skip_line_comment(&mut self) {
        let start = self.position;
        self.skip_while(|byte| byte != b'\n' && byte != b'\r');
        self.line_comments.push(self.span_from(start));
    }

    fn skip_blanks(&mut self, differences: &mut Vec<(Span, Difference)>) -> Result<()> {
        loop {
            let start = self.position;
            match self.rest() {
                [b'\n' | b'\r', ..] => {
                    self.starts_line = true;
                    self.position += 1;
                }
                [b' ' | b'\t' | 0x0b | 0x0c, ..] => self.position += 1,
                // A no-break space, which arrives with text copied from a web page.
                [0xc2, 0xa0, ..] => self.position += 2,
                [b'/', b'/', ..] => self.skip_line_comment(),
                [b'-', b'-'] | [b'-', b'-', b' ' | b'\t' | b'\r' | b'\n', ..]
                    if self.starts_line =>
                {
                    self.skip_line_comment();
                    differences.push((self.span_from(start), Difference::DashComment));
                }
                [b'/', b'*', comment @ ..] => {
                    let length = memchr::memmem::find(comment, b"*/");
                    let length = length.ok_or_else(|| unclosed("comment", start, "/*".len()))?;
                    self.starts_line |= comment[..length].contains(&b'\n');
                    self.position += length + 4;
                }
                _ => return Ok(()),
            }
        }
    }

    fn next_kind(&mut self) -> Result<TokenKind> {
        let (kind, length) = match self.rest() {
            [] => (TokenKind::End, 0),
            [b'a'..=b'z' | b'A'..=b'Z', ..] => return Ok(self.word()),
            [b'0'..=b'9', ..] => return self.number(),
            [b'"', ..] => return self.string("\""),
            [b'\'', ..] => return self.string("'"),
            rest if rest.starts_with(ACUTE.as_bytes()) => return self.string(ACUTE),
            [b'@', b'a'..=b'z' | b'A'..=b'Z', ..] => {
                self.position += 1;
                self.skip_while(is_word_byte);
                (TokenKind::Parameter, 0)
            }
            [b'_', next, ..] if is_word_byte(*next) => {
                let start = self.position;
                self.skip_while(is_word_byte);
                let message = "a name must start with a letter";
                return Err(syntax_error(message, self.span_from(start)));
            }
            rest => punctuation(rest).ok_or_else(|| self.unexpected_character())?,
        };
        self.position += length;
        Ok(kind)
    }

    /// A missing quote shows only later, once a string has run on to the next one's opening quote.
    fn runaway_string(&self) -> Option<Error> {
        let runs_on = |token: &&Token| {
            let (string, after) = self.text[token.span.start as usize..]
                .split_at((token.span.end - token.span.start) as usize);
            string.contains('\n')
                && after.starts_with(|next: char| !next.is_whitespace() && !",)]}+:".contains(next))
        };
        let start = self
            .tokens
            .iter()
            .filter(|token| token.kind == TokenKind::String)
            .find(runs_on)?
            .span
            .start as usize;
        Some(unclosed("string", start, self.text[start..].chars().next()?.len_utf8()))
    }

    fn unexpected_character(&self) -> Error {
        let character = self.text[self.position..].chars().next().unwrap_or_default();
        let start = self.position as u32;
        let span = Span { start, end: start + character.len_utf8() as u32 };
        syntax_error(format_args!("unexpected character {character:?}"), span)
    }

    fn word(&mut self) -> TokenKind {
        let start = self.position;
        self.skip_while(is_word_byte);
        if self.rest().starts_with(b"::") {
            self.position += 2;
            return TokenKind::Namespace;
        }
        Keyword::from_word(&self.text[start..self.position])
            .map_or(TokenKind::Name, TokenKind::Keyword)
    }

    fn number(&mut self) -> Result<TokenKind> {
        let start = self.position;
        let mut kind = TokenKind::Int;
        self.skip_while(|byte| byte.is_ascii_digit());
        if let [b'.', b'0'..=b'9', ..] = self.rest() {
            kind = TokenKind::Float;
            self.position += 1;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        if let [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] =
            self.rest()
        {
            kind = TokenKind::Float;
            self.position += 2;
            self.skip_while(|byte| byte.is_ascii_digit());
        }
        let unit_start = self.position;
        self.skip_while(is_word_byte);
        let unit = &self.text[unit_start..self.position];
        if unit.is_empty() {
            Ok(kind)
        } else if ["ms", "s", "m", "h", "d"].iter().any(|known| known.eq_ignore_ascii_case(unit)) {
            Ok(TokenKind::Duration)
        } else {
            let message = format_args!("'{unit}' cannot follow a number");
            Err(syntax_error(message, self.span_from(start))
                .note("a duration is one number and one of ms, s, m, h, d"))
        }
    }

    fn string(&mut self, quote: &str) -> Result<TokenKind> {
        let (start, quote) = (self.position, quote.as_bytes());
        self.position += quote.len();
        loop {
            let after_quote = self.rest().strip_prefix(quote);
            match (after_quote, self.rest()) {
                // A doubled quote does not end the string.
                (Some(after), _) if after.starts_with(quote) => self.position += 2 * quote.len(),
                (Some(_), _) => {
                    self.position += quote.len();
                    return Ok(TokenKind::String);
                }
                (None, []) => return Err(unclosed("string", start, quote.len())),
                (None, [b'\\', _, ..]) => self.position += 2,
                (None, _) => self.position += 1,
            }
        }
    }

    /// The text up to the template's end or its next `${`, and that token too.
    fn template_text(&mut self, template_start: usize) -> Result<()> {
        let start = self.position;
        let (kind, length) = loop {
            match self.rest() {
                [] => return Err(unclosed("string", template_start, 1)),
                [b'`', ..] => break (TokenKind::Backtick, 1),
                [b'$', b'{', ..] => {
                    self.braces.push(Some(template_start));
                    break (TokenKind::TemplateOpen, 2);
                }
                [b'\\', _, ..] => self.position += 2,
                _ => self.position += 1,
            }
        };
        self.push(TokenKind::TemplateText, start);
        self.position += length;
        self.push(kind, self.position - length);
        Ok(())
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn unclosed(what: &str, start: usize, opener_length: usize) -> Error {
    syntax_error(
        format_args!("this {what} is never closed"),
        Span { start: start as u32, end: (start + opener_length) as u32 },
    )
}

fn punctuation(rest: &[u8]) -> Option<(TokenKind, usize)> {
    Some(match rest {
        [b'.', b'.', b'.', ..] => (TokenKind::Ellipsis, 3),
        [b'.', b'.', ..] => (TokenKind::DotDot, 2),
        [b'?', b'?', ..] => (TokenKind::Coalesce, 2),
        [b'?', b'.', ..] => (TokenKind::QuestionDot, 2),
        [b'=', b'>', ..] => (TokenKind::Arrow, 2),
        [b'=', b'=', ..] => (TokenKind::Equal, 2),
        [b'=', b'~', ..] => (TokenKind::Matches, 2),
        [b'!', b'=', ..] => (TokenKind::NotEqual, 2),
        [b'!', b'~', ..] => (TokenKind::NotMatches, 2),
        [b'<', b'-', ..] => (TokenKind::Send, 2),
        [b'<', b'=', ..] => (TokenKind::LessOrEqual, 2),
        [b'>', b'=', ..] => (TokenKind::GreaterOrEqual, 2),
        [b'+', b'=', ..] => (TokenKind::PlusAssign, 2),
        [b'-', b'=', ..] => (TokenKind::MinusAssign, 2),
        [b'*', b'=', ..] => (TokenKind::StarAssign, 2),
        [b'/', b'=', ..] => (TokenKind::SlashAssign, 2),
        [b'&', b'&', ..] => (TokenKind::AndSign, 2),
        [b'|', b'|', ..] => (TokenKind::OrSign, 2),
        _ => (single_character(*rest.first()?)?, 1),
    })
}

fn single_character(byte: u8) -> Option<TokenKind> {
    Some(match byte {
        b'(' => TokenKind::OpenParenthesis,
        b')' => TokenKind::CloseParenthesis,
        b'[' => TokenKind::OpenBracket,
        b']' => TokenKind::CloseBracket,
        b'{' => TokenKind::OpenBrace,
        b'}' => TokenKind::CloseBrace,
        b'`' => TokenKind::Backtick,
        b',' => TokenKind::Comma,
        b':' => TokenKind::Colon,
        b'.' => TokenKind::Dot,
        b'?' => TokenKind::Question,
        b'~' => TokenKind::Tilde,
        b'_' => TokenKind::Underscore,
        b'=' => TokenKind::Assign,
        b'+' => TokenKind::Plus,
        b'-' => TokenKind::Minus,
        b'*' => TokenKind::Star,
        b'/' => TokenKind::Slash,
        b'%' => TokenKind::Percent,
        b'<' => TokenKind::Less,
        b'>' => TokenKind::Greater,
        b'!' => TokenKind::NotSign,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::*;

    #[test]
    fn what_is_unclosed_is_marked_by_its_whole_opener() {
        for opener in ["\"", "`", ACUTE, "/*"] {
            let text = format!("RETURN {opener}é");
            let span = tokenize(&text, &mut Vec::new()).unwrap_err().span.unwrap();
            assert_eq!(text.get(Range::from(span)), Some(opener));
        }
    }
}
