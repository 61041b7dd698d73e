//! The machine: one core for the servers, one for the load.

use std::fs;
use std::process::{Child, Command};

use anyhow::{Context, Result, bail};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::unistd::Pid;

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Clone, Copy)]
pub struct Machine {
    cores: usize,
    load_core: usize,
    server_core: usize,
}

impl Machine {
    /// Takes the first two cores that this process may use, and all the descriptors that it may.
    pub fn claim() -> Result<Self> {
        let (_, descriptors) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, descriptors, descriptors)?;
        let allowed = sched_getaffinity(THIS_THREAD)?;
        let cores: Vec<_> =
            (0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)).collect();
        let [load_core, server_core, ..] = cores[..] else {
            bail!("the benchmark needs two cores")
        };
        move_to(load_core)?;
        Ok(Self { cores: cores.len(), load_core, server_core })
    }

    /// Starts `command` on the servers' core, which all its threads inherit.
    pub fn spawn(self, command: &mut Command) -> Result<Child> {
        move_to(self.server_core)?;
        let child = command.spawn();
        move_to(self.load_core)?;
        Ok(child?)
    }

    pub fn describe(self) -> Result<String> {
        Ok(format!(
            "{} cores of {}, {:.0} GiB, Linux {}",
            self.cores,
            field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.into()),
            bytes_field("/proc/meminfo", "MemTotal")? / f64::from(1 << 30),
            fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        ))
    }
}

fn move_to(core: usize) -> Result<()> {
    let mut only = CpuSet::new();
    only.set(core)?;
    Ok(sched_setaffinity(THIS_THREAD, &only)?)
}

/// Reads a `name: value` line of a file under /proc.
fn field(path: &str, name: &str) -> Result<String> {
    fs::read_to_string(path)?
        .lines()
        .find_map(|line| Some(line.strip_prefix(name)?.trim().strip_prefix(':')?.trim().to_owned()))
        .with_context(|| format!("{path} has no {name}"))
}

/// Reads a `name: 123 kB` line of a file under /proc.
pub fn bytes_field(path: &str, name: &str) -> Result<f64> {
    Ok(field(path, name)?.trim_end_matches(" kB").parse::<f64>()? * 1024.0)
}
