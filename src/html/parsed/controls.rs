//! The state of form controls as their markup sets it, by the rules of the HTML standard.

use std::cell::{OnceCell, RefCell};

use foldhash::{HashMap, HashSet};

use super::attribute;
use super::tree::{NodeId, NodeRef};
use crate::fql::{Text, Value};
use crate::html::by::has_word;

/// The types of `<input>` that hold free text.
pub const TEXT_TYPES: &str = "text search url tel email password";
/// Those that hold a number or a time, typed by the user.
pub const NUMBER_TYPES: &str = "number date month week time datetime-local";
const OTHER_TYPES: &str = "hidden checkbox radio file submit image reset button range color";

/// The `type` of an `<input>`, with `text` for a missing or unknown one. Otherwise the tag's name.
pub fn kind(node: NodeRef<'_>) -> Text {
    if !node.has_name("input") {
        return node.tag().into();
    }
    let stated = attribute(node, "type").unwrap_or_default().to_ascii_lowercase();
    let is_known = [TEXT_TYPES, NUMBER_TYPES, OTHER_TYPES].iter().any(|it| has_word(it, &stated));
    if is_known { stated } else { "text".into() }
}

pub fn is_input(node: NodeRef<'_>, kinds: &str) -> bool {
    node.has_name("input") && has_word(kinds, &kind(node))
}

/// Whether a user types into it.
pub fn takes_text(node: NodeRef<'_>) -> bool {
    node.has_name("textarea") || is_input(node, TEXT_TYPES) || is_input(node, NUMBER_TYPES)
}

/// Nothing for an element that cannot be disabled.
pub fn is_disabled(node: NodeRef<'_>) -> Option<bool> {
    let is_off =
        |node: NodeRef<'_>, names| node.has_attr("disabled") && has_word(names, node.tag());
    // What is in the first legend of a disabled fieldset stays enabled.
    let is_off_by_parent = |inner: NodeRef<'_>| {
        inner.parent().filter(|outer| is_off(*outer, "fieldset")).is_some_and(|fieldset| {
            !inner.has_name("legend")
                || fieldset.children().find(|it| it.has_name("legend")).map(|it| it.id)
                    != Some(inner.id)
        })
    };
    match node.tag() {
        "option" | "optgroup" => Some(node.lineage().any(|up| {
            is_off(up, "option optgroup")
                || (up.has_name("select") && is_disabled(up) == Some(true))
        })),
        "button" | "input" | "select" | "textarea" | "fieldset" => {
            Some(node.has_attr("disabled") || node.lineage().any(is_off_by_parent))
        }
        _ => None,
    }
}

pub fn is_required(node: NodeRef<'_>) -> bool {
    node.has_attr("required")
        && (takes_text(node) || node.has_name("select") || is_input(node, "checkbox radio file"))
}

pub fn is_editable(node: NodeRef<'_>) -> bool {
    if node.has_name("input") || node.has_name("textarea") {
        return takes_text(node) && !node.has_attr("readonly") && is_disabled(node) == Some(false);
    }
    let stated = |node| match attribute(node, "contenteditable")?.to_ascii_lowercase().as_str() {
        "" | "true" | "plaintext-only" => Some(true),
        "false" => Some(false),
        _ => None,
    };
    node.lineage().find_map(stated).unwrap_or(false)
}

pub fn is_submit_button(node: NodeRef<'_>) -> bool {
    let stated = || attribute(node, "type").unwrap_or_default().to_ascii_lowercase();
    is_input(node, "submit image")
        || (node.has_name("button") && !has_word("button reset", &stated()))
}

