//! Functions that change an array in place.

use super::arrays::{copy, index, without_value};
use crate::fql::value::{List, sort_values};
use crate::fql::{Call, Family, Function, Result, Value};

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Changing an array", functions: &[
    Function::new(&["ARRAYS::MUT::PUSH"], "array, value",
        |call| change(call, |items| items.push(call.value(1).clone())),
        "Adds the value at the end, and gives the array.").mutating(),
    Function::new(&["ARRAYS::MUT::UNSHIFT"], "array, value",
        |call| change(call, |items| items.splice(0..0, &call.arguments[1..])),
        "Adds the value at the start, and gives the array.").mutating(),
    Function::new(&["ARRAYS::MUT::SET"], "array, index, value", set,
        "Replaces the item at an index that exists, and gives the array.").mutating(),
    Function::new(&["ARRAYS::MUT::INSERT"], "array, index, value", insert,
        "Adds the value at an index from 0 to the length, and gives the array.").mutating(),
    Function::new(&["ARRAYS::MUT::REMOVE"], "array, value", |call| replace(call, &without_value(call, usize::MAX)?),
        "Removes the items that equal the value, and gives the array.").mutating(),
    Function::new(&["ARRAYS::MUT::REMOVE_AT"], "array, index", remove_at,
        "Removes the item at an index that exists, and gives that item.").mutating(),
    Function::new(&["ARRAYS::MUT::POP"], "array",
        |call| Ok(call.array(0)?.modify(|items| items.remove(items.len().checked_sub(1)?)).into()),
        "Removes the last item and gives it, or NONE.").mutating(),
    Function::new(&["ARRAYS::MUT::SHIFT"], "array",
        |call| Ok(call.array(0)?.modify(|items| items.remove(0)).into()),
        "Removes the first item and gives it, or NONE.").mutating(),
    Function::new(&["ARRAYS::MUT::CLEAR"], "array", |call| replace(call, &[]),
        "Removes every item, and gives the array.").mutating(),
    Function::new(&["ARRAYS::MUT::SORT"], "array", |call| replace(call, &sort_values(copy(call)?)?),
        "Sorts it in ascending order, and gives the array.").mutating(),
]};

fn change(call: &Call<'_>, change: impl FnOnce(&mut List)) -> Result<Value> {
    call.array(0)?.modify(change);
    call.context.written.note(call.value(0));
    Ok(call.value(0).clone())
}

fn replace(call: &Call<'_>, new: &[Value]) -> Result<Value> {
    change(call, |items| items.splice(0..items.len(), new))
}

/// The second argument, which may be up to `spare` past the last item.
fn valid_index(call: &Call<'_>, spare: usize) -> Result<usize> {
    let (length, index) = (call.array(0)?.len(), index(call, 1)?);
    if index >= length + spare {
        return Err(
            call.invalid(1, format_args!("must be an index of an array of length {length}"))
        );
    }
    Ok(index)
}

fn set(call: &Call<'_>) -> Result<Value> {
    let index = valid_index(call, 0)?;
    change(call, |items| items.set(index, call.value(2).clone()))
}

fn insert(call: &Call<'_>) -> Result<Value> {
    let index = valid_index(call, 1)?;
    change(call, |items| items.splice(index..index, &call.arguments[2..]))
}

fn remove_at(call: &Call<'_>) -> Result<Value> {
    let index = valid_index(call, 0)?;
    Ok(call.array(0)?.modify(|items| items.remove(index)).into())
}
