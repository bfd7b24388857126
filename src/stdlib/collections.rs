//! Functions for several kinds of container.

use super::arguments::iterable;
use crate::fql::Purpose::Question;
use crate::fql::value::ValueSet;
use crate::fql::{Call, Error, Family, Function, Part, Result, Value};

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Collections", functions: &[
    Function::new(&["LENGTH"], "value", |call| Ok(call.value(0).length()?.into()),
        "The number of items, keys, characters or bytes.").reading(Part::Length),
    Function::new(&["COLLECTIONS::COUNT", "COUNT"], "values", |call| Ok(iterable(call, 0)?.length()?.into()),
        "The number of values in an Array, Object or range.").reading(Part::Length),
    Function::new(&["COLLECTIONS::COUNT_DISTINCT", "COUNT_DISTINCT"], "values", count_distinct,
        "The number of different values."),
    Function::new(&["COLLECTIONS::INCLUDES", "INCLUDES"], "container, value", |call| Ok(includes(call)?.into()),
        "Whether it is an item, an Object's value, or part of a String.").purpose(Question),
    Function::new(&["COLLECTIONS::REVERSE", "REVERSE"], "value", reverse, "An Array or a String, backwards."),
]};

fn count_distinct(call: &Call<'_>) -> Result<Value> {
    let distinct = match iterable(call, 0)? {
        range @ Value::Range(..) => return Ok(range.length()?.into()),
        Value::Array(array) => ValueSet::from_values(&array.items())?,
        values => ValueSet::from_values(&values.to_values()?)?,
    };
    Ok(distinct.into_values().len().into())
}

pub fn includes(call: &Call<'_>) -> Result<bool> {
    let container = call.value(0);
    if container.as_str().is_none() && iterable(call, 0).is_err() {
        return Err(Error::invalid_type(format_args!("cannot search in {}", container.describe())));
    }
    container.contains(call.value(1))
}

fn reverse(call: &Call<'_>) -> Result<Value> {
    match call.value(0) {
        Value::String(text) => {
            let mut reversed = String::with_capacity(text.len());
            reversed.extend(text.chars().rev());
            Ok(reversed.into())
        }
        Value::Array(array) => Ok(array.items().iter().rev().cloned().collect()),
        other => Err(Error::invalid_type(format_args!("cannot reverse {}", other.describe()))),
    }
}
