//! Which kind of error the text of a Ferret engine stands for.
//!
//! Ferret reports its own trouble where it reports a script's, so the text is a fault of the runtime
//! unless it has one of these forms:
//!
//! | Form | From |
//! |---|---|
//! | `TypeError: invalid type`, and any `Label: text` above a `--> name:1:8` | Ferret 2 |
//! | `compile query: text`, `run program: text` | A Worker; the CLI of Ferret 1 |
//! | `text: SOURCE at 1:8` | Ferret 1 |

use crate::error::ErrorKind;

/// The labels that settle the kind. `UncaughtError` does not: it is on whatever a function raised.
const LABELS: &[(&str, ErrorKind)] = &[
    ("SyntaxError", ErrorKind::Compile),
    ("NameError", ErrorKind::Compile),
    ("SemanticError", ErrorKind::Compile),
    ("UnresolvedSymbol", ErrorKind::Compile),
    ("ArityError", ErrorKind::Compile),
    ("compile query", ErrorKind::Compile),
    ("TypeError", ErrorKind::Script),
    ("InvalidArgument", ErrorKind::Script),
    ("NullDereference", ErrorKind::Script),
    ("DivideByZero", ErrorKind::Script),
    ("ModuloByZero", ErrorKind::Script),
    ("AssertionFailed", ErrorKind::Script),
    ("UnexpectedError", ErrorKind::Runtime),
];
const OPEN_LABELS: [&str; 2] = ["UncaughtError", "run program"];

/// How messages start that only a script can cause, so that they need none of the forms.
const SCRIPT_ONLY_MESSAGES: &[&str] = &["assertion error", "division by zero", "modulo by zero"];
/// How the other messages of a script's own errors start.
const SCRIPT_MESSAGES: &[&str] = &[
    "invalid type",
    "invalid argument",
    "invalid operation",
    "missed argument",
    "out of range",
    "not found",
    "element not found",
    "not unique",
];
const COMPILE_MESSAGES: &[&str] =
    &["missing parameter", "missed value for parameter", "unresolved function"];
const TIMED_OUT: &str = "operation timed out";

/// The words of Ferret's HTTP policy, and of Go for DNS, connections and TLS.
const SURROUNDINGS: &[&str] = &[
    "blocked by access policy",
    "body exceeds limit",
    "dial tcp",
    "no such host",
    "connection refused",
    "connection reset",
    "i/o timeout",
    "tls: ",
    "x509: ",
    "net::ERR_",
];
const DEADLINE: &str = "context deadline exceeded";
/// One of these is near a deadline that a request met. Any other deadline is the engine's.
const REQUEST_MARKS: &[&str] = &["http: ", "\"http", "Client.Timeout"];

/// Trouble of the engine that it reports in one of the forms, or after one.
const FAULTS: &[&str] = &[
    "context canceled",
    "initialize driver",
    "create a browser target",
    "establish a new connection",
    "unexpected runtime panic",
    "vm invariant violation",
];

/// The first line of one error.
#[derive(Clone, Copy)]
pub struct Headline<'a> {
    pub label: &'a str,
    pub text: &'a str,
}

impl<'a> Headline<'a> {
    /// `is_located` says that the next line is a position in the script.
    pub fn parse(line: &'a str, is_located: bool) -> Option<Self> {
        let (label, text) = line.split_once(": ").unwrap_or(("", line));
        let is_ferrets = OPEN_LABELS.contains(&label) || kind_of_label(label).is_some();
        if is_ferrets || is_located && label.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            Some(Self { label, text })
        } else if is_located || ends_in_position(line) || starts_with(line, SCRIPT_ONLY_MESSAGES) {
            Some(Self { label: "", text: line })
        } else {
            None
        }
    }

    /// Whether a Worker wrote it to sum up the errors below it.
    fn is_summary(&self) -> bool {
        self.label == "run program"
    }

    fn kind(&self, message: &str) -> ErrorKind {
        let text = self.text;
        // Another engine may go on to say that the time was its own. Ferret 1 adds the source.
        let is_wait = text == TIMED_OUT || text.starts_with(TIMED_OUT) && ends_in_position(text);
        match kind_of_label(self.label) {
            Some(kind) if kind != ErrorKind::Script => kind,
            _ if starts_with(text, COMPILE_MESSAGES) => ErrorKind::Compile,
            _ if starts_with(text, SCRIPT_ONLY_MESSAGES) => ErrorKind::Script,
            _ if has(message, SURROUNDINGS) || message.contains(DEADLINE) => {
                ErrorKind::Surroundings
            }
            Some(kind) => kind,
            None if is_wait || starts_with(text, SCRIPT_MESSAGES) => ErrorKind::Script,
            // The script ran into it, and nothing shows whose doing it was.
            None => ErrorKind::Surroundings,
        }
    }
}

pub fn kind_of_label(label: &str) -> Option<ErrorKind> {
    LABELS.iter().find(|(known, _)| *known == label).map(|&(_, kind)| kind)
}

/// `message` is all that the engine said, less its excerpts and hints.
pub fn kind(headlines: &[Headline<'_>], message: &str) -> ErrorKind {
    let is_fault = has(message, FAULTS)
        || message.contains(DEADLINE) && !has(message, REQUEST_MARKS)
        || message.lines().any(|line| is_crash(line.trim_start()));
    if is_fault {
        return ErrorKind::Runtime;
    }
    let has_details = !headlines.iter().all(Headline::is_summary);
    let telling = headlines.iter().filter(|headline| !(has_details && headline.is_summary()));
    let kinds = telling.map(|headline| headline.kind(message));
    kinds.reduce(least_expectable).unwrap_or(ErrorKind::Runtime)
}

pub fn is_crash(line: &str) -> bool {
    starts_with(line, &["panic: ", "fatal error: "])
}

/// The kind of two errors that came together.
pub fn least_expectable(first: ErrorKind, second: ErrorKind) -> ErrorKind {
    let rank = |kind| match kind {
        ErrorKind::Script => 0,
        ErrorKind::Surroundings => 1,
        ErrorKind::Compile => 2,
        _ => 3,
    };
    if rank(second) > rank(first) { second } else { first }
}

fn ends_in_position(line: &str) -> bool {
    let position = line.rsplit_once(" at ").and_then(|(_, position)| position.split_once(':'));
    position.is_some_and(|(line, column)| [line, column].iter().all(|n| n.parse::<u32>().is_ok()))
}

fn starts_with(text: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| text.starts_with(start))
}

fn has(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}
