//! A server as a black box: started by memcached's flags, watched through the kernel and `stats`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, kill};
use nix::time::clock_getcpuclockid;
use nix::unistd::Pid;
use tempfile::TempDir;

use crate::data::Data;
use crate::machine::{Machine, bytes_field};
use crate::traffic::{self, Keys, Request, Requests, Traffic};
use crate::transport::{Endpoint, PATIENCE, Stream, Transport};
use crate::wire::write_text;

/// A server's binary.
pub struct Program {
    path: PathBuf,
    machine: Machine,
    /// What `-V` prints.
    pub version: String,
}

/// What a server is started with and first holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Setup {
    pub megabytes: usize,
    pub transport: Transport,
    pub data: Data,
    /// Items from 0 up to this are stored.
    pub items: u32,
}

impl Setup {
    /// A million items of 20 and 100 bytes, with room to spare.
    pub const USUAL: Self = Self {
        megabytes: 1024,
        transport: Transport::Tcp,
        data: Data::sized(20, 100),
        items: 1_000_000,
    };
}

impl Program {
    pub fn new(path: &Path, machine: Machine) -> Result<Self> {
        let output = Command::new(path).arg("-V").output();
        let output = output.with_context(|| format!("cannot run {}", path.display()))?;
        let version = String::from_utf8(output.stdout)?.trim().to_owned();
        ensure!(output.status.success() && !version.is_empty(), "{} -V failed", path.display());
        Ok(Self { path: path.to_owned(), machine, version })
    }

    /// Starts a server and waits until it listens.
    pub fn start(&self, megabytes: usize, transport: Transport, flags: &[&str]) -> Result<Server> {
        let directory = TempDir::new()?;
        let mut command = Command::new(&self.path);
        // Both servers ignore `-u` unless run as root, when memcached insists on it.
        command.args(["-t", "1", "-c", "8192", "-b", "4096", "-u", "root"]);
        command.args(["-m", &megabytes.to_string()]).args(flags);
        let endpoint = Endpoint::prepare(transport, directory.path(), &mut command)?;
        command.stdout(Stdio::null()).stderr(File::create(directory.path().join("log"))?);
        let child = self.machine.spawn(&mut command)?;
        let mut server = Server { child, directory, endpoint };

        let start = Instant::now();
        while let Err(error) = server.endpoint.connect() {
            if server.child.try_wait()?.is_some() || start.elapsed() > PATIENCE {
                bail!("{command:?} does not listen: {error}\n{}", server.log()?);
            }
            sleep(Duration::from_millis(2));
        }
        Ok(server)
    }

    /// Starts a server, fills it, and lets it come to rest.
    pub fn start_filled(&self, setup: &Setup, flags: &[&str]) -> Result<Server> {
        // memcached doubles its index at most once a second, and is slow until it has caught up.
        // Give it at once the size that it would reach.
        let power = (setup.items / 3 * 2).next_power_of_two().ilog2().max(16);
        let hashpower = format!("hashpower={power}");
        let flags = [&["-o", &hashpower], flags].concat();
        let server = self.start(setup.megabytes, setup.transport, &flags)?;
        server.fill(&setup.data, 0..setup.items)?;
        server.settle()?;
        Ok(server)
    }
}

/// A running server, killed when dropped.
pub struct Server {
    child: Child,
    directory: TempDir,
    pub endpoint: Endpoint,
}

impl Server {
    /// Stores `items` in order, as fast as the server takes them.
    pub fn fill(&self, data: &Data, items: impl Iterator<Item = u32>) -> Result<()> {
        let mut stream = self.endpoint.connect()?;
        let mut output = Vec::new();
        for item in items {
            let set = Request { command: traffic::Command::Set, item };
            write_text(data, set, b" noreply", &mut output);
            if output.len() >= 64 << 10 {
                stream.write_all(&output)?;
                output.clear();
            }
        }
        stream.write_all(&output)?;
        // The answer shows that every set before it has been carried out.
        stats(stream).map(drop)
    }

    /// Overwrites items at random until resident memory stops growing, as a server that has run
    /// for a while would have. Until then a log-structured store pays for page faults, but not yet
    /// for cleaning, and a row's figure would depend on the rows before it.
    pub fn age(&self, setup: &Setup, seed: u64) -> Result<()> {
        let mut sets = Requests::new(Traffic::sets(Keys::Uniform(setup.items)), !seed);
        loop {
            let before = self.resident_bytes()?;
            self.fill(&setup.data, (0..setup.items / 4).map(|_| sets.draw().item))?;
            if self.resident_bytes()? < before * 1.01 {
                return self.settle();
            }
        }
    }

    /// The numbers in `stats`.
    pub fn stats(&self) -> Result<HashMap<String, f64>> {
        stats(self.endpoint.connect()?)
    }

    /// Waits until background work has died down, and an index that reports its size has its last.
    pub fn settle(&self) -> Result<()> {
        const PAUSE: Duration = Duration::from_millis(50);
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let stats = self.stats()?;
            let crowded = (stats.get("hash_power_level").zip(stats.get("curr_items")))
                .is_some_and(|(power, &items)| items > 1.5 * power.exp2());
            let before = self.cpu_time()?;
            sleep(PAUSE);
            if !crowded && self.cpu_time()? - before < PAUSE / 10 {
                return Ok(());
            }
        }
        bail!("the server stays busy with no load")
    }

    /// User and system time of all threads, from the scheduler's nanosecond count.
    pub fn cpu_time(&self) -> Result<Duration> {
        Ok(clock_getcpuclockid(self.pid())?.now()?.into())
    }

    pub fn resident_bytes(&self) -> Result<f64> {
        // Unlike `status`, this file is exact: the kernel walks the page tables for it.
        bytes_field(&format!("/proc/{}/smaps_rollup", self.pid()), "Rss")
    }

    /// Sends SIGTERM, waits for a clean exit, and returns the log.
    pub fn stop(&mut self) -> Result<String> {
        kill(self.pid(), Signal::SIGTERM)?;
        let (status, log) = (self.child.wait()?, self.log()?);
        ensure!(status.success(), "the server ended with {status}\n{log}");
        Ok(log)
    }

    fn log(&self) -> Result<String> {
        Ok(fs::read_to_string(self.directory.path().join("log"))?)
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().cast_signed())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Ok(Some(status)) = self.child.try_wait()
            && !status.success()
        {
            eprintln!("a server ended with {status}\n{}", self.log().unwrap_or_default());
        }
        // These fail only if the process is gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn stats(mut stream: Box<dyn Stream>) -> Result<HashMap<String, f64>> {
    stream.write_all(b"stats\r\n")?;
    stream.flush()?;
    let mut numbers = HashMap::new();
    for line in BufReader::new(stream).lines() {
        let line = line?;
        match line.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["END"] => return Ok(numbers),
            ["STAT", name, value] => {
                numbers.extend(value.parse().map(|value| (name.into(), value)))
            }
            _ => bail!("unexpected reply: {line}"),
        }
    }
    bail!("the server closed a connection")
}
