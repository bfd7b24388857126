//! Assertions. Each test is written once, and gives a function under `T::` and one under `T::NOT::`.

use std::cmp::Ordering;

use super::arguments::{as_text, items};
use super::collections::includes;
use super::patterns::regex_argument;
use super::subset;
use crate::error::Note;
use crate::fql::{Call, Error, Family, Function, Purpose, Result, Text, Value, value};
use crate::{journal, limits};

struct Assertion {
    /// How many arguments come before the script's message.
    operands: usize,
    holds: fn(&Call<'_>) -> Result<bool>,
    /// What makes the `T::NOT::` form fail, where that is less than `holds`.
    holds_in_part: Option<fn(&Call<'_>) -> Result<bool>>,
    /// What it wants, to follow the word "expected". `{1}` and `{2}` stand for those arguments.
    wanted: &'static str,
    /// What there was, to follow the word "got".
    actual: fn(&Call<'_>) -> String,
    notes: fn(&Call<'_>) -> Vec<Note>,
}

impl Assertion {
    const fn new(
        operands: usize,
        holds: fn(&Call<'_>) -> Result<bool>,
        wanted: &'static str,
    ) -> Self {
        Self { operands, holds, holds_in_part: None, wanted, actual, notes: |_| Vec::new() }
    }

    #[inline]
    fn run(&self, call: &Call<'_>, negated: bool) -> Result<Value> {
        let holds = self.holds_in_part.filter(|_| negated).unwrap_or(self.holds)(call);
        let passed = holds.as_ref().is_ok_and(|&holds| holds != negated);
        journal::count_assertion(passed);
        holds?;
        if passed { Ok(true.into()) } else { Err(self.failure(call, negated)) }
    }

    #[cold]
    fn failure(&self, call: &Call<'_>, negated: bool) -> Error {
        let mut pieces = self.wanted.split(['{', '}']);
        let mut detail = String::from(if negated { "expected anything but " } else { "expected " });
        while let Some(words) = pieces.next() {
            let operand = pieces.next().and_then(|index| index.parse().ok());
            detail.extend([
                words,
                &operand.map(|index| call.value(index).preview()).unwrap_or_default(),
            ]);
        }
        detail.extend([", got ", &(self.actual)(call)]);
        let notes = if negated { Vec::new() } else { (self.notes)(call) };
        notes.into_iter().fold(error(call.value(self.operands), &detail), Error::note)
    }
}

macro_rules! assertions {
    ($($(#[$condition:meta])? $name:literal, $parameters:literal, $assertion:expr, $claim:literal $(, $mark:ident)?;)*) => {
        pub static FAMILY: Family = Family { title: "Assertions", functions: &[
            $($(#[$condition])? Function::new(
                &[concat!("T::", $name)],
                concat!($parameters, ", message?"),
                |call| const { $assertion }.run(call, false),
                concat!("Fails unless ", $claim, "."),
            ).purpose(Purpose::Assertion)$(.$mark())?,)*
            Function::new(
                &["T::EVENTUALLY"],
                "check, timeout?",
                |_| Err(Error::bug("T::EVENTUALLY was called with its argument evaluated")),
                "Evaluates `check` again and again, and fails unless it holds in time: 5s by default.",
            ).purpose(Purpose::Assertion).retrying().only_in_lab(),
            Function::new(&["T::FAIL"], "message?", fail, "Always fails.").purpose(Purpose::Failure),
        ]};
        pub static NEGATED: Family = Family { title: "Negated assertions", functions: &[
            $($(#[$condition])? Function::new(
                &[concat!("T::NOT::", $name)],
                concat!($parameters, ", message?"),
                |call| const { $assertion }.run(call, true),
                concat!("Fails if ", $claim, "."),
            ).purpose(Purpose::Assertion)$(.$mark())?,)*
        ]};
    };
}

macro_rules! is {
    ($pattern:pat $(if $guard:expr)?, $wanted:literal) => {
        Assertion {
            actual: |call| call.value(0).describe(),
            ..Assertion::new(1, |call| Ok(matches!(call.value(0), $pattern $(if $guard)?)), $wanted)
        }
    };
}

assertions! {
    "EQ", "actual, expected",
        Assertion { notes: differences, ..Assertion::new(2, |call| call.value(0).equals(call.value(1)), "{1}") },
        "they are equal, as by `==`";
    "SUBSET", "actual, expected",
        Assertion { notes: subset::differences, ..Assertion::new(2, subset::holds, "a value that includes {1}") },
        "every key of `expected` matches, at any depth; lists match item by item and in length", only_in_lab;
    #[cfg(feature = "schema")]
    "SCHEMA", "value, schema",
        Assertion { notes: super::schema::misfits, ..Assertion::new(2, super::schema::holds, "a value that fits the schema {1}") },
        "the value fits the JSON Schema, given as an Object or a file's path", only_in_lab;
    "GT", "actual, bound", Assertion::new(2, |call| Ok(order(call, 0, 1, 2)?.is_gt()), "a value above {1}"),
        "`actual > bound`";
    "GTE", "actual, bound", Assertion::new(2, |call| Ok(order(call, 0, 1, 2)?.is_ge()), "a value of at least {1}"),
        "`actual >= bound`";
    "LT", "actual, bound", Assertion::new(2, |call| Ok(order(call, 0, 1, 2)?.is_lt()), "a value below {1}"),
        "`actual < bound`";
    "LTE", "actual, bound", Assertion::new(2, |call| Ok(order(call, 0, 1, 2)?.is_le()), "a value of at most {1}"),
        "`actual <= bound`";
    "APPROX", "actual, expected, tolerance", Assertion::new(3, is_near, "a number within {2} of {1}"),
        "the numbers differ by no more than the tolerance";
    "BETWEEN", "actual, least, most", Assertion::new(3, is_between, "a value from {1} to {2}"),
        "it lies between the bounds or on one";
    "EMPTY", "actual", Assertion::new(1, |call| Ok(call.value(0).length()? == 0), "an empty value"),
        "its `LENGTH` is 0";
    "LEN", "actual, length",
        Assertion { actual: actual_length, ..Assertion::new(2, has_length, "a length of {1}") },
        "it has that `LENGTH`";
    "CONTAINS", "container, value", Assertion { actual: searched, ..Assertion::new(2, contains, "a value that contains {1}") },
        "the value is an item, an Object's value, or part of a text";
    "HAS", "object, keys", Assertion { notes: missing_keys, holds_in_part: Some(has_any_key), ..Assertion::new(2, has_keys, "an Object that has {1}") },
        "it has the key; of an Array of keys, `T::HAS` wants all and `T::NOT::HAS` none";
    "MATCH", "actual, pattern", Assertion { actual: searched, ..Assertion::new(2, matches, "a match for {1}") },
        "the regular expression matches in its text";
    "TRUE", "actual", is!(Value::Bool(true), "true"), "it is exactly `true`";
    "FALSE", "actual", is!(Value::Bool(false), "false"), "it is exactly `false`";
    "NONE", "actual", is!(Value::None, "NONE"), "it is NONE";
    "BOOL", "actual", is!(Value::Bool(_), "a Boolean"), "it is a Boolean";
    "INT", "actual", is!(Value::Int(_) | Value::LongInt(_), "an Int"), "it is an Int";
    "FLOAT", "actual", is!(Value::Float(_), "a Float"), "it is a Float";
    "NUMBER", "actual", is!(Value::Int(_) | Value::LongInt(_) | Value::Float(_), "a number"), "it is an Int or a Float";
    "STRING", "actual", is!(Value::String(_), "a String"), "it is a String";
    "DURATION", "actual", is!(Value::Duration(_), "a Duration"), "it is a Duration";
    "DATETIME", "actual", is!(Value::DateTime(_), "a DateTime"), "it is a DateTime";
    "BINARY", "actual", is!(Value::Binary(_), "Binary"), "it is Binary";
    "ARRAY", "actual", is!(Value::Array(_), "an Array"), "it is an Array";
    "OBJECT", "actual", is!(value if value.as_object().is_some(), "an Object"), "it is an Object";
}

fn fail(call: &Call<'_>) -> Result<Value> {
    journal::count_assertion(false);
    Err(error(call.value(0), if call.value(0).is_none() { "T::FAIL was reached" } else { "" }))
}

pub fn error(message: &Value, detail: &str) -> Error {
    let message = message.to_text().unwrap_or_else(|_| message.preview().into());
    let mut parts = vec![&*message, detail];
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() {
        Error::script("assertion error")
    } else {
        Error::assertion(parts.join(": "))
    }
}

/// The first argument, with its type if that is not the type of the second.
fn actual(call: &Call<'_>) -> String {
    let (actual, other) = (call.value(0), call.value(1));
    let alike = actual.type_name() == other.type_name()
        || (actual.as_number().is_some() && other.as_number().is_some());
    let is_plain = matches!(actual, Value::None | Value::Array(_) | Value::Object(_));
    if alike || is_plain { actual.preview() } else { actual.describe() }
}

fn actual_length(call: &Call<'_>) -> String {
    format!("{} in {}", call.value(0).length().unwrap_or(0), call.value(0).preview())
}

/// The operators order any two values, by their types if need be, which would let a missing value
/// pass as a small one. `message` is the position of the script's message.
fn order(call: &Call<'_>, left: usize, right: usize, message: usize) -> Result<Ordering> {
    let (left, right) = (call.value(left), call.value(right));
    let is_number = |value: &Value| value.as_number().is_some_and(|number| !number.is_nan());
    let are_alike = matches!(
        (left, right),
        (Value::String(_), Value::String(_))
            | (Value::DateTime(_), Value::DateTime(_))
            | (Value::Duration(_), Value::Duration(_))
    );
    let ordering = left.compare(right)?;
    if are_alike || is_number(left) && is_number(right) {
        return Ok(ordering);
    }
    let detail = format!("cannot order {} and {}", left.describe(), right.describe());
    Err(error(call.value(message), &detail).note(format!(
        "{} takes two numbers, texts, dates or durations; look for a misspelt key, or convert \
         with TO_NUMBER",
        call.name
    )))
}

fn is_near(call: &Call<'_>) -> Result<bool> {
    let numbers @ [actual, expected, tolerance] =
        [call.number(0)?, call.number(1)?, call.number(2)?];
    if tolerance < 0.0 {
        return Err(call.invalid(2, "must not be negative"));
    }
    if let Some(index) = numbers.iter().position(|number| !number.is_finite()) {
        let (name, number) = (call.name, call.value(index).preview());
        return Err(Error::out_of_range(format_args!("{name} needs finite numbers, got {number}")));
    }
    Ok(match call.arguments {
        // Two large Ints may round to one Float.
        [Value::Int(actual), Value::Int(expected), ..] => {
            let tolerance = call.int(2).map_or(tolerance as u64, i64::unsigned_abs);
            actual.abs_diff(*expected) <= tolerance
        }
        [actual, expected, ..] if actual.is_int() && expected.is_int() => {
            value::digits_distance(&actual.to_text()?, &expected.to_text()?) <= tolerance
        }
        _ => (actual - expected).abs() <= tolerance,
    })
}

fn is_between(call: &Call<'_>) -> Result<bool> {
    if order(call, 1, 2, 3)?.is_gt() {
        return Err(call.invalid(2, "must not be below argument 2"));
    }
    Ok(order(call, 0, 1, 3)?.is_ge() && order(call, 0, 2, 3)?.is_le())
}

fn has_length(call: &Call<'_>) -> Result<bool> {
    Value::Int(call.value(0).length()?).equals(call.value(1))
}

fn has_keys(call: &Call<'_>) -> Result<bool> {
    call.object(0)?;
    match call.value(1) {
        Value::String(key) => Ok(call.value(0).field(key).is_some()),
        Value::Array(_) => Ok(absent_keys(call)?.is_empty()),
        _ => Err(call.wrong_type(1, "a String or an Array")),
    }
}

fn has_any_key(call: &Call<'_>) -> Result<bool> {
    match call.value(1) {
        Value::Array(keys) => Ok(keys.is_empty() || absent_keys(call)?.len() < keys.len()),
        _ => has_keys(call),
    }
}

fn absent_keys(call: &Call<'_>) -> Result<Vec<Text>> {
    call.object(0)?;
    let mut absent = Vec::new();
    for key in items(call, 1, "a String", as_text)? {
        limits::check()?;
        if call.value(0).field(&key).is_none() {
            absent.push(key);
        }
    }
    Ok(absent)
}

fn missing_keys(call: &Call<'_>) -> Vec<Note> {
    let Ok(keys) = absent_keys(call) else { return Vec::new() };
    vec![format!("missing keys: {}", Value::from_iter(keys).preview()).into()]
}

fn contains(call: &Call<'_>) -> Result<bool> {
    let container = call.value(0);
    let text = match container {
        Value::String(_) | Value::Binary(_) | Value::Host(_) => searchable_text(container)?,
        Value::Array(lines) if lines.is_header() => searchable_text(container)?,
        _ => None,
    };
    let Some(text) = text else { return includes(call) };
    let sought = call.value(1);
    let part = searchable_text(sought)?
        .ok_or_else(|| cannot_search(call, &format!("for {} in a text", sought.describe())))?;
    Ok(text.contains(part.as_str()))
}

fn matches(call: &Call<'_>) -> Result<bool> {
    let (subject, regex) = (call.value(0), regex_argument(call, 1)?);
    let text = searchable_text(subject)?
        .ok_or_else(|| cannot_search(call, &format!("in {}", subject.describe())))?;
    Ok(regex.try_is_match(&text)?)
}

/// NONE and containers have a string form too, but a search in it is a slip.
fn searchable_text(value: &Value) -> Result<Option<Text>> {
    match value {
        Value::Host(host) => host.visible_text(),
        Value::Array(lines) if lines.is_header() => {
            let lines: Vec<_> = lines.items().iter().map(Value::to_text).collect::<Result<_>>()?;
            Ok(Some(lines.join("\n").into()))
        }
        Value::None | Value::Array(_) | Value::Object(_) | Value::Range(..) => Ok(None),
        _ => value.to_text().map(Some),
    }
}

fn cannot_search(call: &Call<'_>, what: &str) -> Error {
    error(call.value(2), &format!("{} cannot search {what}", call.name))
        .note("look for a misspelt key; to search a list or an object as text, use JSON_STRINGIFY")
}

/// The first argument, or the text of a page or an element.
fn searched(call: &Call<'_>) -> String {
    match call.value(0) {
        Value::Host(host) if let Ok(Some(text)) = host.visible_text() => {
            Value::from(text).preview()
        }
        _ => actual(call),
    }
}

fn differences(call: &Call<'_>) -> Vec<Note> {
    value::differences(call.value(1), call.value(0))
}
