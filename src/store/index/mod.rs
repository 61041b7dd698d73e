//! From a key's hash to its item's location, in about 8 bytes an item.
//!
//! The index resizes by any factor, a group of buckets at a time. Both tables are in hash order, so
//! the new one is touched only as fast as the old one is given back.

mod table;

#[cfg(test)]
mod tests;

use std::hint::{black_box, cold_path};
use std::ops::{Range, RangeInclusive};

use arrayvec::ArrayVec;
use table::{BUCKET_BYTES, GROUP_BUCKETS, SLOTS, Table};

use super::log::Location;
use crate::pages::HUGE_PAGE_BYTES;

/// What one item costs here at the usual load, rounded up.
pub const BYTES_PER_ITEM: usize = 8;

/// The most entries that a group holds, and so about the most in a step of a resize or a listing.
pub const GROUP_SLOTS: usize = GROUP_BUCKETS * SLOTS;

const USUAL_LOAD_PERCENT: usize = 82;
const HIGHEST_LOAD_PERCENT: usize = 85;
/// Spreads a resize thinly, while the inserts during it add only 5% to the load.
const INSERTS_PER_STEP: usize = 32;
/// A huge page, so that giving back part of the old table never splits one.
const RELEASE_BUCKETS: usize = HUGE_PAGE_BYTES / BUCKET_BYTES;

/// Tells the hash of the key at a location, since slots hold too little of it.
pub trait Keys {
    /// Reads some of the key, to have it loaded.
    fn load(&self, location: Location) -> u8;
    fn hash_at(&self, location: Location) -> u64;
}

pub struct Index {
    table: Table,
    resize: Option<Resize>,
    len: usize,
    inserts: usize,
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
        Self { table: Table::new(GROUP_BUCKETS), resize: None, len: 0, inserts: 0 }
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

    #[inline(always)]
    fn table_for(&self, hash: u64) -> &Table {
        let Some(resize) = &self.resize else { return &self.table };
        cold_path();
        if hash >= resize.frontier { &resize.old } else { &self.table }
    }

    #[inline(always)]
    fn table_for_mut(&mut self, hash: u64) -> &mut Table {
        let Some(resize) = &mut self.resize else { return &mut self.table };
        cold_path();
        if hash >= resize.frontier { &mut resize.old } else { &mut self.table }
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

    /// A step of a resize must follow, if [`is_due_a_step`](Self::is_due_a_step).
    #[inline]
    pub fn insert(&mut self, hash: u64, location: Location) {
        self.len += 1;
        self.inserts += 1;
        self.table_for_mut(hash).insert(hash, location);
    }

    #[inline(always)]
    pub fn relocate(&mut self, hash: u64, from: Location, to: Location) {
        self.table_for_mut(hash).relocate(hash, from, to);
    }

    #[inline(always)]
    pub fn remove(&mut self, hash: u64, location: Location) {
        self.len -= 1;
        self.table_for_mut(hash).remove(hash, location);
    }

    pub fn is_resizing(&self) -> bool {
        self.resize.is_some()
    }

    /// Whether a resize is under way whose steps give memory back.
    pub fn is_shrinking(&self) -> bool {
        self.resize.as_ref().is_some_and(|resize| self.table.homes() < resize.old.homes() / 8 * 7)
    }

    #[inline]
    pub fn is_crowded(&self) -> bool {
        self.len * 100 > self.table.homes() * SLOTS * HIGHEST_LOAD_PERCENT
    }

    #[inline]
    pub fn is_due_a_step(&self) -> bool {
        (self.is_resizing() || self.is_crowded() || self.table.is_worn())
            && self.inserts.is_multiple_of(INSERTS_PER_STEP)
    }

    /// Whether a smaller table would do, with a load of no more than `percent`.
    pub fn is_sparser_than(&self, percent: usize) -> bool {
        homes_for(self.len, percent) < self.table.homes()
    }

    /// Moves some entries to a new table, and returns how many. If no resize is under way, it
    /// starts one to suit `planned_len` entries.
    pub fn resize_step(
        &mut self,
        planned_len: impl FnOnce(usize) -> usize,
        keys: &impl Keys,
    ) -> usize {
        let resize = self.resize.get_or_insert_with(|| {
            // No less than half, so that inserts during the resize cannot fill the new table.
            let half = (self.table.homes() / 2).next_multiple_of(GROUP_BUCKETS);
            let homes = homes_for(planned_len(self.len), USUAL_LOAD_PERCENT).max(half);
            Resize {
                old: std::mem::replace(&mut self.table, Table::new(homes)),
                next_bucket: 0,
                frontier: 0,
            }
        });
        let Range { start, end } = resize.old.run_from(resize.next_bucket);
        let mut moved = 0;
        for_each_entry(&resize.old, start..end, keys, |hash, location| {
            self.table.insert(hash, location);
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
        let buckets = table.run_from(table.home(first) / GROUP_BUCKETS * GROUP_BUCKETS);
        last = last.min(table.last_hash_before(buckets.end));
        if let Some(resize) = self.resize.as_ref().filter(|resize| first < resize.frontier) {
            last = last.min(resize.frontier - 1);
        }
        for_each_entry(table, buckets, keys, |hash, location| {
            if (first..=last).contains(&hash) {
                visit(hash, location);
            }
        });
        last
    }

    /// How many calls of [`scan`](Self::scan) would cover all hashes.
    pub fn scan_steps(&self) -> usize {
        self.table.homes() / GROUP_BUCKETS
    }
}

fn homes_for(len: usize, load_percent: usize) -> usize {
    (len * 100).div_ceil(GROUP_SLOTS * load_percent).max(1) * GROUP_BUCKETS
}

/// Visits the entries in some whole groups, with their hashes.
fn for_each_entry(
    table: &Table,
    buckets: Range<usize>,
    keys: &impl Keys,
    mut visit: impl FnMut(u64, Location),
) {
    for group in buckets.step_by(GROUP_BUCKETS) {
        let locations: ArrayVec<_, GROUP_SLOTS> =
            table.locations(group..group + GROUP_BUCKETS).collect();
        // A tight loop of its own, so that the cache misses overlap.
        black_box(locations.iter().fold(0, |sum, &location| sum ^ keys.load(location)));
        locations.iter().for_each(|&location| visit(keys.hash_at(location), location));
    }
}
