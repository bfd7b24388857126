//! `lab check`: the mistakes that show without running anything.

use std::io;

use super::selection::Tests;
use super::{Arguments, budget, flags, print, serve};
use crate::case::{self, Bounds, Findings, Secrets};
use crate::report::render::{self, Label, Style};
use crate::source::Source;
use crate::{limits, report};

pub fn command(arguments: &Arguments, secrets: &Secrets) -> Result<(), String> {
    let tests = Tests::named_by(arguments)?;
    if arguments.switch(&flags::LIST) {
        return tests.print(secrets);
    }
    serve::check_mocks(arguments)?;
    let files = tests.find()?;
    let work = || check(&files, Bounds { budget: budget(arguments), announce: &|_| {} }, secrets);
    let checked =
        crossbeam::scope(|scope| limits::spawn_scoped_worker(scope, work).ok()?.join().ok());
    checked.ok().flatten().ok_or("internal error: the checking thread failed")?
}

fn check(files: &[Box<dyn Source>], bounds: Bounds<'_>, secrets: &Secrets) -> Result<(), String> {
    let style = Style::of(&io::stdout());
    let (mut error_count, mut warning_count) = (0, 0);
    for file in files {
        limits::check_exactly().map_err(|halt| halt.to_string())?;
        let Findings { errors, warnings } = (bounds.run(|| case::check(&**file)))
            .unwrap_or_else(|problem| Findings { errors: vec![problem], warnings: Vec::new() });
        error_count += errors.len();
        warning_count += warnings.len();
        let mut text = String::new();
        for (label, problems) in [(Label::Error, errors), (Label::Warning, warnings)] {
            for mut problem in problems {
                if problem.place.is_none() {
                    problem = problem.prefixed(&format!("{}: ", render::printable(file.name())));
                }
                report::mask_problem(&mut problem, secrets);
                style.problem(&mut text, "", label, &problem);
                text.push('\n');
            }
        }
        print(text)?;
    }
    let count = |number, noun| format!("{number} {noun}{}", if number == 1 { "" } else { "s" });
    let (errors, warnings) = (count(error_count, "error"), count(warning_count, "warning"));
    print(format!("Checked {}: {errors}, {warnings}\n", count(files.len(), "file")))?;
    if error_count == 0 { Ok(()) } else { Err("has errors".to_owned()) }
}
