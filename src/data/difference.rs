//! The paths at which two trees differ.
//!
//! Whether they differ is decided position by position. Only then are lists aligned, to find a
//! shorter way to say it, so the time limit of that search can never change a verdict.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use super::alignment::{self, Gap};
use super::{Data, number};
use crate::error::Note;
use crate::secrets::{self, FieldName};
use crate::{prefix, text};

const SHOWN_DIFFERENCES: usize = 10;
const SHOWN_CHARACTERS: usize = 80;
const ALIGNMENT_TIME: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step<'a> {
    Key(&'a str),
    Index(usize),
}

/// A line for each of the first few differences whose path `counts`, and the number of the rest.
/// Key order is ignored, and `1` equals `1.0`.
pub fn differences(
    expected: &Data,
    actual: &Data,
    counts: impl Fn(&[Step<'_>]) -> bool,
) -> Vec<Note> {
    Rules { counts: &counts, allows_extra_keys: false, align_until: None }.list(expected, actual)
}

/// As [`differences`], but an object in `actual` may have more keys than the expected one.
pub fn subset_differences(expected: &Data, actual: &Data) -> Vec<Note> {
    Rules { counts: &|_| true, allows_extra_keys: true, align_until: None }.list(expected, actual)
}

/// Whether the differences of two texts are told line by line.
pub fn are_multi_line(expected: &str, actual: &str) -> bool {
    expected.contains('\n') && actual.contains('\n')
}

#[derive(Clone, Copy)]
struct Rules<'r> {
    counts: &'r dyn Fn(&[Step<'_>]) -> bool,
    allows_extra_keys: bool,
    /// Without it, items are paired by their positions.
    align_until: Option<Instant>,
}

/// One place where the trees differ. A side is `None` where it has nothing at that path.
struct Difference<'a> {
    path: Vec<Step<'a>>,
    expected: Option<&'a Data>,
    actual: Option<&'a Data>,
}

/// Is told the path and the two sides of each difference, and can end the walk.
type Visitor<'v, 'a> =
    &'v mut dyn FnMut(&[Step<'a>], Option<&'a Data>, Option<&'a Data>) -> ControlFlow<()>;

