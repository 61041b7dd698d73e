//! The life of a segment: opened as a queue's head, filled, sealed, ranked, and freed.

use super::outlook::Outlook;
use super::record::{Origin, SHORTEST_RECORD_BYTES};
use super::{GARBAGE_STEPS, Head, Location, Log, Marks, Queue, Totals};
use crate::time::{Deadline, Instant};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SegmentId(pub(super) u32);

impl SegmentId {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    /// Multiples of the golden ratio: however few are taken in this order, they are spread evenly.
    fn shuffled(self) -> u32 {
        self.0.wrapping_mul(0x9e37_79b9)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Free,
    /// A queue's head, taking new records.
    Open,
    /// In the rankings. It is freed when its last record dies.
    Sealed,
    /// Being walked, so it must stay where it is.
    Held,
}

/// What a lookup or an overwrite needs comes first, and fills one cache line.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct Segment {
    pub origin: Origin,
    /// The newest flush that its items are known to have survived.
    pub generation: u64,
    /// Of the items whose own record is here, with all their pieces.
    pub item_bytes: usize,
    pub items: u32,
    pub used_bytes: u32,
    /// Of the records not marked dead.
    pub live_bytes: u32,
    pub queue: Queue,
    pub state: State,
    /// All its items have expired and left the totals, though the index still lists them.
    pub written_off: bool,
    /// How many bytes clients had written when its youngest item was.
    pub age: u64,
    /// No item expires before this.
    pub first_expiry: Deadline,
    /// Before this, too little expires to be worth reclaiming for room.
    pub bulk_expiry: Deadline,
    /// No item expires after this.
    pub last_expiry: Deadline,
}

impl Log {
    #[inline]
    pub fn id_at(&self, location: Location) -> SegmentId {
        SegmentId((location.0 >> self.segment_shift) as u32)
    }

    #[inline]
    pub fn start_of(&self, id: SegmentId) -> Location {
        Location(id.index() << self.segment_shift)
    }

    #[inline]
    pub fn segment(&self, id: SegmentId) -> &Segment {
        &self.segments[id.index()]
    }

    /// The first unused byte of the queue's head, which has at least `room` such bytes.
    #[inline]
    pub(super) fn reserve(&mut self, queue: Queue, room: usize) -> Location {
        if let Some(head) = &self.heads[queue as usize] {
            let used = self.segment(head.id).used_bytes as usize;
            if used + room <= self.segment_bytes() {
                return self.start_of(head.id).plus(used);
            }
        }
        self.open(queue)
    }

    /// Always succeeds. It is the caller's job to get back under the memory limit.
    #[cold]
    fn open(&mut self, queue: Queue) -> Location {
        self.seal(queue);
        // Only fresh writes need tokens above all before. The other queues imply tokens from the
        // recent past, so that a later write to the same key is sure to get a higher one.
        let first_token = match queue {
            Queue::Fresh => self.last_token + 1,
            _ => self.last_token - self.tokens_in_segment(),
        };
        let segment = Segment {
            origin: Origin::new(self.now, first_token),
            generation: self.generation,
            age: 0,
            item_bytes: 0,
            items: 0,
            used_bytes: 0,
            live_bytes: 0,
            queue,
            state: State::Open,
            written_off: false,
            first_expiry: Deadline::NEVER,
            bulk_expiry: Deadline::NEVER,
            last_expiry: Deadline::PAST,
        };
        // The lowest id, so that the end of the arena stays free to give back.
        let id = self.free.pop_first().unwrap_or(SegmentId(self.segments.len() as u32));
        match self.segments.get_mut(id.index()) {
            Some(slot) => *slot = segment,
            None => self.segments.push(segment),
        }
        self.arena.grow_to(self.segments.len() << self.segment_shift);
        self.heads[queue as usize] = Some(Head { id, outlook: Outlook::default() });
        self.has_grown = true;
        self.start_of(id)
    }

    pub(super) fn tokens_in_segment(&self) -> u64 {
        (self.segment_bytes() / SHORTEST_RECORD_BYTES) as u64
    }

    fn seal(&mut self, queue: Queue) {
        if let Some(Head { id, outlook }) = self.heads[queue as usize].take() {
            self.segments[id.index()].bulk_expiry = self.bulk_expiry(&outlook);
            self.release(id);
        }
    }

    pub fn seal_all(&mut self) {
        Queue::ALL.into_iter().for_each(|queue| self.seal(queue));
    }

    fn bulk_expiry(&self, outlook: &Outlook) -> Deadline {
        outlook.when_over(self.segment_bytes() / usize::from(GARBAGE_STEPS))
    }

    /// Takes a segment out of use until [`release`](Self::release), so that it can be walked.
    pub fn hold(&mut self, id: SegmentId) {
        let Segment { state, queue, .. } = *self.segment(id);
        if state == State::Open {
            let head = self.heads[queue as usize].take().expect("an open segment is a head");
            self.segments[id.index()].bulk_expiry = self.bulk_expiry(&head.outlook);
        }
        self.segments[id.index()].state = State::Held;
    }

