//! What the server has done, as plain counters. Where memcached has the same thing, so is the name.

use std::collections::BTreeMap;

/// Why a key is absent, in the words of `explain`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Absence {
    Expired,
    DeadOnArrival,
    Evicted,
    Deleted,
    Flushed,
    Refused,
    Unknown,
}

impl Absence {
    pub const ALL: [Self; 7] = [
        Self::Expired,
        Self::DeadOnArrival,
        Self::Evicted,
        Self::Deleted,
        Self::Flushed,
        Self::Refused,
        Self::Unknown,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Expired => "expired",
            Self::DeadOnArrival => "dead_on_arrival",
            Self::Evicted => "evicted",
            Self::Deleted => "deleted",
            Self::Flushed => "flushed",
            Self::Refused => "refused",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Lookups {
    pub hits: u64,
    pub misses: u64,
}

impl Lookups {
    #[inline]
    pub fn count(&mut self, is_hit: bool) {
        self.hits += u64::from(is_hit);
        self.misses += u64::from(!is_hit);
    }

    pub fn total(self) -> u64 {
        self.hits + self.misses
    }
}

/// Everything that `stats reset` sets to 0, apart from the store's own counters.
#[derive(Default)]
pub(crate) struct Stats {
    pub get: Lookups,
    /// Indexed by [`Absence`].
    pub get_misses_by_cause: [u64; Absence::ALL.len()],
    pub touch: Lookups,
    pub delete: Lookups,
    pub incr: Lookups,
    pub decr: Lookups,
    pub cas: Lookups,
    pub cas_badval: u64,
    pub cmd_set: u64,
    pub cmd_flush: u64,
    pub total_items: u64,
    pub store_too_large: u64,
    pub store_no_memory: u64,
    pub dead_on_arrival: u64,
    pub auth_cmds: u64,
    pub auth_errors: u64,

    pub bytes_read: u64,
    pub bytes_written: u64,
    pub total_connections: u64,
    pub rejected_connections: u64,
    pub listen_disabled_num: u64,
    pub conn_yields: u64,
    pub idle_kicks: u64,
    pub stalled_kicks: u64,
    pub buffer_kicks: u64,
    pub buffer_waits: u64,

    pub by_prefix: PrefixStats,
}

/// What only the loop can tell of the present.
pub(crate) struct Vitals {
    pub cpu_time: crate::time::CpuTime,
    pub connections: usize,
    pub is_accepting: bool,
    pub buffer_bytes: usize,
}

/// For `stats detail`: counts by what comes before a key's first colon.
#[derive(Default)]
pub(crate) struct PrefixStats(BTreeMap<Box<[u8]>, PrefixCounts>);

#[derive(Clone, Copy, Default)]
pub(crate) struct PrefixCounts {
    pub get: Lookups,
    pub sets: u64,
    pub deletes: u64,
}

impl PrefixStats {
    /// Later prefixes go uncounted, since their memory is outside `-m`.
    pub const MOST_PREFIXES: usize = 1024;

    #[cold]
    pub fn count(&mut self, key: &[u8], count: impl FnOnce(&mut PrefixCounts)) {
        let Some(colon) = memchr::memchr(b':', key) else { return };
        let prefix = &key[..colon];
        if let Some(counts) = self.0.get_mut(prefix) {
            count(counts);
        } else if self.0.len() < Self::MOST_PREFIXES {
            count(self.0.entry(prefix.into()).or_default());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], PrefixCounts)> {
        self.0.iter().map(|(prefix, counts)| (&**prefix, *counts))
    }
}
