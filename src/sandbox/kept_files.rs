//! Where Lab may keep a test's own files, such as its snapshot: in the file policy's root, or in the
//! folder tree of the suite.

use std::fs::{File, Metadata};
use std::io::{self, Write};
use std::path::{self, Component, Path, PathBuf};

use super::READ_ONLY;
use crate::error::{Error, Result};
use crate::{platform, whole_file};

/// What a test has got, to be compared with a kept file or to become one.
pub trait Actual {
    /// What messages call the file: "snapshot".
    fn noun(&self) -> &'static str;

    /// What the file must be: "JSON".
    fn format(&self) -> &'static str;

    /// A difference is a script's error. A file that is not of the format is a usage error.
    fn compare(&self, name: &str, stored: &[u8]) -> Result<()>;

    /// Whether an update may leave a file that matches as it is.
    fn is_up_to_date(&self, _stored: &[u8]) -> bool {
        true
    }

    fn content(&self) -> Result<Vec<u8>>;
}

/// The kept files of the suite that is running. Their names start at its folder.
pub trait SuiteFiles {
    /// Whether `--update-snapshots` is given.
    fn updates(&self) -> bool;

    /// Compares with the file, or updates that.
    fn check(&self, name: &str, actual: &dyn Actual) -> Result<()>;

    /// Writes a file of the same format as `actual` that explains a failure, and gives its path.
    fn write_evidence(&self, name: &str, actual: &dyn Actual, content: &[u8]) -> Result<String>;
}

#[derive(Clone)]
pub struct KeptFiles {
    root: PathBuf,
    read_only: bool,
}

impl KeptFiles {
    pub fn new(root: impl Into<PathBuf>, read_only: bool) -> Self {
        Self { root: root.into(), read_only }
    }

    /// `path` with its links followed, if that is an allowed place. The file need not exist.
    pub fn real_path(&self, path: &Path, suite: Option<&Path>) -> Result<PathBuf> {
        let path = follow_links(path).map_err(Error::usage)?;
        let is_inside = |folder: &Path| {
            let folder = Path::new(".").join(folder).canonicalize();
            folder.is_ok_and(|folder| path.starts_with(folder))
        };
        if suite.and_then(Path::parent).is_some_and(is_inside) || is_inside(&self.root) {
            return Ok(path);
        }
        Err(Error::usage("it is outside both the suite's folder and --policy-fs-root"))
    }

    pub fn check_writable(&self) -> Result<()> {
        if self.read_only { Err(Error::usage(READ_ONLY)) } else { Ok(()) }
    }

    /// Writes the file at a [`Self::real_path`], whole or not at all.
    pub fn replace(&self, path: &Path, content: &[u8]) -> Result<()> {
        self.check_writable()?;
        let mut fill = |file: &mut File| {
            file.write_all(content)?;
            // Or a power cut could leave neither the old content nor the new.
            if path.exists() { file.sync_all() } else { Ok(()) }
        };
        whole_file::write_with(path, &mut fill).map_err(Error::runtime)
    }
}

/// [`Path::canonicalize`] for a path whose last parts may not exist yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    platform::check_names(path)?;
    let mut real = PathBuf::new();
    for part in path::absolute(path)?.components() {
        if part == Component::ParentDir {
            real.pop();
            continue;
        }
        real.push(part);
        let is_alias = |found: Metadata| platform::may_be_alias(found.is_symlink());
        // A drive alone stands for the working folder on it.
        if real.has_root() && real.symlink_metadata().is_ok_and(is_alias) {
            real = real.canonicalize()?;
        }
    }
    Ok(real)
}