    /// Ranks a segment by what is in it now, or frees it if that is nothing.
    pub fn release(&mut self, id: SegmentId) {
        let segment = &mut self.segments[id.index()];
        segment.state = if segment.live_bytes == 0 { State::Free } else { State::Sealed };
        let segment = &self.segments[id.index()];
        let sealed = segment.state == State::Sealed;
        let expiring =
            |deadline: Deadline| deadline.instant().filter(|_| sealed && !segment.written_off);
        let queued = |here: bool| (sealed && here).then_some(segment.age);
        self.by_garbage.set(id, sealed.then(|| self.garbage_steps(segment)));
        self.by_generation.set(id, sealed.then_some((segment.generation, id.shuffled())));
        self.by_first_expiry.set(id, expiring(segment.first_expiry));
        self.by_bulk_expiry.set(id, expiring(segment.bulk_expiry));
        self.probation.set(id, queued(segment.queue.is_probation()));
        self.main.set(id, queued(segment.queue == Queue::Main));
        if !sealed {
            self.free.insert(id);
            self.segments_freed += 1;
        }
    }

    /// Releases a held segment whose survivors were all just looked at.
    pub fn release_swept(&mut self, id: SegmentId, outlook: &Outlook, last_expiry: Deadline) {
        let bulk_expiry = self.bulk_expiry(outlook);
        let segment = &mut self.segments[id.index()];
        segment.generation = self.generation;
        segment.first_expiry = outlook.when_over(0);
        segment.bulk_expiry = bulk_expiry;
        segment.last_expiry = last_expiry;
        self.release(id);
    }

    /// Sends a held segment to the back of the main queue as it is, at one heat from each item.
    pub fn promote(&mut self, id: SegmentId, age: u64) {
        let (start, mut offset) = (self.start_of(id), 0);
        while offset < self.segment(id).used_bytes as usize {
            offset += super::record::cool(self.arena.at_mut(start.plus(offset)));
        }
        let counted = self.uncount(id);
        let main = &mut self.totals[Queue::Main as usize];
        main.items += counted.items;
        main.bytes += counted.bytes;
        let segment = &mut self.segments[id.index()];
        (segment.queue, segment.age) = (Queue::Main, age);
    }

    /// Takes a segment's items out of its queue's totals, and returns what they counted for.
    fn uncount(&mut self, id: SegmentId) -> Totals {
        let segment = &self.segments[id.index()];
        if !self.is_counted(segment) {
            return Totals::default();
        }
        let totals = &mut self.totals[segment.queue as usize];
        totals.items -= segment.items as usize;
        totals.bytes -= segment.item_bytes;
        Totals { items: segment.items as usize, bytes: segment.item_bytes }
    }

    /// Takes a segment's items, which have all expired, out of the totals in one step.
    pub fn write_off(&mut self, id: SegmentId) {
        self.hold(id);
        self.uncount(id);
        self.segments[id.index()].written_off = true;
        self.release(id);
    }

    /// Separates everything written so far from everything to come, and names the boundary.
    /// With `empties`, what is behind it leaves the totals.
    pub fn next_generation(&mut self, empties: bool) -> u64 {
        self.seal_all();
        self.generation += 1;
        if empties {
            self.counted_generation = self.generation;
            self.totals = [Totals::default(); _];
        }
        self.generation
    }

    #[inline]
    pub fn is_counted(&self, segment: &Segment) -> bool {
        !segment.written_off && segment.generation >= self.counted_generation
    }

    #[inline]
    fn garbage_steps(&self, segment: &Segment) -> u8 {
        let live = if segment.written_off { 0 } else { segment.live_bytes as usize };
        (((self.segment_bytes() - live) * usize::from(GARBAGE_STEPS)) >> self.segment_shift) as u8
    }

    /// Marks a record as garbage.
    #[inline(always)]
    pub(super) fn kill(&mut self, location: Location, len: usize) {
        self.add_mark(location, Marks::DEAD);
        let (id, step_shift) = (self.id_at(location), self.segment_shift - GARBAGE_STEPS.ilog2());
        let segment = &mut self.segments[id.index()];
        let before = segment.live_bytes;
        segment.live_bytes -= len as u32;
        // The last byte's death crosses a step too.
        let step = |live_bytes: u32| live_bytes.wrapping_sub(1) >> step_shift;
        if segment.state == State::Sealed && step(before) != step(segment.live_bytes) {
            self.rank_by_garbage(id);
        }
    }

    #[inline(never)]
    fn rank_by_garbage(&mut self, id: SegmentId) {
        match self.segment(id) {
            Segment { live_bytes: 0, .. } => self.release(id),
            segment => self.by_garbage.set(id, Some(self.garbage_steps(segment))),
        }
    }

