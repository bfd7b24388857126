//! Checks a parsed expression, and puts it in the form that is quick to evaluate for many nodes.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use foldhash::HashMap;
use xpath_eval::{
    self as ast, AdditiveOp, Axis, EqualityOp, MultiplicativeOp, NodeTest, PathExpr, PrimaryExpr,
    QName, RelationalOp,
};

use super::evaluate::Value;
use super::functions::{self, Function};
use super::index::{Item, Test};
use super::sets::{Image, List};
use crate::fql::{Result, Text};
use crate::html::dom::Selector;
use crate::limits;

pub struct Compiled {
    pub expression: Expression,
    /// Whether what it remembers holds only for the node that it started from.
    pub remembers_root: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Nodes,
    Boolean,
    Number,
    String,
}

/// What a value depends on, as a sum of the four below.
type Uses = u8;
const NODE: Uses = 1;
/// Of the context node, only its parent.
const PARENT: Uses = 2;
const POSITION: Uses = 4;
const SIZE: Uses = 8;

pub struct Expression {
    pub kind: Kind,
    result: Type,
    uses: Uses,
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
    fn new(axis: Axis, test: Test) -> Self {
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

    fn counts(&self) -> bool {
        self.predicates.iter().any(Predicate::counts)
    }

    fn add(&mut self, predicate: Predicate) {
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

const HERE: Expression = Expression { kind: Kind::Here, result: Type::Nodes, uses: NODE };

impl Expression {
    fn number(number: f64) -> Self {
        Self { kind: Kind::Constant(Value::Number(number)), result: Type::Number, uses: 0 }
    }

    fn binary(operator: Operator, left: Self, right: Self) -> Self {
        let result = match operator {
            Operator::Or | Operator::And | Operator::Compare(_) => Type::Boolean,
            Operator::Union => Type::Nodes,
            _ => Type::Number,
        };
        let uses = left.uses | right.uses;
        Self { kind: Kind::Binary(operator, Box::new([left, right])), result, uses }
    }

    fn call(function: Function, result: Type, arguments: Vec<Self>) -> Self {
        let own = match function {
            Function::Position => POSITION,
            Function::Last => SIZE,
            Function::Lang => NODE,
            _ => 0,
        };
        let uses = arguments.iter().fold(own, |uses, argument| uses | argument.uses);
        Self { kind: Kind::Call(function, arguments), result, uses }
    }

    fn path(start: Self, steps: Vec<Step>) -> Self {
        let uses = match (&start.kind, steps.first().map(|step| step.axis)) {
            (_, None) => return start,
            (Kind::Here, Some(Axis::Parent | Axis::Ancestor)) => PARENT,
            _ => start.uses,
        };
        Self { kind: Kind::Path(Box::new(start), steps), result: Type::Nodes, uses }
    }

    fn filter(set: Self, predicates: Vec<Predicate>) -> Self {
        let uses = set.uses;
        Self { kind: Kind::Filter(Box::new(set), predicates), result: Type::Nodes, uses }
    }

    fn remembered(self, key: Key) -> Self {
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

    /// Whether it is a path whose nodes are likely to be those of the next context node too.
    fn is_shared_path(&self) -> bool {
        matches!(&self.kind, Kind::Path(_, steps) if steps.iter().any(Step::is_shared))
    }

    /// As a Boolean. `a/b` becomes `a[b]`, so that each `a` is asked once whether it has a `b`.
    fn truth(self) -> Result<Self> {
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
    fn union(mut left: Self, mut right: Self) -> Result<Self> {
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
    fn compare(comparison: Comparison, mut left: Self, right: Self) -> Result<Self> {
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

    /// Whether it is `position()` compared with a number that is the same for all positions.
    pub fn is_bound(&self) -> bool {
        let Kind::Binary(Operator::Compare(comparison), sides) = &self.kind else { return false };
        let is_limit = |side: &Self| side.result == Type::Number && side.uses & !SIZE == 0;
        let [left, right] = &**sides;
        *comparison != Comparison::NotEqual
            && ((left.is_position() && is_limit(right)) || (right.is_position() && is_limit(left)))
    }

    /// Whether all that counts in it is bounds, joined by `and`.
    fn is_bounded(&self) -> bool {
        match &self.kind {
            Kind::Binary(Operator::And, sides) => sides.iter().all(Self::is_bounded),
            _ => !self.counts() || self.is_bound(),
        }
    }

    /// `[position() < 3 and @id]` becomes `[position() < 3][@id]`.
    fn into_predicates(mut self) -> Result<Vec<Predicate>> {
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

pub fn compile(xpath: &Selector) -> Result<Compiled> {
    let parsed = xpath_eval::parse(&xpath.text()).map_err(|error| xpath.invalid(error))?;
    let mut compiler = Compiler { xpath, open_predicates: 0, remembers_root: false };
    let expression = compiler.expression(&parsed)?;
    Ok(Compiled { expression, remembers_root: compiler.remembers_root })
}

fn written(name: &QName) -> String {
    match &name.prefix {
        Some(prefix) => format!("{prefix}:{}", name.local),
        None => name.local.clone(),
    }
}

struct Compiler<'a> {
    xpath: &'a Selector,
    open_predicates: usize,
    remembers_root: bool,
}

impl Compiler<'_> {
    fn expression(&mut self, parsed: &ast::Expr) -> Result<Expression> {
        let expression = self.unshared(parsed)?;
        Ok(self.shared(expression))
    }

    fn truth(&mut self, parsed: &ast::Expr) -> Result<Expression> {
        let expression = self.unshared(parsed)?.truth()?;
        Ok(self.shared(expression))
    }

    /// In a predicate, what is the same for all nodes, or for all siblings, is worked out once.
    fn shared(&self, expression: Expression) -> Expression {
        let is_quick = matches!(expression.kind, Kind::Constant(_) | Kind::Remembered(_));
        match expression.uses {
            _ if self.open_predicates == 0 || is_quick => expression,
            0 => expression.remembered(Key::Nothing),
            PARENT => expression.remembered(Key::Parent),
            _ => expression,
        }
    }

    fn unshared(&mut self, parsed: &ast::Expr) -> Result<Expression> {
        limits::descend()?;
        let (left, operator, right) = match parsed {
            ast::Expr::Path(path) => return self.path(path),
            ast::Expr::Negate(operand) => {
                let (operand, sign) = (self.expression(operand)?, Expression::number(-1.0));
                return Ok(Expression::binary(Operator::Multiply, operand, sign));
            }
            ast::Expr::Or(left, right) => (left, Operator::Or, right),
            ast::Expr::And(left, right) => (left, Operator::And, right),
            ast::Expr::Union(left, right) => (left, Operator::Union, right),
            ast::Expr::Equality(left, operator, right) => {
                let comparison = match operator {
                    EqualityOp::Eq => Comparison::Equal,
                    EqualityOp::Ne => Comparison::NotEqual,
                };
                (left, Operator::Compare(comparison), right)
            }
            ast::Expr::Relational(left, operator, right) => {
                let comparison = match operator {
                    RelationalOp::Lt => Comparison::Less,
                    RelationalOp::Le => Comparison::AtMost,
                    RelationalOp::Gt => Comparison::Greater,
                    RelationalOp::Ge => Comparison::AtLeast,
                };
                (left, Operator::Compare(comparison), right)
            }
            ast::Expr::Additive(left, AdditiveOp::Add, right) => (left, Operator::Add, right),
            ast::Expr::Additive(left, AdditiveOp::Sub, right) => (left, Operator::Subtract, right),
            ast::Expr::Multiplicative(left, operator, right) => {
                let operator = match operator {
                    MultiplicativeOp::Mul => Operator::Multiply,
                    MultiplicativeOp::Div => Operator::Divide,
                    MultiplicativeOp::Mod => Operator::Modulo,
                };
                (left, operator, right)
            }
        };
        if matches!(operator, Operator::Or | Operator::And) {
            return Ok(Expression::binary(operator, self.truth(left)?, self.truth(right)?));
        }
        let (left, right) = (self.expression(left)?, self.expression(right)?);
        match operator {
            Operator::Compare(comparison) => return Expression::compare(comparison, left, right),
            Operator::Union => {
                self.expect_nodes(&left, "on each side of `|`")?;
                self.expect_nodes(&right, "on each side of `|`")?;
                return Expression::union(left, right);
            }
            _ => {}
        }
        Ok(Expression::binary(operator, left, right))
    }

    fn expect_nodes(&self, expression: &Expression, place: &str) -> Result<()> {
        match expression.result {
            Type::Nodes => Ok(()),
            _ => Err(self.xpath.invalid(format_args!("expected a node-set {place}"))),
        }
    }

    fn path(&mut self, parsed: &PathExpr) -> Result<Expression> {
        let (start, path) = match parsed {
            PathExpr::Filter(filter) => return self.filter(filter),
            PathExpr::FilterLocation(filter, path) => (self.filter(filter)?, path),
            PathExpr::Location(path) if path.is_absolute => {
                self.remembers_root |= self.open_predicates > 0;
                (Expression { kind: Kind::Root, result: Type::Nodes, uses: 0 }, path)
            }
            PathExpr::Location(path) => (HERE, path),
        };
        self.expect_nodes(&start, "before `/`")?;
        let is_bare = |step: &Step, axis| {
            step.axis == axis && step.test == Test::Node && step.predicates.is_empty()
        };
        let mut steps = Vec::new();
        for step in &path.steps {
            let mut step = self.step(step)?;
            // `//a` is `descendant::a`, unless it counts among siblings.
            if step.axis == Axis::Child
                && !step.counts()
                && steps.pop_if(|last| is_bare(last, Axis::DescendantOrSelf)).is_some()
            {
                step.axis = Axis::Descendant;
            }
            if !is_bare(&step, Axis::SelfAxis) {
                steps.push(step);
            }
        }
        Ok(Expression::path(start, steps))
    }

    fn step(&mut self, parsed: &ast::Step) -> Result<Step> {
        let test = match &parsed.node_test {
            _ if parsed.axis == Axis::Namespace => Test::Nothing,
            NodeTest::ProcessingInstruction(_) => Test::Nothing,
            NodeTest::Node => Test::Node,
            NodeTest::Text => Test::Text,
            NodeTest::Comment => Test::Comment,
            NodeTest::AnyName => Test::AnyName,
            NodeTest::QName(name) => Test::Name(written(name).into()),
            NodeTest::NamespaceWildcard(prefix) => Test::Prefix(format!("{prefix}:").into()),
        };
        let mut step = Step::new(parsed.axis, test);
        for predicate in self.predicates(&parsed.predicates)? {
            step.add(predicate);
        }
        Ok(step)
    }

    fn predicates(&mut self, parsed: &[ast::Expr]) -> Result<Vec<Predicate>> {
        let mut predicates = Vec::new();
        self.open_predicates += 1;
        for predicate in parsed {
            for predicate in self.unshared(predicate)?.into_predicates()? {
                predicates.push(match predicate {
                    Predicate::Node(test) => Predicate::Node(self.shared(test)),
                    other => other,
                });
            }
        }
        self.open_predicates -= 1;
        Ok(predicates)
    }

    fn filter(&mut self, parsed: &ast::FilterExpr) -> Result<Expression> {
        let primary = match &parsed.primary {
            PrimaryExpr::Parenthesized(inner) => self.unshared(inner)?,
            PrimaryExpr::Number(number) => Expression::number(*number),
            PrimaryExpr::Literal(text) => {
                let kind = Kind::Constant(Value::String(Text::from(text.as_str())));
                Expression { kind, result: Type::String, uses: 0 }
            }
            PrimaryExpr::Function(call) => self.call(call)?,
            PrimaryExpr::Variable(name) => {
                let name = written(name);
                return Err(self.xpath.invalid(format_args!("unbound variable: ${name}")));
            }
        };
        if parsed.predicates.is_empty() {
            return Ok(primary);
        }
        self.expect_nodes(&primary, "before `[`")?;
        let primary = self.ends_of_union(primary, &parsed.predicates[..1])?;
        Ok(Expression::filter(primary, self.predicates(&parsed.predicates)?))
    }

    /// The first of a union is the first of one of its parts, so `(a | b)[1]` needs no more of each.
    /// The same goes for the last.
    fn ends_of_union(&mut self, set: Expression, predicate: &[ast::Expr]) -> Result<Expression> {
        let is_end = match predicate {
            [ast::Expr::Path(PathExpr::Filter(filter))] => match &filter.primary {
                PrimaryExpr::Number(number) => *number == 1.0,
                PrimaryExpr::Function(call) => call.name.local == "last",
                _ => false,
            },
            _ => false,
        };
        match set.kind {
            Kind::Binary(Operator::Union, sides) if is_end => {
                let [left, right] = sides.map(|side| -> Result<_> {
                    let side = self.ends_of_union(side, predicate)?;
                    Ok(Expression::filter(side, self.predicates(predicate)?))
                });
                Ok(Expression::binary(Operator::Union, left?, right?))
            }
            _ => Ok(set),
        }
    }

    fn call(&mut self, call: &ast::FunctionCall) -> Result<Expression> {
        let (name, count) = (written(&call.name), call.args.len());
        let Some((function, result, least, most)) = functions::named(&name) else {
            return Err(self.xpath.invalid(format_args!("unknown function: {name}")));
        };
        if !(least..=most).contains(&count) {
            let expected = match most - least {
                0 => least.to_string(),
                1 => format!("{least} or {most}"),
                _ => format!("{least} or more"),
            };
            let reason = format_args!("{name}() expects {expected} argument(s), got {count}");
            return Err(self.xpath.invalid(reason));
        }
        let mut arguments = Vec::new();
        for argument in &call.args {
            let argument = match function {
                Function::Not | Function::Boolean => self.truth(argument)?,
                _ => self.expression(argument)?,
            };
            if function.takes_nodes() {
                self.expect_nodes(&argument, &format!("in {name}()"))?;
            }
            arguments.push(argument);
        }
        // An only argument that is left out is the context node.
        if count == 0 && most == 1 {
            arguments.push(HERE);
        }
        Ok(Expression::call(function, result, arguments))
    }
}
