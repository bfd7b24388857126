//! One JSON object a line, as `docs/reports.md` describes.

use std::time::Duration;

use serde_json::json;

use super::{Reporter, curl, exchange, render};
use crate::data::Data;
use crate::error::Error;
use crate::journal::{Entry, Request, ShownMessage};
use crate::runner::{Event, Outcome, Report};
use crate::verdict::Retry;

pub struct Json;

impl Reporter for Json {
    fn on(&mut self, event: &Event, out: &mut String) {
        let line = match event {
            Event::Started { tests } => json!({ "event": "start", "tests": tests }),
            Event::Finished(report) => result(report),
            Event::Progress(_) => return,
            Event::Done(summary) => json!({
                "event": "summary",
                "passed": summary.passed,
                "failed": summary.failed,
                "skipped": summary.skipped,
                "flaky": summary.flaky,
                "not_run": summary.not_run.len(),
                "interrupted": summary.interrupted,
                "duration_ms": milliseconds(summary.duration),
            }),
        };
        // JSON lets some line separators stand unescaped, and some readers split at them.
        out.push_str(&render::printable(&line.to_string()));
        out.push('\n');
    }
}

fn result(report: &Report) -> Data {
    let retry = |retry: &Retry| json!({ "attempt": retry.attempt, "error": problem(&retry.failure), "log": list(&retry.log, entry) });
    let status = match report.outcome() {
        Outcome::Skipped => "skipped",
        Outcome::Passed | Outcome::Flaky => "passed",
        Outcome::Failed => "failed",
    };
    json!({
        "event": "test",
        "id": report.label.id,
        "file": report.label.file,
        "name": report.label.name,
        "tags": report.tags,
        "description": report.description,
        "status": status,
        "flaky": report.verdict.is_flaky,
        "skip_reason": report.skipped,
        "duration_ms": milliseconds(report.duration),
        "attempts": report.verdict.attempts,
        "times": report.verdict.times,
        "assertions": { "passed": report.verdict.checks.passed, "failed": report.verdict.checks.failed },
        "errors": list(&report.verdict.failures, problem),
        "warnings": list(&report.verdict.warnings, problem),
        "retries": list(&report.verdict.retries, retry),
        "log": list(&report.verdict.log, entry),
    })
}

pub fn list<T>(items: &[T], convert: impl Fn(&T) -> Data) -> Data {
    items.iter().map(convert).collect()
}

pub fn problem(problem: &Error) -> Data {
    let place = problem.place.as_ref();
    json!({
        "message": problem.message,
        "file": place.map(|place| &place.file),
        "line": place.map(|place| place.line),
        "column": place.map(|place| place.column),
        "excerpt": place.map(|place| &place.excerpt),
        "notes": problem.note_lines(),
    })
}

pub fn entry(entry: &Entry) -> Data {
    if let Entry::Request(request) = entry {
        return request_entry(request);
    }
    let (kind, text) = render::describe(entry);
    match entry {
        Entry::Action { duration, .. } => {
            json!({ "kind": kind, "text": text, "duration_ms": milliseconds(*duration) })
        }
        _ => json!({ "kind": kind, "text": text }),
    }
}

fn request_entry(request: &Request) -> Data {
    let mut entry = json!({
        "kind": "request",
        "text": exchange::summary(request),
        "method": request.method,
        "url": request.url,
        "status": request.status,
        "duration_ms": milliseconds(request.duration),
    });
    if let Some(transcript) = &request.transcript {
        entry["request"] = message(&transcript.sent);
        entry["reply"] = transcript.received.as_ref().map(message).into();
        entry["curl"] = curl::command(request, transcript).into();
    }
    entry
}

fn message(message: &ShownMessage) -> Data {
    json!({
        "headers": message.headers,
        "body": exchange::body(message),
        "size": message.body.size,
    })
}

pub fn milliseconds(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}
