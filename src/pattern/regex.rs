//! Regular expressions that behave as Go's do.
//!
//! Three engines share the work. A pattern starts on the `PikeVM`, because most meet one short text,
//! and a loop that builds a pattern for each row would take two to four times as long if each were
//! compiled for `meta`. It moves to `meta`, which searches far faster, once it has had some use.
//! Neither can be stopped, so a lazy `DFA` walks a costly search first and watches the deadline.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use regex_automata::hybrid::dfa::{self, DFA};
use regex_automata::nfa::thompson::{self, pikevm::PikeVM};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Input, meta};
use regex_syntax::hir::Hir;

use super::{InvalidPattern, syntax};
use crate::limits::{self, Halt, MIB};
use crate::lock::lock;

const MAX_COMPILED_SIZE: usize = 10 * MIB;
/// Searching this many bytes with the plain automaton takes about as long as the upgrade.
const UPGRADE_AFTER_BYTES: usize = 1024;
/// What starting a search costs, in bytes searched.
const SEARCH_OVERHEAD: usize = 16;
/// One search may take seconds when the automaton has this many states and the text this many bytes.
const COSTLY_STATES: usize = 100;
const COSTLY_STEPS: usize = 20_000_000;

thread_local! {
    // Kept, because the tables of a new one take longer to set up than a small pattern to compile.
    static COMPILER: thompson::Compiler = {
        let mut compiler = thompson::Compiler::new();
        compiler.configure(thompson::Config::new().nfa_size_limit(Some(MAX_COMPILED_SIZE)));
        compiler
    };
}

type Slot = Option<NonMaxUsize>;
type LazyAutomaton = (DFA, Mutex<dfa::Cache>);

#[derive(Debug)]
pub struct Regex {
    tree: Hir,
    is_empty: bool,
    names: Vec<(Box<str>, usize)>,
    plain: PikeVM,
    searched_bytes: AtomicUsize,
    fast: OnceLock<Option<meta::Regex>>,
    stoppable: OnceLock<Option<Box<LazyAutomaton>>>,
}

/// One match. Group 0 is the whole of it.
pub struct Groups<'a> {
    text: &'a str,
    slots: Vec<Slot>,
}

impl<'a> Groups<'a> {
    fn span(&self, group: usize) -> Option<Range<usize>> {
        let [start, end] = self.slots.as_chunks().0.get(group)?;
        Some(start.as_ref()?.get()..end.as_ref()?.get())
    }

    /// Where the whole match is, in bytes.
    pub fn range(&self) -> Range<usize> {
        self.span(0).unwrap_or_default()
    }

    /// Empty for a group that took no part in the match.
    pub fn get(&self, group: usize) -> &'a str {
        self.span(group).map_or("", |span| &self.text[span])
    }

    /// The text of every group, from group 0.
    pub fn iter(&self) -> impl Iterator<Item = &'a str> {
        (0..self.slots.len() / 2).map(|group| self.get(group))
    }
}

impl Regex {
    /// Compiles a pattern in Go's RE2 syntax.
    pub fn new(pattern: &str) -> Result<Self, InvalidPattern> {
        let translation = syntax::translate(pattern)?;
        let regex = Self::from_translated(&translation.pattern)?;
        Ok(Self { names: translation.names, is_empty: pattern.is_empty(), ..regex })
    }

