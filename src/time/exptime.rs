use std::fmt;
use std::ops::RangeInclusive;

use super::{Deadline, Now, UnixTime};

const DAY_MILLIS: i64 = 24 * 60 * 60 * 1000;
/// The protocol reads anything longer as a date.
const LONGEST_DURATION_MILLIS: i64 = 30 * DAY_MILLIS;
/// A date older than this is unlikely to have been meant as one.
const YEAR_MILLIS: i64 = 365 * DAY_MILLIS;
/// Negatives of up to 30 days, as clients print them through an unsigned 32-bit number.
const WRAPPED_NEGATIVE_SECONDS: RangeInclusive<i64> = 4_292_375_296..=4_294_967_295;

/// An exptime as a client sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exptime {
    millis: i64,
    wrapped: bool,
}

/// What an exptime above 30 days means when, as a date, it is more than a year past.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LongTtl {
    /// A date, as the protocol says: the item is dead on arrival.
    #[default]
    Date,
    /// Seconds from now.
    Duration,
    /// An error.
    Reject,
}

impl LongTtl {
    /// As the flag and `stats settings` spell them, in the order of their declaration.
    pub(crate) const NAMED: [(&str, Self); 3] =
        [("date", Self::Date), ("duration", Self::Duration), ("reject", Self::Reject)];
}

/// What an exptime means at one moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lifetime {
    Until(Deadline),
    Over(Stillbirth),
    Rejected,
}

/// Why an exptime gives an item no life at all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stillbirth {
    Negative,
    WrappedNegative,
    PastDate(UnixTime),
}

impl Exptime {
    /// 0: never expires.
    pub const NEVER: Self = Self::binary(0);
    /// libmemcached asks whether a key exists by adding an empty value with this exptime.
    pub(crate) const EXISTENCE_PROBE: Self = Self::binary(2_678_400);

    /// The binary protocol's form. It is unsigned, so its largest values are real dates.
    pub(crate) const fn binary(seconds: u32) -> Self {
        Self { millis: seconds as i64 * 1000, wrapped: false }
    }

    /// The text form of whole seconds.
    #[inline(always)]
    pub(crate) fn seconds(seconds: i64) -> Self {
        Self {
            millis: seconds.saturating_mul(1000),
            wrapped: WRAPPED_NEGATIVE_SECONDS.contains(&seconds),
        }
    }

    /// The text form: a signed 64-bit decimal, with or without a fraction.
    #[inline]
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let (negative, unsigned) = match text {
            [b'-', rest @ ..] => (true, rest),
            [b'+', rest @ ..] => (false, rest),
            _ => (false, text),
        };
        let (magnitude, rest) = crate::decimal::split(unsigned)?;
        let whole = Self::seconds(match negative {
            true => 0i64.checked_sub_unsigned(magnitude)?,
            false => i64::try_from(magnitude).ok()?,
        });
        if rest.is_empty() {
            return Some(whole);
        }
        let (fraction_millis, has_more) = parse_fraction(rest.strip_prefix(b".")?)?;
        // Digits past the millisecond never lengthen a life, nor make a 0 or a -1 of what was not.
        let millis = match negative {
            true if has_more => -1,
            true => whole.millis.saturating_sub(fraction_millis),
            false => whole.millis.saturating_add(fraction_millis).max(i64::from(has_more)),
        };
        Some(Self { millis, ..whole })
    }

    /// Reads the exptime. Every command of every protocol comes through here.
    #[inline]
    pub(crate) fn lifetime(self, now: Now, long_ttl: LongTtl, sticky_allowed: bool) -> Lifetime {
        let after = |millis: i64| {
            Lifetime::Until(Deadline::at(now.instant.plus_millis(millis.unsigned_abs())))
        };
        match self.millis {
            0 => Lifetime::Until(Deadline::NEVER),
            1..=LONGEST_DURATION_MILLIS => after(self.millis),
            -1000 if sticky_allowed => Lifetime::Until(Deadline::STICKY),
            ..0 => Lifetime::Over(Stillbirth::Negative),
            _ if self.wrapped => Lifetime::Over(Stillbirth::WrappedNegative),
            date => match (date.saturating_sub(now.unix.0), long_ttl) {
                (ahead @ 1.., _) => after(ahead),
                (_, LongTtl::Duration) if UnixTime(date).is_long_past(now) => after(date),
                (_, LongTtl::Reject) if UnixTime(date).is_long_past(now) => Lifetime::Rejected,
                _ => Lifetime::Over(Stillbirth::PastDate(UnixTime(date))),
            },
        }
    }
}

/// The milliseconds in the digits after a point, and whether any digit past them is not 0.
fn parse_fraction(digits: &[u8]) -> Option<(i64, bool)> {
    if digits.is_empty() || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let digit = |place: usize| digits.get(place).map_or(0, |digit| i64::from(digit - b'0'));
    let has_more = digits.iter().skip(3).any(|&digit| digit != b'0');
    Some((digit(0) * 100 + digit(1) * 10 + digit(2), has_more))
}

impl UnixTime {
    /// Whether [`LongTtl`] decides what this date means.
    pub(crate) fn is_long_past(self, now: Now) -> bool {
        self.0.saturating_sub(now.unix.0) < -YEAR_MILLIS
    }
}

/// Shows a past date's whole seconds in ISO 8601.
impl fmt::Display for UnixTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match jiff::Timestamp::from_second(self.seconds()) {
            Ok(date) => date.fmt(f),
            Err(_) => write!(f, "{} s after 1970", self.seconds()),
        }
    }
}
