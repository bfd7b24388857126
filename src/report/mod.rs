//! What a run prints and writes. Every event passes [`mask`] once, before any reporter sees it.

mod console;
mod github;
mod json;
mod junit;
pub mod render;
mod simple;

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

pub use console::Rerun;

use crate::case::{Problem, Secrets};
use crate::journal::Entry;
use crate::runner::Event;
use crate::source::FileKind;
use crate::{limits, platform, text};
use render::Style;

const REPORTERS: [&str; 4] = ["console", "simple", "json", "github"];
const READER_PATIENCE: Duration = Duration::from_millis(250);

/// Turns events into text.
trait Reporter {
    fn on(&mut self, event: &Event, out: &mut String);
}

/// The reporters of a run, and where their text goes.
pub struct Output<'a> {
    secrets: &'a Secrets,
    reporter: Box<dyn Reporter>,
    unwritten: String,
    junit: Option<junit::Junit>,
    /// The first failure to write. It stops the run.
    error: Option<String>,
}

impl<'a> Output<'a> {
    pub fn new(
        reporter: &str,
        verbose: bool,
        rerun: Rerun,
        secrets: &'a Secrets,
    ) -> Result<Self, String> {
        let reporter: Box<dyn Reporter> = match reporter {
            "console" | "" => Box::new(console::Console::new(Style::of(&io::stdout()), rerun)),
            "github" => Box::new(github::Github::new(console::Console::new(Style::PLAIN, rerun))),
            "simple" => Box::new(simple::Simple { verbose }),
            "json" => Box::new(json::Json),
            unknown => {
                let hint = text::nearest(unknown, REPORTERS).map_or_else(
                    || format!("use one of: {}", REPORTERS.join(", ")),
                    |nearest| format!("did you mean {nearest}?"),
                );
                return Err(format!("unknown reporter {unknown:?}; {hint}"));
            }
        };
        Ok(Self { secrets, reporter, unwritten: String::new(), junit: None, error: None })
    }

    pub fn add_junit(&mut self, path: &Path) -> Result<(), String> {
        // `--junit a.fql b.fql` must not cost anyone a test.
        if FileKind::of(&path.to_string_lossy()).is_some() {
            return Err(format!("--junit would overwrite {}; name an XML file", path.display()));
        }
        let junit = junit::Junit::create(path);
        self.junit =
            Some(junit.map_err(|error| format!("cannot write {}: {error}", path.display()))?);
        Ok(())
    }

    pub fn on(&mut self, mut event: Event) {
        mask(&mut event, self.secrets);
        self.reporter.on(&event, &mut self.unwritten);
        // Results come in batches, and something else always ends a batch.
        if !matches!(event, Event::Finished(_)) && !self.unwritten.is_empty() {
            if self.error.is_none()
                && let Err(error) = print(&self.unwritten)
            {
                self.error = Some(error);
                limits::interrupt();
            }
            self.unwritten.clear();
        }
        if let Some(Err(error)) = self.junit.as_mut().map(|junit| junit.on(&event)) {
            self.error.get_or_insert(format!("cannot write the JUnit report: {error}"));
        }
    }

    pub fn finish(&mut self) -> Result<(), String> {
        self.error.take().map_or(Ok(()), Err)
    }
}

/// Writes to stdout without the panic of `print!`. If the reader has left, the reason is empty.
pub fn print(text: impl AsRef<[u8]>) -> Result<(), String> {
    if platform::stdout_was_closed() {
        return Err("cannot write to stdout: it is closed".to_owned());
    }
    let mut out = io::stdout().lock();
    for piece in text.as_ref().chunks(platform::STDOUT_PIECE) {
        // A reader that has stopped reading must not keep a signal from ending the run.
        while !platform::wait_for_stdout(READER_PATIENCE) {
            if limits::interrupted() {
                return Err(String::new());
            }
        }
        out.write_all(piece).and_then(|()| out.flush()).map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe => String::new(),
            _ => format!("cannot write to stdout: {error}"),
        })?;
    }
    Ok(())
}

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
