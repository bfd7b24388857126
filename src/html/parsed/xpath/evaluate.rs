//! The value of an expression, and XPath's rules for converting and comparing values.

use std::borrow::Cow;
use std::rc::Rc;

use foldhash::HashMap;
use html5ever::Attribute;

use super::expression::{Comparison, Expression, Key, Kind, Operator, Remembered};
use super::index::{Index, Item, attribute_of};
use super::sets::{FEW_NODES, NodeSet, Runs};
use crate::fql::{Result, Text};
use crate::html::parsed::tree::{Data, NodeRef, Tree};
use crate::limits;

pub const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Clone)]
pub enum Value {
    Nodes(Rc<NodeSet>),
    Boolean(bool),
    Number(f64),
    String(Text),
}

impl Value {
    fn is_true(&self) -> bool {
        match self {
            Self::Nodes(set) => set.first().is_some(),
            Self::Boolean(value) => *value,
            Self::Number(number) => *number != 0.0 && !number.is_nan(),
            Self::String(text) => !text.is_empty(),
        }
    }
}

/// The context node, and its place among those that a predicate is tried on.
#[derive(Clone, Copy)]
pub struct Focus {
    pub item: Item,
    pub position: usize,
    pub size: usize,
}

impl Focus {
    pub fn on(item: Item) -> Self {
        Self { item, position: 1, size: 1 }
    }
}

pub struct Evaluator<'a, 'i> {
    pub tree: &'a Tree,
    pub index: &'i Index,
    pub root: Item,
}

/// XPath has no exponents, no `+` and no words for numbers.
pub fn parse_number(text: &str) -> f64 {
    let text = text.trim_matches(SPACES);
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_plain = digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    text.parse().ok().filter(|_| is_plain).unwrap_or(f64::NAN)
}

fn compare_numbers(left: f64, comparison: Comparison, right: f64) -> bool {
    match comparison {
        Comparison::Equal => left == right,
        Comparison::NotEqual => left != right,
        Comparison::Less => left < right,
        Comparison::AtMost => left <= right,
        Comparison::Greater => left > right,
        Comparison::AtLeast => left >= right,
    }
}

