//! One test as the JSON that `page.js` reads. What a test lacks is left out.

use std::slice;

use serde_json::json;

use crate::data::Data;
use crate::error::{Error, Note};
use crate::journal::{Deed, Entry, Step, Timeline};
use crate::report::json::{entry, list, milliseconds, problem};
use crate::report::{Rerun, render};
use crate::runner::{Label, Report};
use crate::text;

const BRIEF_CHARACTERS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Whole,
    /// The start of the first error, and its line.
    Brief,
}

/// Takes a PNG into the page, and gives its key if there was room.
type KeepPicture<'a> = &'a mut dyn FnMut(&[u8]) -> Option<String>;

pub fn of_label(label: &Label) -> Data {
    let mut test = json!({ "file": label.file });
    if let Some(name) = &label.name {
        test["name"] = name.as_str().into();
    }
    test
}

pub fn of_test(report: &Report, detail: Detail, rerun: &Rerun, keep: KeepPicture<'_>) -> Data {
    let (mut test, verdict) = (of_label(&report.label), &report.verdict);
    let mut set = |key: &str, value: Data| test[key] = value;
    if let Some(text) = &report.description {
        set("description", text::abbreviate(text, BRIEF_CHARACTERS * 10).into());
    }
    if !report.tags.is_empty() {
        set("tags", report.tags.as_slice().into());
    }
    if let Some(reason) = &report.skipped {
        set("reason", reason.as_str().into());
        return test;
    }
    set("ms", milliseconds(report.duration).into());
    set("checks", json!([verdict.checks.passed, verdict.checks.failed]));
    if verdict.attempts > 1 {
        set("attempts", verdict.attempts.into());
    }
    if report.is_project_step {
        set("isProjectStep", true.into());
    }
    if detail == Detail::Brief {
        let first = verdict.failures.iter().chain(verdict.retries.iter().map(|it| &it.failure));
        if let Some(mut error) = first.chain(&verdict.warnings).next().cloned() {
            error.message = text::abbreviate(&error.message, BRIEF_CHARACTERS);
            error.notes.clear();
            set(if verdict.passed() { "warnings" } else { "errors" }, errors(&[error]));
            set("isBrief", true.into());
        }
        return test;
    }
    for (key, problems) in [("errors", &verdict.failures), ("warnings", &verdict.warnings)] {
        if !problems.is_empty() {
            set(key, errors(problems));
        }
    }
    if !verdict.passed() && !report.is_project_step {
        set("rerun", rerun.command(slice::from_ref(&report.label.id)).into());
    }
    add_timeline(&mut test, verdict.timeline.as_deref(), keep);
    if !verdict.retries.is_empty() {
        let mut retries = Vec::new();
        for retry in &verdict.retries {
            let errors = errors(slice::from_ref(&retry.failure));
            let mut attempt = json!({ "number": retry.attempt, "errors": errors });
            add_timeline(&mut attempt, retry.timeline.as_deref(), keep);
            retries.push(attempt);
        }
        test["retries"] = retries.into();
    }
    test
}

fn errors(errors: &[Error]) -> Data {
    list(errors, |error| {
        let mut shown = problem(error);
        shown["notes"] = list(&error.notes, |note| match note {
            Note::Text(text) => text.as_str().into(),
            Note::Difference { place, expected, found } => json!([place, expected, found]),
        });
        if let Some(place) = &error.place {
            let (text, marked) = (&place.excerpt, place.marked.clone().unwrap_or_default());
            shown["excerpt"] =
                json!([text[..marked.start], text[marked.clone()], text[marked.end..]]);
        }
        shown
    })
}

fn add_timeline(attempt: &mut Data, timeline: Option<&Timeline>, keep: KeepPicture<'_>) {
    let Some(timeline) = timeline else { return };
    attempt["steps"] = timeline.steps.iter().map(step).collect();
    if timeline.dropped_steps > 0 {
        attempt["dropped"] = timeline.dropped_steps.into();
    }
    if !timeline.pictures.is_empty() {
        let pictures = timeline.pictures.iter().map(|it| json!([it.name, keep(&it.png)]));
        attempt["pictures"] = pictures.collect();
    }
}

/// Its start, its duration, its kind, its text, and what else it has.
fn step(step: &Step) -> Data {
    let (kind, text, more): (_, Data, Data) = match &step.deed {
        Deed::Script(name) => ("script", (*name).into(), Data::Null),
        Deed::Page(url) => ("page", url.as_str().into(), Data::Null),
        Deed::Failure => ("failure", Data::Null, Data::Null),
        Deed::Check { text, file, passed } => {
            (if *passed { "held" } else { "missed" }, text.as_str().into(), file.as_deref().into())
        }
        Deed::Entry(_, whole @ Entry::Request(request)) => {
            let mut exchange = entry(whole);
            if let Some(fields) = exchange.as_object_mut() {
                fields.retain(|key, _| matches!(&**key, "status" | "request" | "reply" | "curl"));
            }
            ("request", format!("{} {}", request.method, request.url).into(), exchange)
        }
        Deed::Entry(_, Entry::Action { text, .. }) => ("action", text.as_str().into(), Data::Null),
        Deed::Entry(_, other) => {
            let (kind, text) = render::describe(other);
            (kind, text.into(), Data::Null)
        }
    };
    let (start, duration) = (milliseconds(step.start), milliseconds(step.duration));
    Data::Array(vec![start.into(), duration.into(), kind.into(), text, more])
}
