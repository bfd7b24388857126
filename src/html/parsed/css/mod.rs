//! CSS selectors over a parsed tree.
//!
//! What a selector asks of an element's relatives is remembered until the tree changes, so each part
//! of it looks at each element about once. The matcher of the `selectors` crate, whose parser is used
//! here, walks the siblings anew for each element, and cannot be stopped.

mod compile;
mod outline;
mod syntax;
#[cfg(test)]
mod tests;

use std::cell::{Cell, RefCell};
use std::iter;

use foldhash::HashMap;
use html5ever::{LocalName, local_name, ns};
use selectors::attr::{CaseSensitivity, ParsedCaseSensitivity};

use super::Parsed;
use super::tree::{Element, ElementNamespace, NodeId, NodeRef};
use crate::fql::Result;
use crate::limits;
use compile::{AttributeTest, Compiled, Name, Nth, Relation, Slot, Test, WHOLE};
pub use outline::Outline;
use outline::Tags;

/// How many siblings of an element are counted one by one, before all of them are numbered.
const NEAR_SIBLINGS: usize = if cfg!(test) { 2 } else { 64 };

/// A selector, for use on one page.
pub struct Matcher {
    compiled: Compiled,
    /// What `:scope` means. For a document, that is its root element.
    scope: Cell<Option<NodeId>>,
    /// In blocks of neighbouring nodes, so that a search of a large page reads memory in order.
    answers: RefCell<HashMap<(Slot, usize), Box<Answers>>>,
}

/// Each is 0 or 1 for no or yes, a place among siblings, or [`UNKNOWN`].
type Answers = [u32; BLOCK];
const BLOCK: usize = 64;
const UNKNOWN: u32 = u32::MAX;

impl Matcher {
    /// Nothing if the selector is not valid.
    pub fn new(css: &str) -> Option<Self> {
        let compiled = compile::compile(css)?;
        Some(Self { compiled, scope: Cell::new(None), answers: RefCell::default() })
    }

    /// Call it when the tree changes.
    pub fn forget(&self) {
        self.answers.take();
    }

    /// Starts to search from `root`.
    pub fn search<'a>(&'a self, root: NodeRef<'_>, page: &'a Parsed) -> Search<'a> {
        let scope = root.is_element().then_some(root.id);
        if self.compiled.uses_scope && self.scope.replace(scope) != scope {
            self.forget();
        }
        Search { matcher: self, page }
    }
}

pub struct Search<'a> {
    matcher: &'a Matcher,
    page: &'a Parsed,
}

