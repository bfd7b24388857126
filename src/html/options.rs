//! Objects of options: typed getters, and an error for a key that means nothing.

use std::fmt::Display;
use std::time::Duration;

use crate::fql::{Error, Object, Result, Text, Value};
use crate::text;

pub struct Options {
    /// What the options belong to, for errors.
    owner: Text,
    object: Option<Object>,
}

impl Options {
    /// NONE has no options. Keys match in any letter case.
    pub fn new(value: &Value, owner: &str, known: &[&str]) -> Result<Self> {
        let object = match value {
            Value::None => None,
            _ if let Some(object) = value.as_object() => Some(object.clone()),
            _ => {
                return Err(Error::invalid_argument_type(format_args!(
                    "{owner} takes an Object, got {}",
                    value.describe()
                )));
            }
        };
        if let Some(object) = &object {
            let is_known = |key: &&Text| known.iter().any(|name| name.eq_ignore_ascii_case(key));
            if let Some(key) = object.fields().keys().find(|key| !is_known(key)) {
                let error = format!("unknown field `{key}` in the options of {owner}");
                return Err(Error::invalid_argument(error)
                    .suggest(text::nearest(key, known.iter().copied()))
                    .note(format!("it takes: {}", known.join(", "))));
            }
        }
        Ok(Self { owner: owner.into(), object })
    }

    /// NONE if it is not given.
    pub fn value(&self, key: &str) -> Value {
        let Some(object) = &self.object else { return Value::None };
        let fields = object.fields();
        let found = fields.iter().find(|(name, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.clone()).into()
    }

    /// `expected` has its article: "an Int".
    pub fn get<T>(
        &self,
        key: &str,
        expected: impl Display,
        convert: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let value = self.value(key);
        if value.is_none() {
            return Ok(None);
        }
        convert(&value).map(Some).ok_or_else(|| {
            let (owner, actual) = (&self.owner, value.describe());
            Error::invalid_argument(format_args!(
                "`{key}` of {owner} must be {expected}, got {actual}"
            ))
        })
    }

    pub fn missing(&self, key: &str) -> Error {
        Error::invalid_argument(format_args!("{} needs `{key}`", self.owner))
    }

    pub fn string(&self, key: &str) -> Result<Option<Text>> {
        self.get(key, "a String", |value| value.as_str().map(Text::from))
    }

    pub fn required_string(&self, key: &str) -> Result<Text> {
        self.string(key)?.ok_or_else(|| self.missing(key))
    }

    pub fn boolean(&self, key: &str) -> Result<Option<bool>> {
        self.get(key, "a Boolean", |value| match value {
            Value::Bool(value) => Some(*value),
            _ => None,
        })
    }

    pub fn number(&self, key: &str) -> Result<Option<f64>> {
        self.get(key, "a number", |value| value.as_number().filter(|number| number.is_finite()))
    }

    pub fn whole(&self, key: &str, least: i64, most: i64) -> Result<Option<i64>> {
        self.get(key, format_args!("a whole number from {least} to {most}"), |value| {
            let number = value.as_number().filter(|number| number.fract() == 0.0)?;
            Some(number as i64).filter(|number| (least..=most).contains(number))
        })
    }

    pub fn duration(&self, key: &str) -> Result<Option<Duration>> {
        self.get(key, "milliseconds or a Duration", |value| value.to_wait().ok())
    }

    pub fn strings(&self, key: &str) -> Result<Option<Vec<Text>>> {
        self.get(key, "a String or an Array of them", |value| {
            one_or_many(value).iter().map(|item| item.as_str().map(Text::from)).collect()
        })
    }

    /// One of `choices`; the first if it is not given.
    pub fn choice(&self, key: &str, choices: &[&'static str]) -> Result<&'static str> {
        let chosen = self.get(key, format_args!("one of {}", choices.join(", ")), |value| {
            let given = value.as_str()?;
            choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(given))
        })?;
        Ok(chosen.unwrap_or(choices[0]))
    }
}

/// An array's items, or the value alone. NONE is no item.
pub fn one_or_many(value: &Value) -> Vec<Value> {
    match value {
        Value::None => Vec::new(),
        Value::Array(array) => array.to_vec(),
        _ => vec![value.clone()],
    }
}

/// [`one_or_many`], as text.
pub fn texts(value: &Value) -> Result<Vec<Text>> {
    one_or_many(value).iter().map(Value::to_text).collect()
}
