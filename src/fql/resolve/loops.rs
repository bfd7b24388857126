//! Resolves loops, whose clauses change what is in scope.

use std::mem;

use super::scope::Meaning;
use super::{Resolver, Use};
use crate::fql::syntax::tree::{
    Action, Aggregate, Barrier, Body, Collect, Entry, Expression, ExpressionKind, Loop, LoopEnd,
    Pattern, Source, Statement,
};
use crate::fql::{Error, Result};

/// Enough of a loop's variables to tell which item a message is about.
const NAMED_VARIABLES: usize = 3;

impl Resolver {
    pub(super) fn for_loop(&mut self, inner: &mut Loop) -> Result<()> {
        if let Source::Each { items, .. } = &mut inner.source {
            self.expression(items)?;
        }
        self.scoped(|resolver| {
            resolver.scopes.start_block();
            resolver.loop_variables(&mut inner.source)?;
            for stage in &mut inner.stages {
                resolver.actions(&mut stage.actions)?;
                match &mut stage.barrier {
                    Barrier::Sort(sort) => {
                        resolver.each(sort.keys.iter_mut().map(|key| &mut key.value))?;
                        sort.carried.extend(resolver.scopes.variables().map(|name| name.place));
                    }
                    Barrier::Collect(collect) => resolver.collect(collect)?,
                }
            }
            if let Some(variables) = &mut inner.watched {
                variables.extend(resolver.scopes.variables().take(NAMED_VARIABLES).cloned());
            }
            resolver.actions(&mut inner.actions)?;
            match &mut inner.end {
                LoopEnd::Nothing => Ok(()),
                LoopEnd::Return { value, .. } => {
                    resolver.expression(value)?;
                    if inner.watched.is_some() && resolver.is_answer(value) {
                        resolver.uses.push(Use::Check);
                    }
                    Ok(())
                }
                LoopEnd::Flatten(last) => resolver.for_loop(last),
            }
        })
    }

    fn loop_variables(&mut self, source: &mut Source) -> Result<()> {
        match source {
            Source::Each { value, key, spare, .. } => {
                if !matches!(value, Pattern::Name(_)) {
                    *spare = self.scopes.new_slot();
                }
                self.pattern(value, Meaning::Constant)?;
                key.iter_mut().try_for_each(|key| self.scopes.declare(key, Meaning::Constant))
            }
            Source::While { counter, condition, .. } => {
                counter
                    .iter_mut()
                    .try_for_each(|counter| self.scopes.declare(counter, Meaning::Constant))?;
                self.expression(condition)
            }
        }
    }

    fn actions(&mut self, actions: &mut [Action]) -> Result<()> {
        actions.iter_mut().try_for_each(|action| match action {
            Action::Statement(statement) => self.statement(statement),
            Action::Filter(condition) => self.expression(condition),
            Action::Limit(limit, counter) => {
                *counter = self.scopes.new_slot();
                self.limit(limit)
            }
        })
    }

    fn collect(&mut self, collect: &mut Collect) -> Result<()> {
        let Collect { keys, count, aggregates, into } = collect;
        self.each(keys.iter_mut().map(|(_, key)| key))?;
        aggregates.iter_mut().try_for_each(|aggregate| self.aggregate(aggregate))?;
        if let Some((name, projection)) = into {
            let everything = || {
                ExpressionKind::object(
                    self.scopes.variables().cloned().map(Entry::shorthand).collect(),
                )
            };
            let projection = projection
                .get_or_insert_with(|| Expression { kind: everything(), span: name.span });
            self.expression(projection)?;
        }
        let mut names: Vec<_> = keys.iter_mut().map(|(name, _)| name).chain(count).collect();
        names.extend(aggregates.iter_mut().map(|aggregate| &mut aggregate.name));
        names.extend(into.iter_mut().map(|(name, _)| name));
        names.iter().try_for_each(|name| self.scopes.require_new(name, Meaning::Constant))?;
        self.scopes.collect();
        names.into_iter().try_for_each(|name| self.scopes.declare(name, Meaning::Constant))
    }

    fn aggregate(&mut self, aggregate: &mut Aggregate) -> Result<()> {
        self.expression(&mut aggregate.call)?;
        let span = aggregate.call.span;
        let unguarded = match &mut aggregate.call.kind {
            ExpressionKind::Recover(guarded, _) => &mut guarded.kind,
            other => other,
        };
        let arguments = match unguarded {
            ExpressionKind::Call(call) if !call.arguments.is_empty() => &mut call.arguments,
            _ => {
                return Err(Error::compile(
                    "AGGREGATE requires a function call with an argument",
                    span,
                ));
            }
        };
        for argument in arguments {
            let slot = self.scopes.new_slot();
            let gathered = Expression { kind: ExpressionKind::Local(slot), span: argument.span };
            aggregate.inputs.push((mem::replace(argument, gathered), slot));
        }
        Ok(())
    }
}

type Visit<'a> = &'a mut dyn FnMut(&mut Loop, bool);

/// Visits the loops that stand or are returned at the top level, and those that stand or are
/// returned in such a loop, saying whether each one's values reach the result.
pub fn visit_top_level_loops(body: &mut Body, visit: Visit<'_>) {
    body.statements.iter_mut().for_each(|statement| visit_statement(statement, visit));
    body.result.iter_mut().for_each(|result| visit_value(result, true, visit));
}

fn visit_statement(statement: &mut Statement, visit: Visit<'_>) {
    match statement {
        Statement::Loop(inner) => visit_loop(inner, false, visit),
        Statement::Expression(value) => visit_value(value, false, visit),
        _ => {}
    }
}

fn visit_value(value: &mut Expression, is_kept: bool, visit: Visit<'_>) {
    match &mut value.kind {
        ExpressionKind::Loop(inner) => visit_loop(inner, is_kept, visit),
        ExpressionKind::Distinct(value) | ExpressionKind::Recover(value, _) => {
            visit_value(value, is_kept, visit)
        }
        _ => {}
    }
}

fn visit_loop(inner: &mut Loop, is_kept: bool, visit: Visit<'_>) {
    visit(inner, is_kept);
    let stages = inner.stages.iter_mut().flat_map(|stage| &mut stage.actions);
    for action in stages.chain(&mut inner.actions) {
        if let Action::Statement(statement) = action {
            visit_statement(statement, visit);
        }
    }
    match &mut inner.end {
        LoopEnd::Nothing => {}
        LoopEnd::Return { value, .. } => visit_value(value, is_kept, visit),
        LoopEnd::Flatten(last) => visit_loop(last, is_kept, visit),
    }
}
