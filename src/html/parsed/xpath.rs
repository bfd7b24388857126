//! XPath 1.0 over a parsed tree.

use std::cmp::Ordering;
use std::iter;

use dom_query::{NodeData, NodeId, NodeRef};
use foldhash::HashMap;
use xpath_eval::{
    EvaluationContext, ExpandedName, Expr, FilterExpr, LocationPath, Node, NodeKind, PathExpr,
    PrimaryExpr, QName, Value,
};

use super::{Found, markup};
use crate::fql::Result;
use crate::html::dom::Selector;
use crate::limits;

/// Each node's place in document order. Ids do not give it: the parser moves nodes, and so do scripts.
pub struct Order {
    top: NodeId,
    places: HashMap<NodeId, u32>,
}

pub enum Answer<'a> {
    Nodes(Vec<Found<'a>>),
    Scalar(crate::fql::Value),
}

/// `order` is kept between calls, until the tree changes.
pub fn evaluate<'a>(
    context: NodeRef<'a>,
    xpath: &Selector,
    order: &mut Option<Order>,
) -> Result<Answer<'a>> {
    let mut expression = xpath_eval::parse(xpath.text()).map_err(|error| xpath.invalid(error))?;
    if !context.is_document() {
        confine(&mut expression);
    }

    let top = context.ancestors_it(None).last().unwrap_or(context);
    order.take_if(|order| order.top != top.id);
    let order = order.get_or_insert_with(|| {
        let places = top.descendants_it().map(|node| node.id).zip(0..).collect();
        Order { top: top.id, places }
    });

    let start = Cursor { node: context, attribute: None, places: &order.places };
    let variable = |name: &QName| name.local.is_empty().then(|| Value::NodeSet(vec![start]));
    let mut surroundings = EvaluationContext::new(start);
    surroundings.variables = Some(&variable);
    let result = xpath_eval::evaluate(&expression, &surroundings);
    // Past a limit the walk was cut short, and its result is not to be believed.
    limits::check()?;
    Ok(match result.map_err(|error| xpath.invalid(error))? {
        Value::NodeSet(cursors) => Answer::Nodes(
            cursors
                .into_iter()
                .map(|cursor| match cursor.kind() {
                    NodeKind::Element | NodeKind::Root => {
                        Found::Node(NodeRef::new(cursor.node.id, context.tree))
                    }
                    _ => Found::Text(cursor.string_value().into()),
                })
                .collect(),
        ),
        Value::Boolean(value) => Answer::Scalar(value.into()),
        Value::Number(value) => Answer::Scalar(value.into()),
        Value::String(value) => Answer::Scalar(value.into()),
    })
}

/// Makes absolute paths start at the context element, as they do upstream: `//a` searches that
/// element. They start from a variable with an empty name, which no expression can spell.
fn confine(expression: &mut Expr) {
    match expression {
        Expr::Or(left, right)
        | Expr::And(left, right)
        | Expr::Union(left, right)
        | Expr::Equality(left, _, right)
        | Expr::Relational(left, _, right)
        | Expr::Additive(left, _, right)
        | Expr::Multiplicative(left, _, right) => {
            confine(left);
            confine(right);
        }
        Expr::Negate(operand) => confine(operand),
        Expr::Path(PathExpr::Filter(filter)) => confine_filter(filter),
        Expr::Path(PathExpr::FilterLocation(filter, path)) => {
            confine_filter(filter);
            confine_path(path);
        }
        Expr::Path(PathExpr::Location(path)) => {
            confine_path(path);
            if path.is_absolute {
                let primary = PrimaryExpr::Variable(QName { prefix: None, local: "".into() });
                let steps = std::mem::take(&mut path.steps);
                *expression = Expr::Path(PathExpr::FilterLocation(
                    FilterExpr { primary, predicates: Vec::new() },
                    LocationPath { is_absolute: false, steps },
                ));
            }
        }
    }
}

fn confine_filter(filter: &mut FilterExpr) {
    match &mut filter.primary {
        PrimaryExpr::Parenthesized(inner) => confine(inner),
        PrimaryExpr::Function(call) => call.args.iter_mut().for_each(confine),
        _ => {}
    }
    filter.predicates.iter_mut().for_each(confine);
}

fn confine_path(path: &mut LocationPath) {
    let predicates = path.steps.iter_mut().flat_map(|step| &mut step.predicates);
    predicates.for_each(confine);
}

/// A node, or one of its attributes.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    node: NodeRef<'a>,
    attribute: Option<usize>,
    places: &'a HashMap<NodeId, u32>,
}

impl PartialEq for Cursor<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.node.id == other.node.id && self.attribute == other.attribute
    }
}

impl Eq for Cursor<'_> {}

impl Cursor<'_> {
    fn with_name<T>(self, read: impl FnOnce(&str) -> T) -> Option<T> {
        let element = self.node.element_ref()?;
        Some(match self.attribute {
            Some(index) => read(&markup::qualified(&element.attrs[index].name)),
            None => read(&element.name.local),
        })
    }
}

impl<'a> Node<'a> for Cursor<'a> {
    fn kind(self) -> NodeKind {
        self.node.query_or(NodeKind::Root, |node| match node.data {
            _ if self.attribute.is_some() => NodeKind::Attribute,
            NodeData::Element(_) => NodeKind::Element,
            NodeData::Text { .. } => NodeKind::Text,
            NodeData::Document | NodeData::Fragment => NodeKind::Root,
            _ => NodeKind::Comment,
        })
    }

    fn parent(self) -> Option<Self> {
        let node = if self.attribute.is_some() { self.node } else { self.node.parent()? };
        Some(Self { node, attribute: None, ..self })
    }

    fn children(self) -> impl Iterator<Item = Self> + 'a {
        // The library cannot be stopped, so past a limit the tree looks empty to it.
        let goes_on = self.attribute.is_none() && limits::check().is_ok();
        iter::successors(self.node.first_child().filter(|_| goes_on), NodeRef::next_sibling)
            .filter(|node| !node.is_doctype())
            .map(move |node| Self { node, ..self })
    }

    fn attributes(self) -> impl Iterator<Item = Self> + 'a {
        let element = self.node.element_ref().filter(|_| self.attribute.is_none());
        let count = element.map_or(0, |element| element.attrs.len());
        (0..count).map(move |index| Self { attribute: Some(index), ..self })
    }

    fn namespaces(self) -> impl Iterator<Item = Self> + 'a {
        iter::empty()
    }

    fn expanded_name(self) -> Option<ExpandedName> {
        self.with_name(|name| ExpandedName { namespace_uri: None, local_name: name.into() })
    }

    fn has_expanded_name(self, namespace: Option<&str>, wanted: &str) -> bool {
        namespace.is_none()
            && self.with_name(|name| name.eq_ignore_ascii_case(wanted)) == Some(true)
    }

    fn string_value(self) -> String {
        self.node.query_or(String::new(), |node| match (&node.data, self.attribute) {
            (NodeData::Element(element), Some(index)) => element.attrs[index].value.to_string(),
            (NodeData::Text { contents } | NodeData::Comment { contents }, _) => contents.into(),
            _ if limits::check().is_err() => String::new(),
            _ => self.node.text().into(),
        })
    }

    fn document_order(self, other: Self) -> Ordering {
        let place = |cursor: Self| (self.places.get(&cursor.node.id), cursor.attribute);
        place(self).cmp(&place(other))
    }

    fn is_id_attribute(self) -> bool {
        self.with_name(|name| name == "id") == Some(true)
    }
}
