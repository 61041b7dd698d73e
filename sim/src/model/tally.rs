//! The counters of `stats` that follow from what happens to keys.

use std::ops::RangeInclusive;

macro_rules! counters {
    ($($variant:ident: $name:literal,)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum Counter { $($variant),* }

        const NAMES: &[&str] = &[$($name),*];
    };
}

counters! {
    Gets: "cmd_get",
    GetHits: "get_hits",
    GetMisses: "get_misses",
    MissesExpired: "get_misses_expired",
    MissesDeadOnArrival: "get_misses_dead_on_arrival",
    MissesEvicted: "get_misses_evicted",
    MissesDeleted: "get_misses_deleted",
    MissesFlushed: "get_misses_flushed",
    MissesRefused: "get_misses_refused",
    MissesUnknown: "get_misses_unknown",
    Touches: "cmd_touch",
    TouchHits: "touch_hits",
    TouchMisses: "touch_misses",
    Sets: "cmd_set",
    CasHits: "cas_hits",
    CasMisses: "cas_misses",
    CasOutdated: "cas_badval",
    IncrementHits: "incr_hits",
    IncrementMisses: "incr_misses",
    DecrementHits: "decr_hits",
    DecrementMisses: "decr_misses",
    DeleteHits: "delete_hits",
    DeleteMisses: "delete_misses",
    TooLarge: "store_too_large",
    NoRoom: "store_no_memory",
    DeadOnArrival: "dead_on_arrival",
}

/// The least and the most that each counter can be. They differ only where the wire does not
/// tell what happened, as when a connection is reset.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally([(u32, u32); NAMES.len()]);

impl Tally {
    pub fn count(&mut self, counter: Counter) {
        let (least, most) = &mut self.0[counter as usize];
        (*least, *most) = (*least + 1, *most + 1);
    }

    /// Allows whatever `other` allows, too.
    pub fn widen(&mut self, other: &Self) {
        for (mine, other) in self.0.iter_mut().zip(other.0) {
            *mine = (mine.0.min(other.0), mine.1.max(other.1));
        }
    }

    pub fn add(&mut self, other: &Self) {
        for (mine, other) in self.0.iter_mut().zip(other.0) {
            *mine = (mine.0 + other.0, mine.1 + other.1);
        }
    }

    pub fn ranges(&self) -> impl Iterator<Item = (&'static str, RangeInclusive<u64>)> {
        let ranges = self.0.map(|(least, most)| least.into()..=most.into());
        NAMES.iter().copied().zip(ranges)
    }
}
