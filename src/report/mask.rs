//! Masking secrets in everything that a reporter is given.

use crate::case::{Problem, Secrets};
use crate::journal::Entry;
use crate::runner::Event;

/// Masks every piece of text in an event.
pub fn mask(event: &mut Event, secrets: &Secrets) {
    let mask_text = |text: &mut String| secrets.mask(text);
    match event {
        Event::Started { .. } => {}
        Event::Progress(progress) => {
            progress.oldest.iter_mut().for_each(|(file, _)| mask_text(file))
        }
        Event::Done(summary) => summary.not_run.iter_mut().for_each(mask_text),
        Event::Finished(report) => {
            mask_text(&mut report.file);
            report.name.iter_mut().chain(&mut report.description).for_each(mask_text);
            let retried = report.retries.iter_mut().map(|r| (&mut r.failure, &mut r.log));
            let (mut problems, mut logs): (Vec<_>, Vec<_>) = retried.unzip();
            problems.extend(report.failures.iter_mut().chain(&mut report.warnings));
            logs.extend((!report.log.is_empty()).then_some(&mut report.log));
            if problems.is_empty() && logs.is_empty() {
                return;
            }
            // A cookie may hold a word of a file's name, and a test is known by that name.
            let seen = Secrets::seen_in(&report.credentials);
            for problem in problems {
                mask_problem(problem, secrets);
                mask_detail(problem, &seen);
            }
            for log in logs {
                mask_log(log, secrets);
                mask_log(log, &seen);
            }
        }
    }
}

pub fn mask_problem(problem: &mut Problem, secrets: &Secrets) {
    problem.place.iter_mut().for_each(|place| secrets.mask(&mut place.file));
    mask_detail(problem, secrets);
}

fn mask_detail(problem: &mut Problem, secrets: &Secrets) {
    secrets.mask(&mut problem.message);
    problem.notes.iter_mut().for_each(|note| secrets.mask(note));
    if let Some(place) = &mut problem.place {
        let original = place.excerpt.clone();
        secrets.mask(&mut place.excerpt);
        // The marks would now stand under the wrong characters.
        place.marked.take_if(|_| place.excerpt != original);
    }
}

fn mask_log(log: &mut [Entry], secrets: &Secrets) {
    for entry in log {
        match entry {
            Entry::Print(text) | Entry::Note(text) => secrets.mask(text),
            Entry::Request { method, url, .. } => {
                [method, url].into_iter().for_each(|t| secrets.mask(t))
            }
            Entry::Artifact(path) => {
                let mut text = path.display().to_string();
                secrets.mask(&mut text);
                *path = text.into();
            }
        }
    }
}