impl Search<'_> {
    pub fn matches(&self, node: NodeRef<'_>) -> Result<bool> {
        node.element().map_or(Ok(false), |it| self.passes(&self.matcher.compiled.test, node, it))
    }

    /// The first `limit` matches below `root`.
    pub fn select<'t>(&self, root: NodeRef<'t>, limit: usize) -> Result<Vec<NodeRef<'t>>> {
        let mut found = Vec::new();
        // A page is mostly searched as a whole several times.
        if root.is_document() && limit == usize::MAX && !root.tree.is_xml {
            let tags = Tags::of(&self.matcher.compiled.test);
            let mut outline = self.page.outline.borrow_mut();
            for id in outline.get_or_insert_with(|| Outline::new(root)).candidates(&tags) {
                limits::check()?;
                if self.matches(root.tree.get(id))? {
                    found.push(root.tree.get(id));
                }
            }
            return Ok(found);
        }
        for node in root.descendants() {
            let Some(element) = node.element() else { continue };
            limits::check()?;
            if self.passes(&self.matcher.compiled.test, node, element)? {
                found.push(node);
                if found.len() == limit {
                    break;
                }
            }
        }
        Ok(found)
    }

    pub fn closest<'t>(&self, node: NodeRef<'t>) -> Result<Option<NodeRef<'t>>> {
        for up in node.lineage() {
            if self.remembered(WHOLE, up, &|| self.matches(up))? {
                return Ok(Some(up));
            }
        }
        Ok(None)
    }

    /// Most elements fail on their tag or class, so those are tried with no further call.
    #[inline(always)]
    fn passes(&self, test: &Test, node: NodeRef<'_>, element: &Element) -> Result<bool> {
        match test {
            Test::Tag(name) => Ok(is_named(&element.name, name, node, element)),
            Test::Class(class) => Ok(has_class(node, class)),
            _ => self.passes_other(test, node, element),
        }
    }

    fn passes_other(&self, test: &Test, node: NodeRef<'_>, element: &Element) -> Result<bool> {
        let is_root = || node.parent().is_some_and(NodeRef::is_document);
        Ok(match test {
            Test::Tag(_) | Test::Class(_) => self.passes(test, node, element)?,
            Test::All(tests) | Test::Any(tests) => {
                let decisive = matches!(test, Test::Any(_));
                for test in tests {
                    if self.passes(test, node, element)? == decisive {
                        return Ok(decisive);
                    }
                }
                !decisive
            }
            Test::Not(test) => !self.holds(test, node)?,
            Test::Id(id) => {
                node.attr_by_atom(&local_name!("id")).is_some_and(|own| is_same(own, id, node))
            }
            Test::Attribute(test) => has_attribute(node, element, test),
            Test::NoNamespace => element.namespace == ElementNamespace::Other,
            Test::Root => is_root(),
            Test::Scope => self.matcher.scope.get().map_or_else(is_root, |scope| scope == node.id),
            Test::Empty => node.child_nodes().all(|child| {
                !child.is_element() && child.as_text().is_none_or(|text| text.trim().is_empty())
            }),
            Test::State(state) => self.page.states.borrow().holds(state, node, self.page)?,
            Test::Text(test) => test.holds(node)?,
            Test::Nth(nth) => match self.place(nth, node)? {
                0 => false,
                place => nth.places.matches_index(place as i32),
            },
            Test::Related(relation, test, slot) => self.is_related(*relation, test, *slot, node)?,
        })
    }

    fn holds(&self, test: &Test, node: NodeRef<'_>) -> Result<bool> {
        limits::descend()?;
        node.element().map_or(Ok(false), |element| self.passes(test, node, element))
    }

    fn is_related<'t>(
        &self,
        relation: Relation,
        test: &Test,
        slot: Slot,
        node: NodeRef<'t>,
    ) -> Result<bool> {
        let holds = |node: Option<NodeRef<'t>>| node.map_or(Ok(false), |it| self.holds(test, it));
        match relation {
            Relation::Previous => holds(node.previous_element()),
            Relation::Next => holds(node.next_element()),
            Relation::Parent => node.parent_element().map_or(Ok(false), |parent| {
                self.remembered(slot, parent, &|| self.holds(test, parent))
            }),
            Relation::Ancestor => self.any_along(NodeRef::parent_element, test, slot, node),
            Relation::Earlier => self.any_along(NodeRef::previous_element, test, slot, node),
            Relation::Later => self.any_along(NodeRef::next_element, test, slot, node),
            Relation::Child | Relation::Descendant => self.remembered(slot, node, &|| {
                let goes_down = matches!(relation, Relation::Descendant);
                for child in node.children() {
                    if self.holds(test, child)?
                        || (goes_down && self.is_related(relation, test, slot, child)?)
                    {
                        return Ok(true);
                    }
                }
                Ok(false)
            }),
        }
    }

    /// Whether an element that repeated steps lead to passes the test. What is remembered of each
    /// is whether it, or one beyond it, does.
    fn any_along<'t>(
        &self,
        step: fn(NodeRef<'t>) -> Option<NodeRef<'t>>,
        test: &Test,
        slot: Slot,
        from: NodeRef<'t>,
    ) -> Result<bool> {
        let way = || iter::successors(step(from), |node| step(*node));
        let (mut answer, mut tried) = (false, 0);
        for node in way() {
            if let Some(known) = self.recall(slot, node) {
                answer = known != 0;
                break;
            }
            tried += 1;
            answer = self.holds(test, node)?;
            if answer {
                break;
            }
        }
        for node in way().take(tried) {
            self.remember(slot, node, answer.into());
        }
        Ok(answer)
    }

    /// From 1, or 0 if the element itself does not count. Unless a few siblings tell, all are
    /// numbered at once.
    fn place(&self, nth: &Nth, node: NodeRef<'_>) -> Result<u32> {
        if let Some(known) = self.recall(nth.slot, node) {
            return Ok(known);
        }
        if let Some(place) = near_place(nth, node) {
            return Ok(place);
        }
        let mut siblings: Vec<_> =
            node.parent().map_or_else(|| vec![node], |parent| parent.children().collect());
        if nth.is_from_end {
            siblings.reverse();
        }
        let (mut count, mut counts_by_type) = (0, HashMap::default());
        for sibling in siblings {
            let count = match sibling.element() {
                Some(element) if nth.is_of_type => {
                    counts_by_type.entry(type_of(element)).or_default()
                }
                _ => &mut count,
            };
            let counts = self.holds(&nth.among, sibling)?;
            *count += u32::from(counts);
            self.remember(nth.slot, sibling, if counts { *count } else { 0 });
        }
        Ok(self.recall(nth.slot, node).unwrap_or(0))
    }

    fn remembered(
        &self,
        slot: Slot,
        node: NodeRef<'_>,
        find: &dyn Fn() -> Result<bool>,
    ) -> Result<bool> {
        if let Some(known) = self.recall(slot, node) {
            return Ok(known != 0);
        }
        let answer = find()?;
        self.remember(slot, node, answer.into());
        Ok(answer)
    }

    fn recall(&self, slot: Slot, node: NodeRef<'_>) -> Option<u32> {
        let index = node.id.index();
        let answer = self.matcher.answers.borrow().get(&(slot, index / BLOCK))?[index % BLOCK];
        (answer != UNKNOWN).then_some(answer)
    }

    fn remember(&self, slot: Slot, node: NodeRef<'_>, answer: u32) {
        let (index, mut answers) = (node.id.index(), self.matcher.answers.borrow_mut());
        let block =
            answers.entry((slot, index / BLOCK)).or_insert_with(|| Box::new([UNKNOWN; BLOCK]));
        block[index % BLOCK] = answer;
    }
}

