//! CSS selectors over a parsed tree, with the extensions that upstream's static driver has.
//!
//! The library's parser is closed, so each extension is first rewritten to something that it knows.
//! Those about text all become `:contains("N")`, where N is the place of a test that is run here.

use std::rc::Rc;

use cssparser::{Parser, Token};
use dom_query::NodeRef;
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::context::{MatchingContext, SelectorCaches};
use selectors::matching::ElementSelectorFlags;
use selectors::{Element, OpaqueElement, SelectorImpl};

use crate::pattern::{self, Regex};

pub struct Matcher {
    standard: dom_query::Matcher,
    tests: Vec<TextTest>,
}

struct TextTest {
    is_own: bool,
    wanted: Wanted,
}

enum Wanted {
    /// In lower case.
    Part(String),
    Pattern(Rc<Regex>),
}

impl Matcher {
    /// Nothing if the selector is not valid.
    pub fn new(css: &str) -> Option<Self> {
        let (mut standard, mut tests, mut rest) = (String::new(), Vec::new(), css);
        while !rest.is_empty() {
            let (piece, after) = if let Some((test, after)) = text_test(rest) {
                tests.push(test?);
                (format!(":contains(\"{}\")", tests.len() - 1), after)
            } else if let Some((name, value, after)) = inequality(rest) {
                (format!(":not([{name}={value}])"), after)
            } else {
                let (piece, after) = rest.split_at(piece_length(rest));
                (piece.into(), after)
            };
            standard.push_str(&piece);
            rest = after;
        }
        Some(Self { standard: dom_query::Matcher::new(&standard).ok()?, tests })
    }

    pub fn matches(&self, node: NodeRef<'_>, caches: &mut SelectorCaches) -> bool {
        node.is_element()
            && self.standard.match_element_with_caches(&Candidate { node, matcher: self }, caches)
    }
}

/// The length of the first string, escape or character.
fn piece_length(text: &str) -> usize {
    if text.starts_with(['"', '\'']) {
        let mut parser = Parser::new(text);
        let _ = parser.next();
        return parser.position().byte_index();
    }
    let count = if text.starts_with('\\') { 2 } else { 1 };
    text.chars().take(count).map(char::len_utf8).sum()
}

/// Splits at the bracket that closes one before `text`. In a pattern, a quote is no more than a character.
fn enclosed(text: &str, has_strings: bool) -> Option<(&str, &str)> {
    let (mut depth, mut end) = (0_usize, 0);
    loop {
        match text[end..].chars().next()? {
            ')' | ']' if depth == 0 => return Some((&text[..end], &text[end + 1..])),
            ')' | ']' => depth -= 1,
            '(' | '[' => depth += 1,
            '"' | '\'' if !has_strings => {
                end += 1;
                continue;
            }
            _ => {}
        }
        end += piece_length(&text[end..]);
    }
}

/// `[name!=value]`, and what follows it.
fn inequality(text: &str) -> Option<(&str, &str, &str)> {
    let inside = text.strip_prefix('[')?;
    let (name, rest) = inside.split_at(inside.find(['!', '=', '[', ']'])?);
    let (value, after) = enclosed(rest.strip_prefix("!=")?, true)?;
    Some((name, value, after))
}

/// A pseudo-class about text, if its argument is valid, and what follows it.
fn text_test(text: &str) -> Option<(Option<TextTest>, &str)> {
    let text = text.strip_prefix(':')?;
    let (name, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic())?);
    let (is_pattern, is_own) = match name.to_ascii_lowercase().as_str() {
        "contains" => (false, false),
        "containsown" => (false, true),
        "matches" => (true, false),
        "matchesown" => (true, true),
        _ => return None,
    };
    let Some((argument, after)) = enclosed(rest.strip_prefix('(')?, !is_pattern) else {
        return Some((None, ""));
    };
    let wanted = if is_pattern {
        pattern::regex(argument.trim_start()).ok().map(Wanted::Pattern)
    } else {
        let mut parser = Parser::new(argument);
        match parser.next().cloned() {
            Ok(Token::Ident(part) | Token::QuotedString(part)) if parser.is_exhausted() => {
                Some(Wanted::Part(part.to_lowercase()))
            }
            _ => None,
        }
    };
    Some((wanted.map(|wanted| TextTest { is_own, wanted }), after))
}

