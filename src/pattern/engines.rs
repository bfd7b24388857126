//! Chooses how to search, so that a search is quick to start, fast, and can be stopped.
//!
//! | Search | Engine | What needs it |
//! |---|---|---|
//! | The first few, and the last resort | `simulation` | The deadline: only it can be stopped. It needs no building either (`functions/patterns`) |
//! | Later ones | `meta` | The benchmark `data/regex`, which takes three times as long without it |
//! | One that could take long | Lazy DFAs, which give up in time | `functions/long-search`, which takes four times as long without them |

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use regex_automata::hybrid::{self, dfa::DFA};
use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Anchored, Input, MatchKind, meta};
use regex_syntax::hir::Hir;

use super::simulation::{self, Slot};
use crate::limits::{self, Halt, MIB};
use crate::lock::lock;

const MAX_COMPILED_SIZE: usize = 10 * MIB;
/// Simulating this many bytes takes about as long as building `meta` for a small pattern.
/// For a large one, it is about as many as its automaton has.
const UPGRADE_AFTER_BYTES: usize = 1024;
/// What starting a search costs, in bytes searched.
const SEARCH_OVERHEAD: usize = 16;
/// About a fifth of a second, if every state is live at every byte.
const COSTLY_STEPS: usize = 20_000_000;
/// What is allowed for the tables that a lazy DFA fills as it searches.
const TABLES_SIZE: usize = 32 * 1024;

thread_local! {
    // Kept, because the tables of a new one take longer to set up than a small pattern to compile.
    static COMPILER: thompson::Compiler = {
        let mut compiler = thompson::Compiler::new();
        compiler.configure(thompson::Config::new().nfa_size_limit(Some(MAX_COMPILED_SIZE)));
        compiler
    };
}

type LazyAutomata = (hybrid::regex::Regex, Mutex<hybrid::regex::Cache>);

#[derive(Debug)]
pub struct Engines {
    pub tree: Hir,
    automaton: NFA,
    searched_bytes: AtomicUsize,
    /// With its size.
    fast: OnceLock<Option<(meta::Regex, usize)>>,
    lazy: OnceLock<Option<Box<LazyAutomata>>>,
}

impl Engines {
    /// `None` if the pattern is too large.
    pub fn new(tree: Hir) -> Option<Self> {
        let automaton = COMPILER.with(|compiler| compiler.build_from_hir(&tree).ok())?;
        // A search keeps the positions of all groups for each state.
        let slots = automaton.states().len() * automaton.group_info().slot_len();
        if slots * size_of::<Slot>() > 4 * MAX_COMPILED_SIZE {
            return None;
        }
        Some(Self {
            tree,
            automaton,
            searched_bytes: AtomicUsize::new(0),
            fast: OnceLock::new(),
            lazy: OnceLock::new(),
        })
    }

    /// Two for each group, group 0 included.
    pub fn slot_count(&self) -> usize {
        self.automaton.group_info().slot_len()
    }

    /// Roughly the bytes that it holds by now.
    pub fn size(&self) -> usize {
        let automaton = self.automaton.memory_usage();
        let fast = self.fast.get().and_then(Option::as_ref).map_or(0, |(_, size)| *size);
        let lazy = self.lazy.get().map_or(0, |_| 2 * automaton + TABLES_SIZE);
        2 * automaton + fast + lazy
    }

    /// A search that goes on whatever the limits say.
    pub fn is_match(&self, text: &str) -> bool {
        self.search_directly(&Input::new(text), &mut []) == Ok(true)
    }

    /// Fills `slots` for the first match. With none, it only tells whether there is one.
    pub fn search(&self, input: &Input<'_>, slots: &mut [Slot]) -> Result<bool, Halt> {
        limits::check()?;
        if !self.is_costly(input.get_span().len(), slots) {
            return self.search_directly(input, slots);
        }
        self.search_with_care(input, slots)
    }

    /// Whether a search of `length` bytes could take long, at worst.
    pub fn is_costly(&self, length: usize, slots: &[Slot]) -> bool {
        let steps_a_byte = self.automaton.states().len() * (1 + slots.len() / 8);
        steps_a_byte.saturating_mul(length) >= COSTLY_STEPS
    }

    fn search_directly(&self, input: &Input<'_>, slots: &mut [Slot]) -> Result<bool, Halt> {
        let fast = self.fast.get().or_else(|| {
            let cost = input.get_span().len() + SEARCH_OVERHEAD;
            let searched = self.searched_bytes.fetch_add(cost, Ordering::Relaxed) + cost;
            let is_due = searched > UPGRADE_AFTER_BYTES.max(self.automaton.memory_usage());
            is_due.then(|| self.fast.get_or_init(|| self.build_fast()))
        });
        match fast {
            Some(Some((fast, _))) => {
                Ok(fast.search_slots(&input.clone().earliest(slots.is_empty()), slots).is_some())
            }
            _ => simulation::search(&self.automaton, input, slots, || Ok(())),
        }
    }

