//! Freeing values that reference counts alone cannot: very deep ones, and cycles.

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};

use super::Value;

/// Deeper than this, a container's contents are freed from a work list and not by recursion.
const MAX_DROP_DEPTH: usize = 256;

/// An array's or object's contents.
pub(super) trait Container {
    fn take_values(&self) -> Vec<Value>;
}

thread_local! {
    static DROP_DEPTH: Cell<usize> = const { Cell::new(0) };
    static HAS_POSTPONED: Cell<bool> = const { Cell::new(false) };
    static POSTPONED: RefCell<Vec<Vec<Value>>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(super) fn drop_values(values: Vec<Value>) {
    if values.is_empty() {
        return;
    }
    let depth = DROP_DEPTH.get();
    if depth >= MAX_DROP_DEPTH {
        HAS_POSTPONED.set(true);
        return POSTPONED.with_borrow_mut(|postponed| postponed.push(values));
    }
    DROP_DEPTH.set(depth + 1);
    values.into_iter().for_each(Value::discard);
    if depth == 0 && HAS_POSTPONED.get() {
        while let Some(values) = POSTPONED.with_borrow_mut(Vec::pop) {
            drop(values);
        }
        HAS_POSTPONED.set(false);
    }
    DROP_DEPTH.set(depth);
}

/// The containers that an attempt has put a value into. Only that can close a cycle.
#[derive(Default)]
pub struct Written(RefCell<Vec<Weak<dyn Container>>>);

impl Written {
    /// Remembers that `container` may now be part of a cycle.
    pub fn note(&self, container: &Value) {
        match container {
            Value::Array(array) => self.add(&array.0),
            _ if let Some(object) = container.as_object() => self.add(&object.0),
            _ => {}
        }
    }

    fn add<T: Container + 'static>(&self, container: &Rc<T>) {
        if Rc::weak_count(container) > 0 {
            return;
        }
        let mut written = self.0.borrow_mut();
        if written.len() == written.capacity() {
            written.retain(|container| container.strong_count() > 0);
            // Keeps the pruning amortised when few were dead.
            let alive = written.len();
            written.reserve(alive);
        }
        written.push(Rc::downgrade(container) as Weak<dyn Container>);
    }

    /// Empties each that is still alive. Call it when the attempt has ended.
    pub fn release(&self) {
        for container in self.0.take().iter().filter_map(Weak::upgrade) {
            drop_values(container.take_values());
        }
    }
}

/// Empties this thread's caches of keys and texts.
pub fn forget_caches() {
    super::shape::forget_shapes();
    super::characters::forget();
    super::texts::forget();
}
