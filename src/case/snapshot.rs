//! Comparing a query's result with a JSON file, and writing that file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::ignored::IgnoredPaths;
use crate::data::{self, Data};
use crate::error::{Error, Result};
use crate::limits::{MAX_FILE_SIZE, MIB};
use crate::sandbox::KeptFiles;
use crate::secrets;
use crate::source::{FileKind, Source};

const UPDATE_HINT: &str = "if the result is right, write it with --update-snapshots";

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

    fn compare(&self, expected: &Data, result: &Data) -> Result<()> {
        let differences = data::differences(expected, result, |path| !self.ignored.covers(path));
        if differences.is_empty() {
            return Ok(());
        }
        let mut error =
            Error::script(format_args!("the result differs from the snapshot {}", self.path));
        error.notes = differences;
        Err(error)
    }
}

/// The snapshots of a run.
pub struct Snapshots {
    files: KeptFiles,
    updates: bool,
    /// Under `updates`, the first test that used each file. Only that test may write it, once.
    first_users: Mutex<HashMap<PathBuf, String>>,
}

impl Snapshots {
    pub fn new(files: KeptFiles, updates: bool) -> Self {
        Self { files, updates, first_users: Mutex::default() }
    }

    /// Compares `result` with the snapshot, or updates that. Gives the file's name if it wrote it.
    pub fn check(
        &self,
        snapshot: &Snapshot,
        suite: &dyn Source,
        mut result: Data,
    ) -> Result<Option<String>> {
        if result.is_null() {
            return Err(Error::script("nothing was checked: the query gave NONE to the snapshot")
                .note("end the query with RETURN and the value to keep"));
        }
        if !snapshot.ignored.replace_in(&mut result) {
            return Err(Error::script("nothing was checked: `ignore` leaves out the whole result")
                .note("name only the parts that change from run to run"));
        }
        if self.updates {
            return self.update(snapshot, suite, &result);
        }
        let expected = self.read(snapshot, suite)?;
        snapshot.compare(&expected, &result).map_err(|error| error.note(UPDATE_HINT))?;
        Ok(None)
    }

    pub fn read(&self, snapshot: &Snapshot, suite: &dyn Source) -> Result<Data> {
        let context = format!("cannot read the snapshot {}", snapshot.path);
        let file = self.find(snapshot, suite).map_err(|error| error.context(&context))?;
        parse(&*file).map_err(|error| error.context(context).note(UPDATE_HINT))
    }

    fn find(&self, snapshot: &Snapshot, suite: &dyn Source) -> Result<Box<dyn Source>> {
        let file = suite.resolve(&snapshot.path)?;
        if let Some(path) = file.local_path() {
            self.files.real_path(path, suite.local_path())?;
        }
        Ok(file)
    }

    fn update(
        &self,
        snapshot: &Snapshot,
        suite: &dyn Source,
        result: &Data,
    ) -> Result<Option<String>> {
        let refuse = |error: Error| {
            error.context(format_args!("cannot write the snapshot {}", snapshot.path))
        };
        let file = self.find(snapshot, suite).map_err(refuse)?;
        let Some(path) = suite.local_path().and(file.local_path()) else {
            let differs = Error::usage("the result differs, and the suite is not local");
            let compared = parse(&*file).and_then(|stored| snapshot.compare(&stored, result));
            return compared.map(|()| None).map_err(|_| refuse(differs));
        };
        let path = self.files.real_path(path, suite.local_path()).map_err(refuse)?;

        // Held to the end, so that no other test reads the file before it is written.
        let mut first_users = self.first_users.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(first) = first_users.get(&path) {
            let note = format!("this run has set it from {first}; give each result its own file");
            snapshot.compare(&parse(&*file)?, result).map_err(|error| error.note(note))?;
            return Ok(None);
        }
        let stored = stored_before_update(&*file, &path).map_err(refuse)?;
        // An older snapshot may still hold the values that `ignore` names.
        let is_current = stored.is_some_and(|stored| {
            snapshot.compare(&stored, result).is_ok() && snapshot.ignored.is_replaced_in(&stored)
        });
        if !is_current {
            self.write(&path, result).map_err(refuse)?;
        }
        first_users.insert(path, suite.name().to_owned());
        Ok((!is_current).then(|| file.name().to_owned()))
    }

    fn write(&self, path: &Path, result: &Data) -> Result<()> {
        let text = format!("{result:#}\n");
        if secrets::declared_occur_in(&text) {
            return Err(Error::usage("it would hold a secret").note("leave that out with `ignore`"));
        }
        if text.len() > MAX_FILE_SIZE {
            let limit = MAX_FILE_SIZE / MIB;
            return Err(Error::usage(format_args!("it is past the limit of {limit} MiB")));
        }
        self.files.replace(path, text.as_bytes())
    }
}

fn parse(file: &dyn Source) -> Result<Data> {
    data::from_json_file(&file.read()?).map_err(Error::usage)
}

/// What an update would replace. It is `None` if nothing would be lost.
fn stored_before_update(file: &dyn Source, path: &Path) -> Result<Option<Data>> {
    if !path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(None);
    }
    parse(file).map(Some).map_err(|error| {
        error
            .context("the file exists and is not JSON")
            .note("if it is a damaged snapshot, delete it first")
    })
}
