//! How far above its first node a search can get.

use xpath_eval::Axis;

use super::expression::{Expression, Kind, Predicate};
use super::functions::Function;
use crate::limits;

/// The search stays within the ancestor that is this many levels up. Nothing if it may go anywhere.
pub fn levels_up(expression: &Expression) -> Option<usize> {
    let mut reach = Reach { highest: 0 };
    reach.of(expression, 0)?;
    Some(reach.highest.unsigned_abs())
}

/// A level is 1 for the parent of the first node, and -1 for its children.
struct Reach {
    highest: isize,
}

impl Reach {
    /// The highest level of the nodes that an expression gives, for a context node at `level`.
    fn of(&mut self, expression: &Expression, level: isize) -> Option<isize> {
        limits::descend().ok()?;
        match &expression.kind {
            Kind::Constant(_) | Kind::Here => Some(level),
            Kind::Root => Some(0),
            Kind::Remembered(remembered) => self.of(&remembered.expression, level),
            Kind::Binary(_, sides) => {
                Some(self.of(&sides[0], level)?.max(self.of(&sides[1], level)?))
            }
            Kind::Call(Function::Id, _) => None,
            Kind::Call(_, arguments) => {
                for argument in arguments {
                    self.of(argument, level)?;
                }
                Some(level)
            }
            Kind::Filter(set, predicates) => {
                let level = self.of(set, level)?;
                self.of_predicates(predicates, level)
            }
            Kind::Path(start, steps) => {
                let mut level = self.of(start, level)?;
                for step in steps {
                    match step.axis {
                        Axis::SelfAxis | Axis::DescendantOrSelf => {}
                        Axis::Child | Axis::Descendant | Axis::Attribute => level -= 1,
                        Axis::Parent => level += 1,
                        Axis::FollowingSibling | Axis::PrecedingSibling => {
                            self.highest = self.highest.max(level + 1);
                        }
                        _ => return None,
                    }
                    self.highest = self.highest.max(level);
                    self.of_predicates(&step.predicates, level)?;
                }
                Some(level)
            }
        }
    }

    /// They leave the level as it is.
    fn of_predicates(&mut self, predicates: &[Predicate], level: isize) -> Option<isize> {
        for predicate in predicates {
            match predicate {
                Predicate::Node(test) | Predicate::Position(test) => {
                    self.of(test, level)?;
                }
                Predicate::Bounds(bounds) => {
                    for (_, limit) in bounds {
                        self.of(limit, level)?;
                    }
                }
            }
        }
        Some(level)
    }
}