/// The place of an element, or any place past the last that `nth` takes, if its nearest siblings
/// tell. So `:first-child` stays quick in a loop that changes the page, when nothing is remembered.
fn near_place(nth: &Nth, node: NodeRef<'_>) -> Option<u32> {
    if !matches!(&nth.among, Test::All(tests) if tests.is_empty()) {
        return None;
    }
    let step = if nth.is_from_end { NodeRef::next_element } else { NodeRef::previous_element };
    let last = if nth.places.0 <= 0 { nth.places.1 } else { i32::MAX };
    let (name, mut sibling, mut place) = (type_of(node.element()?), node, 1);
    for _ in 0..NEAR_SIBLINGS {
        let Some(next) = step(sibling).filter(|_| place <= last) else { return Some(place as u32) };
        sibling = next;
        place += i32::from(!nth.is_of_type || type_of(sibling.element()?) == name);
    }
    None
}

fn type_of(element: &Element) -> (ElementNamespace, &LocalName) {
    (element.namespace, &element.name)
}

/// Letter case counts only for SVG and MathML in an HTML page.
#[inline(always)]
fn is_named(own: &LocalName, wanted: &Name, node: NodeRef<'_>, element: &Element) -> bool {
    if node.tree.is_xml {
        return (**own).eq_ignore_ascii_case(&wanted.lower);
    }
    *own == *if element.namespace == ElementNamespace::Html {
        &wanted.lower
    } else {
        &wanted.written
    }
}

/// Compares classes or ids, whose letter case does not count in quirks mode.
#[inline(always)]
fn is_same(own: &str, wanted: &str, node: NodeRef<'_>) -> bool {
    if node.tree.has_quirks { own.eq_ignore_ascii_case(wanted) } else { own == wanted }
}

fn has_class(node: NodeRef<'_>, class: &str) -> bool {
    let classes = node.attr_by_atom(&local_name!("class")).unwrap_or_default();
    classes.len() >= class.len()
        && classes.split_ascii_whitespace().any(|own| is_same(own, class, node))
}

fn has_attribute(node: NodeRef<'_>, element: &Element, test: &AttributeTest) -> bool {
    let fits = |own: &str| {
        let Some((operator, wanted, case)) = &test.value else { return true };
        let ignores_case = match case {
            ParsedCaseSensitivity::AsciiCaseInsensitive => true,
            ParsedCaseSensitivity::AsciiCaseInsensitiveIfInHtmlElementInHtmlDocument => {
                node.is_html()
            }
            _ => false,
        };
        let case = match ignores_case {
            true => CaseSensitivity::AsciiCaseInsensitive,
            false => CaseSensitivity::CaseSensitive,
        };
        operator.eval_str(own, wanted, case)
    };
    node.attrs().iter().any(|pair| {
        is_named(&pair.name.local, &test.name, node, element)
            && (test.in_any_namespace || pair.name.ns == ns!())
            && fits(&pair.value)
    })
}