impl TextTest {
    fn holds(&self, node: NodeRef<'_>) -> bool {
        let text = if self.is_own { node.immediate_text() } else { node.text() };
        match &self.wanted {
            Wanted::Part(part) => text.to_lowercase().contains(part),
            Wanted::Pattern(regex) => regex.is_match(&text),
        }
    }
}

/// An element that answers the tests of text itself, and leaves the rest to the library.
#[derive(Clone)]
struct Candidate<'a> {
    node: NodeRef<'a>,
    matcher: &'a Matcher,
}

impl std::fmt::Debug for Candidate<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.node.id.fmt(out)
    }
}

type Syntax = <NodeRef<'static> as Element>::Impl;
type PseudoClass = <Syntax as SelectorImpl>::NonTSPseudoClass;
type Identifier = <Syntax as SelectorImpl>::Identifier;

macro_rules! delegate {
    (relatives: $($name:ident),*) => {$(
        fn $name(&self) -> Option<Self> {
            Element::$name(&self.node).map(|node| Self { node, ..*self })
        }
    )*};
    ($($name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $($argument: $kind),*) -> $result {
            Element::$name(&self.node, $($argument),*)
        }
    )*};
}

impl Element for Candidate<'_> {
    type Impl = Syntax;

    fn match_non_ts_pseudo_class(
        &self,
        class: &PseudoClass,
        context: &mut MatchingContext<'_, Syntax>,
    ) -> bool {
        let PseudoClass::Contains(place) = class else {
            return self.node.match_non_ts_pseudo_class(class, context);
        };
        let test = place.parse().ok().and_then(|place: usize| self.matcher.tests.get(place));
        test.is_some_and(|test| test.holds(self.node))
    }

    fn is_same_type(&self, other: &Self) -> bool {
        self.node.is_same_type(&other.node)
    }

    delegate!(relatives: parent_element, containing_shadow_host, prev_sibling_element,
        next_sibling_element, first_element_child);

    delegate! {
        opaque() -> OpaqueElement;
        parent_node_is_shadow_root() -> bool;
        is_pseudo_element() -> bool;
        is_html_element_in_html_document() -> bool;
        has_local_name(name: &<Syntax as SelectorImpl>::BorrowedLocalName) -> bool;
        has_namespace(url: &<Syntax as SelectorImpl>::BorrowedNamespaceUrl) -> bool;
        attr_matches(
            namespace: &NamespaceConstraint<&<Syntax as SelectorImpl>::NamespaceUrl>,
            name: &<Syntax as SelectorImpl>::LocalName,
            operation: &AttrSelectorOperation<&<Syntax as SelectorImpl>::AttrValue>
        ) -> bool;
        match_pseudo_element(
            element: &<Syntax as SelectorImpl>::PseudoElement,
            context: &mut MatchingContext<'_, Syntax>
        ) -> bool;
        apply_selector_flags(flags: ElementSelectorFlags) -> ();
        is_link() -> bool;
        is_html_slot_element() -> bool;
        has_id(id: &Identifier, case: CaseSensitivity) -> bool;
        has_class(name: &Identifier, case: CaseSensitivity) -> bool;
        has_custom_state(name: &Identifier) -> bool;
        imported_part(name: &Identifier) -> Option<Identifier>;
        is_part(name: &Identifier) -> bool;
        is_empty() -> bool;
        is_root() -> bool;
        add_element_unique_hashes(filter: &mut BloomFilter) -> bool;
    }
}
