//! Testing and converting types.

use jiff::tz::Offset;

use super::dates;
use crate::date_layout::RFC_3339;
use crate::fql::Purpose::Question;
use crate::fql::value::deeper;
use crate::fql::{Call, DateTime, Error, Family, Fields, Function, Result, Text, Value};
use crate::limits;

macro_rules! type_test {
    ($names:expr, $pattern:pat, $summary:expr) => {
        Function::new(
            $names,
            "value",
            |call| Ok(matches!(call.value(0), $pattern).into()),
            $summary,
        )
        .purpose(Question)
    };
}

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Types", functions: &[
    Function::new(&["TYPENAME"], "value", |call| Ok(call.value(0).type_name().into()),
        "The name of the type, such as `Int`; a range is `Iterable`."),
    type_test!(&["IS_NONE"], Value::None, "Whether it is NONE."),
    type_test!(&["IS_BOOL"], Value::Bool(_), "Whether it is a Boolean."),
    type_test!(&["IS_INT"], Value::Int(_) | Value::LongInt(_), "Whether it is an Int; `1.0` is not."),
    type_test!(&["IS_FLOAT"], Value::Float(_), "Whether it is a Float."),
    type_test!(&["IS_STRING"], Value::String(_), "Whether it is a String."),
    type_test!(&["IS_DURATION"], Value::Duration(_), "Whether it is a Duration."),
    type_test!(&["IS_DATETIME"], Value::DateTime(_), "Whether it is a DateTime."),
    type_test!(&["IS_BINARY"], Value::Binary(_), "Whether it is Binary."),
    type_test!(&["IS_ARRAY", "IS_LIST"], Value::Array(_), "Whether it is an Array; a range is not."),
    Function::new(&["IS_OBJECT", "IS_MAP"], "value", |call| Ok(call.value(0).as_object().is_some().into()),
        "Whether it is an Object.").purpose(Question),
    Function::new(&["IS_NAN"], "value", |call| Ok(call.value(0).as_number().is_some_and(f64::is_nan).into()),
        "Whether it is the Float NaN.").purpose(Question),
    Function::new(&["TO_BOOL"], "value", |call| Ok(call.value(0).is_truthy().into()),
        "Whether it is truthy; `\"false\"`, `[]` and `{}` are.").purpose(Question),
    Function::new(&["TO_INT"], "value", to_int,
        "An Int: a Float is truncated, a String read, a DateTime is Unix seconds and an Array is the sum of the items that convert."),
    Function::new(&["TO_FLOAT"], "value", |call| Ok(to_float(call.value(0))?.into()),
        "A Float, from what `TO_INT` takes and from Strings such as `\"1.5e3\"`."),
    Function::new(&["TO_NUMBER"], "value", to_number,
        "An Int as it is, and anything else as `TO_FLOAT` gives it."),
    Function::new(&["TO_STRING"], "value", |call| Ok(call.value(0).to_text()?.into()),
        "The string form: empty for NONE, the text in Binary, JSON for an Array or Object."),
    Function::new(&["TO_BINARY"], "value", |call| to_binary(call.value(0)),
        "The bytes of the string form."),
    Function::new(&["TO_ARRAY"], "value", to_array,
        "The values of an Array, Object or range; `[]` for NONE and Binary, and `[value]` for the rest."),
    Function::new(&["TO_OBJECT"], "value", to_object,
        "An Object as it is, items under the keys `\"0\"`, `\"1\"` and so on, or else `{}`."),
    Function::new(&["TO_DATETIME"], "value, unit?", to_datetime,
        "A DateTime from RFC 3339 text, or from a count of `s`, `ms`, `us` or `ns` since 1970."),
    Function::new(&["TO_DURATION"], "value", |call| Ok(Value::Duration(call.value(0).to_nanoseconds()?)),
        "A Duration from milliseconds, or from text such as `\"1h30m\"`."),
]};

fn to_int(call: &Call<'_>) -> Result<Value> {
    match call.value(0) {
        whole if whole.is_int() => Ok(whole.clone()),
        other => Ok(other.to_int()?.into()),
    }
}

pub fn to_float(value: &Value) -> Result<f64> {
    to_float_at(value, 0)
}

fn to_float_at(value: &Value, depth: usize) -> Result<f64> {
    match value {
        Value::Float(number) => Ok(*number),
        Value::LongInt(number) => Ok(number.to_float()),
        Value::Int(_) | Value::Bool(_) | Value::DateTime(_) => Ok(value.to_int()? as f64),
        Value::String(text) => {
            value.check_if_long()?;
            parse_float(text).ok_or_else(|| Error::invalid_argument(value.cannot_become("Float")))
        }
        Value::Array(array) => {
            let depth = deeper(depth)?;
            array.items().iter().try_fold(0.0, |sum, item| match to_float_at(item, depth) {
                Err(error) if error.is_catchable() => Ok(sum),
                number => Ok(sum + number?),
            })
        }
        _ => Err(Error::invalid_type(value.cannot_become("Float"))),
    }
}

