//! Objects. Keys keep their insertion order.

use std::cell::{Ref, RefCell};
use std::rc::Rc;
use std::{iter, mem, slice};

use foldhash::{HashMap, HashSet};

use super::history::{self, Contents, History};
use super::release::{self, Container};
use super::shape::MAX_SHARED_KEYS;
use super::{KeyCache, Shape, Text, Value};
use crate::fql::shortcuts;
use crate::limits::Halt;

#[derive(Clone)]
pub struct Object(pub(super) Rc<RefCell<Fields>>);

impl Object {
    #[inline]
    pub fn new(fields: Fields) -> Self {
        Self(Rc::new(RefCell::new(fields)))
    }

    /// Do not hold it across a write to any object: that one may be this one.
    #[inline]
    pub fn fields(&self) -> Ref<'_, Fields> {
        self.0.borrow()
    }

    pub fn len(&self) -> usize {
        self.fields().len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn get(&self, key: &str) -> Option<Value> {
        self.fields().get(key).cloned()
    }

    /// A shallow copy, to be edited. In a series of such copies, each takes constant time.
    pub fn copy(&self) -> Result<Fields, Halt> {
        history::copy(&self.0)
    }

    /// Changes the object in place. `change` must not read any object: that one may be this one.
    /// A caller that puts a script's value in must tell [`super::Written`].
    pub fn modify<T>(&self, change: impl FnOnce(&mut Fields) -> T) -> T {
        change(&mut self.0.borrow_mut())
    }
}

impl Container for RefCell<Fields> {
    fn take_values(&self) -> Vec<Value> {
        mem::take(&mut self.take().values)
    }
}

/// The contents of an object, which is also how a new one is built.
#[derive(Clone)]
pub struct Fields {
    keys: Keys,
    values: Vec<Value>,
}

#[derive(Clone)]
enum Keys {
    Shared(Rc<Shape>),
    Own(Box<Table>),
}

/// The keys of a large object. Removal leaves a gap in `order`, so that it moves nothing.
#[derive(Clone, Default)]
struct Table {
    order: Vec<Option<Text>>,
    /// How many gaps at the start of `order` are kept for keys that are put first.
    front_room: usize,
    positions: HashMap<Text, usize>,
    history: History<Fields>,
    /// Whether no value has been an array or an object.
    is_flat: bool,
}

impl Fields {
    pub fn new() -> Self {
        Self::with_capacity(0)
    }

    pub fn with_capacity(capacity: usize) -> Self {
        Self::with_shape(Shape::empty(), Vec::with_capacity(capacity))
    }

    /// One value for each key of `shape`.
    #[inline]
    pub fn with_shape(shape: Rc<Shape>, values: Vec<Value>) -> Self {
        debug_assert_eq!(shape.keys.len(), values.len());
        Self { keys: Keys::Shared(shape), values }
    }

    /// `None` for an object with keys of its own.
    pub(super) fn shape(&self) -> Option<&Rc<Shape>> {
        match &self.keys {
            Keys::Shared(shape) => Some(shape),
            Keys::Own(_) => None,
        }
    }

    pub fn len(&self) -> usize {
        match &self.keys {
            Keys::Shared(_) => self.values.len(),
            Keys::Own(table) => table.positions.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        match &self.keys {
            Keys::Shared(shape) => shape.position(key),
            Keys::Own(table) => table.positions.get(key).copied(),
        }
    }

    #[inline]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.values.get(self.position(key)?)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let position = self.position(key)?;
        if let Keys::Own(table) = &mut self.keys {
            table.history = History::default();
            table.is_flat = false;
        }
        self.values.get_mut(position)
    }

    /// True only if no value is an array or an object. It takes constant time.
    pub fn is_flat(&self) -> bool {
        match &self.keys {
            Keys::Shared(_) => !self.values.iter().any(Value::is_container),
            Keys::Own(table) => table.is_flat,
        }
    }

    #[inline(always)]
    pub fn get_cached(&self, key: &Text, cache: &KeyCache) -> Option<&Value> {
        match &self.keys {
            Keys::Shared(shape) => self.values.get(cache.position(shape, key)?),
            Keys::Own(_) => self.get(key),
        }
    }

    pub fn contains(&self, key: &str) -> bool {
        self.position(key).is_some()
    }