pub fn options(select: NodeRef<'_>) -> impl Iterator<Item = NodeRef<'_>> {
    select.elements().filter(|it| it.has_name("option"))
}

/// Whether a `<select>` shows one option, and so must have one selected.
pub fn is_drop_down(select: NodeRef<'_>) -> bool {
    let size = attribute(select, "size").and_then(|size| size.trim().parse::<u32>().ok());
    !select.has_attr("multiple") && size.unwrap_or(1) <= 1
}

pub fn selected_options(select: NodeRef<'_>) -> Vec<NodeRef<'_>> {
    let marked = options(select).filter(|option| option.has_attr("selected"));
    if select.has_attr("multiple") {
        return marked.collect();
    }
    let is_offered = |option: &NodeRef<'_>| {
        !option.lineage().take_while(|up| up.id != select.id).any(|up| up.has_attr("disabled"))
    };
    let first = || is_drop_down(select).then(|| options(select).find(is_offered))?;
    marked.last().or_else(first).into_iter().collect()
}

/// The `value` property.
pub fn value(node: NodeRef<'_>) -> Text {
    let stated = attribute(node, "value");
    match kind(node).as_str() {
        "textarea" | "output" => (*node.text()).into(),
        "select" => selected_options(node).first().copied().map(value).unwrap_or_default(),
        "option" => stated.unwrap_or_else(|| {
            node.text().split_ascii_whitespace().collect::<Vec<_>>().join(" ").into()
        }),
        "checkbox" | "radio" if node.has_name("input") => stated.unwrap_or_else(|| "on".into()),
        _ => stated.unwrap_or_default(),
    }
}

/// What a form would send for a field; NONE for any other element.
pub fn field_value(node: NodeRef<'_>) -> Value {
    match node.tag() {
        "select" if node.has_attr("multiple") => {
            selected_options(node).into_iter().map(|option| Value::from(value(option))).collect()
        }
        "input" | "textarea" | "select" => value(node).into(),
        _ => Value::None,
    }
}

/// What depends on other controls than the one asked about. It is kept until the tree changes.
#[derive(Default)]
pub struct Controls {
    index: OnceCell<Index>,
    /// The selected options of each `<select>` that was asked about.
    selected: RefCell<HashMap<NodeId, HashSet<NodeId>>>,
}

#[derive(Default)]
struct Index {
    /// Every input, button, select and textarea, with its form.
    forms: HashMap<NodeId, Option<NodeId>>,
    /// By form and name.
    radio_groups: HashMap<(Option<NodeId>, Text), RadioGroup>,
    /// The first submit button of each form.
    default_buttons: HashMap<NodeId, NodeId>,
}

#[derive(Clone, Copy, Default)]
pub struct RadioGroup {
    pub checked: Option<NodeId>,
    pub is_required: bool,
}

impl RadioGroup {
    fn add(&mut self, radio: NodeRef<'_>) {
        self.is_required |= radio.has_attr("required");
        if radio.has_attr("checked") {
            self.checked = Some(radio.id);
        }
    }
}

impl Index {
    fn new(document: NodeRef<'_>) -> Self {
        let mut index = Self::default();
        let is_control = |node: &NodeRef<'_>| has_word("input button select textarea", node.tag());
        for control in document.elements().filter(is_control) {
            let is_form = |node: &NodeRef<'_>| node.has_name("form");
            let form = match attribute(control, "form") {
                Some(id) => document.tree.by_id(&id).filter(is_form),
                None => control.lineage().find(is_form),
            };
            let form = form.map(|form| form.id);
            index.forms.insert(control.id, form);
            if let Some(form) = form.filter(|_| is_submit_button(control)) {
                index.default_buttons.entry(form).or_insert(control.id);
            }
            let name = attribute(control, "name").unwrap_or_default();
            if is_input(control, "radio") && !name.is_empty() {
                index.radio_groups.entry((form, name)).or_default().add(control);
            }
        }
        index
    }
}

impl Controls {
    fn index(&self, node: NodeRef<'_>) -> &Index {
        self.index.get_or_init(|| Index::new(node.tree.root()))
    }

    pub fn form(&self, control: NodeRef<'_>) -> Option<NodeId> {
        self.index(control).forms.get(&control.id).copied().flatten()
    }

    pub fn radio_group(&self, radio: NodeRef<'_>) -> RadioGroup {
        let key = (self.form(radio), attribute(radio, "name").unwrap_or_default());
        self.index(radio).radio_groups.get(&key).copied().unwrap_or_else(|| {
            let mut alone = RadioGroup::default();
            alone.add(radio);
            alone
        })
    }

    pub fn is_checked(&self, node: NodeRef<'_>) -> bool {
        if node.has_name("option") {
            let Some(select) = node.lineage().find(|up| up.has_name("select")) else {
                return node.has_attr("selected");
            };
            let find = || selected_options(select).iter().map(|option| option.id).collect();
            let mut selected = self.selected.borrow_mut();
            return selected.entry(select.id).or_insert_with(find).contains(&node.id);
        }
        node.has_attr("checked")
            && (is_input(node, "checkbox")
                || (is_input(node, "radio") && self.radio_group(node).checked == Some(node.id)))
    }

    pub fn is_indeterminate(&self, node: NodeRef<'_>) -> bool {
        (is_input(node, "radio") && self.radio_group(node).checked.is_none())
            || (node.has_name("progress") && !node.has_attr("value"))
    }

    pub fn is_default(&self, node: NodeRef<'_>) -> bool {
        let is_first = |form| self.index(node).default_buttons.get(&form) == Some(&node.id);
        (is_input(node, "checkbox radio") && node.has_attr("checked"))
            || (node.has_name("option") && node.has_attr("selected"))
            || (is_submit_button(node) && self.form(node).is_some_and(is_first))
    }
}
