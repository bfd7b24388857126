//! A browser process that cannot outlive Lab.

use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use super::child::{OwnedChild, ProcessGroup};

/// Waits for the end of its input, which comes when Lab dies, however it dies.
const GUARD: &str = r#"read -r _; kill -s KILL -- "-$1"; sleep 1; rm -rf -- "$2""#;

pub fn is_root() -> bool {
    // SAFETY: the call takes no argument and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// A long-lived child, all that it starts, and a private folder. None of them outlives this
/// value, or Lab.
pub struct BrowserProcess {
    folder: PathBuf,
    child: Option<OwnedChild>,
    guard: Option<OwnedChild>,
}

/// Only this user can enter it. It must not exist yet.
pub fn create_private_folder(folder: &std::path::Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).create(folder)
}

impl BrowserProcess {
    /// `folder` must not exist yet.
    pub fn spawn(command: Command, folder: PathBuf) -> io::Result<Self> {
        create_private_folder(&folder).map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", folder.display()))
        })?;
        let mut browser = Self { folder, child: None, guard: None };
        let group = browser.child.insert(OwnedChild::spawn(command, ProcessGroup::Own)?).id();
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD, "lab-guard", &group.to_string()]).arg(&browser.folder);
        guard.env("PATH", "/usr/bin:/bin");
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // Where there is no shell, only an orderly exit cleans up.
        browser.guard = OwnedChild::spawn(guard, ProcessGroup::Own).ok();
        Ok(browser)
    }
}

impl Drop for BrowserProcess {
    fn drop(&mut self) {
        self.child = None;
        // A process that is still dying may add a file to a folder that was just emptied.
        for _ in 0..100 {
            if fs::remove_dir_all(&self.folder).is_ok() || !self.folder.exists() {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}
