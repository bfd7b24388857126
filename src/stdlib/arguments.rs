//! Kinds of arguments that several families read.

use crate::fql::{Call, Error, Result, Text, Value};

/// An Int that is not negative.
pub fn count(call: &Call<'_>, index: usize) -> Result<usize> {
    usize::try_from(call.int(index)?).map_err(|_| call.invalid(index, "must not be negative"))
}

/// An optional [`count`]; without it there is no limit.
pub fn limit(call: &Call<'_>, index: usize) -> Result<usize> {
    Ok(call.optional(index, count)?.unwrap_or(usize::MAX))
}

/// An optional Int, where a negative one also means no limit.
pub fn lenient_limit(call: &Call<'_>, index: usize) -> Result<usize> {
    Ok(usize::try_from(call.optional(index, Call::int)?.unwrap_or(-1)).unwrap_or(usize::MAX))
}

/// An optional Boolean.
pub fn flag(call: &Call<'_>, index: usize) -> Result<bool> {
    Ok(call.optional(index, Call::boolean)?.unwrap_or(false))
}

pub fn iterable<'a>(call: &Call<'a>, index: usize) -> Result<&'a Value> {
    match call.value(index) {
        value @ (Value::Array(_) | Value::Object(_) | Value::Range(..) | Value::Host(_)) => {
            Ok(value)
        }
        _ => Err(call.wrong_type(index, "an Array, an Object or a range")),
    }
}

/// The arguments from `start` on, or the items of an Array that stands alone in their place.
/// `convert` refuses what is not of the type named by `expected`.
pub fn list<T>(
    call: &Call<'_>,
    start: usize,
    expected: &str,
    convert: impl Fn(&Value) -> Option<T>,
) -> Result<Vec<T>> {
    match &call.arguments[start..] {
        [Value::Array(_)] => items(call, start, expected, convert),
        _ => (start..call.arguments.len())
            .map(|index| convert(call.value(index)).ok_or_else(|| call.wrong_type(index, expected)))
            .collect(),
    }
}

/// The items of an Array, all of the type named by `expected`.
pub fn items<T>(
    call: &Call<'_>,
    index: usize,
    expected: &str,
    convert: impl Fn(&Value) -> Option<T>,
) -> Result<Vec<T>> {
    let convert = |item| convert(item).ok_or_else(|| wrong_item(call, index, expected, item));
    call.array(index)?.items().iter().map(convert).collect()
}

pub fn as_text(value: &Value) -> Option<Text> {
    if let Value::String(text) = value { Some(text.clone()) } else { None }
}

#[cold]
pub fn wrong_item(call: &Call<'_>, index: usize, expected: &str, item: &Value) -> Error {
    let (name, position, actual) = (call.name, index + 1, item.describe());
    Error::invalid_argument_type(format_args!(
        "each item in argument {position} of {name} must be {expected}, got {actual}"
    ))
}
