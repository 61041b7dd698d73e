//! The three walks over one segment. All drop what is dead; they differ in what becomes of the rest.
//!
//! Each reads the segment first and acts afterwards, so that the cache misses in the index overlap.

use super::log::{Attributes, Header, Item, Kind, Location, Outlook, Placement, Queue, SegmentId};
use super::warm::{GROUP, INDEX_LEAD, ahead};
use super::{Cause, Store, cost};
use crate::time::Deadline;

impl Store {
    /// Leaves live items where they are, and learns when they expire.
    pub(super) fn sweep(&mut self, id: SegmentId) {
        let (mut outlook, mut last_expiry) = (Outlook::default(), Deadline::PAST);
        let is_dead = |store: &Self, location, header: Header| {
            if header.kind() == Kind::Piece {
                return false;
            }
            let deadline = store.log.deadline(location, header);
            let is_dead = store.death(location, header, deadline).is_some();
            if !is_dead {
                outlook.add(deadline, header.item_len(), store.log.now);
                last_expiry = last_expiry.max(deadline);
            }
            is_dead
        };
        self.walk(id, self.placement_after_move(id), is_dead, |_, _, _| {});
        self.log.release_swept(id, &outlook, last_expiry);
        self.retire_flushes();
    }

    /// Frees the segment, moving every live item.
    pub(super) fn clean(&mut self, id: SegmentId) {
        let to = self.placement_after_move(id);
        self.walk(
            id,
            to,
            |_, _, _| true,
            |store, hash, item| {
                store.move_item(hash, item, item.attributes, to);
            },
        );
        self.log.release(id);
        self.retire_flushes();
    }

    /// Evicts a segment's items that have no heat, or without `mercy` all of them. The rest, and
    /// pieces, go to the back of the main queue.
    pub(super) fn evict(&mut self, id: SegmentId, mercy: bool) {
        let from = self.log.segment(id).queue;
        let cause =
            if from.is_probation() { Cause::EvictedOnProbation } else { Cause::EvictedFromMain };
        let is_victim =
            |header: Header| header.kind() != Kind::Piece && (!mercy || header.heat() == 0);
        let in_place = self.stays_nearly_full(id, is_victim);
        let (to, mut evicted) = (self.placement_now(Queue::Main), 0);
        self.walk(
            id,
            to,
            |_, _, header| !in_place || is_victim(header),
            |store, hash, item| {
                if is_victim(item.header) {
                    store.depart(hash, item, cause, store.log.now);
                    evicted += 1;
                } else {
                    let marks = item.attributes.marks.cooled();
                    store.move_item(hash, item, Attributes { marks, ..item.attributes }, to);
                }
            },
        );
        if in_place {
            self.work += self.log.segment(id).items as usize * cost::RECORD_READ;
            self.log.promote(id, to.age);
        }
        self.log.release(id);
        self.retire_flushes();
        self.policy.count_eviction(from, evicted);
    }

    /// Whether moving a segment's survivors would free too little to be worth it.
    fn stays_nearly_full(&mut self, id: SegmentId, is_victim: impl Fn(Header) -> bool) -> bool {
        let nearly_full = self.log.segment_bytes() / 16 * 15;
        let spare = (self.log.segment(id).live_bytes as usize).checked_sub(nearly_full);
        spare.is_some_and(|spare| {
            let records = self.log.live_records(id).map(|(_, header)| header);
            records
                .inspect(|_| self.work += cost::RECORD_READ)
                .filter(|&header| is_victim(header))
                .try_fold(spare, |spare, header| spare.checked_sub(header.item_len()))
                .is_some()
        })
    }

    /// Holds a segment and acts on the records that `select` picks: pieces move to `pieces_to`,
    /// dead items depart, and live ones go to `settle`. The caller releases the segment.
    #[inline]
    fn walk(
        &mut self,
        id: SegmentId,
        pieces_to: Placement,
        mut select: impl FnMut(&Self, Location, Header) -> bool,
        mut settle: impl FnMut(&mut Self, u64, &Item),
    ) {
        self.log.hold(id);
        let mut walked = std::mem::take(&mut self.walked);
        walked.clear();
        for (location, header) in self.log.live_records(id) {
            if select(self, location, header) {
                walked.push((location, self.hashing.hash(self.log.key(location, header))));
            }
        }
        let segment = self.log.segment(id);
        let per_item = cost::RECORD_READ
            + if segment.generation < self.log.generation() { cost::KEY_HASHED } else { 0 };
        self.work +=
            cost::SEGMENT + segment.items as usize * per_item + walked.len() * cost::KEY_HASHED;

        for (at, &(location, hash)) in walked.iter().enumerate() {
            if at % GROUP == 0 {
                for &(_, hash) in &walked[ahead(at, INDEX_LEAD, walked.len())] {
                    self.index.prefetch(hash);
                    self.departures.prefetch(hash);
                }
            }
            let header = self.log.header(location);
            if header.kind() != Kind::Piece {
                let item = self.log.item(location, header);
                match self.death(location, header, item.attributes.deadline) {
                    Some((cause, when)) => self.depart(hash, &item, cause, when),
                    None => settle(self, hash, &item),
                }
            } else if !header.is_dead() {
                self.log.move_piece(location, pieces_to);
                self.work += header.value_len() / cost::BYTES_COPIED_PER_UNIT;
            }
        }
        self.walked = walked;
    }

    /// Where a segment's items go if they move without being judged. On probation they keep
    /// their age, so that they push no newer item out early.
    pub(super) fn placement_after_move(&self, id: SegmentId) -> Placement {
        match self.log.segment(id) {
            segment if segment.queue.is_probation() => {
                Placement { queue: Queue::Carried, age: segment.age }
            }
            segment => self.placement_now(segment.queue),
        }
    }

    #[inline(always)]
    pub(super) fn move_item(
        &mut self,
        hash: u64,
        item: &Item,
        attributes: Attributes,
        to: Placement,
    ) -> Item {
        let moved = self.log.rewrite(item, attributes, to);
        self.index.relocate(hash, item.location, moved.location);
        self.work +=
            cost::ITEM_MOVED_OR_DROPPED + moved.header.record_len() / cost::BYTES_COPIED_PER_UNIT;
        moved
    }
}
