//! Key lists that small objects share, so that a row costs only its values.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::Text;
use crate::fql::shortcuts;

/// An object with more keys has a hash table of its own.
pub(super) const MAX_SHARED_KEYS: usize = 32;
/// Bounds what is remembered when keys are data, as in `{[id]: row}`.
const MAX_EXTENSIONS: usize = 8;
/// The same for all shapes together, as rows with optional keys make ever more of them.
const MAX_REMEMBERED: usize = 4096;

/// An ordered list of distinct keys that never changes.
pub struct Shape {
    id: u64,
    pub(super) keys: Box<[Text]>,
    /// Shapes that were made from this one by adding a key, the newest first.
    extensions: RefCell<Vec<Rc<Shape>>>,
}

thread_local! {
    static LAST_ID: Cell<u64> = const { Cell::new(0) };
    /// The shape behind each remembered extension.
    static EXTENDED: RefCell<Vec<Rc<Shape>>> = const { RefCell::new(Vec::new()) };
    static EMPTY: Rc<Shape> = Shape::from_keys(Box::default());
}

impl Shape {
    fn from_keys(keys: Box<[Text]>) -> Rc<Self> {
        LAST_ID.set(LAST_ID.get() + 1);
        Rc::new(Self { id: LAST_ID.get(), keys, extensions: RefCell::default() })
    }

    /// `None` if a key repeats, or there are too many to share.
    pub fn new(keys: Vec<Text>) -> Option<Rc<Self>> {
        let shareable = shortcuts::enabled()
            && keys.len() <= MAX_SHARED_KEYS
            && keys.iter().enumerate().all(|(index, key)| !keys[..index].contains(key));
        shareable.then(|| Self::from_keys(keys.into()))
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(Text::as_str)
    }

    pub(super) fn empty() -> Rc<Self> {
        EMPTY.with(Rc::clone)
    }

    #[inline]
    pub(super) fn position(&self, key: &str) -> Option<usize> {
        self.keys.iter().position(|known| known == key)
    }

    /// This shape with `key` added, if that has been made before.
    #[inline]
    pub(super) fn known_extension(&self, key: &str) -> Option<Rc<Self>> {
        let last = self.keys.len();
        self.extensions.borrow().iter().find(|shape| shape.keys[last] == key).cloned()
    }

    pub(super) fn extend(self: &Rc<Self>, key: Text) -> Rc<Self> {
        if EXTENDED.with_borrow(Vec::len) == MAX_REMEMBERED {
            forget_shapes();
        }
        EXTENDED.with_borrow_mut(|extended| extended.push(Rc::clone(self)));
        let shape = Self::from_keys(self.keys.iter().cloned().chain([key]).collect());
        let mut extensions = self.extensions.borrow_mut();
        extensions.truncate(MAX_EXTENSIONS - 1);
        extensions.insert(0, Rc::clone(&shape));
        shape
    }
}

pub(super) fn forget_shapes() {
    EXTENDED.take().iter().for_each(|shape| drop(shape.extensions.take()));
}

/// Where one `.name` in a script last found its key. Rows of one shape then need no search.
#[derive(Default)]
pub struct KeyCache(Cell<(u64, usize)>);

impl KeyCache {
    #[inline(always)]
    pub(super) fn position(&self, shape: &Shape, key: &Text) -> Option<usize> {
        let (id, position) = self.0.get();
        if id == shape.id { Some(position) } else { self.search(shape, key) }
    }

    #[inline(never)]
    fn search(&self, shape: &Shape, key: &Text) -> Option<usize> {
        let position = shape.position(key)?;
        self.0.set((shape.id, position));
        Some(position)
    }
}
