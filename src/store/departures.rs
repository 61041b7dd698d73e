//! A bounded memory of why keys left, for `explain` and for eviction's second thoughts.
//!
//! ```text
//! | fingerprint: 20 bits | cause: 4 | round: 6 | second: 34 |
//! ```
//!
//! Eight entries make a bucket, newest first. A stranger matches one about 8 times in a million.

use crate::pages::{HUGE_PAGE_BYTES, Pages, prefetch};
use crate::time::{Instant, Stillbirth, UnixTime};

type Bucket = [u64; 8];

const FINGERPRINT_SHIFT: u32 = 44;
const CAUSE_SHIFT: u32 = 40;
const ROUND_SHIFT: u32 = 34;
const SECOND_MASK: u64 = (1 << ROUND_SHIFT) - 1;
const ROUND_MASK: u64 = (1 << (CAUSE_SHIFT - ROUND_SHIFT)) - 1;
const DATE_MASK: u64 = (1 << CAUSE_SHIFT) - 1;

/// Why a key is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Expired,
    /// Its exptime was a negative that the client had wrapped.
    WrappedNegative,
    /// Its exptime was this past date, in whole seconds.
    DeadOnArrival(UnixTime),
    EvictedOnProbation,
    EvictedFromMain,
    Deleted,
    Flushed,
    Refused,
}

/// The causes that fit in one entry, each under its index plus one.
const PLAIN_CAUSES: [Cause; 7] = [
    Cause::Expired,
    Cause::WrappedNegative,
    Cause::EvictedOnProbation,
    Cause::EvictedFromMain,
    Cause::Deleted,
    Cause::Flushed,
    Cause::Refused,
];
const DEAD_ON_ARRIVAL_CODE: u64 = 8;
/// An entry that holds the date for the one before it.
const DATE_CODE: u64 = 9;

impl From<Stillbirth> for Cause {
    fn from(stillbirth: Stillbirth) -> Self {
        match stillbirth {
            Stillbirth::Negative => Self::Expired,
            Stillbirth::WrappedNegative => Self::WrappedNegative,
            Stillbirth::PastDate(date) => Self::DeadOnArrival(date),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Departure {
    pub cause: Cause,
    pub seconds_ago: u64,
    /// In eviction's rounds, modulo 64.
    pub rounds_ago: u64,
}

pub struct Departures {
    pages: Pages,
    /// While it is empty, lookups spare themselves a cache miss.
    is_empty: bool,
    touched_bytes: usize,
}

#[inline]
fn is_about(entry: u64, hash: u64) -> bool {
    (entry ^ hash << FINGERPRINT_SHIFT) >> FINGERPRINT_SHIFT == 0
}

impl Departures {
    pub fn new(bytes: usize) -> Self {
        let bytes = bytes / size_of::<Bucket>() * size_of::<Bucket>();
        Self { pages: Pages::new(bytes), is_empty: true, touched_bytes: 0 }
    }

    /// Takes one more huge page, if that keeps within `bytes`. Departures fall all over the
    /// record, so the first eviction would otherwise wait for every page of it at once.
    pub fn touch_up_to(&mut self, bytes: usize) {
        let end = (self.touched_bytes + HUGE_PAGE_BYTES).min(self.bytes());
        if self.touched_bytes < end && end <= bytes {
            // A huge page need not begin where the record does.
            self.pages.prefer_huge(end + HUGE_PAGE_BYTES);
            self.pages.touch(self.touched_bytes..end);
            self.touched_bytes = end;
        }
    }

    pub fn bytes(&self) -> usize {
        self.pages.len()
    }

    #[inline]
    fn bucket_index(&self, hash: u64) -> usize {
        ((u128::from(hash) * (self.pages.len() / size_of::<Bucket>()) as u128) >> 64) as usize
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.pages.as_ptr().cast::<Bucket>().wrapping_add(self.bucket_index(hash)));
    }

    #[inline]
    pub fn record(&mut self, hash: u64, cause: Cause, when: Instant, round: u64) {
        let index = self.bucket_index(hash);
        let bucket = &mut bytemuck::cast_slice_mut::<u8, Bucket>(&mut self.pages)[index];
        // A key's older entries go first, or one that leaves often would wipe out its neighbours'.
        // No key is evicted often, so eviction spares itself the search.
        let is_eviction = matches!(cause, Cause::EvictedOnProbation | Cause::EvictedFromMain);
        let mut pushed = 0;
        let mut push = |code: u64, payload: u64| {
            let is_older = |&at: &usize| is_about(bucket[at], hash);
            match if is_eviction { None } else { (pushed..7).find(is_older) } {
                Some(older) => bucket.copy_within(..older, 1),
                None => bucket.copy_within(..7, 1),
            }
            pushed += 1;
            bucket[0] = hash << FINGERPRINT_SHIFT | code << CAUSE_SHIFT | payload;
        };
        let code = match cause {
            Cause::DeadOnArrival(date) => {
                push(DATE_CODE, date.seconds() as u64 & DATE_MASK);
                DEAD_ON_ARRIVAL_CODE
            }
            plain => {
                PLAIN_CAUSES.iter().position(|&known| known == plain).map_or(0, |at| at as u64 + 1)
            }
        };
        push(code, (round & ROUND_MASK) << ROUND_SHIFT | when.seconds() as u64 & SECOND_MASK);
        self.is_empty = false;
    }

    /// The key's latest departure, unless it is forgotten.
    #[inline]
    pub fn recall(&self, hash: u64, now: Instant, round: u64) -> Option<Departure> {
        if self.is_empty {
            return None;
        }
        let bucket = &bytemuck::cast_slice::<u8, Bucket>(&self.pages)[self.bucket_index(hash)];
        let at = bucket.iter().position(|&entry| is_about(entry, hash))?;
        let entry = bucket[at];
        let cause = match entry >> CAUSE_SHIFT & 0xf {
            DEAD_ON_ARRIVAL_CODE => {
                Cause::DeadOnArrival(UnixTime((bucket.get(at + 1)? & DATE_MASK) as i64 * 1000))
            }
            code => *PLAIN_CAUSES.get((code as usize).checked_sub(1)?)?,
        };
        Some(Departure {
            cause,
            seconds_ago: (now.seconds() as u64).wrapping_sub(entry) & SECOND_MASK,
            rounds_ago: round.wrapping_sub(entry >> ROUND_SHIFT) & ROUND_MASK,
        })
    }
}
