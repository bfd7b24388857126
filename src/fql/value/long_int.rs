//! Whole numbers beyond 64 bits, which only come from JSON or YAML. Scripts see them as Ints. They
//! are compared, hashed and written exactly; arithmetic takes the nearest Float.

use std::cmp::Ordering;

use super::{Text, Value};

/// A number with more digits than this is past the largest Float.
const MAX_FLOAT_DIGITS: usize = 309;

/// The decimal digits, after a `-` if it is negative. It never fits an `i64`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LongInt(Text);

impl Value {
    /// The Int for `digits`, which may have a `-` and have no leading zero.
    pub fn from_digits(digits: &str) -> Self {
        digits.parse().map_or_else(|_| Self::LongInt(LongInt(digits.into())), Self::Int)
    }

    /// Whether it is an Int of any size.
    pub fn is_int(&self) -> bool {
        matches!(self, Self::Int(_) | Self::LongInt(_))
    }
}

impl LongInt {
    /// The exact value of a finite Float that does not fit an `i64`.
    pub(super) fn from_float(float: f64) -> Option<Self> {
        let is_long = float.is_finite() && super::float_to_int(float).is_none();
        is_long.then(|| Self(format!("{float:.0}").into()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn is_negative(&self) -> bool {
        self.0.starts_with('-')
    }

    /// The nearest Float, which may be infinite.
    #[cold]
    pub fn to_float(&self) -> f64 {
        // Enough to tell that it is infinite, so that the time does not grow with the length.
        let start = &self.0[..self.0.len().min(MAX_FLOAT_DIGITS + 2)];
        start.parse().unwrap_or(f64::NAN)
    }

    pub(super) fn negated(&self) -> Value {
        match self.0.strip_prefix('-') {
            Some(digits) => Value::from_digits(digits),
            None => Value::from_digits(&format!("-{}", self.0)),
        }
    }

    /// `None` unless `other` is a number. NaN is above every number.
    #[cold]
    pub(super) fn compare(&self, other: &Value) -> Option<Ordering> {
        let by_sign = if self.is_negative() { Ordering::Less } else { Ordering::Greater };
        Some(match other {
            Value::LongInt(other) if self.is_negative() == other.is_negative() => {
                let by_size = (self.0.len(), &self.0).cmp(&(other.0.len(), &other.0));
                if self.is_negative() { by_size.reverse() } else { by_size }
            }
            Value::LongInt(_) | Value::Int(_) => by_sign,
            Value::Float(float) => match Self::from_float(*float) {
                Some(whole) => self.compare(&Value::LongInt(whole))?,
                None if float.is_finite() => by_sign,
                None if *float == f64::NEG_INFINITY => Ordering::Greater,
                None => Ordering::Less,
            },
            _ => return None,
        })
    }
}

/// How far apart two whole numbers are, given their digits. Only the result is rounded.
pub fn digits_distance(left: &str, right: &str) -> f64 {
    let digit_at = |number: &str, power: usize| {
        let digits = number.trim_start_matches('-').as_bytes();
        let digit = digits.iter().rev().nth(power).map_or(0.0, |digit| f64::from(digit - b'0'));
        if number.starts_with('-') { -digit } else { digit }
    };
    let mut difference = 0.0_f64;
    for power in (0..left.len().max(right.len())).rev() {
        difference = difference * 10.0 + (digit_at(left, power) - digit_at(right, power));
    }
    difference.abs()
}
