//! The pseudo-classes that are about an element's state and not its place in the tree.

use std::cell::{OnceCell, RefCell};

use foldhash::{HashMap, HashSet};

use super::controls::{self, Controls, TEXT_TYPES, is_input};
use super::tree::{NodeId, NodeRef};
use super::{Parsed, attribute, validity};
use crate::fql::{Result, Text, Value};
use crate::html::by::has_word;
use crate::{limits, net};

/// States that take a user, a script or a shadow tree.
const NEVER: &str = "active autofill -webkit-autofill focus focus-visible focus-within fullscreen \
    host hover modal picture-in-picture popover-open user-invalid user-valid visited";

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Never,
    Link,
    Target,
    Defined,
    Open,
    OnlyText,
    Checked,
    Indeterminate,
    Default,
    PlaceholderShown,
    // An element that these do not apply to matches neither `true` nor `false`.
    Disabled(bool),
    Required(bool),
    Editable(bool),
    Valid(bool),
    InRange(bool),
    RightToLeft(bool),
    /// Any of these ranges, in lower case.
    Language(Vec<String>),
}

impl State {
    /// `name` is in lower case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "link" | "any-link" | "-webkit-any-link" => Self::Link,
            "target" => Self::Target,
            "defined" => Self::Defined,
            "open" => Self::Open,
            "only-text" => Self::OnlyText,
            "checked" => Self::Checked,
            "indeterminate" => Self::Indeterminate,
            "default" => Self::Default,
            "placeholder-shown" => Self::PlaceholderShown,
            "disabled" | "enabled" => Self::Disabled(name == "disabled"),
            "required" | "optional" => Self::Required(name == "required"),
            "read-write" | "read-only" => Self::Editable(name == "read-write"),
            "valid" | "invalid" => Self::Valid(name == "valid"),
            "in-range" | "out-of-range" => Self::InRange(name == "in-range"),
            _ if has_word(NEVER, name) => Self::Never,
            _ => return None,
        })
    }
}

/// It is kept until the tree changes.
#[derive(Default)]
pub struct States {
    controls: Controls,
    target: OnceCell<Option<NodeId>>,
    page_language: OnceCell<Text>,
    /// The forms and fieldsets that have an invalid control.
    invalid_groups: OnceCell<HashSet<NodeId>>,
    /// Of the elements that take their direction from their text.
    directions: RefCell<HashMap<NodeId, bool>>,
}

impl States {
    pub fn holds(&self, state: &State, node: NodeRef<'_>, page: &Parsed) -> Result<bool> {
        let is = |names| has_word(names, node.tag());
        let document = node.tree.root();
        Ok(match state {
            State::Never => false,
            State::Link => is("a area") && node.has_attr("href"),
            State::Target => {
                *self.target.get_or_init(|| find_target(document, &page.url)) == Some(node.id)
            }
            // No script has run to define a custom element.
            State::Defined => {
                !(node.is_html() && (node.tag().contains('-') || node.has_attr("is")))
            }
            State::Open => is("details dialog") && node.has_attr("open"),
            State::OnlyText => node
                .only_child()
                .and_then(NodeRef::as_text)
                .is_some_and(|text| !text.trim().is_empty()),
            State::Checked => self.controls.is_checked(node),
            State::Indeterminate => self.controls.is_indeterminate(node),
            State::Default => self.controls.is_default(node),
            State::PlaceholderShown => {
                node.has_attr("placeholder")
                    && (is("textarea") || is_input(node, TEXT_TYPES) || is_input(node, "number"))
                    && validity::kept_value(node).is_empty()
            }
            State::Disabled(wanted) => controls::is_disabled(node) == Some(*wanted),
            State::Required(wanted) => {
                is("input select textarea button") && controls::is_required(node) == *wanted
            }
            State::Editable(wanted) => node.is_html() && controls::is_editable(node) == *wanted,
            State::Valid(wanted) if is("form fieldset") => {
                let invalid = match self.invalid_groups.get() {
                    Some(known) => known,
                    None => {
                        let found = self.find_invalid_groups(document)?;
                        self.invalid_groups.get_or_init(|| found)
                    }
                };
                invalid.contains(&node.id) != *wanted
            }
            State::Valid(wanted) => validity::is_valid(node, &self.controls)? == Some(*wanted),
            State::InRange(wanted) => validity::is_in_range(node) == Some(*wanted),
            State::RightToLeft(wanted) => self.is_right_to_left(node)? == *wanted,
            State::Language(ranges) => {
                let language = self.language(node, page).to_ascii_lowercase();
                ranges.iter().any(|range| is_in_range(&language, range))
            }
        })
    }

