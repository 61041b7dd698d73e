//! The flags, under memcached's names. Their doc comments are the help and the man page.

use std::num::NonZeroU32;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{ArgAction, Args, Parser};

use super::extended::{self, Extended};
use super::values::{self, Addresses};
use crate::runtime::Endpoint;
use crate::{LongTtl, Protocols};

// memcached's test suite searches the help for the names of features, and then tests them. So it
// must name `unix-socket`, and none of those that are refused.
const AFTER_HELP: &str = "\
Options for -o:
  idle_timeout=SECONDS  Close connections that are silent this long [default: 0, never]
  ssl_chain_cert=FILE   The server's certificate chain, in PEM
  ssl_key=FILE          Its private key, if not in the chain's file
  ssl_ca_cert=FILE      The authorities that sign client certificates
  ssl_verify_mode=N     Client certificates: 0 ignored [default], 1 optional, 2 or 3 required
  ssl_min_version=N     The oldest TLS accepted: 2 for 1.2 [default], 3 for 1.3

memcached's tuning flags (-t -f -n -R -L -r -C -D -W -N, -U 0, and -o modern, hashpower,
slab_*, lru_* and their kin) are accepted and ignored.";

#[derive(Debug, Parser)]
#[command(name = "lapsed", version, about, after_help = AFTER_HELP)]
// As with getopt, the last of a repeated flag wins, and a long name may be cut short.
#[command(args_override_self = true, infer_long_args = true, allow_negative_numbers = true)]
pub(super) struct Flags {
    #[command(flatten)]
    pub network: Network,
    #[command(flatten)]
    pub cache: Cache,
    #[command(flatten)]
    pub access: Access,
    #[command(flatten)]
    pub process: Process,
    #[command(flatten)]
    pub absent: Absent,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Network")]
pub(super) struct Network {
    /// TCP port; -1 picks a free one
    #[arg(short, long, default_value = "11211", value_parser = values::port)]
    pub port: i32,

    /// Addresses, with commas; * is all [default: 127.0.0.1]
    #[arg(short, long, value_name = "HOST[:PORT]", value_parser = values::addresses)]
    #[arg(env = "LAPSED_LISTEN", hide_env_values = true)]
    pub listen: Vec<Addresses>,

    /// Listen on a unix socket, and not on TCP
    #[arg(short = 's', long, value_name = "FILE")]
    pub unix_socket: Option<PathBuf>,

    /// The unix socket's permissions
    #[arg(short = 'a', long, value_name = "OCTAL", default_value = "700")]
    #[arg(value_parser = values::permissions)]
    pub unix_mask: u32,

    /// Most clients at once
    #[arg(short, long, value_name = "N", default_value = "1024", value_parser = values::count)]
    pub conn_limit: NonZeroU32,

    /// Most connections waiting to be accepted
    #[arg(short = 'b', long, value_name = "N", default_value = "1024")]
    #[arg(value_parser = values::count)]
    pub listen_backlog: NonZeroU32,

    /// Wire format
    #[arg(short = 'B', long, value_name = "NAME", default_value = "auto")]
    #[arg(value_parser = one_of(&PROTOCOLS))]
    pub protocol: Protocols,

    /// Serve /metrics and /healthz over HTTP
    #[arg(long, value_name = "HOST:PORT", value_parser = values::endpoint)]
    pub metrics: Option<Endpoint>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Cache")]
pub(super) struct Cache {
    /// Memory for items and their index
    #[arg(short, long, value_name = "MB", default_value = "64", value_parser = values::megabytes)]
    pub memory_limit: usize,

    /// Longest value, in bytes or with k or m
    #[arg(short = 'I', long, value_name = "SIZE", default_value = "1m")]
    #[arg(value_parser = values::size)]
    pub max_item_size: usize,

    /// Part of -m for sticky items (exptime -1)
    #[arg(short = 'g', long, value_name = "MB", default_value = "0")]
    #[arg(value_parser = values::megabytes)]
    pub sticky_limit: usize,

    /// When full, refuse writes and evict nothing
    #[arg(short = 'M', long)]
    pub disable_evictions: bool,

    /// What an exptime over 30 days means when, as a date, it is long past
    #[arg(long, value_name = "MEANING", default_value = "date", value_parser = one_of(&LongTtl::NAMED))]
    pub long_ttl: LongTtl,

