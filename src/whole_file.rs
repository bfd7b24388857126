//! Writing a file whole or not at all, so that a full disk or a killed process leaves no half of one.
//!
//! Waiting for the disk is slow, so it is left to the callers that need it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

pub fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    write_with(path, &mut |file| file.write_all(content))
}

/// Has `fill` write a new file beside `path`, and renames that to `path`. Missing folders are made.
/// A link at `path` is replaced, not followed.
pub fn write_with(
    path: &Path,
    fill: &mut dyn FnMut(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let temporary = path.with_file_name(format!(".lab-{:x}.tmp", fastrand::u64(..)));
    let mut file = File::create_new(&temporary)?;
    if let Ok(old) = path.metadata() {
        // Some file systems have no permissions to set.
        let _ = file.set_permissions(old.permissions());
    }
    let filled = fill(&mut file);
    drop(file);
    let renamed = filled.and_then(|()| fs::rename(&temporary, path));
    if renamed.is_err() {
        let _ = fs::remove_file(&temporary);
    }
    renamed
}
