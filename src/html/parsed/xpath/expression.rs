//! A compiled expression: its parts, its type, and what its value depends on.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use xpath_eval::Axis;

use super::evaluate::Value;
use super::functions::Function;
use super::index::{Item, Test};
use super::sets::{Image, List};

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Nodes,
    Boolean,
    Number,
    String,
}

/// What a value depends on, as a sum of the four below.
pub type Uses = u8;
const NODE: Uses = 1;
/// Of the context node, only its parent.
pub const PARENT: Uses = 2;
const POSITION: Uses = 4;
const SIZE: Uses = 8;

pub struct Expression {
    pub kind: Kind,
    pub result: Type,
    pub uses: Uses,
}

pub enum Kind {
    Constant(Value),
    /// The context node.
    Here,
    /// The node that the search started from. As upstream, `//a` from an element searches that element.
    Root,
    Path(Box<Expression>, Vec<Step>),
    Filter(Box<Expression>, Vec<Predicate>),
    Binary(Operator, Box<[Expression; 2]>),
    Call(Function, Vec<Expression>),
    Remembered(Box<Remembered>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Or,
    And,
    Union,
    Compare(Comparison),
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Comparison {
    /// The one that holds with the sides swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            Self::Equal | Self::NotEqual => self,
        }
    }
}

/// An expression that many nodes would ask the same of.
pub struct Remembered {
    pub expression: Expression,
    pub key: Key,
    pub values: RefCell<HashMap<Option<Item>, Value>>,
}

#[derive(Clone, Copy)]
pub enum Key {
    Nothing,
    Parent,
    Node,
}

pub struct Step {
    pub axis: Axis,
    pub test: Test,
    pub predicates: Vec<Predicate>,
    /// How many nodes the predicates before the first that counts have been tried on.
    pub tried: Cell<usize>,
    /// All nodes of the page that pass the test and those predicates.
    pub passing: OnceCell<Rc<List>>,
    /// For a step to children or attributes: where it leads from a list that it keeps starting from.
    pub image: RefCell<Image>,
}

pub enum Predicate {
    /// It looks at the node alone.
    Node(Expression),
    /// It keeps a range of positions: those that compare so with each of these numbers.
    Bounds(Vec<(Comparison, Expression)>),
    /// Any other that counts.
    Position(Expression),
}

impl Predicate {
    pub fn counts(&self) -> bool {
        !matches!(self, Self::Node(_))
    }
}

impl Step {
    pub fn new(axis: Axis, test: Test) -> Self {
        Self {
            axis,
            test,
            predicates: Vec::new(),
            tried: Cell::default(),
            passing: OnceCell::new(),
            image: RefCell::default(),
        }
    }

    /// Whether different nodes can lead to the same one.
    pub fn is_shared(&self) -> bool {
        !matches!(self.axis, Axis::Child | Axis::Attribute | Axis::SelfAxis)
    }

    pub fn counts(&self) -> bool {
        self.predicates.iter().any(Predicate::counts)
    }

    pub fn add(&mut self, predicate: Predicate) {
        // Predicates before the first that counts are soon tried on all nodes, once. But a few
        // ancestors may cost as much as all.
        let goes_up = matches!(self.axis, Axis::Parent | Axis::Ancestor | Axis::AncestorOrSelf);
        let repeats = goes_up || (self.is_shared() && self.counts());
        self.predicates.push(match predicate {
            Predicate::Node(test) if repeats => Predicate::Node(test.remembered(Key::Node)),
            other => other,
        });
    }
}

pub const HERE: Expression = Expression { kind: Kind::Here, result: Type::Nodes, uses: NODE };

impl Expression {
    pub fn number(number: f64) -> Self {
        Self { kind: Kind::Constant(Value::Number(number)), result: Type::Number, uses: 0 }
    }

    pub fn binary(operator: Operator, left: Self, right: Self) -> Self {
        let result = match operator {
            Operator::Or | Operator::And | Operator::Compare(_) => Type::Boolean,
            Operator::Union => Type::Nodes,
            _ => Type::Number,
        };
        let uses = left.uses | right.uses;
        Self { kind: Kind::Binary(operator, Box::new([left, right])), result, uses }
    }

    pub fn call(function: Function, result: Type, arguments: Vec<Self>) -> Self {
        let own = match function {
            Function::Position => POSITION,
            Function::Last => SIZE,
            Function::Lang => NODE,
            _ => 0,
        };
        let uses = arguments.iter().fold(own, |uses, argument| uses | argument.uses);
        Self { kind: Kind::Call(function, arguments), result, uses }
    }

    pub fn path(start: Self, steps: Vec<Step>) -> Self {
        let uses = match (&start.kind, steps.first().map(|step| step.axis)) {
            (_, None) => return start,
            (Kind::Here, Some(Axis::Parent | Axis::Ancestor)) => PARENT,
            _ => start.uses,
        };
        Self { kind: Kind::Path(Box::new(start), steps), result: Type::Nodes, uses }
    }

    pub fn filter(set: Self, predicates: Vec<Predicate>) -> Self {
        let uses = set.uses;
        Self { kind: Kind::Filter(Box::new(set), predicates), result: Type::Nodes, uses }
    }

    pub fn remembered(self, key: Key) -> Self {
        let (result, uses) = (self.result, self.uses);
        let remembered = Remembered { expression: self, key, values: RefCell::default() };
        Self { kind: Kind::Remembered(Box::new(remembered)), result, uses }
    }

    pub fn counts(&self) -> bool {
        self.uses & (POSITION | SIZE) != 0
    }

    pub fn is_position(&self) -> bool {
        matches!(self.kind, Kind::Call(Function::Position, _))
    }

    /// Whether it is `position()` compared with a number that is the same for all positions.
    pub fn is_bound(&self) -> bool {
        let Kind::Binary(Operator::Compare(comparison), sides) = &self.kind else { return false };
        let is_limit = |side: &Self| side.result == Type::Number && side.uses & !SIZE == 0;
        let [left, right] = &**sides;
        *comparison != Comparison::NotEqual
            && ((left.is_position() && is_limit(right)) || (right.is_position() && is_limit(left)))
    }
}
