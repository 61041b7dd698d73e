//! Rare situations, counted to prove that the simulator reaches them.

use std::fmt;

use crate::Run;

macro_rules! situations {
    ($($name:ident: $description:literal,)*) => {
        /// Something that a run may reach, as judged from outside the server.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Situation { $($name),* }

        const DESCRIPTIONS: &[&str] = &[$($description),*];
    };
}

situations! {
    LastMillisecond: "a key is used 1 ms before its deadline",
    AtDeadline: "a key is used exactly at its deadline",
    BeforeFlush: "a key is used 1 ms before a pending flush",
    AtFlush: "a key is used exactly when a pending flush falls due",
    FlushReplaced: "a flush replaces a pending one",
    PrefixFlushed: "flush_prefix removes an item",
    ThirtyDays: "an exptime is exactly 30 days",
    DeadOnArrival: "an exptime is a past date",
    WrappedNegative: "an exptime is a wrapped negative",
    LongTtlAsDuration: "--long-ttl reads a date as a duration",
    LongTtlRejected: "--long-ttl rejects a date",
    ExistenceProbe: "libmemcached's existence probe finds no key",
    FarDeadline: "an item with over 2^31 seconds left is used",
    StickyKept: "a change to or from sticky is refused",
    NoRoom: "a write is refused for room",
    TooLarge: "a value is refused for its size",
    TokenMatched: "a CAS token matches",
    TokenOutdated: "a CAS token does not match",
    StaleWrite: "an outdated write is stored as stale",
    RecacheWon: "a client wins the right to recache",
    CounterWrapped: "a counter wraps at 2^64",
    Evicted: "an item is found evicted",
    EvictionExplained: "explain names an eviction",
    NewItemSpared: "a new, unread item is found in a full cache",
    Race: "requests of several clients overlap on one key",
    ClockMovedMidRequest: "the clock moves while a request waits in the server",
    FateUnknown: "a connection ends with a request unanswered",
    DumpOverlapsWrite: "a key is written during a dump",
    WallSteppedBack: "the wall clock steps back",
    WallPast2106: "the wall clock is past 2106",
    Uptime49Days: "uptime passes 2^32 milliseconds",
    Uptime68Years: "uptime passes 2^31 seconds",
    Uptime136Years: "uptime passes 2^32 seconds",
    HalfClose: "a half-closed client gets its last replies",
    BadInput: "bad input gets its error",
    TooManyConnections: "a connection past -c is turned away",
    IdleKick: "an idle connection is closed",
    StallKick: "a stalled connection is closed",
    BudgetKick: "a connection is dropped for the buffer budget",
    BudgetWait: "a connection waits for the buffer budget",
    LoginRefused: "a client that has not logged in is refused",
    LimitShrunk: "cache_memlimit lowers the limit",
    WarmRestart: "the server restarts from a whole file",
    Reboot: "the machine reboots between save and load",
    NegativeDowntime: "the downtime is negative",
    CutFile: "the server restarts from a cut-off file",
    Crash: "the server crashes",
}

/// A set of situations.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Situations(u64);

impl Situations {
    pub fn note(&mut self, situation: Situation) {
        self.0 |= 1 << situation as u32;
    }

    pub fn note_if(&mut self, reached: bool, situation: Situation) {
        self.0 |= u64::from(reached) << situation as u32;
    }

    pub fn add(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn keep_common(&mut self, other: Self) {
        self.0 &= other.0;
    }
}

/// How many runs reached each rare situation. It displays as a table.
#[derive(Clone, Debug)]
pub struct Coverage([u64; DESCRIPTIONS.len()]);

impl Default for Coverage {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Coverage {
    /// Adds one run.
    pub fn count(&mut self, run: &Run) {
        let run = run.journal.situations;
        self.0.iter_mut().enumerate().for_each(|(bit, runs)| *runs += run.0 >> bit & 1);
    }

    /// The situations that no run reached.
    pub fn never_reached(&self) -> Vec<&'static str> {
        let rows = DESCRIPTIONS.iter().zip(self.0);
        rows.filter(|(_, runs)| *runs == 0).map(|(description, _)| *description).collect()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:>8}  in which", "seeds")?;
        let mut rows = DESCRIPTIONS.iter().zip(self.0);
        rows.try_for_each(|(description, runs)| writeln!(f, "{runs:>8}  {description}"))
    }
}
