//! From locations and selection flags to the request for a plan.

use std::path::Path;

use super::flags::{self, Flag};
use super::given::{Given, Origin};
use super::{Config, policy};
use crate::error::{Error, Result};
use crate::plan::{Request, Selection, Shard};
use crate::{pattern, source};

pub fn request(config: &Config) -> Result<Request> {
    let given = &config.given;
    let mut not_tests = config.parameter_files();
    not_tests.extend(config.mocks()?.into_iter().map(|mock| mock.path));
    if let Some(project) = &config.project {
        not_tests.push(project.path.clone());
        not_tests.extend(project.support_files());
    }
    let shard = match given.last(&flags::SHARD).filter(|value| !value.text.is_empty()) {
        Some(value) => Shard::parse(value.text).ok_or_else(|| {
            value.invalid(format_args!("expected I/N with I from 1 to N, got {:?}", value.text))
        })?,
        None => Shard::default(),
    };
    let selection = Selection {
        include: entries(given, &flags::INCLUDE, Selection::path_pattern)?,
        exclude: entries(given, &flags::EXCLUDE, Selection::path_pattern)?,
        tags: entries(given, &flags::TAG, |tag| Ok(tag.trim().to_owned()))?,
        skip_tags: entries(given, &flags::SKIP_TAG, |tag| Ok(tag.trim().to_owned()))?,
        names: entries(given, &flags::NAME, |glob| {
            pattern::Glob::new(glob)
                .map(|pattern| (glob.to_owned(), pattern))
                .map_err(|why| Error::usage(why).context(format_args!("invalid glob {glob:?}")))
        })?,
        shard,
    };
    Ok(Request {
        locations: locations(config)?,
        selection,
        not_tests,
        mocks: config.mocks()?,
        policy: policy::http(given)?,
        budget: config.budget(),
    })
}

fn locations(config: &Config) -> Result<Vec<String>> {
    let mut locations = Vec::new();
    // Whatever the command line names replaces the variable and the project's list.
    if config.positional.is_empty()
        || config.given.origin(&flags::FILES) == Some(Origin::CommandLine)
    {
        for value in config.given.list(&flags::FILES) {
            locations.push(match source::scheme(value.text) {
                Some(_) => value.text.to_owned(),
                None => value.path(Path::new(value.text)).display().to_string(),
            });
        }
    }
    locations.extend_from_slice(&config.positional);
    if !locations.is_empty() {
        return Ok(locations);
    }
    match config.project {
        Some(_) if !config.given.is_set(&flags::FILES) => {
            // `.` would put `./` before every id.
            Ok(vec![config.given.project_folder.join("*").display().to_string()])
        }
        _ => Err(Error::usage("no tests given: name a file, folder, glob or URL")
            .note("or name them in a lab.yaml, such as `lab init` writes")),
    }
}

/// An empty entry is what an unset variable leaves in a CI script, and is passed over.
fn entries<T>(
    given: &Given,
    flag: &'static Flag,
    parse: impl Fn(&str) -> Result<T>,
) -> Result<Vec<T>> {
    let values = given.list(flag).filter(|value| !value.text.is_empty());
    values.map(|value| parse(value.text).map_err(|error| value.locate(error))).collect()
}
