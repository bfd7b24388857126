//! Words a Wire host's errors, and tells the script's own from the host's.

use super::grpc::{self, CallError};
use super::messages::{self, COMPILATION, Diagnostic, EXECUTION};
use crate::error::{Error, ErrorKind, Span};
use crate::runtime::Script;
use crate::runtime::diagnosis::{diagnose, line_span};
use crate::runtime::ferret_errors::least_expectable;

/// For an error at a point where the script may be at fault.
pub fn blame(error: CallError, script: &Script) -> Error {
    match error {
        CallError::Status(code, failure) => explain(code, &failure, &script.text),
        CallError::Unanswered(failure) => failure,
    }
}

/// For an error anywhere else.
pub fn fault(error: CallError) -> Error {
    match error {
        CallError::Status(code, failure) => {
            explain(code, &failure, "").with_kind(ErrorKind::Runtime)
        }
        CallError::Unanswered(failure) => failure,
    }
}

/// Whether the host holds all that it allows of some resource. A message that is too large gets
/// the same status.
pub fn is_limit(error: &CallError) -> bool {
    matches!(error, CallError::Status(grpc::RESOURCE_EXHAUSTED, failure)
        if failure.message.ends_with("limit reached"))
}

fn explain(code: u32, failure: &messages::Failure, script: &str) -> Error {
    let diagnostics = failure.details.as_ref().map_or(&[][..], |set| &set.diagnostics);
    let mut result = Error::runtime(&failure.message);
    // The host's own message is the same whatever went wrong, so a run error needs a diagnostic.
    result.kind = match failure.category {
        _ if !matches!(code, grpc::OK | grpc::INVALID_ARGUMENT | grpc::INTERNAL) => {
            ErrorKind::Runtime
        }
        COMPILATION => ErrorKind::Compile,
        EXECUTION if !diagnostics.is_empty() => ErrorKind::Script,
        _ => ErrorKind::Runtime,
    };
    for (index, diagnostic) in diagnostics.iter().enumerate() {
        let part = describe(diagnostic, script);
        result.kind = least_expectable(result.kind, part.kind);
        result.message += if index == 0 { ": " } else { "\n" };
        result.message += &part.message;
        result.notes.extend_from_slice(&part.notes);
        result.span = result.span.or(part.span);
    }
    if result.kind == ErrorKind::Runtime && code != grpc::OK {
        result.message = format!("{} (gRPC status {code})", result.message).trim_start().into();
    }
    if code == grpc::RESOURCE_EXHAUSTED && failure.message.contains("larger than max") {
        let note = "one message holds the script, its parameters and a suite's query result";
        result.notes.push(note.into());
    }
    result
}

fn describe(diagnostic: &Diagnostic, script: &str) -> Error {
    let Diagnostic { kind, message, hint, note, annotations } = diagnostic;
    let note = if note.is_empty() { String::new() } else { format!("\nNote: {note}") };
    let mut failure = diagnose(&format!("{message}{note}"), Some(kind), script);
    for annotation in annotations {
        let messages::Position { line, column } = annotation.range.location.position;
        let label = format!("at {line}:{column} {}", annotation.message);
        failure.notes.push(label.trim_end().into());
        if annotation.primary {
            // The whole line, because the host chooses the unit of its columns and offsets.
            failure.span =
                usize::try_from(line).ok().and_then(|line| line_span(script, line)).map(Span::from);
        }
    }
    if !hint.is_empty() {
        failure.notes.push(format!("hint: {hint}").into());
    }
    failure
}
