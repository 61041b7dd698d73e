//! The [`Clock`], and one type for each kind of time.
//!
//! | type | what it counts |
//! |---|---|
//! | [`Instant`] | milliseconds since the process started |
//! | [`UnixTime`] | milliseconds since 1970, by a wall clock that may step |
//! | `Exptime` | what a client sent: a lifetime, a date or a special value |
//! | `Deadline` | the instant at which an item stops being served |

mod deadline;
mod exptime;
mod throttle;

use std::time::Duration;

pub(crate) use deadline::{Deadline, TimeLeft};
pub use exptime::{Exptime, LongTtl};
pub(crate) use exptime::{Lifetime, Stillbirth};
pub(crate) use throttle::Throttle;

/// The server's only source of time.
pub trait Clock {
    /// Reads the monotonic clock and the wall clock together.
    fn now(&self) -> Now;

    /// Where the process started on the machine's own clock, if the system can name its boot.
    fn boot(&self) -> Option<Boot>;

    /// The processor time that the process has used.
    fn cpu_time(&self) -> CpuTime;
}

/// One reading of both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Now {
    /// The monotonic clock, rounded down, so that nothing expires late.
    pub instant: Instant,
    /// The wall clock at exactly `instant`, rounded up for the same reason.
    pub unix: UnixTime,
}

/// Milliseconds since the process started, on a clock that never steps and counts suspend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub u64);

impl Instant {
    pub(crate) fn plus_millis(self, millis: u64) -> Self {
        Self(self.0.saturating_add(millis))
    }

    pub(crate) fn millis_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    /// Signed, because an item from a restart file was last used before the process started.
    pub(crate) fn seconds(self) -> i64 {
        (self.0 / 1000) as i64
    }
}

/// Milliseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnixTime(pub i64);

impl UnixTime {
    pub(crate) fn seconds(self) -> i64 {
        self.0.div_euclid(1000)
    }
}

/// Ties a process's instants to the machine's, so that a restart can measure its downtime.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Boot {
    /// Differs for every boot of every machine. Never 0.
    pub id: u128,
    /// Exactly how many milliseconds after the boot `Instant(0)` was.
    pub process_start_millis: u64,
}

/// Processor time, as `stats` reports it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    /// Spent in the process's own code.
    pub user: Duration,
    /// Spent in the kernel on its behalf.
    pub system: Duration,
}
