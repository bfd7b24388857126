//! `QUERY`, `DISPATCH` and `WAITFOR`.

use super::expressions::Level;
use super::parser::Parser;
use super::token::{Keyword, TokenKind};
use super::tree::{
    self, Backoff, Dispatch, Expression, Goal, Method, Name, Polling, Quantifier, Query, Statement,
    StepKind, Wait, WaitArm,
};
use crate::fql::value::QueryMode;
use crate::fql::{Result, Span, Text, v1};

impl Parser<'_> {
    pub fn query(&mut self) -> Result<tree::ExpressionKind> {
        self.advance();
        let mode = match self.peek() {
            TokenKind::Keyword(Keyword::One) => QueryMode::One,
            TokenKind::Keyword(Keyword::Count) => QueryMode::Count,
            TokenKind::Keyword(Keyword::Exists) => QueryMode::Exists,
            _ => QueryMode::All,
        };
        self.position += usize::from(mode != QueryMode::All);
        if !self.at_expression() {
            return Err(self.expected("what to QUERY, such as a selector or a path"));
        }
        let expression = self.above(Level::Sign)?;
        self.expect(Keyword::In, "IN and the page, element or client to query")?;
        let source = self.expression()?;
        let dialect = self.eat(Keyword::Using).then(|| self.dialect()).transpose()?;
        let (params, options) = self.with_and_options()?;
        if self.at_clause(Keyword::With) && options.is_some() {
            return Err(
                self.error("swap these clauses: a QUERY has its WITH first, then its OPTIONS")
            );
        }
        Ok(tree::ExpressionKind::Query(
            Box::new(source),
            Box::new(Query { mode, expression, dialect, params, options }),
        ))
    }

    /// ``[~ dialect`text`(params)]``, and `[~? ..]` for the first match.
    pub fn short_query(&mut self) -> Result<StepKind> {
        let open = self.advance().span;
        self.advance();
        let mode = if self.eat(TokenKind::Question) { QueryMode::One } else { QueryMode::All };
        let at_string = |kind| matches!(kind, TokenKind::String | TokenKind::Backtick);
        let has_dialect = self.peek().is_name() && at_string(self.peek_second());
        let dialect = has_dialect.then(|| self.dialect()).transpose()?;
        if !at_string(self.peek()) {
            return Err(self.expected("a query in quotes"));
        }
        let expression = self.property_name()?;
        let params =
            self.at(TokenKind::OpenParenthesis).then(|| self.above(Level::Sign)).transpose()?;
        self.close(TokenKind::CloseBracket, "query", open)?;
        Ok(StepKind::Query(Box::new(Query { mode, expression, dialect, params, options: None })))
    }

    fn dialect(&mut self) -> Result<Text> {
        Ok(self.name("the name of a query language, such as css")?.text.to_ascii_lowercase())
    }

    fn with_and_options(&mut self) -> Result<(Option<Expression>, Option<Expression>)> {
        // `WITH COUNT INTO` belongs to a COLLECT around this expression.
        let counts = self.peek_second() == Keyword::Count.into()
            && self.token(2).kind == Keyword::Into.into();
        let with = if counts { None } else { self.clause(Keyword::With)? };
        Ok((with, self.clause(Keyword::Options)?))
    }

    pub fn dispatch(&mut self) -> Result<tree::ExpressionKind> {
        self.advance();
        let event = self.event_name()?;
        self.expect(Keyword::In, "'IN' after the event of DISPATCH")?;
        let target = self.nested(Self::unrecovered_operand)?;
        let (payload, options) = self.with_and_options()?;
        Ok(tree::ExpressionKind::Dispatch(Box::new(Dispatch { event, target, payload, options })))
    }

    /// `target <- event`.
    pub fn send(&mut self, target: Expression, start: Span) -> Result<Expression> {
        self.advance();
        let event = self.event_name()?;
        if self.at_clause(Keyword::With) || self.at_clause(Keyword::Options) {
            let clause = self.text(self.token(0)).to_ascii_uppercase();
            return Err(self.error(format_args!(
                "`<-` takes no {clause}; write `DISPATCH event IN target {clause} ..`"
            )));
        }
        let dispatch = Dispatch { event, target, payload: None, options: None };
        Ok(self.node(tree::ExpressionKind::Dispatch(Box::new(dispatch)), start))
    }

    fn event_name(&mut self) -> Result<Expression> {
        if !self.at_expression()
            || matches!(self.peek(), TokenKind::Int | TokenKind::Float | TokenKind::Duration)
        {
            let error = self.expected(format_args!(
                "the name of an event after '{}'",
                self.text(self.previous())
            ));
            let compares = self.previous().kind == TokenKind::Send;
            return Err(if compares {
                error.note("to compare with a negative number, write `a < -1`")
            } else {
                error
            });
        }
        self.nested(Self::unrecovered_operand)
    }

    pub fn wait(&mut self) -> Result<tree::ExpressionKind> {
        let item = Name::new(Name::ITEM, self.advance().span);
        let on_events = self.eat_clause(Keyword::Event);
        let goal = if on_events { Goal::Value } else { self.goal() };
        let group = self.quantifier().filter(|&group| {
            group != Quantifier::None && self.peek_second() == TokenKind::OpenBrace
        });
        let mut arms = Vec::new();
        if group.is_some() {
            self.advance();
            let open = self.advance().span;
            while self.at_expression() {
                arms.push(self.wait_arm(on_events)?);
            }
            if arms.is_empty() {
                return Err(self.error("these braces hold nothing to wait for"));
            }
            self.close(TokenKind::CloseBrace, "WAITFOR group", open)?;
        } else {
            arms.push(self.wait_arm(on_events)?);
        }
        let trigger = if on_events && self.eat_clause(Keyword::Trigger) {
            self.trigger()?
        } else {
            Vec::new()
        };
        let timeout = self.clause(Keyword::Timeout)?;
        if on_events && self.at_clause(Keyword::Every) {
            return Err(self.error("an event is not polled, so remove the EVERY"));
        }
        let method =
            if on_events { Method::Event { trigger } } else { Method::Poll(self.polling(goal)?) };
        let all = group == Some(Quantifier::All);
        Ok(tree::ExpressionKind::Wait(Box::new(Wait {
            method,
            arms,
            all,
            timeout,
            on_timeout: None,
            item,
        })))
    }

    fn goal(&mut self) -> Goal {
        if self.at(Keyword::Not) && self.peek_second() == Keyword::Exists.into() {
            self.position += 2;
            Goal::NotExists
        } else if self.eat_clause(Keyword::Exists) {
            Goal::Exists
        } else if self.eat_clause(Keyword::Value) {
            Goal::Value
        } else {
            Goal::Truthy
        }
    }

    fn wait_arm(&mut self, on_events: bool) -> Result<WaitArm> {
        let subject = self.above(if on_events { Level::In } else { Level::Any })?;
        let mut arm = WaitArm { subject, source: None, options: None, conditions: Vec::new() };
        if on_events {
            self.expect(Keyword::In, "IN and what sends the event")?;
            arm.source = Some(self.expression()?);
            arm.options = self.clause(Keyword::Options)?;
            self.suspect_v1_clause();
        }
        while self.eat(Keyword::When) {
            arm.conditions.push(self.expression()?);
        }
        Ok(arm)
    }

    /// After an event's source. A loop around the `WAITFOR` may own what comes next.
    fn suspect_v1_clause(&mut self) {
        let (problem, advice) = match self.peek() {
            TokenKind::Keyword(Keyword::Filter) => {
                ("WAITFOR EVENT takes no FILTER", v1::EVENT_FILTER)
            }
            TokenKind::OpenBrace => (
                "expected OPTIONS before the options of WAITFOR EVENT",
                r#"write `WAITFOR EVENT "navigation" IN page OPTIONS {target: url}`"#,
            ),
            _ => return,
        };
        let tokens = self.token(0).span.to(self.token(1).span);
        self.suspect = Some((tokens, v1::explain(self.error(problem), advice)));
    }

    fn trigger(&mut self) -> Result<Vec<Statement>> {
        let open = self.token(0).span;
        if self.eat(TokenKind::OpenParenthesis) {
            let mut statements = Vec::new();
            while !self.at(TokenKind::CloseParenthesis) && !self.at(TokenKind::End) {
                statements.push(self.statement()?);
            }
            self.close(TokenKind::CloseParenthesis, "TRIGGER", open)?;
            return Ok(statements);
        }
        if self.at(Keyword::Waitfor) {
            return Err(self.error("put this WAITFOR in parentheses: `TRIGGER (WAITFOR ..)`"));
        }
        let missing = self.expected("a statement that causes the event");
        if self.at_clause(Keyword::Timeout) {
            return Err(missing);
        }
        match self.statement()? {
            Statement::Expression(Expression {
                kind: tree::ExpressionKind::Constant(_) | tree::ExpressionKind::Arithmetic(..),
                ..
            }) => Err(missing),
            statement => Ok(vec![statement]),
        }
    }

    fn polling(&mut self, goal: Goal) -> Result<Polling> {
        let interval = self.clause(Keyword::Every)?;
        let has_cap = interval.is_some() && self.eat(TokenKind::Comma);
        let longest_interval = has_cap.then(|| self.expression()).transpose()?;
        let backoff =
            if self.eat_clause(Keyword::Backoff) { self.backoff()? } else { Backoff::default() };
        let jitter = self
            .eat_clause(Keyword::Jitter)
            .then(|| self.nested(Self::unrecovered_operand))
            .transpose()?;
        Ok(Polling { goal, interval, longest_interval, backoff, jitter })
    }
}
