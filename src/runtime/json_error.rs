//! An error as one line of JSON, which `lab eval --json-errors` writes and a remote runtime reads.

use std::ops::Range;

use serde_json::json;

use crate::data::Data;
use crate::error::{Error, ErrorKind, Note, Span};

/// Makes `lab eval` write its errors in this form.
pub const VARIABLE: &str = "LAB_JSON_ERRORS";
/// The one key of the line, which tells it from the logs of a wrapper.
const KEY: &str = "lab_error";

/// The line, with its end. `log` has the kind and the text of each entry.
pub fn write(error: &Error, log: &[(&str, impl AsRef<str>)]) -> String {
    let log = log.iter().map(|(kind, text)| json!({ "kind": kind, "text": text.as_ref() }));
    let differences = error.notes.iter().map(|note| match note {
        Note::Text(_) => Data::Null,
        Note::Difference { place, expected, found } => json!([place, expected, found]),
    });
    let fields = json!({
        "kind": name(error.kind),
        "message": error.message,
        "notes": error.note_lines(),
        "differences": differences.collect::<Data>(),
        "span": error.span.map(|span| json!({ "start": span.start, "end": span.end })),
        "log": log.collect::<Data>(),
    });
    format!("{{\"{KEY}\":{fields}}}\n")
}

/// The error in a line that [`write`] made for `script`, with the log as notes.
pub fn read(line: &str, script: &str) -> Option<Error> {
    // A wrapper may put a time or a name before each line.
    let start = line.find(&format!("{{\"{KEY}\":"))?;
    let line: Data = serde_json::from_str(&line[start..]).ok()?;
    let fields = &line[KEY];
    // A limit or a wrong flag of the engine is, from here, a fault of the runtime.
    let kinds =
        [ErrorKind::Script, ErrorKind::Compile, ErrorKind::Contract, ErrorKind::Surroundings];
    let kind = kinds.into_iter().find(|&kind| fields["kind"] == name(kind));
    let mut error = Error::new(kind.unwrap_or(ErrorKind::Runtime), fields["message"].as_str()?);

    let items = |key| fields[key].as_array().into_iter().flatten();
    for (index, line) in items("notes").enumerate() {
        // `differences` has the parts of each note that is one, and null for any other.
        let parts = [0, 1, 2].map(|part| fields["differences"][index][part].as_str());
        error.notes.push(match parts {
            [Some(place), Some(expected), Some(found)] => Note::Difference {
                place: place.into(),
                expected: expected.into(),
                found: found.into(),
            },
            _ => line.as_str()?.into(),
        });
    }
    for entry in items("log") {
        error = error.note(format!("{}: {}", entry["kind"].as_str()?, entry["text"].as_str()?));
    }
    // A wrapper may have changed the script, so the span need not fit it.
    error.span =
        range(&fields["span"]).filter(|range| script.get(range.clone()).is_some()).map(Span::from);
    Some(error)
}

fn range(span: &Data) -> Option<Range<usize>> {
    let offset = |key| usize::try_from(span[key].as_u64()?).ok();
    Some(offset("start")?..offset("end")?)
}

fn name(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::Script => "script",
        ErrorKind::Compile => "compile",
        ErrorKind::Contract => "contract",
        ErrorKind::Surroundings => "surroundings",
        ErrorKind::Runtime | ErrorKind::OutputClosed => "runtime",
        ErrorKind::Limit(_) => "limit",
        ErrorKind::Usage => "usage",
        ErrorKind::Bug => "bug",
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Halt;

    #[test]
    fn an_error_reads_back_as_it_was_written() {
        let error = Error::compile("panic: \"a\"\n --> b:1:1", (2..4).into()).note("a hint");
        let error = error.note(Note::Difference {
            place: "$.a".into(),
            expected: "1".into(),
            found: "2".into(),
        });
        let line = write(&error, &[("print", "é\n")]);
        assert_eq!(read(&line, "a é"), Some(error.note("print: é\n")));
        // Inside a character, and past the end.
        for script in ["aaaé", "a"] {
            assert_eq!(read(&line, script).unwrap().span, None);
        }
        let line = write(&Halt::Stack.into(), &[("print", ""); 0]);
        assert_eq!(read(&format!("[engine] {line}"), "").unwrap().kind, ErrorKind::Runtime);
        assert_eq!(read(r#"{"level":"error","message":"a log"}"#, ""), None);
    }
}
