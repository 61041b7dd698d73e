//! Items packed end to end in equal segments, so that freed memory serves any size.
//!
//! The log knows where items are and how much of each segment is garbage. It knows nothing of the
//! index, and never decides what to drop.

mod arena;
mod chain;
mod garbage;
mod outlook;
mod ranking;
mod record;
mod segments;

use std::collections::BTreeSet;

use arena::Arena;
pub use arena::Location;
pub use chain::{Chunks, ValueRef};
pub use garbage::GARBAGE_STEPS;
use garbage::GarbageRanking;
pub use outlook::Outlook;
use ranking::Ranking;
pub use record::{Attributes, Header, Kind, Link, Marks};
use record::{HEADER_ROOM, Origin};
pub use segments::{Segment, SegmentId, State};

use crate::pages::prefetch;
use crate::time::{Deadline, Instant};

/// Each queue fills a segment of its own, so that like ages with like.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// New writes, on probation.
    Fresh,
    /// Items that were moved while still on probation.
    Carried,
    /// Items that were used while on probation.
    Main,
    /// Items that are never evicted.
    Sticky,
}

impl Queue {
    pub const ALL: [Self; 4] = [Self::Fresh, Self::Carried, Self::Main, Self::Sticky];

    pub fn is_probation(self) -> bool {
        matches!(self, Self::Fresh | Self::Carried)
    }
}

/// Where a record goes, and how old it counts as there.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    pub queue: Queue,
    pub age: u64,
}

/// How a record gets its token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Token {
    /// Higher than any so far.
    New,
    /// The one in its attributes or, if no client has seen that, any that is no lower.
    Kept,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub items: usize,
    pub bytes: usize,
}

/// An item's record, decoded.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub location: Location,
    pub header: Header,
    pub attributes: Attributes,
}

/// Where a record was a moment ago.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    location: Location,
    segments_freed: u64,
}

impl Sighting {
    pub const NONE: Self = Self { location: Location(0), segments_freed: u64::MAX };
}

struct Head {
    id: SegmentId,
    outlook: Outlook,
}

pub struct Log {
    arena: Arena,
    segment_shift: u32,
    segments: Vec<Segment>,
    free: BTreeSet<SegmentId>,
    heads: [Option<Head>; Queue::ALL.len()],
    totals: [Totals; Queue::ALL.len()],

    probation: Ranking<u64>,
    main: Ranking<u64>,
    by_garbage: GarbageRanking,
    /// Shuffled within a generation, so that the first few are a fair sample of it.
    by_generation: Ranking<(u64, u32)>,
    by_first_expiry: Ranking<Instant>,
    by_bulk_expiry: Ranking<Instant>,

    /// How many flushes have fallen due.
    generation: u64,
    /// Segments of earlier generations were flushed whole, and are in no total.
    counted_generation: u64,
    last_token: u64,
    /// While this stays the same, a place where a record began still holds that record.
    segments_freed: u64,
    scratch: Vec<u8>,

    pub now: Instant,
    /// Set whenever a segment is opened, for the owner to clear.
    pub has_grown: bool,
}

impl Log {
    /// What the tables above cost for each segment.
    pub const BOOKKEEPING_BYTES: usize = 352;

    pub fn new(memory_bytes: usize, token_base: u64) -> Self {
        let mut log = Self {
            arena: Arena::default(),
            // Enough segments that the open ones hardly count, each short enough to clean in
            // under a tenth of a millisecond.
            segment_shift: (memory_bytes / 256).ilog2().clamp(13, 16),
            segments: Vec::new(),
            free: BTreeSet::new(),
            heads: Default::default(),
            totals: Default::default(),
            probation: Ranking::default(),
            main: Ranking::default(),
            by_garbage: GarbageRanking::default(),
            by_generation: Ranking::default(),
            by_first_expiry: Ranking::default(),
            by_bulk_expiry: Ranking::default(),
            generation: 0,
            counted_generation: 0,
            last_token: 0,
            segments_freed: 0,
            scratch: Vec::new(),
            now: Instant::default(),
            has_grown: false,
        };
        log.issue_tokens_above(token_base);
        log
    }

    /// Only while no segment is open.
    pub fn issue_tokens_above(&mut self, token: u64) {
        self.last_token = self.last_token.max(token + 1 + self.tokens_in_segment());
    }

    pub fn spend_token(&mut self) -> u64 {
        self.last_token += 1;
        self.last_token
    }

    pub fn last_token(&self) -> u64 {
        self.last_token
    }

    #[inline]
    pub fn generation(&self) -> u64 {
        self.generation
    }

    #[inline]
    pub fn segment_bytes(&self) -> usize {
        1 << self.segment_shift
    }

    /// Longer values go in pieces, which bounds the waste at a segment's end.
    #[inline]
    fn longest_whole_value(&self) -> usize {
        self.segment_bytes() / 64
    }

    pub fn totals_of(&self, queue: Queue) -> Totals {
        self.totals[queue as usize]
    }

