//! The keys of options objects, declared as data. [`Options`](super::Options) reads a declaration
//! when a script runs, and `lab check` reads the same one for an object that is written out.

use std::fmt::Display;

use super::{Error, ErrorKind};
use crate::text;

/// The keys that one kind of options object takes. They match in any letter case.
pub struct Keys {
    names: &'static [&'static str],
    nested: &'static [(&'static str, &'static Keys)],
    included: &'static [&'static Keys],
    pub(super) may_be_by_name: bool,
    pub(super) other_argument_key: Option<&'static str>,
}

impl Keys {
    pub const NONE: Self = Self::new(&[]);

    pub const fn new(names: &'static [&'static str]) -> Self {
        Self { names, nested: &[], included: &[], may_be_by_name: false, other_argument_key: None }
    }

    /// Adds keys whose value is an options object too, or an array of them.
    pub const fn nesting(mut self, nested: &'static [(&'static str, &'static Keys)]) -> Self {
        self.nested = nested;
        self
    }

    /// Adds all the keys of other declarations.
    pub const fn including(mut self, included: &'static [&'static Keys]) -> Self {
        self.included = included;
        self
    }

    /// Says that an object which holds only such objects, under any names, may stand for a list of them.
    pub const fn or_by_name(mut self) -> Self {
        self.may_be_by_name = true;
        self
    }

    /// Says that an object with this key is another kind of argument, which can come at the same position.
    pub const fn unless_it_has(mut self, key: &'static str) -> Self {
        self.other_argument_key = Some(key);
        self
    }

    pub fn names(&self) -> Vec<&'static str> {
        let mut names = self.names.to_vec();
        names.extend(self.nested.iter().map(|(name, _)| name));
        names.extend(self.included.iter().flat_map(|keys| keys.names()));
        names
    }

    pub fn has(&self, key: &str) -> bool {
        self.names.iter().any(|name| name.eq_ignore_ascii_case(key))
            || self.nested(key).is_some()
            || self.included.iter().any(|keys| keys.has(key))
    }

    /// The keys of the options under `key`.
    pub(super) fn nested(&self, key: &str) -> Option<&'static Self> {
        match self.nested.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
            Some((_, keys)) => Some(keys),
            None => self.included.iter().find_map(|keys| keys.nested(key)),
        }
    }

    /// The error for a key that is not among these. `owner` is what the options belong to. It is a
    /// slip like a misspelt function, so `?` does not hide it.
    #[cold]
    pub(super) fn unknown(&self, key: &str, owner: impl Display) -> Error {
        let names = self.names();
        let shown = text::abbreviate(key, 80);
        let error = Error::invalid_argument(format_args!(
            "unknown field `{shown}` in the options of {owner}"
        ))
        .with_kind(ErrorKind::Compile);
        if names.is_empty() {
            return error.note("it takes none");
        }
        error
            .suggest(text::nearest(key, names.iter().copied()))
            .note(format!("it takes: {}", names.join(", ")))
    }
}

/// A place where a statement hands an options object to a host value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Clause {
    QueryWith,
    QueryOptions,
    DispatchWith,
    DispatchOptions,
    EventOptions,
}

impl Clause {
    /// How errors name it. `name` is the query's dialect or the event's name, and may be empty.
    pub fn owner(self, name: &str) -> String {
        let (statement, keyword) = match self {
            Self::QueryWith => ("QUERY", "WITH"),
            Self::QueryOptions => ("QUERY", "OPTIONS"),
            Self::DispatchWith => ("DISPATCH", "WITH"),
            Self::DispatchOptions => ("DISPATCH", "OPTIONS"),
            Self::EventOptions => ("WAITFOR EVENT", "OPTIONS"),
        };
        match name {
            "" => format!("{statement} ... {keyword}"),
            _ => format!("{statement} `{name}` ... {keyword}"),
        }
    }
}

/// The keys that one kind of host value takes in a clause.
pub struct ClauseKeys {
    pub clause: Clause,
    /// The dialects or events that they are for; `""` is a query with no `USING`. An empty list is all.
    pub names: &'static [&'static str],
    pub keys: &'static Keys,
}

impl ClauseKeys {
    pub const fn new(clause: Clause, names: &'static [&'static str], keys: &'static Keys) -> Self {
        Self { clause, names, keys }
    }

    pub fn is_for(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.contains(&name)
    }
}
