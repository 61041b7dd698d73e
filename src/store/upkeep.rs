//! Work that no request asked for: reclaiming what expired or was flushed, and giving memory back.

use super::log::{GARBAGE_STEPS, SegmentId};
use super::room::Patience;
use super::{Store, cost};
use crate::time::Instant;

/// Under 5% of a millisecond, even in a large cache, where a unit of work takes over a nanosecond.
const WORK_PER_MILLI: i64 = 30_000;
/// One slice, which is the most that upkeep adds to a request's wait. Sleeping until a whole one is
/// earned keeps wake-ups few.
const SLICE_WORK: i64 = 90_000;
/// How long an expired item waits to be reclaimed, for each GiB in use and at least. Waiting lets
/// one walk take many items, and often a whole segment with no walk at all.
const RECLAIM_DELAY_MILLIS: u64 = 1000;
const LEAST_RECLAIM_DELAY_MILLIS: u64 = 400;

/// The work that upkeep has earned by waiting.
#[derive(Default)]
pub struct Allowance {
    work: i64,
    as_of: Instant,
    /// Every other slice puts flushes first, or steady expiry could keep them from ever ending.
    favours_flushes: bool,
}

impl Allowance {
    fn full_at(&self) -> Instant {
        self.as_of.plus_millis(((SLICE_WORK - self.work) as u64).div_ceil(WORK_PER_MILLI as u64))
    }
}

#[derive(Clone, Copy)]
enum Chore {
    Expire(SegmentId),
    Sweep(SegmentId),
    Clean(SegmentId),
    MakeRoom,
    ShrinkArena,
    ResizeIndex,
}

impl Store {
    /// Does at most one slice of upkeep, and returns when it should next be called.
    pub fn upkeep(&mut self) -> Option<Instant> {
        let now = self.log.now;
        if self.allowance.full_at() <= now && self.next_chore().is_some() {
            let mut left = SLICE_WORK;
            while left > 0
                && let Some(chore) = self.next_chore()
            {
                let before = self.work;
                self.do_chore(chore);
                left -= (self.work - before + cost::SEGMENT) as i64;
            }
            self.allowance = Allowance {
                work: left,
                as_of: now,
                favours_flushes: !self.allowance.favours_flushes,
            };
        }
        let chore_due = if self.next_chore().is_some() {
            Some(now)
        } else {
            self.next_expiry().map(|(due, _)| due)
        };
        let chore_due = chore_due.map(|due| due.max(self.allowance.full_at()));
        chore_due.into_iter().chain(self.flushes.next_due()).min()
    }

    fn next_expiry(&self) -> Option<(Instant, SegmentId)> {
        let mebibytes = (self.log.segments_in_use() * self.log.segment_bytes()) as u64 >> 20;
        let delay = (RECLAIM_DELAY_MILLIS * mebibytes / 1024).max(LEAST_RECLAIM_DELAY_MILLIS);
        self.log.first_to_expire().map(|(first, id)| (first.plus_millis(delay), id))
    }

    fn next_chore(&self) -> Option<Chore> {
        let unchecked = self.log.least_checked().map(|(_, id)| id);
        if let Some((_, id)) = self.next_expiry().filter(|&(due, _)| due <= self.log.now)
            && !(self.allowance.favours_flushes && unchecked.is_some())
        {
            Some(Chore::Expire(id))
        } else if self.log.has_grown && self.is_short() {
            Some(Chore::MakeRoom)
        } else if self.is_overgrown() {
            Some(Chore::ShrinkArena)
        } else if let Some(id) = unchecked {
            Some(Chore::Sweep(id))
        } else if let Some((GARBAGE_STEPS, id)) = self.log.most_garbage() {
            Some(Chore::Clean(id))
        } else {
            (self.index.is_resizing() || self.index.is_sparser_than(15))
                .then_some(Chore::ResizeIndex)
        }
    }

    fn do_chore(&mut self, chore: Chore) {
        match chore {
            Chore::Expire(id) if self.log.segment(id).last_expiry.has_passed(self.log.now) => {
                self.log.write_off(id)
            }
            Chore::Expire(id) | Chore::Sweep(id) => self.sweep(id),
            Chore::Clean(id) => self.clean(id),
            Chore::MakeRoom => self.log.has_grown = self.room_step(&mut Patience::for_one_step()),
            Chore::ShrinkArena => self.shrink_step(),
            Chore::ResizeIndex => self.resize_index_step(),
        }
    }
}
