//! Values that a library defines, such as pages. Each capability is optional.

use std::any::Any;
use std::time::Duration;

use super::{Object, Text, Value};
use crate::fql::{Error, Result};

/// The items of something iterable, each as its value and its key or index.
pub type Items = Box<dyn Iterator<Item = Result<(Value, Value)>>>;

pub trait Host: Any {
    fn type_name(&self) -> &'static str;

    /// The plain value that stands for it in JSON.
    fn to_plain(&self) -> Result<Value>;

    /// Its string form.
    fn to_text(&self) -> Result<Text> {
        self.to_plain()?.to_text()
    }

    /// The text that a person reads in it, if it has one, as a page does.
    fn visible_text(&self) -> Result<Option<Text>> {
        Ok(None)
    }

    /// Its fields, if it is to pass for an object where one is read.
    fn as_object(&self) -> Option<&Object> {
        None
    }

    /// One of those fields. A host may know a name by several spellings.
    fn field(&self, name: &str) -> Option<Value> {
        self.as_object()?.get(name)
    }

    /// Whether it is data that holds nothing open, so that a later step can have it as it is.
    fn is_data(&self) -> bool {
        false
    }

    /// The value that a message shows for it, if its type's name does not say enough.
    fn summary(&self) -> Option<Value> {
        None
    }

    /// Whether it tells of a failure, which `T::EVENTUALLY` does not take for a yes.
    fn is_failure(&self) -> bool {
        false
    }

    /// Whether it equals another host value, or an array. A value always equals itself.
    fn equals(&self, _other: &Value) -> Result<bool> {
        Ok(false)
    }

    /// The same for all values that [`Host::equals`] accepts. It keeps `DISTINCT` linear.
    fn hash_code(&self) -> Result<u64> {
        Ok(0)
    }

    /// `host.key` and `host[key]`.
    fn get(&self, _key: &Value) -> Result<Value> {
        Err(unsupported(self, "has no properties"))
    }

    /// Whether `host.key` is an Array of `host[0]`, `host[1]` and so on, as long as the host is.
    /// Then the engine reads an item or the length from the host, and does not make that Array.
    fn lists_own_items(&self, _key: &str) -> bool {
        false
    }

    /// `host.key.name`, if that exists and is quicker to read than all of `host.key`.
    fn get_within(&self, _key: &str, _name: &str) -> Option<Value> {
        None
    }

    fn set(&self, _key: &Value, _value: Value) -> Result<()> {
        Err(unsupported(self, "is not writable"))
    }

    fn remove(&self, _key: &Value) -> Result<()> {
        Err(unsupported(self, "does not support DELETE"))
    }

    fn length(&self) -> Result<usize> {
        Err(unsupported(self, "has no length"))
    }

    fn iterate(&self) -> Result<Items> {
        Err(unsupported(self, "is not iterable"))
    }

    /// Answers in the form that `query.mode` asks for; see [`QueryMode::reduce`].
    fn query(&self, _query: &Query) -> Result<Value> {
        Err(unsupported(self, "does not support QUERY"))
    }

    /// `payload` and `options` are NONE where the script gave none.
    fn dispatch(&self, _event: &str, _payload: &Value, _options: &Value) -> Result<()> {
        Err(unsupported(self, "does not support DISPATCH"))
    }

    /// Every later event of that name, until the subscription is dropped.
    fn subscribe(&self, _event: &str, _options: &Value) -> Result<Box<dyn Subscription>> {
        Err(unsupported(self, "does not support WAITFOR EVENT"))
    }
}

fn unsupported(host: &(impl Host + ?Sized), reason: &str) -> Error {
    Error::invalid_type(format_args!("{} {reason}", host.type_name()))
}

/// `QUERY mode expression IN host USING dialect WITH params OPTIONS options`. Parts that the script
/// left out are NONE.
pub struct Query {
    pub mode: QueryMode,
    pub expression: Text,
    /// In lower case.
    pub dialect: Option<Text>,
    pub params: Value,
    pub options: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueryMode {
    All,
    One,
    Count,
    Exists,
}

impl QueryMode {
    /// The answer, given every match.
    pub fn reduce(self, matches: Vec<Value>) -> Value {
        match self {
            Self::All => matches.into(),
            Self::One => matches.into_iter().next().into(),
            Self::Count => matches.len().into(),
            Self::Exists => (!matches.is_empty()).into(),
        }
    }
}

pub trait Subscription {
    /// Waits at most `timeout`, which may be zero. The engine calls again after `Pending`.
    fn next(&mut self, timeout: Duration) -> Result<Next>;
}

pub enum Next {
    Event(Value),
    Pending,
}
