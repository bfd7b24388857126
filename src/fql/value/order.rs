//! Equality, order and hashing, which must agree with each other.

use std::cmp::Ordering;
use std::hash::{BuildHasher, Hash, Hasher};
use std::rc::Rc;

use foldhash::fast::RandomState;

use super::{Fields, LongInt, Value, deeper};
use crate::fql::{Error, Result};
use crate::limits::{self, Halt};

/// From this many bytes, reading a text costs far more than a look at the deadline.
const LONG: usize = 256;

impl Value {
    /// Deep equality that never converts. It fails only at a limit.
    #[inline]
    pub fn equals(&self, other: &Self) -> Result<bool> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Ok(left == right),
            (Self::String(left), Self::String(right)) if left.len() < LONG => Ok(left == right),
            _ => equal(self, other, 0),
        }
    }

    /// FQL's order: by type, then containers by size before contents.
    #[inline]
    pub fn compare(&self, other: &Self) -> Result<Ordering> {
        match (self, other) {
            (Self::Int(left), Self::Int(right)) => Ok(left.cmp(right)),
            (Self::String(left), Self::String(right)) if left.len() < LONG => Ok(left.cmp(right)),
            _ => order(self, other, 0),
        }
    }

    /// Call it before reading all of a value that may be text. A small array can hold one long text
    /// a million times, so a walk over it is not bounded by the memory limit.
    #[inline]
    pub fn check_if_long(&self) -> Result<(), Halt> {
        match self {
            Self::String(text) if text.len() >= LONG => limits::check(),
            Self::LongInt(value) if value.as_str().len() >= LONG => limits::check(),
            Self::Binary(bytes) if bytes.len() >= LONG => limits::check(),
            _ => Ok(()),
        }
    }
}

fn equal(left: &Value, right: &Value, depth: usize) -> Result<bool> {
    Ok(match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            let (left, right, depth) = (left.items(), right.items(), deeper(depth)?);
            if left.len() != right.len() {
                return Ok(false);
            }
            for (left, right) in left.iter().zip(right.iter()) {
                if !equal(left, right, depth)? {
                    return Ok(false);
                }
            }
            true
        }
        (Value::Object(left), Value::Object(right)) => {
            let (left, right, depth) = (left.fields(), right.fields(), deeper(depth)?);
            if left.len() != right.len() {
                return Ok(false);
            }
            for (key, left) in left.iter() {
                if !right.get(key).map_or(Ok(false), |right| equal(left, right, depth))? {
                    return Ok(false);
                }
            }
            true
        }
        (Value::Host(host), other) | (other, Value::Host(host))
            if let Some(object) = host.as_object() =>
        {
            equal(&object.clone().into(), other, depth)?
        }
        (Value::Host(host), Value::Host(other)) => Rc::ptr_eq(host, other) || host.equals(right)?,
        (Value::Host(host), list @ Value::Array(_))
        | (list @ Value::Array(_), Value::Host(host)) => host.equals(list)?,
        _ => {
            left.check_if_long()?;
            order_scalars(left, right) == Some(Ordering::Equal)
        }
    })
}

fn order(left: &Value, right: &Value, depth: usize) -> Result<Ordering> {
    left.check_if_long()?;
    if let Some(ordering) = order_scalars(left, right) {
        return Ok(ordering);
    }
    match (left, right) {
        (Value::Array(left), Value::Array(right)) => {
            let (left, right, depth) = (left.items(), right.items(), deeper(depth)?);
            let pairs = left.iter().zip(right.iter());
            first_difference(
                left.len().cmp(&right.len()),
                pairs.map(|(left, right)| order(left, right, depth)),
            )
        }
        (Value::Object(left), Value::Object(right)) => {
            let (left, right, depth) = (left.fields(), right.fields(), deeper(depth)?);
            let pairs = sorted_fields(&left).into_iter().zip(sorted_fields(&right));
            // As upstream: where keys differ, the object with the larger key comes first.
            let orderings = pairs.map(|(left, right)| match right.0.cmp(left.0) {
                Ordering::Equal => order(left.1, right.1, depth),
                unequal => Ok(unequal),
            });
            first_difference(left.len().cmp(&right.len()), orderings)
        }
        _ => match (rank(left), rank(right)) {
            (Some(left), Some(right)) => Ok(left.cmp(&right)),
            _ => Err(Error::invalid_operation(format_args!(
                "cannot order {} against {}",
                left.describe(),
                right.describe()
            ))),
        },
    }
}

fn first_difference(
    by_size: Ordering,
    mut rest: impl Iterator<Item = Result<Ordering>>,
) -> Result<Ordering> {
    if by_size.is_ne() {
        return Ok(by_size);
    }
    rest.find(|ordering| !matches!(ordering, Ok(Ordering::Equal))).unwrap_or(Ok(Ordering::Equal))
}

