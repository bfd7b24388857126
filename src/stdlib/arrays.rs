//! Arrays. Each function here leaves its arguments alone and gives a new, shallow array.

use super::arguments::{flag, lenient_limit};
use crate::fql::Purpose::Question;
use crate::fql::value::{ValueSet, reserve_values, sort_values};
use crate::fql::{Call, Family, Function, Growth, Result, Value};
use crate::limits;

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Arrays", functions: &[
    Function::new(&["ARRAYS::FIRST", "FIRST"], "array", |call| Ok(call.array(0)?.get(0).into()),
        "The first item, or NONE."),
    Function::new(&["ARRAYS::LAST", "LAST"], "array", |call| Ok(call.array(0)?.items().last().cloned().into()),
        "The last item, or NONE."),
    Function::new(&["ARRAYS::AT", "NTH"], "array, index", |call| Ok(call.array(0)?.get(index(call, 1)?).into()),
        "The item at an index from 0, or NONE."),
    Function::new(&["ARRAYS::CONTAINS"], "array, value", |call| Ok(position(call)?.is_some().into()),
        "Whether an item equals the value.").purpose(Question),
    Function::new(&["ARRAYS::INDEX_OF"], "array, value", index_of, "The index of the first equal item, or -1."),
    Function::new(&["POSITION"], "array, value, asIndex?",
        |call| if flag(call, 2)? { index_of(call) } else { Ok(position(call)?.is_some().into()) },
        "`ARRAYS::CONTAINS`, or with `asIndex`, `ARRAYS::INDEX_OF`.").purpose(Question),
    Function::new(&["ARRAYS::APPEND"], "array, value", append, "A copy with the value at the end.")
        .growing(Growth::Item),
    Function::new(&["APPEND", "PUSH"], "array, value, unique?", append,
        "As `ARRAYS::APPEND`; with `unique`, a value that is there already is not added.").growing(Growth::Item),
    Function::new(&["UNSHIFT"], "array, value, unique?", unshift,
        "A copy with the value at the start; with `unique`, equal items are dropped."),
    Function::new(&["POP"], "array", |call| without_index(call, call.array(0)?.len().wrapping_sub(1)),
        "A copy without the last item."),
    Function::new(&["SHIFT"], "array", |call| without_index(call, 0), "A copy without the first item."),
    Function::new(&["ARRAYS::REMOVE"], "array, value", remove, "A copy without the items that equal the value."),
    Function::new(&["REMOVE_VALUE"], "array, value, limit?", remove, "As `ARRAYS::REMOVE`, for at most `limit` items."),
    Function::new(&["ARRAYS::REMOVE_AT", "REMOVE_NTH"], "array, index", |call| without_index(call, index(call, 1)?),
        "A copy without the item at the index, if there is one."),
    Function::new(&["ARRAYS::SLICE", "SLICE"], "array, start, length?", slice,
        "The items from index `start`; empty if a number is negative."),
    Function::new(&["ARRAYS::CONCAT", "UNION"], "array, other, more...", concat,
        "The items of all the arrays, duplicates included.").growing(Growth::Items),
    Function::new(&["ARRAYS::FLATTEN", "FLATTEN"], "array, depth?", flatten,
        "Replaces inner arrays by their items, one level deep or `depth`."),
    Function::new(&["ARRAYS::UNIQUE", "UNIQUE"], "array", |call| Ok(unique(call)?.into()),
        "The first occurrence of each value."),
    Function::new(&["ARRAYS::SORTED", "SORTED"], "array", |call| Ok(sort_values(copy(call)?)?.into()),
        "The items in ascending order."),
    Function::new(&["SORTED_UNIQUE"], "array", |call| Ok(sort_values(unique(call)?)?.into()),
        "The different items in ascending order."),
    Function::new(&["ARRAYS::RANGE", "RANGE"], "start, end, step?", range,
        "Floats from `start` up to and with `end`; the step is 1 unless given."),
]};

/// A negative index is past the end of any array.
pub fn index(call: &Call<'_>, argument: usize) -> Result<usize> {
    Ok(usize::try_from(call.int(argument)?).unwrap_or(usize::MAX))
}

