//! Reads what a remote engine said of a script that failed.
//!
//! A test may match only an error's message. Engines print other things in the same place: logs,
//! hints, and excerpts of the script.

use std::ops::Range;

use super::ferret_errors::{self, Headline};
use super::json_error;
use crate::error::{Error, Note, Span};
use crate::text;

const MAX_MESSAGE: usize = 64 * 1024;
const MAX_NOTES: usize = 40;
const MAX_NOTE: usize = 400;

/// `report` is what the engine said when `script` failed. `label` is the kind of diagnostic that
/// it is, where the protocol says that it is one.
pub fn diagnose(report: &str, label: Option<&str>, script: &str) -> Error {
    let mut error = from_json(report, script).unwrap_or_else(|| from_text(report, label, script));
    error.message = text::abbreviate(&error.message, MAX_MESSAGE);
    error.notes.retain(|note| *note != Note::from(""));
    error.notes.truncate(MAX_NOTES);
    for text in error.notes.iter_mut().flat_map(Note::texts_mut) {
        *text = text::abbreviate(text, MAX_NOTE);
    }
    error
}

/// The first error that `lab eval` wrote. Further errors and other lines become notes.
fn from_json(report: &str, script: &str) -> Option<Error> {
    let (mut errors, mut other_lines) = (Vec::new(), Vec::new());
    for line in report.lines() {
        match json_error::read(line, script) {
            Some(error) => errors.push(error),
            None => other_lines.push(line),
        }
    }
    let mut error = errors.into_iter().reduce(|first, next| {
        let kind = ferret_errors::least_expectable(first.kind, next.kind);
        first.with_kind(kind).note(next.to_string())
    })?;
    error.notes.extend(other_lines.into_iter().map(|line| line.trim().into()));
    Some(error)
}

fn from_text(report: &str, label: Option<&str>, script: &str) -> Error {
    let Parts { message, mut headlines, rest } = split(report, script);
    if let (Some(label), Some(text)) = (label, message.first())
        && (headlines.is_empty() || ferret_errors::kind_of_label(label).is_some())
    {
        headlines = vec![Headline { label, text }];
    }
    let mut error = Error::runtime(message.join("\n"));
    error.kind = ferret_errors::kind(&headlines, &error.message);
    if let Some(label) = label.filter(|label| !label.is_empty()) {
        error = error.context(label);
    }
    let span = locate(&rest, script);
    let first_position = rest.iter().position(|line| is_position(line));
    let notes = rest.iter().enumerate().filter_map(|(index, &line)| match span {
        // Lab shows an excerpt of its own, with the file's name.
        Some(_) if Some(index) == first_position => None,
        Some(_) if is_excerpt(line) && !is_position(line) => marks(line).map(|(_, label)| label),
        _ => Some(line),
    });
    error.notes = notes.map(Note::from).collect();
    error.span = span.map(Span::from);
    error
}

#[derive(Default)]
struct Parts<'a> {
    message: Vec<&'a str>,
    /// The lines of the message that start an error.
    headlines: Vec<Headline<'a>>,
    /// The other lines, trimmed.
    rest: Vec<&'a str>,
}

fn split<'a>(report: &'a str, script: &str) -> Parts<'a> {
    let lines: Vec<_> = report.lines().filter(|line| !line.trim().is_empty()).collect();
    let source: foldhash::HashSet<&str> = script.lines().map(str::trim).collect();
    let (mut parts, mut after_excerpt) = (Parts::default(), false);
    for (index, line) in lines.iter().enumerate() {
        let text = line.trim();
        if is_excerpt(text) || source.contains(text) {
            after_excerpt |= is_excerpt(text);
            parts.rest.push(text);
            continue;
        }
        // Below an excerpt come hints, and also the error's detail, the next error, or a crash.
        let is_located = lines.get(index + 1).is_some_and(|next| is_position(next.trim()));
        let is_detail = text.starts_with("Note: ") || text.starts_with("Caused by:");
        if is_located || is_detail || ferret_errors::is_crash(text) {
            after_excerpt = false;
        }
        if after_excerpt || text.starts_with("Hint: ") {
            parts.rest.push(text);
            continue;
        }
        parts.message.push(line.trim_end());
        if !is_detail {
            parts.headlines.extend(Headline::parse(text, is_located));
        }
    }
    parts
}

/// The bytes that the first excerpt marks.
fn locate(lines: &[&str], script: &str) -> Option<Range<usize>> {
    let position = lines.iter().find(|line| is_position(line))?;
    let mut numbers = position.rsplit(':').map(|number| number.parse::<usize>().ok());
    let (column, line) = (numbers.next()??, line_span(script, numbers.next()??)?);
    let length = lines.iter().find_map(|line| marks(line)).map_or(1, |(length, _)| length);
    let offset = |characters| {
        let found = script[line.clone()].char_indices().nth(characters);
        found.map_or(line.end, |(offset, _)| line.start + offset)
    };
    let start = column.checked_sub(1)?;
    Some(offset(start)..offset(start.saturating_add(length)))
}

/// The bytes of a line, counting from 1, without its end.
pub fn line_span(script: &str, number: usize) -> Option<Range<usize>> {
    let mut lines = script.split_inclusive('\n');
    let start: usize = lines.by_ref().take(number.checked_sub(1)?).map(str::len).sum();
    Some(start..start + lines.next()?.trim_end().len())
}

fn is_position(line: &str) -> bool {
    line.starts_with("--> ")
}

/// `--> name:1:8`, `1 | RETURN 1 / 0`, `| ^^^`.
fn is_excerpt(line: &str) -> bool {
    let gutter = line.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
    is_position(line) || gutter == "|" || gutter.starts_with("| ")
}

/// The number of marks in `| ^^^ label`, and the label.
fn marks(line: &str) -> Option<(usize, &str)> {
    let marked = line.strip_prefix('|')?.trim_start();
    let label = marked.trim_start_matches('^');
    Some((marked.len() - label.len(), label.trim_start())).filter(|&(count, _)| count > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::ErrorKind;

    const SCRIPT: &str = "// context canceled\nRETURN marker / 0";

    #[test]
    fn excerpts_and_hints_stay_out_of_the_message() {
        let report = "\
First: one
 --> anonymous:2:8
  |
1 | // context canceled
2 | RETURN marker / 0
  |        ^^^^^^^^^^ here
Note: detail
Hint: try this
Caused by: cause
Second: two
 --> anonymous:2:1
2 | RETURN marker / 0
called from marker
";
        let failure = diagnose(report, None, SCRIPT);
        assert_eq!(failure.message, "First: one\nNote: detail\nCaused by: cause\nSecond: two");
        assert_eq!(
            failure.note_lines(),
            ["here", "Hint: try this", "--> anonymous:2:1", "called from marker"]
        );
        assert_eq!(&SCRIPT[Range::from(failure.span.unwrap())], "marker / 0");

        let failure = diagnose("failed at:\r\n    RETURN marker / 0\r\nsorry", None, SCRIPT);
        assert_eq!(failure.message, "failed at:\nsorry");
    }

    #[test]
    fn lines_around_a_json_error_are_notes() {
        let line = |error: Error| json_error::write(&error, &[("print", ""); 0]);
        let report = format!("a log\n{}", line(Error::script("context canceled")));
        assert_eq!(
            diagnose(&report, None, SCRIPT),
            Error::script("context canceled").note("a log")
        );
        let report = report + &line(Error::runtime("the browser is gone"));
        assert_eq!(diagnose(&report, None, SCRIPT).kind, ErrorKind::Runtime);
    }
}
