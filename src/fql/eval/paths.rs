//! Members, expansions and array tests.

use super::Machine;
use super::loops::Flow;
use crate::fql::syntax::tree::{
    Access, Amount, Callee, Expansion, Expression, ExpressionKind, Member, Quantifier, Step,
    StepKind, Test,
};
use crate::fql::{Error, Host, Part, Result, Value, shortcuts};
use crate::{limits, text};

impl Machine<'_> {
    #[inline(never)]
    pub(super) fn path(&mut self, source: &Expression, steps: &[Step]) -> Result<Value> {
        if let Some(member) = self.peek_path(source, steps, 0, |member| Some(member.share())) {
            return Ok(member);
        }
        let source = self.evaluate(source)?;
        self.follow(source, steps, None)
    }

    /// Pushes the value of a path, or a value that has the same `part`.
    #[inline(never)]
    pub(super) fn push_part(
        &mut self,
        source: &Expression,
        steps: &[Step],
        part: Part,
    ) -> Result<()> {
        let value = match self.peek_path(source, steps, 0, |member| Some(member.share())) {
            Some(member) => member,
            None => {
                self.evaluate(source).and_then(|source| self.follow(source, steps, Some(part)))?
            }
        };
        self.stack.push(value);
        Ok(())
    }

    #[inline(never)]
    fn follow(
        &mut self,
        mut value: Value,
        mut steps: &[Step],
        part: Option<Part>,
    ) -> Result<Value> {
        let mut before = None;
        while let Some(step) = steps.split_off_first() {
            if let (Value::Host(host), StepKind::Key { key, .. }) = (&value, &step.kind)
                && shortcuts::enabled()
                && host.lists_own_items(key)
            {
                match (steps.first(), part) {
                    (None, Some(Part::Length)) => break,
                    (None, Some(Part::Ends)) => {
                        return ends(&value).map_err(|error| error.at(step.span));
                    }
                    // Skips the key: `node.children[2]` is `node[2]`, which builds no list.
                    (Some(next), _) if self.is_plain_index(next) => continue,
                    _ => {}
                }
            }
            if let (Value::Host(host), [next, rest @ ..]) = (&value, steps)
                && shortcuts::enabled()
                && let Some(member) = member_within(&**host, step, next)
            {
                (value, steps, before) = (member, rest, None);
                continue;
            }
            match self.step(&value, &step.kind) {
                Ok(next) => before = Some((std::mem::replace(&mut value, next), &step.kind)),
                Err(error) => return Err(note_missing_key(error.at(step.span), before)),
            }
        }
        Ok(value)
    }

    /// Whether the step takes an item by a whole number, and has no effect.
    #[inline(never)]
    fn is_plain_index(&mut self, step: &Step) -> bool {
        let StepKind::Index(Member { key, .. }) = &step.kind else { return false };
        self.peek_number(key).is_some_and(|number| number.as_int().is_some())
            || (only_reads(key) && matches!(self.evaluate(key), Ok(Value::Int(_))))
    }

    #[inline]
    fn step(&mut self, value: &Value, step: &StepKind) -> Result<Value> {
        match (step, value) {
            (StepKind::Key { key, cache, .. }, Value::Object(object)) => {
                Ok(object.fields().get_cached(key, cache).cloned().into())
            }
            (
                StepKind::Key { access, .. } | StepKind::Index(Member { access, .. }),
                Value::None,
            ) if *access != Access::Plain => Ok(Value::None),
            (StepKind::Key { key, .. }, _) => value.member(&key.clone().into()),

            (StepKind::Index(member), _) => value.member(&self.evaluate(&member.key)?),
            (StepKind::Expand(expansion), _) => self.expand(value, expansion),
            (StepKind::Test(test), _) => self.test(value, test).map(Value::Bool),
            (StepKind::Query(query), _) => self.query(value, query),
        }
    }

    #[inline(never)]
    fn expand(&mut self, source: &Value, expansion: &Expansion) -> Result<Value> {
        let flattened =
            (expansion.flatten > 0).then(|| flatten(source, expansion.flatten)).transpose()?;
        let (mut results, mut seen) = (Vec::new(), 0);
        let slot = expansion.item.place.slot;
        self.for_each(flattened.as_ref().unwrap_or(source), slot, None, &mut |machine| {
            if !expansion.filter.as_ref().map_or(Ok(true), |filter| machine.holds(filter))? {
                return Ok(Flow::Next);
            }
            if let Some(limit) = &expansion.limit {
                seen += 1;
                if let Some(flow) = machine.limited(limit, seen)? {
                    return Ok(flow);
                }
            }
            let result = match &expansion.result {
                Some(result) => machine.evaluate(result)?,
                None => std::mem::take(machine.local(slot)),
            };
            results.push(machine.follow(result, &expansion.each, None)?);
            Ok(Flow::Next)
        })?;
        Ok(results.into())
    }

    #[inline(never)]
    fn test(&mut self, source: &Value, test: &Test) -> Result<bool> {
        let Some(filter) = &test.filter else { return Ok(source.length()? > 0) };
        let (mut total, mut passed) = (0, 0);
        self.for_each(source, test.item.place.slot, None, &mut |machine| {
            total += 1;
            passed += i64::from(machine.holds(filter)?);
            Ok(Flow::Next)
        })?;
        match &test.amount {
            Amount::Quantified(Quantifier::Any) => Ok(passed > 0),
            Amount::Quantified(Quantifier::All) => Ok(passed == total),
            Amount::Quantified(Quantifier::None) => Ok(passed == 0),
            Amount::AtLeast(least) => Ok(passed >= self.evaluate_as(least, Value::to_int)?),
            Amount::Within(amount) => self.evaluate_as(amount, |amount| match amount {
                Value::Range(least, most) => Ok((*least..=*most).contains(&passed)),
                _ => Ok(passed == amount.to_int()?),
            }),
        }
    }
}