    pub fn totals(&self) -> Totals {
        let sum = |part: fn(&Totals) -> usize| self.totals.iter().map(part).sum();
        Totals { items: sum(|totals| totals.items), bytes: sum(|totals| totals.bytes) }
    }

    #[inline]
    fn place_of(&self, location: Location) -> (Origin, usize) {
        (self.segment(self.id_at(location)).origin, location.0 & (self.segment_bytes() - 1))
    }

    #[inline(always)]
    pub fn header(&self, location: Location) -> Header {
        Header::read(self.arena.at(location))
    }

    #[inline(always)]
    pub fn key(&self, location: Location, header: Header) -> &[u8] {
        header.key(self.arena.at(location))
    }

    /// Cheaper than [`item`](Self::item), and blind to stickiness.
    #[inline]
    pub fn deadline(&self, location: Location, header: Header) -> Deadline {
        header.deadline(self.arena.at(location), self.place_of(location).0)
    }

    #[inline(always)]
    pub fn item(&self, location: Location, header: Header) -> Item {
        let mut attributes = header.attributes(self.arena.at(location), self.place_of(location));
        if self.segment(self.id_at(location)).queue == Queue::Sticky {
            attributes.deadline = Deadline::STICKY;
        }
        Item { location, header, attributes }
    }

