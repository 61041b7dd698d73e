//! `-d`. The parent stays until the child is ready, so that a failure to start reaches the
//! terminal and the exit status.

use std::fs::File;
use std::io::{self, PipeWriter, Read, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, setsid};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

pub enum Forked {
    /// The child is ready, or has failed and said why.
    Parent(ExitCode),
    Child(Daemon),
}

/// A child whose parent still waits.
pub struct Daemon {
    parent: PipeWriter,
    null: File,
}

/// Must come before any thread is started.
pub fn fork() -> Result<Forked> {
    let (mut from_child, parent) = io::pipe()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    #[allow(unsafe_code)]
    // SAFETY: there is one thread, so the child inherits no lock that another holds.
    let ForkResult::Parent { child } = (unsafe { nix::unistd::fork()? }) else {
        setsid()?;
        return Ok(Forked::Child(Daemon { parent, null }));
    };
    drop(parent);
    if from_child.read_exact(&mut [0]).is_ok() {
        return Ok(Forked::Parent(ExitCode::SUCCESS));
    }
    match waitpid(child, None)? {
        WaitStatus::Exited(_, status) => Ok(Forked::Parent((status as u8).into())),
        WaitStatus::Signaled(_, signal, _) => bail!("the server was killed by {signal:?}"),
        status => bail!("the server did not start: {status:?}"),
    }
}

impl Daemon {
    /// Lets go of the terminal, and lets the parent exit.
    pub fn detach(mut self, keep_log: bool) {
        // Too late to fail the start, and the cache serves just as well without any of these.
        let _ = dup2_stdin(&self.null);
        let _ = dup2_stdout(&self.null);
        if !keep_log {
            let _ = dup2_stderr(&self.null);
        }
        let _ = self.parent.write_all(&[0]);
    }
}