    pub(super) fn from_translated(pattern: &str) -> Result<Self, InvalidPattern> {
        syntax::check_length(pattern)?;
        let tree = regex_syntax::parse(pattern).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => InvalidPattern(error.kind().to_string()),
            regex_syntax::Error::Translate(error) => InvalidPattern(error.kind().to_string()),
            _ => "invalid syntax".into(),
        })?;
        let automaton = COMPILER.with(|compiler| compiler.build_from_hir(&tree).ok());
        let plain = automaton.and_then(|automaton| PikeVM::new_from_nfa(automaton).ok());
        // A search keeps the positions of all groups for each state.
        let search_size = |plain: &PikeVM| {
            let automaton = plain.get_nfa();
            automaton.states().len() * automaton.group_info().slot_len() * size_of::<Slot>()
        };
        let plain = plain.filter(|plain| search_size(plain) <= 4 * MAX_COMPILED_SIZE);
        Ok(Self {
            tree,
            is_empty: false,
            names: Vec::new(),
            plain: plain.ok_or(syntax::TOO_LARGE)?,
            searched_bytes: AtomicUsize::new(0),
            fast: OnceLock::new(),
            stoppable: OnceLock::new(),
        })
    }

    pub fn tree(&self) -> &Hir {
        &self.tree
    }

    pub(super) fn size(&self) -> usize {
        self.plain.get_nfa().memory_usage()
    }

    /// The name and number of each named group. A name may repeat.
    pub fn names(&self) -> &[(Box<str>, usize)] {
        &self.names
    }

    /// For use outside a test; a script's search is [`Self::try_is_match`].
    pub fn is_match(&self, text: &str) -> bool {
        self.search(&Input::new(text).earliest(true), &mut [])
    }

    /// [`Self::is_match`] that stops at the test's deadline.
    pub fn try_is_match(&self, text: &str) -> Result<bool, Halt> {
        Ok(self.narrow(Input::new(text))?.is_some() && self.is_match(text))
    }

    /// The first match.
    pub fn find<'a>(&self, text: &'a str) -> Result<Option<Groups<'a>>, Halt> {
        let mut groups = self.empty_groups(text, true);
        Ok(self.find_from(0, &mut groups)?.then_some(groups))
    }

    /// Visits the matches that do not overlap, until `visit` gives false. It is faster without
    /// `with_groups`, and then only group 0 is filled.
    pub fn each_match<'a, E: From<Halt>>(
        &self,
        text: &'a str,
        with_groups: bool,
        mut visit: impl FnMut(&Groups<'a>) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut groups = self.empty_groups(text, with_groups);
        let (mut start, mut previous_end) = (0, None);
        while start <= text.len() && self.find_from(start, &mut groups)? {
            let found = groups.range();
            // An empty match right after another does not count.
            if previous_end != Some(found.end) && !visit(&groups)? {
                break;
            }
            previous_end = Some(found.end);
            start = found.end;
            if found.is_empty() {
                start += text[start..].chars().next().map_or(1, char::len_utf8);
            }
        }
        Ok(())
    }

    /// Replaces every match with `template`, in which `$1`, `$name`, `${name}` and `$$` expand.
    pub fn replace_all(&self, text: &str, template: &str) -> Result<String, Halt> {
        let (mut out, mut copied) = (String::with_capacity(text.len()), 0);
        self.each_match(text, template.contains('$'), |groups| {
            out.push_str(&text[copied..groups.range().start]);
            copied = groups.range().end;
            self.expand(template, groups, &mut out).map(|()| true)
        })?;
        out.push_str(&text[copied..]);
        Ok(out)
    }

    /// The text between matches, in at most `limit` parts; the last keeps the rest.
    pub fn split<'a>(&self, text: &'a str, limit: usize) -> Result<Vec<&'a str>, Halt> {
        if limit == 0 || text.is_empty() {
            return Ok(if limit == 0 || self.is_empty { Vec::new() } else { vec![text] });
        }
        let (mut parts, mut separator) = (Vec::new(), 0..0);
        self.each_match(text, false, |groups| {
            let has_room = parts.len() + 1 < limit;
            // An empty match at either end separates nothing.
            if has_room && groups.range().end > 0 {
                parts.push(&text[separator.end..groups.range().start]);
                separator = groups.range();
            }
            Ok::<_, Halt>(has_room)
        })?;
        if separator.start < text.len() {
            parts.push(&text[separator.end..]);
        }
        Ok(parts)
    }

    fn expand(
        &self,
        mut template: &str,
        groups: &Groups<'_>,
        out: &mut String,
    ) -> Result<(), Halt> {
        while let Some((before, after)) = template.split_once('$') {
            let (piece, rest) = match group_reference(after) {
                Some((name, rest)) => (self.group_text(name, groups), rest),
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            limits::reserve(piece.len())?;
            out.extend([before, piece]);
            template = rest;
        }
        out.push_str(template);
        Ok(())
    }

    fn group_text<'a>(&self, name: &str, groups: &Groups<'a>) -> &'a str {
        let number = name.parse().ok().filter(|_| name == "0" || !name.starts_with('0'));
        let named = || {
            let mut numbers = self.names.iter().filter(|(known, _)| **known == *name);
            numbers.find(|(_, number)| groups.span(*number).is_some()).map(|(_, number)| *number)
        };
        number.or_else(named).map_or("", |number| groups.get(number))
    }

    fn empty_groups<'a>(&self, text: &'a str, with_groups: bool) -> Groups<'a> {
        let count = if with_groups { self.plain.get_nfa().group_info().slot_len() } else { 2 };
        Groups { text, slots: vec![None; count] }
    }

    fn find_from(&self, start: usize, groups: &mut Groups<'_>) -> Result<bool, Halt> {
        groups.slots.fill(None);
        let input = self.narrow(Input::new(groups.text).range(start..))?;
        let found = input.is_some_and(|input| self.search(&input, &mut groups.slots));
        // Callers copy the groups, and nested ones hold the same text many times over.
        if found && groups.slots.len() > 2 {
            limits::reserve(groups.iter().map(str::len).sum())?;
        }
        Ok(found)
    }

    fn search(&self, input: &Input<'_>, slots: &mut [Slot]) -> bool {
        let fast = self.fast.get().or_else(|| {
            let cost = input.get_span().len() + SEARCH_OVERHEAD;
            let searched = self.searched_bytes.fetch_add(cost, Ordering::Relaxed) + cost;
            let upgrade = || meta::Builder::new().build_from_hir(&self.tree).ok();
            (searched > UPGRADE_AFTER_BYTES).then(|| self.fast.get_or_init(upgrade))
        });
        match fast {
            Some(Some(fast)) => fast.search_slots(input, slots).is_some(),
            _ => self.plain.search_slots(&mut self.plain.create_cache(), input, slots).is_some(),
        }
    }

    /// A search cannot be stopped, so a costly one is first walked byte by byte, with an eye on the
    /// deadline. That finds where the first match ends, or that there is none.
    fn narrow<'a>(&self, input: Input<'a>) -> Result<Option<Input<'a>>, Halt> {
        limits::check()?;
        let (automaton, span) = (self.plain.get_nfa(), input.get_span());
        let states = automaton.states().len();
        if states < COSTLY_STATES || states.saturating_mul(span.len()) < COSTLY_STEPS {
            return Ok(Some(input));
        }
        let stoppable = self.stoppable.get_or_init(|| {
            let config = DFA::config().skip_cache_capacity_check(true);
            let dfa = DFA::builder().configure(config).build_from_nfa(automaton.clone()).ok()?;
            let cache = Mutex::new(dfa.create_cache());
            Some(Box::new((dfa, cache)))
        });
        let Some((dfa, cache)) = stoppable.as_deref() else { return Ok(Some(input)) };
        let cache = &mut *lock(cache);
        let Ok(mut state) = dfa.start_state_forward(cache, &input) else { return Ok(Some(input)) };
        let mut end = None;
        for position in span.start..=span.end {
            limits::check()?;
            let next = match input.haystack().get(position) {
                Some(&byte) => dfa.next_state(cache, state, byte),
                None => dfa.next_eoi_state(cache, state),
            };
            let Ok(next) = next else { return Ok(Some(input)) };
            state = next;
            // A match shows one byte late.
            if state.is_match() {
                end = Some(position);
            } else if state.is_dead() {
                break;
            }
        }
        // An empty match inside a character is no match, and says nothing about later ones.
        let end = end.map(|end| if input.is_char_boundary(end) { end } else { span.end });
        Ok(end.map(|end| input.range(span.start..end)))
    }
}