impl Rules<'_> {
    fn list(self, expected: &Data, actual: &Data) -> Vec<Note> {
        let (mut first, mut total) = self.find(expected, actual);
        if total == 0 {
            return Vec::new();
        }
        let deadline = Instant::now() + ALIGNMENT_TIME;
        if total > 1 {
            let aligned = Self { align_until: Some(deadline), ..self };
            let (aligned_first, aligned_total) = aligned.find(expected, actual);
            if (1..total).contains(&aligned_total) {
                (first, total) = (aligned_first, aligned_total);
            }
        }
        let mut lines = Vec::new();
        let mut more = total - first.len();
        for difference in first {
            let room = SHOWN_DIFFERENCES - lines.len();
            more += difference.describe(&mut lines, room, deadline);
        }
        if more > 0 {
            lines.push(format!("and {more} more").into());
        }
        lines
    }

    /// The first few differences, and how many there are in all.
    fn find<'a>(self, expected: &'a Data, actual: &'a Data) -> (Vec<Difference<'a>>, usize) {
        let (mut first, mut total) = (Vec::new(), 0);
        let _ = self.walk(
            &mut Vec::new(),
            Some(expected),
            Some(actual),
            &mut |path, expected, actual| {
                total += 1;
                if first.len() < SHOWN_DIFFERENCES {
                    first.push(Difference { path: path.to_vec(), expected, actual });
                }
                ControlFlow::Continue(())
            },
        );
        (first, total)
    }

    fn walk<'a>(
        self,
        path: &mut Vec<Step<'a>>,
        expected: Option<&'a Data>,
        actual: Option<&'a Data>,
        found: Visitor<'_, 'a>,
    ) -> ControlFlow<()> {
        let mut enter = |path: &mut Vec<Step<'a>>, step, expected, actual| {
            path.push(step);
            let flow = self.walk(path, expected, actual, found);
            path.pop();
            flow
        };
        match (expected, actual) {
            (Some(Data::Array(expected)), Some(Data::Array(actual))) => {
                for pair in self.gaps(path, expected, actual).into_iter().flat_map(pairs) {
                    let step = Step::Index(pair.position());
                    let expected = pair.expected.map(|index| &expected[index]);
                    enter(path, step, expected, pair.actual.map(|index| &actual[index]))?;
                }
            }
            (Some(Data::Object(expected)), Some(Data::Object(actual))) => {
                for (key, value) in expected {
                    enter(path, Step::Key(key), Some(value), actual.get(key))?;
                }
                if !self.allows_extra_keys {
                    for (key, value) in
                        actual.iter().filter(|(key, _)| !expected.contains_key(*key))
                    {
                        enter(path, Step::Key(key), None, Some(value))?;
                    }
                }
            }
            (Some(Data::Number(left)), Some(Data::Number(right))) if number::equal(left, right) => {
            }
            _ if expected != actual && (self.counts)(path) => found(path, expected, actual)?,
            _ => {}
        }
        ControlFlow::Continue(())
    }

    /// The parts of two lists that have to be compared item by item.
    fn gaps(self, path: &[Step<'_>], expected: &[Data], actual: &[Data]) -> Vec<Gap> {
        let Some(deadline) = self.align_until else {
            return vec![(0..expected.len(), 0..actual.len())];
        };
        let by_position = Self { align_until: None, ..self };
        let is_same = |expected_index: usize, actual_index: usize| {
            let mut path = [path, &[Step::Index(actual_index)]].concat();
            let (expected, actual) = (expected.get(expected_index), actual.get(actual_index));
            let mut stop = |_: &[Step<'_>], _, _| ControlFlow::Break(());
            by_position.walk(&mut path, expected, actual, &mut stop).is_continue()
        };
        alignment::gaps(expected.len(), actual.len(), &is_same, deadline)
    }
}

/// The positions of two items that are compared. One of them may have no partner.
struct Pair {
    expected: Option<usize>,
    actual: Option<usize>,
}

impl Pair {
    /// Where the actual list has the item, or else where the expected one does.
    fn position(&self) -> usize {
        self.actual.or(self.expected).unwrap_or_default()
    }
}

fn pairs((mut expected, mut actual): Gap) -> impl Iterator<Item = Pair> {
    let count = expected.len().max(actual.len());
    (0..count).map(move |_| Pair { expected: expected.next(), actual: actual.next() })
}

impl Difference<'_> {
    /// Adds at most `room` lines to `out`, and gives the number of those that did not fit.
    fn describe(&self, out: &mut Vec<Note>, room: usize, deadline: Instant) -> usize {
        if room == 0 {
            return 1;
        }
        let (path, name) = (write_path(&self.path), field_name(&self.path));
        let mut start = 0;
        if let (Some(Data::String(expected)), Some(Data::String(actual))) =
            (self.expected, self.actual)
        {
            // A single line of a credential could not be recognised.
            let is_credential = |text| matches!(name.mask(text), Cow::Owned(_));
            if are_multi_line(expected, actual)
                && !is_credential(expected)
                && !is_credential(actual)
            {
                let prefix = if self.path.is_empty() { String::new() } else { format!("{path}, ") };
                let (expected, actual) = (Lines::of(expected), Lines::of(actual));
                let mut differing = differing_lines(&expected, &actual, deadline).into_iter();
                for pair in differing.by_ref().take(room) {
                    out.push(describe_line(&prefix, &pair, &expected, &actual));
                }
                return differing.len();
            }
            start = shown_start(expected, actual);
        }
        let show = |side: Option<&Data>| match side {
            Some(data) => show_from(data, name, start),
            None => "nothing".to_owned(),
        };
        out.push(Note::Difference {
            place: path,
            expected: show(self.expected),
            found: show(self.actual),
        });
        0
    }
}

/// A text, and where each of its lines is.
struct Lines<'a> {
    text: &'a str,
    ranges: Vec<Range<usize>>,
}

impl<'a> Lines<'a> {
    fn of(text: &'a str) -> Self {
        let (mut ranges, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]) {
            ranges.push(start..end);
            start = end + 1;
        }
        Self { text, ranges }
    }

    fn get(&self, index: usize) -> &'a str {
        &self.text[self.ranges[index].clone()]
    }

    /// It is masked as a part of the whole text, since a secret may span lines.
    fn masked(&self, index: usize) -> Cow<'a, str> {
        secrets::mask_part(self.text, self.ranges[index].clone())
    }
}

