//! Literals: numbers, strings, templates, arrays and objects.

use super::parser::Parser;
use super::token::{Keyword, TokenKind};
use super::tree::{self, Difference, Entry, Expression, Item};
use crate::duration;
use crate::fql::{Result, Text, Value};

impl Parser<'_> {
    /// A literal or a parameter.
    pub fn literal(&mut self) -> Result<tree::ExpressionKind> {
        let text = self.text(self.token(0));
        let out_of_range = |what| self.error(format_args!("this {what} is out of range"));
        let value = match self.peek() {
            TokenKind::Backtick => return self.template(),
            TokenKind::OpenBracket => {
                return self
                    .list(TokenKind::CloseBracket, "array", Self::item)
                    .map(tree::ExpressionKind::Array);
            }
            TokenKind::OpenBrace => {
                return self
                    .list(TokenKind::CloseBrace, "object", Self::entry)
                    .map(tree::ExpressionKind::object);
            }
            TokenKind::Parameter => return self.parameter(&text[1..]),
            TokenKind::Keyword(Keyword::True) => Value::Bool(true),
            TokenKind::Keyword(Keyword::False) => Value::Bool(false),
            TokenKind::Keyword(Keyword::None | Keyword::Null) => Value::None,
            TokenKind::Int => Value::Int(text.parse().map_err(|_| {
                out_of_range("Int")
                    .note("an integer beyond 64 bits can be read with JSON_PARSE(\"..\")")
            })?),
            TokenKind::Float => {
                let finite = text.parse().ok().filter(|value: &f64| value.is_finite());
                Value::Float(finite.ok_or_else(|| out_of_range("Float"))?)
            }
            TokenKind::Duration => Value::Duration(
                duration::parse_nanoseconds(text).map_err(|_| out_of_range("Duration"))?,
            ),
            TokenKind::String => {
                let quote = text.chars().next().map_or(0, char::len_utf8);
                unescape(&text[quote..text.len() - quote], "").into()
            }
            _ => return Err(self.expected("a value")),
        };
        self.advance();
        Ok(tree::ExpressionKind::Constant(value))
    }

    fn parameter(&mut self, name: &str) -> Result<tree::ExpressionKind> {
        if Keyword::from_word(name).is_some_and(Keyword::is_reserved) {
            let error =
                self.error(format_args!("'{name}' is reserved, and cannot name a parameter"));
            return Err(crate::fql::v1::explain(error, crate::fql::v1::reserved_word(name)));
        }
        self.advance();
        Ok(tree::ExpressionKind::Parameter(name.into(), 0))
    }

    fn template(&mut self) -> Result<tree::ExpressionKind> {
        self.advance();
        let mut parts = Vec::new();
        loop {
            let piece = self.advance();
            let text = unescape(self.text(piece), "\\$`");
            let open = self.advance();
            if open.kind == TokenKind::Backtick && parts.is_empty() {
                return Ok(tree::ExpressionKind::Constant(text.into()));
            }
            if !text.is_empty() {
                parts.push(Expression {
                    kind: tree::ExpressionKind::Constant(text.into()),
                    span: piece.span,
                });
            }
            if open.kind == TokenKind::Backtick {
                return Ok(tree::ExpressionKind::Template(parts));
            }
            parts.push(self.expression()?);
            self.close(TokenKind::CloseBrace, "part of a template", open.span)?;
        }
    }

    fn item(&mut self) -> Result<Item> {
        Ok(Item { spread: self.eat(TokenKind::Ellipsis), value: self.expression()? })
    }

    fn entry(&mut self) -> Result<Entry> {
        if self.eat(TokenKind::Ellipsis) {
            return Ok(Entry { key: None, value: self.expression()? });
        }
        if self.peek().is_name() && self.peek_second() != TokenKind::Colon {
            return self.name("a key").map(Entry::shorthand);
        }
        let key = if self.at(TokenKind::OpenBracket) {
            self.computed_key()?
        } else {
            self.property_name()?
        };
        self.expect(TokenKind::Colon, "':' after the key")?;
        Ok(Entry { key: Some(key), value: self.expression()? })
    }

    /// `[key]`.
    pub fn computed_key(&mut self) -> Result<Expression> {
        let open = self.advance().span;
        let key = self.expression()?;
        self.close(TokenKind::CloseBracket, "key", open)?;
        Ok(key)
    }

    /// A word, a string or a parameter.
    pub fn property_name(&mut self) -> Result<Expression> {
        let token = self.token(0);
        let kind = match token.kind {
            TokenKind::String | TokenKind::Backtick => self.literal()?,
            TokenKind::Parameter => {
                self.differs(token.span, Difference::ParameterAsKey);
                self.literal()?
            }
            word if word.is_word() => {
                self.advance();
                tree::ExpressionKind::Constant(self.text(token).into())
            }
            _ => return Err(self.expected("a key")),
        };
        Ok(self.node(kind, token.span))
    }
}

/// Decodes `\n`, `\t`, and a backslash before one of `literal`. Other pairs stay as they are typed,
/// so that `"\d+"` is a working regex. A line break is `\n` however the file was saved.
fn unescape(raw: &str, literal: &str) -> Text {
    if memchr::memchr2(b'\\', b'\r', raw.as_bytes()).is_none() {
        return raw.into();
    }
    let mut text = Text::with_capacity(raw.len());
    let unified = raw.replace("\r\n", "\n");
    let mut characters = unified.chars();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            None => text.push(character),
            Some('n') => text.push('\n'),
            Some('t') => text.push('\t'),
            Some(escaped) if literal.contains(escaped) => text.push(escaped),
            Some(other) => text.extend(['\\', other]),
        }
    }
    text
}
