//! Conversions that both the language and the library use.

use std::time::Duration;

use super::{Value, deeper, reserve_values};
use crate::data::number::decimal;
use crate::duration::{self, ParseError};
use crate::fql::{Error, Result};

const NANOSECONDS_PER_MILLISECOND: i64 = 1_000_000;

impl Value {
    /// As `TO_INT`, range ends and `LIMIT` convert.
    pub fn to_int(&self) -> Result<i64> {
        self.to_int_at(0)
    }

    fn to_int_at(&self, depth: usize) -> Result<i64> {
        let too_large =
            || Error::out_of_range(format_args!("{} does not fit an Int", self.preview()));
        match self {
            Self::Int(value) => Ok(*value),
            Self::LongInt(_) => {
                Err(Error::out_of_range(format_args!("{} does not fit 64 bits", self.preview())))
            }
            Self::Bool(value) => Ok(i64::from(*value)),
            Self::Float(value) => float_to_int(*value).ok_or_else(too_large),
            Self::DateTime(value) => Ok(value.unix_seconds()),
            Self::String(text) => {
                self.check_if_long()?;
                text.parse().map_err(|_| Error::invalid_argument(self.cannot_become("Int")))
            }
            Self::Array(array) => {
                let depth = deeper(depth)?;
                array.items().iter().try_fold(0_i64, |sum, item| match item.to_int_at(depth) {
                    // As upstream, an item that does not convert adds nothing.
                    Err(error) if error.is_catchable() => Ok(sum),
                    whole => sum.checked_add(whole?).ok_or_else(too_large),
                })
            }
            _ => Err(Error::invalid_type(self.cannot_become("Int"))),
        }
    }

    /// As `TO_DURATION` converts: a number is milliseconds.
    pub fn to_nanoseconds(&self) -> Result<i64> {
        self.to_nanoseconds_at(0)
    }

    fn to_nanoseconds_at(&self, depth: usize) -> Result<i64> {
        let nanoseconds = match self {
            Self::None => Some(0),
            Self::Duration(value) => Some(*value),
            Self::Bool(value) => Some(i64::from(*value) * NANOSECONDS_PER_MILLISECOND),
            Self::Int(value) => value.checked_mul(NANOSECONDS_PER_MILLISECOND),
            Self::LongInt(_) => None,
            Self::Float(value) => scale(NANOSECONDS_PER_MILLISECOND, *value),
            Self::String(text) => match duration::parse_nanoseconds(text.trim()) {
                Err(ParseError::Malformed) => {
                    return Err(Error::invalid_argument(self.cannot_become("Duration")));
                }
                parsed => parsed.ok(),
            },
            Self::Array(array) => match &*array.items() {
                [] => Some(0),
                [only] => Some(only.to_nanoseconds_at(deeper(depth)?)?),
                _ => return Err(Error::invalid_argument(self.cannot_become("Duration"))),
            },
            _ => return Err(Error::invalid_type(self.cannot_become("Duration"))),
        };
        nanoseconds.ok_or_else(|| {
            Error::out_of_range(format_args!("{} does not fit a Duration", self.preview()))
        })
    }

    /// How long to wait: a duration that is not negative.
    pub fn to_wait(&self) -> Result<Duration> {
        let negative = |_| {
            Error::invalid_operation(format_args!(
                "cannot wait for {}: it is negative",
                self.preview()
            ))
        };
        u64::try_from(self.to_nanoseconds()?).map(Duration::from_nanos).map_err(negative)
    }

    /// The detail of a failed conversion.
    pub fn cannot_become(&self, type_name: &str) -> String {
        format!("cannot convert {} to {type_name}", self.describe())
    }

    /// A copy that shares no array or object with the original.
    pub fn deep_copy(&self) -> Result<Self> {
        self.deep_copy_at(0)
    }

    fn deep_copy_at(&self, depth: usize) -> Result<Self> {
        Ok(match self {
            Self::Array(array) => {
                let depth = deeper(depth)?;
                reserve_values(array.len())?;
                array.try_map(|item| item.deep_copy_at(depth))?.into()
            }
            Self::Object(object) => {
                let depth = deeper(depth)?;
                object.fields().try_map(|value| value.deep_copy_at(depth))?.into()
            }
            _ => self.clone(),
        })
    }
}

/// Truncates. `None` for NaN and for what does not fit.
pub fn float_to_int(value: f64) -> Option<i64> {
    (-(2_f64.powi(63))..2_f64.powi(63)).contains(&value).then_some(value as i64)
}

/// `nanoseconds` times `factor`, truncated. The factor counts as the decimal that it is written as,
/// so that `100ms * 0.29` is 29ms and not a nanosecond less.
pub(super) fn scale(nanoseconds: i64, factor: f64) -> Option<i64> {
    let (digits, power) = decimal(factor)?;
    times_power_of_ten(i128::from(nanoseconds) * i128::from(digits), 1, power)
}

/// `nanoseconds` divided by `divisor`, which is not zero; otherwise as [`scale`].
pub(super) fn divide(nanoseconds: i64, divisor: f64) -> Option<i64> {
    let (digits, power) = decimal(divisor)?;
    times_power_of_ten(i128::from(nanoseconds), i128::from(digits), -power)
}

fn times_power_of_ten(numerator: i128, denominator: i128, power: i32) -> Option<i64> {
    let factor = 10_i128.saturating_pow(power.unsigned_abs());
    let quotient = match power {
        0.. => numerator.checked_mul(factor)? / denominator,
        _ => numerator / denominator.saturating_mul(factor),
    };
    quotient.try_into().ok()
}
