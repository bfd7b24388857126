//! What kind of value an expression gives, as far as its form shows.
//!
//! In test code an answer that nobody reads is a check. This tells answers from data and actions.

use super::{Functions, Routine};
use crate::fql::syntax::tree::{
    Binary, Callee, Expression, ExpressionKind, Fallback, Logic, Recovery, Statement, StepKind,
};
use crate::fql::value::QueryMode;
use crate::fql::{Purpose, Value};

/// Forms that are nested deeper count as [`Gives::Data`], which keeps this quick and its stack small.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Gives {
    /// Yes or no, and it is written for that alone: a comparison, a `WAITFOR`, `CONTAINS(..)`.
    Answer,
    /// A variable, a parameter or a member of one.
    Read,
    /// It does something, and gives `false` if it could not: `CLICK(..)`.
    Action,
    /// A `T::` call or a `WAIT_` function, which raises by itself.
    Assertion,
    /// NONE on purpose: the literal, or a `FUNC` with no result.
    Nothing,
    #[default]
    Data,
}

pub fn gives(expression: &Expression, functions: &Functions) -> Gives {
    Classifier { functions, depth: 0 }.of(expression)
}

/// Sets each function's [`Routine::gives`]. One may call another that is declared after it.
pub fn classify_functions(functions: &mut Functions) {
    for _ in 0..MAX_DEPTH {
        let mut has_changed = false;
        for index in 0..functions.own.len() {
            if functions.own[index].gives == Gives::Data {
                functions.own[index].gives = function_gives(&functions.own[index], functions);
                has_changed |= functions.own[index].gives != Gives::Data;
            }
        }
        if !has_changed {
            return;
        }
    }
}

fn function_gives(function: &Routine, functions: &Functions) -> Gives {
    let Some(result) = &function.result else { return Gives::Nothing };
    let only_binds = function.statements.iter().all(|it| matches!(it, Statement::Bind { .. }));
    match gives(result, functions) {
        Gives::Answer if !only_binds => Gives::Action,
        // It may well be called for its effect, with a result of 0 or NONE. Only `false` is a no.
        Gives::Read => Gives::Action,
        other => other,
    }
}

#[derive(Clone, Copy)]
struct Classifier<'a> {
    functions: &'a Functions,
    depth: usize,
}

impl Classifier<'_> {
    fn of(self, expression: &Expression) -> Gives {
        if self.depth > MAX_DEPTH {
            return Gives::Data;
        }
        let inner = Self { depth: self.depth + 1, ..self };
        match &expression.kind {
            ExpressionKind::Constant(Value::None) => Gives::Nothing,
            ExpressionKind::Variable(_)
            | ExpressionKind::Local(_)
            | ExpressionKind::Parameter(..) => Gives::Read,
            ExpressionKind::Binary(Binary::Range, _) => Gives::Data,
            ExpressionKind::Compare(..)
            | ExpressionKind::Binary(..)
            | ExpressionKind::Matches { .. } => Gives::Answer,
            ExpressionKind::Not(_) | ExpressionKind::Wait(_) => Gives::Answer,
            ExpressionKind::Query(_, query) if query.mode == QueryMode::Exists => Gives::Answer,
            ExpressionKind::Path(source, steps) => match steps.last().map(|step| &step.kind) {
                Some(StepKind::Test(_)) => Gives::Answer,
                _ if inner.of(source) == Gives::Read
                    && !steps.iter().any(|step| matches!(step.kind, StepKind::Query(_))) =>
                {
                    Gives::Read
                }
                _ => Gives::Data,
            },
            ExpressionKind::Call(call) => match call.callee {
                Callee::Library(function, _) => match function.purpose {
                    Purpose::Question => Gives::Answer,
                    Purpose::Action => Gives::Action,
                    Purpose::Assertion | Purpose::Failure | Purpose::Wait => Gives::Assertion,
                    Purpose::Other => Gives::Data,
                },
                Callee::User(index) => self.functions[index].gives,
                Callee::Tail | Callee::Unresolved => Gives::Data,
            },
            ExpressionKind::Logic(Logic::And | Logic::Or, operands) => {
                match (inner.of(&operands[0]), inner.of(&operands[1])) {
                    (Gives::Read, Gives::Read) => Gives::Read,
                    (
                        Gives::Answer | Gives::Read | Gives::Assertion,
                        Gives::Answer | Gives::Read,
                    ) => Gives::Answer,
                    _ => Gives::Data,
                }
            }
            ExpressionKind::Conditional(parts) => inner.of_branches(parts[1..].iter()),
            ExpressionKind::Match(choice) => inner
                .of_branches(choice.arms.iter().map(|arm| &arm.result).chain([&choice.otherwise])),
            ExpressionKind::Recover(guarded, recovery) => match (inner.of(guarded), &**recovery) {
                (guarded, Recovery::Handle { fallback: Fallback::Fail, .. }) => guarded,
                // The fallback is the script's own choice, unless it is `false`.
                (Gives::Answer | Gives::Action, _) => Gives::Action,
                _ => Gives::Data,
            },
            _ => Gives::Data,
        }
    }

    fn of_branches<'e>(self, branches: impl Iterator<Item = &'e Expression>) -> Gives {
        let mut is_answer = true;
        for branch in branches {
            match (self.of(branch), &branch.kind) {
                (Gives::Nothing, _) => return Gives::Nothing,
                (Gives::Answer, _) | (_, ExpressionKind::Constant(Value::Bool(_))) => {}
                _ => is_answer = false,
            }
        }
        if is_answer { Gives::Answer } else { Gives::Data }
    }
}
