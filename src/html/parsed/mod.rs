//! The static driver: a document parsed in memory. No script runs and nothing more is fetched.

mod attributes;
mod by;
mod controls;
mod css;
#[cfg(test)]
mod generated;
mod markup;
pub mod parse;
mod pseudo;
mod seen;
pub mod tree;
mod validity;
pub mod xml;
mod xpath;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::{Rc, Weak};

use encoding_rs::{Encoding, UTF_8};
use foldhash::HashMap;
use html5ever::{Attribute, QualName, ns};

use super::cookie::Cookie;
use super::dom::{self, Change, Dom, Field, Nodes, Selector};
use super::values::Node;
use super::{address, style};
use crate::fql::{Error, Result, Text, Value};
use crate::limits;
use by::{Finder, Labels};
use css::Matcher;
use pseudo::States;
use tree::{Data, NodeId, NodeRef, Tree};
use xpath::Answer;

const BOOLEAN_PROPERTIES: [&str; 7] =
    ["checked", "disabled", "selected", "multiple", "required", "hidden", "readOnly"];
/// Enough for the selectors in the body of a loop.
const CACHED_SELECTORS: usize = 32;

#[derive(Default)]
pub struct Parsed {
    tree: RefCell<Tree>,
    url: Text,
    /// That of the bytes which were parsed.
    encoding: Option<&'static Encoding>,
    name: Text,
    parent: Option<Rc<Parsed>>,
    response: Value,
    cookies: Vec<Cookie>,
    matchers: RefCell<Vec<(Text, Rc<Matcher>)>>,
    /// The document of each frame element, so that two look-ups give the same one.
    frames: RefCell<HashMap<NodeId, Weak<Parsed>>>,
    // What follows is found when first needed, and kept until a change to the tree outdates it.
    xpath: RefCell<xpath::Searches>,
    outline: RefCell<Option<css::Outline>>,
    states: RefCell<States>,
    labels: RefCell<Option<Labels>>,
    base_url: RefCell<Option<Text>>,
    /// The child elements of each node that was indexed or measured.
    children: RefCell<HashMap<NodeId, VecDeque<NodeId>>>,
}

/// What a selector finds. XPath also finds attributes and text.
enum Found<'a> {
    Node(NodeRef<'a>),
    Text(Text),
}

impl Parsed {
    pub fn new(tree: Tree, url: &str, response: Value, cookies: Vec<Cookie>) -> Self {
        Self { tree: RefCell::new(tree), url: url.into(), response, cookies, ..Self::default() }
    }

