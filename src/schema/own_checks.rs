//! The rules that the validator lacks or gets wrong: a `pattern` that looks ahead or behind, a
//! `multipleOf` such as 0.01, which binary fractions cannot decide, `writeOnly`, `readOnly`, and the
//! ranges of `int32` and `int64`.
//!
//! Its one hook is a `format`, which is a bare function. So each such rule gets a numbered slot, and
//! the schema names the format whose function reads that slot.

use std::error::Error;
use std::sync::OnceLock;

use boon::{Compiler, Format};
use fancy_regex::Regex;
use serde_json::json;

use super::invalid;
use crate::data::{Data, Map, number};
use crate::error::Result;

/// How the name of each of these formats starts.
pub const PREFIX: &str = "lab-check-";

macro_rules! formats {
    ($($slot:literal)*) => {
        [$(Format { name: concat!("lab-check-", $slot), func: |value| run($slot, value) }),*]
    };
}

const SLOT_COUNT: usize = 64;
static SLOTS: [OnceLock<(Rule, Option<Regex>)>; SLOT_COUNT] =
    [const { OnceLock::new() }; SLOT_COUNT];
static FORMATS: [Format; SLOT_COUNT] = formats!(
    0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34 35
    36 37 38 39 40 41 42 43 44 45 46 47 48 49 50 51 52 53 54 55 56 57 58 59 60 61 62 63
);

/// The format of a `readOnly` property in a request.
pub const READ_ONLY: Format =
    Format { name: "lab-check-read-only", func: |_| Err("nothing, since it is readOnly".into()) };
const INT32: Format = Format { name: "int32", func: |value| check_bits(value, 32) };
const INT64: Format = Format { name: "int64", func: |value| check_bits(value, 64) };

#[derive(Clone, PartialEq)]
enum Rule {
    Pattern(String),
    MultipleOf(f64),
    Absent,
}

pub fn register(compiler: &mut Compiler) {
    compiler.enable_format_assertions();
    for format in FORMATS.iter().copied().chain([READ_ONLY, INT32, INT64]) {
        compiler.register_format(format);
    }
}

/// Puts formats in place of such rules in one schema. With `is_forbidden`, it accepts no value.
pub fn substitute(schema: &mut Map, is_forbidden: bool) -> Result<()> {
    let mut rules = Vec::new();
    if let Some(Data::String(pattern)) = schema.get("pattern")
        && needs_own_check(pattern)
    {
        rules.push(Rule::Pattern(pattern.clone()));
        schema.shift_remove("pattern");
    }
    if let Some(Data::Number(step)) = schema.get("multipleOf")
        && !number::is_integer(step)
        && let Some(step) = step.as_f64().filter(|&step| step > 0.0)
    {
        rules.push(Rule::MultipleOf(step));
        schema.shift_remove("multipleOf");
    }
    if is_forbidden {
        rules.push(Rule::Absent);
    }
    for rule in rules {
        let format = format_for(rule)?;
        if let Data::Array(all) = schema.entry("allOf").or_insert(json!([])) {
            all.push(json!({ "format": format }));
        }
    }
    Ok(())
}

/// The validator takes a Unicode class that it does not know, such as `\p{Print}`, for its own bug.
fn needs_own_check(pattern: &str) -> bool {
    let has_any = |forms: &[&str]| forms.iter().any(|form| pattern.contains(form));
    has_any(&["(?=", "(?!", "(?<=", "(?<!", "\\1"])
        || has_any(&["\\p", "\\P"]) && regex_syntax::parse(pattern).is_err()
}

fn format_for(rule: Rule) -> Result<&'static str> {
    let regex = match &rule {
        Rule::Pattern(pattern) => Some(
            Regex::new(&with_ascii_classes(pattern))
                .map_err(|error| invalid(format_args!("the pattern `{pattern}`: {error}")))?,
        ),
        _ => None,
    };
    let is_its_slot = |slot: &OnceLock<_>| {
        let (held, _) = slot.get_or_init(|| (rule.clone(), regex.clone()));
        *held == rule
    };
    SLOTS.iter().position(is_its_slot).map(|slot| FORMATS[slot].name).ok_or_else(|| {
        invalid(format_args!(
            "a run can use {SLOT_COUNT} different look-around patterns and fractional `multipleOf`s"
        ))
    })
}

/// In JSON Schema, as in JavaScript, `\d` and `\w` are ASCII.
fn with_ascii_classes(pattern: &str) -> String {
    let parts = pattern.split(r"\\").map(|part| {
        let part = part.replace(r"\d", "[0-9]").replace(r"\D", "[^0-9]");
        part.replace(r"\w", "[0-9A-Za-z_]").replace(r"\W", "[^0-9A-Za-z_]")
    });
    parts.collect::<Vec<_>>().join(r"\\")
}

/// The error says what was expected.
fn run(slot: usize, value: &Data) -> Result<(), Box<dyn Error>> {
    let expected = match (SLOTS[slot].get(), value) {
        (Some((Rule::Pattern(pattern), Some(regex))), Data::String(text))
            if !regex.is_match(text).unwrap_or(false) =>
        {
            format!("a match for `{pattern}`")
        }
        (Some((Rule::MultipleOf(step), _)), Data::Number(number))
            if !number.as_f64().is_some_and(|number| is_multiple(number, *step)) =>
        {
            format!("a multiple of {step}")
        }
        (Some((Rule::Absent, _)), _) => "nothing, since it is writeOnly".to_owned(),
        _ => return Ok(()),
    };
    Err(expected.into())
}

/// Whether a number is within the range of a signed integer of that size.
fn check_bits(value: &Data, bits: u32) -> Result<(), Box<dyn Error>> {
    let Data::Number(number) = value else { return Ok(()) };
    // The cast saturates, so a larger number stays out of range.
    let whole = number.as_i128().or(number.as_f64().map(|float| float as i128));
    let bound = 1_i128 << (bits - 1);
    if whole.is_some_and(|whole| (-bound..bound).contains(&whole)) {
        return Ok(());
    }
    Err("it is out of range".into())
}

/// Decides on the decimal digits of both.
fn is_multiple(number: f64, step: f64) -> bool {
    let (Some((number, number_exponent)), Some((step, step_exponent))) =
        (number::decimal(number), number::decimal(step))
    else {
        return false;
    };
    // The digits end in no zero, so a number with more decimal places than the step is no multiple.
    let remainder =
        (step_exponent..number_exponent).fold(number % step, |rest, _| rest * 10 % step);
    number == 0 || number_exponent >= step_exponent && remainder == 0
}

#[cfg(test)]
mod tests {
    use super::is_multiple;

    #[test]
    fn multiples_agree_with_whole_numbers() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let (number, step, places) =
                (random.i64(-9999..9999), random.i64(1..50), random.u8(..9));
            let scaled = |whole| format!("{whole}e-{places}").parse().unwrap();
            assert_eq!(
                is_multiple(scaled(number), scaled(step)),
                number % step == 0,
                "{number} {step}"
            );
        }
    }
}
