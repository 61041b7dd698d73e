//! The three walks over one segment. All drop what is dead; they differ in what becomes of the rest.
//!
//! Each reads the segment first and acts afterwards, so that the cache misses in the index overlap.

use super::log::{Attributes, Header, Item, Kind, Location, Outlook, Placement, Queue, SegmentId};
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

    /// Frees the segment, moving only the items that were used enough, and pieces.
    pub(super) fn evict(&mut self, id: SegmentId) {
        let from = self.log.segment(id).queue;
        let cause =
            if from.is_probation() { Cause::EvictedOnProbation } else { Cause::EvictedFromMain };
        let (to, heat_to_survive) =
            (self.placement_now(Queue::Main), self.policy.heat_to_survive());
        let (mut evicted, mut spared) = (0, 0);
        self.walk(
            id,
            to,
            |_, _, _| true,
            |store, hash, item| {
                let marks = item.attributes.marks;
                if marks.heat() >= heat_to_survive {
                    let cooled =
                        Attributes { marks: marks.with_heat(marks.heat() - 1), ..item.attributes };
                    store.move_item(hash, item, cooled, to);
                    spared += 1;
                } else {
                    store.depart(hash, item, cause, store.log.now);
                    evicted += 1;
                }
            },
        );
        self.log.release(id);
        self.policy.count_eviction(from, evicted, spared);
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
        /// How many records ahead the second pass asks for the index's lines.
        const LOOKAHEAD: usize = 12;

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

        let prefetch = |store: &Self, &(_, hash): &(Location, u64)| {
            store.index.prefetch(hash);
            store.departures.prefetch(hash);
        };
        walked.iter().take(LOOKAHEAD).for_each(|record| prefetch(self, record));
        for (at, &(location, hash)) in walked.iter().enumerate() {
            if let Some(record) = walked.get(at + LOOKAHEAD) {
                prefetch(self, record);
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

    #[inline]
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
