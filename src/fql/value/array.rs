//! Arrays.

use std::cell::{Ref, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use super::release::{self, Container};
use super::{Value, deeper};
use crate::limits::Halt;

#[derive(Clone)]
pub struct Array(Rc<Contents>);

struct Contents {
    /// Always in one piece. It is a deque so that taking the first item moves no other.
    items: RefCell<VecDeque<Value>>,
    is_header: bool,
}

impl Array {
    #[inline]
    pub fn new(items: Vec<Value>) -> Self {
        Self(Rc::new(Contents { items: RefCell::new(items.into()), is_header: false }))
    }

    /// The lines of a header that repeats. An assertion searches them as it would one line.
    pub fn of_header(lines: Vec<Value>) -> Self {
        Self(Rc::new(Contents { items: RefCell::new(lines.into()), is_header: true }))
    }

    pub fn is_header(&self) -> bool {
        self.0.is_header
    }

    /// A copy with each item converted. That of a header is a header too.
    pub fn try_map<E>(&self, convert: impl FnMut(&Value) -> Result<Value, E>) -> Result<Self, E> {
        let items = self.items().iter().map(convert).collect::<Result<_, E>>()?;
        Ok(if self.is_header() { Self::of_header(items) } else { Self::new(items) })
    }

    /// Do not hold it across a write to any array: that one may be this one.
    #[inline]
    pub fn items(&self) -> Ref<'_, [Value]> {
        Ref::map(self.0.items.borrow(), |items| items.as_slices().0)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.items.borrow().len()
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

    pub(super) fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    /// The items, without copying them if nothing else refers to this array.
    pub fn into_vec(self) -> Vec<Value> {
        if Rc::strong_count(&self.0) == 1 { self.0.take_values() } else { self.to_vec() }
    }

    /// Changes the array in place. `change` must not read any array: that one may be this one.
    pub fn modify<T>(&self, change: impl FnOnce(&mut VecDeque<Value>) -> T) -> T {
        release::note_write(&self.0);
        let items = &mut *self.0.items.borrow_mut();
        let result = change(items);
        if !items.as_slices().1.is_empty() {
            // With this much room, a queue is moved only after as many pushes as it has items.
            items.reserve(items.len());
            items.make_contiguous();
        }
        result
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
        self.items.take().into()
    }
}

impl Drop for Contents {
    #[inline]
    fn drop(&mut self) {
        release::drop_values(std::mem::take(self.items.get_mut()).into());
    }
}
