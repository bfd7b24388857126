//! XPath 1.0 over a parsed tree.

use std::cmp::Ordering;
use std::iter;

use dom_query::{NodeData, NodeId, NodeRef};
use foldhash::{HashMap, HashSet};
use xpath_eval::{
    AdditiveOp, Axis, EvaluationContext, ExpandedName, Expr, FilterExpr, FunctionCall,
    LocationPath, Node, NodeKind, NodeTest, PathExpr, PrimaryExpr, QName, Step, Value,
};

use super::{Found, markup, xml};
use crate::data::xml::split_name;
use crate::fql::{Result, Text};
use crate::html::dom::Selector;
use crate::limits;

/// Each node's place in document order. Ids do not give it: the parser moves nodes, and so do scripts.
pub struct Order {
    top: NodeId,
    places: HashMap<NodeId, u32>,
    /// In XML, every name of an element or an attribute.
    names: HashSet<Text>,
}

impl Order {
    fn new(top: NodeRef<'_>) -> Self {
        let places = top.descendants_it().map(|node| node.id).zip(0..).collect();
        let mut names = HashSet::default();
        if xml::is_in_xml(top) {
            for node in top.descendants_it() {
                let Some(element) = node.element_ref() else { continue };
                let all = element.attrs.iter().map(|pair| &pair.name).chain([&element.name]);
                names.extend(all.map(|name| Text::from(&*name.local)));
            }
        }
        Self { top: top.id, places, names }
    }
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
    let mut rewrite = Rewrite {
        confines: !context.is_document(),
        is_xml: xml::is_in_xml(context),
        asks_for_namespaces: false,
        neighbours: Vec::new(),
    };
    rewrite.expression(&mut expression, true);

    let top = context.ancestors_it(None).last().unwrap_or(context);
    order.take_if(|order| order.top != top.id);
    let order = order.get_or_insert_with(|| Order::new(top));

    let shared = Shared { order, rewrite };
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
    is_xml: bool,
    /// Whether it calls `namespace-uri` in XML. Nothing else needs to look one up.
    asks_for_namespaces: bool,
    neighbours: Vec<Neighbour>,
}

/// A step such as `following-sibling::dd[1]`. The library would list all siblings for each node.
/// Scripts have no use for the namespace axis, so that axis gives the answers of all such steps instead.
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
            PrimaryExpr::Function(call) => {
                self.each(&mut call.args, on_elements);
                self.asks_for_namespaces |= self.is_xml && call.name.local == "namespace-uri";
                // Each call triples its argument, so calls inside calls can run out of memory.
                if self.is_xml && call.name.local == "local-name" && limits::check().is_ok() {
                    filter.primary = PrimaryExpr::Parenthesized(Box::new(local_name(&call.args)));
                }
            }
            _ => {}
        }
        self.each(&mut filter.predicates, false);
    }

    fn path(&mut self, path: &mut LocationPath, mut on_elements: bool) {
        for mut step in std::mem::take(&mut path.steps) {
            match_prefix_as_written(&mut step);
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

/// A prefix is part of a name, so the page's own prefixes work with no need to declare them.
fn match_prefix_as_written(step: &mut Step) {
    match &mut step.node_test {
        NodeTest::QName(name) => {
            if let Some(prefix) = name.prefix.take() {
                name.local = format!("{prefix}:{}", name.local);
            }
        }
        NodeTest::NamespaceWildcard(prefix) => {
            let start = primary(PrimaryExpr::Literal(format!("{prefix}:")));
            step.predicates.insert(0, call("starts-with", vec![call("name", Vec::new()), start]));
            step.node_test = NodeTest::AnyName;
        }
        _ => {}
    }
}

/// What `local-name` gives for these arguments: all of the name after its prefix and colon.
fn local_name(arguments: &[Expr]) -> Expr {
    let name = || call("name", arguments.to_vec());
    let name_and_colon = || vec![name(), primary(PrimaryExpr::Literal(":".into()))];
    let sum = |left, right| Expr::Additive(Box::new(left), AdditiveOp::Add, Box::new(right));
    let prefix_length = call("string-length", vec![call("substring-before", name_and_colon())]);
    let start = sum(sum(prefix_length, call("contains", name_and_colon())), position(1));
    call("substring", vec![name(), start])
}

fn call(function: &str, args: Vec<Expr>) -> Expr {
    let name = QName { prefix: None, local: function.into() };
    primary(PrimaryExpr::Function(FunctionCall { name, args }))
}

fn position(place: usize) -> Expr {
    primary(PrimaryExpr::Number(place as f64))
}

fn primary(primary: PrimaryExpr) -> Expr {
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
    order: &'a Order,
    rewrite: Rewrite,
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
            .filter(|node| !node.is_doctype() && !xml::is_mark(*node))
            .map(move |node| Self { node, ..self })
    }

    fn attributes(self) -> impl Iterator<Item = Self> + 'a {
        let element = self.node.element_ref().filter(|_| self.attribute.is_none());
        let count = element.map_or(0, |element| element.attrs.len());
        let is_declaration = |name: &str| name == "xmlns" || name.starts_with("xmlns:");
        (0..count).map(move |index| Self { attribute: Some(index), ..self }).filter(move |cursor| {
            !self.shared.rewrite.is_xml || cursor.with_name(is_declaration) != Some(true)
        })
    }

    fn namespaces(self) -> impl Iterator<Item = Self> + 'a {
        // The root holds the place of a missing one: it is no element, so the next step drops it.
        let missing = Self { node: self.node.tree.root(), ..self };
        self.shared
            .rewrite
            .neighbours
            .iter()
            .map(move |neighbour| neighbour.find(self).unwrap_or(missing))
    }

    fn expanded_name(self) -> Option<ExpandedName> {
        let local_name = self.with_name(str::to_owned)?;
        let (prefix, _) = split_name(&local_name);
        // The default namespace is for elements alone.
        let has_one = self.attribute.is_none() || !prefix.is_empty();
        let namespace_uri = match self.shared.rewrite.asks_for_namespaces && has_one {
            true => xml::namespace_of(self.node, prefix),
            false => None,
        };
        Some(ExpandedName { namespace_uri, local_name })
    }

    fn has_expanded_name(self, namespace: Option<&str>, wanted: &str) -> bool {
        // Letter case counts only in XML that has a name with just this spelling.
        let fits = |name: &str| {
            name.eq_ignore_ascii_case(wanted)
                && (name == wanted || !self.shared.order.names.contains(wanted))
        };
        namespace.is_none() && self.with_name(fits) == Some(true)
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
        let place =
            |cursor: Self| (self.shared.order.places.get(&cursor.node.id), cursor.attribute);
        place(self).cmp(&place(other))
    }

    fn is_id_attribute(self) -> bool {
        self.with_name(|name| name == "id") == Some(true)
    }
}