    fn find_invalid_groups(&self, document: NodeRef<'_>) -> Result<HashSet<NodeId>> {
        let mut groups = HashSet::default();
        for node in document.elements() {
            limits::check()?;
            if validity::is_valid(node, &self.controls)? == Some(false) {
                groups.extend(self.controls.form(node));
                groups.extend(node.lineage().filter(|up| up.has_name("fieldset")).map(|up| up.id));
            }
        }
        Ok(groups)
    }

    fn language(&self, node: NodeRef<'_>, page: &Parsed) -> Text {
        let is_pragma = |node: &NodeRef<'_>| {
            let name = node.has_name("meta").then(|| attribute(*node, "http-equiv")).flatten();
            name.is_some_and(|name| name.eq_ignore_ascii_case("content-language"))
        };
        let of_reply = || {
            let headers = page.response.member(&"headers".into()).ok()?;
            headers
                .member(&"content-language".into())
                .ok()
                .as_ref()
                .and_then(Value::as_str)
                .map(Text::from)
        };
        let of_page = || {
            let stated = node.tree.root().elements().filter(is_pragma).last();
            stated.and_then(|meta| attribute(meta, "content")).or_else(of_reply).unwrap_or_default()
        };
        // In HTML, `xml:lang` is an attribute with no meaning.
        let stated = |node: NodeRef<'_>| {
            node.attr("xml:lang").filter(|_| node.tree.is_xml).or(node.attr("lang")).map(Text::from)
        };
        node.lineage()
            .find_map(stated)
            .unwrap_or_else(|| self.page_language.get_or_init(of_page).clone())
    }

    fn is_right_to_left(&self, node: NodeRef<'_>) -> Result<bool> {
        for node in node.lineage() {
            match stated_direction(node).as_deref() {
                Some("auto") => {
                    if let Some(known) = self.directions.borrow().get(&node.id) {
                        return Ok(*known);
                    }
                    let shows_value =
                        controls::takes_text(node) || is_input(node, "submit reset button");
                    let found = match shows_value {
                        true => starts_right_to_left(&controls::value(node)),
                        false => content_starts_right_to_left(node)?,
                    };
                    let found = found.unwrap_or(false);
                    self.directions.borrow_mut().insert(node.id, found);
                    return Ok(found);
                }
                Some(direction) => return Ok(direction == "rtl"),
                None if is_input(node, "tel") => break,
                None => {}
            }
        }
        Ok(false)
    }
}

fn find_target(document: NodeRef<'_>, url: &str) -> Option<NodeId> {
    let fragment = url.split_once('#').filter(|(url, _)| !url.is_empty())?.1;
    let find = |wanted: &str| {
        let is_anchor =
            |node: &NodeRef<'_>| node.has_name("a") && node.attr("name") == Some(wanted);
        document.tree.by_id(wanted).or_else(|| document.elements().find(is_anchor))
    };
    let found = find(fragment).or_else(|| find(&net::percent_decode(fragment)));
    found.filter(|_| !fragment.is_empty()).map(|node| node.id)
}

/// The extended filtering of RFC 4647: `de-ch` takes `de-latn-ch`, and `*` takes any subtag.
fn is_in_range(language: &str, range: &str) -> bool {
    let (mut subtags, mut wanted) = (language.split('-'), range.split('-'));
    let first = wanted.next();
    (subtags.next() == first || (first == Some("*") && !language.is_empty()))
        && wanted.filter(|wanted| *wanted != "*").all(|wanted| {
            subtags.find(|subtag| *subtag == wanted || subtag.len() == 1) == Some(wanted)
        })
}

/// `ltr`, `rtl` or `auto`.
fn stated_direction(node: NodeRef<'_>) -> Option<Text> {
    let stated = attribute(node, "dir").map(|direction| direction.to_ascii_lowercase());
    let stated = stated.filter(|direction| has_word("ltr rtl auto", direction));
    stated.or_else(|| node.has_name("bdi").then(|| "auto".into()))
}

/// The direction of the first letter, if there is one.
fn starts_right_to_left(text: &str) -> Option<bool> {
    let letter =
        text.chars().find(|c| c.is_alphabetic() || matches!(c, '\u{200e}' | '\u{200f}'))?;
    // The blocks that Unicode sets aside for scripts written from the right.
    Some(matches!(
        u32::from(letter),
        0x590..=0x8ff | 0x200f | 0xfb1d..=0xfdff | 0xfe70..=0xfeff | 0x10800..=0x10fff | 0x1e800..=0x1efff
    ))
}

fn content_starts_right_to_left(node: NodeRef<'_>) -> Result<Option<bool>> {
    limits::descend()?;
    for child in node.child_nodes() {
        let is_apart =
            || stated_direction(child).is_some() || has_word("script style textarea", child.tag());
        let found = match child.as_text() {
            Some(text) => starts_right_to_left(text),
            None if is_apart() => None,
            None => content_starts_right_to_left(child)?,
        };
        if found.is_some() {
            return Ok(found);
        }
    }
    Ok(None)
}
