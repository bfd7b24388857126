//! Forms of an expression that mean the same, and are quicker to evaluate for many nodes.

use xpath_eval::Axis;

use super::evaluate::Value;
use super::expression::{Comparison, Expression, HERE, Kind, Operator, Predicate, Step, Type};
use super::functions::Function;
use super::index::Test;
use crate::fql::Result;
use crate::limits;

impl Expression {
    /// Whether it is a path whose nodes are likely to be those of the next context node too.
    fn is_shared_path(&self) -> bool {
        matches!(&self.kind, Kind::Path(_, steps) if steps.iter().any(Step::is_shared))
    }

    /// As a Boolean. `a/b` becomes `a[b]`, so that each `a` is asked once whether it has a `b`.
    pub fn truth(self) -> Result<Self> {
        limits::descend()?;
        let is_shared_path = self.is_shared_path();
        let expression = match self.kind {
            _ if self.result == Type::Boolean => return Ok(self),
            Kind::Binary(Operator::Union, sides) => {
                let [left, right] = *sides;
                return Ok(Self::binary(Operator::Or, left.truth()?, right.truth()?));
            }
            Kind::Path(start, mut steps) if is_shared_path => {
                let rest = steps.split_off(1);
                let first = &mut steps[0];
                if !rest.is_empty() {
                    first.add(Predicate::Node(Self::path(HERE, rest).truth()?));
                }
                // Where nodes are tried one by one, the first that passes is enough.
                let goes_up = matches!(first.axis, Axis::Ancestor | Axis::AncestorOrSelf);
                if (goes_up && !first.counts())
                    || matches!(first.predicates.last(), Some(Predicate::Position(_)))
                {
                    first.add(Predicate::Bounds(vec![(Comparison::Equal, Self::number(1.0))]));
                }
                Self::path(*start, steps)
            }
            _ => self,
        };
        Ok(Self::call(Function::Boolean, Type::Boolean, vec![expression]))
    }

    /// The axis of a path that is one step sideways from the context node, and does not count.
    fn sideways_axis(&self) -> Option<Axis> {
        let Kind::Path(start, steps) = &self.kind else { return None };
        let (Kind::Here, [step]) = (&start.kind, &steps[..]) else { return None };
        let is_sideways = matches!(
            step.axis,
            Axis::FollowingSibling | Axis::PrecedingSibling | Axis::Following | Axis::Preceding
        );
        (is_sideways && !step.counts()).then_some(step.axis)
    }

    /// `following::a | following::b` becomes `following::node()[self::a | self::b]`, whose nodes are
    /// a range of one list.
    pub fn union(mut left: Self, mut right: Self) -> Result<Self> {
        let Some(axis) = left.sideways_axis().filter(|axis| right.sideways_axis() == Some(*axis))
        else {
            return Ok(Self::binary(Operator::Union, left, right));
        };
        for side in [&mut left, &mut right] {
            if let Kind::Path(_, steps) = &mut side.kind {
                steps[0].axis = Axis::SelfAxis;
            }
        }
        let mut step = Step::new(axis, Test::Node);
        step.add(Predicate::Node(Self::binary(Operator::Union, left, right).truth()?));
        Ok(Self::path(HERE, vec![step]))
    }

    /// `a = 1` becomes `a[. = 1]`, for the same reason.
    pub fn compare(comparison: Comparison, mut left: Self, right: Self) -> Result<Self> {
        let is_fixed = |side: &Self| {
            let is_known = matches!(side.kind, Kind::Constant(_) | Kind::Remembered(_));
            is_known && side.uses == 0 && side.result != Type::Boolean
        };
        if is_fixed(&left) && !is_fixed(&right) {
            return Self::compare(comparison.mirrored(), right, left);
        }
        let operator = Operator::Compare(comparison);
        if is_fixed(&right)
            && left.is_shared_path()
            && let Kind::Path(_, steps) = &mut left.kind
            && let Some(last) = steps.last_mut()
        {
            last.add(Predicate::Node(Self::binary(operator, HERE, right)));
            return left.truth();
        }
        let comparison = match right.kind {
            _ if comparison != Comparison::NotEqual || !left.is_position() => comparison,
            // So written, these two are bounds.
            Kind::Constant(Value::Number(1.0)) => Comparison::Greater,
            Kind::Call(Function::Last, _) => Comparison::Less,
            _ => comparison,
        };
        Ok(Self::binary(Operator::Compare(comparison), left, right))
    }

    /// Whether all that counts in it is bounds, joined by `and`.
    fn is_bounded(&self) -> bool {
        match &self.kind {
            Kind::Binary(Operator::And, sides) => sides.iter().all(Self::is_bounded),
            _ => !self.counts() || self.is_bound(),
        }
    }

    /// `[position() < 3 and @id]` becomes `[position() < 3][@id]`.
    pub fn into_predicates(mut self) -> Result<Vec<Predicate>> {
        if self.result == Type::Number {
            let position = Self::call(Function::Position, Type::Number, Vec::new());
            self = Self::binary(Operator::Compare(Comparison::Equal), position, self);
        }
        if !self.counts() {
            return Ok(vec![Predicate::Node(self.truth()?)]);
        }
        if !self.is_bounded() {
            return Ok(vec![Predicate::Position(self)]);
        }
        let (mut pending, mut bounds, mut predicates) = (vec![self], Vec::new(), Vec::new());
        while let Some(part) = pending.pop() {
            let counts = part.counts();
            match part.kind {
                Kind::Binary(Operator::And, sides) => pending.extend(*sides),
                Kind::Binary(Operator::Compare(comparison), sides) if counts => {
                    bounds.push(match *sides {
                        [left, right] if left.is_position() => (comparison, right),
                        [left, _] => (comparison.mirrored(), left),
                    });
                }
                _ => predicates.push(Predicate::Node(part)),
            }
        }
        predicates.insert(0, Predicate::Bounds(bounds));
        Ok(predicates)
    }
}
