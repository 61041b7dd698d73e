//! `stats` and its kin. A figure has memcached's name if it has memcached's meaning, and nothing
//! is reported that does not exist here.

use std::fmt::Display;
use std::time::Duration;

use super::{Cache, Call, Flow, Outcome, Question};
use crate::config::Protocols;
use crate::protocol::{Failure, Output, Reply, Report, VERSION};
use crate::stats::{Absence, Stats, Vitals};
use crate::time::{LongTtl, TimeLeft};

/// `stats ttl` looks at about this many items, so that it is as quick as other requests.
const TTL_SAMPLE: usize = 2000;
/// And at no more parts of the index than this, in case few of their items are live.
const TTL_STEPS: usize = 256;
/// Each counts the items with at most this many seconds left, and more than the one before.
const TTL_RANGES: [(&str, u64); 8] = [
    ("ttl_10s", 10),
    ("ttl_1m", 60),
    ("ttl_10m", 600),
    ("ttl_1h", 3600),
    ("ttl_1d", 86_400),
    ("ttl_7d", 7 * 86_400),
    ("ttl_30d", 30 * 86_400),
    ("ttl_longer", u64::MAX),
];

/// What would let a prefix forge a word, a line or another prefix.
const UNPRINTABLE: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS.add(b' ').add(b'%');

/// Somewhere to put named figures.
pub(crate) trait Figures {
    fn figure(&mut self, name: &str, value: &dyn Display);
}

impl Figures for Reply<'_> {
    fn figure(&mut self, name: &str, value: &dyn Display) {
        self.stat(name, value);
    }
}

/// Puts each `name = value` into `out`.
macro_rules! figures {
    ($out:expr; $($name:expr => $value:expr,)*) => {{
        $($out.figure($name, &$value);)*
    }};
}

impl Cache {
    pub(super) fn report(&mut self, call: &mut Call<'_>, report: Report) -> Outcome {
        match report {
            Report::General => return Ok(Flow::Ask(Question::GeneralStats)),
            Report::Conns => return Ok(Flow::Ask(Question::Connections)),
            Report::Settings => self.settings(&mut call.reply()),
            Report::Items => self.items(&mut call.reply()),
            Report::Slabs => self.slabs(&mut call.reply()),
            Report::Sizes => call.reply().stat("sizes_status", "disabled"),
            Report::Ttl => self.time_left(&mut call.reply()),
            Report::Reset => {
                (self.stats, self.store.counters) = (Stats::default(), Default::default())
            }
            // Prefixes are parts of keys.
            _ if !self.config.dump_enabled => return Err(Failure::DetailDisabled),
            Report::DetailOn | Report::DetailOff => {
                self.counts_prefixes = report == Report::DetailOn
            }
            Report::DetailDump => {
                let lines = self.prefix_lines();
                if !call.replies.has_room_for(lines.len()) {
                    return Ok(Flow::NeedsRoom);
                }
                call.reply().detail(lines.written());
            }
        }
        call.done()
    }

