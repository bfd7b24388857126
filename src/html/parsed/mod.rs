//! The static driver: a document parsed in memory. No script runs and nothing more is fetched.

mod by;
mod controls;
mod css;
mod markup;
pub mod parse;
mod pseudo;
mod seen;
mod validity;
pub mod xml;
mod xpath;

use std::cell::RefCell;
use std::iter;
use std::rc::{Rc, Weak};

use dom_query::{Document, NodeRef};
use encoding_rs::{Encoding, UTF_8};
use foldhash::HashMap;

use super::cookie::Cookie;
use super::dom::{Change, DOCUMENT, Dom, Field, NodeId, Nodes, Selector};
use super::values::Node;
use super::{address, style};
use crate::fql::{Error, Result, Text, Value};
use crate::limits;
use by::Finder;
use css::{Matcher, Search};
use xpath::Answer;

const BOOLEAN_PROPERTIES: [&str; 7] =
    ["checked", "disabled", "selected", "multiple", "required", "hidden", "readOnly"];
/// Enough for the selectors in the body of a loop.
const CACHED_MATCHERS: usize = 32;

#[derive(Default)]
pub struct Parsed {
    document: Document,
    url: Text,
    /// That of the bytes which were parsed.
    encoding: Option<&'static Encoding>,
    name: Text,
    parent: Option<Rc<Parsed>>,
    response: Value,
    cookies: Vec<Cookie>,
    /// The elements that scripts were given, and the way back: the tree's own ids are opaque.
    given: RefCell<Vec<dom_query::NodeId>>,
    ids: RefCell<HashMap<dom_query::NodeId, NodeId>>,
    matchers: RefCell<Vec<(Text, Rc<Matcher>)>>,
    /// The document of each frame element, so that two look-ups give the same one.
    frames: RefCell<HashMap<dom_query::NodeId, Weak<Parsed>>>,
    // These two are known until the tree changes.
    order: RefCell<Option<xpath::Order>>,
    base_url: RefCell<Option<Text>>,
}

/// What a selector finds. XPath also finds attributes and text.
enum Found<'a> {
    Node(NodeRef<'a>),
    Text(Text),
}

impl Parsed {
    pub fn new(document: Document, url: &str, response: Value, cookies: Vec<Cookie>) -> Self {
        Self { document, url: url.into(), response, cookies, ..Self::default() }
    }

    pub fn with_encoding(self, encoding: &'static Encoding) -> Self {
        Self { encoding: Some(encoding), ..self }
    }

