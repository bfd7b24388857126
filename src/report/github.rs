//! The console's text, plus the workflow commands that GitHub Actions shows as annotations.

use std::env;
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::console::Console;
use super::{Reporter, render};
use crate::error::Error;
use crate::runner::{Event, Report};
use crate::{platform, secrets};

pub struct Github {
    console: Console,
    /// The real path of the checkout, from which GitHub finds an annotation's file.
    workspace: Option<PathBuf>,
}

impl Github {
    pub fn new(console: Console) -> Self {
        let workspace = env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
        Self { console, workspace: workspace.and_then(|path| platform::real_path(&path).ok()) }
    }

    fn annotate(&self, out: &mut String, level: &str, report: &Report, problem: &Error) {
        let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
        let file = problem.place.as_ref().map_or(&report.label.file, |place| &place.file);
        let in_workspace = self.path_in_workspace(Path::new(file));
        let file = in_workspace.as_deref().unwrap_or(file.trim_start_matches("./"));
        let _ = write!(out, "::{level} file={}", property(file));
        if let Some(place) = &problem.place {
            let _ = write!(out, ",line={},col={}", place.line, place.column);
        }
        let title = property(report.label.name.as_ref().unwrap_or(&report.label.file));
        let message = problem
            .note_lines()
            .iter()
            .fold(problem.message.clone(), |all, note| all + "\n" + note);
        let _ = writeln!(out, ",title={title}::{}", data(&message));
    }

    /// Nothing for a URL, or for a file that is missing or outside the checkout.
    fn path_in_workspace(&self, file: &Path) -> Option<String> {
        let workspace = self.workspace.as_ref()?;
        let real = platform::real_path(file).ok()?;
        let parts = real.strip_prefix(workspace).ok()?.iter().map(|part| part.to_string_lossy());
        let mut path = parts.collect::<Vec<_>>().join("/");
        secrets::mask_name(&mut path);
        Some(path)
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
            for failure in &report.verdict.failures {
                self.annotate(out, "error", report, failure);
            }
            for warning in &report.verdict.warnings {
                self.annotate(out, "warning", report, warning);
            }
        }
    }
}

fn data(text: &str) -> String {
    let encoded = text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    render::printable(&encoded).into_owned()
}
