//! Where a report goes. A file there is always a whole report, and never that of an earlier run.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::whole_file;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

pub enum Destination {
    /// A regular file, which is replaced as a whole.
    File(PathBuf),
    /// A pipe, a device or an inherited descriptor, which is written once.
    Stream(File),
}

impl Destination {
    /// A file holds `unfinished` from now on, for a run that ends early or is killed.
    pub fn open(path: &Path, unfinished: &str) -> io::Result<Self> {
        let Some(path) = regular_file(path)? else {
            return File::options().append(true).open(path).map(Self::Stream);
        };
        let mut start = |file: &mut File| file.write_all(unfinished.as_bytes());
        if let Err(error) = replace(&path, &mut start) {
            // The older report must go in any case, and that may also make room.
            fs::remove_file(&path).map_err(|_| error)?;
            replace(&path, &mut start)?;
        }
        Ok(Self::File(path))
    }

    /// `fill` writes the whole report, and may be called again.
    pub fn write(&mut self, fill: &mut dyn FnMut(&mut File) -> io::Result<()>) -> io::Result<()> {
        match self {
            // A network's disk may say only at the sync that it is full.
            Self::File(path) => {
                replace(path, &mut |file| fill(file).and_then(|()| file.sync_all()))
            }
            Self::Stream(stream) => fill(stream),
        }
    }
}

/// The regular file that `path` leads to, which need not exist. A stream has none.
fn regular_file(path: &Path) -> io::Result<Option<PathBuf>> {
    match path.metadata() {
        Ok(found) if found.is_file() => {}
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        // Windows has no metadata for `NUL`. Any other error comes again when it is opened.
        _ => return Ok(None),
    }
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        // `/dev/stdout` leads here, and on to a file that the shell has open.
        let is_virtual = path.starts_with("/dev") || path.starts_with("/proc");
        if is_virtual && path.parent().is_some_and(|folder| folder.ends_with("fd")) {
            return Ok(None);
        }
        match path.read_link() {
            Ok(target) => path.set_file_name(target),
            Err(_) => return Ok(Some(path)),
        }
    }
    Err(io::Error::other("it is a link in a circle"))
}

/// A file that is mounted alone into a container, or whose folder is closed to us, cannot be
/// replaced. It is written in place, and left empty if that fails.
fn replace(path: &Path, fill: &mut dyn FnMut(&mut File) -> io::Result<()>) -> io::Result<()> {
    let Err(error) = whole_file::write_with(path, fill) else { return Ok(()) };
    let cannot_be_replaced = matches!(
        error.kind(),
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::ResourceBusy
    );
    if !cannot_be_replaced || !path.is_file() {
        return Err(error);
    }
    let mut file = File::create(path)?;
    let written = fill(&mut file);
    if written.is_err() {
        file.set_len(0)?;
    }
    written
}
