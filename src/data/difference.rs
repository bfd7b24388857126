//! The paths at which two trees differ.

use std::fmt;

use super::{Data, number};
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
        // Long texts are shown from just before the point where they part.
        let common = match (self.expected, self.actual) {
            (Some(Data::String(expected)), Some(Data::String(actual))) => {
                expected.chars().zip(actual.chars()).take_while(|(a, b)| a == b).count()
            }
            _ => 0,
        };
        let show = |side: Option<&Data>| {
            let json = match side {
                Some(Data::String(text)) if common > SHOWN_CHARACTERS * 3 / 4 => {
                    let rest = text.chars().skip(common - SHOWN_CHARACTERS / 4);
                    Data::from(String::from_iter(['…'].into_iter().chain(rest))).to_string()
                }
                Some(data) => data.to_string(),
                None => return "nothing".to_owned(),
            };
            text::abbreviate(&json, SHOWN_CHARACTERS)
        };
        write!(out, ": expected {}, got {}", show(self.expected), show(self.actual))
    }
}

fn is_plain(key: &str) -> bool {
    key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_')
}
