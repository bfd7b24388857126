//! A tree as markup again, spelled as upstream's static driver spells it: `<br/>`, `&#39;`, `&#34;`.

use dom_query::{NodeData, NodeRef};
use html5ever::{QualName, ns};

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
    Close(QualName),
}

pub fn inner(node: NodeRef<'_>) -> Result<String, Halt> {
    write(content(node).children_it(true).map(Step::Open).collect())
}

pub fn outer(node: NodeRef<'_>) -> Result<String, Halt> {
    write(vec![Step::Open(node)])
}

/// A template keeps its children in a fragment.
pub fn content(node: NodeRef<'_>) -> NodeRef<'_> {
    let fragment = node.element_ref().and_then(|element| element.template_contents);
    fragment.map_or(node, |id| NodeRef::new(id, node.tree))
}

fn is_one_of(name: &QualName, names: &[&str]) -> bool {
    name.ns == ns!(html) && names.contains(&&*name.local)
}

fn write(mut steps: Vec<Step<'_>>) -> Result<String, Halt> {
    let mut out = String::new();
    while let Some(step) = steps.pop() {
        limits::check()?;
        let node = match step {
            Step::Open(node) => node,
            Step::Close(name) => {
                out.extend(["</", &name.local, ">"]);
                continue;
            }
        };
        node.query(|tree_node| match &tree_node.data {
            NodeData::Element(element) => {
                out.extend(["<", &element.name.local]);
                for attribute in &element.attrs {
                    out.extend([" ", &qualified(&attribute.name), "=\""]);
                    escape(&attribute.value, &mut out);
                    out.push('"');
                }
                if is_one_of(&element.name, &VOID) {
                    out.push_str("/>");
                } else {
                    out.push('>');
                    steps.push(Step::Close(element.name.clone()));
                }
            }
            NodeData::Text { contents } => {
                let parent = node.parent().and_then(|parent| parent.qual_name_ref());
                if parent.is_some_and(|name| is_one_of(&name, &RAW_TEXT)) {
                    out.push_str(contents);
                } else {
                    escape(contents, &mut out);
                }
            }
            NodeData::Comment { contents } => out.extend(["<!--", contents, "-->"]),
            NodeData::Doctype { name, public_id, system_id } => {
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
        });
        steps.extend(content(node).children_it(true).map(Step::Open));
    }
    Ok(out)
}

/// An attribute's name as it was written, such as `xlink:href`.
pub fn qualified(name: &QualName) -> std::borrow::Cow<'_, str> {
    match name.prefix.as_deref().filter(|prefix| !prefix.is_empty()) {
        Some(prefix) => format!("{prefix}:{}", &*name.local).into(),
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
