//! Finds the function of each call.

use super::scope::Meaning;
use super::{MAX_MISTAKES, Resolver, Use};
use crate::fql::syntax::tree::{Call, Callee, Expression, ExpressionKind};
use crate::fql::{Error, Function, Purpose, Result, Span, Text, function, v1};
use crate::text;

impl Resolver {
    pub(super) fn call(&mut self, call: &mut Call, span: Span) -> Result<()> {
        let (name, count) = (&call.name, call.arguments.len());
        let is_bare = !name.text.contains(':');
        if is_bare
            && let Some(Meaning::Function { index, arity, level }) = self.scopes.callee(name)?
        {
            if arity != count {
                return Err(Error::compile(
                    format_args!(
                        "invalid number of arguments: '{}' takes {arity}, but got {count}",
                        name.text
                    ),
                    span,
                ));
            }
            if let Some(own_index) = index.checked_sub(self.functions.first_own()) {
                self.captures.note_call(own_index, level, name, self.scopes.slots());
            }
            self.note_use(Use::Function(index));
            call.callee = Callee::User(index);
        } else {
            match self.find_in_library(call, span) {
                Ok(callee) => call.callee = callee,
                Err(error) => self.note_bad_call(error),
            }
        }
        call.arguments.iter_mut().try_for_each(|argument| self.expression(argument))
    }

    fn note_bad_call(&mut self, error: Error) {
        let is_new = || self.bad_calls.iter().all(|known| known.message != error.message);
        if self.bad_calls.len() < MAX_MISTAKES && is_new() {
            self.bad_calls.push(error);
        }
    }

    fn find_in_library(&mut self, call: &Call, span: Span) -> Result<Callee> {
        let wanted = self.expand_alias(&call.name.text).to_ascii_uppercase();
        let Some((function, name)) = function::find(self.function_library, &wanted) else {
            let error = Error::compile(
                format_args!("unresolved function: {}", call.name.text),
                call.name.span,
            );
            if let Some(advice) = super::add_ons::advice(&wanted) {
                return Err(error.note(advice));
            }
            if let Some(advice) = v1::unknown_function(&wanted) {
                return Err(v1::explain(error, advice));
            }
            // Suggestions cost a pass over the library, so make none that would not be shown.
            let is_repeat = self.bad_calls.iter().any(|known| known.message == error.message);
            return Err(if is_repeat || self.bad_calls.len() == MAX_MISTAKES {
                error
            } else {
                error.suggest(self.nearest_function(&wanted))
            });
        };
        let count = call.arguments.len();
        if !(function.fewest_arguments..=function.most_arguments).contains(&count) {
            let expected = expected_arguments(function);
            let message = format_args!(
                "invalid number of arguments: {name} expects {expected}, but got {count}"
            );
            let error = Error::compile(message, span)
                .note(format!("the form is {name}({})", function.parameters));
            return Err(v1::explain(error, v1::argument_count(name, count)));
        }
        match function.purpose {
            Purpose::Assertion => {
                self.first_assertion.get_or_insert(span);
                self.uses.push(Use::Assertion);
            }
            Purpose::Failure | Purpose::Wait => self.uses.push(Use::Check),
            _ => {}
        }
        if self.notes_mentions {
            self.uses.push(Use::LibraryFunction(name));
        }
        if function.mutates {
            self.uses.push(Use::Write);
        }
        if let Some(difference) = function.difference {
            self.differences.push((call.name.span, difference));
        }
        Ok(Callee::Library(function, name))
    }

    fn expand_alias(&self, name: &Text) -> Text {
        let head = name.split(':').next().unwrap_or(name);
        match self.aliases.get(head).or_else(|| self.functions.imports.aliases.get(head)) {
            Some(target) => target.clone() + &name[head.len()..],
            None => name.clone(),
        }
    }

    fn nearest_function(&self, wanted: &str) -> Option<&str> {
        let names = || function::all_names(self.function_library).map(|(_, name)| name);
        let last_part = |name: &'static str| name.rsplit("::").next().unwrap_or(name);
        text::nearest(wanted, self.scopes.names(true).chain(names().map(|name| name as &str)))
            .or_else(|| names().find(|&name| wanted.rsplit("::").next() == Some(last_part(name))))
            // A longer name, as another tool has it: T::EQUAL, SELECT_OPTION.
            .or_else(|| {
                let starts = names().filter(|name| name.len() > 3 && wanted.starts_with(name));
                starts.max_by_key(|name| name.len())
            })
    }
}

fn expected_arguments(function: &Function) -> String {
    let (fewest, most) = (function.fewest_arguments, function.most_arguments);
    let noun =
        if fewest == 1 && (most == 1 || most == usize::MAX) { "argument" } else { "arguments" };
    match most {
        usize::MAX => format!("at least {fewest} {noun}"),
        _ if fewest == most => format!("{most} {noun}"),
        _ => format!("{fewest} to {most} {noun}"),
    }
}

/// Marks the calls of function `own` whose value `result` passes on unchanged.
pub(super) fn mark_tail_calls(result: &mut Expression, own: usize) {
    match &mut result.kind {
        ExpressionKind::Call(call) if matches!(call.callee, Callee::User(index) if index == own) => {
            call.callee = Callee::Tail
        }
        ExpressionKind::Logic(_, operands) => mark_tail_calls(&mut operands[1], own),
        ExpressionKind::Conditional(parts) => {
            parts[1..].iter_mut().for_each(|branch| mark_tail_calls(branch, own))
        }
        ExpressionKind::Match(choice) => {
            choice.arms.iter_mut().for_each(|arm| mark_tail_calls(&mut arm.result, own));
            mark_tail_calls(&mut choice.otherwise, own);
        }
        _ => {}
    }
}
