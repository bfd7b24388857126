//! Operators, by precedence climbing, and the operands between them.

use std::fmt::Display;
use std::mem;

use super::parser::Parser;
use super::syntax_error;
use super::token::{Keyword, TokenKind};
use super::tree::{
    self, Arm, Binary, Call, Callee, Comparison, Difference, Expression, Logic, Match,
    MatchPattern, Name, Quantifier,
};
use crate::fql::value::arithmetic::Operator;
use crate::fql::{Error, Result, Text, Value};
use crate::pattern;

/// Loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Any,
    Ternary,
    Coalesce,
    Or,
    And,
    Not,
    Like,
    In,
    Quantified,
    Compare,
    Regex,
    Add,
    Multiply,
    Range,
    Sign,
}

#[derive(Clone, Copy)]
enum Infix {
    Ternary,
    Logic(Logic),
    Arithmetic(Operator),
    Compare(Comparison),
    Binary(Binary),
}

impl Parser<'_> {
    pub fn expression(&mut self) -> Result<Expression> {
        self.above(Level::Any)
    }

    /// An expression whose operators all bind more tightly than `floor`.
    pub fn above(&mut self, floor: Level) -> Result<Expression> {
        let outer_height = mem::take(&mut self.height);
        let parsed = self.nested(|parser| parser.climb(floor));
        self.height = self.height.max(outer_height);
        parsed
    }

    fn climb(&mut self, floor: Level) -> Result<Expression> {
        let (start, first) = (self.token(0).span, self.peek());
        let mut left = self.prefixed(floor)?;
        while let Some((infix, level, length)) = self.infix().filter(|&(_, level, _)| level > floor)
        {
            if matches!(first, TokenKind::Minus | TokenKind::Plus)
                && matches!(left.kind, tree::ExpressionKind::Sign { .. })
                && level > Level::Not
                && level != Level::Multiply
            {
                self.differs(left.span, Difference::SignBeforeOperator);
            }
            if (floor, level) == (Level::Or, Level::And) {
                self.differs(self.token(0).span, Difference::AndAfterOr);
            }
            self.position += length;
            let kind = self.right_side(left, infix, level)?;
            self.grow()?;
            left = self.node(kind, start);
        }
        Ok(left)
    }

    fn prefixed(&mut self, floor: Level) -> Result<Expression> {
        let token = self.token(0);
        let is_not = matches!(token.kind, TokenKind::NotSign | TokenKind::Keyword(Keyword::Not));
        if !is_not && !matches!(token.kind, TokenKind::Minus | TokenKind::Plus) {
            return self.operand();
        }
        if floor > Level::Not && floor != Level::Sign {
            self.differs(token.span, Difference::PrefixInOperand);
        }
        self.advance();
        let kind = if is_not {
            tree::ExpressionKind::Not(Box::new(self.above(floor.max(Level::Not))?))
        } else {
            tree::ExpressionKind::Sign {
                negate: token.kind == TokenKind::Minus,
                operand: Box::new(self.above(Level::Sign)?),
            }
        };
        Ok(self.node(kind, token.span))
    }

    /// The operator that is next, with its level and its length in tokens.
    fn infix(&self) -> Option<(Infix, Level, usize)> {
        if let Some((comparison, length)) = self.comparison(0) {
            let is_membership = matches!(comparison, Comparison::In | Comparison::NotIn);
            return Some((
                Infix::Compare(comparison),
                if is_membership { Level::In } else { Level::Compare },
                length,
            ));
        }
        if let Some(quantifier) = self.quantifier() {
            let (comparison, length) = self.comparison(1)?;
            return Some((
                Infix::Binary(Binary::Quantified(quantifier, comparison)),
                Level::Quantified,
                length + 1,
            ));
        }
        let (infix, level) = match self.peek() {
            TokenKind::Keyword(Keyword::And | Keyword::Or)
                if self.token(0).starts_line && self.at_target() =>
            {
                return None;
            }
            TokenKind::Question => (Infix::Ternary, Level::Ternary),
            TokenKind::Coalesce => (Infix::Logic(Logic::Coalesce), Level::Coalesce),
            TokenKind::OrSign | TokenKind::Keyword(Keyword::Or) => {
                (Infix::Logic(Logic::Or), Level::Or)
            }
            TokenKind::AndSign | TokenKind::Keyword(Keyword::And) => {
                (Infix::Logic(Logic::And), Level::And)
            }
            TokenKind::Keyword(Keyword::Like) => {
                (Infix::Binary(Binary::Like { negated: false }), Level::Like)
            }
            TokenKind::Keyword(Keyword::Not) | TokenKind::NotSign
                if self.peek_second() == Keyword::Like.into() =>
            {
                return Some((Infix::Binary(Binary::Like { negated: true }), Level::Like, 2));
            }
            TokenKind::Matches => (Infix::Binary(Binary::Matches { negated: false }), Level::Regex),
            TokenKind::NotMatches => {
                (Infix::Binary(Binary::Matches { negated: true }), Level::Regex)
            }
            TokenKind::Plus => (Infix::Arithmetic(Operator::Add), Level::Add),
            TokenKind::Minus => (Infix::Arithmetic(Operator::Subtract), Level::Add),
            TokenKind::Star => (Infix::Arithmetic(Operator::Multiply), Level::Multiply),
            TokenKind::Slash => (Infix::Arithmetic(Operator::Divide), Level::Multiply),
            TokenKind::Percent => (Infix::Arithmetic(Operator::Remainder), Level::Multiply),
            TokenKind::DotDot => (Infix::Binary(Binary::Range), Level::Range),
            _ => return None,
        };
        Some((infix, level, 1))
    }

    pub fn quantifier(&self) -> Option<Quantifier> {
        match self.peek() {
            TokenKind::Keyword(Keyword::Any) => Some(Quantifier::Any),
            TokenKind::Keyword(Keyword::All) => Some(Quantifier::All),
            TokenKind::Keyword(Keyword::None) => Some(Quantifier::None),
            _ => None,
        }
    }

    fn comparison(&self, ahead: usize) -> Option<(Comparison, usize)> {
        let comparison = match self.token(ahead).kind {
            TokenKind::Equal => Comparison::Equal,
            TokenKind::NotEqual => Comparison::NotEqual,
            TokenKind::Less => Comparison::Less,
            TokenKind::LessOrEqual => Comparison::LessOrEqual,
            TokenKind::Greater => Comparison::Greater,
            TokenKind::GreaterOrEqual => Comparison::GreaterOrEqual,
            TokenKind::Keyword(Keyword::In) => Comparison::In,
            TokenKind::Keyword(Keyword::Not) | TokenKind::NotSign
                if self.token(ahead + 1).kind == Keyword::In.into() =>
            {
                return Some((Comparison::NotIn, 2));
            }
            _ => return None,
        };
        Some((comparison, 1))
    }

    fn right_side(
        &mut self,
        left: Expression,
        infix: Infix,
        level: Level,
    ) -> Result<tree::ExpressionKind> {
        let operator = self.previous().span;
        let pair =
            |parser: &mut Self, left| parser.above(level).map(|right| Box::new([left, right]));
        Ok(match infix {
            Infix::Ternary if self.eat(TokenKind::Colon) => {
                tree::ExpressionKind::Logic(Logic::Or, pair(self, left)?)
            }
            Infix::Ternary => {
                let chosen = self.true_branch()?;
                self.expect(TokenKind::Colon, "the ':' of `condition ? a : b`")?;
                tree::ExpressionKind::Conditional(Box::new([left, chosen, self.above(level)?]))
            }
            // `??` groups to the right upstream, which gives the same value as grouping to the left.
            Infix::Logic(logic) => tree::ExpressionKind::Logic(logic, pair(self, left)?),
            Infix::Arithmetic(operator) => {
                tree::ExpressionKind::Arithmetic(operator, pair(self, left)?)
            }
            Infix::Compare(comparison) => {
                let operands = pair(self, left)?;
                let on_item = matches!(&operands[0].kind, tree::ExpressionKind::Variable(name) if name.text == Name::ITEM);
                if level == Level::In
                    && (on_item
                        || matches!(
                            operands[1].kind,
                            tree::ExpressionKind::Binary(Binary::Range, _)
                        ))
                {
                    self.differs(operator, Difference::InOnRangeOrItem);
                }
                tree::ExpressionKind::Compare(comparison, operands)
            }
            Infix::Binary(Binary::Matches { negated }) => {
                regex_match(left, self.above(level)?, negated)?
            }
            Infix::Binary(binary) => {
                if let Binary::Quantified(_, Comparison::NotIn) = binary {
                    self.differs(operator, Difference::QuantifiedNotIn);
                }
                tree::ExpressionKind::Binary(binary, pair(self, left)?)
            }
        })
    }

    pub fn true_branch(&mut self) -> Result<Expression> {
        let outer = mem::replace(&mut self.in_true_branch, true);
        let parsed = self.expression();
        self.in_true_branch = outer;
        parsed
    }

    pub fn at_expression(&self) -> bool {
        use Keyword::{Dispatch, False, Match, None, Not, Null, Query, True, Waitfor};
        match self.peek() {
            TokenKind::Keyword(
                Dispatch | False | Match | None | Not | Null | Query | True | Waitfor,
            ) => true,
            TokenKind::Keyword(Keyword::Like) => self.peek_second() == TokenKind::OpenParenthesis,
            TokenKind::Namespace
            | TokenKind::Parameter
            | TokenKind::Int
            | TokenKind::Float
            | TokenKind::Duration
            | TokenKind::String => true,
            TokenKind::Backtick
            | TokenKind::OpenParenthesis
            | TokenKind::OpenBracket
            | TokenKind::OpenBrace => true,
            TokenKind::Dot
            | TokenKind::QuestionDot
            | TokenKind::Plus
            | TokenKind::Minus
            | TokenKind::NotSign => true,
            other => other.is_name(),
        }
    }

    /// A primary expression with all that binds to it: a path, `?`, `<-` and `ON ERROR`.
    pub fn operand(&mut self) -> Result<Expression> {
        let start = self.token(0).span;
        let operand = self.unrecovered_operand();
        // Most operands end here, and passing the result on as it is spares moving the node.
        if !self.at(TokenKind::Send) && !self.at(Keyword::On) {
            return operand;
        }
        let mut operand = operand?;
        if self.at(TokenKind::Send) {
            operand = self.send(operand, start)?;
        } else if self.previous().kind != TokenKind::CloseParenthesis && !operand.kind.can_recover()
        {
            // In `.. ON TIMEOUT RETURN x ON ERROR ..` the second handler is not for `x`.
            return Ok(operand);
        }
        self.recovery(operand, start)
    }

    /// For the last operand of a form that takes a handler itself.
    pub fn unrecovered_operand(&mut self) -> Result<Expression> {
        let (start, first) = (self.token(0).span, self.peek());
        let primary = self.primary();
        if !matches!(
            self.peek(),
            TokenKind::Dot | TokenKind::QuestionDot | TokenKind::OpenBracket | TokenKind::Question
        ) {
            return primary;
        }
        let primary = primary?;
        let is_group_or_call = first == TokenKind::OpenParenthesis
            || matches!(primary.kind, tree::ExpressionKind::Call(_));
        let takes_path = is_group_or_call
            || first.is_name()
            || matches!(
                first,
                TokenKind::Parameter
                    | TokenKind::OpenBracket
                    | TokenKind::OpenBrace
                    | TokenKind::Dot
                    | TokenKind::QuestionDot
            );
        let before_path = self.position;
        let operand = if takes_path { self.path(primary, start)? } else { primary };
        if is_group_or_call && self.position == before_path {
            self.suppression(operand, start)
        } else {
            Ok(operand)
        }
    }

    fn primary(&mut self) -> Result<Expression> {
        let token = self.token(0);
        if !self.at_expression() {
            let after = crate::text::abbreviate(self.text(self.previous()), 30);
            return Err(self.expected_expression(format_args!("'{after}'")));
        }
        // No call takes a bare loop, so `(FOR` on a new line starts the next statement.
        let calls = self.peek_second() == TokenKind::OpenParenthesis
            && !(self.token(1).starts_line && self.token(2).kind == Keyword::For.into());
        let kind = match token.kind {
            TokenKind::OpenParenthesis => {
                self.advance();
                let inner = self.loop_or_expression()?;
                self.close(TokenKind::CloseParenthesis, "parenthesis", token.span)?;
                return Ok(inner);
            }
            // Otherwise it is a call of the function `MATCH`.
            TokenKind::Keyword(Keyword::Match)
                if !calls
                    || self.after_bracketed_value(1).is_some_and(|next| next != TokenKind::End) =>
            {
                self.match_expression()?
            }
            TokenKind::Keyword(Keyword::Query) => self.query()?,
            TokenKind::Keyword(Keyword::Dispatch) => self.dispatch()?,
            TokenKind::Keyword(Keyword::Waitfor) => self.wait()?,
            TokenKind::Keyword(Keyword::True | Keyword::False | Keyword::None | Keyword::Null) => {
                self.literal()?
            }
            TokenKind::Namespace => self.call()?,
            word if word.is_word() && calls => self.call()?,
            word if word.is_name() => {
                tree::ExpressionKind::Variable(self.name("a name for the variable")?)
            }
            // The dot stays for the path where a property follows it.
            TokenKind::Dot | TokenKind::QuestionDot => {
                if token.kind == TokenKind::Dot && !self.at_property_of_item() {
                    self.advance();
                }
                return Ok(Expression {
                    kind: tree::ExpressionKind::Variable(Name::new(Name::ITEM, token.span)),
                    span: token.span,
                });
            }
            _ => self.literal()?,
        };
        Ok(self.node(kind, token.span))
    }

    pub fn expected_expression(&self, after: impl Display) -> Error {
        let error = self.expected(format_args!("a value after {after}"));
        match self.peek() {
            TokenKind::Keyword(Keyword::For) => error.note("put the loop in parentheses"),
            _ => error,
        }
    }

    /// Tells `.name` from a lone `.` before a keyword, as in `. IN list`.
    fn at_property_of_item(&self) -> bool {
        let next = self.token(1);
        let touches = next.span.start == self.token(0).span.end;
        let is_key = next.kind.is_word()
            || matches!(next.kind, TokenKind::String | TokenKind::Parameter | TokenKind::Backtick);
        (touches && is_key) || (next.kind == TokenKind::Name && !next.starts_line)
    }

    /// `a::b::name`.
    pub fn qualified_name(&mut self) -> Result<Name> {
        let (start, mut text) = (self.token(0).span, Text::new());
        loop {
            let token = self.token(0);
            if token.kind != TokenKind::Namespace && !token.kind.is_word() {
                return Err(self.expected("a name"));
            }
            text.push_str(self.text(token));
            if self.advance().kind != TokenKind::Namespace {
                return Ok(Name::new(text, self.span_from(start)));
            }
        }
    }

    fn call(&mut self) -> Result<tree::ExpressionKind> {
        let name = self.qualified_name()?;
        if !self.at(TokenKind::OpenParenthesis) {
            return Err(self.expected(format_args!("'(' after '{}'", name.text)));
        }
        let arguments = self.list(TokenKind::CloseParenthesis, "call", Self::expression)?;
        Ok(tree::ExpressionKind::Call(Box::new(Call {
            name,
            arguments,
            callee: Callee::Unresolved,
        })))
    }

    fn match_expression(&mut self) -> Result<tree::ExpressionKind> {
        self.advance();
        let starts_arm =
            matches!(self.peek_second(), TokenKind::Underscore | TokenKind::Keyword(Keyword::When));
        let has_subject = !(self.at(TokenKind::OpenBrace)
            && starts_arm
            && self.token(2).kind != TokenKind::Colon);
        let subject = has_subject.then(|| self.expression()).transpose()?;
        let open = self.token(0).span;
        self.expect(TokenKind::OpenBrace, "'{' before the arms of MATCH")?;
        let mut arms = Vec::new();
        while !self.eat(TokenKind::Underscore) {
            if self.at(TokenKind::CloseBrace) || (!has_subject && !self.at(Keyword::When)) {
                return Err(self.expected("another arm of MATCH; the last must be `_ => value`"));
            }
            let pattern = has_subject.then(|| self.match_pattern()).transpose()?;
            let guard = self.eat(Keyword::When).then(|| self.expression()).transpose()?;
            arms.push(Arm { pattern, guard, result: self.arm_result()? });
            if !self.at(TokenKind::CloseBrace) {
                self.expect(
                    TokenKind::Comma,
                    "',' before the next arm, or '}' to close this MATCH",
                )?;
            }
        }
        let otherwise = self.arm_result()?;
        self.eat(TokenKind::Comma);
        self.close(TokenKind::CloseBrace, "MATCH", open)?;
        Ok(tree::ExpressionKind::Match(Box::new(Match { subject, arms, otherwise })))
    }

    fn arm_result(&mut self) -> Result<Expression> {
        self.expect(TokenKind::Arrow, "'=>' in this arm of MATCH")?;
        self.expression()
    }

    fn match_pattern(&mut self) -> Result<MatchPattern> {
        let start = self.token(0).span;
        match self.peek() {
            name if name.is_name() => self.name("a pattern").map(MatchPattern::Name),
            TokenKind::OpenBrace => {
                let fields = self.list(TokenKind::CloseBrace, "object pattern", |parser| {
                    let tree::ExpressionKind::Constant(Value::String(key)) =
                        parser.property_name()?.kind
                    else {
                        return Err(syntax_error(
                            "a key in a pattern cannot be computed",
                            parser.previous().span,
                        ));
                    };
                    parser.expect(TokenKind::Colon, "':' after the key")?;
                    Ok((key, parser.nested(Self::match_pattern)?))
                });
                fields.map(MatchPattern::Object)
            }
            TokenKind::Parameter | TokenKind::OpenBracket => {
                Err(self.expected("a literal, a name or an object pattern"))
            }
            _ => self.literal().map(|kind| MatchPattern::Literal(self.node(kind, start))),
        }
    }
}

/// A literal pattern is compiled now, so that a bad one fails before anything runs.
fn regex_match(
    subject: Expression,
    pattern: Expression,
    negated: bool,
) -> Result<tree::ExpressionKind> {
    let invalid = |detail: String| {
        Error::compile(format_args!("invalid regular expression: {detail}"), pattern.span)
    };
    match &pattern.kind {
        tree::ExpressionKind::Constant(Value::String(text)) => {
            let regex =
                pattern::regex(text).map_err(|reason| invalid(format!("{text}: {reason}")))?;
            Ok(tree::ExpressionKind::Matches { subject: Box::new(subject), regex, negated })
        }
        tree::ExpressionKind::Constant(_)
        | tree::ExpressionKind::Array(_)
        | tree::ExpressionKind::Record(..) => {
            Err(invalid("the pattern must be a String".to_owned()))
        }
        _ => Ok(tree::ExpressionKind::Binary(
            Binary::Matches { negated },
            Box::new([subject, pattern]),
        )),
    }
}
