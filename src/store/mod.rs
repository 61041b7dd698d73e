//! The cache itself: a [log](log) of items, an [index](index) into it, and the rules for what
//! leaves. It reads no clock and knows no protocol.
//!
//! An item is *live* until its deadline or a flush. One that is not may stay in the log and the
//! index for a while, but no method shows it.

mod audit;
mod departures;
mod entry;
mod flushes;
mod index;
mod key;
mod listing;
mod log;
mod policy;
mod ration;
mod restore;
mod room;
mod upkeep;
mod walks;
mod warm;

#[cfg(test)]
pub mod tests;

use departures::Departures;
pub use departures::{Cause, Departure};
pub use entry::{End, Entry};
use flushes::Flushes;
pub use flushes::{MOST_PREFIX_FLUSHES, Scope};
use index::{Index, Keys};
pub use key::Key;
use key::{Hashing, is_same_key};
pub use listing::{Cursor, Listed};
pub use log::{Attributes, Chunks, Marks, Totals, ValueRef};
use log::{Header, Item, Location, Log, Placement, Queue, Sighting, Token};
use policy::Policy;
use upkeep::Allowance;

use crate::config::Limits;
use crate::time::{Deadline, Instant};

/// What the store's steps cost, in units of about a nanosecond. Work is counted and never timed,
/// so that a run can be replayed.
mod cost {
    pub const SEGMENT: usize = 500;
    pub const RECORD_READ: usize = 4;
    pub const KEY_HASHED: usize = 15;
    /// Far from the last one read.
    pub const KEY_FETCHED: usize = 40;
    pub const ITEM_MOVED_OR_DROPPED: usize = 25;
    pub const BYTES_COPIED_PER_UNIT: usize = 8;
}

/// What a write gives an item, besides its value.
#[derive(Clone, Copy, Debug)]
pub struct Write {
    pub flags: u32,
    /// Not yet passed.
    pub deadline: Deadline,
    pub marks: Marks,
    /// The client's own choice of token.
    pub token: Option<u64>,
}

/// There is no room, and none may be made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoRoom;

/// As many prefix flushes are in progress as may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TooManyFlushes;

/// What the store has done, under memcached's names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counters {
    pub evictions: u64,
    pub evicted_nonzero: u64,
    pub evicted_unfetched: u64,
    /// How long the latest victim had gone unused, in seconds.
    pub evicted_time: u64,
    pub expired_unfetched: u64,
    pub reclaimed: u64,
}

/// How the memory is spent.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub all: Totals,
    pub sticky: Totals,
    pub segments: usize,
    pub segment_bytes: usize,
    pub index_bytes: usize,
    pub index_is_resizing: bool,
}

impl Keys for (&Log, &Hashing) {
    #[inline]
    fn load(&self, location: Location) -> u8 {
        self.0.load_key(location)
    }

    #[inline]
    fn hash_at(&self, location: Location) -> u64 {
        self.1.hash(self.0.key(location, self.0.header(location)))
    }
}

pub struct Store {
    log: Log,
    index: Index,
    hashing: Hashing,
    departures: Departures,
    flushes: Flushes,
    policy: Policy,
    limits: Limits,
    /// The memory limit, or more while the store is still shrinking to a lowered one.
    ceiling_bytes: usize,
    may_evict: bool,
    allowance: Allowance,
    /// The records of the segment being walked, with their keys' hashes.
    walked: Vec<(Location, u64)>,
    work: usize,
    pub counters: Counters,
}

impl Store {
    pub fn new(limits: Limits, may_evict: bool, hash_seed: u64, token_base: u64) -> Self {
        Self {
            log: Log::new(limits.memory_bytes, token_base),
            index: Index::default(),
            hashing: Hashing::new(hash_seed),
            departures: Departures::new(limits.memory_bytes / 100),
            flushes: Flushes::default(),
            policy: Policy::new(limits.memory_bytes),
            limits,
            ceiling_bytes: limits.memory_bytes,
            may_evict,
            allowance: Allowance::default(),
            walked: Vec::new(),
            work: 0,
            counters: Counters::default(),
        }
    }

    /// Tells the store the time, which it keeps until it is told again.
    #[inline]
    pub fn advance(&mut self, now: Instant) {
        self.log.now = now;
        while self.flushes.next_due().is_some_and(|due| due <= now) {
            self.flushes.begin_next(|scope| self.log.next_generation(*scope == Scope::All));
            self.retire_flushes();
        }
    }

    /// All the work done so far, in units of about a nanosecond.
    #[inline]
    pub fn work(&self) -> usize {
        self.work
    }

