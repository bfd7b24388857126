//! Arrays.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use super::release::{self, Container};
use super::{Value, deeper};
use crate::limits::Halt;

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

    #[inline(always)]
    pub fn get(&self, index: usize) -> Option<Value> {
        self.items().get(index).map(Value::share)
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

    /// The items, with arrays among them replaced by their own items, `levels` deep.
    pub fn flatten(&self, levels: usize) -> Result<Vec<Value>, Halt> {
        let mut flat = Vec::with_capacity(self.len());
        self.flatten_into(&mut flat, levels, 0)?;
        Ok(flat)
    }

    fn flatten_into(&self, flat: &mut Vec<Value>, levels: usize, depth: usize) -> Result<(), Halt> {
        let depth = deeper(depth)?;
        for item in self.items().iter() {
            match item {
                Value::Array(inner) if levels > 0 => inner.flatten_into(flat, levels - 1, depth)?,
                _ => flat.push(item.clone()),
            }
        }
        Ok(())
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
