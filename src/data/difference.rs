//! The paths at which two trees differ.

use std::borrow::Cow;
use std::fmt;

use super::{Data, number};
use crate::secrets::FieldName;
use crate::text;

const SHOWN_DIFFERENCES: usize = 10;
const SHOWN_CHARACTERS: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// One place where the trees differ. A side is `None` where it has nothing at that path.
struct Difference<'a> {
    path: &'a [Step<'a>],
    expected: Option<&'a Data>,
    actual: Option<&'a Data>,
}

/// A line for each of the first few differences whose path `counts`, and the number of the rest.
/// Key order is ignored, and `1` equals `1.0`.
pub fn differences(
    expected: &Data,
    actual: &Data,
    counts: impl Fn(&[Step<'_>]) -> bool,
) -> Vec<String> {
    let (mut lines, mut more) = (Vec::new(), 0_usize);
    let mut found = |difference: Difference<'_>| match counts(difference.path) {
        false => {}
        true if lines.len() < SHOWN_DIFFERENCES => lines.push(difference.to_string()),
        true => more += 1,
    };
    walk(&mut Vec::new(), Some(expected), Some(actual), &mut found);
    lines.extend((more > 0).then(|| format!("and {more} more")));
    lines
}

fn walk<'a>(
    path: &mut Vec<Step<'a>>,
    expected: Option<&'a Data>,
    actual: Option<&'a Data>,
    found: &mut dyn FnMut(Difference<'_>),
) {
    let mut enter = |step, expected, actual| {
        path.push(step);
        walk(path, expected, actual, found);
        path.pop();
    };
    match (expected, actual) {
        (Some(Data::Array(expected)), Some(Data::Array(actual))) => {
            for index in 0..expected.len().max(actual.len()) {
                enter(Step::Index(index), expected.get(index), actual.get(index));
            }
        }
        (Some(Data::Object(expected)), Some(Data::Object(actual))) => {
            let added = actual.keys().filter(|key| !expected.contains_key(*key));
            for key in expected.keys().chain(added) {
                enter(Step::Key(key), expected.get(key), actual.get(key));
            }
        }
        (Some(Data::Number(left)), Some(Data::Number(right))) if number::equal(left, right) => {}
        _ if expected == actual => {}
        _ => found(Difference { path, expected, actual }),
    }
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("$")?;
        for step in self.path {
            match step {
                Step::Index(index) => write!(out, "[{index}]")?,
                Step::Key(key) if is_plain(key) => write!(out, ".{key}")?,
                Step::Key(key) => write!(out, "[{}]", Data::from(*key))?,
            }
        }
        let name = self.path.iter().fold(FieldName::default(), |name, step| match step {
            Step::Key(key) => name.inner(key),
            Step::Index(_) => name,
        });
        let start = match (self.expected, self.actual) {
            (Some(Data::String(expected)), Some(Data::String(actual))) => {
                shown_start(expected, actual)
            }
            _ => 0,
        };
        let show = |side: Option<&Data>| match side {
            None => "nothing".to_owned(),
            Some(Data::String(text)) => Data::from(match name.mask(text) {
                Cow::Owned(masked) => text::excerpt(&masked, 0, SHOWN_CHARACTERS),
                Cow::Borrowed(text) => text::excerpt(text, start, SHOWN_CHARACTERS),
            })
            .to_string(),
            Some(Data::Number(number)) => {
                text::excerpt(&name.mask(number.as_str()), 0, SHOWN_CHARACTERS)
            }
            Some(data) => {
                let mut shown = data.clone();
                name.mask_tree(&mut shown);
                text::excerpt(&shown.to_string(), 0, SHOWN_CHARACTERS)
            }
        };
        write!(out, ": expected {}, got {}", show(self.expected), show(self.actual))
    }
}

/// Long texts are shown from just before the byte at which they part.
fn shown_start(expected: &str, actual: &str) -> usize {
    let common = expected.chars().zip(actual.chars()).take_while(|(a, b)| a == b).count();
    if common <= SHOWN_CHARACTERS * 3 / 4 {
        return 0;
    }
    expected.char_indices().nth(common - SHOWN_CHARACTERS / 4).map_or(0, |(at, _)| at)
}

fn is_plain(key: &str) -> bool {
    key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_')
}
