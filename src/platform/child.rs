//! A child process that is killed and reaped when its owner is dropped.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

use super::checked;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ProcessGroup {
    /// Whatever the child starts is killed with it.
    Own,
    /// The child stays in Lab's group, where it can use the terminal.
    #[cfg(feature = "git")]
    Inherited,
}

pub struct OwnedChild {
    child: Child,
    group: ProcessGroup,
    status: Option<ExitStatus>,
}

impl OwnedChild {
    pub fn spawn(mut command: Command, group: ProcessGroup) -> io::Result<Self> {
        if group == ProcessGroup::Own {
            command.process_group(0);
        }
        Ok(Self { child: command.spawn()?, group, status: None })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// It does not reap the child, whose number must stay ours until the group is killed.
    pub fn has_exited(&self) -> io::Result<bool> {
        let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        // SAFETY: all zeros is a valid `siginfo_t`, and it outlives the call.
        unsafe {
            let mut info: libc::siginfo_t = std::mem::zeroed();
            checked(libc::waitid(libc::P_PID, self.id(), &mut info, flags))?;
            Ok(info.si_signo != 0)
        }
    }

    pub fn end(&mut self) -> io::Result<ExitStatus> {
        if let Some(status) = self.status {
            return Ok(status);
        }
        if self.group == ProcessGroup::Own {
            // SAFETY: the call takes no pointer, and the unreaped child keeps its number ours.
            unsafe { libc::killpg(self.id() as libc::pid_t, libc::SIGKILL) };
        }
        // The child may have moved to another group.
        self.child.kill()?;
        Ok(*self.status.insert(self.child.wait()?))
    }
}

impl Drop for OwnedChild {
    fn drop(&mut self) {
        let _ = self.end();
    }
}
