//! XML as a page. The name of an element or an attribute is all that was written, as in `m:Price`.

use encoding_rs::{Encoding, UTF_8};
use html5ever::{Attribute, QualName, ns};

use super::tree::{Data, ElementNamespace, NodeId, NodeRef, Tree};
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
) -> Result<(Tree, &'static Encoding)> {
    let (text, encoding) = xml::decode(bytes, declared)?;
    let mut tree = Tree::default();
    tree.is_xml = true;
    build(&mut tree, NodeId::ROOT, ElementNamespace::Other, text)
        .map_err(|error| error.note("the page is XML by its Content-Type, or by how it starts"))?;
    Ok((tree, encoding))
}

/// Whether it is an element whose name means nothing to a browser, even if that is `head`.
pub fn is_plain_element(node: NodeRef<'_>) -> bool {
    node.element().is_some_and(|element| element.namespace == ElementNamespace::Other)
}

/// Parses `markup` as the content of an element, and puts it in place of that element's children.
pub fn replace_content(tree: &mut Tree, element: NodeId, markup: &str) -> Result<()> {
    let top = tree.create(Data::Fragment);
    let namespace = known_namespace(namespace_of(tree.get(element), "").unwrap_or_default());
    build(tree, top, namespace, format!("<content>{markup}</content>").into())?;
    tree.remove_children(element);
    if let Some(holder) = tree.get(top).first_child() {
        tree.move_children(holder.id, element);
    }
    Ok(())
}

/// The URI that `prefix` stands for at a node. The empty prefix gives the default namespace.
pub fn namespace_of<'a>(node: NodeRef<'a>, prefix: &str) -> Option<&'a str> {
    let declaration = if prefix.is_empty() { "xmlns".into() } else { format!("xmlns:{prefix}") };
    node.lineage().find_map(|element| element.attr(&declaration))
}

/// XHTML and SVG keep their namespace, so that they behave as they do in an HTML page.
fn known_namespace(uri: &str) -> ElementNamespace {
    [ElementNamespace::Html, ElementNamespace::Svg]
        .into_iter()
        .find(|known| **known.uri() == *uri)
        .unwrap_or(ElementNamespace::Other)
}

/// Adds the root element of `text` to `top`, where `namespace` is the default one.
fn build(tree: &mut Tree, top: NodeId, namespace: ElementNamespace, text: Text) -> Result<()> {
    let (mut reader, mut open) = (Reader::new(text), vec![(top, namespace)]);
    while let Some(event) = reader.read()? {
        let Some((parent, outer)) = open.last() else { break };
        match event {
            Event::Start { name, attributes } => {
                let declared = attributes.iter().find(|(name, _)| name == "xmlns");
                let inner = declared.map_or(*outer, |(_, uri)| known_namespace(uri));
                let own = if name.contains(':') { ElementNamespace::Other } else { inner };
                let attributes = attributes.iter().map(|(name, value)| {
                    // Each new name is slower to add than the last.
                    limits::check()?;
                    let name = QualName::new(None, ns!(), name.as_str().into());
                    Ok(Attribute { name, value: value.as_str().into() })
                });
                let mut attributes = attributes.collect::<Result<_>>()?;
                let element = tree.create_element(name.as_str().into(), own, &mut attributes);
                tree.insert(*parent, None, element);
                open.push((element, inner));
            }
            Event::End { .. } => drop(open.pop()),
            Event::Text(text) if text.is_empty() => {}
            // CDATA and the text beside it become one node, as XPath's `text()` expects.
            Event::Text(text) => tree.insert_text(*parent, None, text.as_str().into()),
            Event::Comment(text) => {
                tree.append(*parent, Data::Comment(text.as_str().into()));
            }
        }
    }
    Ok(())
}
