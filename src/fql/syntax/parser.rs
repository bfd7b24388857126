//! The parser's state and its steps over tokens. The grammar is in the files beside this one.

use std::fmt::Display;

use foldhash::HashMap;

use super::lexer;
use super::syntax_error;
use super::token::{Keyword, Token, TokenKind};
use super::tree::{self, Difference, Expression, Name, Script};
use crate::fql::{Error, Result, Span, v1};
use crate::limits::{self, Halt, MAX_FILE_SIZE};
use crate::text;

/// Brackets, loops and functions inside each other.
const MAX_NESTING: usize = 2_000;
/// Operators above one operand. `a + b + ...` makes a tall tree without nesting the parser.
const MAX_HEIGHT: usize = 20_000;

pub fn parse(text: &str) -> Result<Script> {
    if text.trim_start().is_empty() {
        return Err(syntax_error("the script is empty", Span::default()));
    }
    let mut parser = start(text)?;
    parser.script().map_err(|error| parser.explain(error))
}

/// Also gives the span of each `FUNC` and `LET`, in their order.
pub fn parse_import(text: &str) -> Result<(Script, Vec<Span>)> {
    let mut parser = start(text)?;
    parser.import().map_err(|error| parser.explain(error))
}

fn start(text: &str) -> Result<Parser<'_>> {
    if text.len() > MAX_FILE_SIZE {
        return Err(Halt::Exceeded { limit: MAX_FILE_SIZE, what: "bytes in a script" }.into());
    }
    let mut differences = Vec::new();
    let tokens = lexer::tokenize(text, &mut differences)?;
    Ok(Parser {
        text,
        tokens,
        differences,
        position: 0,
        nesting: 0,
        height: 0,
        in_true_branch: false,
        ternaries: HashMap::default(),
        suspect: None,
    })
}

pub(super) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    pub position: usize,
    nesting: usize,
    /// The height of the tallest expression since the current one began.
    pub height: usize,
    /// Whether a ternary's `:` is awaited.
    pub in_true_branch: bool,
    /// Whether the `?` at a position starts a ternary. Remembering it keeps look-ahead polynomial.
    pub ternaries: HashMap<usize, bool>,
    pub differences: Vec<(Span, Difference)>,
    /// Tokens that look like version 1 but may be right, and the error to give if they are not.
    pub suspect: Option<(Span, Error)>,
}

impl<'a> Parser<'a> {
    /// The token `ahead` places on; the last is `End`, and repeats.
    #[inline]
    pub fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    #[inline]
    pub fn peek(&self) -> TokenKind {
        self.token(0).kind
    }

    pub fn peek_second(&self) -> TokenKind {
        self.token(1).kind
    }

    pub fn previous(&self) -> Token {
        self.tokens[self.position.saturating_sub(1)]
    }

    #[inline]
    pub fn advance(&mut self) -> Token {
        let token = self.token(0);
        self.position += usize::from(token.kind != TokenKind::End);
        token
    }

    #[inline]
    pub fn at(&self, kind: impl Into<TokenKind>) -> bool {
        self.peek() == kind.into()
    }

    pub fn eat(&mut self, kind: impl Into<TokenKind>) -> bool {
        let found = self.at(kind);
        self.position += usize::from(found);
        found
    }

    /// Whether `keyword` starts a clause here, and not an assignment to a variable of that name.
    pub fn at_clause(&self, keyword: Keyword) -> bool {
        self.at(keyword) && !self.at_target()
    }

    /// Whether the word that is next seems to start the target of an assignment.
    pub fn at_target(&self) -> bool {
        let next = self.token(1);
        let touches = next.span.start == self.token(0).span.end;
        match next.kind {
            TokenKind::Dot | TokenKind::QuestionDot => touches,
            TokenKind::OpenBracket if touches => {
                self.after_bracketed_value(1).is_some_and(|after| {
                    after.is_assignment()
                        || matches!(after, TokenKind::Dot | TokenKind::OpenBracket)
                })
            }
            other => other.is_assignment(),
        }
    }

    pub fn eat_clause(&mut self, keyword: Keyword) -> bool {
        self.at_clause(keyword) && self.eat(keyword)
    }

    /// The expression after `keyword`, if that clause is here.
    pub fn clause(&mut self, keyword: Keyword) -> Result<Option<Expression>> {
        self.eat_clause(keyword).then(|| self.expression()).transpose()
    }

