//! The rules of the cache, for one key, with no thought for speed or memory.
//!
//! It shares no code with the server. Where the rules leave the server a choice, the choice comes
//! in as [`Luck`].

mod commands;
mod expiry;
mod tally;

use std::ops::RangeInclusive;

pub(crate) use commands::Attempt;
pub(crate) use expiry::{DAY, Deadline, Meaning, Moment, SECOND, YEAR};
pub(crate) use tally::{Counter, Tally};

use crate::request::{Bytes, Exptime};

/// All that the rules remember about one key.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct State {
    pub slot: Slot,
    /// The greatest token that the server has been seen to choose for the key.
    pub token_floor: u64,
    /// When each pending flush that covers the key falls due: `flush_all`'s, then one for each
    /// depth of prefix.
    pub flushes: [Option<i64>; 3],
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Slot {
    Live(Item),
    /// Why the key left, and at what uptime.
    Gone(Cause, RangeInclusive<i64>),
    #[default]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub deadline: Deadline,
    /// `None` until a reply shows the one that the server chose.
    pub token: Option<u64>,
    pub flags: u32,
    pub used_at: i64,
    /// How many seconds restarts may have rounded `used_at` by.
    pub blur: u64,
    pub fetched: bool,
    pub stale: bool,
    /// A client has been told to recache it.
    pub claimed: bool,
    /// While it is new and unread, how many bytes had been written to the cache before it.
    pub new_since: Option<u64>,
    pub value: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Expired,
    WrappedNegative,
    DeadOnArrival(Exptime),
    Evicted,
    Deleted,
    Flushed,
    Refused,
}

/// The choices that the server made around one request.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Luck {
    /// The item was evicted beforehand.
    pub evicted: bool,
    /// Why the key left has been forgotten.
    pub forgotten: bool,
    /// There is no room for what the request writes.
    pub no_room: bool,
    /// The item's token, if no reply has shown it, is above the one to compare.
    pub token_is_above: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Done,
    NotFound,
    NotStored,
    Exists,
    NotANumber,
    TooLarge,
    NoRoom,
    StickinessFixed,
    ExptimeRejected,
    Disabled,
}

/// All that a reply may tell.
#[derive(Clone, Debug)]
pub(crate) struct Outcome {
    pub status: Status,
    /// The key as the reply shows it.
    pub slot: Slot,
    /// This client is to recache the item.
    pub won: bool,
    pub token_floor: u64,
    pub now: Moment,
}

impl Outcome {
    /// The item of a request that succeeded.
    pub fn item(&self) -> Option<&Item> {
        self.slot.item().filter(|_| self.status == Status::Done)
    }

    pub fn tokens(&self) -> RangeInclusive<u64> {
        match self.item().and_then(|item| item.token) {
            Some(token) => token..=token,
            None => self.token_floor + 1..=u64::MAX,
        }
    }
}

impl Slot {
    pub fn item(&self) -> Option<&Item> {
        match self {
            Self::Live(item) => Some(item),
            _ => None,
        }
    }
}

impl State {
    /// Applies what has fallen due by `now`, in the order in which it did.
    pub fn catch_up(&mut self, now: i64) {
        let due = self.flushes.iter_mut().filter_map(|flush| flush.take_if(|due| *due <= now));
        let flushed = due.min();
        let Slot::Live(item) = &self.slot else { return };
        if let Some(uptime) = item.deadline.reached_by(flushed.unwrap_or(now)) {
            self.slot = Slot::Gone(Cause::Expired, uptime..=uptime);
        } else if let Some(uptime) = flushed {
            self.slot = Slot::Gone(Cause::Flushed, uptime..=uptime);
        }
    }

    /// The next uptime at which the key changes by itself.
    pub fn next_change(&self) -> Option<i64> {
        let deadline = self.slot.item()?.deadline.reached_by(i64::MAX);
        self.flushes.into_iter().chain([deadline]).flatten().min()
    }

    /// Takes note of a token that a reply showed.
    pub fn learn_token(&mut self, shown: u64) {
        if let Slot::Live(Item { token: token @ None, .. }) = &mut self.slot {
            *token = Some(shown);
            self.token_floor = shown;
        }
    }

    /// The key after a warm restart, given the uptimes at the save and at the load, and the
    /// downtime between them.
    pub fn restarted(mut self, saved_at: i64, downtime: i64, loaded_at: i64) -> Self {
        self.catch_up(saved_at);
        self.forget();
        let shift = loaded_at - saved_at - downtime.max(0);
        // Nobody knows how long a negative downtime was, so all that could be due is.
        let shifted = |due: i64| if downtime < 0 { 0 } else { due.saturating_add(shift) };
        self.flushes = self.flushes.map(|flush| flush.map(shifted));
        if let Slot::Live(item) = &mut self.slot {
            (item.used_at, item.new_since) = (item.used_at + shift, None);
            item.blur += 2;
            if let Deadline::At(uptime) = &mut item.deadline {
                *uptime = if downtime < 0 { 0 } else { *uptime + i128::from(shift) };
            }
        }
        self.catch_up(loaded_at);
        if let Slot::Gone(_, left) = &mut self.slot {
            *left = *left.start()..=loaded_at;
        }
        self
    }

    /// Forgets why the key left, if it has.
    pub fn forget(&mut self) {
        if self.slot.item().is_none() {
            self.slot = Slot::Unknown;
        }
    }
}