    /// Widens a segment's range of deadlines to take in one more item's.
    #[inline(always)]
    pub(super) fn note_deadline(&mut self, id: SegmentId, deadline: Deadline, item_len: usize) {
        let segment = &mut self.segments[id.index()];
        segment.last_expiry = segment.last_expiry.max(deadline);
        let is_bulk_sooner = match &mut self.heads[segment.queue as usize] {
            Some(head) if head.id == id => {
                head.outlook.add(deadline, item_len, self.now);
                false
            }
            _ => deadline < segment.bulk_expiry,
        };
        if is_bulk_sooner || deadline < segment.first_expiry {
            self.expect_sooner(id, deadline, is_bulk_sooner);
        }
    }

    #[cold]
    fn expect_sooner(&mut self, id: SegmentId, deadline: Deadline, in_bulk: bool) {
        let segment = &mut self.segments[id.index()];
        segment.first_expiry = segment.first_expiry.min(deadline);
        self.by_first_expiry.set(id, segment.first_expiry.instant());
        if in_bulk {
            segment.bulk_expiry = deadline;
            self.by_bulk_expiry.set(id, deadline.instant());
        }
    }

    /// The segment with the most garbage, and how many [`GARBAGE_STEPS`] that is.
    pub fn most_garbage(&self) -> Option<(u8, SegmentId)> {
        self.by_garbage.most()
    }

    /// The segment that is furthest behind the flushes, and its generation.
    pub fn least_checked(&self) -> Option<(u64, SegmentId)> {
        let ((generation, _), id) = self.by_generation.first()?;
        (generation < self.generation).then_some((generation, id))
    }

    pub fn first_to_expire(&self) -> Option<(Instant, SegmentId)> {
        self.by_first_expiry.first()
    }

    /// A segment that may hold a fair share of expired items.
    pub fn expired_in_bulk(&self) -> Option<SegmentId> {
        self.by_bulk_expiry.first().filter(|&(due, _)| due <= self.now).map(|(_, id)| id)
    }

    /// With its age.
    pub fn oldest_on_probation(&self) -> Option<(u64, SegmentId)> {
        self.oldest_among(self.probation.first(), &[Queue::Carried, Queue::Fresh])
    }

    pub fn oldest_in_main(&self) -> Option<SegmentId> {
        self.oldest_among(self.main.first(), &[Queue::Main]).map(|(_, id)| id)
    }

    /// Open segments count too, since a few short records there can own most of the log.
    fn oldest_among(
        &self,
        sealed: Option<(u64, SegmentId)>,
        queues: &[Queue],
    ) -> Option<(u64, SegmentId)> {
        let heads = queues.iter().filter_map(|&queue| self.heads[queue as usize].as_ref());
        let heads = heads.map(|head| (self.segment(head.id).age, head.id));
        sealed.into_iter().chain(heads).min_by_key(|&(age, _)| age)
    }

    pub fn sticky(&self) -> impl Iterator<Item = SegmentId> + '_ {
        self.all_in_use().filter(|&id| self.segment(id).queue == Queue::Sticky)
    }

    /// The segments that can be evicted, roughly oldest first, with the open ones last.
    pub fn oldest_first(&self) -> impl DoubleEndedIterator<Item = SegmentId> + '_ {
        let heads = self.heads.iter().flatten().map(|head| head.id);
        self.probation.sorted().chain(self.main.sorted()).chain(heads)
    }

    /// The first of each part of [`oldest_first`](Self::oldest_first), without sorting the rest.
    pub fn fronts(&self) -> impl Iterator<Item = SegmentId> + '_ {
        let sealed = self.probation.first().into_iter().chain(self.main.first()).map(|(_, id)| id);
        sealed.chain(self.heads.iter().flatten().map(|head| head.id))
    }

    pub fn all_in_use(&self) -> impl Iterator<Item = SegmentId> + '_ {
        (0..self.segments.len() as u32)
            .map(SegmentId)
            .filter(|&id| self.segment(id).state != State::Free)
    }

    pub fn segments_in_use(&self) -> usize {
        self.segments.len() - self.free.len()
    }

    /// Free ones included, since their pages stay with the process.
    pub fn segments_resident(&self) -> usize {
        self.segments.len()
    }

    /// Gives the arena's last segment back to the system, or names it if it is still in use.
    pub fn try_shrink(&mut self) -> Result<(), SegmentId> {
        let last = SegmentId(self.segments.len() as u32 - 1);
        if !self.free.remove(&last) {
            return Err(last);
        }
        self.segments.pop();
        self.trim();
        Ok(())
    }

    /// Gives back what a huge page holds beyond the last segment.
    pub fn trim(&mut self) {
        self.arena.shrink_to(self.segments.len() << self.segment_shift);
    }
}
