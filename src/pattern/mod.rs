//! Regular expressions and globs in upstream's dialects.

use std::rc::Rc;

pub use regex::Regex;

/// Compiles a pattern in Go's RE2 syntax. The error is the reason, on one line.
pub fn regex(pattern: &str) -> Result<Rc<Regex>, String> {
    Regex::new(pattern).map(Rc::new).map_err(|error| error.to_string())
}

/// A whole-string glob: `* ? [a-c] [!d] {a,b}`, where `*` crosses `/`.
pub struct Glob(glob::Pattern);

impl Glob {
    pub fn new(pattern: &str) -> Result<Self, String> {
        glob::Pattern::new(pattern).map(Self).map_err(|error| error.to_string())
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.matches(text)
    }
}

/// [`Glob::new`] for a pattern that a script may use many times.
pub fn glob(pattern: &str) -> Result<Rc<Glob>, String> {
    Glob::new(pattern).map(Rc::new)
}
