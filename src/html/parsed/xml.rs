//! XML as a page. The name of an element or an attribute is all that was written, as in `m:Price`.

use dom_query::{Document, Element, NodeData, NodeRef};
use encoding_rs::{Encoding, UTF_8};
use html5ever::{Attribute, Namespace, QualName, ns};

use super::seen::{child_nodes, lineage};
use crate::data::xml::{self, Event, Reader};
use crate::fql::{Result, Text};
use crate::html::by::has_word;
use crate::limits;
use crate::net::header;

/// How far into a page its root element is looked for.
const START_SIZE: usize = 4096;
/// The roots of feeds, sitemaps and SOAP, which no HTML starts with.
const WELL_KNOWN_ROOTS: [&str; 6] = ["rss", "feed", "RDF", "urlset", "sitemapindex", "Envelope"];
/// How HTML starts after a stray XML declaration, even with its `<html>` left out.
const HTML_STARTS: &str = "html head body meta script div";

/// Whether a page is XML by its content type, or else by how it starts: many servers label a feed
/// as HTML, and text that is given to `PARSE` has no label.
pub fn is_xml_source(bytes: &[u8], content_type: Option<&str>) -> bool {
    let essence = header::essence(content_type.unwrap_or_default());
    if essence.ends_with("/xml") || essence.ends_with("+xml") {
        return !bytes.trim_ascii().is_empty();
    }
    let (start, ..) = UTF_8.decode(&bytes[..bytes.len().min(START_SIZE)]);
    let Ok(Some(Event::Start { name, .. })) = Reader::new((*start).into()).read() else {
        return false;
    };
    let is_html = || {
        has_word(HTML_STARTS, &name.to_ascii_lowercase())
            || start.to_ascii_lowercase().contains("<!doctype html")
    };
    WELL_KNOWN_ROOTS.contains(&xml::split_name(&name).1)
        || (start.trim_start().starts_with("<?xml version") && !is_html())
}

pub fn parse(
    bytes: &[u8],
    declared: Option<&'static Encoding>,
) -> Result<(Document, &'static Encoding)> {
    let (text, encoding) = xml::decode(bytes, declared)?;
    let document = Document::default();
    // This marks the tree as XML. The HTML parser makes no such node.
    let mark = NodeData::ProcessingInstruction { target: "xml".into(), contents: "".into() };
    document.tree.append_child_data_of(&document.root().id, mark);
    build(document.root(), ns!(), text)
        .map_err(|error| error.note("the page is XML by its Content-Type, or by how it starts"))?;
    Ok((document, encoding))
}

/// Whether the node belongs to a page that was parsed as XML.
pub fn is_in_xml(node: NodeRef<'_>) -> bool {
    node.tree.root().first_child().is_some_and(is_mark)
}

pub fn is_mark(node: NodeRef<'_>) -> bool {
    node.query_or(false, |node| matches!(node.data, NodeData::ProcessingInstruction { .. }))
}

/// Whether it is an element whose name means nothing to a browser, even if that is `head`.
pub fn is_plain_element(node: NodeRef<'_>) -> bool {
    node.qual_name_ref().is_some_and(|name| name.ns == ns!())
}

/// Parses `markup` as the content of an element, and puts it in place of that element's children.
pub fn replace_content(element: NodeRef<'_>, markup: &str) -> Result<()> {
    let holder = NodeRef::new(element.tree.create_node(NodeData::Fragment), element.tree);
    let namespace = known_namespace(&namespace_of(element, "").unwrap_or_default());
    build(holder, namespace, format!("<content>{markup}</content>").into())?;
    element.remove_children();
    let children: Vec<_> = holder.first_child().into_iter().flat_map(child_nodes).collect();
    children.iter().for_each(|child| element.append_child(child));
    Ok(())
}

/// The URI that `prefix` stands for at a node. The empty prefix gives the default namespace.
pub fn namespace_of(node: NodeRef<'_>, prefix: &str) -> Option<String> {
    let declaration = if prefix.is_empty() { "xmlns".into() } else { format!("xmlns:{prefix}") };
    lineage(node).find_map(|element| element.attr(&declaration)).map(String::from)
}

/// XHTML and SVG keep their namespace, so that they behave as they do in an HTML page.
fn known_namespace(uri: &str) -> Namespace {
    [ns!(html), ns!(svg)].into_iter().find(|known| **known == *uri).unwrap_or(ns!())
}

/// Adds the root element of `text` to `top`, where `namespace` is the default one.
fn build(top: NodeRef<'_>, namespace: Namespace, text: Text) -> Result<()> {
    let (mut reader, mut open) = (Reader::new(text), vec![(top, namespace)]);
    while let Some(event) = reader.read()? {
        let Some((parent, outer)) = open.last() else { break };
        match event {
            Event::Start { name, attributes } => {
                let declared = attributes.iter().find(|(name, _)| name == "xmlns");
                let inner = declared.map_or_else(|| outer.clone(), |(_, uri)| known_namespace(uri));
                let own = if name.contains(':') { ns!() } else { inner.clone() };
                let attributes = attributes.iter().map(|(name, value)| {
                    // Each new name is slower to add than the last.
                    limits::check()?;
                    let name = QualName::new(None, ns!(), name.as_str().into());
                    Ok(Attribute { name, value: value.as_str().into() })
                });
                let name = QualName::new(None, own, name.as_str().into());
                let element = Element::new(name, attributes.collect::<Result<_>>()?, None, false);
                let node = NodeRef::new(top.tree.create_node(NodeData::Element(element)), top.tree);
                parent.append_child(&node);
                open.push((node, inner));
            }
            Event::End { .. } => drop(open.pop()),
            Event::Text(text) => append_text(*parent, &text),
            Event::Comment(text) => {
                let comment = NodeData::Comment { contents: text.as_str().into() };
                top.tree.append_child_data_of(&parent.id, comment);
            }
        }
    }
    Ok(())
}

/// CDATA and the text beside it are one node, as XPath's `text()` expects.
fn append_text(parent: NodeRef<'_>, text: &str) {
    if let Some(last) = parent.last_child().filter(NodeRef::is_text) {
        last.update(|node| {
            if let NodeData::Text { contents } = &mut node.data {
                contents.push_slice(text);
            }
        });
    } else if !text.is_empty() {
        parent.tree.append_child_data_of(&parent.id, NodeData::Text { contents: text.into() });
    }
}
