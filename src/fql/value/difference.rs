//! Where two values differ, as the notes of a failed check.

use super::{Value, json};
use crate::error::Note;
use crate::{data, prefix, text};

/// Two texts longer than this also get a note on where they part.
const SHORT_TEXT: usize = 40;

/// Nothing for values whose previews tell it all.
pub fn differences(expected: &Value, actual: &Value) -> Vec<Note> {
    match (expected, actual) {
        (Value::Host(host), _) if let Some(object) = host.as_object() => {
            differences(&object.clone().into(), actual)
        }
        (_, Value::Host(host)) if let Some(object) = host.as_object() => {
            differences(expected, &object.clone().into())
        }
        (Value::String(expected), Value::String(actual))
            if !data::are_multi_line(expected, actual) =>
        {
            Vec::from_iter(where_texts_part(expected, actual))
        }
        (Value::String(_), Value::String(_))
        | (Value::Array(_), Value::Array(_))
        | (Value::Object(_), Value::Object(_)) => {
            // What JSON cannot hold gets no paths; the check has failed all the same.
            match (json::to_data(expected), json::to_data(actual)) {
                (Ok(expected), Ok(actual)) => data::differences(&expected, &actual, |_| true),
                _ => Vec::new(),
            }
        }
        _ => Vec::new(),
    }
}

fn where_texts_part(expected: &str, actual: &str) -> Option<Note> {
    if actual.len().min(expected.len()) <= SHORT_TEXT || expected == actual {
        return None;
    }
    let position = prefix::common_length(actual.chars(), expected.chars());
    let offset = actual.chars().take(position).map(char::len_utf8).sum();
    let rest = |whole: &str| Value::from(text::excerpt(whole, offset, SHORT_TEXT)).preview();
    Some(Note::Difference {
        place: format!("from position {position}"),
        expected: rest(expected),
        found: rest(actual),
    })
}
