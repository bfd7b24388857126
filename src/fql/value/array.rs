//! Arrays.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use super::Value;
use super::release::{self, Container};

#[derive(Clone)]
pub struct Array(Rc<Contents>);

struct Contents(RefCell<Vec<Value>>);

impl Array {
    #[inline]
    pub fn new(items: Vec<Value>) -> Self {
        Self(Rc::new(Contents(RefCell::new(items))))
    }

    /// Do not hold it across a write to any array: that one may be this one.
    #[inline]
    pub fn items(&self) -> Ref<'_, [Value]> {
        Ref::map(self.0.0.borrow(), Vec::as_slice)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.items().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn get(&self, index: usize) -> Option<Value> {
        self.items().get(index).cloned()
    }

    pub fn to_vec(&self) -> Vec<Value> {
        self.items().to_vec()
    }

    /// The items, without copying them if nothing else refers to this array.
    pub fn into_vec(self) -> Vec<Value> {
        if Rc::strong_count(&self.0) == 1 { self.0.take_values() } else { self.to_vec() }
    }

    /// Changes the array in place. `change` must not read any array: that one may be this one.
    pub fn modify<T>(&self, change: impl FnOnce(&mut Vec<Value>) -> T) -> T {
        release::note_write(&self.0);
        change(&mut self.0.0.borrow_mut())
    }

    /// Whether a change to it could be seen through another reference.
    pub fn is_shared(&self) -> bool {
        Rc::strong_count(&self.0) > 1
    }
}

impl Container for Contents {
    fn take_values(&self) -> Vec<Value> {
        self.0.take()
    }
}

impl Drop for Contents {
    #[inline]
    fn drop(&mut self) {
        release::drop_values(std::mem::take(self.0.get_mut()));
    }
}