    fn build_fast(&self) -> Option<(meta::Regex, usize)> {
        let fast = meta::Builder::new().build_from_hir(&self.tree).ok()?;
        let size = fast.memory_usage() + self.automaton.memory_usage() + TABLES_SIZE;
        Some((fast, size))
    }

    /// The lazy DFAs find where the match is, and only that part is searched for the groups.
    fn search_with_care(&self, input: &Input<'_>, slots: &mut [Slot]) -> Result<bool, Halt> {
        let simulate =
            |input, slots| simulation::search(&self.automaton, input, slots, limits::check);
        let Some((lazy, cache)) = self.lazy.get_or_init(|| self.build_lazy()).as_deref() else {
            return simulate(input, slots);
        };
        let outcome = lazy.try_search(&mut lock(cache), input);
        let found = match outcome {
            Ok(Some(found)) => found,
            Ok(None) => return Ok(false),
            Err(_) => return simulate(input, slots),
        };
        let narrowed = input.clone().range(found.range()).anchored(Anchored::Yes);
        match slots {
            [] => {}
            [start, end] => {
                *start = NonMaxUsize::new(found.start());
                *end = NonMaxUsize::new(found.end());
            }
            _ if self.is_costly(found.len(), slots) => return simulate(&narrowed, slots),
            _ => return self.search_directly(&narrowed, slots),
        }
        Ok(true)
    }

    /// They give up where making their states would take longer than reading the text.
    fn build_lazy(&self) -> Option<Box<LazyAutomata>> {
        let config = DFA::config()
            .skip_cache_capacity_check(true)
            .minimum_cache_clear_count(Some(0))
            .minimum_bytes_per_state(Some(self.automaton.states().len()));
        let build =
            |config, automaton| DFA::builder().configure(config).build_from_nfa(automaton).ok();
        let prefilter = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &self.tree);
        let prefilter = prefilter.filter(Prefilter::is_fast);
        let forward = build(config.clone().prefilter(prefilter), self.automaton.clone())?;
        let reversed = thompson::Config::new()
            .reverse(true)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MAX_COMPILED_SIZE));
        let reversed =
            thompson::Compiler::new().configure(reversed).build_from_hir(&self.tree).ok()?;
        let reverse = build(config.match_kind(MatchKind::All), reversed)?;
        let lazy = hybrid::regex::Builder::new().build_from_dfas(forward, reverse);
        let cache = Mutex::new(lazy.create_cache());
        Some(Box::new((lazy, cache)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pattern::syntax;

    #[test]
    fn any_pattern_compiles_or_gives_one_line_and_all_engines_agree() {
        let pieces = r"a b é . * + ? *? | ( ) (a|) (.) (?: (?i) (?m) (?P<n> [ [^ ] - { } {2} {1,} \ \b \B
            \w \D \Q \E \pL \x4 1 ^ $ && [:alpha:]";
        let pieces = Vec::from_iter(pieces.split_whitespace());
        let (mut random, mut compiled) = (fastrand::Rng::with_seed(11), 0);
        for _ in 0..2000 {
            let mut random_text = |pieces: &[&str], most: usize| -> String {
                (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
            };
            let pattern = random_text(&pieces, 6);
            let text = random_text(&["a", "b", "A", "é", "1", " ", "{", "\n"], 8);
            if let Err(reason) = crate::pattern::Regex::new(&pattern) {
                assert_eq!(reason.to_string().lines().count(), 1, "{pattern}");
                continue;
            }
            let translated = syntax::translate(&pattern).unwrap().pattern;
            let engines = Engines::new(regex_syntax::parse(&translated).unwrap()).unwrap();
            let (fast, _) = engines.build_fast().unwrap();
            for (start, _) in text.char_indices().chain([(text.len(), ' ')]) {
                let input = Input::new(&text).range(start..);
                for count in [0, 2, engines.slot_count()] {
                    let answer = |search: &dyn Fn(&mut [Slot]) -> bool| {
                        let mut slots = vec![None; count];
                        search(&mut slots).then_some(slots)
                    };
                    let expected = answer(&|slots| fast.search_slots(&input, slots).is_some());
                    let simulated = answer(&|slots| {
                        simulation::search(&engines.automaton, &input, slots, || Ok(())).unwrap()
                    });
                    let careful = answer(&|slots| engines.search_with_care(&input, slots).unwrap());
                    assert_eq!([&simulated, &careful], [&expected; 2], "{pattern} on {text:?}");
                }
            }
            compiled += 1;
        }
        assert!(compiled > 300);
    }
}
