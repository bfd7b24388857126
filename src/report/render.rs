//! Text for people: problems with their excerpts, log entries, colours. A user's text is escaped on
//! the way, so that it cannot drive the terminal.

use std::borrow::Cow;
use std::env;
use std::fmt::Write;
use std::io::IsTerminal;
use std::time::Duration;

use super::exchange;
use crate::error::Error;
use crate::journal::Entry;
use crate::platform::{self, Shell};

#[derive(Clone, Copy)]
pub struct Style {
    pub is_terminal: bool,
    has_colour: bool,
}

#[derive(Clone, Copy)]
pub enum Colour {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

impl Style {
    pub const PLAIN: Self = Self { is_terminal: false, has_colour: false };

    pub fn of(stream: &impl IsTerminal) -> Self {
        let is_terminal = stream.is_terminal()
            && env::var_os("TERM").is_none_or(|term| term != "dumb")
            && platform::terminal_takes_escapes();
        let has_colour =
            is_terminal && env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { is_terminal, has_colour }
    }

    pub fn paint(self, colour: Colour, text: &str) -> Cow<'_, str> {
        if self.has_colour {
            format!("\x1b[{}m{text}\x1b[0m", colour as u8).into()
        } else {
            text.into()
        }
    }

    /// The message, the position, the excerpt and the notes, with each line indented.
    pub fn problem(self, out: &mut String, indent: &str, severity: Severity, problem: &Error) {
        let (word, colour) = match severity {
            Severity::Error => ("error:", Colour::Red),
            Severity::Warning => ("warning:", Colour::Yellow),
        };
        let _ = write!(out, "{indent}{} ", self.paint(colour, word));
        paragraph(out, &format!("{indent}  "), &problem.message);
        let number = problem.place.as_ref().map_or(String::new(), |place| place.line.to_string());
        let margin = format!("{indent}{:1$}", "", number.len().max(1));
        if let Some(place) = &problem.place {
            let [arrow, bar, number] =
                ["-->", "|", &number].map(|text| self.paint(Colour::Cyan, text));
            let shown = |text: &str| printable(text).replace('\t', "    ");
            let _ = writeln!(out, "{margin}{arrow} {}", printable(&place.to_string()));
            if place.marked.is_some() || !place.excerpt.is_empty() {
                let _ = writeln!(out, "{indent}{number} {bar} {}", shown(&place.excerpt));
            }
            if let Some(marked) = place.marked.clone() {
                let before = width(&shown(&place.excerpt[..marked.start]));
                let marks = "^".repeat(width(&shown(&place.excerpt[marked])).max(1));
                let _ =
                    writeln!(out, "{margin} {bar} {:before$}{}", "", self.paint(colour, &marks));
            }
        }
        for note in &problem.note_lines() {
            let _ = write!(out, "{margin} {} ", self.paint(Colour::Cyan, "="));
            paragraph(out, &format!("{margin}   "), note);
        }
    }

    pub fn log(self, out: &mut String, indent: &str, log: &[Entry]) {
        for entry in log {
            let (kind, text) = describe(entry);
            let _ = write!(out, "{indent}{} ", self.paint(Colour::Dim, &format!("{kind}:")));
            paragraph(out, &format!("{indent}  "), &text);
        }
    }
}

#[derive(Clone, Copy)]
pub enum Severity {
    Error,
    Warning,
}

/// Writes `text` and ends the line. Its further lines are indented.
pub fn paragraph(out: &mut String, indent: &str, text: &str) {
    for (index, line) in text.trim_end().lines().enumerate() {
        if index > 0 {
            out.push('\n');
            out.push_str(indent);
        }
        out.push_str(&printable(line));
    }
    out.push('\n');
}

/// The kind of a log entry, and its text.
pub fn describe(entry: &Entry) -> (&'static str, Cow<'_, str>) {
    match entry {
        Entry::Print(text) => ("print", text.into()),
        Entry::Note(text) => ("note", text.into()),
        Entry::Action { text, duration } => {
            ("action", format!("{text} ({})", rounded(*duration)).into())
        }
        Entry::Artifact(path) => ("saved", path.to_string_lossy()),
        Entry::Request(request) => ("request", exchange::in_full(request).into()),
    }
}

/// The message with its position.
pub fn located(problem: &Error) -> String {
    match &problem.place {
        Some(place) => format!("{} (at {place})", problem.message),
        None => problem.message.clone(),
    }
}

/// [`located`], and then a line for each note.
pub fn summarise(problem: &Error) -> String {
    problem.note_lines().iter().fold(located(problem), |text, note| text + "\n" + note)
}

/// Control characters, line separators, and the marks that reorder text.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `text` on one line, with whatever is unprintable as an escape.
pub fn printable(text: &str) -> Cow<'_, str> {
    let needs_escape = |character| character != '\t' && is_unprintable(character);
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut out = String::new();
    text.chars().for_each(|c| if needs_escape(c) { push_escape(&mut out, c) } else { out.push(c) });
    out.into()
}

pub fn push_escape(out: &mut String, character: char) {
    let _ = match character {
        '\n' => out.write_str("\\n"),
        '\r' => out.write_str("\\r"),
        '\t' => out.write_str("\\t"),
        _ => write!(out, "\\u{:04x}", u32::from(character)),
    };
}

pub fn posix_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// `word` as one argument on a shell's command line, and on one line.
pub fn shell_word(word: &str) -> Cow<'_, str> {
    if platform::shell() == Shell::Windows {
        return super::windows_shell::word(word);
    }
    let is_plain =
        |character: char| character.is_alphanumeric() || "-_./:=@,+%".contains(character);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    if !word.contains(is_unprintable) {
        return posix_quoted(word).into();
    }
    // These quotes take escapes. A shell that lacks them still runs none of the text, because every
    // quote inside is a number.
    let mut out = "$'".to_owned();
    for character in word.chars() {
        if character == '\n' {
            out.push_str(r"\n");
        } else if is_unprintable(character) || matches!(character, '\'' | '\\') {
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                let _ = write!(out, "\\{byte:03o}");
            }
        } else {
            out.push(character);
        }
    }
    (out + "'").into()
}

/// A duration as people read it: `86µs`, `12ms`, `1.23s`.
pub fn rounded(duration: Duration) -> String {
    match duration.as_micros() {
        microseconds @ ..1_000 => format!("{microseconds}µs"),
        ..1_000_000 => format!("{}ms", duration.as_millis()),
        _ => format!("{:.2}s", duration.as_secs_f64()),
    }
}

/// Terminal columns, near enough to place a mark under East Asian text and emoji.
fn width(text: &str) -> usize {
    let columns = |character| match u32::from(character) {
        0x300..=0x36f | 0x200b..=0x200f | 0xfe00..=0xfe0f => 0,
        0x2e80..=0xd7a3 | 0xf900..=0xfaff | 0xff01..=0xff60 | 0x1f300.. => 2,
        _ => 1,
    };
    text.chars().map(columns).sum()
}
