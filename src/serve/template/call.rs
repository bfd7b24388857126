//! How a template function is declared, and how it reads its arguments.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use gotmpl::{TemplateError, ToValue, Value};

use crate::error::{Error, Result};

pub type Outcome<T = Value> = Result<T>;
pub type Dictionary = BTreeMap<Arc<str>, Value>;

/// A name, how many arguments it takes, and the code.
pub struct Function(pub &'static str, pub RangeInclusive<usize>, pub fn(Arguments<'_>) -> Outcome);

pub const MANY: usize = usize::MAX;

pub fn adapt(
    Function(name, arity, code): &'static Function,
) -> impl Fn(&[Value]) -> gotmpl::Result<Value> + Send + Sync {
    move |arguments| {
        if !arity.contains(&arguments.len()) {
            let expected = arguments.len().clamp(*arity.start(), *arity.end());
            let name = (*name).to_owned();
            return Err(TemplateError::ArgCount { name, expected, got: arguments.len() });
        }
        let outcome = super::within_budget().and_then(|()| code(Arguments(arguments)));
        outcome.map_err(|cause| TemplateError::Exec(format!("{name}: {cause}")))
    }
}

pub fn give(value: impl ToValue) -> Outcome {
    Ok(value.to_value())
}

/// A missing value reads as an empty one of any type, so that a condition on it is just false.
#[derive(Clone, Copy)]
pub struct Arguments<'a>(pub &'a [Value]);

impl<'a> Arguments<'a> {
    pub fn text(self, index: usize) -> Outcome<Cow<'a, str>> {
        match &self.0[index] {
            Value::List(_) => {
                Err(Error::usage("expected a string, not a list; `first` gives one item"))
            }
            Value::Map(_) => Err(Error::usage("expected a string, not a map")),
            value => Ok(display(value)),
        }
    }

    pub fn integer(self, index: usize) -> i64 {
        integer(&self.0[index])
    }

    /// A size or position, where a negative number counts as zero.
    pub fn count(self, index: usize) -> usize {
        usize::try_from(self.integer(index)).unwrap_or(0)
    }

    pub fn float(self, index: usize) -> f64 {
        float(&self.0[index])
    }

    pub fn list(self, index: usize) -> Outcome<&'a [Value]> {
        match &self.0[index] {
            Value::List(items) => Ok(items),
            Value::Nil => Ok(&[]),
            other => Err(Error::usage(format!("expected a list, not a {}", other.type_name()))),
        }
    }

    pub fn dictionary(self, index: usize) -> Outcome<&'a Dictionary> {
        static EMPTY: Dictionary = Dictionary::new();
        match &self.0[index] {
            Value::Map(entries) => Ok(entries),
            Value::Nil => Ok(&EMPTY),
            other => Err(Error::usage(format!("expected a map, not a {}", other.type_name()))),
        }
    }

    /// The arguments that are not missing, as text.
    pub fn texts(self) -> impl Iterator<Item = Cow<'a, str>> {
        self.0.iter().filter(|value| !matches!(value, Value::Nil)).map(display)
    }
}

pub fn display(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => Cow::Borrowed(text),
        Value::Nil => Cow::Borrowed(""),
        other => Cow::Owned(other.to_string()),
    }
}

/// As in Sprig, what is no number counts as zero.
pub fn integer(value: &Value) -> i64 {
    match value {
        Value::String(text) => text.parse().unwrap_or_else(|_| float(value) as i64),
        Value::Bool(flag) => i64::from(*flag),
        other => other.as_int().unwrap_or(0),
    }
}

pub fn float(value: &Value) -> f64 {
    match value {
        Value::String(text) => text.parse().unwrap_or(0.0),
        Value::Bool(flag) => f64::from(*flag),
        other => other.as_float().unwrap_or(0.0),
    }
}
