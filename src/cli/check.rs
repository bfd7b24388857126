//! `lab check`: the mistakes that show without running anything.

use std::io;

use super::selection::Tests;
use super::{Arguments, Status, budget, flags, policy, print, serve};
use crate::case::{self, Bounds, Findings, Snapshots};
use crate::error::{Error, Result};
use crate::report::render::{self, Label, Style};
use crate::source::Source;
use crate::{limits, runner};

pub fn command(arguments: &Arguments) -> Result<Status> {
    let tests = Tests::named_by(arguments)?;
    if arguments.switch(&flags::LIST) {
        return tests.print();
    }
    serve::check_mocks(arguments)?;
    let files = tests.find()?;
    let snapshots = Snapshots::new(policy::kept_files(arguments), false);
    let work =
        || check(&files, &snapshots, Bounds { budget: budget(arguments), announce: &|_| {} });
    let checked =
        crossbeam::scope(|scope| limits::spawn_scoped_worker(scope, work).ok()?.join().ok());
    checked.ok().flatten().ok_or_else(|| Error::bug("the checking thread failed"))?
}

fn check(files: &[Box<dyn Source>], snapshots: &Snapshots, bounds: Bounds<'_>) -> Result<Status> {
    let style = Style::of(&io::stdout());
    let (mut error_count, mut warning_count) = (0, 0);
    for file in files {
        limits::check_exactly()?;
        let Findings { errors, warnings } = (bounds.run(|| case::check(&**file, snapshots)))
            .unwrap_or_else(|error| Findings { errors: vec![error], warnings: Vec::new() });
        error_count += errors.len();
        warning_count += warnings.len();
        let mut text = String::new();
        for (label, findings) in [(Label::Error, errors), (Label::Warning, warnings)] {
            for mut finding in findings {
                if finding.place.is_none() {
                    finding = finding.context(render::printable(file.name()));
                }
                style.problem(&mut text, "", label, &runner::masked(finding));
                text.push('\n');
            }
        }
        print(text)?;
    }
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let (errors, warnings) = (count(error_count, "error"), count(warning_count, "warning"));
    print(format!("Checked {}: {errors}, {warnings}\n", count(files.len(), "file")))?;
    if error_count == 0 { Ok(Status::Success) } else { Err(Error::script("has errors")) }
}
