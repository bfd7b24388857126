//! Regular expressions and globs in upstream's dialects.

mod glob;
mod regex;
mod syntax;

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use foldhash::HashMap;

pub use self::glob::Glob;
pub use self::regex::{Groups, Regex};
use crate::limits::MIB;

/// What the patterns in one cache may weigh together.
const CACHE_SIZE: usize = 16 * MIB;
/// The least that one weighs, which allows for the tables that it builds when it is used much.
const SMALLEST_WEIGHT: usize = CACHE_SIZE / 128;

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
    compiled: HashMap<Box<str>, Rc<T>>,
    weight: usize,
}

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self { compiled: HashMap::default(), weight: 0 }
    }
}

impl<T> Cache<T> {
    fn get(
        &mut self,
        pattern: &str,
        compile: fn(&str) -> Result<T, InvalidPattern>,
        size: fn(&T) -> usize,
    ) -> Result<Rc<T>, InvalidPattern> {
        if let Some(known) = self.compiled.get(pattern) {
            return Ok(Rc::clone(known));
        }
        let compiled = Rc::new(compile(pattern)?);
        let weight = (pattern.len() + size(&compiled)).max(SMALLEST_WEIGHT);
        if self.weight + weight > CACHE_SIZE {
            *self = Self::default();
        }
        self.weight += weight;
        self.compiled.insert(pattern.into(), Rc::clone(&compiled));
        Ok(compiled)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_reuses_patterns_and_stays_bounded() {
        assert!(Rc::ptr_eq(&regex("a+").unwrap(), &regex("a+").unwrap()));
        for number in 0..1000 {
            assert!(regex(&format!("^{number}$")).unwrap().is_match(&number.to_string()));
        }
        assert!(REGEXES.with_borrow(|cache| cache.compiled.len()) <= CACHE_SIZE / SMALLEST_WEIGHT);
    }
}
