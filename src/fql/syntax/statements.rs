//! Scripts, functions and statements.

use foldhash::HashMap;

use super::parser::Parser;
use super::syntax_error;
use super::token::{Keyword, Token, TokenKind};
use super::tree::{
    self, Assignment, Body, Declaration, Difference, Expression, Member, Pattern, Script,
    Statement, StepKind, Target,
};
use crate::fql::value::arithmetic::Operator;
use crate::fql::{Error, Result, Span, Text, Value, v1};
use crate::text;

impl Parser<'_> {
    /// The aliases at the start of a file, and the byte after them.
    fn uses(&mut self) -> Result<(HashMap<Text, Text>, usize)> {
        let mut aliases = HashMap::default();
        while self.eat(Keyword::Use) {
            let target = self.qualified_name()?.text;
            self.expect(Keyword::As, "'AS' after the name in USE").map_err(|error| {
                let advice =
                    format!("write `USE {target} AS alias`, and `alias::` before its functions");
                v1::explain(error, advice.as_str())
            })?;
            aliases.insert(self.name("an alias after 'AS'")?.text, target);
        }
        let end = if aliases.is_empty() { 0 } else { self.previous().span.end as usize };
        Ok((aliases, end))
    }

    pub fn import(&mut self) -> Result<(Script, Vec<Span>)> {
        let (aliases, uses_end) = self.uses()?;
        let (mut body, mut spans) = (Body::default(), Vec::new());
        while !self.at(TokenKind::End) {
            let start = self.token(0).span;
            if self.at(Keyword::Func) {
                body.functions.push(self.nested(|parser| parser.function(body.statements.len()))?);
            } else if self.at(Keyword::Let) || self.at(Keyword::Use) {
                body.statements.push(self.statement()?);
            } else {
                let found = self.found();
                return Err(self.error(format_args!(
                    "an imported file holds only USE, FUNC and LET, not {found}"
                )));
            }
            spans.push(start.to(self.previous().span));
        }
        Ok((
            Script { aliases, uses_end, body, differences: std::mem::take(&mut self.differences) },
            spans,
        ))
    }

    pub fn script(&mut self) -> Result<Script> {
        let (aliases, uses_end) = self.uses()?;
        let mut body = self.body(TokenKind::End)?;
        let ends_in_loop = |statement: &mut Statement| matches!(statement, Statement::Loop(last) if last.collects());
        if body.result.is_none()
            && body
                .functions
                .last()
                .is_none_or(|function| function.position < body.statements.len())
            && let Some(Statement::Loop(last)) = body.statements.pop_if(ends_in_loop)
        {
            self.differs(last.span, Difference::FinalLoop);
            body.result =
                Some(Expression { span: last.span, kind: tree::ExpressionKind::Loop(last) });
        }
        Ok(Script { aliases, uses_end, body, differences: std::mem::take(&mut self.differences) })
    }

    fn body(&mut self, end: TokenKind) -> Result<Body> {
        let mut body = Body::default();
        while !self.at(end) && !self.at(TokenKind::End) {
            if self.at(Keyword::Func) {
                body.functions.push(self.nested(|parser| parser.function(body.statements.len()))?);
            } else if self.at(Keyword::Return) {
                let (value, distinct) = self.returned()?;
                body.result = Some(if distinct { make_distinct(value)? } else { value });
                if !self.at(end) && !self.at(TokenKind::End) {
                    let found = self.found();
                    return Err(self.error(format_args!(
                        "unexpected {found} after the value of RETURN"
                    )).note("nothing may follow it; if it should end a loop, put that loop's body in braces"));
                }
            } else {
                body.statements.push(self.statement()?);
            }
        }
        Ok(body)
    }

    /// `RETURN value`, and whether it is `DISTINCT`.
    pub fn returned(&mut self) -> Result<(Expression, bool)> {
        self.advance();
        let distinct = self.eat(Keyword::Distinct);
        if distinct && !self.at_expression() && !self.at(Keyword::For) {
            return Err(self.expected("a value after RETURN DISTINCT"));
        }
        Ok((self.loop_or_expression()?, distinct))
    }

    pub fn loop_or_expression(&mut self) -> Result<Expression> {
        if !self.at(Keyword::For) {
            return self.expression();
        }
        let parsed = self.for_loop(false)?;
        Ok(Expression { span: parsed.span, kind: tree::ExpressionKind::Loop(parsed) })
    }

    fn function(&mut self, position: usize) -> Result<Declaration> {
        self.advance();
        if !self.peek().is_word() || self.peek_second() != TokenKind::OpenParenthesis {
            return Err(self.expected("a name and '(' after 'FUNC'"));
        }
        let name = self.qualified_name()?;
        let parameters = self.list(TokenKind::CloseParenthesis, "parameter list", |parser| {
            parser.name("a name for the parameter")
        })?;
        let body = if self.eat(TokenKind::Arrow) {
            Body { result: Some(self.expression()?), ..Body::default() }
        } else {
            let open = self.token(0).span;
            self.expect(TokenKind::OpenBrace, "the FUNC's body, as `=> value` or in braces")?;
            let body = self.body(TokenKind::CloseBrace)?;
            self.close(TokenKind::CloseBrace, "function body", open)?;
            body
        };
        Ok(Declaration { name, parameters, body, position })
    }

    pub fn statement(&mut self) -> Result<Statement> {
        let TokenKind::Keyword(keyword) = self.peek() else {
            return self.assignment_or_expression();
        };
        let misplaced = match keyword {
            Keyword::Let | Keyword::Var => return self.binding(),
            Keyword::For => return self.for_loop(true).map(Statement::Loop),
            Keyword::Delete if self.peek_second() != TokenKind::OpenParenthesis => {
                return self.delete();
            }
            Keyword::While => "a loop starts with FOR; write FOR WHILE",
            Keyword::Do => "a loop starts with FOR; write FOR DO WHILE",
            Keyword::Use => "USE must come before every statement",
            Keyword::Func => "FUNC cannot be declared inside a loop",
            _ => return self.assignment_or_expression(),
        };
        Err(self.error(misplaced))
    }

    fn binding(&mut self) -> Result<Statement> {
        let mutable = self.advance().kind == Keyword::Var.into();
        let pattern = self.pattern("a name for the variable")?;
        self.expect(TokenKind::Assign, "'=' after the variable name")?;
        if let (Pattern::Name(name), false) = (&pattern, self.at_expression()) {
            return Err(self.expected_expression(format_args!("'{} ='", name.text)));
        }
        Ok(Statement::Bind { pattern, mutable, value: self.expression()? })
    }

    pub fn pattern(&mut self, expected: &str) -> Result<Pattern> {
        let start = self.token(0).span;
        let inner = |parser: &mut Self| {
            let pattern = parser.nested(|parser| parser.pattern("a name for the variable"))?;
            // As upstream, the shape of a part that binds nothing is not checked.
            Ok(match &pattern {
                Pattern::Array(items, _)
                    if items.iter().all(|item| matches!(item, Pattern::Ignore)) =>
                {
                    Pattern::Ignore
                }
                Pattern::Object(fields, _)
                    if fields.iter().all(|(_, field)| matches!(field, Pattern::Ignore)) =>
                {
                    Pattern::Ignore
                }
                _ => pattern,
            })
        };
        Ok(match self.peek() {
            TokenKind::Underscore => {
                self.advance();
                Pattern::Ignore
            }
            TokenKind::OpenBracket => Pattern::Array(
                self.list(TokenKind::CloseBracket, "array pattern", inner)?,
                self.span_from(start),
            ),
            TokenKind::OpenBrace => {
                let fields = self.list(TokenKind::CloseBrace, "object pattern", |parser| {
                    let name = parser.name("a key")?;
                    let key = name.text.clone();
                    Ok((
                        key,
                        if parser.eat(TokenKind::Colon) {
                            inner(parser)?
                        } else {
                            Pattern::Name(name)
                        },
                    ))
                })?;
                Pattern::Object(fields, self.span_from(start))
            }
            _ => Pattern::Name(self.name(expected)?),
        })
    }

    fn delete(&mut self) -> Result<Statement> {
        self.advance();
        let operand = self.operand()?;
        let span = operand.span;
        let target = into_target(operand).filter(|target| !target.members.is_empty());
        let message = "DELETE removes a member, as in `DELETE user.name` or `DELETE user[key]`";
        target.map(Statement::Delete).ok_or_else(|| syntax_error(message, span))
    }

    fn assignment_or_expression(&mut self) -> Result<Statement> {
        let (first, second, before) = (self.token(0), self.peek_second(), self.previous().kind);
        if !self.at_expression() {
            return Err(self.stray(first));
        }
        let expression = self.expression()?;
        if self.peek().is_assignment() {
            let span = expression.span;
            let target = into_target(expression).filter(|_| first.kind.is_name());
            let message = "only a variable or a member of one can be assigned";
            return self.assignment(target.ok_or_else(|| syntax_error(message, span))?);
        }
        // A stray word after a complete statement is more likely a slip than a statement.
        let is_call = first.kind == TokenKind::Namespace
            || (first.kind.is_word() && second == TokenKind::OpenParenthesis);
        let has_effect = matches!(
            expression.kind,
            tree::ExpressionKind::Dispatch(_)
                | tree::ExpressionKind::Wait(_)
                | tree::ExpressionKind::Recover(..)
        );
        let stands_apart =
            first.starts_line || matches!(before, TokenKind::OpenBrace | TokenKind::CloseBrace);
        let starts_with_keyword = matches!(
            first.kind,
            TokenKind::Keyword(Keyword::Query | Keyword::Match | Keyword::Waitfor)
        );
        if is_call || has_effect || stands_apart || starts_with_keyword {
            return Ok(Statement::Expression(expression));
        }
        Err(self.stray(first))
    }

    fn stray(&self, token: Token) -> Error {
        let found = text::abbreviate(self.text(token), 30);
        syntax_error(format_args!("unexpected '{found}'"), token.span)
    }

    fn assignment(&mut self, target: Target) -> Result<Statement> {
        let operator = match self.advance().kind {
            TokenKind::PlusAssign => Some(Operator::Add),
            TokenKind::MinusAssign => Some(Operator::Subtract),
            TokenKind::StarAssign => Some(Operator::Multiply),
            TokenKind::SlashAssign => Some(Operator::Divide),
            _ => None,
        };
        let value = self.expression()?;
        Ok(Statement::Assign(Box::new(Assignment { target, operator, value })))
    }
}

fn make_distinct(value: Expression) -> Result<Expression> {
    if let tree::ExpressionKind::Constant(_)
    | tree::ExpressionKind::Template(_)
    | tree::ExpressionKind::Record(..)
    | tree::ExpressionKind::Object(_) = value.kind
    {
        return Err(syntax_error("the value after RETURN DISTINCT must be an array", value.span));
    }
    Ok(Expression { span: value.span, kind: tree::ExpressionKind::Distinct(Box::new(value)) })
}

fn into_target(expression: Expression) -> Option<Target> {
    let (source, steps) = match expression.kind {
        tree::ExpressionKind::Path(source, steps) => (source.kind, steps),
        other => (other, Vec::new()),
    };
    let tree::ExpressionKind::Variable(variable) = source else { return None };
    let members = steps.into_iter().map(|step| match step.kind {
        StepKind::Key { key, access, .. } => Some(Member {
            key: Expression {
                kind: tree::ExpressionKind::Constant(Value::String(key)),
                span: step.span,
            },
            access,
        }),
        StepKind::Index(member) => Some(member),
        _ => None,
    });
    Some(Target { variable, members: members.collect::<Option<_>>()?, span: expression.span })
}
