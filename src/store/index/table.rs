//! A hash table of one size: cache-line buckets, in groups.
//!
//! A key tries the buckets of its group in an order of its own, and only then the next group.
//! Probing in a line would do for a table that only fills. But an entry stays where it landed when
//! others leave, so in a cache that turns over, the lines grow until a miss reads many buckets.

use std::hint::cold_path;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use crate::pages::{HUGE_PAGE_BYTES, Pages, prefetch};
use crate::store::log::Location;

pub const SLOTS: usize = 10;
pub const GROUP_BUCKETS: usize = 64;
pub const BUCKET_BYTES: usize = size_of::<Bucket>();

/// Ten slots of a tag and a 40-bit location. Tag 0 is an empty slot.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bucket {
    tags: [u8; SLOTS],
    high: [u8; SLOTS],
    /// Eight 4-bit counts of the entries that found this bucket full and went on. A hash
    /// picks one, so a search for an absent key seldom needs a second bucket.
    passed: u32,
    low: [u32; SLOTS],
}

#[inline]
fn tag_of(hash: u64) -> u8 {
    (hash as u8).max(1)
}

#[inline]
fn count_shift(hash: u64) -> u32 {
    (hash >> 8 & 7) as u32 * 4
}

/// The bucket that a hash tries after `tried` others. An odd stride reaches all of a group.
#[inline(always)]
fn bucket_to_try(home: usize, hash: u64, tried: usize) -> usize {
    let stride = ((hash >> 11) as usize % GROUP_BUCKETS) | 1;
    (home / GROUP_BUCKETS + tried / GROUP_BUCKETS) * GROUP_BUCKETS
        + (home + tried * stride) % GROUP_BUCKETS
}

impl Bucket {
    /// One bit for each slot with this tag.
    #[inline]
    fn matching(&self, tag: u8) -> Slots {
        // Sixteen lanes make this one vector comparison; the six past the tags are masked away.
        let lanes: [u8; 16] = bytemuck::bytes_of(self)[..16].try_into().expect("16 bytes");
        let equal = wide::u8x16::from_array(lanes).simd_eq(wide::u8x16::splat(tag));
        Slots(equal.to_bitmask() & Slots::ALL)
    }

    #[inline]
    fn location(&self, slot: usize) -> Location {
        Location(usize::from(self.high[slot]) << 32 | self.low[slot] as usize)
    }

    #[inline]
    fn set_location(&mut self, slot: usize, location: Location) {
        self.high[slot] = (location.0 >> 32) as u8;
        self.low[slot] = location.0 as u32;
    }

    #[inline]
    fn passed_count(&self, hash: u64) -> u32 {
        self.passed >> count_shift(hash) & 0xf
    }

    /// A count that reaches 15 has lost track, and stays there. Returns whether it just did.
    #[inline]
    fn count_passing(&mut self, hash: u64, change: i32) -> bool {
        if self.passed_count(hash) == 0xf {
            return false;
        }
        self.passed = self.passed.wrapping_add_signed(change << count_shift(hash));
        self.passed_count(hash) == 0xf
    }

    /// The lowest bit of each count that is not 0.
    fn passed_at_all(&self) -> u32 {
        let pairs = self.passed | self.passed >> 2;
        (pairs | pairs >> 1) & 0x1111_1111
    }
}

struct Slots(u32);

impl Slots {
    const ALL: u32 = (1 << SLOTS) - 1;
}

impl Iterator for Slots {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        let slot = (self.0 != 0).then(|| self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        slot
    }
}

/// Groups are in the order of their hashes, which lets a resize or a listing work through the
/// table from one end to the other.
pub struct Table {
    pages: Pages,
    /// The buckets that a hash can start at, in whole groups.
    homes: usize,
    lost_counts: usize,
}

impl Table {
    pub fn new(homes: usize) -> Self {
        // A probe never wraps. It cannot run off the end either, since the untouched second half
        // could take every entry. Linux aligns a map to huge pages only if its length is in them.
        let bytes = homes * BUCKET_BYTES;
        let pages = Pages::new((2 * bytes).next_multiple_of(HUGE_PAGE_BYTES));
        pages.prefer_huge(bytes);
        Self { pages, homes, lost_counts: 0 }
    }

    pub fn homes(&self) -> usize {
        self.homes
    }

    /// Whether so many counts have lost track that a new table would be quicker.
    #[inline]
    pub fn is_worn(&self) -> bool {
        self.lost_counts > self.homes / 8
    }

