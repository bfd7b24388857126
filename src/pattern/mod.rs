//! Regular expressions and globs in upstream's dialects.

mod engines;
mod glob;
mod regex;
mod simulation;
mod syntax;

use std::cell::RefCell;
use std::fmt;
use std::hash::BuildHasher;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

pub use self::glob::{Glob, match_stars};
pub use self::regex::{Groups, Regex};
use crate::limits::{self, MIB};

/// What the patterns in one cache may weigh together, or a sixteenth of the test's memory if less.
const CACHE_SIZE: usize = 64 * MIB;
/// A cache with this many patterns takes another only when that is asked for a second time.
const MANY_PATTERNS: usize = 1024;
/// More than a full cache could hold.
const MAX_ASKED_ONCE: usize = CACHE_SIZE / ENTRY_SIZE;
/// What a pattern weighs beside its text and its automata.
const ENTRY_SIZE: usize = 512;

thread_local! {
    static REGEXES: RefCell<Cache<Regex>> = RefCell::default();
    static GLOBS: RefCell<Cache<Glob>> = RefCell::default();
    static PATH_GLOBS: RefCell<Cache<Glob>> = RefCell::default();
}

/// Why a pattern was refused, on one line. The caller says which pattern it was.
#[derive(Debug)]
pub struct InvalidPattern(String);

impl From<&str> for InvalidPattern {
    fn from(reason: &str) -> Self {
        Self(reason.to_owned())
    }
}

impl fmt::Display for InvalidPattern {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

/// [`Regex::new`] for a pattern that a script may use many times.
pub fn regex(pattern: &str) -> Result<Rc<Regex>, InvalidPattern> {
    REGEXES.with_borrow_mut(|cache| cache.get(pattern, Regex::new, Regex::size))
}

/// [`Glob::new`] for a pattern that a script may use many times.
pub fn glob(pattern: &str) -> Result<Rc<Glob>, InvalidPattern> {
    GLOBS.with_borrow_mut(|cache| cache.get(pattern, Glob::new, Glob::size))
}

/// [`Glob::for_paths`] for a pattern that a script may use many times.
pub fn path_glob(pattern: &str) -> Result<Rc<Glob>, InvalidPattern> {
    PATH_GLOBS.with_borrow_mut(|cache| cache.get(pattern, Glob::for_paths, Glob::size))
}

struct Cache<T> {
    /// Each with its weight when it was last asked for. It grows with use.
    compiled: HashMap<Box<str>, (Rc<T>, usize)>,
    weight: usize,
    /// The hashes of the patterns that it did not take.
    asked_once: HashSet<u64>,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { compiled: HashMap::default(), weight: 0, asked_once: HashSet::default() }
    }
}

impl<T> Cache<T> {
    fn get(
        &mut self,
        pattern: &str,
        compile: fn(&str) -> Result<T, InvalidPattern>,
        size: fn(&T) -> usize,
    ) -> Result<Rc<T>, InvalidPattern> {
        let weigh = |compiled: &T| ENTRY_SIZE + pattern.len() + size(compiled);
        if let Some((known, weight)) = self.compiled.get_mut(pattern) {
            let (known, earlier) = (Rc::clone(known), *weight);
            *weight = weigh(&known);
            if *weight > earlier {
                self.weight += *weight - earlier;
                self.make_room();
            }
            return Ok(known);
        }
        let compiled = Rc::new(compile(pattern)?);
        if self.compiled.len() >= MANY_PATTERNS && self.is_new(pattern) {
            return Ok(compiled);
        }
        let weight = weigh(&compiled);
        self.make_room();
        self.weight += weight;
        self.compiled.insert(pattern.into(), (Rc::clone(&compiled), weight));
        Ok(compiled)
    }

    fn is_new(&mut self, pattern: &str) -> bool {
        if self.asked_once.len() == MAX_ASKED_ONCE {
            self.asked_once.clear();
        }
        self.asked_once.insert(self.compiled.hasher().hash_one(pattern))
    }

    /// Drops patterns at random. A loop over more than fit would never find one if the oldest went first.
    fn make_room(&mut self) {
        let size = CACHE_SIZE.min(limits::memory_limit() / 16);
        while self.weight > size {
            self.compiled.retain(|_, _| fastrand::u8(..8) > 0);
            self.weight = self.compiled.values().map(|(_, weight)| weight).sum();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_reuses_patterns_and_stays_bounded() {
        assert!(Rc::ptr_eq(&regex("a+").unwrap(), &regex("a+").unwrap()));
        let budget = limits::Budget { timeout: std::time::Duration::MAX, memory: 16 * MIB };
        for number in 0..2000 {
            let compiled = budget.run(|| regex(&format!("^{number}$"))).unwrap();
            assert!(compiled.is_match(&number.to_string()));
        }
        assert!((100..1000).contains(&REGEXES.with_borrow(|cache| cache.compiled.len())));
    }

    #[test]
    fn a_large_cache_takes_a_pattern_at_its_second_use() {
        let count_after_a_pass = || {
            (0..3000).for_each(|number| drop(regex(&format!("^{number}$"))));
            REGEXES.with_borrow(|cache| cache.compiled.len())
        };
        assert_eq!(count_after_a_pass(), MANY_PATTERNS);
        assert_eq!(count_after_a_pass(), 3000);
    }
}