    pub fn with_encoding(self, encoding: &'static Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }

    fn value(self: &Rc<Self>, node: NodeRef<'_>) -> Value {
        Node::value(Rc::clone(self) as Rc<dyn Dom>, node.id.index() as dom::NodeId)
    }

    fn with_children<T>(
        &self,
        node: NodeRef<'_>,
        work: impl FnOnce(&mut VecDeque<NodeId>) -> T,
    ) -> T {
        let list = || node.children().map(|child| child.id).collect();
        work(self.children.borrow_mut().entry(node.id).or_insert_with(list))
    }

    fn matcher(&self, css: &str) -> Result<Rc<Matcher>> {
        let mut matchers = self.matchers.borrow_mut();
        if let Some((_, matcher)) = matchers.iter().find(|(known, _)| known == css) {
            return Ok(Rc::clone(matcher));
        }
        let invalid = || Selector::Css(css.into()).invalid("it cannot be parsed");
        let matcher = Rc::new(Matcher::new(css).ok_or_else(invalid)?);
        if matchers.len() == CACHED_SELECTORS {
            matchers.remove(0);
        }
        matchers.push((css.into(), Rc::clone(&matcher)));
        Ok(matcher)
    }

    fn find<'a>(&'a self, tree: &'a Tree, nodes: Nodes<'_>) -> Result<Vec<Found<'a>>> {
        let (root, selector, limit) = match nodes {
            Nodes::One(id) => return Ok(vec![Found::Node(node(tree, id))]),
            Nodes::These(ids) => {
                return Ok(ids.iter().map(|id| Found::Node(node(tree, *id))).collect());
            }
            Nodes::First(root, selector) => (node(tree, root), selector, 1),
            Nodes::All(root, selector) => (node(tree, root), selector, usize::MAX),
        };
        if let Selector::By(by) = selector {
            let found = Finder::new(self).find(root, by)?;
            return Ok(found.into_iter().take(limit).map(Found::Node).collect());
        }
        let Selector::Css(css) = selector else {
            return match self.xpath.borrow_mut().evaluate(root, selector, limit)? {
                Answer::Nodes(found) => Ok(found),
                Answer::Scalar(_) => Err(selector.invalid("its result is not a set of nodes")),
            };
        };
        Ok(self.select(root, css, limit)?.into_iter().map(Found::Node).collect())
    }

    /// It is empty, since frames are not fetched.
    fn frame_document(self: &Rc<Self>, frame: NodeRef<'_>) -> Result<Rc<Self>> {
        if let Some(known) = self.frames.borrow().get(&frame.id).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let source = attribute(frame, "src").unwrap_or_else(|| "about:blank".into());
        let document = Rc::new(Self {
            tree: RefCell::new(parse::bytes(b"", None)?.0),
            url: address::resolve(&self.base_url()?, &source).unwrap_or(source),
            name: attribute(frame, "name").unwrap_or_default(),
            parent: Some(Rc::clone(self)),
            ..Self::default()
        });
        self.frames.borrow_mut().insert(frame.id, Rc::downgrade(&document));
        Ok(document)
    }

    fn select<'a>(&self, root: NodeRef<'a>, css: &str, limit: usize) -> Result<Vec<NodeRef<'a>>> {
        self.matcher(css)?.search(root, self).select(root, limit)
    }

    fn first<'a>(&self, root: NodeRef<'a>, css: &str) -> Result<Option<NodeRef<'a>>> {
        Ok(self.select(root, css, 1)?.pop())
    }

    fn base_url(&self) -> Result<Text> {
        if let Some(known) = &*self.base_url.borrow() {
            return Ok(known.clone());
        }
        let tree = self.tree.borrow();
        let base = self.first(tree.root(), "base[href]:not(svg *, noscript *)")?;
        let href = base.and_then(|base| attribute(base, "href"));
        let base = href.and_then(|href| address::resolve(&self.url, &href));
        let base = base.filter(|url| !url.starts_with("data:") && !url.starts_with("javascript:"));
        Ok(self.base_url.borrow_mut().insert(base.unwrap_or_else(|| self.url.clone())).clone())
    }

    fn property(self: &Rc<Self>, node: NodeRef<'_>, name: &str) -> Result<Value> {
        let value = |node: Option<NodeRef<'_>>| node.map(|node| self.value(node)).into();
        let text = |name| attribute(element(node), name).unwrap_or_default();
        Ok(match name {
            "innerText" | "textContent" => (*node.text()).into(),
            "innerHTML" => markup::inner(node)?.into(),
            "outerHTML" => markup::outer(node)?.into(),
            "nodeType" => Value::Int(if node.is_document() { 9 } else { 1 }),
            "nodeName" | "tagName" => {
                if node.is_document() { "#document" } else { node.tag() }.into()
            }
            "children" => node.children().map(|child| self.value(child)).collect(),
            "length" => self.with_children(node, |children| children.len()).into(),
            "parentElement" => value(node.parent_element()),
            "previousElementSibling" => value(node.previous_element()),
            "nextElementSibling" => value(node.next_element()),
            "attributes" => Value::object(
                (element(node).attrs().iter())
                    .map(|pair| (markup::qualified(&pair.name), (*pair.value).into())),
            ),
            "style" => style::parse(&text("style")).try_map(style::typed)?.into(),
            "baseURI" => self.base_url()?.into(),
            "URL" if node.is_document() => self.url.clone().into(),
            "title" if node.is_document() => {
                let title =
                    self.first(node, "title:not(svg *, noscript *)")?.map(|title| title.text());
                let words: Vec<_> = title.iter().flat_map(|t| t.split_ascii_whitespace()).collect();
                words.join(" ").into()
            }
            "head" | "body" if node.is_document() => value(self.first(node, name)?),
            "characterSet" if node.is_document() => self.encoding.unwrap_or(UTF_8).name().into(),
            "value" => controls::value(element(node)).into(),
            "id" => text(name).into(),
            "className" => text("class").into(),
            "htmlFor" => text("for").into(),
            "selectedOptions" if node.has_name("select") => controls::selected_options(node)
                .into_iter()
                .map(|option| self.value(option))
                .collect(),
            _ if BOOLEAN_PROPERTIES.contains(&name) => attribute(node, name).is_some().into(),
            _ => attribute(node, name).into(),
        })
    }

    fn apply(&self, tree: &mut Tree, id: NodeId, change: &Change) -> Result<()> {
        let target = element(tree.get(id));
        let (name, value) = match change {
            Change::Attribute(name, value) => {
                if name.is_empty()
                    || name.contains(|c: char| c.is_whitespace() || "/>=".contains(c))
                {
                    return Err(Error::invalid_argument(format_args!(
                        "`{name}` is no attribute name"
                    )));
                }
                (
                    if target.is_html() { name.to_ascii_lowercase() } else { name.clone() },
                    value.clone(),
                )
            }
            Change::Style(name, value) => {
                let mut declarations =
                    style::parse(&attribute(target, "style").unwrap_or_default());
                declarations.insert(name.clone(), value.clone().into());
                ("style".into(), Some(style::format(&declarations)?))
            }
            Change::RemoveChild(index) => {
                self.forget_order(tree);
                if let Some(child) = self.with_children(tree.get(id), |all| all.remove(*index)) {
                    tree.detach(child);
                }
                return Ok(());
            }
            Change::Html(content) | Change::Text(content) => {
                let (target, only_child) = (target.id, target.only_child().map(|it| it.id));
                // One text in place of another leaves the order of the nodes as it was.
                if let (Change::Text(_), Some(child)) = (change, only_child)
                    && let Data::Text(text) = &mut tree[child].data
                {
                    *text = content.as_str().into();
                    return Ok(());
                }
                self.forget_order(tree);
                self.children.borrow_mut().remove(&target);
                match change {
                    Change::Html(_) if tree.is_xml => xml::replace_content(tree, target, content)?,
                    Change::Html(_) => parse::replace_content(tree, target, content)?,
                    _ if tree.get(target).is_element() => {
                        tree.remove_children(target);
                        tree.append(target, Data::Text(content.as_str().into()));
                    }
                    _ => {}
                }
                return Ok(());
            }
        };
        let target = target.id;
        if name == "id" {
            tree.forget_ids();
        }
        if let Some(pairs) = tree.attrs_mut(target) {
            set_attribute(pairs, &name, value.as_deref());
        }
        Ok(())
    }

    /// Drops what adding or removing nodes outdates.
    fn forget_order(&self, tree: &mut Tree) {
        self.xpath.take();
        self.outline.take();
        tree.forget_ids();
    }

    /// Drops what any change to the tree outdates.
    fn forget(&self) {
        self.matchers.borrow().iter().for_each(|(_, matcher)| matcher.forget());
        self.xpath.borrow_mut().forget_values();
        self.states.take();
        self.labels.take();
        self.base_url.take();
    }
}

