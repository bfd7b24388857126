//! Unknown keys in options objects that are written out in the script.
//!
//! They are findings for `lab check`, not compile errors: a run raises the same error when it
//! reaches the object, and neither `?` nor `ON ERROR` catches it.

use crate::fql::syntax::tree::{
    Call, Callee, Expression, ExpressionKind, Method, Query, Step, StepKind, Wait,
};
use crate::fql::{Clause, Error, Keys, Library, Value};

/// Adds those of `expression` itself, which has been resolved, and not those of its parts.
pub fn find(expression: &Expression, library: Library, found: &mut Vec<Error>) {
    let mut search = Search { function_library: library, found };
    match &expression.kind {
        ExpressionKind::Call(call) => search.call(call),
        ExpressionKind::Query(_, query) => search.query(query),
        ExpressionKind::Path(_, steps) => search.steps(steps),
        ExpressionKind::Dispatch(dispatch) => {
            let event = constant_text(&dispatch.event);
            search.clause(Clause::DispatchWith, event, dispatch.payload.as_ref());
            search.clause(Clause::DispatchOptions, event, dispatch.options.as_ref());
        }
        ExpressionKind::Wait(wait) => search.wait(wait),
        _ => {}
    }
}

struct Search<'a> {
    function_library: Library,
    found: &'a mut Vec<Error>,
}

impl Search<'_> {
    fn call(&mut self, call: &Call) {
        let Callee::Library(function, name) = call.callee else { return };
        let Some((first, keys)) = function.options else { return };
        for argument in call.arguments.iter().skip(first) {
            unknown_keys(argument, keys, name, self.found);
        }
    }

    fn query(&mut self, query: &Query) {
        let dialect = Some(query.dialect.as_deref().unwrap_or_default());
        self.clause(Clause::QueryWith, dialect, query.params.as_ref());
        self.clause(Clause::QueryOptions, dialect, query.options.as_ref());
    }

    fn steps(&mut self, steps: &[Step]) {
        for step in steps {
            match &step.kind {
                StepKind::Query(query) => self.query(query),
                StepKind::Expand(expansion) => self.steps(&expansion.each),
                _ => {}
            }
        }
    }

    fn wait(&mut self, wait: &Wait) {
        if let Method::Event { .. } = wait.method {
            for arm in &wait.arms {
                let event = constant_text(&arm.subject);
                self.clause(Clause::EventOptions, event, arm.options.as_ref());
            }
        }
    }

    /// The host value is not known before the run, so the object is wrong only if it is wrong for
    /// every kind of host. The kind that it fits best gives the errors. `name` is `None` where the
    /// script computes it.
    fn clause(&mut self, clause: Clause, name: Option<&str>, object: Option<&Expression>) {
        let Some(object) = object else { return };
        let families = self.function_library.iter().copied().flatten();
        let functions = families.flat_map(|family| family.functions);
        let rows = functions.flat_map(|function| function.clauses).copied().flatten();
        let owner = clause.owner(name.unwrap_or_default());
        let errors_by_kind = rows
            .filter(|row| row.clause == clause && name.is_none_or(|name| row.is_for(name)))
            .map(|row| {
                let mut errors = Vec::new();
                unknown_keys(object, row.keys, &owner, &mut errors);
                errors
            });
        self.found.extend(errors_by_kind.min_by_key(Vec::len).unwrap_or_default());
    }
}

fn unknown_keys(expression: &Expression, keys: &Keys, owner: &str, found: &mut Vec<Error>) {
    if let ExpressionKind::Array(items) = &expression.kind {
        for item in items.iter().filter(|item| !item.spread) {
            check_object(&item.value, keys, owner, found);
        }
        return;
    }
    let fields = written_fields(expression);
    if keys.may_be_by_name && fields.iter().all(|(_, value)| may_be_object(value)) {
        for (_, value) in fields {
            check_object(value, keys, owner, found);
        }
    } else {
        check_object(expression, keys, owner, found);
    }
}

fn check_object(object: &Expression, keys: &Keys, owner: &str, found: &mut Vec<Error>) {
    let fields = written_fields(object);
    if fields.iter().any(|&(key, _)| Some(key) == keys.other_argument_key) {
        return;
    }
    for (key, value) in fields {
        if let Some(nested) = keys.nested(key) {
            unknown_keys(value, nested, &format!("`{key}`"), found);
        } else if !keys.has(key) {
            found.push(keys.unknown(key, owner).at(value.span));
        }
    }
}

/// The fields of an object literal, without spreads and computed keys. Anything else has none.
fn written_fields(expression: &Expression) -> Vec<(&str, &Expression)> {
    match &expression.kind {
        ExpressionKind::Record(shape, values) => shape.keys().zip(values).collect(),
        ExpressionKind::Object(entries) => entries
            .iter()
            .filter_map(|entry| Some((constant_text(entry.key.as_ref()?)?, &entry.value)))
            .collect(),
        _ => Vec::new(),
    }
}

fn may_be_object(expression: &Expression) -> bool {
    !matches!(
        expression.kind,
        ExpressionKind::Constant(_) | ExpressionKind::Template(_) | ExpressionKind::Array(_)
    )
}

fn constant_text(expression: &Expression) -> Option<&str> {
    match &expression.kind {
        ExpressionKind::Constant(Value::String(text)) => Some(text),
        _ => None,
    }
}
