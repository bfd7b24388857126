//! CSS selectors over a parsed tree, with the extensions that upstream's static driver has.
//!
//! Those do not follow the grammar of CSS, so each is first rewritten to something that does.
//! The ones about text all become `:contains(N)`, where N is the place of a test that is run here.

use std::cell::Cell;
use std::fmt;
use std::rc::Rc;

use cssparser::{CowRcStr, ParseError, Parser, ToCss, Token};
use dom_query::NodeRef;
use selectors::attr::{AttrSelectorOperation, CaseSensitivity, NamespaceConstraint};
use selectors::bloom::BloomFilter;
use selectors::context::{MatchingContext, MatchingForInvalidation, SelectorCaches};
use selectors::matching::{self, ElementSelectorFlags, MatchingMode, NeedsSelectorFlags};
use selectors::parser::{NonTSPseudoClass, ParseRelative, SelectorParseErrorKind};
use selectors::{Element, OpaqueElement, SelectorImpl, SelectorList};

use super::pseudo::{State, States};
use super::{Parsed, xml};
use crate::fql::{Error, Result};
use crate::pattern::{self, Regex};

pub struct Matcher {
    selectors: SelectorList<Syntax>,
    tests: Vec<TextTest>,
    may_use_scope: bool,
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
                (format!(":contains({})", tests.len() - 1), after)
            } else if let Some((name, value, after)) = inequality(rest) {
                (format!(":not([{name}={value}])"), after)
            } else {
                let (piece, after) = rest.split_at(piece_length(rest));
                (piece.into(), after)
            };
            standard.push_str(&piece);
            rest = after;
        }
        let selectors =
            SelectorList::parse(&Syntax, &mut Parser::new(&standard), ParseRelative::No);
        let may_use_scope = css.to_ascii_lowercase().contains(":scope");
        Some(Self { selectors: selectors.ok()?, tests, may_use_scope })
    }
}

/// One selector tried on many nodes, while the tree does not change. What it learns on the way
/// keeps the likes of `:nth-child` and `:checked` linear.
pub struct Search<'a> {
    facts: Facts<'a>,
    caches: SelectorCaches,
    scope: Option<OpaqueElement>,
}

struct Facts<'a> {
    matcher: &'a Matcher,
    states: States<'a>,
    /// XML keeps the letter case of its names, which a selector need not follow.
    is_xml: bool,
    /// The library takes only yes or no for an answer.
    error: Cell<Option<Error>>,
}

impl<'a> Search<'a> {
    pub fn new(matcher: &'a Matcher, page: &'a Parsed) -> Self {
        let is_xml = xml::is_in_xml(page.document.root());
        let facts = Facts { matcher, states: States::new(page), is_xml, error: Cell::new(None) };
        Self { facts, caches: SelectorCaches::default(), scope: None }
    }

    /// Sets what `:scope` means. For a document, that is its root element.
    pub fn start_at(&mut self, root: NodeRef<'_>) {
        if self.facts.matcher.may_use_scope {
            self.scope = root.is_element().then(|| root.opaque());
            self.caches = SelectorCaches::default();
        }
    }