    fn node(&self, id: NodeId) -> NodeRef<'_> {
        let known = id.checked_sub(1).and_then(|id| self.given.borrow().get(id as usize).copied());
        known.map_or(self.document.root(), |id| NodeRef::new(id, &self.document.tree))
    }

    fn value(self: &Rc<Self>, node: NodeRef<'_>) -> Value {
        let (mut ids, mut given) = (self.ids.borrow_mut(), self.given.borrow_mut());
        let give = || {
            given.push(node.id);
            given.len() as NodeId
        };
        let id =
            if node.is_document() { DOCUMENT } else { *ids.entry(node.id).or_insert_with(give) };
        Node::value(Rc::clone(self) as Rc<dyn Dom>, id)
    }

    fn matcher(&self, css: &str) -> Result<Rc<Matcher>> {
        let mut matchers = self.matchers.borrow_mut();
        if let Some((_, matcher)) = matchers.iter().find(|(known, _)| known == css) {
            return Ok(Rc::clone(matcher));
        }
        let invalid = || Selector::Css(css.into()).invalid("it cannot be parsed");
        let matcher = Rc::new(Matcher::new(css).ok_or_else(invalid)?);
        if matchers.len() == CACHED_MATCHERS {
            matchers.remove(0);
        }
        matchers.push((css.into(), Rc::clone(&matcher)));
        Ok(matcher)
    }

    fn find(&self, nodes: Nodes<'_>) -> Result<Vec<Found<'_>>> {
        let (root, selector, limit) = match nodes {
            Nodes::One(id) => return Ok(vec![Found::Node(self.node(id))]),
            Nodes::These(ids) => {
                return Ok(ids.iter().map(|id| Found::Node(self.node(*id))).collect());
            }
            Nodes::First(root, selector) => (self.node(root), selector, 1),
            Nodes::All(root, selector) => (self.node(root), selector, usize::MAX),
        };
        if let Selector::By(by) = selector {
            let found = Finder::new(self).find(root, by)?;
            return Ok(found.into_iter().take(limit).map(Found::Node).collect());
        }
        let Selector::Css(css) = selector else {
            return match xpath::evaluate(root, selector, &mut self.order.borrow_mut())? {
                Answer::Nodes(found) => Ok(found.into_iter().take(limit).collect()),
                Answer::Scalar(_) => Err(selector.invalid("its result is not a set of nodes")),
            };
        };
        let matcher = self.matcher(css)?;
        let found = select(root, &mut Search::new(&matcher, self), limit)?;
        Ok(found.into_iter().map(Found::Node).collect())
    }

    /// It is empty, since frames are not fetched.
    fn frame_document(self: &Rc<Self>, frame: NodeRef<'_>) -> Result<Rc<Self>> {
        if let Some(known) = self.frames.borrow().get(&frame.id).and_then(Weak::upgrade) {
            return Ok(known);
        }
        let source = attribute(frame, "src").unwrap_or_else(|| "about:blank".into());
        let document = Rc::new(Self {
            document: parse::bytes(b"", None)?.0,
            url: address::resolve(&self.base_url()?, &source).unwrap_or(source),
            name: attribute(frame, "name").unwrap_or_default(),
            parent: Some(Rc::clone(self)),
            ..Self::default()
        });
        self.frames.borrow_mut().insert(frame.id, Rc::downgrade(&document));
        Ok(document)
    }

    fn select_all(&self, css: &str, limit: usize) -> Result<Vec<NodeRef<'_>>> {
        let root = self.document.root();
        select(root, &mut Search::new(&*self.matcher(css)?, self), limit)
    }

    fn first(&self, css: &str) -> Result<Option<NodeRef<'_>>> {
        Ok(self.select_all(css, 1)?.pop())
    }

    fn base_url(&self) -> Result<Text> {
        if let Some(known) = &*self.base_url.borrow() {
            return Ok(known.clone());
        }
        let base = self.first("base[href]:not(svg *, noscript *)")?;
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
            "nodeName" | "tagName" => node.node_name().as_deref().unwrap_or("#document").into(),
            "children" => children(node).map(|child| self.value(child)).collect(),
            "length" => children(node).count().into(),
            "parentElement" => value(node.parent().filter(NodeRef::is_element)),
            "previousElementSibling" => value(node.prev_element_sibling()),
            "nextElementSibling" => value(node.next_element_sibling()),
            "attributes" => Value::object(
                (element(node).attrs().iter())
                    .map(|pair| (markup::qualified(&pair.name), (*pair.value).into())),
            ),
            "style" => style::parse(&text("style")).try_map(style::typed)?.into(),
            "baseURI" => self.base_url()?.into(),
            "URL" if node.is_document() => self.url.clone().into(),
            "title" if node.is_document() => {
                let title = self.first("title:not(svg *, noscript *)")?.map(|title| title.text());
                let words: Vec<_> = title.iter().flat_map(|t| t.split_ascii_whitespace()).collect();
                words.join(" ").into()
            }
            "head" | "body" if node.is_document() => value(self.first(name)?),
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
}

fn select<'a>(
    root: NodeRef<'a>,
    search: &mut Search<'_>,
    limit: usize,
) -> Result<Vec<NodeRef<'a>>> {
    search.start_at(root);
    let mut found = Vec::new();
    for id in root.tree.descendant_ids_of_it(&root.id) {
        limits::check()?;
        let node = NodeRef::new(id, root.tree);
        if search.matches(node)? {
            found.push(node);
            if found.len() == limit {
                break;
            }
        }
    }
    Ok(found)
}

fn closest<'a>(node: NodeRef<'a>, search: &mut Search<'_>) -> Result<Option<NodeRef<'a>>> {
    for up in seen::lineage(node) {
        if search.matches(up)? {
            return Ok(Some(up));
        }
    }
    Ok(None)
}

