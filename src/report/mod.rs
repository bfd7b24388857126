//! What a run prints and writes. Every event passes [`mask`] once, before any reporter sees it.

mod console;
mod github;
mod json;
mod junit;
pub mod render;
mod simple;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

pub use console::Rerun;

use crate::case::{Problem, Secrets};
use crate::journal::Entry;
use crate::runner::Event;
use crate::source::FileKind;
use crate::{limits, platform, text};
use render::Style;

const REPORTERS: [&str; 4] = ["console", "simple", "json", "github"];

/// Turns events into text.
trait Reporter {
    fn on(&mut self, event: &Event, out: &mut String);
}

/// The reporters of a run, and where their text goes.
pub struct Output<'a> {
    secrets: &'a Secrets,
    reporter: Box<dyn Reporter>,
    unwritten: String,
    junit: Option<(junit::Junit, File)>,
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

    /// Empties the file at once, so that an older, green report cannot stand for this run.
    pub fn add_junit(&mut self, path: &Path) -> Result<(), String> {
        // `--junit a.fql b.fql` must not cost anyone a test.
        if FileKind::of(&path.to_string_lossy()).is_some() {
            return Err(format!("--junit would overwrite {}; name an XML file", path.display()));
        }
        let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
        let file = folder.and_then(|()| File::create(path));
        let file = file.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        self.junit = Some((junit::Junit::default(), file));
        Ok(())
    }

    pub fn on(&mut self, mut event: Event) {
        mask(&mut event, self.secrets);
        self.reporter.on(&event, &mut self.unwritten);
        if let Some((junit, file)) = &mut self.junit {
            let mut document = String::new();
            junit.on(&event, &mut document);
            if let Err(error) = file.write_all(document.as_bytes()) {
                self.error.get_or_insert(format!("cannot write the JUnit report: {error}"));
            }
        }
        // Results come in batches, and something else always ends a batch.
        if !matches!(event, Event::Finished(_)) && !self.unwritten.is_empty() {
            if let Err(error) = print(&self.unwritten) {
                self.error.get_or_insert(error);
                limits::interrupt();
            }
            self.unwritten.clear();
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
    out.write_all(text.as_ref()).and_then(|()| out.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => String::new(),
        _ => format!("cannot write to stdout: {error}"),
    })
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
            for problem in report.failures.iter_mut().chain(&mut report.warnings) {
                mask_problem(problem, secrets);
            }
            mask_log(&mut report.log, secrets);
            for retry in &mut report.retries {
                mask_problem(&mut retry.failure, secrets);
                mask_log(&mut retry.log, secrets);
            }
        }
    }
}

pub fn mask_problem(problem: &mut Problem, secrets: &Secrets) {
    secrets.mask(&mut problem.message);
    problem.notes.iter_mut().for_each(|note| secrets.mask(note));
    if let Some(place) = &mut problem.place {
        secrets.mask(&mut place.file);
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