    /// A key that is there already keeps its place.
    pub fn insert(&mut self, key: impl AsRef<str> + Into<Text>, value: Value) {
        if let Keys::Shared(shape) = &mut self.keys
            && shortcuts::enabled()
            && let Some(extended) = shape.known_extension(key.as_ref())
        {
            *shape = extended;
            return self.values.push(value);
        }
        if let Keys::Own(table) = &mut self.keys {
            table.history.note(|| Place::Key(key.as_ref().into()), slice::from_ref(&value));
            table.is_flat &= !value.is_container();
        }
        if let Some(position) = self.position(key.as_ref()) {
            self.values[position] = value;
            return;
        }
        match &mut self.keys {
            Keys::Shared(shape) if shape.keys.len() < MAX_SHARED_KEYS && shortcuts::enabled() => {
                *shape = shape.extend(key.into());
            }
            Keys::Shared(shape) => {
                let is_flat = !self.values.iter().chain([&value]).any(Value::is_container);
                let mut table = Table { is_flat, ..Table::default() };
                shape.keys.iter().cloned().chain([key.into()]).for_each(|key| table.push(key));
                self.keys = Keys::Own(Box::new(table));
            }
            Keys::Own(table) => table.push(key.into()),
        }
        self.values.push(value);
    }

    /// Puts a key that is not there before all others.
    fn insert_first(&mut self, key: Text, value: Value) {
        let Keys::Own(table) = &mut self.keys else {
            let others = self.iter().map(|(key, value)| (key.clone(), value.clone()));
            *self = iter::once((key, value)).chain(others).collect();
            return;
        };
        table.history.note(|| Place::First(key.clone()), slice::from_ref(&value));
        table.is_flat &= !value.is_container();
        if table.front_room == 0 {
            let room = table.positions.len() / 4 + 1;
            table.order.splice(0..0, iter::repeat_n(None, room));
            self.values.splice(0..0, iter::repeat_n(Value::None, room));
            table.positions.values_mut().for_each(|position| *position += room);
            table.front_room = room;
        }
        table.front_room -= 1;
        table.positions.insert(key.clone(), table.front_room);
        table.order[table.front_room] = Some(key);
        self.values[table.front_room] = value;
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let position = self.position(key)?;
        let value = mem::take(&mut self.values[position]);
        if let Keys::Own(table) = &mut self.keys {
            table.history.note(|| Place::Key(key.into()), &[]);
            table.positions.remove(key);
            table.order[position] = None;
            if table.positions.len() * 2 > table.order.len() {
                return Some(value);
            }
        }
        self.retain(|known| known != key);
        Some(value)
    }

    pub fn remove_all(&mut self, keys: &HashSet<Text>) {
        match self.keys {
            Keys::Shared(_) => self.retain(|key| !keys.contains(key)),
            Keys::Own(_) => keys.iter().for_each(|key| drop(self.remove(key))),
        }
    }

