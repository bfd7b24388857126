//! Narrowing nodes by predicates, without trying the positions that cannot pass.

use std::ops::Range;

use super::evaluate::{Evaluator, Focus, Value};
use super::expression::{Comparison, Expression, Kind, Operator, Predicate};
use super::functions::Function;
use super::index::Item;
use super::sets::Runs;
use crate::fql::Result;
use crate::limits;

/// How many nodes from the start of an axis can pass this predicate.
pub fn most_wanted(predicate: &Predicate) -> usize {
    if let Predicate::Bounds(bounds) = predicate
        && let [(Comparison::Equal | Comparison::Less | Comparison::AtMost, limit)] = &bounds[..]
        && let Kind::Constant(Value::Number(limit)) = limit.kind
    {
        return limit as usize;
    }
    usize::MAX
}

/// The dividend and the divisor of `a mod 3`, if the divisor is a constant whole number above zero.
fn remainder(expression: &Expression) -> Option<(&Expression, usize)> {
    let Kind::Binary(Operator::Modulo, sides) = &expression.kind else { return None };
    let Kind::Constant(Value::Number(divisor)) = sides[1].kind else { return None };
    (divisor >= 1.0 && divisor.fract() == 0.0).then_some((&sides[0], divisor as usize))
}

/// A number of positions after which an expression repeats its values, as `position() mod 3` does.
pub fn period(expression: &Expression) -> Option<usize> {
    limits::descend().ok()?;
    let parts = match &expression.kind {
        _ if !expression.counts() => return Some(1),
        _ if let Some((dividend, divisor)) = remainder(expression) => {
            let is_shifted = matches!(&dividend.kind, Kind::Binary(Operator::Add | Operator::Subtract, sides)
                if sides[0].is_position() && matches!(sides[1].kind, Kind::Constant(Value::Number(1.0))));
            return (dividend.is_position() || is_shifted).then_some(divisor);
        }
        Kind::Binary(_, sides) => &sides[..],
        Kind::Call(Function::Boolean | Function::Not, arguments) => arguments,
        _ => return None,
    };
    parts.iter().try_fold(1, |all: usize, part| match period(part)? {
        own if all.is_multiple_of(own) => Some(all),
        own => all.checked_mul(own),
    })
}

impl Evaluator<'_, '_> {
    /// Those of `runs` that pass each predicate in turn.
    pub fn narrow(
        &self,
        items: &[Item],
        mut runs: Runs,
        predicates: &[Predicate],
        is_reverse: bool,
    ) -> Result<Runs> {
        for (at, predicate) in predicates.iter().enumerate() {
            let size = runs.count();
            match predicate {
                _ if size == 0 => break,
                Predicate::Bounds(bounds) => {
                    let mut ranks = 0..size;
                    for (comparison, limit) in bounds {
                        let own = self.ranks(*comparison, limit, size)?;
                        ranks = ranks.start.max(own.start)..ranks.end.min(own.end);
                    }
                    let Range { start, end } = ranks;
                    runs.keep(if is_reverse { size - end..size - start } else { start..end });
                }
                Predicate::Node(test) | Predicate::Position(test) => {
                    let wanted = predicates.get(at + 1).map_or(usize::MAX, most_wanted);
                    runs = self.passing(items, &runs, test, wanted, is_reverse)?;
                }
            }
        }
        Ok(runs)
    }

    /// The nearest `wanted` of `runs` that pass a test.
    fn passing(
        &self,
        items: &[Item],
        runs: &Runs,
        test: &Expression,
        wanted: usize,
        is_reverse: bool,
    ) -> Result<Runs> {
        let (size, mut places) = (runs.count(), runs.places());
        let (mut kept, mut found, mut next_rank) = (Runs::default(), 0, 0);
        for rank in self.possible_ranks(test, size)?.places() {
            let skipped = rank - next_rank;
            next_rank = rank + 1;
            let place = if is_reverse { places.nth_back(skipped) } else { places.nth(skipped) };
            let Some(place) = place.filter(|_| found < wanted) else { break };
            if self.boolean(test, Focus { item: items[place], position: rank + 1, size })? {
                kept.push(place..place + 1);
                found += 1;
            }
        }
        if is_reverse {
            kept.merge();
        }
        Ok(kept)
    }

    /// Positions, counted from 0, among which are all that pass a test.
    fn possible_ranks(&self, test: &Expression, size: usize) -> Result<Runs> {
        limits::descend()?;
        let Kind::Binary(operator, sides) = &test.kind else { return Ok(Runs::one(0..size)) };
        let [left, right] = &**sides;
        Ok(match *operator {
            Operator::Or | Operator::And if test.counts() => {
                let (mut one, other) =
                    (self.possible_ranks(left, size)?, self.possible_ranks(right, size)?);
                if *operator == Operator::And {
                    return Ok(if one.count() < other.count() { one } else { other });
                }
                one.0.extend(other.0);
                one.merge();
                one
            }
            Operator::Compare(comparison) if test.is_bound() => {
                Runs::one(match left.is_position() {
                    true => self.ranks(comparison, right, size)?,
                    false => self.ranks(comparison.mirrored(), left, size)?,
                })
            }
            // `[position() mod 2]` means `[position() = position() mod 2]`.
            Operator::Compare(Comparison::Equal)
                if left.is_position()
                    && let Some((_, divisor)) = remainder(right) =>
            {
                Runs::one(0..size.min(divisor))
            }
            _ => Runs::one(0..size),
        })
    }

    /// The positions that compare so with `limit`, counted from 0.
    fn ranks(
        &self,
        comparison: Comparison,
        limit: &Expression,
        size: usize,
    ) -> Result<Range<usize>> {
        let limit = self.number(limit, Focus { size, ..Focus::on(self.root) })?;
        let (first, last) = match comparison {
            _ if limit.is_nan() => return Ok(0..0),
            Comparison::Less => (1.0, limit.ceil() - 1.0),
            Comparison::AtMost => (1.0, limit.floor()),
            Comparison::Greater => (limit.floor() + 1.0, f64::INFINITY),
            Comparison::AtLeast => (limit.ceil(), f64::INFINITY),
            Comparison::Equal | Comparison::NotEqual => (limit.ceil(), limit.floor()),
        };
        let (first, last) = (first.max(1.0), last.min(size as f64));
        Ok(if first <= last { first as usize - 1..last as usize } else { 0..0 })
    }
}