fn parse_float(text: &str) -> Option<f64> {
    let is_digit = |character: char| character.is_ascii_digit();
    let separates_digits = |(position, _): (usize, _)| {
        text[..position].ends_with(is_digit) && text[position + 1..].starts_with(is_digit)
    };
    let number: f64 = match text.contains('_') && text.match_indices('_').all(separates_digits) {
        true => text.replace('_', "").parse().ok()?,
        false => text.parse().ok()?,
    };
    // Infinity may be spelled out, but not reached by overflow.
    (number.is_finite() || !text.contains(is_digit)).then_some(number)
}

fn to_number(call: &Call<'_>) -> Result<Value> {
    match call.value(0) {
        whole if whole.is_int() => Ok(whole.clone()),
        other => Ok(to_float(other)?.into()),
    }
}

fn to_binary(value: &Value) -> Result<Value> {
    match value {
        Value::Binary(_) => Ok(value.clone()),
        _ => Ok(Value::Binary(value.to_text()?.as_bytes().into())),
    }
}

/// `None` for what cannot be iterated.
fn values(value: &Value) -> Result<Option<Vec<Value>>> {
    match value {
        Value::Array(_) | Value::Object(_) | Value::Range(..) => value.to_values().map(Some),
        Value::Host(host) => match host.iterate() {
            Ok(items) => items.map(|item| Ok(item?.0)).collect::<Result<_>>().map(Some),
            Err(error) if error.is_catchable() => Ok(None),
            Err(error) => Err(error),
        },
        _ => Ok(None),
    }
}

fn to_array(call: &Call<'_>) -> Result<Value> {
    let value = call.value(0);
    Ok(match value {
        Value::None | Value::Binary(_) => Vec::<Value>::new().into(),
        _ => values(value)?.unwrap_or_else(|| vec![value.clone()]).into(),
    })
}

fn to_object(call: &Call<'_>) -> Result<Value> {
    if let Some(object) = call.value(0).as_object() {
        return Ok(object.clone().into());
    }
    let mut fields = Fields::new();
    for (index, value) in values(call.value(0))?.into_iter().flatten().enumerate() {
        limits::check()?;
        fields.insert(Text::from(itoa::Buffer::new().format(index)), value);
    }
    Ok(fields.into())
}

fn to_datetime(call: &Call<'_>) -> Result<Value> {
    let value = call.value(0);
    let nanoseconds = match (value, call.arguments.len()) {
        (Value::DateTime(_), 1) => return Ok(value.clone()),
        (Value::String(text), 1) => return dates::parse(text, RFC_3339),
        (Value::DateTime(_) | Value::String(_), _) => {
            epoch_unit(call)?;
            return Err(call.invalid(1, "is only for a number"));
        }
        (Value::Int(_) | Value::LongInt(_) | Value::Float(_), 1) => {
            return Err(call.invalid(0, "is a number, so it needs a unit: s, ms, us or ns"));
        }
        (Value::Int(count), _) => i128::from(*count) * epoch_unit(call)?,
        (Value::LongInt(count), _) => {
            count.as_str().parse().unwrap_or(i128::MAX).saturating_mul(epoch_unit(call)?)
        }
        (Value::Float(count), _) if count.is_finite() => {
            let unit = epoch_unit(call)?;
            (*count as i128)
                .saturating_mul(unit)
                .saturating_add((count.fract() * unit as f64) as i128)
        }
        (Value::Float(_), _) => return Err(call.invalid(0, "must be finite")),
        _ => return Err(Error::invalid_type(value.cannot_become("DateTime"))),
    };
    Ok(DateTime::from_nanoseconds(nanoseconds, Offset::UTC)?.into())
}

/// In nanoseconds.
fn epoch_unit(call: &Call<'_>) -> Result<i128> {
    let not_text = || Error::invalid_type(call.value(1).cannot_become("a unit of time"));
    match call.value(1).as_str().ok_or_else(not_text)?.to_lowercase().as_str() {
        "s" | "sec" | "second" | "seconds" => Ok(1_000_000_000),
        "ms" | "millisecond" | "milliseconds" => Ok(1_000_000),
        "us" | "µs" | "μs" | "microsecond" | "microseconds" => Ok(1000),
        "ns" | "nanosecond" | "nanoseconds" => Ok(1),
        _ => Err(call.invalid(1, "must be s, ms, us or ns")),
    }
}