/// The node that a script holds.
fn node(tree: &Tree, id: dom::NodeId) -> NodeRef<'_> {
    tree.at(id as usize).unwrap_or(tree.root())
}

/// A document's attributes and styles are those of its `<html>`.
fn element(node: NodeRef<'_>) -> NodeRef<'_> {
    if node.is_document() { node.children().next().unwrap_or(node) } else { node }
}

fn attribute(node: NodeRef<'_>, name: &str) -> Option<Text> {
    let mut pairs = node.attrs().iter();
    let pair = pairs.find(|pair| markup::qualified(&pair.name).eq_ignore_ascii_case(name))?;
    Some((*pair.value).into())
}

/// No value removes it.
fn set_attribute(pairs: &mut Vec<Attribute>, name: &str, value: Option<&str>) {
    let place = pairs.iter().position(|pair| markup::qualified(&pair.name) == name);
    match (place, value) {
        (Some(place), Some(value)) => pairs[place].value = value.into(),
        (Some(place), None) => drop(pairs.remove(place)),
        (None, Some(value)) => {
            let name = QualName::new(None, ns!(), name.into());
            pairs.push(Attribute { name, value: value.into() });
        }
        (None, None) => {}
    }
}

impl Dom for Parsed {
    fn read(self: Rc<Self>, nodes: Nodes<'_>, field: Field<'_>) -> Result<Vec<Value>> {
        let matcher = match field {
            Field::Matches(css) | Field::Has(css) | Field::Closest(css) => Some(self.matcher(css)?),
            _ => None,
        };
        let tree = self.tree.borrow();
        let finder = Finder::new(&self);
        let read = |found| {
            limits::check()?;
            let node = match (found, field) {
                (Found::Node(node), _) => node,
                (Found::Text(text), Field::Itself | Field::Property("innerText" | "innerHTML")) => {
                    return Ok(text.into());
                }
                (Found::Text(text), Field::Texts) => {
                    return Ok(vec![Value::from(super::by::normalize(&text))].into());
                }
                (Found::Text(_), _) => return Ok(Value::None),
            };
            let value = |node: Option<NodeRef<'_>>| node.map(|node| self.value(node)).into();
            Ok(match (field, matcher.as_deref().map(|matcher| matcher.search(node, &self))) {
                (Field::Itself, _) => self.value(node),
                (Field::Property(name), _) => self.property(node, name)?,
                (Field::Attribute(name), _) => attribute(element(node), name).into(),
                (Field::OwnText, _) => (*node.own_text()).into(),
                (Field::Child(index), _) => {
                    let child = self.with_children(node, |children| children.get(index).copied());
                    value(child.map(|child| tree.get(child)))
                }
                (Field::Texts, _) => vec![Value::from(finder.text(node)?)].into(),
                (Field::Value, _) => controls::field_value(node),
                (Field::IsShown, _) => seen::is_rendered(node).into(),
                (Field::IsUsable, _) => {
                    (seen::is_rendered(node) && !node.has_attr("disabled")).into()
                }
                (Field::Summary(kind), _) => finder.summary(node, kind)?,
                (_, None) => Value::None,
                (Field::Matches(_), Some(search)) => search.matches(node)?.into(),
                (Field::Has(_), Some(search)) => (!search.select(node, 1)?.is_empty()).into(),
                (Field::Closest(_), Some(search)) => value(search.closest(node)?),
            })
        };
        self.find(&tree, nodes)?.into_iter().map(read).collect()
    }

    fn known_attribute(&self, id: dom::NodeId, name: &str) -> Option<Value> {
        let tree = self.tree.borrow();
        let pair =
            node(&tree, id).attrs().iter().find(|pair| markup::qualified(&pair.name) == name)?;
        Some((*pair.value).into())
    }

    fn count(&self, nodes: Nodes<'_>) -> Result<usize> {
        Ok(self.find(&self.tree.borrow(), nodes)?.len())
    }

    fn write(&self, nodes: Nodes<'_>, changes: &[Change]) -> Result<bool> {
        let id = match self.find(&self.tree.borrow(), nodes)?.pop() {
            Some(Found::Node(node)) => node.id,
            _ => return Ok(false),
        };
        self.forget();
        for change in changes {
            self.apply(&mut self.tree.borrow_mut(), id, change)?;
        }
        Ok(true)
    }

    fn evaluate(self: Rc<Self>, context: dom::NodeId, xpath: &Selector) -> Result<Value> {
        let tree = self.tree.borrow();
        let value = |found| match found {
            Found::Node(node) => self.value(node),
            Found::Text(text) => text.into(),
        };
        let answer = self.xpath.borrow_mut().evaluate(node(&tree, context), xpath, usize::MAX)?;
        Ok(match answer {
            Answer::Nodes(found) => found.into_iter().map(value).collect(),
            Answer::Scalar(scalar) => scalar,
        })
    }

    fn loaded_url(&self) -> Text {
        self.url.clone()
    }

    fn name(&self) -> Text {
        self.name.clone()
    }

    fn parent(&self) -> Option<Rc<dyn Dom>> {
        self.parent.clone().map(|parent| parent as Rc<dyn Dom>)
    }

    fn frames(self: Rc<Self>) -> Result<Vec<Rc<dyn Dom>>> {
        let mut frames = vec![Rc::clone(&self) as Rc<dyn Dom>];
        let tree = self.tree.borrow();
        for frame in self.select(tree.root(), "iframe:not(noscript *), frame", usize::MAX)? {
            frames.push(self.frame_document(frame)?);
        }
        Ok(frames)
    }

    fn response(&self) -> Result<Value> {
        Ok(self.response.clone())
    }

    fn cookies(&self) -> Result<Vec<Cookie>> {
        Ok(self.cookies.clone())
    }
}