impl<'a> Evaluator<'a, '_> {
    /// For an attribute, its element.
    pub fn node(&self, item: Item) -> NodeRef<'a> {
        self.tree.get(self.index.node(item))
    }

    pub fn attribute(&self, item: Item) -> Option<&'a Attribute> {
        self.node(item).attrs().get(attribute_of(item)?)
    }

    pub fn string_value(&self, item: Item) -> Result<Cow<'a, str>> {
        limits::check()?;
        let node = self.node(item);
        Ok(match (self.attribute(item), node.data()) {
            (Some(Attribute { value: text, .. }), _) | (_, Data::Comment(text)) => {
                Cow::Borrowed(text)
            }
            _ => node.text(),
        })
    }

    pub fn value(&self, expression: &Expression, focus: Focus) -> Result<Value> {
        limits::descend()?;
        Ok(match &expression.kind {
            Kind::Constant(value) => value.clone(),
            Kind::Here => Value::Nodes(NodeSet::of(vec![focus.item])),
            Kind::Root => Value::Nodes(NodeSet::of(vec![self.root])),
            Kind::Path(start, steps) => {
                let mut set = self.nodes(start, focus)?;
                for step in steps {
                    set = self.step(step, &set)?;
                }
                Value::Nodes(set)
            }
            Kind::Filter(primary, predicates) => {
                let set = self.nodes(primary, focus)?;
                let all = Runs(set.runs.0.clone());
                let kept = self.narrow(&set.list.items, all, predicates, false)?;
                Value::Nodes(NodeSet::new(Rc::clone(&set.list), kept))
            }
            Kind::Binary(operator, sides) => self.binary(*operator, sides, focus)?,
            Kind::Call(function, arguments) => self.call(*function, arguments, focus)?,
            Kind::Remembered(remembered) => self.remembered(remembered, focus)?,
        })
    }

    pub fn nodes(&self, expression: &Expression, focus: Focus) -> Result<Rc<NodeSet>> {
        match self.value(expression, focus)? {
            Value::Nodes(set) => Ok(set),
            _ => unreachable!("the compiler checks where nodes are needed"),
        }
    }

    pub fn boolean(&self, expression: &Expression, focus: Focus) -> Result<bool> {
        Ok(self.value(expression, focus)?.is_true())
    }

    pub fn number(&self, expression: &Expression, focus: Focus) -> Result<f64> {
        self.to_number(&self.value(expression, focus)?)
    }

    pub fn string(&self, expression: &Expression, focus: Focus) -> Result<Text> {
        self.to_string(&self.value(expression, focus)?)
    }

    fn to_number(&self, value: &Value) -> Result<f64> {
        Ok(match value {
            Value::Number(number) => *number,
            Value::Boolean(value) => f64::from(*value),
            _ => parse_number(&self.to_string(value)?),
        })
    }

    pub fn to_string(&self, value: &Value) -> Result<Text> {
        Ok(match value {
            Value::String(text) => text.clone(),
            Value::Nodes(set) => match set.first() {
                Some(first) => (*self.string_value(first)?).into(),
                None => Text::new(),
            },
            Value::Boolean(value) => value.to_string().into(),
            // The sum turns -0 into 0.
            Value::Number(number) => (number + 0.0).to_string().replace("inf", "Infinity").into(),
        })
    }

    fn remembered(&self, remembered: &Remembered, focus: Focus) -> Result<Value> {
        let key = match remembered.key {
            Key::Nothing => None,
            Key::Parent => self.index.parent(focus.item),
            Key::Node => Some(focus.item),
        };
        if let Some(known) = remembered.values.borrow().get(&key) {
            return Ok(known.clone());
        }
        let value = self.value(&remembered.expression, focus)?;
        remembered.values.borrow_mut().insert(key, value.clone());
        Ok(value)
    }

    fn binary(&self, operator: Operator, sides: &[Expression; 2], focus: Focus) -> Result<Value> {
        let [left, right] = sides;
        let arithmetic = |apply: fn(f64, f64) -> f64| -> Result<Value> {
            Ok(Value::Number(apply(self.number(left, focus)?, self.number(right, focus)?)))
        };
        Ok(match operator {
            Operator::Or => {
                Value::Boolean(self.boolean(left, focus)? || self.boolean(right, focus)?)
            }
            Operator::And => {
                Value::Boolean(self.boolean(left, focus)? && self.boolean(right, focus)?)
            }
            Operator::Union => {
                let (left, right) = (self.nodes(left, focus)?, self.nodes(right, focus)?);
                Value::Nodes(NodeSet::of(left.items().chain(right.items()).collect()))
            }
            Operator::Compare(comparison) => {
                let (left, right) = (self.value(left, focus)?, self.value(right, focus)?);
                Value::Boolean(self.compare(&left, comparison, &right)?)
            }
            Operator::Add => arithmetic(|left, right| left + right)?,
            Operator::Subtract => arithmetic(|left, right| left - right)?,
            Operator::Multiply => arithmetic(|left, right| left * right)?,
            Operator::Divide => arithmetic(|left, right| left / right)?,
            Operator::Modulo => arithmetic(|left, right| left % right)?,
        })
    }

    /// A set compares as true if any of its nodes does.
    fn compare(&self, left: &Value, comparison: Comparison, right: &Value) -> Result<bool> {
        let is_equal = comparison == Comparison::Equal;
        let is_order = !is_equal && comparison != Comparison::NotEqual;
        let truths = || compare_numbers(left.is_true().into(), comparison, right.is_true().into());
        Ok(match (left, right) {
            (Value::Nodes(_), Value::Boolean(_)) | (Value::Boolean(_), Value::Nodes(_)) => truths(),
            _ if is_order => {
                let (left, right) = (self.extremes(left)?, self.extremes(right)?);
                compare_numbers(left.0, comparison, right.1)
                    || compare_numbers(left.1, comparison, right.0)
            }
            (Value::Nodes(one), Value::Nodes(other)) => {
                let is_smaller = one.runs.count() <= other.runs.count();
                let (few, many) = if is_smaller { (one, other) } else { (other, one) };
                self.any_string(few, &|text| self.has_string(many, is_equal, text))?
            }
            (Value::Nodes(set), Value::String(text)) | (Value::String(text), Value::Nodes(set)) => {
                self.has_string(set, is_equal, text)?
            }
            (Value::Nodes(set), Value::Number(number))
            | (Value::Number(number), Value::Nodes(set)) => {
                self.any_string(set, &|text| Ok((parse_number(text) == *number) == is_equal))?
            }
            (Value::Boolean(_), _) | (_, Value::Boolean(_)) => truths(),
            (Value::String(left), Value::String(right)) => (left == right) == is_equal,
            _ => compare_numbers(self.to_number(left)?, comparison, self.to_number(right)?),
        })
    }

    /// The least and the greatest number in a value.
    fn extremes(&self, value: &Value) -> Result<(f64, f64)> {
        let Value::Nodes(set) = value else {
            return self.to_number(value).map(|number| (number, number));
        };
        if let Some(known) = set.extremes.get() {
            return Ok(*known);
        }
        let mut extremes = (f64::NAN, f64::NAN);
        for item in set.items() {
            let number = parse_number(&self.string_value(item)?);
            extremes = (extremes.0.min(number), extremes.1.max(number));
        }
        Ok(*set.extremes.get_or_init(|| extremes))
    }

    fn any_string(&self, set: &NodeSet, passes: &dyn Fn(&str) -> Result<bool>) -> Result<bool> {
        for item in set.items() {
            if passes(&self.string_value(item)?)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a node of the set has this string value, or else whether one has another.
    fn has_string(&self, set: &NodeSet, is_equal: bool, text: &str) -> Result<bool> {
        let (list, count) = (&set.list, set.runs.count());
        // A list that is searched again and again gets an index.
        if count <= FEW_NODES || list.comparisons.get() <= list.items.len() {
            list.comparisons.update(|comparisons| comparisons + count);
            return self.any_string(set, &|own| Ok((own == text) == is_equal));
        }
        let by_string = match list.by_string.get() {
            Some(known) => known,
            None => {
                let mut by_string: HashMap<Text, Vec<usize>> = HashMap::default();
                for (place, item) in list.items.iter().enumerate() {
                    by_string.entry((*self.string_value(*item)?).into()).or_default().push(place);
                }
                list.by_string.get_or_init(|| by_string)
            }
        };
        let places = by_string.get(text).map_or(&[][..], Vec::as_slice);
        let before = |end: usize| places.partition_point(|place| *place < end);
        let equal: usize = set.runs.0.iter().map(|run| before(run.end) - before(run.start)).sum();
        Ok(if is_equal { equal > 0 } else { equal < count })
    }
}
