//! `FOR` and its clauses.

use super::parser::Parser;
use super::syntax_error;
use super::token::{Keyword, TokenKind};
use super::tree::{
    self, Action, Aggregate, Barrier, Collect, Difference, Entry, Expression, Limit, Loop, LoopEnd,
    Name, Pattern, Sort, SortKey, Source, Stage, Statement,
};
use crate::fql::Result;

const CLAUSES: [Keyword; 4] = [Keyword::Filter, Keyword::Sort, Keyword::Limit, Keyword::Collect];

impl Parser<'_> {
    /// `is_statement` says that other statements may follow the loop.
    pub fn for_loop(&mut self, is_statement: bool) -> Result<Box<Loop>> {
        self.nested(|parser| {
            let start = parser.advance().span;
            let source = parser.source()?;
            let (span, end) = (parser.span_from(start), LoopEnd::Nothing);
            let braced = parser.at(TokenKind::OpenBrace);
            let mut parsed = Box::new(Loop {
                source,
                stages: Vec::new(),
                actions: Vec::new(),
                end,
                braced,
                span,
                watched: None,
            });
            if braced {
                parser.braced_body(&mut parsed)?;
            } else {
                parser.bare_body(&mut parsed, is_statement)?;
            }
            Ok(parsed)
        })
    }

    fn source(&mut self) -> Result<Source> {
        let at_while = |parser: &Self| parser.at(Keyword::While) || parser.at(Keyword::Do);
        let value = if at_while(self) {
            Pattern::Ignore
        } else {
            self.pattern("a name for the loop's item")?
        };
        if at_while(self) {
            let counter = match value {
                Pattern::Ignore => None,
                Pattern::Name(name) => Some(name),
                _ => return Err(self.error("the counter of a FOR WHILE must be a plain name")),
            };
            let runs_first = self.eat(Keyword::Do);
            self.expect(Keyword::While, "'WHILE' after 'DO'")?;
            return Ok(Source::While { counter, condition: self.expression()?, runs_first });
        }
        let key = if self.eat(TokenKind::Comma) {
            Some(self.name("a name for the key or index")?)
        } else {
            None
        };
        self.expect(Keyword::In, "IN and what to loop over")?;
        Ok(Source::Each { value, key, items: self.expression()?, spare: 0 })
    }

    fn braced_body(&mut self, parsed: &mut Loop) -> Result<()> {
        let open = self.advance().span;
        while !self.at(TokenKind::CloseBrace)
            && !self.at(TokenKind::End)
            && !self.at(Keyword::Return)
        {
            self.body_part(parsed)?;
        }
        self.end_loop(parsed)?;
        self.close(TokenKind::CloseBrace, "loop body", open)
    }

    /// Without braces a loop ends at its `RETURN`, or with an inner loop in last position.
    fn bare_body(&mut self, parsed: &mut Loop, is_statement: bool) -> Result<()> {
        let mut passed_a_loop = false;
        while !self.at(Keyword::Return) {
            if self.at_closer() {
                return Err(self.expected("RETURN to end this loop, or braces around its body"));
            }
            self.body_part(parsed)?;
            if let Some(Action::Statement(Statement::Loop(inner))) = parsed.actions.last() {
                if self.at_closer() || (is_statement && !inner.braced && !self.at_loop_clause()) {
                    flatten_last_loop(parsed);
                    return Ok(());
                }
                passed_a_loop |= !self.at_loop_clause();
            }
        }
        self.end_loop(parsed)?;
        if is_statement && passed_a_loop && self.at_closer() {
            let message = "the last RETURN may belong to this loop or come after it; put the loop's body in braces";
            return Err(syntax_error(message, parsed.span));
        }
        Ok(())
    }

    fn at_closer(&self) -> bool {
        matches!(
            self.peek(),
            TokenKind::End
                | TokenKind::CloseBrace
                | TokenKind::CloseParenthesis
                | TokenKind::CloseBracket
        )
    }

    fn at_loop_clause(&self) -> bool {
        CLAUSES.iter().any(|&keyword| self.at_clause(keyword))
    }

    fn end_loop(&mut self, parsed: &mut Loop) -> Result<()> {
        if self.at(Keyword::Return) {
            let (value, distinct) = self.returned()?;
            parsed.end = LoopEnd::Return { value, distinct };
        } else {
            flatten_last_loop(parsed);
        }
        Ok(())
    }

    fn body_part(&mut self, parsed: &mut Loop) -> Result<()> {
        if !self.at_loop_clause() {
            parsed.actions.push(Action::Statement(self.statement()?));
            return Ok(());
        }
        let barrier = match self.advance().kind {
            TokenKind::Keyword(Keyword::Sort) => {
                Barrier::Sort(Sort { keys: self.separated(Self::sort_key)?, ..Sort::default() })
            }
            TokenKind::Keyword(Keyword::Collect) => Barrier::Collect(self.collect()?),
            TokenKind::Keyword(Keyword::Limit) => {
                parsed.actions.push(Action::Limit(self.limit()?, 0));
                return Ok(());
            }
            _ => {
                parsed.actions.push(Action::Filter(self.expression()?));
                if self.peek().is_assignment() {
                    return Err(self
                        .error("a FILTER cannot assign")
                        .note("to compare, write `==`"));
                }
                return Ok(());
            }
        };
        parsed.stages.push(Stage { actions: std::mem::take(&mut parsed.actions), barrier });
        Ok(())
    }

    fn sort_key(&mut self) -> Result<SortKey> {
        let value = self.expression()?;
        let descending = self.at_clause(Keyword::Desc);
        if descending || self.at_clause(Keyword::Asc) {
            self.advance();
        }
        Ok(SortKey { value, descending })
    }

    /// What follows `LIMIT`.
    pub fn limit(&mut self) -> Result<Limit> {
        let first = self.operand()?;
        if !self.eat(TokenKind::Comma) {
            return Ok(Limit { offset: None, count: first });
        }
        let count = self.operand()?;
        if self.at(TokenKind::Comma) {
            return Err(self.error("LIMIT takes `count` or `offset, count`, and no more"));
        }
        Ok(Limit { offset: Some(first), count })
    }

    fn collect(&mut self) -> Result<Collect> {
        let mut collect = Collect::default();
        if !self.at_clause(Keyword::With) && !self.at_clause(Keyword::Aggregate) {
            collect.keys = self.separated(Self::selector)?;
        }
        if self.eat_clause(Keyword::With) {
            self.expect(Keyword::Count, "'COUNT' after 'WITH'")?;
            self.expect(Keyword::Into, "'INTO' after 'WITH COUNT'")?;
            collect.count = Some(self.name("a name to collect INTO")?);
            return Ok(collect);
        }
        if self.eat_clause(Keyword::Aggregate) {
            let aggregate = |(name, call)| Aggregate { name, call, inputs: Vec::new() };
            collect.aggregates = self.separated(|parser| parser.selector().map(aggregate))?;
        }
        if self.eat_clause(Keyword::Into) {
            let name = self.name("a name to collect INTO")?;
            if collect
                .keys
                .iter()
                .any(|(_, key)| matches!(key.kind, tree::ExpressionKind::Variable(_)))
            {
                self.differs(name.span, Difference::CollectInto);
            }
            collect.into = Some((name, self.projection()?));
        }
        Ok(collect)
    }

    fn selector(&mut self) -> Result<(Name, Expression)> {
        let name = self.name("a variable in COLLECT")?;
        self.expect(TokenKind::Assign, "'=' after the variable in COLLECT")?;
        Ok((name, self.expression()?))
    }

    /// `= value` or `KEEP names`, after `INTO name`.
    fn projection(&mut self) -> Result<Option<Expression>> {
        let start = self.token(0).span;
        if self.eat(TokenKind::Assign) {
            return self.expression().map(Some);
        }
        if !self.eat_clause(Keyword::Keep) {
            return Ok(None);
        }
        let entries =
            self.separated(|parser| parser.name("a variable to KEEP").map(Entry::shorthand))?;
        Ok(Some(self.node(tree::ExpressionKind::object(entries), start)))
    }
}

fn flatten_last_loop(parsed: &mut Loop) {
    let is_loop = |action: &mut Action| matches!(action, Action::Statement(Statement::Loop(_)));
    if let Some(Action::Statement(Statement::Loop(inner))) = parsed.actions.pop_if(is_loop) {
        parsed.end = LoopEnd::Flatten(inner);
    }
}
