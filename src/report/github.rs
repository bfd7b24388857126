//! The console's text, plus the workflow commands that GitHub Actions shows as annotations.

use std::fmt::Write;

use super::console::Console;
use super::{Reporter, render};
use crate::error::Error;
use crate::runner::{Event, Report};

pub struct Github {
    console: Console,
}

impl Github {
    pub fn new(console: Console) -> Self {
        Self { console }
    }
}

impl Reporter for Github {
    fn on(&mut self, event: &Event, out: &mut String) {
        let mut text = String::new();
        self.console.on(event, &mut text);
        // A test's own text must not read as a command, in the current syntax or the older one.
        for line in text.replace("##[", "##\\u005b").split_inclusive('\n') {
            match line.trim_start().starts_with("::") {
                true => out.push_str(&line.replacen(':', "\\u003a", 1)),
                false => out.push_str(line),
            }
        }
        if let Event::Finished(report) = event {
            report
                .verdict
                .failures
                .iter()
                .for_each(|problem| annotate(out, "error", report, problem));
            report
                .verdict
                .warnings
                .iter()
                .for_each(|problem| annotate(out, "warning", report, problem));
        }
    }
}

fn annotate(out: &mut String, level: &str, report: &Report, problem: &Error) {
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let file = problem.place.as_ref().map_or(&report.label.file, |place| &place.file);
    let _ = write!(out, "::{level} file={}", property(file.trim_start_matches("./")));
    if let Some(place) = &problem.place {
        let _ = write!(out, ",line={},col={}", place.line, place.column);
    }
    let title = property(report.label.name.as_ref().unwrap_or(&report.label.file));
    let message = problem.notes.iter().fold(problem.message.clone(), |all, note| all + "\n" + note);
    let _ = writeln!(out, ",title={title}::{}", data(&message));
}

fn data(text: &str) -> String {
    let encoded = text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    render::printable(&encoded).into_owned()
}
