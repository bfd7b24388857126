//! The paths at which two trees differ.

use std::fmt;

use super::Data;
use crate::text;

const SHOWN_DIFFERENCES: usize = 10;
const SHOWN_CHARACTERS: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// One place where the trees differ. A side is `None` where it has nothing at that path.
#[derive(Debug)]
pub struct Difference<'a> {
    pub path: Vec<Step<'a>>,
    pub expected: Option<&'a Data>,
    pub actual: Option<&'a Data>,
}

/// Key order is ignored, and `1` equals `1.0`.
pub fn differences<'a>(expected: &'a Data, actual: &'a Data) -> Vec<Difference<'a>> {
    let mut found = Vec::new();
    walk(&mut Vec::new(), Some(expected), Some(actual), &mut found);
    found
}

/// A line for each of the first few differences, and a count of the rest.
pub fn describe_differences(differences: &[Difference<'_>]) -> Vec<String> {
    let mut lines: Vec<_> =
        differences.iter().take(SHOWN_DIFFERENCES).map(Difference::to_string).collect();
    if differences.len() > lines.len() {
        lines.push(format!("and {} more", differences.len() - lines.len()));
    }
    lines
}

fn walk<'a>(
    path: &mut Vec<Step<'a>>,
    expected: Option<&'a Data>,
    actual: Option<&'a Data>,
    found: &mut Vec<Difference<'a>>,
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
        (Some(Data::Number(left)), Some(Data::Number(right)))
            if left.is_f64() != right.is_f64() && whole(left) == whole(right) => {}
        _ if expected == actual => {}
        _ => found.push(Difference { path: path.clone(), expected, actual }),
    }
}

fn whole(number: &serde_json::Number) -> Option<i128> {
    let from_float = || number.as_f64().filter(|float| float.fract() == 0.0);
    number.as_i128().or_else(|| from_float().map(|float| float as i128))
}

impl fmt::Display for Difference<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("$")?;
        for step in &self.path {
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
