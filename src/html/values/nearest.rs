//! Notes for an error that say what the page has in place of what a selector wanted.

use std::time::Duration;

use super::Node;
use crate::fql::{Error, Result, Text, Value};
use crate::html::by::{By, ByKind};
use crate::html::dom::{Field, Nodes, Selector};
use crate::limits::{self, Budget};
use crate::{sort, text};

/// How long a failure may spend on reading the page again.
const EXPLANATION_TIME: Duration = Duration::from_secs(1);
const LISTED_MATCHES: usize = 10;
const LISTED_NEAREST: usize = 3;
/// Names are compared and shown up to this many characters.
const NAME_LENGTH: usize = 80;

/// Reads a page that may hang, for the sake of an error that must not be lost.
pub fn explaining<T>(read: impl FnOnce() -> Result<T>) -> Result<T> {
    let timeout = limits::remaining().min(EXPLANATION_TIME);
    Budget { timeout, memory: limits::DEFAULT_MAX_MEMORY }.run(read)
}

/// As [`Field::Summary`] gives it.
struct Summary {
    element: Text,
    role: Option<Text>,
    name: String,
    is_hidden: bool,
}

impl Summary {
    fn read(value: &Value) -> Option<Self> {
        let text = |key| Some(Text::from(value.as_object()?.get(key)?.as_str()?));
        Some(Self {
            element: text("element")?,
            role: text("role"),
            name: text::abbreviate(&text("name")?, NAME_LENGTH),
            is_hidden: value.as_object()?.get("isHidden")?.is_truthy(),
        })
    }

    fn describe(&self, kind: ByKind) -> String {
        let role = self.role.as_ref().filter(|_| kind == ByKind::Role);
        let role = role.map(|role| format!(" {role}")).unwrap_or_default();
        let hidden = if self.is_hidden { ", hidden" } else { "" };
        format!("{}{role} {:?}{hidden}", self.element, self.name)
    }

    /// Higher is nearer. Nothing if it is too far to be worth showing.
    fn nearness(&self, by: &By) -> Option<f64> {
        let has_role = by.role.is_some() && self.role == by.role;
        let likeness = by.name.as_ref().map_or(0.0, |wanted| {
            let wanted = text::abbreviate(wanted, NAME_LENGTH).to_lowercase();
            let own = self.name.to_lowercase();
            let likeness = strsim::normalized_levenshtein(&wanted, &own);
            if own.contains(&wanted) { 0.6 + 0.4 * likeness } else { likeness }
        });
        // A page has few labels, placeholders and ids, so any of them is worth showing.
        let is_of_few = !matches!(by.kind, ByKind::Role | ByKind::Text);
        (has_role || is_of_few || likeness >= 0.5)
            .then_some(likeness + if has_role { 0.3 } else { 0.0 })
    }
}

impl Node {
    fn summaries(&self, selector: &Selector, kind: ByKind) -> Vec<Summary> {
        let found =
            explaining(|| self.read_all(Nodes::All(self.id, selector), Field::Summary(kind)));
        found.unwrap_or_default().iter().filter_map(Summary::read).collect()
    }

    /// Lists the elements that a selector matches.
    pub fn with_matches(&self, mut error: Error, selector: Option<&Selector>) -> Error {
        let Some(selector) = selector else { return error };
        let kind = if let Selector::By(by) = selector { by.kind } else { ByKind::Text };
        let matches = self.summaries(selector, kind);
        for summary in matches.iter().take(LISTED_MATCHES) {
            error = error.note(format!("match: {}", summary.describe(kind)));
        }
        match matches.len().saturating_sub(LISTED_MATCHES) {
            0 => error,
            more => error.note(format!("and {more} more")),
        }
    }

    /// Lists what comes nearest to a selector that matches nothing.
    pub fn with_nearest(&self, error: Error, selector: Option<&Selector>) -> Error {
        match selector {
            Some(Selector::By(by)) => self.nearest(by).into_iter().fold(error, Error::note),
            Some(Selector::Css(css)) => error.suggest(self.respelt(css)),
            _ => error,
        }
    }

    fn nearest(&self, by: &By) -> Vec<String> {
        let any = Selector::By(Box::new(By { takes_hidden: true, ..By::new(by.kind) }));
        let rank = |summary: Summary| Some((summary.nearness(by)?, summary));
        let mut ranked: Vec<_> =
            self.summaries(&any, by.kind).into_iter().filter_map(rank).collect();
        if by.kind == ByKind::Text {
            // Of the elements around one text, the last is the innermost.
            ranked.reverse();
            ranked.dedup_by(|outer, inner| outer.1.name == inner.1.name);
            ranked.reverse();
        }
        sort::by(&mut ranked, |first, second| second.0.total_cmp(&first.0));
        let note =
            |(_, summary): &(f64, Summary)| format!("nearest: {}", summary.describe(by.kind));
        ranked.iter().take(LISTED_NEAREST).map(note).collect()
    }

    /// For a selector that is one id or one class: the page's own that it may be a slip for.
    fn respelt(&self, css: &str) -> Option<String> {
        let (mark, name) = css.split_at_checked(1)?;
        let attribute = match mark {
            "#" => "id",
            "." => "class",
            _ => return None,
        };
        let owners = Selector::Css(format!("[{attribute}]").into());
        let nodes = Nodes::All(self.id, &owners);
        let values = explaining(|| self.read_all(nodes, Field::Attribute(attribute))).ok()?;
        let names = values.iter().filter_map(Value::as_str).flat_map(str::split_whitespace);
        text::nearest(name, names).filter(|own| *own != name).map(|own| format!("{mark}{own}"))
    }
}
