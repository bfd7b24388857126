//! `T::SUBSET`: whether a value has all that an expected one names.

use crate::data::{self, Step};
use crate::error::Note;
use crate::fql::value::json;
use crate::fql::{Call, Error, Result, Value};
use crate::limits;

pub fn holds(call: &Call<'_>) -> Result<bool> {
    let (actual, expected) = (call.value(0), call.value(1));
    match expected.as_object() {
        Some(object) if object.is_empty() => {
            return Err(call.invalid(1, "must name a key, or nothing is checked"));
        }
        None if !matches!(expected, Value::Array(_)) => {
            return Err(call.wrong_type(1, "an Object or an Array"));
        }
        _ => {}
    }
    // The negated form must not pass on a missing value.
    if !matches!(actual, Value::Array(_) | Value::Object(_) | Value::Host(_)) {
        let detail = format!("{} cannot look into {}", call.name, actual.describe());
        return Err(super::assertions::error(call.value(2), &detail)
            .note("it takes an Object or an Array; look for a misspelt key"));
    }
    Ok(first_misfit(actual, expected, &[])?.is_none())
}

/// The paths at which the first argument lacks what the second names.
pub fn differences(call: &Call<'_>) -> Vec<Note> {
    let (actual, expected) = (call.value(0), call.value(1));
    let as_json = || {
        let actual = json::to_data(&without_hosts(actual, expected)?)?;
        Ok::<_, Error>(data::subset_differences(&json::to_data(expected)?, &actual))
    };
    match as_json() {
        Ok(lines) if !lines.is_empty() => lines,
        // JSON has no NaN, and cannot tell a Duration from its text.
        _ => Vec::from_iter(first_misfit(actual, expected, &[]).ok().flatten().map(describe)),
    }
}

/// The path of a part that does not match, and what is there.
struct Misfit {
    path: String,
    expected: &'static str,
    actual: &'static str,
}

fn describe(Misfit { path, expected, actual }: Misfit) -> Note {
    format!("{path}: the expected {expected} does not match the actual {actual}").into()
}

/// The way from the arguments to the parts that are being compared, innermost step first.
struct Trail<'a>(Step<'a>, &'a [Trail<'a>]);

fn first_misfit(actual: &Value, expected: &Value, trail: &[Trail<'_>]) -> Result<Option<Misfit>> {
    limits::descend()?;
    let misfit = |trail: &[Trail<'_>], expected: &Value, actual| {
        let steps = std::iter::successors(trail.first(), |inner| inner.1.first());
        let mut path: Vec<_> = steps.map(|inner| inner.0).collect();
        path.reverse();
        Some(Misfit { path: data::write_path(&path), expected: expected.type_name(), actual })
    };
    match (actual, expected) {
        (Value::Object(_) | Value::Host(_), _) if let Some(object) = expected.as_object() => {
            for (key, expected) in object.fields().iter() {
                let trail = [Trail(Step::Key(key), trail)];
                let found = match field(actual, key)? {
                    Some(actual) => first_misfit(&actual, expected, &trail)?,
                    None => misfit(&trail, expected, "lack of that key"),
                };
                if found.is_some() {
                    return Ok(found);
                }
            }
            Ok(None)
        }
        (Value::Array(actual), Value::Array(expected)) if actual.len() == expected.len() => {
            for (index, (actual, expected)) in
                actual.to_vec().iter().zip(expected.to_vec()).enumerate()
            {
                let found = first_misfit(actual, &expected, &[Trail(Step::Index(index), trail)])?;
                if found.is_some() {
                    return Ok(found);
                }
            }
            Ok(None)
        }
        _ if actual.equals(expected)? => Ok(None),
        _ => Ok(misfit(trail, expected, actual.type_name())),
    }
}

/// Unlike `value[key]`, it tells a key that holds NONE from one that is missing. A host value,
/// such as a reply's headers, may know a key by another spelling.
fn field(value: &Value, key: &str) -> Result<Option<Value>> {
    if let Some(found) = value.as_object().and_then(|object| object.get(key)) {
        return Ok(Some(found));
    }
    match value {
        Value::Host(host) => Ok(Some(host.get(&key.into())?).filter(|found| !found.is_none())),
        _ => Ok(None),
    }
}

/// `actual`, with each host value replaced by an Object of the keys that `expected` names.
fn without_hosts(actual: &Value, expected: &Value) -> Result<Value> {
    limits::descend()?;
    match (actual, expected) {
        (Value::Object(_) | Value::Host(_), _) if let Some(object) = expected.as_object() => {
            let mut fields = match actual {
                Value::Object(own) => {
                    own.fields().iter().map(|(k, v)| (k.clone(), v.clone())).collect()
                }
                _ => Vec::new(),
            };
            for (key, expected) in object.fields().iter() {
                if let Some(found) = field(actual, key)? {
                    fields.push((key.clone(), without_hosts(&found, expected)?));
                }
            }
            Ok(Value::object(fields))
        }
        (Value::Array(items), Value::Array(expected)) => {
            let mut plain = items.to_vec();
            for (item, expected) in plain.iter_mut().zip(expected.to_vec()) {
                *item = without_hosts(item, &expected)?;
            }
            Ok(plain.into())
        }
        _ => Ok(actual.clone()),
    }
}
