//! What follows a value: `.name`, `[index]`, and the array operators.

use super::expressions::Level;
use super::parser::Parser;
use super::token::{Keyword, TokenKind};
use super::tree::{
    self, Access, Amount, Expansion, Expression, Member, Name, Quantifier, Step, StepKind, Test,
};
use crate::fql::value::KeyCache;
use crate::fql::{Result, Span, Value};

impl Parser<'_> {
    pub fn path(&mut self, source: Expression, start: Span) -> Result<Expression> {
        let steps = self.steps(start, false)?;
        Ok(if steps.is_empty() {
            source
        } else {
            self.node(tree::ExpressionKind::Path(Box::new(source), steps), start)
        })
    }

    /// The steps that apply to each item of an expansion stop at a flattening, which applies to
    /// the whole result, as does any array operator straight after the expansion.
    fn steps(&mut self, mut start: Span, of_item: bool) -> Result<Vec<Step>> {
        let (mut steps, mut access) = (Vec::new(), Access::Plain);
        loop {
            let bracket = usize::from(self.at(TokenKind::QuestionDot));
            let operator = (self.token(bracket).kind == TokenKind::OpenBracket)
                .then(|| self.token(bracket + 1).kind);
            let flattens = operator == Some(TokenKind::Star)
                && self.token(bracket + 2).kind == TokenKind::Star;
            if of_item
                && (flattens
                    || (steps.is_empty()
                        && matches!(operator, Some(TokenKind::Star | TokenKind::Question))))
            {
                return Ok(steps);
            }
            let is_dot = self.at(TokenKind::Dot) || self.at(TokenKind::QuestionDot);
            if !is_dot && (operator.is_none() || self.at_array_statement()) {
                return Ok(steps);
            }
            // An excerpt shows a span's first line, which should be that of the failing step.
            if self.token(0).starts_line {
                start = self.token(0).span;
            }
            access = match access {
                _ if self.at(TokenKind::QuestionDot) => Access::Optional,
                Access::Plain => Access::Plain,
                _ => Access::AfterOptional,
            };
            self.position += usize::from(is_dot);
            let kind = match operator {
                None => member(self.property_name()?, access),
                Some(TokenKind::Star) => self.expansion(start)?,
                Some(TokenKind::Question) => self.test()?,
                Some(TokenKind::Tilde) => self.short_query()?,
                Some(_) => member(self.computed_key()?, access),
            };
            if operator.is_none()
                && self.at(TokenKind::OpenParenthesis)
                && self.token(0).span.start == self.previous().span.end
            {
                return Err(self
                    .error("a member cannot be called")
                    .note("a call looks like `UPPER(text)` or `T::EQ(a, b)`"));
            }
            steps.push(Step { kind, span: self.span_from(start) });
        }
    }

    /// Whether a `[` that starts a line cannot be an index, and so starts the next statement.
    fn at_array_statement(&self) -> bool {
        let is_operator =
            matches!(self.peek_second(), TokenKind::Star | TokenKind::Question | TokenKind::Tilde);
        self.token(0).starts_line && !is_operator && self.after_bracketed_value(0).is_none()
    }

    fn expansion(&mut self, start: Span) -> Result<StepKind> {
        let open = self.advance().span;
        let mut stars = 0;
        while self.eat(TokenKind::Star) {
            stars += 1;
        }
        let filter = self.eat(Keyword::Filter).then(|| self.expression()).transpose()?;
        let limit = self.eat(Keyword::Limit).then(|| self.nested(Self::limit)).transpose()?;
        let result = self.eat(Keyword::Return).then(|| self.expression()).transpose()?;
        self.close(TokenKind::CloseBracket, "array operator", open)?;
        let each = self.nested(|parser| parser.steps(start, true))?;
        let item = Name::new(Name::ITEM, open);
        Ok(StepKind::Expand(Box::new(Expansion {
            item,
            flatten: stars - 1,
            filter,
            limit,
            result,
            each,
        })))
    }

    fn test(&mut self) -> Result<StepKind> {
        let open = self.advance().span;
        self.advance();
        let (mut amount, mut filter) = (Amount::Quantified(Quantifier::Any), None);
        if !self.at(TokenKind::CloseBracket) {
            if let Some(quantifier) = self.quantifier() {
                self.advance();
                amount = Amount::Quantified(quantifier);
            } else if self.eat(Keyword::At) {
                self.expect(Keyword::Least, "'LEAST' after 'AT'")?;
                amount = Amount::AtLeast(self.above(Level::Range)?);
            } else if !self.at(Keyword::Filter) {
                amount = Amount::Within(self.above(Level::Multiply)?);
            }
            self.expect(Keyword::Filter, "FILTER and a condition, as in `[? ANY FILTER . > 1]`")?;
            filter = Some(self.expression()?);
        }
        self.close(TokenKind::CloseBracket, "array operator", open)?;
        Ok(StepKind::Test(Box::new(Test { item: Name::new(Name::ITEM, open), amount, filter })))
    }
}

fn member(key: Expression, access: Access) -> StepKind {
    match key.kind {
        tree::ExpressionKind::Constant(Value::String(key)) => {
            StepKind::Key { key, cache: KeyCache::default(), access }
        }
        _ => StepKind::Index(Member { key, access }),
    }
}