    pub fn general(&self, vitals: &Vitals, out: &mut impl Figures) {
        let Self { stats, config, .. } = self;
        let (usage, counters) = (self.store.usage(), &self.store.counters);
        let seconds = |time: Duration| format!("{}.{:06}", time.as_secs(), time.subsec_micros());
        figures! { out;
            "pid" => config.process.pid,
            "uptime" => self.now.instant.seconds(),
            "time" => self.now.unix.seconds(),
            "version" => VERSION,
            "lapsed_version" => env!("CARGO_PKG_VERSION"),
            "pointer_size" => usize::BITS,
            "rusage_user" => seconds(vitals.cpu_time.user),
            "rusage_system" => seconds(vitals.cpu_time.system),
            "max_connections" => config.max_connections,
            "curr_connections" => vitals.connections,
            "total_connections" => stats.total_connections,
            "rejected_connections" => stats.rejected_connections,
            "cmd_get" => stats.get.total(),
            "cmd_set" => stats.cmd_set,
            "cmd_flush" => stats.cmd_flush,
            "cmd_touch" => stats.touch.total(),
            "get_hits" => stats.get.hits,
            "get_misses" => stats.get.misses,
        }
        for absence in Absence::ALL {
            out.figure(
                &format!("get_misses_{}", absence.name()),
                &stats.get_misses_by_cause[absence as usize],
            );
        }
        self.command_outcomes("", out);
        figures! { out;
            "delete_misses" => stats.delete.misses,
            "incr_misses" => stats.incr.misses,
            "decr_misses" => stats.decr.misses,
            "cas_misses" => stats.cas.misses,
            "touch_misses" => stats.touch.misses,
            "store_too_large" => stats.store_too_large,
            "store_no_memory" => stats.store_no_memory,
            "dead_on_arrival" => stats.dead_on_arrival,
            "auth_cmds" => stats.auth_cmds,
            "auth_errors" => stats.auth_errors,
            "idle_kicks" => stats.idle_kicks,
            "stalled_kicks" => stats.stalled_kicks,
            "buffer_kicks" => stats.buffer_kicks,
            "buffer_waits" => stats.buffer_waits,
            "buffer_bytes" => vitals.buffer_bytes,
            "bytes_read" => stats.bytes_read,
            "bytes_written" => stats.bytes_written,
            "limit_maxbytes" => config.limits.memory_bytes,
            "accepting_conns" => u8::from(vitals.is_accepting),
            "listen_disabled_num" => stats.listen_disabled_num,
            "threads" => 1,
            "conn_yields" => stats.conn_yields,
            "hash_bytes" => usage.index_bytes,
            "hash_is_expanding" => u8::from(usage.index_is_resizing),
            "bytes" => usage.all.bytes,
            "curr_items" => usage.all.items,
            "total_items" => stats.total_items,
            "sticky_items" => usage.sticky.items,
            "sticky_bytes" => usage.sticky.bytes,
            "sticky_limit" => config.limits.sticky_bytes,
            "expired_unfetched" => counters.expired_unfetched,
            "evicted_unfetched" => counters.evicted_unfetched,
            "evictions" => counters.evictions,
            "reclaimed" => counters.reclaimed,
        }
    }

    /// The counts that memcached keeps both in total and for each slab class.
    fn command_outcomes(&self, prefix: &str, out: &mut impl Figures) {
        let Self { stats, .. } = self;
        let name = |name| format!("{prefix}{name}");
        figures! { out;
            &name("delete_hits") => stats.delete.hits,
            &name("incr_hits") => stats.incr.hits,
            &name("decr_hits") => stats.decr.hits,
            &name("cas_hits") => stats.cas.hits,
            &name("cas_badval") => stats.cas_badval,
            &name("touch_hits") => stats.touch.hits,
        }
    }

    fn settings(&self, out: &mut impl Figures) {
        let Self { config, .. } = self;
        let process = &config.process;
        let yes = |condition| if condition { "yes" } else { "no" };
        let or_null =
            |text: &Option<String>| text.as_deref().unwrap_or("NULL").escape_debug().to_string();
        figures! { out;
            "maxbytes" => config.limits.memory_bytes,
            "maxconns" => config.max_connections,
            "tcpport" => process.tcp_port,
            "udpport" => 0,
            "inter" => or_null(&process.interfaces),
            "verbosity" => process.verbosity,
            "evictions" => if config.evict { "on" } else { "off" },
            "domain_socket" => or_null(&process.unix_socket),
            "umask" => format_args!("{:o}", process.unix_mode),
            "shutdown_command" => yes(config.shutdown_enabled),
            "num_threads" => 1,
            "stat_key_prefix" => ':',
            "detail_enabled" => yes(self.counts_prefixes),
            "cas_enabled" => "yes",
            "tcp_backlog" => process.backlog,
            "binding_protocol" => match config.protocols {
                Protocols::Auto => "auto-negotiate",
                Protocols::Text => "ascii",
                Protocols::Binary => "binary",
            },
            "auth_enabled_sasl" => yes(self.logins.is_some()),
            "auth_enabled_ascii" => yes(self.logins.is_some()),
            "item_size_max" => config.limits.value_bytes,
            "maxconns_fast" => "yes",
            "flush_enabled" => yes(config.flush_enabled),
            "dump_enabled" => yes(config.dump_enabled),
            "idle_timeout" => config.idle_timeout.unwrap_or_default().as_secs(),
            "ssl_enabled" => yes(process.tls),
            "memory_file" => or_null(&process.restart_file),
            "client_flags_size" => size_of::<u32>(),
            "sticky_limit" => config.limits.sticky_bytes,
            "long_ttl" => LongTtl::NAMED[config.long_ttl as usize].0,
        }
    }