    pub fn expect(&mut self, kind: impl Into<TokenKind>, expected: &str) -> Result<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected(expected)) }
    }

    /// Ends the bracketed `what` that starts at `open`.
    pub fn close(&mut self, kind: TokenKind, what: &str, open: Span) -> Result<()> {
        if self.eat(kind) {
            return Ok(());
        }
        let span = if self.at(TokenKind::End) { open } else { self.token(0).span };
        let closer = match kind {
            TokenKind::CloseParenthesis => ')',
            TokenKind::CloseBracket => ']',
            _ => '}',
        };
        Err(syntax_error(
            format_args!("expected '{closer}' to close this {what}, found {}", self.found()),
            span,
        ))
    }

    pub fn expected(&self, expected: impl Display) -> Error {
        self.error(format_args!("expected {expected}, found {}", self.found()))
    }

    /// An error at the next token, or just after the last one.
    pub fn error(&self, message: impl Display) -> Error {
        let end = self.previous().span.end;
        let span =
            if self.at(TokenKind::End) { Span { start: end, end } } else { self.token(0).span };
        syntax_error(message, span)
    }

    fn explain(&mut self, error: Error) -> Error {
        let is_at =
            |span: &Span| error.span.is_some_and(|at| (span.start..span.end).contains(&at.start));
        self.suspect.take().filter(|(span, _)| is_at(span)).map_or(error, |(_, better)| better)
    }

    pub fn found(&self) -> String {
        match self.token(0) {
            Token { kind: TokenKind::End, .. } => "the end of the script".to_owned(),
            token => format!("'{}'", text::abbreviate(self.text(token), 30)),
        }
    }

    pub fn text(&self, token: Token) -> &'a str {
        &self.text[std::ops::Range::from(token.span)]
    }

    /// From `start` to the end of the last token read.
    pub fn span_from(&self, start: Span) -> Span {
        start.to(self.previous().span)
    }

    pub fn node(&self, kind: tree::ExpressionKind, start: Span) -> Expression {
        Expression { kind, span: self.span_from(start) }
    }

    pub fn name(&mut self, expected: &str) -> Result<Name> {
        if !self.peek().is_name() {
            let error = self.expected(expected);
            return Err(if self.peek().is_word() {
                let advice = v1::reserved_word(self.text(self.token(0)));
                v1::explain(error.note("that word is reserved"), advice)
            } else {
                error
            });
        }
        let token = self.advance();
        Ok(Name::new(self.text(token), token.span))
    }

    /// Items between the bracket that is next and `close`, with commas between and one allowed after.
    pub fn list<T>(
        &mut self,
        close: TokenKind,
        what: &str,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let open = self.advance().span;
        let mut items = Vec::new();
        while !self.at(close) && !self.at(TokenKind::End) {
            items.push(item(self)?);
            if !self.eat(TokenKind::Comma) {
                if !self.at(close) && self.at_expression() {
                    return Err(self.expected(format_args!("',' between the items of this {what}")));
                }
                break;
            }
        }
        self.close(close, what, open)?;
        Ok(items)
    }

    /// What follows the brackets that open `ahead` tokens on, unless they are empty or hold a list.
    pub fn after_bracketed_value(&self, ahead: usize) -> Option<TokenKind> {
        let mut depth = 0;
        for (index, token) in self.tokens[self.position + ahead..].iter().enumerate() {
            match token.kind {
                TokenKind::OpenParenthesis
                | TokenKind::OpenBracket
                | TokenKind::OpenBrace
                | TokenKind::TemplateOpen => depth += 1,
                TokenKind::CloseParenthesis | TokenKind::CloseBracket | TokenKind::CloseBrace
                    if depth == 1 =>
                {
                    return (index > 1).then(|| self.token(ahead + index + 1).kind);
                }
                TokenKind::CloseParenthesis | TokenKind::CloseBracket | TokenKind::CloseBrace => {
                    depth -= 1
                }
                // The commas of a loop's clauses make no list.
                TokenKind::Comma
                    if depth == 1 && self.token(ahead + 1).kind != Keyword::For.into() =>
                {
                    return None;
                }
                _ => {}
            }
        }
        None
    }

    /// One or more items with commas between.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(TokenKind::Comma) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Every recursion of the grammar passes through here.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        limits::descend()?;
        if self.nesting == MAX_NESTING {
            return Err(self.past_limit(MAX_NESTING, "levels of nesting"));
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    /// Counts one more node above the expression so far.
    pub fn grow(&mut self) -> Result<()> {
        self.height += 1;
        if self.height > MAX_HEIGHT {
            return Err(self.past_limit(MAX_HEIGHT, "operators in one chain"));
        }
        Ok(())
    }

    fn past_limit(&self, limit: usize, what: &'static str) -> Error {
        Error::from(Halt::Exceeded { limit, what }).at(self.token(0).span)
    }

    pub fn differs(&mut self, span: Span, difference: Difference) {
        self.differences.push((span, difference));
    }
}
