//! A page, a document or an element, on either driver.

use std::hash::BuildHasher;
use std::rc::Rc;

use super::view::{Collection, View};
use super::{dispatch, events};
use crate::fql::options::{one_or_many, texts};
use crate::fql::value::{Items, Query, QueryMode, Subscription, json};
use crate::fql::{Clause, ClauseKeys, Error, Host, Keys, Options, Result, Text, Value};
use crate::html::browser::{Action, Browser};
use crate::html::dom::{Change, DOCUMENT, Dom, Field, NodeId, Nodes, Selector};
use crate::html::{address, cssx};

const DIALECTS: &[&str] = &["css", "xpath"];
pub const CLAUSES: &[ClauseKeys] = &[
    ClauseKeys::new(Clause::QueryWith, DIALECTS, &Keys::NONE),
    ClauseKeys::new(Clause::QueryOptions, DIALECTS, &Keys::NONE),
    ClauseKeys::new(Clause::DispatchOptions, &[], &Keys::NONE),
];

#[derive(Clone, Copy, PartialEq)]
pub enum NodeKind {
    Page,
    Document,
    Element,
}

#[derive(Clone)]
pub struct Node {
    pub dom: Rc<dyn Dom>,
    pub id: NodeId,
    pub kind: NodeKind,
}

#[derive(PartialEq, Hash)]
enum DocumentId<'a> {
    /// One frame of a browser can have many `Dom` values.
    Frame(&'a str),
    Parsed(*const ()),
}

impl Node {
    pub fn page(dom: Rc<dyn Dom>) -> Value {
        Value::host(Self { dom, id: DOCUMENT, kind: NodeKind::Page })
    }

    pub fn document(dom: Rc<dyn Dom>) -> Value {
        Self::value(dom, DOCUMENT)
    }

    pub fn value(dom: Rc<dyn Dom>, id: NodeId) -> Value {
        let kind = if id == DOCUMENT { NodeKind::Document } else { NodeKind::Element };
        Value::host(Self { dom, id, kind })
    }

