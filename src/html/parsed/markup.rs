//! A tree as markup again, spelled as upstream's static driver spells it: `<br/>`, `&#39;`, `&#34;`.

use std::iter;

use html5ever::QualName;

use super::tree::{Data, Doctype, Element, ElementNamespace, NodeRef};
use crate::data::xml;
use crate::limits::{self, Halt};

#[rustfmt::skip]
const VOID: [&str; 15] = [
    "area", "base", "br", "col", "embed", "hr", "img", "input", "keygen", "link", "meta", "param",
    "source", "track", "wbr",
];
const RAW_TEXT: [&str; 7] =
    ["iframe", "noembed", "noframes", "plaintext", "script", "style", "xmp"];

enum Step<'a> {
    Open(NodeRef<'a>),
    Close(&'a str),
}

pub fn inner(node: NodeRef<'_>) -> Result<String, Halt> {
    write(inside(node).collect())
}

pub fn outer(node: NodeRef<'_>) -> Result<String, Halt> {
    write(vec![Step::Open(node)])
}

/// The steps for its children, the last first.
fn inside(node: NodeRef<'_>) -> impl Iterator<Item = Step<'_>> {
    iter::successors(node.content().last_child(), |child| child.previous_sibling()).map(Step::Open)
}

fn is_one_of(element: &Element, names: &[&str]) -> bool {
    element.namespace == ElementNamespace::Html && names.contains(&&*element.name)
}

fn write(mut steps: Vec<Step<'_>>) -> Result<String, Halt> {
    let mut out = String::new();
    while let Some(step) = steps.pop() {
        limits::check()?;
        let node = match step {
            Step::Open(node) => node,
            Step::Close(name) => {
                out.extend(["</", name, ">"]);
                continue;
            }
        };
        match node.data() {
            Data::Element(element) => {
                out.extend(["<", &element.name]);
                for attribute in node.attrs() {
                    out.extend([" ", &qualified(&attribute.name), "=\""]);
                    escape(&attribute.value, &mut out);
                    out.push('"');
                }
                if is_one_of(element, &VOID) {
                    out.push_str("/>");
                } else {
                    out.push('>');
                    steps.push(Step::Close(&element.name));
                }
            }
            Data::Text(contents) => {
                let parent = node.parent().and_then(|parent| parent.element());
                if parent.is_some_and(|parent| is_one_of(parent, &RAW_TEXT)) {
                    out.push_str(contents);
                } else {
                    escape(contents, &mut out);
                }
            }
            Data::Comment(contents) => out.extend(["<!--", contents, "-->"]),
            Data::Doctype(doctype) => {
                let Doctype { name, public_id, system_id } = &**doctype;
                out.extend(["<!DOCTYPE ", name]);
                if !public_id.is_empty() {
                    out.extend([" PUBLIC \"", public_id, "\""]);
                }
                if !system_id.is_empty() {
                    let keyword = if public_id.is_empty() { " SYSTEM" } else { "" };
                    out.extend([keyword, " \"", system_id, "\""]);
                }
                out.push('>');
            }
            _ => {}
        }
        steps.extend(inside(node));
    }
    Ok(out)
}

/// An attribute's name as it was written, such as `xlink:href`.
#[inline(always)]
pub fn qualified(name: &QualName) -> std::borrow::Cow<'_, str> {
    match name.prefix.as_deref().filter(|prefix| !prefix.is_empty()) {
        Some(prefix) => [prefix, &name.local].join(":").into(),
        None => (*name.local).into(),
    }
}

fn escape(text: &str, out: &mut String) {
    for character in text.chars() {
        match character {
            _ if let Some(entity) = xml::entity_for(character) => out.push_str(entity),
            '\r' => out.push_str("&#13;"),
            _ => out.push(character),
        }
    }
}
