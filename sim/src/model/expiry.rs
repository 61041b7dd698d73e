//! What an exptime means. All of it is in 128 bits, where nothing can overflow.

use std::fmt;

use lapsed::{Config, LongTtl};

use crate::request::{Dialect, Exptime};

pub(crate) const SECOND: i64 = 1000;
pub(crate) const DAY: i64 = 24 * 60 * 60 * SECOND;
pub(crate) const YEAR: i64 = 365 * DAY;

/// One reading of both clocks, in milliseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub uptime: i64,
    pub wall: i64,
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [uptime, wall] = [self.uptime, self.wall].map(|millis| millis as f64 / 1000.0);
        write!(f, "{uptime:.3} s (Unix {wall:.3})")
    }
}

/// When an item ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Deadline {
    /// At this uptime.
    At(i128),
    Never,
    Sticky,
}

impl Deadline {
    /// The uptime, if it is no later than `limit`.
    pub fn reached_by(self, limit: i64) -> Option<i64> {
        match self {
            Self::At(uptime) if uptime <= limit.into() => Some(uptime as i64),
            _ => None,
        }
    }
}

/// One row of the table of exptimes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Never,
    Sticky,
    /// This many milliseconds from now.
    After(i128),
    /// A long-past date, which `--long-ttl duration` makes this many milliseconds from now.
    LongDuration(i128),
    Negative,
    WrappedNegative,
    PastDate,
    Rejected,
}

impl Meaning {
    pub fn of(exptime: Exptime, dialect: Dialect, now: Moment, config: &Config) -> Self {
        let millis = (exptime.micros / 1000).max(1);
        let ahead = millis - i128::from(now.wall);
        let is_wrapped = (4_292_375_296..=4_294_967_295).contains(&exptime.whole_seconds());
        if exptime.micros == 0 {
            Self::Never
        } else if exptime == Exptime::seconds(-1) && config.limits.sticky_bytes > 0 {
            Self::Sticky
        } else if exptime.micros < 0 {
            Self::Negative
        } else if millis <= (30 * DAY).into() {
            Self::After(millis)
        } else if is_wrapped && dialect != Dialect::Binary {
            Self::WrappedNegative
        } else if ahead > 0 {
            Self::After(ahead)
        } else if -ahead <= YEAR.into() {
            Self::PastDate
        } else {
            match config.long_ttl {
                LongTtl::Date => Self::PastDate,
                LongTtl::Duration => Self::LongDuration(millis),
                LongTtl::Reject => Self::Rejected,
            }
        }
    }

    pub fn deadline(self, now: Moment) -> Deadline {
        let now = i128::from(now.uptime);
        match self {
            Self::Never => Deadline::Never,
            Self::Sticky => Deadline::Sticky,
            Self::After(millis) | Self::LongDuration(millis) => Deadline::At(now + millis),
            _ => Deadline::At(now),
        }
    }
}
