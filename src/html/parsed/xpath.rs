//! XPath 1.0 over a parsed tree.

use std::cmp::Ordering;
use std::iter;

use dom_query::{NodeData, NodeId, NodeRef};
use foldhash::HashMap;
use xpath_eval::{
    Axis, EvaluationContext, ExpandedName, Expr, FilterExpr, LocationPath, Node, NodeKind,
    NodeTest, PathExpr, PrimaryExpr, QName, Step, Value,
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
    let mut expression = xpath_eval::parse(&xpath.text()).map_err(|error| xpath.invalid(error))?;
    let mut rewrite = Rewrite { confines: !context.is_document(), neighbours: Vec::new() };
    rewrite.expression(&mut expression, true);

    let top = context.ancestors_it(None).last().unwrap_or(context);
    order.take_if(|order| order.top != top.id);
    let order = order.get_or_insert_with(|| {
        let places = top.descendants_it().map(|node| node.id).zip(0..).collect();
        Order { top: top.id, places }
    });

    let shared = Shared { places: &order.places, neighbours: rewrite.neighbours };
    let start = Cursor { node: context, attribute: None, shared: &shared };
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

/// Changes an expression before the library sees it. In its methods, `on_elements` says that the
/// context node is known to be no text or comment.
struct Rewrite {
    /// Whether absolute paths start at the context element, as they do upstream: `//a` searches that
    /// element. They start from a variable with an empty name, which no expression can spell.
    confines: bool,
    neighbours: Vec<Neighbour>,
}

/// A step such as `following-sibling::dd[1]`. The library would list all siblings for each node.
/// HTML has no use for the namespace axis, so that axis gives the answers of all such steps instead.
struct Neighbour {
    follows: bool,
    name: Option<String>,
}

impl Rewrite {
    fn expression(&mut self, expression: &mut Expr, on_elements: bool) {
        match expression {
            Expr::Or(left, right)
            | Expr::And(left, right)
            | Expr::Union(left, right)
            | Expr::Equality(left, _, right)
            | Expr::Relational(left, _, right)
            | Expr::Additive(left, _, right)
            | Expr::Multiplicative(left, _, right) => {
                self.expression(left, on_elements);
                self.expression(right, on_elements);
            }
            Expr::Negate(operand) => self.expression(operand, on_elements),
            Expr::Path(PathExpr::Filter(filter)) => self.filter(filter, on_elements),
            Expr::Path(PathExpr::FilterLocation(filter, path)) => {
                self.filter(filter, on_elements);
                self.path(path, false);
            }
            Expr::Path(PathExpr::Location(path)) => {
                self.path(path, on_elements);
                if path.is_absolute && self.confines {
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

    fn each(&mut self, expressions: &mut [Expr], on_elements: bool) {
        expressions.iter_mut().for_each(|expression| self.expression(expression, on_elements));
    }

    fn filter(&mut self, filter: &mut FilterExpr, on_elements: bool) {
        match &mut filter.primary {
            PrimaryExpr::Parenthesized(inner) => self.expression(inner, on_elements),
            PrimaryExpr::Function(call) => self.each(&mut call.args, on_elements),
            _ => {}
        }
        self.each(&mut filter.predicates, false);
    }

    fn path(&mut self, path: &mut LocationPath, mut on_elements: bool) {
        for mut step in std::mem::take(&mut path.steps) {
            if step.axis == Axis::Namespace {
                step.predicates.insert(0, position(0));
            } else if let Some(neighbour) = Neighbour::of(&step).filter(|_| on_elements) {
                self.neighbours.push(neighbour);
                let predicates = vec![position(self.neighbours.len())];
                path.steps.push(Step {
                    axis: Axis::Namespace,
                    node_test: NodeTest::Node,
                    predicates,
                });
                step.axis = Axis::SelfAxis;
            }
            on_elements = matches!(step.node_test, NodeTest::AnyName | NodeTest::QName(_))
                || step.axis == Axis::Parent
                || (step.axis == Axis::SelfAxis && on_elements);
            self.each(&mut step.predicates, on_elements);
            path.steps.push(step);
        }
    }
}

fn position(place: usize) -> Expr {
    let primary = PrimaryExpr::Number(place as f64);
    Expr::Path(PathExpr::Filter(FilterExpr { primary, predicates: Vec::new() }))
}

impl Neighbour {
    fn of(step: &Step) -> Option<Self> {
        let name = match &step.node_test {
            NodeTest::AnyName => None,
            NodeTest::QName(QName { prefix: None, local }) => Some(local.clone()),
            _ => return None,
        };
        let follows = step.axis == Axis::FollowingSibling;
        let is_sideways = follows || step.axis == Axis::PrecedingSibling;
        (is_sideways && step.predicates.first() == Some(&position(1)))
            .then_some(Self { follows, name })
    }

    fn find<'a>(&self, from: Cursor<'a>) -> Option<Cursor<'a>> {
        limits::check().ok()?;
        let next = |cursor: &Cursor<'a>| {
            let own = cursor.node;
            let node =
                if self.follows { own.next_element_sibling() } else { own.prev_element_sibling() };
            Some(Cursor { node: node?, ..from })
        };
        let fits = |cursor: &Cursor<'_>| {
            self.name.as_ref().is_none_or(|name| cursor.has_expanded_name(None, name))
        };
        iter::successors(next(&from), next).find(fits)
    }
}

/// What all cursors of one evaluation share.
struct Shared<'a> {
    places: &'a HashMap<NodeId, u32>,
    neighbours: Vec<Neighbour>,
}

/// A node, or one of its attributes.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    node: NodeRef<'a>,
    attribute: Option<usize>,
    shared: &'a Shared<'a>,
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
        // The root holds the place of a missing one: it is no element, so the next step drops it.
        let missing = Self { node: self.node.tree.root(), ..self };
        self.shared.neighbours.iter().map(move |neighbour| neighbour.find(self).unwrap_or(missing))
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
        let place = |cursor: Self| (self.shared.places.get(&cursor.node.id), cursor.attribute);
        place(self).cmp(&place(other))
    }

    fn is_id_attribute(self) -> bool {
        self.with_name(|name| name == "id") == Some(true)
    }
}