    /// The records of a segment that are not marked dead.
    #[inline]
    pub fn live_records(&self, id: SegmentId) -> impl Iterator<Item = (Location, Header)> + '_ {
        let start = self.start_of(id);
        let (bytes, used) = (self.arena.at(start), self.segment(id).used_bytes as usize);
        let mut offset = 0;
        let records = std::iter::from_fn(move || {
            (offset < used).then(|| {
                // Each header gives the next one's place, so only a prefetch can run ahead.
                prefetch(bytes.as_ptr().wrapping_add(offset + 2048));
                prefetch(bytes.as_ptr().wrapping_add(offset + 2112));
                let record = (start.plus(offset), Header::read(&bytes[offset..]));
                offset += record.1.record_len();
                record
            })
        });
        records.filter(|(_, header)| !header.is_dead())
    }

    /// Starts loading a record's first three cache lines, and its segment's entry.
    #[inline(always)]
    pub fn sight(&self, location: Location) -> Sighting {
        prefetch(self.segments.as_ptr().wrapping_add(self.id_at(location).index()));
        let record = self.arena.at(location);
        for line in [0, 64, 128] {
            prefetch(&record[line]);
        }
        Sighting { location, segments_freed: self.segments_freed }
    }

    /// The place of the record that was sighted, if it is surely still there. It may have died.
    #[inline(always)]
    pub fn follow(&self, sighting: Sighting) -> Option<Location> {
        (sighting.segments_freed == self.segments_freed).then_some(sighting.location)
    }

    /// Reads a byte of a record's header and of a short key, to have them loaded.
    #[inline(always)]
    pub fn load_key(&self, location: Location) -> u8 {
        let record = self.arena.at(location);
        record[0] ^ record[40]
    }

    /// Writes an item whose value is `parts`, joined.
    #[inline(always)]
    pub fn write(
        &mut self,
        key: &[u8],
        parts: [&[u8]; 2],
        attributes: Attributes,
        token: Token,
        to: Placement,
    ) -> Item {
        let value_len = parts[0].len() + parts[1].len();
        let kind = if value_len > self.longest_whole_value() { Kind::Chained } else { Kind::Whole };
        let item = self.write_header((kind, key.len(), value_len), attributes, token, to);
        let record = &mut self.arena.at_mut(item.location)[item.header.key_at()..];
        let (key_bytes, value_bytes) = record.split_at_mut(key.len());
        key_bytes.copy_from_slice(key);
        if kind == Kind::Chained {
            self.join(item.location, item.location);
            self.insert_parts(item.location, parts, to);
        } else {
            value_bytes[..parts[0].len()].copy_from_slice(parts[0]);
            if !parts[1].is_empty() {
                value_bytes[parts[0].len()..value_len].copy_from_slice(parts[1]);
            }
        }
        item
    }

    /// Moves an item's own record, giving it new attributes. Its pieces stay.
    #[inline(always)]
    pub fn rewrite(&mut self, old: &Item, attributes: Attributes, to: Placement) -> Item {
        self.rewrite_as(old, old.header.value_len(), attributes, Token::Kept, to)
    }

    #[inline(always)]
    fn rewrite_as(
        &mut self,
        old: &Item,
        value_len: usize,
        attributes: Attributes,
        token: Token,
        to: Placement,
    ) -> Item {
        let (kind, key_at) = (old.header.kind(), old.header.key_at());
        let sizes = (kind, old.header.value_at() - key_at, value_len);
        let new = self.write_header(sizes, attributes, token, to);
        let body_len = old.header.record_len() - key_at;
        self.arena.copy(
            old.location.plus(key_at),
            new.location.plus(new.header.key_at()),
            body_len,
        );
        if kind == Kind::Chained {
            self.join(self.neighbour(old.location, Link::Previous), new.location);
            self.join(new.location, self.neighbour(old.location, Link::Next));
        }
        self.kill_own_record(old);
        new
    }

    /// Replaces an item with one that has `bytes` added: behind its value for [`Link::Previous`],
    /// which is the ring's far end, and before it for [`Link::Next`].
    pub fn extend(
        &mut self,
        old: &Item,
        (end, bytes): (Link, &[u8]),
        attributes: Attributes,
        token: Token,
        to: Placement,
    ) -> Item {
        if old.header.kind() == Kind::Chained {
            let new =
                self.rewrite_as(old, old.header.value_len() + bytes.len(), attributes, token, to);
            if !bytes.is_empty() {
                self.extend_ring(new.location, end, bytes, to);
            }
            return new;
        }
        let mut record = std::mem::take(&mut self.scratch);
        record.clear();
        record.extend_from_slice(&self.arena.at(old.location)[..old.header.record_len()]);
        let value = &record[old.header.value_at()..];
        let parts = match end {
            Link::Previous => [value, bytes],
            Link::Next => [bytes, value],
        };
        let new = self.write(old.header.key(&record), parts, attributes, token, to);
        self.kill_own_record(old);
        self.scratch = record;
        new
    }

    /// Turns an item into garbage.
    #[inline(always)]
    pub fn remove(&mut self, item: &Item) {
        if item.header.kind() == Kind::Chained {
            self.kill_pieces(item.location);
        }
        self.kill_own_record(item);
    }

    #[inline(always)]
    pub fn add_mark(&mut self, location: Location, mark: Marks) {
        record::add_mark(self.arena.at_mut(location), mark);
    }

    /// Stores an item's changed marks.
    #[inline(always)]
    pub fn save_marks(&mut self, item: &Item) {
        record::set_marks(self.arena.at_mut(item.location), item.attributes.marks);
    }

    /// Stores an item's changed marks, and its access time if its record is wide enough.
    #[inline(always)]
    pub fn try_save_use(&mut self, item: &Item) -> bool {
        let (origin, _) = self.place_of(item.location);
        let record = self.arena.at_mut(item.location);
        record::set_marks(record, item.attributes.marks);
        item.header.try_set_last_access(record, origin, item.attributes.last_access)
    }

    /// Stores an item's changed deadline, if its record is wide enough.
    #[inline]
    pub fn try_save_deadline(&mut self, item: &Item) -> bool {
        let (origin, _) = self.place_of(item.location);
        let deadline = item.attributes.deadline;
        let fits = item.header.try_set_deadline(self.arena.at_mut(item.location), origin, deadline);
        if fits {
            self.note_deadline(self.id_at(item.location), deadline, item.header.item_len());
        }
        fits
    }

    /// Claims and accounts for a record, and writes its header. The caller fills in the rest.
    #[inline(always)]
    fn write_header(
        &mut self,
        sizes: (Kind, usize, usize),
        mut attributes: Attributes,
        token: Token,
        to: Placement,
    ) -> Item {
        let (kind, key_len, value_len) = sizes;
        let body_len = key_len + if kind == Kind::Whole { value_len } else { 0 };
        let location = self.reserve(to.queue, HEADER_ROOM + body_len);
        let (origin, offset) = self.place_of(location);
        // The implied token takes no room, so it is used wherever it keeps the key's tokens rising.
        let implied = origin.token_at(offset);
        match token {
            Token::New => {
                self.last_token = implied.max(self.last_token + 1);
                attributes.token = self.last_token;
            }
            Token::Kept if attributes.marks.has(Marks::TOKEN_SEEN) || to.queue == Queue::Fresh => {}
            Token::Kept => attributes.token = attributes.token.max(implied),
        }
        let header =
            Header::write_item(self.arena.at_mut(location), (origin, offset), sizes, &attributes);

        let id = self.commit(location, header.record_len(), to);
        let segment = &mut self.segments[id.index()];
        segment.items += 1;
        segment.item_bytes += header.item_len();
        self.totals[to.queue as usize].items += 1;
        self.totals[to.queue as usize].bytes += header.item_len();
        self.note_deadline(id, attributes.deadline, header.item_len());
        Item { location, header, attributes }
    }

    /// Claims `len` bytes at what [`reserve`](Self::reserve) returned.
    #[inline]
    fn commit(&mut self, location: Location, len: usize, to: Placement) -> SegmentId {
        let id = self.id_at(location);
        let segment = &mut self.segments[id.index()];
        segment.used_bytes += len as u32;
        segment.live_bytes += len as u32;
        segment.age = segment.age.max(to.age);
        id
    }

    #[inline(always)]
    fn kill_own_record(&mut self, item: &Item) {
        let id = self.id_at(item.location);
        let counted = self.is_counted(self.segment(id));
        let segment = &mut self.segments[id.index()];
        segment.items -= 1;
        segment.item_bytes -= item.header.item_len();
        if counted {
            self.totals[segment.queue as usize].items -= 1;
            self.totals[segment.queue as usize].bytes -= item.header.item_len();
        }
        self.kill(item.location, item.header.record_len());
    }
}