/// The name in the `name` or `{name}` that follows a `$`, and the text after it.
fn group_reference(text: &str) -> Option<(&str, &str)> {
    let braced = text.strip_prefix('{');
    let start = braced.unwrap_or(text);
    let after = start.trim_start_matches(|next: char| next.is_alphanumeric() || next == '_');
    let name = &start[..start.len() - after.len()];
    let rest = if braced.is_some() { after.strip_prefix('}')? } else { after };
    (!name.is_empty()).then_some((name, rest))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn random_text(random: &mut fastrand::Rng, pieces: &[&str], most: usize) -> String {
        (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
    }

    #[test]
    fn any_pattern_compiles_or_gives_one_line_and_both_engines_agree() {
        let pieces: Vec<_> =
            r"a b é . * + ? | ( ) (?: (?i) (?P<n> [ [^ ] - { } {2} {1,} \ \b \B \w \D
            \Q \E \pL \x4 1 ^ $ && [:alpha:]"
                .split_whitespace()
                .collect();
        let (mut random, mut compiled) = (fastrand::Rng::with_seed(11), 0);
        for _ in 0..1500 {
            let pattern = random_text(&mut random, &pieces, 6);
            let text = random_text(&mut random, &["a", "b", "A", "é", "1", " ", "{"], 8);
            match Regex::new(&pattern) {
                Err(reason) => assert_eq!(reason.to_string().lines().count(), 1, "{pattern}"),
                Ok(regex) => {
                    let answers = || (regex.is_match(&text), regex.replace_all(&text, "<$0|$1>"));
                    let plain = answers();
                    regex.searched_bytes.store(UPGRADE_AFTER_BYTES, Ordering::Relaxed);
                    assert_eq!(plain, answers(), "{pattern} on {text}");
                    compiled += 1;
                }
            }
        }
        assert!(compiled > 300);
    }

    #[test]
    fn quoted_text_matches_itself_alone() {
        let mut random = fastrand::Rng::with_seed(12);
        for _ in 0..300 {
            let text: String = (0..random.usize(..8)).map(|_| random.char(' '..='~')).collect();
            let escape = |next: char| match next.is_alphanumeric() {
                true => next.to_string(),
                false => format!("\\{next}"),
            };
            let escaped: String = text.chars().map(escape).collect();
            for pattern in [format!(r"^\Q{text}\E$"), format!("^{escaped}$")] {
                let regex = Regex::new(&pattern).unwrap();
                assert!(regex.is_match(&text) && !regex.is_match(&format!("{text}x")), "{pattern}");
            }
        }
    }

    #[test]
    fn a_costly_search_finds_the_same_matches() {
        let regex = Regex::new(r"\b(a{2,400})(b?)").unwrap();
        let text = format!("{0}aaab{0}caa aa", " ".repeat(40_000));
        let replaced = regex.replace_all(&text, "<$2$1>").unwrap();
        assert!(regex.stoppable.get().is_some());
        assert_eq!(replaced.split_whitespace().collect::<Vec<_>>(), ["<baaa>", "caa", "<aa>"]);
        assert_eq!(regex.try_is_match(&" ".repeat(80_000)), Ok(false));
    }

    #[test]
    fn a_costly_search_stops_at_the_deadline() {
        let mut random = fastrand::Rng::with_seed(13);
        let text: String = (0..2_000_000).map(|_| random.char('a'..='b')).collect();
        let regex = Regex::new("a[ab]{1000}[^ab]").unwrap();
        let budget = limits::Budget { timeout: Duration::from_millis(50), memory: usize::MAX };
        assert_eq!(budget.run(|| regex.try_is_match(&text)), Err(Halt::Timeout(budget.timeout)));
    }
}
