//! Numbers in [`Data`]. A whole number keeps its digits, however many. Any other is a finite `f64`.
//!
//! `serde_json` is built with `arbitrary_precision`, so its `Number` holds the text that was read.

use serde_json::Number;

use super::Data;

pub(super) const NOT_FINITE: &str = "a number must be finite";

/// Whether it is written with no fraction and no exponent.
pub fn is_integer(number: &Number) -> bool {
    !number.as_str().contains(['.', 'e', 'E'])
}

/// Whether it can stay as it was written: it has no exponent, and is not past the largest `f64`.
fn is_usual(number: &Number) -> bool {
    let text = number.as_str();
    !text.bytes().any(|byte| byte == b'e') && (text.len() < 300 || is_integer(number))
}

/// The number that `text` spells, in the form that `Data` keeps.
pub(super) fn parse(text: &str) -> Option<Data> {
    match text.trim_start_matches('+').parse::<Number>() {
        Ok(number) if is_usual(&number) => Some(number.into()),
        _ => Number::from_f64(text.parse().ok()?).map(Data::Number),
    }
}

/// A finite float as its shortest digits, with its sign, and the power of ten that they are
/// multiplied by.
pub fn decimal(value: f64) -> Option<(i64, i32)> {
    let (mantissa, exponent) = scientific(value)?;
    let decimals = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
    Some((mantissa.replace('.', "").parse().ok()?, exponent - decimals))
}

/// A finite float in scientific notation: `-1.25` and 3 for -1250.
pub fn scientific(value: f64) -> Option<(String, i32)> {
    let mut text = format!("{value:e}");
    let (mantissa, exponent) = text.split_once('e')?;
    let exponent = exponent.parse().ok()?;
    text.truncate(mantissa.len());
    Some((text, exponent))
}

/// Equality by value: `1` equals `1.0`, and no integer is rounded.
pub fn equal(left: &Number, right: &Number) -> bool {
    let exact_digits = |number: &Number| match number.as_f64() {
        Some(0.0) => "0".to_owned(),
        Some(float) if !is_integer(number) && float.fract() == 0.0 => format!("{float:.0}"),
        Some(float) if !is_integer(number) => float.to_string(),
        _ => number.to_string(),
    };
    left == right || exact_digits(left) == exact_digits(right)
}
