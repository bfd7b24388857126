//! Arrays. Each function here leaves its arguments alone and gives a new, shallow array.

use super::arguments::{flag, lenient_limit};
use crate::fql::Purpose::Question;
use crate::fql::value::{List, ValueSet, reserve_values, sort_values};
use crate::fql::{Call, Family, Function, Part, Result, Value};
use crate::limits;

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Arrays", functions: &[
    Function::new(&["ARRAYS::FIRST", "FIRST"], "array", |call| Ok(call.array(0)?.get(0).into()),
        "The first item, or NONE.").reading(Part::Ends),
    Function::new(&["ARRAYS::LAST", "LAST"], "array", |call| Ok(call.array(0)?.items().last().cloned().into()),
        "The last item, or NONE.").reading(Part::Ends),
    Function::new(&["ARRAYS::AT", "NTH"], "array, index", |call| Ok(call.array(0)?.get(index(call, 1)?).into()),
        "The item at an index from 0, or NONE."),
    Function::new(&["ARRAYS::CONTAINS"], "array, value", |call| Ok(position(call)?.is_some().into()),
        "Whether an item equals the value.").purpose(Question),
    Function::new(&["ARRAYS::INDEX_OF"], "array, value", index_of, "The index of the first equal item, or -1."),
    Function::new(&["POSITION"], "array, value, asIndex?",
        |call| if flag(call, 2)? { index_of(call) } else { Ok(position(call)?.is_some().into()) },
        "`ARRAYS::CONTAINS`, or with `asIndex`, `ARRAYS::INDEX_OF`.").purpose(Question),
    Function::new(&["ARRAYS::APPEND"], "array, value", append, "A copy with the value at the end."),
    Function::new(&["APPEND", "PUSH"], "array, value, unique?", append,
        "As `ARRAYS::APPEND`; with `unique`, a value that is there already is not added."),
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
        "The items of all the arrays, duplicates included."),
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
    let mut list = call.array(0)?.copy()?;
    if !flag(call, 2)? || position(call)?.is_none() {
        list.push(call.value(1).clone());
    }
    Ok(list.into())
}

fn unshift(call: &Call<'_>) -> Result<Value> {
    let mut list = without_value(call, if flag(call, 2)? { usize::MAX } else { 0 })?;
    list.splice(0..0, &call.arguments[1..2]);
    Ok(list.into())
}

fn without_index(call: &Call<'_>, index: usize) -> Result<Value> {
    let mut list = call.array(0)?.copy()?;
    list.remove(index);
    Ok(list.into())
}

/// The first argument, less the first `limit` items that equal the second.
pub fn without_value(call: &Call<'_>, limit: usize) -> Result<List> {
    let (array, mut found) = (call.array(0)?, Vec::new());
    for (index, item) in array.items().iter().enumerate() {
        if found.len() == limit {
            break;
        }
        if item.equals(call.value(1))? {
            found.push(index);
        }
    }
    let mut list = array.copy()?;
    if let (Some(first), Some(last)) = (found.first(), found.last()) {
        let items = array.items();
        let between = found.windows(2).flat_map(|pair| &items[pair[0] + 1..pair[1]]);
        list.splice(*first..last + 1, &Vec::from_iter(between.cloned()));
    }
    Ok(list)
}

fn remove(call: &Call<'_>) -> Result<Value> {
    Ok(without_value(call, lenient_limit(call, 2)?)?.into())
}

fn slice(call: &Call<'_>) -> Result<Value> {
    let array = call.array(0)?;
    let start = index(call, 1)?.min(array.len());
    let length = call.optional(2, Call::int)?.map_or(usize::MAX, |length| length.max(0) as usize);
    let end = start.saturating_add(length).min(array.len());
    if end - start <= array.len() / 2 {
        reserve_values(end - start)?;
        return Ok(array.items()[start..end].to_vec().into());
    }
    let mut list = array.copy()?;
    list.splice(end..array.len(), &[]);
    list.splice(0..start, &[]);
    Ok(list.into())
}

fn concat(call: &Call<'_>) -> Result<Value> {
    let mut list = List::default();
    for index in 0..call.arguments.len() {
        list.append(call.array(index)?)?;
    }
    Ok(list.into())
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
