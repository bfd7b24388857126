//! A browser process that cannot outlive Lab.

use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

/// Waits for the end of its input, which comes when Lab dies, however it dies.
const GUARD: &str = r#"read -r _; kill -s KILL -- "-$1"; sleep 1; rm -rf -- "$2""#;

pub fn is_root() -> bool {
    // SAFETY: the call takes no argument and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// A long-lived child, all that it starts, and a private folder. None of them outlives this
/// value, or Lab.
pub struct Tethered {
    folder: PathBuf,
    child: Option<Child>,
    guard: Option<Child>,
}

impl Tethered {
    /// `folder` must not exist yet.
    pub fn spawn(mut command: Command, folder: PathBuf) -> io::Result<Self> {
        fs::DirBuilder::new().mode(0o700).create(&folder).map_err(|error| {
            io::Error::new(error.kind(), format!("{}: {error}", folder.display()))
        })?;
        let mut tethered = Self { folder, child: None, guard: None };
        let group = tethered.child.insert(command.process_group(0).spawn()?).id();
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", GUARD, "lab-guard", &group.to_string()]).arg(&tethered.folder);
        guard.env("PATH", "/usr/bin:/bin").process_group(0);
        guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // Where there is no shell, only an orderly exit cleans up.
        tethered.guard = guard.spawn().ok();
        Ok(tethered)
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        if let Some(child) = &mut self.child {
            // SAFETY: the call takes no pointer, and the unreaped child keeps its number ours.
            unsafe { libc::killpg(child.id() as libc::pid_t, libc::SIGKILL) };
        }
        // A process that is still dying may add a file to a folder that was just emptied.
        for _ in 0..100 {
            if fs::remove_dir_all(&self.folder).is_ok() || !self.folder.exists() {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
        for child in self.guard.iter_mut().chain(&mut self.child) {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}