    #[inline]
    pub fn home(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.homes as u128) >> 64) as usize
    }

    /// The highest hash whose home is before `bucket`, which is not 0.
    pub fn last_hash_before(&self, bucket: usize) -> u64 {
        u64::try_from(((bucket as u128) << 64).div_ceil(self.homes as u128) - 1).unwrap_or(u64::MAX)
    }

    #[inline]
    fn bucket(&self, bucket: usize) -> &Bucket {
        bytemuck::from_bytes(&self.pages.as_chunks::<BUCKET_BYTES>().0[bucket])
    }

    #[inline]
    fn bucket_mut(&mut self, bucket: usize) -> &mut Bucket {
        bytemuck::from_bytes_mut(&mut self.pages.as_chunks_mut::<BUCKET_BYTES>().0[bucket])
    }

    /// Two buckets, since a full table sends many entries on to the next.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        let home = self.home(hash);
        for bucket in [home, bucket_to_try(home, hash, 1)] {
            prefetch(self.pages.as_ptr().wrapping_add(bucket * BUCKET_BYTES));
        }
    }

    /// Offers each entry that may have this hash, until one is taken. With it come the number of
    /// buckets tried before its own, and its slot.
    #[inline(always)]
    fn probe<T>(
        &self,
        hash: u64,
        mut offer: impl FnMut(Location, usize, usize) -> Option<T>,
    ) -> Option<T> {
        let home = self.home(hash);
        let (mut bucket, mut tried) = (self.bucket(home), 0);
        loop {
            for slot in bucket.matching(tag_of(hash)) {
                if let Some(taken) = offer(bucket.location(slot), tried, slot) {
                    return Some(taken);
                }
            }
            if bucket.passed_count(hash) == 0 {
                return None;
            }
            cold_path();
            tried += 1;
            bucket = self.bucket(bucket_to_try(home, hash, tried));
        }
    }

    #[inline(always)]
    pub fn find<T>(&self, hash: u64, mut offer: impl FnMut(Location) -> Option<T>) -> Option<T> {
        self.probe(
            hash,
            #[inline(always)]
            |location, _, _| offer(location),
        )
    }

    #[inline(always)]
    fn slot_of(&self, hash: u64, location: Location) -> (usize, usize) {
        self.probe(hash, |found, tried, slot| (found == location).then_some((tried, slot)))
            .expect("every item in the log is in the index")
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, location: Location) {
        let home = self.home(hash);
        for tried in 0.. {
            let bucket = self.bucket_mut(bucket_to_try(home, hash, tried));
            if let Some(slot) = bucket.matching(0).next() {
                bucket.tags[slot] = tag_of(hash);
                return bucket.set_location(slot, location);
            }
            self.lost_counts += usize::from(bucket.count_passing(hash, 1));
        }
    }

    #[inline(always)]
    pub fn relocate(&mut self, hash: u64, from: Location, to: Location) {
        let (tried, slot) = self.slot_of(hash, from);
        self.bucket_mut(bucket_to_try(self.home(hash), hash, tried)).set_location(slot, to);
    }

    #[inline(always)]
    pub fn remove(&mut self, hash: u64, location: Location) {
        let (home, (tried, slot)) = (self.home(hash), self.slot_of(hash, location));
        self.bucket_mut(bucket_to_try(home, hash, tried)).tags[slot] = 0;
        for passed in 0..tried {
            self.bucket_mut(bucket_to_try(home, hash, passed)).count_passing(hash, -1);
        }
    }

    /// The buckets from the group that begins at `start` to the first group that no entry has left.
    pub fn run_from(&self, start: usize) -> Range<usize> {
        // An entry that leaves a group is in one same count of every bucket there.
        let may_be_left = |group: usize| {
            let buckets = group..group + GROUP_BUCKETS;
            buckets.fold(!0, |all, bucket| all & self.bucket(bucket).passed_at_all()) != 0
        };
        let last = (start..).step_by(GROUP_BUCKETS).find(|&group| !may_be_left(group));
        start..last.expect("nothing leaves the last group") + GROUP_BUCKETS
    }

    #[inline]
    pub fn locations(&self, buckets: Range<usize>) -> impl Iterator<Item = Location> + '_ {
        buckets.flat_map(|bucket| {
            let bucket = self.bucket(bucket);
            Slots(bucket.matching(0).0 ^ Slots::ALL).map(|slot| bucket.location(slot))
        })
    }

    /// Gives back the memory of buckets that will not be looked at again.
    pub fn release_before(&mut self, bucket: usize) {
        self.pages.release(0..bucket * BUCKET_BYTES);
    }
}
