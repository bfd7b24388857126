//! Strings and numbers within their formats and bounds.

use openapiv3::{NumberType, StringType};
use serde::Deserialize;

use super::{MAX_LENGTH, pattern};
use crate::data::{Data, Map};

const WORD: &str = "string";

/// Each `variant` gives another string.
pub fn string(schema: &Data, variant: usize) -> String {
    let rules = StringType::deserialize(schema).unwrap_or_default();
    let shortest = rules.min_length.unwrap_or(0).min(MAX_LENGTH);
    let lengths = shortest..=rules.max_length.unwrap_or(usize::MAX);
    let length = shortest.max(WORD.len()).min(*lengths.end());
    let number = if variant == 0 { String::new() } else { variant.to_string() };
    let letters = WORD.chars().cycle().take(length.saturating_sub(number.len()));
    let plain: String = letters.chain(number.chars()).collect();
    let is_allowed = |text: &String| {
        lengths.contains(&text.chars().count())
            && rules.pattern.as_ref().is_none_or(|pattern| pattern::matches(pattern, text))
    };
    (formatted(schema["format"].as_str().unwrap_or_default(), variant).filter(is_allowed))
        .or_else(|| Some(plain.clone()).filter(is_allowed))
        .or_else(|| pattern::example(rules.pattern.as_ref()?, length, &lengths, variant))
        .unwrap_or(plain)
}

fn formatted(format: &str, variant: usize) -> Option<String> {
    let (year, count) = (2024 + variant, variant + 1);
    let number = if variant == 0 { String::new() } else { variant.to_string() };
    Some(match format {
        "date" => format!("{year}-01-01"),
        "date-time" => format!("{year}-01-01T00:00:00Z"),
        "time" => format!("00:{:02}:{:02}Z", variant / 60 % 60, variant % 60),
        "duration" => format!("P{count}D"),
        "uuid" => format!("00000000-0000-4000-8000-{variant:012}"),
        "email" | "idn-email" => format!("user{number}@example.com"),
        "uri" | "url" | "uri-reference" | "iri" | "iri-reference" | "uri-template" => {
            format!("https://example.com/{number}").trim_end_matches('/').to_owned()
        }
        "hostname" | "idn-hostname" => format!("example{number}.com"),
        "ipv4" => format!("192.0.2.{}", count % 256),
        "ipv6" => format!("2001:db8::{count}"),
        "byte" => {
            format!("c3RyaW5n{}", if variant == 0 { number } else { format!("{variant:04}") })
        }
        "json-pointer" => format!("/{variant}"),
        "relative-json-pointer" | "int32" | "int64" | "uint64" | "decimal" => variant.to_string(),
        _ => return None,
    })
}

/// For the formats that examples often get wrong, and that clients parse.
pub fn has_format(text: &str, format: &Data) -> bool {
    let starts_as = |form: &str| {
        let is_like = |(wanted, found): (u8, u8)| match wanted {
            b'0' => found.is_ascii_digit(),
            b'f' => found.is_ascii_hexdigit(),
            _ => wanted.eq_ignore_ascii_case(&found),
        };
        text.len() >= form.len() && form.bytes().zip(text.bytes()).all(is_like)
    };
    match format.as_str().unwrap_or_default() {
        "date" => starts_as("0000-00-00") && text.len() == 10,
        "date-time" => {
            starts_as("0000-00-00T00:00:00") && text[19..].contains(['Z', 'z', '+', '-'])
        }
        "uuid" => starts_as("ffffffff-ffff-ffff-ffff-ffffffffffff") && text.len() == 36,
        "uri" => !text.contains([' ', '{']) && url::Url::parse(text).is_ok(),
        "email" => text.contains('@'),
        _ => true,
    }
}

fn bounds(schema: &Data) -> NumberType {
    let mut rules = Data::Object(Map::new());
    for key in ["multipleOf", "minimum", "maximum"] {
        rules[key] = schema[key].clone();
    }
    // In 3.1 an exclusive bound is a number of its own; in 3.0 it is a flag on the other one.
    for (exclusive, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        rules[exclusive] = (schema[exclusive] == true || schema[exclusive].is_number()).into();
        if schema[exclusive].is_number() {
            rules[bound] = schema[exclusive].clone();
        }
    }
    NumberType::deserialize(&rules).unwrap_or_default()
}

fn is_between(rules: &NumberType, number: f64) -> bool {
    rules.minimum.is_none_or(|low| number > low || number == low && !rules.exclusive_minimum)
        && rules
            .maximum
            .is_none_or(|high| number < high || number == high && !rules.exclusive_maximum)
}

pub fn is_within_bounds(schema: &Data, number: f64) -> bool {
    let rules = bounds(schema);
    let is_multiple = |step: f64| (number / step - (number / step).round()).abs() < 1e-6;
    is_between(&rules, number)
        && rules.multiple_of.filter(|step| *step > 0.0).is_none_or(is_multiple)
}

/// The allowed number that is nearest to zero, or the one `variant` steps from it.
pub fn number(schema: &Data, is_whole: bool, variant: usize) -> Data {
    let rules = bounds(schema);
    let (low, high) = (rules.minimum.unwrap_or(f64::MIN), rules.maximum.unwrap_or(f64::MAX));
    let mut step = rules.multiple_of.filter(|step| *step > 0.0).unwrap_or(1.0);
    if is_whole {
        step = (1..=1000)
            .map(|times| step * f64::from(times))
            .find(|it| it.fract() == 0.0)
            .unwrap_or(1.0);
    }
    let nearest = (low.max(high.min(0.0)) / step).trunc();
    // Three steps of 0.1 are 0.3 only once they are rounded.
    let multiple = |count: f64| format!("{:.14e}", count * step).parse().unwrap_or(0.0);
    let is_allowed = |count: &f64| is_between(&rules, multiple(*count));
    let first = [nearest, nearest + 1.0, nearest - 1.0].into_iter().find(is_allowed);
    let count = first.and_then(|first| {
        [first + variant as f64, first - variant as f64, first].into_iter().find(is_allowed)
    });
    let fallback = if rules.maximum.is_some() { low.midpoint(high) } else { low * 2.0 };
    let number = count.map_or(fallback, multiple);
    if is_whole || (number.fract() == 0.0 && number.abs() < 1e15) {
        (number as i64).into()
    } else {
        number.into()
    }
}
