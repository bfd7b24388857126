//! Upstream's line format: one line for each warning and result, then `DONE`.

use std::fmt::Write;

use super::{Reporter, render};
use crate::duration;
use crate::runner::{Event, Report};

pub struct Simple {
    pub verbose: bool,
}

impl Reporter for Simple {
    fn on(&mut self, event: &Event, out: &mut String) {
        match event {
            Event::Finished(report) => self.result(report, out),
            Event::Done(summary) => {
                let (passed, failed) = (summary.passed, summary.failed);
                let duration = duration::display(summary.duration);
                let _ = write!(out, "DONE passed={passed} failed={failed} duration={duration}");
                if summary.skipped > 0 {
                    let _ = write!(out, " skipped={}", summary.skipped);
                }
                if summary.interrupted || !summary.not_run.is_empty() {
                    let _ = write!(out, " not_run={}", summary.not_run.len());
                }
                out.push('\n');
            }
            Event::Started { .. } | Event::Progress(_) => {}
        }
    }
}

impl Simple {
    fn result(&self, report: &Report, out: &mut String) {
        let mut line = |word: &str, name: &str, text: &str| {
            out.push_str(word);
            field(out, "file", &report.label.id);
            field(out, name, text);
            out.push('\n');
        };
        if let Some(reason) = &report.skipped {
            return line("SKIP", "reason", reason);
        }
        if self.verbose {
            let retried = report.verdict.retries.iter().flat_map(|retry| &retry.log);
            for (kind, text) in retried.chain(&report.verdict.log).map(render::describe) {
                line("LOG", kind, &text);
            }
        }
        for warning in &report.verdict.warnings {
            line("WARN", "warning", &render::summarise(warning));
        }
        out.push_str(if report.verdict.passed() { "PASS" } else { "FAIL" });
        field(out, "file", &report.label.id);
        let duration = duration::display(report.duration_per_run());
        let _ = write!(
            out,
            " duration={duration} attempts={} times={}",
            report.verdict.attempts, report.verdict.times
        );
        if !report.verdict.passed() {
            let log = report.verdict.log.iter().filter(|_| !self.verbose).map(render::describe);
            let log = log.map(|(kind, text)| format!("{kind}: {text}"));
            let lines: Vec<_> =
                report.verdict.failures.iter().map(render::summarise).chain(log).collect();
            field(out, "error", &lines.join("\n"));
        }
        out.push('\n');
    }
}

/// The value is quoted so that Go and JSON both read it.
fn field(out: &mut String, name: &str, value: &str) {
    out.extend([" ", name, "=\""]);
    for character in value.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            _ if render::is_unprintable(character) => render::push_escape(out, character),
            _ => out.push(character),
        }
    }
    out.push('"');
}
