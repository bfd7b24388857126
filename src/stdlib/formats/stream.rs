//! A list whose items are made as a loop asks for them.

use std::iter;

use crate::fql::value::Items;
use crate::fql::{Error, Host, Result, Value};

/// What makes the items. Each loop gets a copy that stands at the start.
pub trait Source: 'static {
    /// The next item, and its key.
    fn next(&mut self) -> Result<Option<(Value, usize)>>;
}

pub struct Stream(Box<dyn Fn() -> Box<dyn Source>>);

impl Stream {
    pub fn new<T: Source>(start: impl Fn() -> T + 'static) -> Self {
        Self(Box::new(move || Box::new(start())))
    }

    pub fn into_list(self) -> Result<Value> {
        self.to_plain()
    }
}

impl Host for Stream {
    fn type_name(&self) -> &'static str {
        "Iterator"
    }

    fn to_plain(&self) -> Result<Value> {
        self.iterate()?.map(|item| Ok(item?.0)).collect()
    }

    /// It prints as a list, so a test would take "not equal" for a fact about its items.
    fn equals(&self, _: &Value) -> Result<bool> {
        Err(Error::invalid_type("an Iterator cannot be compared")
            .note("`stream[*]` lists its items"))
    }

    fn iterate(&self) -> Result<Items> {
        let mut source = self.0();
        let items = iter::from_fn(move || source.next().transpose());
        Ok(Box::new(items.map(|item| item.map(|(value, key)| (value, key.into())))))
    }
}
