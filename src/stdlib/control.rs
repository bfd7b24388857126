//! Waiting and printing.

use crate::fql::{Call, Family, Function, Result, Value};
use crate::journal::{self, Entry};
use crate::{limits, text};

/// The journal keeps many lines of each attempt, and a report shows them.
const MAX_PRINTED_CHARACTERS: usize = 10_000;

#[rustfmt::skip]
pub static FAMILY: Family = Family { title: "Waiting and printing", functions: &[
    Function::new(&["WAIT"], "duration", wait,
        "Sleeps for a Duration or a number of milliseconds, and gives its argument."),
    Function::new(&["PRINT"], "value, more...", print,
        "Adds a line of the string forms to the test's report, and gives NONE."),
]};

fn wait(call: &Call<'_>) -> Result<Value> {
    if call.value(0).to_nanoseconds()? < 0 {
        return Err(call.invalid(0, "must not be negative"));
    }
    limits::sleep(call.value(0).to_wait()?)?;
    Ok(call.value(0).clone())
}

fn print(call: &Call<'_>) -> Result<Value> {
    let mut words = Vec::with_capacity(call.arguments.len());
    for value in call.arguments {
        // A value that JSON cannot hold, such as `[NaN]`, is just what someone would print.
        words.push(match value.to_text() {
            Ok(text) if !value.is_none() => text::abbreviate(&text, MAX_PRINTED_CHARACTERS),
            Err(error) if !error.is_catchable() => return Err(error),
            _ => value.preview(),
        });
    }
    journal::record(Entry::Print(words.join(" ")));
    Ok(Value::None)
}