    /// There are no slab classes. Tools expect some, so everything is in class 1.
    pub fn items(&self, out: &mut impl Figures) {
        let (usage, counters) = (self.store.usage(), &self.store.counters);
        if usage.segments == 0 {
            return;
        }
        let idle_seconds = |last_access| self.now.instant.seconds() - last_access;
        figures! { out;
            "items:1:number" => usage.all.items,
            "items:1:age" => self.store.oldest().map_or(0, |item| idle_seconds(item.attributes.last_access)),
            "items:1:mem_requested" => usage.all.bytes,
            "items:1:evicted" => counters.evictions,
            "items:1:evicted_nonzero" => counters.evicted_nonzero,
            "items:1:evicted_time" => counters.evicted_time,
            "items:1:outofmemory" => self.stats.store_no_memory,
            "items:1:reclaimed" => counters.reclaimed,
            "items:1:expired_unfetched" => counters.expired_unfetched,
            "items:1:evicted_unfetched" => counters.evicted_unfetched,
        }
    }

    /// A segment stands for a page.
    pub fn slabs(&self, out: &mut impl Figures) {
        let usage = self.store.usage();
        if usage.segments > 0 {
            figures! { out;
                "1:total_pages" => usage.segments,
                "1:used_chunks" => usage.all.items,
                "1:get_hits" => self.stats.get.hits,
                "1:cmd_set" => self.stats.cmd_set,
            }
            self.command_outcomes("1:", out);
        }
        figures! { out;
            "active_slabs" => u8::from(usage.segments > 0),
            "total_malloced" => usage.segments * usage.segment_bytes,
        }
    }

    /// Exact for a small cache, and scaled up from a fair sample of a large one.
    fn time_left(&mut self, out: &mut impl Figures) {
        let (mut ranges, mut never, mut sticky, mut sampled) = ([0; TTL_RANGES.len()], 0, 0, 0);
        let (mut cursor, mut seen) = (self.store.cursor(), 0);
        for _ in 0..TTL_STEPS {
            if cursor.is_done() || seen >= TTL_SAMPLE {
                break;
            }
            seen += self.store.list(&mut cursor, |item| {
                sampled += 1;
                match item.attributes.deadline.time_left(self.now.instant) {
                    TimeLeft::Seconds(left) => {
                        ranges[TTL_RANGES.partition_point(|range| range.1 < left)] += 1
                    }
                    TimeLeft::Never => never += 1,
                    TimeLeft::Sticky => sticky += 1,
                }
                true
            });
        }
        let scaled = |count: u32| (f64::from(count) / cursor.share_done()).round();
        out.figure("ttl_sampled", &sampled);
        TTL_RANGES
            .iter()
            .zip(ranges)
            .for_each(|((name, _), count)| out.figure(name, &scaled(count)));
        figures! { out;
            "ttl_never" => scaled(never),
            "ttl_sticky" => scaled(sticky),
        }
    }

    fn prefix_lines(&self) -> Output {
        let mut lines = Output::default();
        for (prefix, counts) in self.stats.by_prefix.iter() {
            let prefix = percent_encoding::percent_encode(prefix, UNPRINTABLE);
            let (gets, hits, sets, deletes) =
                (counts.get.total(), counts.get.hits, counts.sets, counts.deletes);
            lines.display(format_args!(
                "PREFIX {prefix} get {gets} hit {hits} set {sets} del {deletes}\r\n"
            ));
        }
        lines
    }
}