    /// Takes effect gradually if it is lower, and forgets all departures.
    pub fn set_memory_limit(&mut self, bytes: usize) {
        if bytes != self.limits.memory_bytes {
            self.limits.memory_bytes = bytes;
            self.departures = Departures::new(bytes / 100);
            self.policy.set_memory(bytes);
            self.ceiling_bytes = self.ceiling_bytes.max(bytes);
            self.log.has_grown = true;
        }
    }

    pub fn limits(&self) -> Limits {
        self.limits
    }

    pub fn usage(&self) -> Usage {
        Usage {
            all: self.log.totals(),
            sticky: self.log.totals_of(Queue::Sticky),
            segments: self.log.segments_in_use(),
            segment_bytes: self.log.segment_bytes(),
            index_bytes: self.index.resident_bytes(),
            index_is_resizing: self.index.is_resizing(),
        }
    }

    #[inline(always)]
    pub fn key<'a>(&self, bytes: &'a [u8]) -> Key<'a> {
        Key { bytes, hash: self.hashing.hash(bytes), sighting: Sighting::NONE }
    }

    /// The live item under a key. Looking changes nothing about it.
    #[inline(always)]
    pub fn find(&mut self, key: &Key<'_>) -> Option<Entry<'_>> {
        self.find_with_room(key, 0)
    }

    /// Like [`find`](Self::find), having first made room for the item to grow by `bytes`.
    #[inline(always)]
    pub fn find_with_room(&mut self, key: &Key<'_>, bytes: usize) -> Option<Entry<'_>> {
        self.make_room(bytes);
        let item = self.find_live(key)?;
        Some(Entry::new(self, key.hash, item))
    }

    #[inline(always)]
    fn find_live(&mut self, key: &Key<'_>) -> Option<Item> {
        let mut location = match self.log.follow(key.sighting) {
            Some(location) => location,
            None => self.search(key.bytes, key.hash)?,
        };
        // A sighting may be of another key, or of a dead record. What a search finds is neither.
        let header = loop {
            match self.header_for(key.bytes, location) {
                Some(header) => break header,
                None => location = self.search(key.bytes, key.hash)?,
            }
        };
        let item = self.log.item(location, header);
        match self.death(location, header, item.attributes.deadline) {
            None => Some(item),
            Some((cause, when)) => {
                std::hint::cold_path();
                self.depart_from(key.hash, location, cause, when);
                None
            }
        }
    }

    #[inline(never)]
    fn search(&self, key: &[u8], hash: u64) -> Option<Location> {
        self.index.find(hash, |location| self.header_for(key, location).map(|_| location))
    }

    /// The header at a location, if that record is the one in use for a key.
    #[inline(always)]
    fn header_for(&self, key: &[u8], location: Location) -> Option<Header> {
        let header = self.log.header(location);
        (!header.is_dead() && is_same_key(self.log.key(location, header), key)).then_some(header)
    }

    /// Decodes the item again, so that the caller's copy can stay in registers.
    #[inline(never)]
    fn depart_from(&mut self, hash: u64, location: Location, cause: Cause, when: Instant) {
        self.depart(hash, &self.log.item(location, self.log.header(location)), cause, when);
    }

    /// Why and when an item stopped being live, if it has.
    #[inline(always)]
    fn death(
        &self,
        location: Location,
        header: Header,
        deadline: Deadline,
    ) -> Option<(Cause, Instant)> {
        let generation = self.log.segment(self.log.id_at(location)).generation;
        if generation < self.log.generation()
            && let Some(when) = self.flushes.flushed_at(self.log.key(location, header), generation)
            && !deadline.has_passed(when)
        {
            return Some((Cause::Flushed, when));
        }
        if !deadline.has_passed(self.log.now) {
            return None;
        }
        deadline.instant().map(|when| (Cause::Expired, when))
    }

    /// Every item that leaves without being replaced comes through here.
    #[inline(always)]
    fn depart(&mut self, hash: u64, item: &Item, cause: Cause, when: Instant) {
        self.index.remove(hash, item.location);
        self.log.remove(item);
        self.departures.record(hash, cause, when, self.policy.round());
        self.work += cost::ITEM_MOVED_OR_DROPPED;

        let Attributes { marks, deadline, last_access, .. } = item.attributes;
        let unfetched = u64::from(!marks.has(Marks::FETCHED));
        let counters = &mut self.counters;
        match cause {
            Cause::EvictedOnProbation | Cause::EvictedFromMain => {
                counters.evictions += 1;
                counters.evicted_unfetched += unfetched;
                counters.evicted_nonzero += u64::from(deadline != Deadline::NEVER);
                counters.evicted_time = when.seconds().abs_diff(last_access);
            }
            Cause::Expired => {
                counters.reclaimed += 1;
                counters.expired_unfetched += unfetched;
            }
            _ => {}
        }
    }

    /// Why a key that [`find`](Self::find) just missed is absent, if that is remembered.
    #[inline]
    pub fn departure(&self, key: &Key<'_>) -> Option<Departure> {
        self.departures.recall(key.hash, self.log.now, self.policy.round())
    }

    /// Makes sure that a key is absent, and remembers why.
    pub fn bury(&mut self, key: &Key<'_>, cause: Cause) {
        match self.find_live(key) {
            Some(item) => self.depart(key.hash, &item, cause, self.log.now),
            None => self.departures.record(key.hash, cause, self.log.now, self.policy.round()),
        }
    }

    /// Stores an item in place of any under its key, and returns its token. The token holds only
    /// if the marks say that it is seen. On an error, nothing has changed.
    #[inline(always)]
    pub fn put(&mut self, key: &Key<'_>, value: &[u8], write: Write) -> Result<u64, NoRoom> {
        let (attributes, token, to) = self.prepare(write);
        if self.is_rationed(to.queue) {
            let old = self.find_live(key);
            if !old.is_some_and(|old| ration::takes_no_more(value.len(), &write, &old)) {
                self.admit(key.bytes.len() + value.len(), to.queue, old.as_ref())?;
            }
        }
        self.make_room(value.len());
        let to = Placement { age: to.age + value.len() as u64, ..to };
        let new = self.insert(key, value, attributes, token, to);
        self.count_write(new.header.item_len());
        Ok(new.attributes.token)
    }

    #[inline(always)]
    fn prepare(&self, write: Write) -> (Attributes, Token, Placement) {
        let Write { flags, deadline, marks, token } = write;
        let attributes = Attributes {
            marks: marks.with(Marks::TOKEN_SEEN, marks.has(Marks::TOKEN_SEEN) || token.is_some()),
            last_access: self.log.now.seconds(),
            deadline,
            flags,
            token: token.unwrap_or(0),
        };
        let queue = if deadline.is_sticky() { Queue::Sticky } else { Queue::Fresh };
        (attributes, token.map_or(Token::New, |_| Token::Kept), self.placement_now(queue))
    }

    #[inline]
    fn placement_now(&self, queue: Queue) -> Placement {
        Placement { queue, age: self.policy.age_in(queue) }
    }

    #[inline(always)]
    fn insert(
        &mut self,
        key: &Key<'_>,
        value: &[u8],
        mut attributes: Attributes,
        token: Token,
        to: Placement,
    ) -> Item {
        let old = self.find_live(key);
        let heat = match &old {
            Some(old) => self.inherited_heat(old),
            None if self.policy.has_evicted() => self.policy.welcome(self.departure(key)),
            None => 0,
        };
        attributes.marks = attributes.marks.with_heat(heat.max(attributes.marks.heat()));

        let new = self.log.write(key.bytes, [value, &[]], attributes, token, to);
        match old {
            Some(old) => {
                self.index.relocate(key.hash, old.location, new.location);
                self.log.remove(&old);
            }
            None => {
                self.index.insert(key.hash, new.location);
                if self.index.is_due_a_step() {
                    self.resize_index_step();
                }
            }
        }
        new
    }

    /// A new value goes back on probation, but keeps what the key had earned.
    #[inline]
    fn inherited_heat(&self, old: &Item) -> u8 {
        let proven = self.log.segment(self.log.id_at(old.location)).queue == Queue::Main;
        old.attributes.marks.heat().max(proven.into())
    }

    #[inline]
    fn count_write(&mut self, bytes: usize) {
        self.policy.count_write(bytes);
        self.work += bytes / cost::BYTES_COPIED_PER_UNIT;
    }

    /// The bytes that a [`ValueRef`] names.
    #[inline]
    pub fn chunks(&self, value: ValueRef) -> Chunks<'_> {
        self.log.chunks(value)
    }

    /// A new token, for a write that leaves no item.
    pub fn spend_token(&mut self) -> u64 {
        self.log.spend_token()
    }

    /// Flushes at `due`, in place of any pending flush of the same scope.
    pub fn flush(&mut self, scope: Scope, due: Instant) -> Result<(), TooManyFlushes> {
        if !self.flushes.has_room_for(&scope) {
            return Err(TooManyFlushes);
        }
        self.flushes.schedule(scope, due);
        self.advance(self.log.now);
        self.work += cost::SEGMENT;
        Ok(())
    }

    pub fn pending_flushes(&self) -> impl Iterator<Item = &(Instant, Scope)> {
        self.flushes.pending()
    }

    fn retire_flushes(&mut self) {
        let checked =
            self.log.least_checked().map_or(self.log.generation(), |(generation, _)| generation);
        self.flushes.retire_through(checked);
    }
}
