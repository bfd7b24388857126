//! The files that tests are compared with, JSON and pictures alike: reading them, and the rules by
//! which `--update-snapshots` writes them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MAX_FILE_SIZE, MIB};
use crate::lock::lock;
use crate::sandbox::{Actual, KeptFiles, SuiteFiles};
use crate::source::Source;

const UPDATE_HINT: &str = "if the result is right, write it with --update-snapshots";

/// The snapshots of a run.
pub struct Snapshots {
    files: KeptFiles,
    updates: bool,
    /// Under `updates`, the first test that used each file. Only that test may write it, once.
    first_users: Mutex<HashMap<PathBuf, String>>,
}

/// Those of one attempt's suite.
pub struct SuiteSnapshots {
    snapshots: Arc<Snapshots>,
    suite: Arc<dyn Source>,
    /// A warning for each file that was written.
    pub written: RefCell<Vec<Error>>,
}

impl Snapshots {
    pub fn new(files: KeptFiles, updates: bool) -> Self {
        Self { files, updates, first_users: Mutex::default() }
    }

    pub(super) fn of(self: &Arc<Self>, suite: &Arc<dyn Source>) -> SuiteSnapshots {
        let (snapshots, suite) = (Arc::clone(self), Arc::clone(suite));
        SuiteSnapshots { snapshots, suite, written: RefCell::default() }
    }

    /// Gives the file's content to `inspect`.
    pub(super) fn read(
        &self,
        noun: &str,
        name: &str,
        suite: &dyn Source,
        inspect: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let unreadable =
            |error: Error| error.context(format_args!("cannot read the {noun} {name}"));
        let file = self.find(name, suite).map_err(unreadable)?;
        file.read_bytes().and_then(|stored| inspect(&stored)).map_err(|error| {
            let is_difference = error.kind == ErrorKind::Script;
            let error = if is_difference { error } else { unreadable(error) };
            error.note(UPDATE_HINT)
        })
    }

    fn find(&self, name: &str, suite: &dyn Source) -> Result<Box<dyn Source>> {
        let file = suite.resolve(name)?;
        if let Some(path) = file.local_path() {
            self.files.real_path(path, suite.local_path())?;
        }
        Ok(file)
    }

    /// Nothing if the file or its suite is not on this machine.
    fn writable_path(&self, file: &dyn Source, suite: &dyn Source) -> Result<Option<PathBuf>> {
        let path = suite.local_path().and(file.local_path());
        path.map(|path| self.files.real_path(path, suite.local_path())).transpose()
    }

    /// Gives the file's name if it wrote it.
    fn update(
        &self,
        name: &str,
        suite: &dyn Source,
        actual: &dyn Actual,
    ) -> Result<Option<String>> {
        let refuse =
            |error: Error| error.context(format_args!("cannot write the {} {name}", actual.noun()));
        let file = self.find(name, suite).map_err(refuse)?;
        let compare = || actual.compare(name, &file.read_bytes()?);
        let Some(path) = self.writable_path(&*file, suite).map_err(refuse)? else {
            let differs = Error::usage("the result differs, and the suite is not local");
            return compare().map(|()| None).map_err(|_| refuse(differs));
        };

        // Held to the end, so that no other test reads the file before it is written.
        let mut first_users = lock(&self.first_users);
        if let Some(first) = first_users.get(&path) {
            let note = format!("this run has set it from {first}; give each result its own file");
            return compare().map(|()| None).map_err(|error| error.note(note));
        }
        let is_current = is_current(&*file, &path, actual).map_err(refuse)?;
        if !is_current {
            actual.content().and_then(|content| self.write(&path, &content)).map_err(refuse)?;
        }
        first_users.insert(path, suite.name().to_owned());
        Ok((!is_current).then(|| file.name().to_owned()))
    }

    fn write(&self, path: &Path, content: &[u8]) -> Result<()> {
        if content.len() > MAX_FILE_SIZE {
            let limit = MAX_FILE_SIZE / MIB;
            return Err(Error::usage(format_args!("it is past the limit of {limit} MiB")));
        }
        self.files.replace(path, content)
    }
}

/// Whether the file says what `actual` does. It fails for a file of another format, which must not
/// be replaced.
fn is_current(file: &dyn Source, path: &Path, actual: &dyn Actual) -> Result<bool> {
    if !path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
        return Ok(false);
    }
    let compared = file.read_bytes().and_then(|stored| {
        actual.compare(file.name(), &stored).map(|()| actual.is_up_to_date(&stored))
    });
    match compared {
        Err(error) if error.kind == ErrorKind::Script => Ok(false),
        Err(error) if error.kind == ErrorKind::Usage => Err(error
            .context(format_args!("the file exists and is not {}", actual.format()))
            .note(format!("if it is a damaged {}, delete it first", actual.noun()))),
        outcome => outcome,
    }
}

impl SuiteFiles for SuiteSnapshots {
    fn updates(&self) -> bool {
        self.snapshots.updates
    }

    fn check(&self, name: &str, actual: &dyn Actual) -> Result<()> {
        let (snapshots, noun) = (&self.snapshots, actual.noun());
        if !snapshots.updates {
            return snapshots.read(noun, name, &*self.suite, |stored| actual.compare(name, stored));
        }
        if let Some(file) = snapshots.update(name, &*self.suite, actual)? {
            self.written.borrow_mut().push(Error::script(format_args!("wrote the {noun} {file}")));
        }
        Ok(())
    }

    fn write_evidence(&self, name: &str, actual: &dyn Actual, content: &[u8]) -> Result<String> {
        let file = self.snapshots.find(name, &*self.suite)?;
        let path = self.snapshots.writable_path(&*file, &*self.suite)?;
        let path = path.ok_or_else(|| Error::usage("the suite is not local"))?;
        is_current(&*file, &path, actual)?;
        self.snapshots.write(&path, content).map(|()| file.name().to_owned())
    }
}
