//! What both drivers offer: reading and changing the nodes of one document.
//!
//! Each primitive takes many nodes, or a selector in their place, so that a browser answers in one
//! round trip and no node goes stale between being found and being read.

use std::fmt;
use std::rc::Rc;

use serde::Serialize;

use super::browser::Browser;
use super::by::{By, ByKind};
use crate::fql::value::json;
use crate::fql::{Error, Host, Result, Text, Value};
use crate::limits::Halt;
use crate::text;

pub type NodeId = u64;
/// The document itself, whichever one its frame shows now.
pub const DOCUMENT: NodeId = 0;

/// The libraries that parse selectors recurse without a limit of their own.
const MAX_SELECTOR_LENGTH: usize = 16 * 1024;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "lowercase")]
pub enum Selector {
    Css(Text),
    XPath(Text),
    By(Box<By>),
}

impl Selector {
    pub fn css(text: &str) -> Result<Self> {
        let selector = Self::Css(bounded(text)?.into());
        if looks_like_xpath(text) || searches_by_text(text) {
            Err(selector.invalid("it cannot be parsed"))
        } else {
            Ok(selector)
        }
    }

    pub fn xpath(text: &str) -> Result<Self> {
        Ok(Self::XPath(bounded(text)?.into()))
    }

    /// A CSS string, the result of `X` or of a `BY::` function, or that result's JSON form.
    pub fn from_value(value: &Value) -> Result<Option<Self>> {
        match value {
            Value::String(text) => Self::css(text).map(Some),
            Value::Object(object) => {
                let (kind, text) = (object.get("kind"), object.get("value"));
                match (kind.as_ref().and_then(Value::as_str), text.as_ref().and_then(Value::as_str))
                {
                    (Some("css"), Some(text)) => Self::css(text).map(Some),
                    (Some("xpath"), Some(text)) => Self::xpath(text).map(Some),
                    (Some("by"), _) => {
                        let by = serde_json::from_value(json::to_data(&text.into())?);
                        Ok(by.ok().map(Self::By))
                    }
                    _ => Ok(None),
                }
            }
            _ => Ok(value.as_host::<Self>().cloned()),
        }
    }

    pub fn text(&self) -> Text {
        match self {
            Self::Css(text) | Self::XPath(text) => text.clone(),
            Self::By(by) => by.to_string().into(),
        }
    }

    pub fn invalid(&self, reason: impl fmt::Display) -> Error {
        let language = if matches!(self, Self::Css(_)) { "CSS selector" } else { "XPath" };
        let error =
            Error::invalid_argument(format_args!("{self} is not a valid {language}: {reason}"));
        match self {
            Self::Css(text) if looks_like_xpath(text) => {
                error.note(format!("for XPath, write X({})", Value::from(text.clone()).preview()))
            }
            Self::Css(text) if searches_by_text(text) => error.note(
                r#"to find by text, write BY::TEXT("Save") or BY::ROLE("button", {name: "Save"})"#,
            ),
            _ => error,
        }
    }
}

/// As Playwright's additions to CSS do.
fn searches_by_text(text: &str) -> bool {
    text.starts_with("text=") || text.contains(":has-text(")
}

/// No CSS starts like this.
fn looks_like_xpath(text: &str) -> bool {
    ["/", "./", "../", "("].iter().any(|start| text.trim_start().starts_with(start))
}

/// Refuses a selector or query past the length limit.
pub fn bounded(text: &str) -> Result<&str, Halt> {
    if text.len() > MAX_SELECTOR_LENGTH {
        return Err(Halt::Exceeded { limit: MAX_SELECTOR_LENGTH, what: "bytes in a selector" });
    }
    Ok(text)
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(by) => by.fmt(out),
            _ => write!(out, "`{}`", text::abbreviate(&self.text(), 200)),
        }
    }
}

impl Host for Selector {
    fn type_name(&self) -> &'static str {
        "QuerySelector"
    }

    fn to_plain(&self) -> Result<Value> {
        Ok(Value::from(&serde_json::json!(self)))
    }

    fn to_text(&self) -> Result<Text> {
        Ok(self.text())
    }

    fn equals(&self, other: &Value) -> Result<bool> {
        Ok(other.as_host() == Some(self))
    }
}

/// The nodes that a primitive works on.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Nodes<'a> {
    One(NodeId),
    These(&'a [NodeId]),
    /// The first match below a node, if there is one.
    First(NodeId, &'a Selector),
    All(NodeId, &'a Selector),
}

/// Something to read from a node. What a node lacks reads as NONE.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Field<'a> {
    /// An element as a value; an attribute or text node as its text.
    Itself,
    /// By its name in the DOM, such as `innerText` or `parentElement`. Also `attributes`, `style`,
    /// `classes` and `dataset`, as objects, and `length`, the number of child elements.
    Property(&'a str),
    Attribute(&'a str),
    /// The text of its own text nodes.
    OwnText,
    Child(usize),
    /// A list of the ways to write its text, each trimmed and with single spaces.
    Texts,
    /// Of a form field; a list for a `<select multiple>`.
    Value,
    IsShown,
    /// Whether it is shown, and nothing marks it as disabled.
    IsUsable,
    /// For a message: `element`, `role`, `name` (what a selector of this kind calls it), `isHidden`.
    Summary(ByKind),
    /// These three take CSS, which must be valid even if there is no node to read.
    Matches(&'a str),
    Has(&'a str),
    Closest(&'a str),
}

/// A change to a node. No value removes the attribute or style.
#[derive(Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Change {
    Html(Text),
    Text(Text),
    Attribute(Text, Option<Text>),
    Style(Text, Option<Text>),
    RemoveChild(usize),
}

pub trait Dom {
    /// One value for each node, in order.
    fn read(self: Rc<Self>, nodes: Nodes<'_>, field: Field<'_>) -> Result<Vec<Value>>;

    fn count(&self, nodes: Nodes<'_>) -> Result<usize>;

    /// Whether there was a node to change.
    fn write(&self, nodes: Nodes<'_>, changes: &[Change]) -> Result<bool>;

    /// A String, Float or Boolean, or an array of what [`Field::Itself`] gives.
    fn evaluate(self: Rc<Self>, context: NodeId, xpath: &Selector) -> Result<Value>;

    /// The URL that the document was loaded from. It never blocks, so errors can name it.
    fn loaded_url(&self) -> Text;

    /// The name of its frame.
    fn name(&self) -> Text;

    fn parent(&self) -> Option<Rc<dyn Dom>>;

    /// This document, then those inside it.
    fn frames(self: Rc<Self>) -> Result<Vec<Rc<dyn Dom>>>;

    /// The response that brought the page, or NONE.
    fn response(&self) -> Result<Value>;

    fn cookies(&self) -> Result<Vec<super::cookie::Cookie>>;

    /// The attribute with just this name, if the element has it and the driver need not ask for it.
    fn known_attribute(&self, _element: NodeId, _name: &str) -> Option<Value> {
        None
    }

    /// Input, navigation and events, where a browser shows the document.
    fn browser(&self) -> Option<&dyn Browser> {
        None
    }
}
