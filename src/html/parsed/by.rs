//! Roles, names and labels in a parsed page, function for function as in `cdp/isolated/by.js`.

use std::cell::RefCell;

use foldhash::HashMap;

use super::seen::{self, input_type};
use super::tree::{NodeId, NodeRef, Tree};
use super::{Parsed, attribute, controls};
use crate::fql::{Result, Text, Value};
use crate::html::by::{By, ByKind, TABLES, has_word, normalize};
use crate::limits;

const LABELABLE: &str = "button input meter output progress select textarea";

/// It lives for one search, during which the tree does not change.
pub struct Finder<'a> {
    page: &'a Parsed,
    texts: RefCell<seen::Texts>,
}

/// The labels of each control. It is kept until the tree changes.
pub type Labels = HashMap<NodeId, Vec<NodeId>>;

fn find_labels(tree: &Tree) -> Labels {
    let mut labels = Labels::default();
    let is_labelable = |node: &NodeRef<'_>| has_word(LABELABLE, node.tag());
    for label in tree.root().elements().filter(|node| node.has_name("label")) {
        let control = match attribute(label, "for") {
            Some(id) => tree.by_id(&id).filter(is_labelable),
            None => label.elements().find(is_labelable),
        };
        if let Some(control) = control {
            labels.entry(control.id).or_default().push(label.id);
        }
    }
    labels
}

fn given(node: NodeRef<'_>, name: &str) -> Option<String> {
    attribute(node, name).map(|text| normalize(&text)).filter(|text| !text.is_empty())
}

fn is_aria_hidden(node: NodeRef<'_>) -> bool {
    attribute(node, "aria-hidden").is_some_and(|value| value == "true") || node.has_attr("inert")
}

/// The text on an `<input>` that is a button.
fn button_text(node: NodeRef<'_>) -> Option<String> {
    match input_type(node)?.as_str() {
        "button" => given(node, "value"),
        "submit" => given(node, "value").or(Some("Submit".into())),
        "reset" => given(node, "value").or(Some("Reset".into())),
        _ => None,
    }
}

/// What a field adds to the name of what it is in, such as a row. A password adds nothing.
fn shown_value(node: NodeRef<'_>) -> Option<String> {
    let shows_value = |kind: Text| kind.is_empty() || has_word(&TABLES.shows_value, &kind);
    let text = match node.tag() {
        "select" => {
            let text = |option: NodeRef<'_>| option.text().to_string();
            controls::selected_options(node).into_iter().map(text).collect::<Vec<_>>().join(" ")
        }
        "textarea" => node.text().to_string(),
        "input" if input_type(node).is_some_and(shows_value) => given(node, "value")?,
        _ => return None,
    };
    Some(normalize(&text)).filter(|text| !text.is_empty())
}

fn level(node: NodeRef<'_>) -> Option<i64> {
    let of_heading = || node.tag().strip_prefix('h')?.parse().ok();
    attribute(node, "aria-level").and_then(|level| level.parse().ok()).or_else(of_heading)
}

fn is_checked(node: NodeRef<'_>) -> Option<bool> {
    match input_type(node).as_deref() {
        Some("checkbox" | "radio") => Some(node.has_attr("checked")),
        _ => attribute(node, "aria-checked")?.parse().ok(),
    }
}

impl<'a> Finder<'a> {
    pub fn new(page: &'a Parsed) -> Self {
        Self { page, texts: RefCell::default() }
    }

    /// What a person sees of its text.
    pub fn text(&self, node: NodeRef<'_>) -> Result<String> {
        self.texts.borrow_mut().of(node)
    }