fn differing_lines(expected: &Lines<'_>, actual: &Lines<'_>, deadline: Instant) -> Vec<Pair> {
    let is_same = |left, right| expected.get(left) == actual.get(right);
    let gaps = alignment::gaps(expected.ranges.len(), actual.ranges.len(), &is_same, deadline);
    // A gap that the deadline has left coarse holds equal lines too.
    let differs = |pair: &Pair| !pair.expected.zip(pair.actual).is_some_and(|(a, b)| is_same(a, b));
    gaps.into_iter().flat_map(pairs).filter(differs).collect()
}

fn describe_line(prefix: &str, pair: &Pair, expected: &Lines<'_>, actual: &Lines<'_>) -> Note {
    let expected = pair.expected.map(|index| expected.masked(index));
    let actual = pair.actual.map(|index| actual.masked(index));
    let start = match (&expected, &actual) {
        (Some(expected), Some(actual)) => shown_start(expected, actual),
        _ => 0,
    };
    let show = |side: Option<Cow<'_, str>>| match side {
        Some(line) => Data::from(text::excerpt(&line, start, SHOWN_CHARACTERS)).to_string(),
        None => "nothing".to_owned(),
    };
    let place = format!("{prefix}line {}", pair.position() + 1);
    Note::Difference { place, expected: show(expected), found: show(actual) }
}

/// Such as `$.items[0]["a b"]`.
pub fn write_path(path: &[Step<'_>]) -> String {
    let mut written = String::from("$");
    for step in path {
        written += &match step {
            Step::Index(index) => format!("[{index}]"),
            Step::Key(key) if is_plain(key) => format!(".{key}"),
            Step::Key(key) => format!("[{}]", Data::from(*key)),
        };
    }
    written
}

/// The start of the value that stands at `path`, with credentials masked.
pub fn show_at(path: &[Step<'_>], data: &Data) -> String {
    show_from(data, field_name(path), 0)
}

/// What the keys on a path say about the value at its end being a credential.
fn field_name(path: &[Step<'_>]) -> FieldName {
    path.iter().fold(FieldName::default(), |name, step| match step {
        Step::Key(key) => name.inner(key),
        Step::Index(_) => name,
    })
}

/// A string is shown from the byte `start`.
fn show_from(data: &Data, name: FieldName, start: usize) -> String {
    match data {
        Data::String(text) => Data::from(match name.mask(text) {
            Cow::Owned(masked) => text::excerpt(&masked, 0, SHOWN_CHARACTERS),
            Cow::Borrowed(text) => text::excerpt(text, start, SHOWN_CHARACTERS),
        })
        .to_string(),
        Data::Number(number) => text::excerpt(&name.mask(number.as_str()), 0, SHOWN_CHARACTERS),
        _ => {
            let mut shown = data.clone();
            name.mask_tree(&mut shown);
            text::excerpt(&shown.to_string(), 0, SHOWN_CHARACTERS)
        }
    }
}

/// Long texts are shown from just before the byte at which they part.
fn shown_start(expected: &str, actual: &str) -> usize {
    let common = prefix::common_length(expected.chars(), actual.chars());
    if common <= SHOWN_CHARACTERS * 3 / 4 {
        return 0;
    }
    expected.char_indices().nth(common - SHOWN_CHARACTERS / 4).map_or(0, |(at, _)| at)
}

fn is_plain(key: &str) -> bool {
    key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_edits_give_no_more_differences_than_edits_and_none_only_if_equal() {
        let mut random = fastrand::Rng::with_seed(13);
        for _ in 0..500 {
            let kinds = random.u32(2..200);
            let expected: Vec<_> = (0..random.usize(1..40)).map(|_| random.u32(..kinds)).collect();
            let (mut actual, edits) = (expected.clone(), random.usize(..4));
            for _ in 0..edits {
                match random.usize(..=actual.len()) {
                    at if at < actual.len() && random.bool() => drop(actual.remove(at)),
                    at => actual.insert(at, random.u32(..kinds)),
                }
            }
            let lines = differences(&expected.clone().into(), &actual.clone().into(), |_| true);
            assert_eq!(lines.is_empty(), expected == actual, "{expected:?} {actual:?}");
            assert!(lines.len() <= edits, "{expected:?} {actual:?} {lines:?}");
        }
    }
}
