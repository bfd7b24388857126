//! Arrays as sets. Results keep the order in which values first appear.

use crate::fql::value::ValueSet;
use crate::fql::{Call, Family, Function, Result, Value};

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Arrays as sets", functions: &[
    Function::new(&["ARRAYS::UNION", "UNION_DISTINCT"], "array, other, more...", |call| select(call, |_| true),
        "The different values in any of the arrays."),
    Function::new(&["ARRAYS::INTERSECTION", "INTERSECTION"], "array, other, more...",
        |call| select(call, |seen| seen.arrays == call.arguments.len()),
        "The different values that are in all of them."),
    Function::new(&["ARRAYS::DIFFERENCE", "MINUS"], "array, other, more...",
        |call| select(call, |seen| seen.last_array == 0),
        "The different values that are only in the first."),
    Function::new(&["ARRAYS::SYMMETRIC_DIFFERENCE"], "array, other, more...",
        |call| select(call, |seen| seen.arrays % 2 == 1),
        "The different values that are in an odd number of them."),
    Function::new(&["OUTERSECTION"], "array, other, more...", |call| select(call, |seen| seen.arrays == 1),
        "The different values that are in exactly one."),
    Function::new(&["ARRAYS::REMOVE_ANY", "REMOVE_VALUES"], "array, values", remove_any,
        "A copy without the items that equal one of the values."),
]};

/// Where one value was found.
struct Seen {
    arrays: usize,
    last_array: usize,
}

fn select(call: &Call<'_>, keep: impl Fn(&Seen) -> bool) -> Result<Value> {
    let (mut values, mut sightings) = (ValueSet::default(), Vec::new());
    for index in 0..call.arguments.len() {
        for item in call.array(index)?.items().iter() {
            match values.insert(item)? {
                (_, true) => sightings.push(Seen { arrays: 1, last_array: index }),
                (position, false) => {
                    let seen = &mut sightings[position];
                    seen.arrays += usize::from(seen.last_array != index);
                    seen.last_array = index;
                }
            }
        }
    }
    let values = values.into_values().into_iter().zip(&sightings);
    Ok(values.filter(|(_, seen)| keep(seen)).map(|(value, _)| value).collect())
}

fn remove_any(call: &Call<'_>) -> Result<Value> {
    let (items, mut kept) = (call.array(0)?.items(), Vec::new());
    let unwanted = ValueSet::from_values(&call.array(1)?.items())?;
    for item in items.iter() {
        if !unwanted.contains(item)? {
            kept.push(item.clone());
        }
    }
    Ok(kept.into())
}
