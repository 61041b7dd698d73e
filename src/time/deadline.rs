use super::Instant;

/// When an item stops being served. Later deadlines compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Deadline(u64);

/// What a deadline means at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeLeft {
    /// Rounded up, so 0 means that the deadline has passed.
    Seconds(u64),
    Never,
    Sticky,
}

impl Deadline {
    /// Has passed at every instant.
    pub const PAST: Self = Self(0);
    /// Never expires, but may be evicted.
    pub const NEVER: Self = Self(u64::MAX - 1);
    /// Never expires and is never evicted.
    pub const STICKY: Self = Self(u64::MAX);
    /// 292 million years. Further dates saturate here, so none turns into "never".
    const FURTHEST: u64 = i64::MAX as u64;

    pub fn at(instant: Instant) -> Self {
        Self(instant.0.min(Self::FURTHEST))
    }

    /// The instant, unless there is none.
    pub fn instant(self) -> Option<Instant> {
        (self.0 <= Self::FURTHEST).then_some(Instant(self.0))
    }

    pub fn has_passed(self, now: Instant) -> bool {
        self.0 <= now.0
    }

    pub fn is_sticky(self) -> bool {
        self == Self::STICKY
    }

    pub fn time_left(self, now: Instant) -> TimeLeft {
        match self.instant() {
            Some(instant) => TimeLeft::Seconds(instant.millis_since(now).div_ceil(1000)),
            None if self.is_sticky() => TimeLeft::Sticky,
            None => TimeLeft::Never,
        }
    }
}