    pub fn matches(&mut self, node: NodeRef<'_>) -> Result<bool> {
        if !node.is_element() {
            return Ok(false);
        }
        let mut context = MatchingContext::new(
            MatchingMode::Normal,
            None,
            &mut self.caches,
            matching::QuirksMode::NoQuirks,
            NeedsSelectorFlags::No,
            MatchingForInvalidation::No,
        );
        context.scope_element = self.scope;
        let (selectors, candidate) =
            (&self.facts.matcher.selectors, Candidate { node, facts: &self.facts });
        let matches = matching::matches_selector_list(selectors, &candidate, &mut context);
        self.facts.error.take().map_or(Ok(matches), Err)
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

/// The selectors that are understood: the tree library's names and values, with our pseudo-classes.
#[derive(Clone, Debug)]
struct Syntax;

type Library = <NodeRef<'static> as Element>::Impl;
type Identifier = <Syntax as SelectorImpl>::Identifier;

impl SelectorImpl for Syntax {
    type ExtraMatchingData<'a> = ();
    type AttrValue = <Library as SelectorImpl>::AttrValue;
    type Identifier = <Library as SelectorImpl>::Identifier;
    type LocalName = <Library as SelectorImpl>::LocalName;
    type NamespaceUrl = <Library as SelectorImpl>::NamespaceUrl;
    type NamespacePrefix = <Library as SelectorImpl>::NamespacePrefix;
    type BorrowedNamespaceUrl = <Library as SelectorImpl>::BorrowedNamespaceUrl;
    type BorrowedLocalName = <Library as SelectorImpl>::BorrowedLocalName;
    type NonTSPseudoClass = PseudoClass;
    type PseudoElement = <Library as SelectorImpl>::PseudoElement;
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum PseudoClass {
    State(State),
    /// By its place in [`Matcher::tests`].
    Text(usize),
}

impl NonTSPseudoClass for PseudoClass {
    fn is_active_or_hover(&self) -> bool {
        false
    }

    fn is_user_action_state(&self) -> bool {
        false
    }
}

/// The library wants it, but no parsed selector is ever written out.
impl ToCss for PseudoClass {
    fn to_css<W: fmt::Write>(&self, _: &mut W) -> fmt::Result {
        Ok(())
    }
}

type ParsedClass = std::result::Result<PseudoClass, ParseError<SelectorParseErrorKind>>;

fn unsupported() -> ParseError<SelectorParseErrorKind> {
    ParseError::custom(SelectorParseErrorKind::UnsupportedPseudoClassOrElement)
}

impl<'i> selectors::Parser<'i> for Syntax {
    type Impl = Self;
    type Error = SelectorParseErrorKind;

    fn parse_is_and_where(&self) -> bool {
        true
    }

    fn parse_has(&self) -> bool {
        true
    }

    fn parse_nth_child_of(&self) -> bool {
        true
    }

    fn parse_non_ts_pseudo_class(&self, name: CowRcStr<'i>) -> ParsedClass {
        State::named(&name.to_ascii_lowercase()).map(PseudoClass::State).ok_or_else(unsupported)
    }

    fn parse_non_ts_functional_pseudo_class(
        &self,
        name: CowRcStr<'i>,
        parser: &mut Parser<'i>,
        _after_part: bool,
    ) -> ParsedClass {
        let state = match name.to_ascii_lowercase().as_str() {
            "contains" => return Ok(PseudoClass::Text(parser.expect_integer()? as usize)),
            "lang" => State::Language(parser.parse_comma_separated(|parser| {
                Ok::<_, ParseError<Self::Error>>(
                    parser.expect_ident_or_string()?.to_ascii_lowercase(),
                )
            })?),
            "dir" => match parser.expect_ident()?.to_ascii_lowercase().as_str() {
                "ltr" => State::RightToLeft(false),
                "rtl" => State::RightToLeft(true),
                _ => State::Never,
            },
            "state" => parser.expect_ident().map(|_| State::Never)?,
            _ => return Err(unsupported()),
        };
        Ok(PseudoClass::State(state))
    }
}

/// An element that answers the pseudo-classes itself, and leaves the rest to the tree library.
#[derive(Clone)]
struct Candidate<'a, 'b> {
    node: NodeRef<'a>,
    facts: &'a Facts<'b>,
}

impl fmt::Debug for Candidate<'_, '_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.node.id.fmt(out)
    }
}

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

impl Element for Candidate<'_, '_> {
    type Impl = Syntax;

    fn match_non_ts_pseudo_class(
        &self,
        class: &PseudoClass,
        _: &mut MatchingContext<'_, Syntax>,
    ) -> bool {
        let Facts { matcher, states, error, .. } = self.facts;
        match class {
            PseudoClass::Text(place) => {
                matcher.tests.get(*place).is_some_and(|test| test.holds(self.node))
            }
            PseudoClass::State(state) => states.holds(state, self.node).unwrap_or_else(|cause| {
                error.set(Some(cause));
                false
            }),
        }
    }

    fn match_pseudo_element(
        &self,
        _: &<Syntax as SelectorImpl>::PseudoElement,
        _: &mut MatchingContext<'_, Syntax>,
    ) -> bool {
        false
    }

    fn has_local_name(&self, name: &<Syntax as SelectorImpl>::BorrowedLocalName) -> bool {
        if !self.facts.is_xml {
            return self.node.has_local_name(name);
        }
        self.node.qual_name_ref().is_some_and(|own| (*own.local).eq_ignore_ascii_case(name))
    }

    fn attr_matches(
        &self,
        namespace: &NamespaceConstraint<&<Syntax as SelectorImpl>::NamespaceUrl>,
        name: &<Syntax as SelectorImpl>::LocalName,
        operation: &AttrSelectorOperation<&<Syntax as SelectorImpl>::AttrValue>,
    ) -> bool {
        if !self.facts.is_xml {
            return self.node.attr_matches(namespace, name, operation);
        }
        self.node.element_ref().is_some_and(|element| {
            element.attrs.iter().any(|pair| {
                (*pair.name.local).eq_ignore_ascii_case(name) && operation.eval_str(&pair.value)
            })
        })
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
        has_namespace(url: &<Syntax as SelectorImpl>::BorrowedNamespaceUrl) -> bool;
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
