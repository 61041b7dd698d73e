//! Everything that shapes a server, as plain data.

use std::net::SocketAddr;
use std::time::Duration;

use log::LevelFilter;

use crate::time::LongTtl;

/// What the command line calls a megabyte.
pub const MIB: usize = 1 << 20;

/// A server's settings. The defaults are memcached's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// The bounds on the cache.
    pub limits: Limits,
    /// Whether a full cache evicts. If not (`-M`), it refuses writes.
    pub evict: bool,
    /// The most clients connected at once (`-c`).
    pub max_connections: usize,
    /// How long a connection may be silent before it is closed (`-o idle_timeout`).
    pub idle_timeout: Option<Duration>,
    /// What an exptime that is a long-past date means (`--long-ttl`).
    pub long_ttl: LongTtl,
    /// The wire formats served (`-B`).
    pub protocols: Protocols,
    /// Whether flushes are obeyed (off with `-F`).
    pub flush_enabled: bool,
    /// Whether keys may be listed (off with `-X`).
    pub dump_enabled: bool,
    /// Whether the `shutdown` command is obeyed (`-A`).
    pub shutdown_enabled: bool,
    /// The listening sockets. A [`ListenerId`](crate::ListenerId) is an index into this.
    pub listeners: Vec<Listener>,
    /// Keys the hash of the index. Secret, so that clients cannot choose keys that collide.
    pub hash_seed: u64,
    /// What the runtime decided, and the server only reports.
    pub process: Process,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            limits: Limits { memory_bytes: 64 * MIB, value_bytes: MIB, sticky_bytes: 0 },
            evict: true,
            max_connections: 1024,
            idle_timeout: None,
            long_ttl: LongTtl::default(),
            protocols: Protocols::default(),
            flush_enabled: true,
            dump_enabled: true,
            shutdown_enabled: false,
            listeners: vec![Listener {
                address: "tcp:127.0.0.1:11211".into(),
                service: Service::Cache,
            }],
            hash_seed: 0,
            process: Process::default(),
        }
    }
}

/// The bounds on the cache, which constrain each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// For items, their index and the record of departures (`-m`).
    pub memory_bytes: usize,
    /// The longest value (`-I`).
    pub value_bytes: usize,
    /// The part of the memory that sticky items may take (`-g`). With 0 there are none.
    pub sticky_bytes: usize,
}

/// Why a set of [`Limits`] cannot work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum LimitsError {
    #[error("-m must be from 2 to 1000000 megabytes")]
    MemoryOutOfRange,
    #[error("-I must be from 1k to 1024m")]
    ValueOutOfRange,
    #[error("-I cannot be more than half of -m")]
    ValueOverHalfOfMemory,
    #[error("-g must leave at least twice -I of -m for other items")]
    StickyLeavesTooLittle,
}

impl Limits {
    /// The most that a server can come to map. Far less is touched, but limits on address space
    /// and on locked memory count it all. The worst case is the smallest items, while their index
    /// is being rebuilt.
    pub(crate) fn mapped_bytes(&self) -> usize {
        self.memory_bytes / 2 * 5 + 2 * self.value_bytes + 64 * MIB
    }

    /// Checks the limits, each alone and against the others.
    pub fn validate(&self) -> Result<(), LimitsError> {
        if !(2..=1_000_000).contains(&(self.memory_bytes / MIB)) {
            Err(LimitsError::MemoryOutOfRange)
        } else if !(1024..=1024 * MIB).contains(&self.value_bytes) {
            Err(LimitsError::ValueOutOfRange)
        } else if self.value_bytes > self.memory_bytes / 2 {
            Err(LimitsError::ValueOverHalfOfMemory)
        } else if self.sticky_bytes > self.memory_bytes - 2 * self.value_bytes {
            Err(LimitsError::StickyLeavesTooLittle)
        } else {
            Ok(())
        }
    }
}

/// The wire formats that a server speaks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Protocols {
    /// Whichever a connection's first byte begins.
    #[default]
    Auto,
    /// Text and meta.
    Text,
    /// Binary.
    Binary,
}

/// One listening socket.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listener {
    /// As `stats conns` shows it: `tcp:127.0.0.1:11211`, `tcp6:[::1]:11211` or `unix:/path`.
    pub address: String,
    /// What its connections are for.
    pub service: Service,
}

/// What a listener serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// memcached's protocols.
    Cache,
    /// `/metrics` and `/healthz`, over HTTP.
    Metrics,
}

/// Facts for `stats` and `stats settings`. None changes what the server does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Process {
    /// The process id.
    pub pid: u32,
    /// How many times `-v` was given.
    pub verbosity: u32,
    /// `-p`, or 0 when TCP is off.
    pub tcp_port: u16,
    /// `-l`, joined with commas.
    pub interfaces: Option<String>,
    /// `-s`.
    pub unix_socket: Option<String>,
    /// `-a`.
    pub unix_mode: u32,
    /// `-b`.
    pub backlog: u32,
    /// `-Z`.
    pub tls: bool,
    /// `-e`.
    pub restart_file: Option<String>,
}

impl Process {
    pub(crate) fn log_level(&self) -> LevelFilter {
        if self.verbosity == 0 { LevelFilter::Info } else { LevelFilter::Debug }
    }
}

impl Listener {
    /// As `stats conns` spells it.
    pub(crate) fn tcp_address(address: SocketAddr) -> String {
        format!("tcp{}:{address}", if address.is_ipv6() { "6" } else { "" })
    }
}
