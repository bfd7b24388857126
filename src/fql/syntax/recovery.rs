//! `?`, `ON ERROR` and `ON TIMEOUT`.

use super::expressions::Level;
use super::parser::Parser;
use super::syntax_error;
use super::token::{Keyword, TokenKind};
use super::tree::{self, Backoff, Expression, Fallback, Recovery};
use crate::fql::{Error, ErrorKind, Result, Span};
use crate::limits::Halt;

impl Parser<'_> {
    /// A `?` after a call or a group, unless it starts a ternary.
    pub fn suppression(&mut self, operand: Expression, start: Span) -> Result<Expression> {
        if !self.at(TokenKind::Question) || self.at_ternary()? {
            return Ok(operand);
        }
        self.advance();
        Ok(self.node(
            tree::ExpressionKind::Recover(Box::new(operand), Box::new(Recovery::Suppress)),
            start,
        ))
    }

    /// Tries the ternary reading of the next `?`, and comes back.
    fn at_ternary(&mut self) -> Result<bool> {
        let (position, height, differences) = (self.position, self.height, self.differences.len());
        if let Some(&known) = self.ternaries.get(&position) {
            return Ok(known);
        }
        let question = self.advance().span;
        let is_ternary = if self.at(TokenKind::Colon) {
            // In `c ? f()? : x` the colon is the outer ternary's.
            !self.in_true_branch || self.token(0).span.start == question.end
        } else {
            match self.at_expression().then(|| self.true_branch()) {
                Some(Ok(_)) => self.at(TokenKind::Colon),
                Some(Err(error)) if is_stop(&error) => return Err(error),
                _ => false,
            }
        };
        (self.position, self.height) = (position, height);
        self.differences.truncate(differences);
        self.ternaries.insert(position, is_ternary);
        Ok(is_ternary)
    }

    /// Any `ON ERROR` and `ON TIMEOUT` after `operand`.
    pub fn recovery(&mut self, mut operand: Expression, start: Span) -> Result<Expression> {
        let mut on_error = None;
        while self.at_clause(Keyword::On) {
            let on = self.advance().span;
            if self.eat(Keyword::Error) {
                if on_error.replace(self.error_handler()?).is_some() {
                    return Err(syntax_error("this value has an ON ERROR already", on));
                }
            } else {
                self.expect(Keyword::Timeout, "ON ERROR or ON TIMEOUT")?;
                let fallback = self.fallback("what to do on a timeout: FAIL or `RETURN value`")?;
                let wait = match &mut operand.kind {
                    tree::ExpressionKind::Wait(wait) if wait.timeout.is_some() => wait,
                    _ => {
                        return Err(syntax_error(
                            "ON TIMEOUT can only follow a WAITFOR that has a TIMEOUT",
                            on,
                        ));
                    }
                };
                if wait.on_timeout.replace(fallback).is_some() {
                    return Err(syntax_error("this WAITFOR has an ON TIMEOUT already", on));
                }
            }
        }
        Ok(match on_error {
            Some(handler) => self
                .node(tree::ExpressionKind::Recover(Box::new(operand), Box::new(handler)), start),
            None => operand,
        })
    }

    fn error_handler(&mut self) -> Result<Recovery> {
        let (mut retries, mut delay, mut backoff) = (0, None, Backoff::default());
        if !self.eat(Keyword::Retry) {
            let fallback =
                self.fallback("what to do on an error: FAIL, `RETURN value` or `RETRY count`")?;
            if matches!(fallback, Fallback::Fail) && self.at_final_action() {
                return Err(
                    self.error("an OR says what to do after a RETRY, and there is none here")
                );
            }
            return Ok(Recovery::Handle { retries, delay, backoff, fallback });
        }
        retries =
            self.text(self.token(0)).parse().map_err(|_| self.expected("the number of retries"))?;
        self.advance();
        if self.eat_clause(Keyword::Delay) {
            delay = Some(self.above(Level::Not)?);
        }
        if self.eat_clause(Keyword::Backoff) {
            if delay.is_none() {
                return Err(syntax_error(
                    "BACKOFF lengthens a delay, so put a DELAY before it",
                    self.previous().span,
                ));
            }
            backoff = self.backoff()?;
        }
        let fallback = if self.eat(Keyword::Or) {
            self.fallback("what to do when the retries run out: FAIL or `RETURN value`")?
        } else {
            Fallback::Fail
        };
        if self.at_final_action() {
            return Err(self.error("this RETRY has an OR already"));
        }
        Ok(Recovery::Handle { retries, delay, backoff, fallback })
    }

    fn at_final_action(&self) -> bool {
        self.at(Keyword::Or)
            && matches!(self.peek_second(), TokenKind::Keyword(Keyword::Return | Keyword::Fail))
    }

    fn fallback(&mut self, expected: &str) -> Result<Fallback> {
        if self.eat(Keyword::Fail) {
            return Ok(Fallback::Fail);
        }
        self.expect(Keyword::Return, expected)?;
        self.expression().map(Fallback::Return)
    }

    pub fn backoff(&mut self) -> Result<Backoff> {
        let name = self.text(self.token(0)).trim_matches(['"', '\'']);
        let backoff = match name.to_ascii_uppercase().as_str() {
            "NONE" | "CONSTANT" => Backoff::Constant,
            "LINEAR" => Backoff::Linear,
            "EXPONENTIAL" => Backoff::Exponential,
            _ => {
                return Err(self.expected("NONE, CONSTANT, LINEAR or EXPONENTIAL"));
            }
        };
        self.advance();
        Ok(backoff)
    }
}

/// Whether the attempt itself is over. A limit on nesting may be met by looking ahead alone.
fn is_stop(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Limit(halt) if !matches!(halt, Halt::Exceeded { .. }))
}
