//! CSSX, the `css` dialect of `QUERY`: selectors with calls that map, filter and reduce their matches.
//!
//! It is evaluated here for both drivers, with one read of the document for each call.

mod calls;
mod scalars;
mod syntax;

use foldhash::HashSet;

use super::address;
use super::dom::{Field, NodeId, Nodes};
use super::values::Node;
use crate::fql::value::{QueryMode, ValueSet, reserve_values};
use crate::fql::{Error, Result, Text, Value};
use crate::{limits, pattern, text};
use calls::Operation;
use syntax::{Expression, Literal};

pub fn query(root: &Node, text: &str, mode: QueryMode) -> Result<Value> {
    match syntax::parse(text)? {
        Expression::Select(selector) => root.select(&selector, mode),
        expression => Ok(mode.reduce(Evaluator { root }.evaluate(&expression)?.into_items())),
    }
}

enum Selection {
    Many(Vec<Value>),
    /// What `:first` or `:count` gives. NONE is no item.
    Single(Value),
}

impl Selection {
    fn into_items(self) -> Vec<Value> {
        match self {
            Self::Many(items) => items,
            Self::Single(Value::None) => Vec::new(),
            Self::Single(item) => vec![item],
        }
    }
}

fn node_id(item: &Value) -> Option<NodeId> {
    item.as_host::<Node>().map(|node| node.id)
}

/// Pairs each item with its answer, and keeps the items whose answer passes.
fn keep(
    items: Vec<Value>,
    answers: Vec<Value>,
    mut passes: impl FnMut(&Value) -> Result<bool>,
) -> Result<Vec<Value>> {
    let pairs = items.into_iter().zip(answers);
    pairs
        .filter_map(|(item, answer)| passes(&answer).map(|yes| yes.then_some(item)).transpose())
        .collect()
}

fn first_of_each(items: Vec<Value>, keys: Vec<Value>) -> Result<Vec<Value>> {
    let mut seen = ValueSet::default();
    keep(items, keys, |key| Ok(seen.insert(key)?.1))
}

struct Evaluator<'a> {
    root: &'a Node,
}