fn elements_in(root: NodeRef<'_>) -> impl Iterator<Item = NodeRef<'_>> {
    let ids = root.tree.descendant_ids_of_it(&root.id);
    ids.map(move |id| NodeRef::new(id, root.tree)).filter(NodeRef::is_element)
}

fn children(node: NodeRef<'_>) -> impl Iterator<Item = NodeRef<'_>> {
    iter::successors(node.first_element_child(), NodeRef::next_element_sibling)
}

/// A document's attributes and styles are those of its `<html>`.
fn element(node: NodeRef<'_>) -> NodeRef<'_> {
    if node.is_document() { node.first_element_child().unwrap_or(node) } else { node }
}

fn attribute(node: NodeRef<'_>, name: &str) -> Option<Text> {
    let element = node.element_ref()?;
    let mut pairs = element.attrs.iter();
    let pair = pairs.find(|pair| markup::qualified(&pair.name).eq_ignore_ascii_case(name))?;
    Some((*pair.value).into())
}

fn apply(node: NodeRef<'_>, change: &Change) -> Result<()> {
    let target = element(node);
    match change {
        Change::Html(markup) if xml::is_in_xml(target) => xml::replace_content(target, markup)?,
        Change::Html(html) => parse::replace_content(target, html)?,
        Change::Text(text) => target.set_text(text.as_str()),
        Change::Attribute(name, value) => {
            if name.is_empty() || name.contains(|c: char| c.is_whitespace() || "/>=".contains(c)) {
                return Err(Error::invalid_argument(format_args!("`{name}` is no attribute name")));
            }
            let is_html = target.qual_name_ref().is_some_and(|own| own.ns == html5ever::ns!(html));
            let name = if is_html { name.to_ascii_lowercase() } else { name.clone() };
            match value {
                Some(value) => target.set_attr(&name, value),
                None => target.remove_attr(&name),
            }
        }
        Change::Style(name, value) => {
            let mut declarations = style::parse(&attribute(target, "style").unwrap_or_default());
            declarations.insert(name.clone(), value.clone().into());
            target.set_attr("style", &style::format(&declarations)?);
        }
        Change::RemoveChild(index) => {
            children(node).nth(*index).inspect(NodeRef::remove_from_parent);
        }
    }
    Ok(())
}

impl Dom for Parsed {
    fn read(self: Rc<Self>, nodes: Nodes<'_>, field: Field<'_>) -> Result<Vec<Value>> {
        let matcher = match field {
            Field::Matches(css) | Field::Has(css) | Field::Closest(css) => Some(self.matcher(css)?),
            _ => None,
        };
        let mut search = matcher.as_deref().map(|matcher| Search::new(matcher, &self));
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
            if let Some(search) = &mut search {
                search.start_at(node);
            }
            Ok(match (field, &mut search) {
                (Field::Itself, _) => self.value(node),
                (Field::Property(name), _) => self.property(node, name)?,
                (Field::Attribute(name), _) => attribute(element(node), name).into(),
                (Field::OwnText, _) => (*node.immediate_text()).into(),
                (Field::Child(index), _) => value(children(node).nth(index)),
                (Field::Texts, _) => vec![Value::from(seen::text(node)?)].into(),
                (Field::Value, _) => controls::field_value(node),
                (Field::IsShown, _) => seen::is_rendered(node).into(),
                (Field::IsUsable, _) => {
                    (seen::is_rendered(node) && !node.has_attr("disabled")).into()
                }
                (Field::Summary(kind), _) => finder.summary(node, kind)?,
                (_, None) => Value::None,
                (Field::Matches(_), Some(search)) => search.matches(node)?.into(),
                (Field::Has(_), Some(search)) => (!select(node, search, 1)?.is_empty()).into(),
                (Field::Closest(_), Some(search)) => value(closest(node, search)?),
            })
        };
        self.find(nodes)?.into_iter().map(read).collect()
    }

    fn count(&self, nodes: Nodes<'_>) -> Result<usize> {
        Ok(self.find(nodes)?.len())
    }

    fn write(&self, nodes: Nodes<'_>, changes: &[Change]) -> Result<bool> {
        let Some(Found::Node(node)) = self.find(nodes)?.pop() else { return Ok(false) };
        for change in changes {
            if matches!(change, Change::Html(_) | Change::Text(_) | Change::RemoveChild(_)) {
                self.order.take();
            }
            self.base_url.take();
            apply(node, change)?;
        }
        Ok(true)
    }

    fn evaluate(self: Rc<Self>, context: NodeId, xpath: &Selector) -> Result<Value> {
        let value = |found| match found {
            Found::Node(node) => self.value(node),
            Found::Text(text) => text.into(),
        };
        Ok(match xpath::evaluate(self.node(context), xpath, &mut self.order.borrow_mut())? {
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
        for frame in self.select_all("iframe:not(noscript *), frame", usize::MAX)? {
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