    /// Save the cache here on exit, and load it at start
    #[arg(short = 'e', long, value_name = "FILE")]
    pub memory_file: Option<PathBuf>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Access")]
pub(super) struct Access {
    /// Require a login from this file of user:password lines
    #[arg(short = 'Y', long, value_name = "FILE")]
    pub auth_file: Option<PathBuf>,

    /// Require TLS, set up with -o ssl_*
    #[arg(short = 'Z', long)]
    pub enable_ssl: bool,

    /// Refuse flush_all and flush_prefix
    #[arg(short = 'F', long)]
    pub disable_flush_all: bool,

    /// Refuse to list keys
    #[arg(short = 'X', long)]
    pub disable_dumping: bool,

    /// Obey the shutdown command
    #[arg(short = 'A', long)]
    pub enable_shutdown: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Process")]
pub(super) struct Process {
    /// Go to the background once ready
    #[arg(short, long)]
    pub daemon: bool,

    /// When started as root, become this user
    #[arg(short, long, value_name = "NAME", value_parser = values::word)]
    pub user: Option<String>,

    /// Write the process id here
    #[arg(short = 'P', long, value_name = "FILE")]
    pub pidfile: Option<PathBuf>,

    /// Keep memory out of swap
    #[arg(short = 'k', long)]
    pub lock_memory: bool,

    /// Also log connections, failed logins and TLS failures
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,

    /// At exit, log the CPU time that the loop's turns took
    #[arg(long)]
    pub time_turns: bool,

    /// Further options, with commas: see below
    #[arg(short = 'o', long, value_name = "OPTIONS", value_delimiter = ',')]
    #[arg(value_parser = extended::parse)]
    pub extended: Vec<Extended>,
}

// memcached's flags for things that do not exist here.
#[derive(Debug, Args)]
pub(super) struct Absent {
    #[arg(short = 'U', long, hide = true, value_parser = values::port)]
    pub udp_port: Option<i32>,
    #[arg(short = 'S', long, hide = true)]
    pub enable_sasl: bool,
    #[arg(short = 't', long, hide = true, value_parser = values::count)]
    threads: Option<NonZeroU32>,
    #[arg(short = 'f', long, hide = true)]
    slab_growth_factor: Option<String>,
    #[arg(short = 'n', long, hide = true)]
    slab_min_size: Option<String>,
    #[arg(short = 'R', long, hide = true)]
    max_reqs_per_event: Option<String>,
    #[arg(short = 'L', long, hide = true)]
    enable_largepages: bool,
    #[arg(short = 'r', long, hide = true)]
    enable_coredumps: bool,
    #[arg(short = 'C', long, hide = true)]
    disable_cas: bool,
    #[arg(short = 'D', hide = true)]
    prefix_delimiter: Option<String>,
    #[arg(short = 'W', long, hide = true)]
    disable_watch: bool,
    #[arg(short = 'N', long, hide = true)]
    napi_ids: Option<String>,
}

impl Absent {
    /// The names of the harmless ones that were given.
    pub fn ignored(&self) -> impl Iterator<Item = &'static str> {
        [
            ("-t", self.threads.is_some()),
            ("-f", self.slab_growth_factor.is_some()),
            ("-n", self.slab_min_size.is_some()),
            ("-R", self.max_reqs_per_event.is_some()),
            ("-L", self.enable_largepages),
            ("-r", self.enable_coredumps),
            ("-C", self.disable_cas),
            ("-D", self.prefix_delimiter.is_some()),
            ("-W", self.disable_watch),
            ("-N", self.napi_ids.is_some()),
            ("-U 0", self.udp_port == Some(0)),
        ]
        .into_iter()
        .filter_map(|(name, given)| given.then_some(name))
    }
}

const PROTOCOLS: [(&str, Protocols); 3] =
    [("auto", Protocols::Auto), ("ascii", Protocols::Text), ("binary", Protocols::Binary)];

/// What `ValueEnum` would derive, for types that must not know of the command line.
fn one_of<T: Copy + Send + Sync>(
    choices: &'static [(&str, T)],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|(name, _)| name)).map(move |given| {
        choices.iter().find(|(name, _)| *name == given).expect("only these names are possible").1
    })
}