    /// The first match below it, or itself if there is no selector.
    pub fn or_first<'a>(&self, selector: Option<&'a Selector>) -> Nodes<'a> {
        selector.map_or(Nodes::One(self.id), |selector| Nodes::First(self.id, selector))
    }

    pub fn read_all(&self, nodes: Nodes<'_>, field: Field<'_>) -> Result<Vec<Value>> {
        Rc::clone(&self.dom).read(nodes, field)
    }

    /// Reads [`Node::or_first`], which must exist.
    pub fn read(&self, selector: Option<&Selector>, field: Field<'_>) -> Result<Value> {
        self.read_all(self.or_first(selector), field)?.pop().ok_or_else(|| self.not_found(selector))
    }

    pub fn property(&self, name: &str) -> Result<Value> {
        self.read(None, Field::Property(name))
    }

    pub fn link_base(&self) -> Result<address::Base> {
        let read = |name| {
            let mut values = self.read_all(Nodes::One(DOCUMENT), Field::Property(name))?;
            Value::from(values.pop()).to_text()
        };
        Ok(address::Base::new(read("baseURI")?, &read("characterSet")?))
    }

    /// Changes [`Node::or_first`], which must exist.
    pub fn write(&self, selector: Option<&Selector>, changes: &[Change]) -> Result<()> {
        let found = self.dom.write(self.or_first(selector), changes)?;
        if found { Ok(()) } else { Err(self.not_found(selector)) }
    }

    /// `what` is the function or statement that needs it.
    pub fn browser(&self, what: &str) -> Result<&dyn Browser> {
        self.dom.browser().ok_or_else(|| {
            Error::script(format_args!("not supported: {what} needs a page in a browser"))
                .note(r#"open the page with { driver: "cdp" }"#)
        })
    }

    /// Where it is, for an error.
    pub fn location(&self) -> String {
        let url = self.dom.browser().map_or_else(|| self.dom.loaded_url(), Browser::last_url);
        address::display(&url)
    }

    /// The same node, not merely one that looks alike.
    pub fn is(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    pub fn is_in_frame_of(&self, other: &Self) -> bool {
        self.identity().0 == other.identity().0
    }

    fn identity(&self) -> (DocumentId<'_>, NodeId) {
        let document = match self.dom.browser() {
            Some(browser) => DocumentId::Frame(browser.frame_id()),
            None => DocumentId::Parsed(Rc::as_ptr(&self.dom).cast()),
        };
        (document, self.id)
    }

    pub fn select(&self, selector: &Selector, mode: QueryMode) -> Result<Value> {
        let (first, all) = (Nodes::First(self.id, selector), Nodes::All(self.id, selector));
        Ok(match mode {
            QueryMode::All => self.read_all(all, Field::Itself)?.into(),
            QueryMode::One => self.read_all(first, Field::Itself)?.pop().into(),
            QueryMode::Count => self.dom.count(all)?.into(),
            QueryMode::Exists => (self.dom.count(first)? > 0).into(),
        })
    }

    fn page_property(&self, name: &str) -> Result<Value> {
        Ok(match name {
            "url" | "URL" => self.property("URL")?,
            "response" => self.dom.response()?,
            "cookies" => {
                let cookies = self.dom.cookies()?;
                Value::object(cookies.iter().map(|cookie| (cookie.name.clone(), cookie.to_value())))
            }
            "document" | "mainFrame" => Self::document(Rc::clone(&self.dom)),
            "frames" => Rc::clone(&self.dom).frames()?.into_iter().map(Self::document).collect(),
            "isClosed" => self.dom.browser().is_none_or(|it| it.page().has_closed_itself()).into(),
            "errors" => {
                self.browser("page.errors")?.page().errors()?.into_iter().map(Value::from).collect()
            }
            "console" => {
                let message = |(kind, text): (String, String)| {
                    Value::object([("type", kind.into()), ("text", text.into())])
                };
                self.browser("page.console")?.page().console()?.into_iter().map(message).collect()
            }
            _ => self.document_property(name)?,
        })
    }

    fn document_property(&self, name: &str) -> Result<Value> {
        Ok(match name {
            "url" | "URL" => self.dom.loaded_url().into(),
            "name" => self.dom.name().into(),
            "parent" => self.dom.parent().map(Self::document).into(),
            "title" | "head" | "body" | "innerHTML" | "innerText" | "nodeType" | "nodeName"
            | "children" | "length" => self.property(name)?,
            _ => Value::None,
        })
    }

    fn element_property(&self, name: &str) -> Result<Value> {
        match (self.property(name)?, Collection::named(name)) {
            (Value::Object(snapshot), Some(collection)) if self.dom.browser().is_some() => {
                Ok(Value::host(View { element: self.clone(), collection, snapshot }))
            }
            (value, _) => Ok(value),
        }
    }

    fn not_writable(&self, key: &Value) -> Error {
        let (key, owner) = (key.preview(), self.type_name());
        Error::invalid_operation(format_args!("property {key} of {owner} is not writable"))
    }
}

fn refuse_options(options: &Value, clause: Clause, name: &str) -> Result<()> {
    if !options.is_none() {
        Options::new(options, &clause.owner(name), &Keys::NONE)?;
    }
    Ok(())
}

impl Host for Node {
    fn type_name(&self) -> &'static str {
        match self.kind {
            NodeKind::Page => "HTMLPage",
            NodeKind::Document => "HTMLDocument",
            NodeKind::Element => "HTMLElement",
        }
    }

    fn to_plain(&self) -> Result<Value> {
        self.property("innerHTML")
    }

    fn to_text(&self) -> Result<Text> {
        self.property(if self.kind == NodeKind::Page { "URL" } else { "innerHTML" })?.to_text()
    }

    fn visible_text(&self) -> Result<Option<Text>> {
        self.property("innerText")?.to_text().map(Some)
    }

    fn equals(&self, other: &Value) -> Result<bool> {
        Ok(other.as_host::<Self>().is_some_and(|other| self.kind == other.kind && self.is(other)))
    }

    fn hash_code(&self) -> Result<u64> {
        Ok(foldhash::fast::FixedState::default().hash_one(self.identity()))
    }

    fn get(&self, key: &Value) -> Result<Value> {
        if key.as_number().is_some() {
            let index = usize::try_from(key.to_int()?);
            return index.map_or(Ok(Value::None), |index| self.read(None, Field::Child(index)));
        }
        let name = key.to_text()?;
        match self.kind {
            NodeKind::Page => self.page_property(&name),
            NodeKind::Document => self.document_property(&name),
            NodeKind::Element => self.element_property(&name),
        }
    }

    fn lists_own_items(&self, key: &str) -> bool {
        key == "children" && self.dom.browser().is_none()
    }

    fn get_within(&self, key: &str, name: &str) -> Option<Value> {
        (key == "attributes").then(|| self.dom.known_attribute(self.id, name))?
    }

    fn set(&self, key: &Value, value: Value) -> Result<()> {
        if self.kind != NodeKind::Element || self.dom.browser().is_none() {
            return Err(self.not_writable(key));
        }
        let name = key.as_str().unwrap_or_default();
        let wrong_type = |expected| {
            Error::invalid_type(format_args!("{name} must be {expected}, got {}", value.describe()))
        };
        let assigned = match (name, &value) {
            ("textContent" | "innerText" | "innerHTML" | "value", _) => value.to_text()?.into(),
            ("checked" | "disabled" | "selected", Value::Bool(_)) => value.clone(),
            ("checked" | "disabled" | "selected", _) => return Err(wrong_type("a Boolean")),
            ("classes", Value::Array(_)) => {
                let classes = Some(texts(&value)?.join(" ").into());
                return self.write(None, &[Change::Attribute("class".into(), classes)]);
            }
            ("classes", _) => return Err(wrong_type("an Array")),
            _ => {
                let collection = Collection::named(name).ok_or_else(|| self.not_writable(key))?;
                let object = value.as_object().ok_or_else(|| wrong_type("an Object"))?;
                let fields = object.fields();
                return fields.iter().try_for_each(|(key, value)| collection.set(self, key, value));
            }
        };
        self.perform(name, &Action::Assign(name, json::to_data(&assigned)?))
    }

    fn remove(&self, key: &Value) -> Result<()> {
        match key {
            Value::Int(index) => usize::try_from(*index)
                .map_or(Ok(()), |index| self.write(None, &[Change::RemoveChild(index)])),
            _ => Err(self.not_writable(key)),
        }
    }

    fn length(&self) -> Result<usize> {
        Ok(self.property("length")?.to_int()? as usize)
    }

    fn iterate(&self) -> Result<Items> {
        self.property("children")?.iterate()
    }

    fn query(&self, query: &Query) -> Result<Value> {
        let dialect = query.dialect.as_deref().unwrap_or_default();
        refuse_options(&query.params, Clause::QueryWith, dialect)?;
        refuse_options(&query.options, Clause::QueryOptions, dialect)?;
        match query.dialect.as_deref() {
            Some("css") => cssx::query(self, &query.expression, query.mode),
            Some("xpath") => {
                let xpath = Selector::xpath(&query.expression)?;
                let result = Rc::clone(&self.dom).evaluate(self.id, &xpath)?;
                Ok(query.mode.reduce(one_or_many(&result)))
            }
            other => Err(Error::invalid_argument(format_args!(
                "a query of HTML needs USING css or USING xpath, got {}",
                other.filter(|name| !name.is_empty()).unwrap_or("no dialect")
            ))),
        }
    }

    fn dispatch(&self, event: &str, payload: &Value, options: &Value) -> Result<()> {
        refuse_options(options, Clause::DispatchOptions, event)?;
        dispatch::dispatch(self, event, payload)
    }

    fn subscribe(&self, event: &str, options: &Value) -> Result<Box<dyn Subscription>> {
        self.browser("WAITFOR EVENT")?.subscribe(events::named(self, event, options)?)
    }
}