fn sorted_fields(fields: &Fields) -> Vec<(&str, &Value)> {
    let mut sorted: Vec<_> = fields.iter().map(|(key, value)| (key.as_str(), value)).collect();
    sorted.sort_unstable_by_key(|&(key, _)| key);
    sorted
}

/// `None` unless both are scalars of one kind.
fn order_scalars(left: &Value, right: &Value) -> Option<Ordering> {
    Some(match (left, right) {
        (Value::None, Value::None) => Ordering::Equal,
        (Value::Bool(left), Value::Bool(right)) => left.cmp(right),
        (Value::Int(left), Value::Int(right)) | (Value::Duration(left), Value::Duration(right)) => {
            left.cmp(right)
        }
        (Value::Float(left), Value::Float(right)) => {
            left.partial_cmp(right).unwrap_or_else(|| left.is_nan().cmp(&right.is_nan()))
        }
        (Value::Int(left), Value::Float(right)) => order_int_and_float(*left, *right),
        (Value::Float(left), Value::Int(right)) => order_int_and_float(*right, *left).reverse(),
        (Value::String(left), Value::String(right)) => left.cmp(right),
        (Value::DateTime(left), Value::DateTime(right)) => {
            left.nanoseconds().cmp(&right.nanoseconds())
        }
        (Value::Binary(left), Value::Binary(right)) => {
            (left.len(), left).cmp(&(right.len(), right))
        }
        (Value::Range(start, end), Value::Range(other_start, other_end)) => {
            (start, end).cmp(&(other_start, other_end))
        }
        (Value::LongInt(left), _) => left.compare(right)?,
        (_, Value::LongInt(right)) => right.compare(left)?.reverse(),
        _ => return None,
    })
}

/// Exact beyond 2^53, where converting the Int would round it. NaN is above every number.
fn order_int_and_float(int: i64, float: f64) -> Ordering {
    match (int as f64).partial_cmp(&float) {
        Some(Ordering::Equal) => i128::from(int).cmp(&(float as i128)),
        ordering => ordering.unwrap_or(Ordering::Less),
    }
}

/// The place of a type in the order across types, for those that have one.
fn rank(value: &Value) -> Option<u8> {
    Some(match value {
        Value::None => 0,
        Value::Bool(_) => 1,
        Value::Int(_) | Value::LongInt(_) | Value::Float(_) => 2,
        Value::String(_) => 3,
        Value::DateTime(_) => 4,
        Value::Binary(_) => 5,
        Value::Array(_) => 6,
        Value::Object(_) => 7,
        Value::Duration(_) | Value::Range(..) | Value::Host(_) => return None,
    })
}

pub(super) fn hash(value: &Value, state: &RandomState, depth: usize) -> Result<u64> {
    value.check_if_long()?;
    let mut hasher = state.build_hasher();
    match value {
        Value::None => {}
        Value::Bool(value) => value.hash(&mut hasher),
        Value::Int(value) | Value::Duration(value) => value.hash(&mut hasher),
        Value::LongInt(value) => value.hash(&mut hasher),
        Value::Float(value) if value.is_nan() => {}
        // A whole Float hashes as the Int that it equals.
        Value::Float(value) if let Some(whole) = LongInt::from_float(*value) => {
            whole.hash(&mut hasher)
        }
        Value::Float(value) if *value == (*value as i64) as f64 => {
            (*value as i64).hash(&mut hasher)
        }
        Value::Float(value) => value.to_bits().hash(&mut hasher),
        Value::DateTime(value) => value.nanoseconds().hash(&mut hasher),
        Value::Range(start, end) => (start, end).hash(&mut hasher),
        Value::String(text) => hasher.write(text.as_bytes()),
        Value::Binary(bytes) => hasher.write(bytes),
        Value::Array(array) => {
            let depth = deeper(depth)?;
            for item in array.items().iter() {
                hasher.write_u64(hash(item, state, depth)?);
            }
        }
        Value::Object(object) => {
            let (depth, mut sum) = (deeper(depth)?, 0_u64);
            // A sum, because key order does not count.
            for (key, value) in object.fields().iter() {
                sum = sum.wrapping_add(state.hash_one((key.as_str(), hash(value, state, depth)?)));
            }
            hasher.write_u64(sum);
        }
        Value::Host(host) => match host.as_object() {
            Some(object) => return hash(&object.clone().into(), state, depth),
            None => hasher.write_u64(host.hash_code()?),
        },
    }
    Ok(hasher.finish())
}
