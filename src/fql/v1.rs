//! What to tell a script that was written for version 1 of Ferret, as most existing ones were.

use super::{Error, Value};

/// The functions that took the string form of any value as their first two arguments.
const TOOK_ANY_VALUE: &str = "CONTAINS FIND_FIRST FIND_LAST LEFT LIKE LOWER LTRIM REGEX_REPLACE \
    REGEX_SPLIT REGEX_TEST RIGHT RTRIM SPLIT SUBSTRING TRIM UPPER";
/// The reserved words that could name a variable.
const NEW_KEYWORDS: &str = "DELETE DISPATCH FUNC MATCH QUERY USING VAR WHEN";

pub const EVENT_FILTER: &str = r#"write WHEN for FILTER and `.` for CURRENT: `WAITFOR EVENT "response" IN page WHEN .url LIKE "*/api/*"`"#;

const JOIN: &str = "paths are joined by PATH::JOIN(first, more...)";

fn is_among(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

/// Adds the advice, if there is any.
pub fn explain<'a>(error: Error, advice: impl Into<Option<&'a str>>) -> Error {
    match advice.into() {
        Some(advice) => error.note(format!("this is Ferret v1; in v2, {advice}")),
        None => error,
    }
}

pub fn reserved_word(word: &str) -> Option<&'static str> {
    is_among(NEW_KEYWORDS, word).then_some("the word is a keyword, so choose another name")
}

pub fn unknown_variable(name: &str) -> Option<&'static str> {
    (name == "CURRENT").then_some(EVENT_FILTER)
}

/// `name` is in upper case, here and below.
pub fn unknown_function(name: &str) -> Option<&'static str> {
    match name {
        "T::INCLUDE" => Some("write T::CONTAINS(container, value)"),
        "T::NOT::INCLUDE" => Some("write T::NOT::CONTAINS(container, value)"),
        // `FILTER (..)` after a `WAITFOR EVENT`.
        "FILTER" => Some(EVENT_FILTER),
        _ => None,
    }
}

pub fn argument_count(name: &str, count: usize) -> Option<&'static str> {
    Some(match (name, count) {
        ("KEYS", 2) => "write SORTED(KEYS(object)) for sorted keys",
        ("CONTAINS", 3) => "write FIND_FIRST(text, part) for the position",
        ("REGEX_TEST", 3) => r#"write REGEX_TEST(text, "(?i)pattern") to ignore letter case"#,
        ("REGEX_REPLACE", 4) => {
            r#"write REGEX_REPLACE(text, "(?i)pattern", new) to ignore letter case"#
        }
        ("REGEX_SPLIT", 4) => {
            r#"write REGEX_SPLIT(text, "(?i)pattern", limit) to ignore letter case"#
        }
        ("JOIN", 1 | 3..) => JOIN,
        _ => return None,
    })
}

/// For an argument that a function has refused. That may as well be a slip in a new script.
pub fn explain_argument(error: Error, name: &str, index: usize, value: &Value) -> Error {
    match argument(name, index, value) {
        Some(advice) => error.note(format!("Ferret v1 allowed this; in v2, {advice}")),
        None => error,
    }
}

fn argument(name: &str, index: usize, value: &Value) -> Option<&'static str> {
    let is_number_position = index == 1 && is_among("LEFT RIGHT SUBSTRING", name);
    Some(match (name, index, value) {
        ("JOIN", 0, Value::String(_)) => JOIN,
        ("REGEX_SPLIT", 2, Value::Bool(_)) => return argument_count(name, 4),
        ("DATE_DIFF", 2, Value::String(unit)) if is_long_unit(unit) => {
            r#"the longest unit is the hour: write DATE_DIFF(from, to, "hour") / 24 for days"#
        }
        (_, 0 | 1, Value::String(_)) => return None,
        (_, 0 | 1, _) if is_among(TOOK_ANY_VALUE, name) && !is_number_position => match value {
            Value::None => {
                r#"only a String will do: look for a misspelt key, or write `value ?? ""`"#
            }
            _ => "only a String will do: write TO_STRING(value)",
        },
        _ => return None,
    })
}

fn is_long_unit(unit: &str) -> bool {
    is_among("y year years m month months w week weeks d day days", unit)
}