impl Evaluator<'_> {
    fn evaluate(&self, expression: &Expression) -> Result<Selection> {
        limits::descend()?;
        let (operation, literals, inputs) = match expression {
            Expression::Select(selector) => {
                let matches = Nodes::All(self.root.id, selector);
                return self.root.read_all(matches, Field::Itself).map(Selection::Many);
            }
            Expression::Call { operation, literals, inputs } => (*operation, literals, inputs),
        };
        let literals = Literals(literals);
        let input = self.evaluate(&inputs[0])?;
        if let (Operation::Len, Selection::Single(text @ Value::String(_))) = (operation, &input) {
            return Ok(Selection::Single(text.length()?.into()));
        }
        let mut items = input.into_items();
        Ok(Selection::Single(match operation {
            Operation::First => items.into_iter().next().into(),
            Operation::Last => items.pop().into(),
            Operation::Nth => literals.index(0).and_then(|n| items.into_iter().nth(n)).into(),
            Operation::Count | Operation::Len => items.len().into(),
            Operation::Exists => (!items.is_empty()).into(),
            Operation::Empty => items.is_empty().into(),
            Operation::One => (items.len() == 1).into(),
            Operation::Join => {
                let texts: Vec<_> =
                    self.texts(&items)?.into_iter().map(Option::unwrap_or_default).collect();
                let separator = literals.text(0);
                limits::reserve(texts.iter().map(|text| text.len() + separator.len()).sum())?;
                texts.join(separator).into()
            }
            Operation::IndexOf => {
                let wanted = self.evaluate(&inputs[1])?.into_items().into_iter().next();
                let is_wanted =
                    |item: &Value| wanted.as_ref().map_or(Ok(false), |w| item.equals(w));
                let answers = items.iter().map(is_wanted).collect::<Result<Vec<_>>>()?;
                answers.iter().position(|&yes| yes).map_or(Value::Int(-1), Value::from)
            }
            _ => return self.transform(operation, &literals, items).map(Selection::Many),
        }))
    }

    fn transform(
        &self,
        operation: Operation,
        literals: &Literals<'_>,
        mut items: Vec<Value>,
    ) -> Result<Vec<Value>> {
        let (text, count) = (literals.text(0), literals.index(0).unwrap_or(0));
        let property = |name| self.read(&items, Field::Property(name));
        let regex = || {
            let invalid = |reason| Error::invalid_argument(format_args!("`{text}`: {reason}"));
            pattern::regex(text).map_err(invalid)
        };
        let on_url = |items: &[Value], read: fn(&str, &str) -> Option<Value>| {
            let base = self.root.link_base()?;
            self.map_text(items, |url| {
                Ok(Some(url.trim())
                    .filter(|url| !url.is_empty())
                    .and_then(|url| read(&base.url, &base.encode_query(url)))
                    .into())
            })
        };
        let absolute = |base: &str, url: &str| address::resolve(base, url).map(Value::from);
        match operation {
            Operation::Text => property("textContent"),
            Operation::OwnText => self.read(&items, Field::OwnText),
            Operation::Html => property("innerHTML"),
            Operation::OuterHtml => property("outerHTML"),
            Operation::Value if self.root.dom.browser().is_some() => property("value"),
            Operation::Value => {
                // The property is "" for an element with no value, and the attribute NONE.
                let pairs = property("value")?
                    .into_iter()
                    .zip(self.read(&items, Field::Attribute("value"))?);
                Ok(pairs.map(|(own, stated)| if own.is_truthy() { own } else { stated }).collect())
            }
            Operation::Attr => self.read(&items, Field::Attribute(text)),
            Operation::Prop => property(text),
            Operation::Url => on_url(&self.read(&items, Field::Attribute(text))?, absolute),
            Operation::AbsUrl => on_url(&items, absolute),
            Operation::ParseUrl => on_url(&items, address::parts),
            Operation::Trim => self.map_text(&items, |text| Ok(text.trim().into())),
            Operation::Normalize => self.map_text(&items, |text| Ok(text::one_line(text).into())),
            Operation::ToNumber => self.map_text(&items, |text| Ok(scalars::number(text).into())),
            Operation::ToDate => {
                let layout = Some(text).filter(|layout| !layout.is_empty());
                self.map_text(&items, |text| Ok(scalars::date(text, layout).into()))
            }
            Operation::Replace => {
                let regex = regex()?;
                self.map_text(&items, |text| Ok(regex.replace_all(text, literals.text(1))?.into()))
            }
            Operation::Regex => {
                let regex = regex()?;
                let group = if literals.0.len() > 1 { literals.index(1) } else { Some(0) };
                self.map_text(&items, |text| {
                    Ok(regex.find(text)?.and_then(|groups| groups.iter().nth(group?)).into())
                })
            }
            Operation::Take => Ok(items.into_iter().take(count).collect()),
            Operation::Skip => Ok(items.into_iter().skip(count).collect()),
            Operation::Slice => {
                Ok(items.into_iter().skip(count).take(literals.index(1).unwrap_or(0)).collect())
            }
            Operation::Compact => Ok(items.into_iter().filter(|item| !item.is_none()).collect()),
            Operation::Distinct => first_of_each(items.clone(), items),
            _ => {
                items.retain(|item| node_id(item).is_some());
                self.walk(operation, text, items)
            }
        }
    }

    /// The calls that go from nodes to nodes.
    fn walk(&self, operation: Operation, text: &str, nodes: Vec<Value>) -> Result<Vec<Value>> {
        let read = |field| self.read(&nodes, field);
        let property = |name| read(Field::Property(name));
        let is =
            |wanted| move |answer: &Value| Ok(matches!(answer, Value::Bool(x) if *x == wanted));
        let is_some = |answer: &Value| Ok(!answer.is_none());
        let mut reached = match operation {
            Operation::Parent => property("parentElement")?,
            Operation::Next => property("nextElementSibling")?,
            Operation::Prev => property("previousElementSibling")?,
            Operation::Closest => read(Field::Closest(text))?,
            Operation::Children => flatten(&property("children")?, &[])?,
            Operation::Siblings => {
                let families =
                    self.read(&property("parentElement")?, Field::Property("children"))?;
                flatten(&families, &nodes)?
            }
            Operation::Within => {
                let ancestors = self.read(&property("parentElement")?, Field::Closest(text))?;
                return keep(nodes.clone(), ancestors, is_some);
            }
            Operation::Has => return keep(nodes.clone(), read(Field::Has(text))?, is(true)),
            Operation::Matches => {
                return keep(nodes.clone(), read(Field::Matches(text))?, is(true));
            }
            Operation::Not => return keep(nodes.clone(), read(Field::Matches(text))?, is(false)),
            Operation::WithAttr => {
                return keep(nodes.clone(), read(Field::Attribute(text))?, is_some);
            }
            Operation::WithText => {
                let holds = |own: &Value| Ok(own.as_str().is_some_and(|own| own.contains(text)));
                return keep(nodes.clone(), property("textContent")?, holds);
            }
            Operation::DedupeByAttr => {
                return first_of_each(nodes.clone(), read(Field::Attribute(text))?);
            }
            _ => {
                let texts = self.map_text(&nodes, |text| Ok(text::one_line(text).into()))?;
                return first_of_each(nodes, texts);
            }
        };
        reached.retain(|node| !node.is_none());
        if text.is_empty() || operation == Operation::Closest {
            return Ok(reached);
        }
        self.walk(Operation::Matches, text, reached)
    }

    /// One answer for each item; NONE for an item that is no node.
    fn read(&self, items: &[Value], field: Field<'_>) -> Result<Vec<Value>> {
        // Each node is asked once: many rows have one parent, whose children are many.
        let mut seen = HashSet::default();
        let ids: Vec<_> = items.iter().filter_map(node_id).filter(|id| seen.insert(*id)).collect();
        let has_css = matches!(field, Field::Matches(_) | Field::Has(_) | Field::Closest(_));
        if ids.is_empty() && !has_css {
            return Ok(vec![Value::None; items.len()]);
        }
        let answers = self.root.read_all(Nodes::These(&ids), field)?;
        let by_id: foldhash::HashMap<_, _> = ids.into_iter().zip(answers).collect();
        Ok(items
            .iter()
            .map(|item| node_id(item).and_then(|id| by_id.get(&id)).cloned().into())
            .collect())
    }

    /// A node's text, or any other item's string form. NONE has none.
    fn texts(&self, items: &[Value]) -> Result<Vec<Option<Text>>> {
        let contents = self.read(items, Field::Property("textContent"))?;
        let text = |(item, content): (&Value, Value)| match item {
            Value::None => Ok(None),
            _ => if content.is_none() { item } else { &content }.to_text().map(Some),
        };
        items.iter().zip(contents).map(text).collect()
    }

    fn map_text(&self, items: &[Value], map: impl Fn(&str) -> Result<Value>) -> Result<Vec<Value>> {
        let map = |text: Option<Text>| {
            limits::check()?;
            text.map_or(Ok(Value::None), |text| map(&text))
        };
        self.texts(items)?.into_iter().map(map).collect()
    }
}

/// The nodes of all lists, each list without the node at its own place in `except`.
fn flatten(lists: &[Value], except: &[Value]) -> Result<Vec<Value>> {
    let mut all = Vec::new();
    for (index, list) in lists.iter().enumerate() {
        let Value::Array(list) = list else { continue };
        limits::check()?;
        reserve_values(list.len())?;
        let own = except.get(index).and_then(node_id);
        all.extend(list.items().iter().filter(|node| node_id(node) != own).cloned());
    }
    Ok(all)
}

/// A call's literals, whose kinds the parser has checked.
struct Literals<'a>(&'a [Literal]);

impl Literals<'_> {
    fn text(&self, position: usize) -> &str {
        match self.0.get(position) {
            Some(Literal::Text(text)) => text,
            _ => "",
        }
    }

    fn index(&self, position: usize) -> Option<usize> {
        match self.0.get(position) {
            Some(&Literal::Number(number)) if number >= 0.0 => Some(number as usize),
            _ => None,
        }
    }
}