    /// Replaces each value that is an array or an object.
    pub fn change_containers<E>(
        &mut self,
        change: fn(&Value) -> Result<Value, E>,
    ) -> Result<(), E> {
        self.forget_history();
        for value in self.values.iter_mut().filter(|value| value.is_container()) {
            *value = change(value)?;
        }
        Ok(())
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        let kept = self.iter().filter(|(key, _)| keep(key));
        *self = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&Text, &Value)> {
        self.values.iter().enumerate().filter_map(|(position, value)| {
            let key = match &self.keys {
                Keys::Shared(shape) => shape.keys.get(position),
                Keys::Own(table) => table.order[position].as_ref(),
            };
            Some((key?, value))
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = &Text> {
        self.iter().map(|(key, _)| key)
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.iter().map(|(_, value)| value)
    }

    /// Adds every field of `other`, which wins where both have a key. Values are shared.
    pub fn merge(&mut self, other: &Self) {
        if self.values.is_empty() {
            self.keys = other.keys.clone();
            return self.values.extend_from_slice(&other.values);
        }
        other.iter().for_each(|(key, value)| self.insert(key.clone(), value.clone()));
    }

    /// As [`Fields::merge`], in a time that depends on the smaller of the two.
    pub fn merge_owned(&mut self, other: Self) {
        let is_far_larger =
            shortcuts::enabled() && other.len() > MAX_SHARED_KEYS.max(4 * self.len());
        if !self.is_empty() && !is_far_larger {
            return self.merge(&other);
        }
        let earlier = mem::replace(self, other);
        for (key, value) in earlier.iter().rev() {
            let value = self.remove(key).unwrap_or_else(|| value.clone());
            self.insert_first(key.clone(), value);
        }
    }

    /// The same keys, with each value converted.
    pub fn try_map<E>(&self, convert: impl FnMut(&Value) -> Result<Value, E>) -> Result<Self, E> {
        let values: Vec<_> = self.values.iter().map(convert).collect::<Result<_, E>>()?;
        let mut keys = self.keys.clone();
        if let Keys::Own(table) = &mut keys {
            table.is_flat = !values.iter().any(Value::is_container);
        }
        Ok(Self { keys, values })
    }
}

/// An edit sets a key to its one value, or removes the key if it has none.
pub(super) enum Place {
    Key(Text),
    First(Text),
}

impl Contents for Fields {
    type Place = Place;

    fn count(&self) -> usize {
        self.len()
    }

    fn history(&self) -> Option<&History<Self>> {
        match &self.keys {
            Keys::Shared(_) => None,
            Keys::Own(table) => Some(&table.history),
        }
    }

    fn forget_history(&mut self) {
        if let Keys::Own(table) = &mut self.keys {
            table.history = History::default();
        }
    }

    fn repeat(&mut self, place: &Place, values: &[Value]) {
        match (place, values.first()) {
            (Place::Key(key), Some(value)) => self.insert(key.clone(), value.clone()),
            (Place::First(key), Some(value)) => self.insert_first(key.clone(), value.clone()),
            (Place::Key(key) | Place::First(key), None) => drop(self.remove(key)),
        }
    }
}

impl Table {
    fn push(&mut self, key: Text) {
        self.positions.insert(key.clone(), self.order.len());
        self.order.push(Some(key));
    }
}

impl Default for Fields {
    fn default() -> Self {
        Self::new()
    }
}

impl<Key: Into<Text>> FromIterator<(Key, Value)> for Fields {
    fn from_iter<I: IntoIterator<Item = (Key, Value)>>(entries: I) -> Self {
        let entries = entries.into_iter();
        let mut fields = Self::with_capacity(entries.size_hint().0);
        entries.for_each(|(key, value)| fields.insert(key.into(), value));
        fields
    }
}

impl Drop for Fields {
    #[inline]
    fn drop(&mut self) {
        release::drop_values(mem::take(&mut self.values));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn copies_and_edits_match_a_list_of_pairs() {
        let mut random = fastrand::Rng::with_seed(8);
        let mut versions = vec![(Object::new(Fields::new()), Vec::<(String, i64)>::new())];
        for step in 0..6000 {
            let newest = versions.len() - 1;
            let mut chosen = if random.u8(..8) == 0 { random.usize(..=newest) } else { newest };
            if random.u8(..4) > 0 {
                let (object, model) = &versions[chosen];
                versions.push((Object::new(object.copy().unwrap()), model.clone()));
                chosen = newest + 1;
            }
            let (object, model) = &mut versions[chosen];
            let key = format!("k{}", random.usize(..70));
            let known = model.iter().position(|(known, _)| *known == key);
            object.modify(|fields| match (random.u8(..3), known) {
                (0, _) => {
                    fields.remove(&key);
                    known.map(|position| model.remove(position));
                }
                (1, _) => {
                    let later = mem::replace(fields, Fields::from_iter([(&*key, step.into())]));
                    fields.merge_owned(later);
                    let first = known.map_or((key, step), |position| model.remove(position));
                    model.insert(0, first);
                }
                _ => {
                    fields.insert(&*key, step.into());
                    match known {
                        Some(position) => model[position].1 = step,
                        None => model.push((key, step)),
                    }
                }
            });
            for (object, model) in &versions {
                let plain =
                    |(key, value): (&Text, &Value)| (key.to_string(), value.to_int().unwrap());
                assert_eq!(&Vec::from_iter(object.fields().iter().map(plain)), model);
            }
            while versions.len() > random.usize(1..12) {
                versions.remove(random.usize(..versions.len() - 1));
            }
        }
    }

    #[test]
    fn inserts_and_removals_match_a_plain_list() {
        let mut random = fastrand::Rng::with_seed(7);
        for key_count in [4, 40, 200] {
            let (mut fields, mut model) = (Fields::new(), Vec::<(String, i64)>::new());
            for step in 0..3000 {
                let key = format!("k{}", random.usize(..key_count));
                let known = model.iter().position(|(known, _)| *known == key);
                // Alternate phases of growth and shrinking, to cross the sharing limit both ways.
                if random.u8(..10) < if step / 500 % 2 == 0 { 8 } else { 1 } {
                    fields.insert(key.as_str(), Value::Int(step));
                    match known {
                        Some(position) => model[position].1 = step,
                        None => model.push((key, step)),
                    }
                } else {
                    assert_eq!(fields.remove(&key).is_some(), known.is_some());
                    known.map(|position| model.remove(position));
                }
                let actual =
                    fields.iter().map(|(key, value)| (key.to_string(), value.to_int().unwrap()));
                assert_eq!(
                    (fields.len(), actual.collect::<Vec<_>>()),
                    (model.len(), model.clone())
                );
            }
        }
    }
}
