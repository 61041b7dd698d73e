//! Staying inside the memory limit.
//!
//! Room is made one step, a segment or less, for each operation, starting a few segments before
//! the limit. Only a write that would cross the limit itself waits for more.

use super::log::{GARBAGE_STEPS, Log, SegmentId};
use super::{Store, cost, index};

/// Between where making room starts and the limit.
const SLACK_SEGMENTS: usize = 5;
/// What one small write and one step can open before the next check: a head each, and one more
/// for records that widen as they move.
const SAFETY_SEGMENTS: usize = 3;
/// The work for which a write at the limit waits while eviction spares what is in use.
const MERCY_WORK: usize = 500_000;
/// The segments that it sweeps before it evicts. They are a fair sample, so if a sixth of the cache
/// is dead, all come up empty about once in 100,000 times.
const MOST_SWEEPS: usize = 64;
/// And as many more for each segment that its value fills.
const SWEEPS_PER_SEGMENT: usize = 8;

/// Cleaning a segment with this much garbage is cheaper than touching new memory.
const NEARLY_EMPTY: u8 = GARBAGE_STEPS * 7 / 8;
/// With this much, it is better than evicting: under two bytes move for each one freed.
const WORTH_CLEANING: u8 = GARBAGE_STEPS / 32 * 11;
/// With this much, it is better than sweeping on while a write waits.
const WORTH_CLEANING_IN_HASTE: u8 = GARBAGE_STEPS / SWEEPS_PER_SEGMENT as u8;
/// With less, it may gain nothing, since that much can be lost at a segment's end.
const BARELY_WORTH_CLEANING: u8 = GARBAGE_STEPS / 16;

/// Below this share of the limit, items are not evicted while any other way remains. It is the
/// promised 80%, and what may have expired unnoticed.
pub const EVICTION_FLOOR_PERCENT: usize = 84;

/// How much more one operation puts up with to spare live items.
pub(super) struct Patience {
    sweeps_left: usize,
    has_swept: bool,
    /// From this count of work on, eviction takes items that are in use too.
    mercy_ends: usize,
}

impl Patience {
    pub fn for_one_step() -> Self {
        Self { sweeps_left: 1, has_swept: false, mercy_ends: usize::MAX }
    }
}

impl Store {
    /// The memory that counts against the limit, if the log had this many segments.
    pub(super) fn bytes_with(&self, segments: usize) -> usize {
        segments * (self.log.segment_bytes() + Log::BOOKKEEPING_BYTES)
            + self.index.resident_bytes()
            + self.departures.bytes()
    }

    pub(super) fn is_short(&self) -> bool {
        self.is_short_of(0)
    }

    /// Whether `bytes` more would reach into the slack.
    pub(super) fn is_short_of(&self, bytes: usize) -> bool {
        let segments = self.log.segments_in_use() + self.segments_for(bytes) + SLACK_SEGMENTS;
        self.bytes_with(segments) > self.limits.memory_bytes
    }

    /// The whole segments that a value fills, with the headers of its pieces.
    fn segments_for(&self, bytes: usize) -> usize {
        (bytes + bytes / 128) / self.log.segment_bytes()
    }

    /// Whether resizing the index would give memory back.
    pub(super) fn index_has_room_to_give(&self) -> bool {
        self.index.is_sparser_than(70)
    }

    /// Whether the arena holds pages that now belong to the index, or to nobody.
    pub(super) fn is_overgrown(&self) -> bool {
        let resident = self.log.segments_resident();
        self.bytes_with(resident) > self.limits.memory_bytes
            && resident >= self.log.segments_in_use() + SAFETY_SEGMENTS
    }

    /// Whether the next [`find`](Self::find), and marking what it finds, will leave every value
    /// that lies in pieces where it is.
    #[inline]
    pub fn finds_in_place(&self) -> bool {
        !self.log.has_grown
    }

    /// Called before every operation, with the bytes that it may add.
    #[inline]
    pub(super) fn make_room(&mut self, bytes: usize) {
        if self.log.has_grown || bytes > self.log.segment_bytes() / 2 {
            self.make_room_slowly(bytes);
        }
    }

