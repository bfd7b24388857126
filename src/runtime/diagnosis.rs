//! Reads the error text of a remote engine.
//!
//! A test may expect only the script's own error, and may match only its message. Engines print
//! other things in the same place: their own timeouts and crashes, and excerpts of the script.

use std::ops::Range;

use crate::error::{Error, ErrorKind, Span};
use crate::text;

/// Starts what `lab eval` prints for any failure but the script's own error.
pub const OWN_FAILURE: &str = "lab: ";
/// Starts the position that `lab eval -` prints.
const OWN_POSITION: &str = "--> <stdin>:";

/// How lines start when an engine in Go or Rust crashes.
const FAULT_STARTS: &[&str] = &[
    OWN_FAILURE,
    "panic: ",
    "fatal error: ",
    "UnexpectedError: ",
    "internal error: ",
    "fatal runtime error: ",
    "memory allocation of ",
];
/// Ferret's words for a deadline, a cancellation or a panic, and its command lines' for bad usage.
const FAULT_PHRASES: &[&str] = &[
    "context deadline exceeded",
    "context canceled",
    "unexpected runtime panic",
    "vm invariant violation",
    "flag provided but not defined",
    "unknown flag: ",
    "unknown command \"",
];

const MAX_MESSAGE: usize = 64 * 1024;
const MAX_NOTES: usize = 40;
const MAX_NOTE: usize = 400;

/// `report` is what the engine said when it blamed `script`.
pub fn diagnose(report: &str, script: &str) -> Error {
    let lines: Vec<_> = report.lines().filter(|line| !line.trim().is_empty()).collect();
    // A message may quote another run's error, but its lines are indented and the gutter is not.
    let own_excerpt = lines.windows(2).position(|pair| {
        pair[0].trim_start().starts_with(OWN_POSITION)
            && pair[1].starts_with(|first: char| first.is_ascii_digit())
    });
    let Parts { message, rest, is_fault } = match own_excerpt {
        Some(start) => split_own(&lines, start),
        None => split_foreign(&lines, script),
    };
    let kind = if is_fault || message.is_empty() { ErrorKind::Runtime } else { ErrorKind::Script };
    let message = text::abbreviate(&message.join("\n"), MAX_MESSAGE);
    let span = locate(&rest, script);
    let first_position = rest.iter().position(|line| is_position(line));
    let notes = rest.iter().enumerate().filter_map(|(index, line)| match span {
        // Lab shows an excerpt of its own, with the file's name.
        Some(_) if Some(index) == first_position => None,
        Some(_) if is_excerpt(line) && !is_position(line) => marks(line).map(|(_, label)| label),
        _ => Some(line.strip_prefix("= ").unwrap_or(line)),
    });
    let notes = notes.filter(|note| !note.is_empty()).take(MAX_NOTES);
    let notes = notes.map(|note| text::abbreviate(note, MAX_NOTE)).collect();
    let mut error = Error::new(kind, message);
    error.notes = notes;
    error.span = span.map(Span::from);
    error
}

#[derive(Default)]
struct Parts<'a> {
    message: Vec<&'a str>,
    /// The other lines, trimmed.
    rest: Vec<&'a str>,
    is_fault: bool,
}

/// `lab eval` prints the whole message above the excerpt, and indents whatever a script wrote.
fn split_own<'a>(lines: &[&'a str], excerpt: usize) -> Parts<'a> {
    let (above, below) = lines.split_at(excerpt);
    let start = above.iter().rposition(|line| !line.starts_with(' ')).unwrap_or(0);
    let (logs, message) = above.split_at(start);
    let bare =
        |line: &&'a str| line.strip_prefix("error: ").or(line.strip_prefix("  ")).unwrap_or(line);
    Parts {
        message: message.iter().map(bare).collect(),
        rest: logs.iter().chain(below).map(|line| line.trim()).collect(),
        is_fault: lines.iter().any(|line| line.starts_with(OWN_FAILURE)),
    }
}

fn split_foreign<'a>(lines: &[&'a str], script: &str) -> Parts<'a> {
    let source: foldhash::HashSet<&str> = script.lines().map(str::trim).collect();
    let (mut parts, mut after_excerpt) = (Parts::default(), false);
    for (index, line) in lines.iter().enumerate() {
        let text = line.trim();
        if is_excerpt(text) || source.contains(text) {
            after_excerpt |= is_excerpt(text);
            parts.rest.push(text);
            continue;
        }
        parts.is_fault |= FAULT_STARTS.iter().any(|start| text.starts_with(start))
            || FAULT_PHRASES.iter().any(|phrase| text.contains(phrase));
        // Below an excerpt come hints, and from Ferret also the detail and the next error.
        let resumes = text.starts_with("Note: ")
            || text.starts_with("Caused by:")
            || lines.get(index + 1).is_some_and(|next| is_position(next.trim()));
        after_excerpt &= !resumes;
        // `lab eval` has these even for an error with no position.
        after_excerpt |= ["= ", "print: ", "request: "].iter().any(|start| text.starts_with(start));
        if after_excerpt || text.starts_with("Hint: ") {
            parts.rest.push(text);
        } else {
            parts.message.push(line.trim_end());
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
        let failure = diagnose(report, SCRIPT);
        assert_eq!(failure.message, "First: one\nNote: detail\nCaused by: cause\nSecond: two");
        assert_eq!(
            failure.notes,
            ["here", "Hint: try this", "--> anonymous:2:1", "called from marker"]
        );
        assert_eq!(
            (failure.kind, &SCRIPT[Range::from(failure.span.unwrap())]),
            (ErrorKind::Script, "marker / 0")
        );

        let failure = diagnose("failed at:\r\n    RETURN marker / 0\r\nsorry", SCRIPT);
        assert_eq!(failure.message, "failed at:\nsorry");
    }

    #[test]
    fn labs_own_format_is_read_exactly() {
        let report = "\
a wrapper's log
error: context deadline exceeded
  | lab: a table |
   --> <stdin>:1:1
 --> <stdin>:2:99
2 | RETURN marker / 0
  = a hint
print: one
  Note: lab: two
";
        let failure = diagnose(report, SCRIPT);
        assert_eq!(
            failure.message,
            "context deadline exceeded\n| lab: a table |\n --> <stdin>:1:1"
        );
        assert_eq!(failure.notes, ["a wrapper's log", "a hint", "print: one", "Note: lab: two"]);
        assert_eq!((failure.kind, failure.span), (ErrorKind::Script, Some((37..37).into())));
        let failed_cleanup = format!("{report}lab: the browser is gone");
        assert_eq!(diagnose(&failed_cleanup, SCRIPT).kind, ErrorKind::Runtime);
    }

    #[test]
    fn the_engines_own_trouble_is_a_fault() {
        for report in [
            "",
            " \n",
            "2 | RETURN marker / 0",
            "a log line\nlab: operation timed out: the test's limit is 30s",
            "run program: context deadline exceeded",
            "UncaughtError: runtime error\n --> a:1:1\nCaused by: context canceled",
            "UnexpectedError: unexpected runtime panic",
            "fatal error: runtime: out of memory",
            "fatal runtime error: stack overflow, aborting",
            "memory allocation of 64 bytes failed",
            "Error: unknown flag: --param",
        ] {
            assert_eq!(diagnose(report, SCRIPT).kind, ErrorKind::Runtime, "{report}");
        }
        assert_eq!(diagnose("operation timed out", SCRIPT).kind, ErrorKind::Script);
    }
}