/// The items of the first argument.
pub fn copy(call: &Call<'_>) -> Result<Vec<Value>> {
    call.array(0)?;
    call.value(0).to_values()
}

fn joined(parts: &[&[Value]]) -> Result<Value> {
    reserve_values(parts.iter().map(|part| part.len()).sum())?;
    Ok(parts.concat().into())
}

fn position(call: &Call<'_>) -> Result<Option<usize>> {
    for (index, item) in call.array(0)?.items().iter().enumerate() {
        if item.equals(call.value(1))? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn index_of(call: &Call<'_>) -> Result<Value> {
    Ok(position(call)?.map_or(Value::Int(-1), Value::from))
}

fn append(call: &Call<'_>) -> Result<Value> {
    let items = call.array(0)?.items();
    let is_known = flag(call, 2)? && position(call)?.is_some();
    joined(&[&items, if is_known { &[] } else { &call.arguments[1..2] }])
}

fn unshift(call: &Call<'_>) -> Result<Value> {
    let rest = without_value(call, if flag(call, 2)? { usize::MAX } else { 0 })?;
    joined(&[&call.arguments[1..2], &rest])
}

fn without_index(call: &Call<'_>, index: usize) -> Result<Value> {
    let items = call.array(0)?.items();
    let (before, rest) = items.split_at(index.min(items.len()));
    joined(&[before, rest.get(1..).unwrap_or_default()])
}

/// The items of the first argument, less the first `limit` that equal the second.
pub fn without_value(call: &Call<'_>, mut limit: usize) -> Result<Vec<Value>> {
    let items = call.array(0)?.items();
    reserve_values(items.len())?;
    let mut kept = Vec::with_capacity(items.len());
    for item in items.iter() {
        if limit > 0 && item.equals(call.value(1))? { limit -= 1 } else { kept.push(item.clone()) }
    }
    Ok(kept)
}

fn remove(call: &Call<'_>) -> Result<Value> {
    Ok(without_value(call, lenient_limit(call, 2)?)?.into())
}

fn slice(call: &Call<'_>) -> Result<Value> {
    let items = call.array(0)?.items();
    let rest = items.get(index(call, 1)?..).unwrap_or_default();
    let length = call.optional(2, Call::int)?.map_or(usize::MAX, |length| length.max(0) as usize);
    joined(&[&rest[..length.min(rest.len())]])
}

fn concat(call: &Call<'_>) -> Result<Value> {
    let arrays = (0..call.arguments.len()).map(|index| Ok(call.array(index)?.items()));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    joined(&arrays.iter().map(|items| &**items).collect::<Vec<_>>())
}

fn flatten(call: &Call<'_>) -> Result<Value> {
    let (array, depth) = (call.array(0)?, call.optional(1, Call::int)?.unwrap_or(1));
    Ok(array.flatten(depth.max(0) as usize)?.into())
}

fn unique(call: &Call<'_>) -> Result<Vec<Value>> {
    Ok(ValueSet::from_values(&call.array(0)?.items())?.into_values())
}

fn range(call: &Call<'_>) -> Result<Value> {
    let (start, end) = (call.number(0)?, call.number(1)?);
    let step = call.optional(2, Call::number)?.unwrap_or(1.0);
    if let Some(index) = [start, end, step].iter().position(|number| !number.is_finite()) {
        return Err(call.invalid(index, "must be finite"));
    }
    if step == 0.0 {
        return Err(call.invalid(2, "must not be zero"));
    }
    let stuck = || call.invalid(0, "must be small enough for the step to change it");
    if start != end && start + step == start {
        return Err(stuck());
    }
    let count = (((end - start) / step) as usize).saturating_add(1);
    reserve_values(count)?;
    let (mut items, mut next) = (Vec::with_capacity(count.min(1 << 24)), start);
    // Steps are added up, as upstream does, so that rounding gives the same items.
    while if step > 0.0 { next <= end } else { next >= end } {
        limits::check()?;
        items.push(Value::Float(next));
        if next == end {
            break;
        }
        next = Some(next + step).filter(|later| *later != next).ok_or_else(stuck)?;
    }
    Ok(items.into())
}
