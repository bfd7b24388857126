//! Reads the error text of a remote engine.
//!
//! A test may expect only the script's own error, and may match only its message. Engines print
//! other things in the same place: their own timeouts and crashes, and excerpts of the script.

use super::{Cause, Failure};
use crate::text;

/// Starts what `lab eval` prints for any failure but the script's own error.
pub const OWN_FAILURE: &str = "lab: ";

/// How lines start when a Go program crashes, or a command line is refused.
const FAULT_STARTS: &[&str] = &[OWN_FAILURE, "panic: ", "fatal error: ", "UnexpectedError: "];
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
pub fn diagnose(report: &str, script: &str) -> Failure {
    let source: foldhash::HashSet<&str> = script.lines().map(str::trim).collect();
    let (mut message, mut notes) = (Vec::new(), Vec::new());
    let (mut after_excerpt, mut is_fault) = (false, false);
    let mut lines = report.lines().filter(|line| !line.trim().is_empty()).peekable();
    while let Some(line) = lines.next() {
        let text = line.trim();
        if is_excerpt(text) || source.contains(text) {
            after_excerpt |= is_excerpt(text);
            notes.push(line);
            continue;
        }
        is_fault |= FAULT_STARTS.iter().any(|start| text.starts_with(start))
            || FAULT_PHRASES.iter().any(|phrase| text.contains(phrase));
        // Below an excerpt come hints, and from Ferret also the detail and the next error.
        let resumes = text.starts_with("Note: ")
            || text.starts_with("Caused by:")
            || lines.peek().is_some_and(|next| is_position(next.trim()));
        after_excerpt &= !resumes;
        if after_excerpt || text.starts_with("Hint: ") {
            notes.push(line);
        } else {
            message.push(line.trim_end());
        }
    }
    let cause = if is_fault || message.is_empty() { Cause::Fault } else { Cause::Script };
    let message = text::abbreviate(&message.join("\n"), MAX_MESSAGE);
    let notes = notes.iter().take(MAX_NOTES).map(|line| text::abbreviate(line, MAX_NOTE));
    Failure { notes: notes.collect(), ..Failure::new(cause, message) }
}

fn is_position(line: &str) -> bool {
    line.starts_with("--> ")
}

/// `--> name:1:8`, `1 | RETURN 1 / 0`, `| ^^^`.
fn is_excerpt(line: &str) -> bool {
    let gutter = line.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
    is_position(line) || gutter == "|" || gutter.starts_with("| ")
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
        assert_eq!((failure.cause, failure.notes.len()), (Cause::Script, 9));

        let failure = diagnose("failed at:\r\n    RETURN marker / 0\r\nsorry", SCRIPT);
        assert_eq!(failure.message, "failed at:\nsorry");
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
            "Error: unknown flag: --param",
        ] {
            assert_eq!(diagnose(report, SCRIPT).cause, Cause::Fault, "{report}");
        }
        assert_eq!(diagnose("operation timed out", SCRIPT).cause, Cause::Script);
    }
}