    fn labels(&self, node: NodeRef<'a>) -> Vec<NodeRef<'a>> {
        let mut labels = self.page.labels.borrow_mut();
        let ids = labels.get_or_insert_with(|| find_labels(node.tree)).get(&node.id);
        ids.into_iter().flatten().map(|id| node.tree.get(*id)).collect()
    }

    fn labelled_by(&self, node: NodeRef<'a>) -> Vec<NodeRef<'a>> {
        let ids = attribute(node, "aria-labelledby").unwrap_or_default();
        ids.split_whitespace().filter_map(|id| node.tree.by_id(id)).collect()
    }

    fn role(&self, node: NodeRef<'a>) -> Result<Option<&'static str>> {
        let stated = attribute(node, "role").unwrap_or_default();
        let known = |word: &str| TABLES.roles.split(' ').find(|role| *role == word);
        if let Some(role) = stated.split_whitespace().find_map(known) {
            return Ok(Some(role));
        }
        let tag = node.tag();
        for (css, role) in TABLES.roles_by_selector.get(tag).into_iter().flatten() {
            if self.page.matcher(css)?.search(node, self.page).matches(node)? {
                return Ok(Some(role));
            }
        }
        Ok(TABLES.fixed_roles.get(tag).map(String::as_str))
    }

    /// What `node` adds to the name of `named`, from its content. One `aria-labelledby` does not
    /// lead on to another.
    fn content(
        &self,
        node: NodeRef<'a>,
        named: NodeRef<'a>,
        is_referenced: bool,
    ) -> Result<String> {
        limits::descend()?;
        let mut out = String::new();
        for child in node.child_nodes() {
            limits::check()?;
            if let Some(text) = child.as_text() {
                out.push_str(text);
            }
            let is_silent = || child.id == named.id || is_aria_hidden(child);
            if !child.is_element() || is_silent() || seen::hides_itself(child) {
                continue;
            }
            let referenced = if is_referenced { None } else { self.referenced_name(child, named)? };
            let stated = shown_value(child).or(referenced).or_else(|| given(child, "aria-label"));
            match stated.or_else(|| Self::own_name(child)) {
                Some(name) => out.extend([" ", &name, " "]),
                None if seen::has_no_text(child) || child.has_name("select") => {}
                None => {
                    let gap = if seen::is_block(child) { " " } else { "" };
                    let content = self.content(child, named, is_referenced)?;
                    match given(child, "title") {
                        Some(title) if content.trim().is_empty() => out.extend([" ", &title, " "]),
                        _ => out.extend([gap, &content, gap]),
                    }
                }
            }
        }
        Ok(out)
    }

    /// What the `aria-labelledby` of a part of `named` adds. A text that is shown in `named` is said
    /// only once.
    fn referenced_name(&self, node: NodeRef<'a>, named: NodeRef<'a>) -> Result<Option<String>> {
        let mut sources = self.labelled_by(node);
        sources.retain(|it| !(it.lineage().any(|up| up.id == named.id) && seen::is_rendered(*it)));
        self.joined(&sources, named, true)
    }

    fn joined(
        &self,
        sources: &[NodeRef<'a>],
        named: NodeRef<'a>,
        is_referenced: bool,
    ) -> Result<Option<String>> {
        let name = normalize(&self.sayings(sources, named, is_referenced)?.join(" "));
        Ok(Some(name).filter(|name| !name.is_empty()))
    }

    /// The name that HTML gives an image or a button.
    fn own_name(node: NodeRef<'a>) -> Option<String> {
        let title = || node.child_nodes().find(|child| child.has_name("title"));
        let of_drawing = || node.has_name("svg").then(title)?.map(|title| normalize(&title.text()));
        given(node, "alt").or_else(|| button_text(node)).or_else(of_drawing)
    }

    /// What each of these elements says of `named`.
    fn sayings(
        &self,
        sources: &[NodeRef<'a>],
        named: NodeRef<'a>,
        is_referenced: bool,
    ) -> Result<Vec<String>> {
        let saying = |&source: &NodeRef<'a>| match given(source, "aria-label")
            .or_else(|| Self::own_name(source))
        {
            Some(name) => Ok(name),
            None => self.content(source, named, is_referenced).map(|text| normalize(&text)),
        };
        sources.iter().map(saying).collect()
    }

    fn name(&self, node: NodeRef<'a>) -> Result<String> {
        let joined = |sources: &[NodeRef<'a>]| self.joined(sources, node, false);
        let stated =
            self.joined(&self.labelled_by(node), node, true)?.or_else(|| given(node, "aria-label"));
        if let Some(name) = stated.or(joined(&self.labels(node))?).or_else(|| Self::own_name(node))
        {
            return Ok(name);
        }
        let caption = TABLES.captions.get(node.tag());
        let source = match caption {
            Some(caption) => node.child_nodes().find(|child| child.has_name(caption)),
            None => {
                let role = self.role(node)?;
                role.is_some_and(|role| has_word(&TABLES.named_by_content, role)).then_some(node)
            }
        };
        let name = joined(source.as_slice())?;
        Ok(name.or_else(|| given(node, "title").or(given(node, "placeholder"))).unwrap_or_default())
    }

    /// What a selector of this kind may call the node.
    fn names(&self, node: NodeRef<'a>, kind: ByKind) -> Result<Vec<String>> {
        Ok(match kind {
            ByKind::Role => vec![self.name(node)?],
            ByKind::Text => vec![button_text(node).map_or_else(|| self.text(node), Ok)?],
            ByKind::Placeholder => given(node, "placeholder").into_iter().collect(),
            ByKind::TestId => attribute(node, "data-testid").iter().map(Text::to_string).collect(),
            ByKind::Label => {
                let sources = [self.labelled_by(node), self.labels(node)].concat();
                let mut names = self.sayings(&self.labelled_by(node), node, true)?;
                names.extend(self.sayings(&self.labels(node), node, false)?);
                if names.len() > 1 {
                    names.push(names.join(" "));
                }
                // With the marks that a screen reader skips, such as the star of a required field.
                for source in sources {
                    names.push(self.text(source)?);
                }
                names.extend(given(node, "aria-label"));
                names
            }
        })
    }

    fn is_hidden(&self, node: NodeRef<'a>, kind: ByKind) -> bool {
        // A page may hide the control and draw its label in its place.
        let is_drawn = || {
            matches!(input_type(node).as_deref(), Some("checkbox" | "radio" | "file"))
                && self.labels(node).iter().any(|label| seen::is_rendered(*label))
        };
        match kind {
            ByKind::Role => !seen::is_rendered(node) || node.lineage().any(is_aria_hidden),
            ByKind::Label => !seen::is_rendered(node) && !is_drawn(),
            _ => !seen::is_rendered(node),
        }
    }

    pub fn find(&self, root: NodeRef<'a>, by: &By) -> Result<Vec<NodeRef<'a>>> {
        let wanted = by.name.as_ref().map(|name| by.comparable(name));
        let is_named = |name: &String| match &wanted {
            Some(wanted) if by.exact => by.comparable(name) == *wanted,
            Some(wanted) => by.comparable(name).contains(wanted),
            None => true,
        };
        let mut found: Vec<NodeRef<'a>> = Vec::new();
        for node in root.elements() {
            limits::check()?;
            let is_of_kind = match by.kind {
                ByKind::Role => self.role(node)?.is_some_and(|role| {
                    by.role.as_ref().is_none_or(|wanted| wanted == role)
                        && by.level.is_none_or(|wanted| level(node) == Some(wanted))
                        && by.checked.is_none_or(|wanted| is_checked(node) == Some(wanted))
                }),
                ByKind::Text => !seen::has_no_text(node),
                _ => true,
            };
            let is_any_name = by.kind == ByKind::Role && wanted.is_none();
            if !is_of_kind
                || !(is_any_name || self.names(node, by.kind)?.iter().any(is_named))
                || (!by.takes_hidden && self.is_hidden(node, by.kind))
            {
                continue;
            }
            // A text belongs to the innermost element that has it.
            if by.kind == ByKind::Text && wanted.is_some() {
                found.pop_if(|outer| node.lineage().any(|up| up.id == outer.id));
            }
            found.push(node);
        }
        Ok(found)
    }

    /// See `Field::Summary`.
    pub fn summary(&self, node: NodeRef<'a>, kind: ByKind) -> Result<Value> {
        Ok(Value::object([
            ("element", seen::label(node).into()),
            ("role", self.role(node)?.into()),
            ("name", self.names(node, kind)?.into_iter().next().unwrap_or_default().into()),
            ("isHidden", self.is_hidden(node, kind).into()),
        ]))
    }
}
