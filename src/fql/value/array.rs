//! Arrays.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use super::release::Container;
use super::{List, Value, deeper, history};
use crate::limits::Halt;

#[derive(Clone)]
pub struct Array(pub(super) Rc<RefCell<List>>);

impl Array {
    #[inline]
    pub fn new(items: Vec<Value>) -> Self {
        List::new(items).into()
    }

    /// The lines of a header that repeats. An assertion searches them as it would one line.
    pub fn of_header(lines: Vec<Value>) -> Self {
        let mut list = List::new(lines);
        list.is_header = true;
        list.into()
    }

    pub fn is_header(&self) -> bool {
        self.0.borrow().is_header
    }

    /// A copy with each item converted. That of a header is a header too.
    pub fn try_map<E>(&self, convert: impl FnMut(&Value) -> Result<Value, E>) -> Result<Self, E> {
        let items = self.items().iter().map(convert).collect::<Result<_, E>>()?;
        Ok(if self.is_header() { Self::of_header(items) } else { Self::new(items) })
    }

    /// Do not hold it across a write to any array: that one may be this one.
    #[inline]
    pub fn items(&self) -> Ref<'_, [Value]> {
        Ref::map(self.0.borrow(), |list| &**list)
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.borrow().len()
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

    /// A shallow copy, to be edited. In a series of such copies, each takes constant time.
    pub fn copy(&self) -> Result<List, Halt> {
        history::copy(&self.0)
    }

    /// The items, without copying them if nothing else refers to this array.
    pub fn into_vec(self) -> Vec<Value> {
        if Rc::strong_count(&self.0) == 1 { self.0.take_values() } else { self.to_vec() }
    }

    /// Changes the array in place. `change` must not read any array: that one may be this one.
    /// A caller that puts a script's value in must tell [`super::Written`].
    pub fn modify<T>(&self, change: impl FnOnce(&mut List) -> T) -> T {
        change(&mut self.0.borrow_mut())
    }

    /// The items, with arrays among them replaced by their own items, `levels` deep.
    pub fn flatten(&self, levels: usize) -> Result<List, Halt> {
        let mut flat = List::new(Vec::with_capacity(self.len()));
        self.flatten_into(&mut flat, levels, 0)?;
        Ok(flat)
    }

    fn flatten_into(&self, flat: &mut List, levels: usize, depth: usize) -> Result<(), Halt> {
        let depth = deeper(depth)?;
        for item in self.items().iter() {
            match item {
                Value::Array(inner) if levels == 1 => flat.append(inner)?,
                Value::Array(inner) if levels > 0 => inner.flatten_into(flat, levels - 1, depth)?,
                _ => flat.push(item.clone()),
            }
        }
        Ok(())
    }
}

impl From<List> for Array {
    #[inline]
    fn from(list: List) -> Self {
        Self(Rc::new(RefCell::new(list)))
    }
}

impl Container for RefCell<List> {
    fn take_values(&self) -> Vec<Value> {
        self.take().into_vec()
    }
}
