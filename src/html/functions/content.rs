//! Finding elements, and reading and changing their text, attributes and styles.

use std::rc::Rc;

use super::{root, selector, selector_if};
use crate::fql::Purpose::Question;
use crate::fql::value::QueryMode;
use crate::fql::{Call, Family, Fields, Result, Text, Value};
use crate::html::dom::{Change, Field, Nodes, Selector};
use crate::html::style;

#[rustfmt::skip]
pub const FAMILY: Family = Family { title: "Elements", functions: &[
    function!("X", "xpath", |call| Selector::xpath(call.string(0)?).map(Value::host),
        "An XPath selector, for wherever a CSS selector goes."),
    function!("ELEMENT", "root, selector", |call| find(call, QueryMode::One),
        "The first match, or NONE."),
    function!("ELEMENTS", "root, selector", |call| find(call, QueryMode::All),
        "All matches, in document order."),
    function!("ELEMENT_EXISTS", "root, selector", |call| find(call, QueryMode::Exists),
        "Whether anything matches.").purpose(Question),
    function!("ELEMENTS_COUNT", "root, selector", |call| find(call, QueryMode::Count),
        "The number of matches."),
    function!("XPATH", "root, expression", xpath, "The result of an XPath 1.0 expression."),
    function!("INNER_TEXT", "root, selector?", |call| read(call, "innerText"),
        "The text of the root or of the first match."),
    function!("INNER_HTML", "root, selector?", |call| read(call, "innerHTML"),
        "The HTML inside the root or the first match."),
    function!("INNER_TEXT_ALL", "root, selector", |call| read_all(call, "innerText"),
        "The text of each match."),
    function!("INNER_HTML_ALL", "root, selector", |call| read_all(call, "innerHTML"),
        "The HTML inside each match."),
    function!("INNER_TEXT_SET", "root, selector?, text", |call| replace(call, Change::Text),
        "Replaces the content with text."),
    function!("INNER_HTML_SET", "root, selector?, html", |call| replace(call, Change::Html),
        "Replaces the content with HTML."),
    function!("ATTR_GET", "root, name, more...", attributes,
        "An object of the named attributes; a missing one is NONE."),
    function!("ATTR_QUERY", "root, selector, name, more...", query_attributes,
        "An object of those named attributes that the first match has."),
    function!("ATTR_SET", "root, nameOrObject, value?", |call| set(call, attribute),
        "Sets one attribute, or those of an object."),
    function!("ATTR_REMOVE", "root, name, more...", |call| remove(call, attribute),
        "Removes attributes."),
    function!("STYLE_GET", "element, name, more...", styles,
        "An object of those named styles that the element has."),
    function!("STYLE_SET", "element, nameOrObject, value?", |call| set(call, inline_style),
        "Sets one inline style, or those of an object."),
    function!("STYLE_REMOVE", "element, name, more...", |call| remove(call, inline_style),
        "Removes inline styles."),
]};

type ChangeOf = fn(&str, &Value) -> Result<Change>;

fn find(call: &Call<'_>, mode: QueryMode) -> Result<Value> {
    root(call)?.select(&selector(call, 1)?, mode)
}

fn xpath(call: &Call<'_>) -> Result<Value> {
    let text = match call.value(1) {
        Value::String(text) => text.clone(),
        _ => selector(call, 1)?.text(),
    };
    let (root, xpath) = (root(call)?, Selector::xpath(&text)?);
    Rc::clone(&root.dom).evaluate(root.id, &xpath)
}

fn read(call: &Call<'_>, property: &str) -> Result<Value> {
    root(call)?.read(call.optional(1, selector)?.as_ref(), Field::Property(property))
}

fn read_all(call: &Call<'_>, property: &str) -> Result<Value> {
    let (root, selector) = (root(call)?, selector(call, 1)?);
    let values = root.read_all(Nodes::All(root.id, &selector), Field::Property(property))?;
    // Upstream trims in this one case, and scripts compare against that.
    if property == "innerHTML"
        && root.dom.browser().is_none()
        && matches!(selector, Selector::Css(_))
    {
        return Ok(values.iter().map(|html| html.as_str().map(str::trim)).collect());
    }
    Ok(values.into())
}

fn replace(call: &Call<'_>, change: fn(Text) -> Change) -> Result<Value> {
    let (selector, next) = selector_if(call, call.arguments.len() == 3)?;
    root(call)?.write(selector.as_ref(), &[change(call.string(next)?.into())])?;
    Ok(Value::None)
}

/// The entries of `all` that the arguments from `first` on name.
fn pick(call: &Call<'_>, first: usize, all: &Value, key: fn(&str) -> Text) -> Result<Fields> {
    let entry = |index| {
        let name = call.string(index)?;
        let exact = all.member(&name.into())?;
        Ok((name, if exact.is_none() { all.member(&key(name).into())? } else { exact }))
    };
    (first..call.arguments.len()).map(entry).collect()
}

fn present(fields: &Fields) -> Value {
    let present = fields.iter().filter(|(_, value)| !value.is_none());
    Value::object(present.map(|(name, value)| (name.clone(), value.clone())))
}

fn lower_case(name: &str) -> Text {
    name.to_ascii_lowercase().into()
}

fn attributes(call: &Call<'_>) -> Result<Value> {
    pick(call, 1, &root(call)?.property("attributes")?, lower_case).map(Value::from)
}

fn query_attributes(call: &Call<'_>) -> Result<Value> {
    let all = root(call)?.read(Some(&selector(call, 1)?), Field::Property("attributes"))?;
    Ok(present(&pick(call, 2, &all, lower_case)?))
}

fn styles(call: &Call<'_>) -> Result<Value> {
    Ok(present(&pick(call, 1, &root(call)?.property("style")?, style::property_name)?))
}

fn attribute(name: &str, value: &Value) -> Result<Change> {
    Ok(Change::Attribute(name.into(), style::attribute_text(name, value)?))
}

fn inline_style(name: &str, value: &Value) -> Result<Change> {
    Ok(Change::Style(style::property_name(name), style::attribute_text(name, value)?))
}

fn set(call: &Call<'_>, change: ChangeOf) -> Result<Value> {
    let changes = if call.arguments.len() == 3 {
        vec![change(call.string(1)?, call.value(2))?]
    } else {
        let fields = call.object(1)?.fields();
        fields.iter().map(|(name, value)| change(name, value)).collect::<Result<_>>()?
    };
    root(call)?.write(None, &changes).map(|()| Value::None)
}

fn remove(call: &Call<'_>, change: ChangeOf) -> Result<Value> {
    let changes = (1..call.arguments.len()).map(|index| change(call.string(index)?, &Value::None));
    root(call)?.write(None, &changes.collect::<Result<Vec<_>>>()?).map(|()| Value::None)
}
