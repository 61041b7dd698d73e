//! From a key's hash to its item's location, in about 8 bytes an item.
//!
//! The index resizes by any factor, a few buckets at a time. Both tables are in hash order, so
//! the new one is touched only as fast as the old one is given back.

mod table;

use std::ops::RangeInclusive;

use table::{BUCKET_BYTES, SLOTS, Table};

use super::log::Location;
use crate::pages::HUGE_PAGE_BYTES;

/// What one item costs here at the usual load, rounded up.
pub const BYTES_PER_ITEM: usize = 8;

const FEWEST_BUCKETS: usize = 64;
const USUAL_LOAD_PERCENT: usize = 82;
const HIGHEST_LOAD_PERCENT: usize = 88;
/// Buckets in one step of a resize or a listing.
const STEP_BUCKETS: usize = 8;
/// A huge page, so that giving back part of the old table never splits one.
const RELEASE_BUCKETS: usize = HUGE_PAGE_BYTES / BUCKET_BYTES;

/// Tells the hash of the key at a location, since slots hold too little of it.
pub trait Keys {
    fn prefetch(&self, location: Location);
    fn hash_at(&self, location: Location) -> u64;
}

pub struct Index {
    table: Table,
    resize: Option<Resize>,
    len: usize,
}

/// A table on its way out.
struct Resize {
    old: Table,
    next_bucket: usize,
    /// This hash and all above it are still in the old table.
    frontier: u64,
}

impl Default for Index {
    fn default() -> Self {
        Self { table: Table::new(FEWEST_BUCKETS), resize: None, len: 0 }
    }
}

impl Index {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn resident_bytes(&self) -> usize {
        let buckets = match &self.resize {
            None => self.table.homes(),
            Some(resize) => {
                self.table.home(resize.frontier) + resize.old.homes() - resize.next_bucket
            }
        };
        buckets * BUCKET_BYTES
    }

    #[inline]
    fn table_for(&self, hash: u64) -> &Table {
        match &self.resize {
            Some(resize) if hash >= resize.frontier => &resize.old,
            _ => &self.table,
        }
    }

    #[inline]
    fn table_for_mut(&mut self, hash: u64) -> &mut Table {
        match &mut self.resize {
            Some(resize) if hash >= resize.frontier => &mut resize.old,
            _ => &mut self.table,
        }
    }

    #[inline]
    pub fn prefetch(&self, hash: u64) {
        self.table_for(hash).prefetch(hash);
    }

    /// Offers each location that may hold a key with this hash, until one is taken.
    #[inline(always)]
    pub fn find<T>(&self, hash: u64, offer: impl FnMut(Location) -> Option<T>) -> Option<T> {
        self.table_for(hash).find(hash, offer)
    }

    /// While [`needs_work`](Self::needs_work), each insert must be matched by a step of a resize.
    #[inline]
    pub fn insert(&mut self, hash: u64, location: Location) {
        self.len += 1;
        self.table_for_mut(hash).insert(hash, location);
    }

    #[inline]
    pub fn relocate(&mut self, hash: u64, from: Location, to: Location) {
        self.table_for_mut(hash).relocate(hash, from, to);
    }

    #[inline]
    pub fn remove(&mut self, hash: u64, location: Location) {
        self.len -= 1;
        self.table_for_mut(hash).remove(hash, location);
    }

    pub fn is_resizing(&self) -> bool {
        self.resize.is_some()
    }

    #[inline]
    pub fn needs_work(&self) -> bool {
        self.is_resizing() || self.len * 100 > self.table.homes() * SLOTS * HIGHEST_LOAD_PERCENT
    }

    /// Whether a smaller table is possible, and this one's load is under `percent`.
    pub fn is_sparser_than(&self, percent: usize) -> bool {
        self.table.homes() > FEWEST_BUCKETS && self.len * 100 < self.table.homes() * SLOTS * percent
    }

    /// Moves some entries to a new table, and returns how many. If no resize is under way, it
    /// starts one to suit `planned_len` entries.
    pub fn resize_step(
        &mut self,
        planned_len: impl FnOnce(usize) -> usize,
        keys: &impl Keys,
    ) -> usize {
        let resize = self.resize.get_or_insert_with(|| {
            // No less than a quarter, so that inserts during the resize cannot fill the new table.
            let wanted = planned_len(self.len) * 100 / (SLOTS * USUAL_LOAD_PERCENT);
            let homes = wanted.max(self.table.homes() / 4).max(FEWEST_BUCKETS);
            Resize {
                old: std::mem::replace(&mut self.table, Table::new(homes)),
                next_bucket: 0,
                frontier: 0,
            }
        });
        let start = resize.next_bucket;
        let end = resize.old.end_of_run(start + STEP_BUCKETS - 1);
        // This step's keys were asked for by the step before, apart from those of a long run.
        let ahead = if start == 0 { start } else { start + STEP_BUCKETS };
        let ahead = ahead..(end + STEP_BUCKETS).min(2 * resize.old.homes());
        resize.old.locations(ahead).for_each(|location| keys.prefetch(location));
        let mut moved = 0;
        resize.old.locations(start..end).for_each(|location| {
            self.table.insert(keys.hash_at(location), location);
            moved += 1;
        });

        if end >= resize.old.homes() {
            self.resize = None;
        } else {
            resize.next_bucket = end;
            resize.frontier = resize.old.last_hash_before(end) + 1;
            if start / RELEASE_BUCKETS != end / RELEASE_BUCKETS {
                resize.old.release_before(end / RELEASE_BUCKETS * RELEASE_BUCKETS);
            }
        }
        moved
    }

    /// Visits every entry in some first part of `hashes`, and returns that part's last hash.
    pub fn scan(
        &self,
        hashes: RangeInclusive<u64>,
        keys: &impl Keys,
        mut visit: impl FnMut(u64, Location),
    ) -> u64 {
        let (first, mut last) = hashes.into_inner();
        let table = self.table_for(first);
        last = last.min(table.last_hash_before(table.home(first) + STEP_BUCKETS));
        if let Some(resize) = self.resize.as_ref().filter(|resize| first < resize.frontier) {
            last = last.min(resize.frontier - 1);
        }
        let buckets = table.home(first)..table.end_of_run(table.home(last));
        table.locations(buckets.clone()).for_each(|location| keys.prefetch(location));
        for location in table.locations(buckets) {
            let hash = keys.hash_at(location);
            if (first..=last).contains(&hash) {
                visit(hash, location);
            }
        }
        last
    }

    /// How many calls of [`scan`](Self::scan) would cover all hashes.
    pub fn scan_steps(&self) -> usize {
        self.table.homes() / STEP_BUCKETS
    }
}
