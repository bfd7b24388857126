//! A query's result as a JSON file.

use super::ignored::IgnoredPaths;
use super::snapshots::Snapshots;
use crate::data::{self, Data};
use crate::error::{Error, Result};
use crate::sandbox::Actual;
use crate::source::{FileKind, Source};
use crate::{secrets, text};

const NOUN: &str = "snapshot";

/// A test's `expect.snapshot`.
#[derive(Clone)]
pub struct Snapshot {
    pub path: String,
    ignored: IgnoredPaths,
}

impl Snapshot {
    pub fn new(path: &str, ignored: &[&str]) -> Result<Self, &'static str> {
        if FileKind::of(path).is_some() {
            return Err("a snapshot is a JSON file, and cannot be named like a test");
        }
        Ok(Self { path: path.to_owned(), ignored: IgnoredPaths::new(ignored)? })
    }

    /// A warning for each path of `ignore` that names nothing in `result`.
    pub fn unmatched_paths(&self, result: &Data) -> impl Iterator<Item = Error> {
        let warn = |path| {
            Error::script(format_args!("`ignore` has {path}, which matches nothing in the result"))
        };
        self.ignored.unmatched(result).map(warn)
    }

    /// What to compare with the file.
    pub fn of_result(&self, mut result: Data) -> Result<impl Actual> {
        if result.is_null() {
            return Err(Error::script("nothing was checked: the query gave NONE to the snapshot")
                .note("end the query with RETURN and the value to keep"));
        }
        if !self.ignored.replace_in(&mut result) {
            return Err(Error::script("nothing was checked: `ignore` leaves out the whole result")
                .note("name only the parts that change from run to run"));
        }
        Ok(QueryResult { result, ignored: &self.ignored })
    }

    /// Fails if the file is missing or is not JSON.
    pub fn check_file(&self, snapshots: &Snapshots, suite: &dyn Source) -> Result<()> {
        snapshots.read(NOUN, &self.path, suite, |stored| parse(stored).map(drop))
    }
}

struct QueryResult<'a> {
    result: Data,
    ignored: &'a IgnoredPaths,
}

impl Actual for QueryResult<'_> {
    fn noun(&self) -> &'static str {
        NOUN
    }

    fn format(&self) -> &'static str {
        "JSON"
    }

    fn compare(&self, name: &str, stored: &[u8]) -> Result<()> {
        let differences =
            data::differences(&parse(stored)?, &self.result, |path| !self.ignored.covers(path));
        if differences.is_empty() {
            return Ok(());
        }
        let mut error = Error::script(format_args!("the result differs from the snapshot {name}"));
        error.notes = differences;
        Err(error)
    }

    /// An older snapshot may still hold the values that `ignore` names.
    fn is_up_to_date(&self, stored: &[u8]) -> bool {
        parse(stored).is_ok_and(|stored| self.ignored.is_replaced_in(&stored))
    }

    fn content(&self) -> Result<Vec<u8>> {
        let text = format!("{:#}\n", self.result);
        if secrets::declared_occur_in(&text) {
            return Err(Error::usage("it would hold a secret").note("leave that out with `ignore`"));
        }
        Ok(text.into())
    }
}

fn parse(stored: &[u8]) -> Result<Data> {
    data::from_json_file(&text::decode(stored).map_err(Error::usage)?).map_err(Error::usage)
}
