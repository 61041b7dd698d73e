//! The writes that can be refused: sticky ones, and all of them when eviction is off.

use super::log::{Item, Queue};
use super::room::EVICTION_FLOOR_PERCENT;
use super::{NoRoom, Store, Write, index};

/// Sticky items leave this much for garbage and for the largest value.
const STICKY_CEILING_PERCENT: usize = 75;
/// The most that a new item's header can be.
const HEADER_BYTES: usize = 32;
/// Kept back for each item, whose header widens if it moves or restarts with its token seen.
const WIDENING_BYTES: usize = 12;

/// Whether a write takes no more of any ration than the item that it replaces. Such a write always
/// fits, so that a counter still counts in a full cache.
pub(super) fn takes_no_more(value_len: usize, write: &Write, old: &Item) -> bool {
    value_len <= old.header.value_len()
        && write.flags == old.attributes.flags
        && write.token.is_none()
        && (old.attributes.deadline.is_sticky() || !write.deadline.is_sticky())
}

impl Store {
    /// Whether writes to a queue can be refused.
    #[inline]
    pub(super) fn is_rationed(&self, queue: Queue) -> bool {
        !self.may_evict || queue == Queue::Sticky
    }

    /// Whether a key and value of `bytes` may join a queue, in place of `old`.
    #[inline]
    pub(super) fn fits(&self, bytes: usize, queue: Queue, old: Option<&Item>) -> bool {
        !self.is_rationed(queue) || self.fits_ration(bytes, WIDENING_BYTES, queue, old)
    }

    /// Like [`fits`](Self::fits), for an item that was promised room to widen and has used it.
    pub(super) fn fits_widened(&self, bytes: usize, queue: Queue) -> bool {
        self.fits_ration(bytes, 0, queue, None)
    }

    fn fits_ration(&self, bytes: usize, widening: usize, queue: Queue, old: Option<&Item>) -> bool {
        let (memory, bytes) = (self.limits.memory_bytes, bytes + HEADER_BYTES);
        let size = |old: Option<&Item>| old.map_or(0, |old| old.header.item_len());
        let (all, sticky) = (self.log.totals(), self.log.totals_of(Queue::Sticky));
        let sticky_bytes = (sticky.bytes + bytes + sticky.items * widening)
            .saturating_sub(size(old.filter(|old| old.attributes.deadline.is_sticky())));
        let sticky_fits = sticky_bytes <= self.limits.sticky_bytes
            && (sticky_bytes + sticky.items * index::BYTES_PER_ITEM) * 100
                <= memory * STICKY_CEILING_PERCENT;
        let all_bytes = (all.bytes + bytes).saturating_sub(size(old))
            + all.items * (index::BYTES_PER_ITEM + widening);
        (queue != Queue::Sticky || sticky_fits)
            && (self.may_evict || all_bytes * 100 <= memory * EVICTION_FLOOR_PERCENT)
    }

    /// Like [`fits`](Self::fits), but looks for dead items before it refuses.
    pub(super) fn admit(
        &mut self,
        bytes: usize,
        queue: Queue,
        old: Option<&Item>,
    ) -> Result<(), NoRoom> {
        const MOST_SWEEPS: usize = 32;
        let mut sweeps = 0;
        while !self.fits(bytes, queue, old) {
            sweeps += 1;
            let may_sweep = sweeps <= MOST_SWEEPS + bytes / self.log.segment_bytes();
            self.sweep(self.suspect().filter(|_| may_sweep).ok_or(NoRoom)?);
        }
        Ok(())
    }
}
