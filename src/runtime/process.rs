//! What the process may do: its descriptors, its user and its locked memory.

use std::io;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::mman::{MlockAllFlags, mlockall};
use nix::unistd::{User, geteuid, setgid, setuid};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::pages::Pages;
use crate::server::SOCKETS_BESIDE_CLIENTS;

/// Those sockets, and listeners, pollers and files.
const SPARE_DESCRIPTORS: u64 = SOCKETS_BESIDE_CLIENTS as u64 + 32;

/// Makes room for `-c` connections, as far as the hard limit allows. Must precede any thread.
pub fn reserve_descriptors(connections: usize) -> io::Result<()> {
    let wanted = connections as u64 + SPARE_DESCRIPTORS;
    let limit = getrlimit(Resource::Nofile);
    let allowed = limit.maximum.map_or(wanted, |maximum| maximum.min(wanted));
    if limit.current.is_some_and(|current| current < allowed) {
        setrlimit(Resource::Nofile, Rlimit { current: Some(allowed), ..limit })?;
    }
    if allowed < wanted {
        log::warn!(
            "-c {connections} needs {wanted} file descriptors, but the hard limit is {allowed}; \
             raise it with `ulimit -n` or LimitNOFILE"
        );
    }
    // Once threads share it, Linux stalls for milliseconds each time that the table of descriptors
    // doubles. It never shrinks, so one high descriptor now saves every such stall.
    let highest = (allowed - 1).try_into().unwrap_or(i32::MAX);
    let _ = rustix::io::fcntl_dupfd_cloexec(io::stderr(), highest);
    Ok(())
}

/// Gives up root for good. Anyone else stays who they are, as with memcached.
pub fn become_user(name: &str) -> Result<()> {
    if !geteuid().is_root() {
        return Ok(());
    }
    let user = User::from_name(name)?.context("there is no such user")?;
    if user.uid.is_root() {
        return Ok(());
    }
    #[allow(unsafe_code)]
    // SAFETY: an empty list is not read. nix has no wrapper on macOS.
    Errno::result(unsafe { nix::libc::setgroups(0, std::ptr::null()) })?;
    setgid(user.gid)?;
    Ok(setuid(user.uid)?)
}

/// Lifts the limit on locked memory, if the process is privileged enough. [`lock_memory`] judges.
pub fn allow_locking() {
    let _ = setrlimit(Resource::Memlock, Rlimit { current: None, maximum: None });
}

/// Keeps every page in memory once it is touched, and checks that `growth_bytes` more could be.
pub fn lock_memory(growth_bytes: usize) -> io::Result<()> {
    let flags = MlockAllFlags::MCL_CURRENT | MlockAllFlags::MCL_FUTURE;
    #[cfg(target_os = "linux")]
    let flags = flags | MlockAllFlags::from_bits_retain(nix::libc::MCL_ONFAULT);
    mlockall(flags)?;
    // Past the limit, allocation fails. That is better learnt now than under load.
    Pages::try_new(growth_bytes).map(drop)
}