/// Whether it is made of variables, their members and lengths, and arithmetic.
fn only_reads(expression: &Expression) -> bool {
    match &expression.kind {
        ExpressionKind::Constant(_)
        | ExpressionKind::Variable(_)
        | ExpressionKind::Local(_)
        | ExpressionKind::Parameter(..) => true,
        ExpressionKind::Arithmetic(_, operands) => {
            limits::descend().is_ok() && operands.iter().all(only_reads)
        }
        ExpressionKind::Path(source, steps) => {
            only_reads(source) && steps.iter().all(|step| matches!(step.kind, StepKind::Key { .. }))
        }
        ExpressionKind::Call(call) => {
            matches!(call.callee, Callee::Library(function, _) if function.part.is_some())
                && call.arguments.iter().all(only_reads)
        }
        _ => false,
    }
}

/// Takes both steps of `link.attributes.href` or `link.attributes["data-id"]` at once.
fn member_within(host: &dyn Host, first: &Step, second: &Step) -> Option<Value> {
    let StepKind::Key { key, .. } = &first.kind else { return None };
    match &second.kind {
        StepKind::Key { key: name, .. } => host.get_within(key, name),
        StepKind::Index(member) if let ExpressionKind::Constant(name) = &member.key.kind => {
            host.get_within(key, name.as_str()?)
        }
        _ => None,
    }
}

/// The first and the last item of a host.
fn ends(host: &Value) -> Result<Value> {
    [0, host.length()? - 1].into_iter().map(|index| host.member(&index.into())).collect()
}

/// `before` is the step before the one that failed, with the value that it was taken on.
#[cold]
fn note_missing_key(error: Error, before: Option<(Value, &StepKind)>) -> Error {
    let Some((Value::Object(object), StepKind::Key { key, .. })) = &before else { return error };
    let fields = object.fields();
    if fields.contains(key) {
        return error;
    }
    let nearest = text::nearest(key, fields.keys().map(|key| key.as_str()));
    error.note(format!("the object has no key `{key}`")).suggest(nearest)
}

fn flatten(source: &Value, levels: usize) -> Result<Value> {
    let Value::Array(array) = source else {
        return Err(Error::invalid_type(format_args!(
            "only an Array can be flattened, got {}",
            source.describe()
        )));
    };
    Ok(array.flatten(levels)?.into())
}
