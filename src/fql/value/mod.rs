//! Values. Arrays and objects are shared references, and no value leaves its thread.

pub mod arithmetic;
mod array;
pub mod characters;
mod convert;
mod datetime;
mod difference;
mod display;
pub mod headers;
mod history;
mod host;
pub mod json;
mod json_reader;
mod list;
mod long_int;
mod member;
mod object;
mod order;
mod release;
mod set;
mod shape;
mod sort;
pub mod texts;

use std::any::Any;
use std::rc::Rc;

pub use array::Array;
pub use convert::float_to_int;
pub use datetime::{DateTime, Zone};
pub use difference::differences;
pub use display::format_float;
pub use headers::Headers;
pub use host::{Host, Items, Next, Query, QueryMode, Subscription};
pub use list::List;
pub use long_int::{LongInt, digits_distance};
pub use member::range_items;
pub use object::{Fields, Object};
pub use release::{Written, forget_caches};
pub use set::ValueSet;
pub use shape::{KeyCache, Shape};
pub use sort::{sort_by, sort_values};

use crate::limits::{self, Halt};

/// Up to 15 bytes are stored in place; longer text is shared, and appended to in place when it is not.
pub type Text = ecow::EcoString;

/// How deep a value may be for comparing, copying and encoding it.
const MAX_DEPTH: usize = 10_000;

// A word-sized tag lets a value move as three aligned words, which is markedly faster.
#[derive(Clone, Default)]
#[repr(u64)]
pub enum Value {
    #[default]
    None,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Nanoseconds.
    Duration(i64),
    DateTime(DateTime),
    /// Both ends are included, and it may descend.
    Range(i64, i64),
    String(Text),
    LongInt(LongInt),
    Binary(Rc<[u8]>),
    Array(Array),
    Object(Object),
    Host(Rc<dyn Host>),
}

const _: () = assert!(size_of::<Value>() <= 24 && size_of::<super::Result<Value>>() <= 24);

impl Value {
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::None => "None",
            Self::Bool(_) => "Boolean",
            Self::Int(_) | Self::LongInt(_) => "Int",
            Self::Float(_) => "Float",
            Self::Duration(_) => "Duration",
            Self::DateTime(_) => "DateTime",
            Self::Range(..) => "Iterable",
            Self::String(_) => "String",
            Self::Binary(_) => "Binary",
            Self::Array(_) => "Array",
            Self::Object(_) => "Object",
            Self::Host(host) => host.type_name(),
        }
    }

    #[inline]
    pub fn is_truthy(&self) -> bool {
        match self {
            Self::None => false,
            Self::Bool(value) => *value,
            Self::Int(value) | Self::Duration(value) => *value != 0,
            Self::Float(value) => *value != 0.0,
            Self::String(text) => !text.is_empty(),
            Self::DateTime(value) => !value.is_zero(),
            _ => true,
        }
    }

    /// `clone`, with the commonest cases in line.
    #[inline(always)]
    pub fn share(&self) -> Self {
        match self {
            Self::Int(value) => Self::Int(*value),
            Self::Object(object) => Self::Object(object.clone()),
            _ => self.clone(),
        }
    }

    /// `drop`, without a call for the values that own nothing.
    #[inline(always)]
    pub fn discard(self) {
        if self.owns_nothing() {
            std::mem::forget(self);
        }
    }

    #[inline(always)]
    pub fn owns_nothing(&self) -> bool {
        matches!(self, Self::None | Self::Bool(_) | Self::Int(_) | Self::Float(_))
    }

    #[inline(always)]
    pub fn assign(&mut self, new: Self) {
        if self.owns_nothing() {
            std::mem::forget(std::mem::replace(self, new));
        } else {
            *self = new;
        }
    }

    /// `clone_from`, with the commonest case in line: one row after another.
    #[inline(always)]
    pub fn copy_from(&mut self, new: &Self) {
        match (&mut *self, new) {
            (Self::Object(old), Self::Object(new)) => *old = new.clone(),
            (Self::Int(old), Self::Int(new)) => *old = *new,
            _ => *self = new.clone(),
        }
    }

    #[inline]
    pub fn is_none(&self) -> bool {
        matches!(self, Self::None)
    }

    #[inline]
    pub fn as_number(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            Self::LongInt(value) => Some(value.to_float()),
            _ => None,
        }
    }

    #[inline]
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// An object, or the fields of a host value that passes for one.
    #[inline]
    pub fn as_object(&self) -> Option<&Object> {
        match self {
            Self::Object(object) => Some(object),
            Self::Host(host) => host.as_object(),
            _ => None,
        }
    }

    /// A field of what [`Value::as_object`] gives. A field that holds NONE is `Some`.
    pub fn field(&self, name: &str) -> Option<Self> {
        match self {
            Self::Object(object) => object.get(name),
            Self::Host(host) => host.field(name),
            _ => None,
        }
    }

    pub fn is_container(&self) -> bool {
        matches!(self, Self::Array(_) | Self::Object(_))
    }

    pub fn host(host: impl Host) -> Self {
        Self::Host(Rc::new(host))
    }

    pub fn as_host<T: Host>(&self) -> Option<&T> {
        match self {
            Self::Host(host) => (&**host as &dyn Any).downcast_ref(),
            _ => None,
        }
    }

    /// An object from its fields: `Value::object([("ok", true.into())])`.
    pub fn object<Key: Into<Text>>(fields: impl IntoIterator<Item = (Key, Self)>) -> Self {
        Fields::from_iter(fields).into()
    }
}

/// The depth one level inside a container. Every walk over a value goes through here, which stops
/// it on a cycle and at the deadline.
#[inline]
pub fn deeper(depth: usize) -> Result<usize, Halt> {
    if depth >= MAX_DEPTH {
        let what = "levels in one value (does it contain itself?)";
        return Err(Halt::Exceeded { limit: MAX_DEPTH, what });
    }
    limits::descend()?;
    Ok(depth + 1)
}

/// Asks for the memory of `count` values before an array of that size is built.
pub fn reserve_values(count: usize) -> Result<(), Halt> {
    limits::reserve(count.saturating_mul(size_of::<Value>()))
}

macro_rules! value_from {
    ($($source:ty => |$value:ident| $body:expr,)*) => {$(
        impl From<$source> for Value {
            #[inline]
            fn from($value: $source) -> Self {
                $body
            }
        }
    )*};
}

value_from! {
    bool => |value| Self::Bool(value),
    i64 => |value| Self::Int(value),
    usize => |value| Self::Int(value as i64),
    f64 => |value| Self::Float(value),
    DateTime => |value| Self::DateTime(value),
    Text => |text| Self::String(text),
    &str => |text| Self::String(texts::copied(text)),
    String => |text| Self::String(texts::copied(&text)),
    Vec<u8> => |bytes| Self::Binary(bytes.into()),
    Array => |array| Self::Array(array),
    Vec<Value> => |items| Self::Array(Array::new(items)),
    List => |list| Self::Array(list.into()),
    Object => |object| Self::Object(object),
    Fields => |fields| Self::Object(Object::new(fields)),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::None, Into::into)
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        items.into_iter().map(Into::into).collect::<Vec<Self>>().into()
    }
}