    #[inline(never)]
    fn make_room_slowly(&mut self, bytes: usize) {
        // All of the record by the time that the log takes a twelfth of the memory.
        self.departures.touch_up_to(self.log.segments_resident() * self.log.segment_bytes() / 8);
        let mut stuck = false;
        if self.is_short() {
            stuck = !self.room_step(&mut Patience::for_one_step());
        } else if self.log.segments_resident() == self.log.segments_in_use()
            && let Some((NEARLY_EMPTY.., id)) = self.log.most_garbage()
        {
            self.clean(id);
        }
        let segments = SAFETY_SEGMENTS + self.segments_for(bytes);
        let mut patience = Patience {
            sweeps_left: MOST_SWEEPS + SWEEPS_PER_SEGMENT * self.segments_for(bytes),
            has_swept: false,
            mercy_ends: self.work + MERCY_WORK + bytes,
        };
        while !stuck && self.bytes_with(self.log.segments_in_use() + segments) > self.ceiling_bytes
        {
            stuck = !self.room_step(&mut patience);
        }
        if self.is_overgrown() {
            self.shrink_step();
        }
        self.log.has_grown = !stuck && self.is_short();
    }

    /// Takes the most harmless step towards a free segment. False if none is left.
    pub(super) fn room_step(&mut self, patience: &mut Patience) -> bool {
        self.log.trim();
        match (self.log.most_garbage(), self.suspect()) {
            (Some((WORTH_CLEANING.., id)), _) => self.clean(id),
            (Some((WORTH_CLEANING_IN_HASTE.., id)), Some(_)) if patience.has_swept => {
                self.clean(id)
            }
            (_, Some(id)) if patience.sweeps_left > 0 => {
                let before = self.work;
                self.sweep(id);
                patience.mercy_ends = patience.mercy_ends.saturating_add(self.work - before);
                (patience.sweeps_left, patience.has_swept) = (patience.sweeps_left - 1, true);
            }
            _ if self.step_among_the_living(self.work < patience.mercy_ends) => {}
            _ => return false,
        }
        let needed = self.bytes_with(self.log.segments_in_use() + 2 * SLACK_SEGMENTS);
        self.ceiling_bytes = self.ceiling_bytes.min(needed).max(self.limits.memory_bytes);
        true
    }

    /// The steps that are left when there is little garbage, and nothing dead to be found.
    fn step_among_the_living(&mut self, mercy: bool) -> bool {
        let totals = self.log.totals();
        let live_bytes = totals.bytes + totals.items * index::BYTES_PER_ITEM;
        let spare_the_living =
            !self.may_evict || live_bytes * 100 < self.limits.memory_bytes * EVICTION_FLOOR_PERCENT;
        let should_shrink_index = !self.index.is_resizing() && self.index_has_room_to_give();
        match (self.log.most_garbage(), self.policy.victim(&self.log).filter(|_| self.may_evict)) {
            _ if should_shrink_index || (spare_the_living && self.index.is_shrinking()) => {
                self.resize_index_step()
            }
            (Some((BARELY_WORTH_CLEANING.., id)), victim)
                if spare_the_living || victim.is_none() =>
            {
                self.clean(id)
            }
            (_, Some(id)) => self.evict(id, mercy),
            (_, None) => return false,
        }
        true
    }

    /// A segment that may hide much that is dead.
    pub(super) fn suspect(&self) -> Option<SegmentId> {
        self.log.expired_in_bulk().or(self.log.least_checked().map(|(_, id)| id))
    }

    /// Gives the arena's last segment back to the system, emptying it first if need be.
    pub(super) fn shrink_step(&mut self) {
        if let Err(last) = self.log.try_shrink() {
            self.clean(last);
            // Its items went to lower segments, so this cannot fail.
            let _ = self.log.try_shrink();
        }
        self.work += cost::SEGMENT + self.log.segment_bytes() / cost::BYTES_COPIED_PER_UNIT;
    }

    pub(super) fn resize_index_step(&mut self) {
        // Doubling would leave a full cache's index half empty, so growth stops at the number of
        // items of today's size that the memory can hold.
        let totals = self.log.totals();
        let item_bytes = totals.bytes.div_ceil(totals.items.max(1)) + index::BYTES_PER_ITEM;
        let affordable = self.limits.memory_bytes / 100 * 98 / item_bytes;
        let growing = self.index.is_crowded();
        let planned = |len: usize| if growing { affordable.clamp(len, 2 * len) } else { len };
        let before = self.index.resident_bytes();
        let moved = self.index.resize_step(planned, &(&self.log, &self.hashing));
        self.work += cost::SEGMENT + moved * cost::KEY_FETCHED;
        self.log.has_grown |= self.index.resident_bytes() / self.log.segment_bytes()
            > before / self.log.segment_bytes();
    }
}
