//! What a shortage of memory excuses, and when there can have been one.
//!
//! The sums here are upper bounds on what the server holds, so they never blame it wrongly.

use lapsed::Config;

use crate::model::{Deadline, Luck, State};
use crate::request::{Exptime, Key, Request};

/// Nothing live is evicted below this share of `-m`, in percent.
const EVICTION_THRESHOLD: u64 = 80;
/// Under `-M`, nothing is refused below this one.
const REFUSAL_THRESHOLD: u64 = 75;

/// The most memory that items take, given the bytes of their keys and values.
pub(super) fn with_overhead(items: u64, bytes: u64) -> u64 {
    bytes + bytes / 16 + items * 64
}

/// What items count for against the limits.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Weight {
    pub all: u64,
    pub sticky: u64,
}

impl Weight {
    pub fn of(key: &Key, value_bytes: usize, is_sticky: bool) -> Self {
        let all = with_overhead(1, (key.name.len() + value_bytes) as u64);
        Self { all, sticky: if is_sticky { all } else { 0 } }
    }

    pub fn of_state(key: &Key, state: &State) -> Self {
        let weigh = |item: &crate::model::Item| {
            Self::of(key, item.value.len(), item.deadline == Deadline::Sticky)
        };
        state.slot.item().map(weigh).unwrap_or_default()
    }

    pub fn plus(self, other: Self) -> Self {
        Self { all: self.all + other.all, sticky: self.sticky + other.sticky }
    }

    pub fn max(self, other: Self) -> Self {
        Self { all: self.all.max(other.all), sticky: self.sticky.max(other.sticky) }
    }
}

pub(super) fn asks_for_sticky(request: &Request) -> bool {
    [request.exptime, request.create].contains(&Some(Exptime::seconds(-1)))
}

/// The pressure on the server's memory. Each `Option` is the last turn in which that held.
#[derive(Debug, Default)]
pub(super) struct Memory {
    live: Weight,
    short: Option<u64>,
    full: Option<u64>,
    sticky_full: Option<u64>,
    /// Bytes that may have been written to the cache so far, and that certainly have been.
    pub written_at_most: u64,
    pub written_at_least: u64,
}

impl Memory {
    pub fn reweigh(&mut self, old: Weight, new: Weight) {
        let Weight { all, sticky } = self.live.plus(new);
        self.live = Weight { all: all - old.all, sticky: sticky - old.sticky };
    }

    /// Records the pressure as it is in this turn.
    pub fn measure(&mut self, config: &Config, turn: u64) {
        let limit = config.limits.memory_bytes as u64;
        let sticky_limit = (config.limits.sticky_bytes as u64).min(limit * 3 / 4);
        let is_over = |percent| self.live.all * 100 >= limit * percent;
        if config.evict && is_over(EVICTION_THRESHOLD) {
            self.short = Some(turn);
        }
        if !config.evict && is_over(REFUSAL_THRESHOLD) {
            self.full = Some(turn);
        }
        if sticky_limit > 0 && self.live.sticky > sticky_limit {
            self.sticky_full = Some(turn);
        }
    }

    pub fn was_ever_short(&self) -> bool {
        self.short.is_some()
    }

    /// What the server was free to do at some time from `turn` on.
    pub fn liberties_since(&self, turn: u64, config: &Config, may_forget: bool) -> Liberties {
        let cache = (config.limits.memory_bytes - config.limits.sticky_bytes) as u64;
        Liberties {
            may_evict: self.short >= Some(turn),
            may_refuse: self.full >= Some(turn),
            may_refuse_sticky: self.sticky_full >= Some(turn),
            may_forget,
            spared_from: self.written_at_most.saturating_sub(cache / 4),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Liberties {
    may_evict: bool,
    may_refuse: bool,
    may_refuse_sticky: bool,
    may_forget: bool,
    /// Less than a quarter of a cache has been written since this many bytes had been.
    spared_from: u64,
}

impl Liberties {
    /// Whether only its being new and unread keeps the item from eviction.
    pub fn spares(&self, state: &State) -> bool {
        let new_since = state.slot.item().and_then(|item| item.new_since);
        self.may_evict && new_since >= Some(self.spared_from)
    }

    pub fn may_evict(&self, state: &State) -> bool {
        let is_plain = state.slot.item().is_some_and(|item| item.deadline != Deadline::Sticky);
        self.may_evict && is_plain && !self.spares(state)
    }

    /// Whether a load may leave the item out.
    pub fn may_drop(&self, state: &State) -> bool {
        let is_sticky = state.slot.item().is_some_and(|item| item.deadline == Deadline::Sticky);
        self.may_refuse || if is_sticky { self.may_refuse_sticky } else { self.may_evict }
    }

    /// Every combination of the choices that the server had for one request.
    pub fn lucks(&self, state: &State, request: &Request) -> impl Iterator<Item = Luck> + use<> {
        let is_sticky = state.slot.item().is_some_and(|item| item.deadline == Deadline::Sticky);
        let may_refuse =
            self.may_refuse || (self.may_refuse_sticky && (is_sticky || asks_for_sticky(request)));
        let choices = [
            self.may_evict(state),
            self.may_forget,
            may_refuse && request.writes(),
            request.invalidate && request.compare > Some(state.token_floor),
        ];
        let open = choices.iter().rev().fold(0, |bits, &is_open| bits << 1 | u8::from(is_open));
        (0..=open).filter(move |taken| taken & !open == 0).map(|taken| Luck {
            evicted: taken & 1 != 0,
            forgotten: taken & 2 != 0,
            no_room: taken & 4 != 0,
            token_is_above: taken & 8 != 0,
        })
    }
}
