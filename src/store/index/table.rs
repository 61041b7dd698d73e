//! A hash table of one size: cache-line buckets, probed in a line.

use bytemuck::{Pod, Zeroable};

use crate::pages::{Pages, prefetch};
use crate::store::log::Location;

pub const SLOTS: usize = 10;
pub const BUCKET_BYTES: usize = size_of::<Bucket>();

/// Ten slots of a tag and a 40-bit location. Tag 0 is an empty slot.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Bucket {
    tags: [u8; SLOTS],
    high: [u8; SLOTS],
    /// Eight 4-bit counts of the entries that found this bucket full and lie further on. A hash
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

    /// A count that reaches 15 has lost track, and stays there until the next resize.
    #[inline]
    fn count_passing(&mut self, hash: u64, change: i32) {
        if self.passed_count(hash) != 0xf {
            self.passed = self.passed.wrapping_add_signed(change << count_shift(hash));
        }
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

/// Buckets are in the order of their hashes, which lets a resize or a listing work through the
/// table from one end to the other.
pub struct Table {
    pages: Pages,
    /// The buckets that a hash can start at.
    homes: usize,
}

impl Table {
    pub fn new(homes: usize) -> Self {
        // A probe never wraps. It cannot run off the end either, since the untouched second half
        // could take every entry.
        let bytes = homes * BUCKET_BYTES;
        let pages = Pages::new(2 * bytes);
        pages.prefer_huge(bytes);
        Self { pages, homes }
    }

    pub fn homes(&self) -> usize {
        self.homes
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
        bytemuck::from_bytes(&self.pages[bucket * BUCKET_BYTES..][..BUCKET_BYTES])
    }

    #[inline]
    fn bucket_mut(&mut self, bucket: usize) -> &mut Bucket {
        bytemuck::from_bytes_mut(&mut self.pages[bucket * BUCKET_BYTES..][..BUCKET_BYTES])
    }

    /// Two buckets, since a full table sends many entries on to the next.
    #[inline]
    pub fn prefetch(&self, hash: u64) {
        let home = self.pages.as_ptr().wrapping_add(self.home(hash) * BUCKET_BYTES);
        prefetch(home);
        prefetch(home.wrapping_add(BUCKET_BYTES));
    }

    /// Offers each entry that may have this hash, with its bucket and slot, until one is taken.
    #[inline(always)]
    fn probe<T>(
        &self,
        hash: u64,
        mut offer: impl FnMut(Location, usize, usize) -> Option<T>,
    ) -> Option<T> {
        let mut at = self.home(hash);
        loop {
            let bucket = self.bucket(at);
            for slot in bucket.matching(tag_of(hash)) {
                if let Some(taken) = offer(bucket.location(slot), at, slot) {
                    return Some(taken);
                }
            }
            if bucket.passed_count(hash) == 0 {
                return None;
            }
            at += 1;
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

    #[inline]
    fn slot_of(&self, hash: u64, location: Location) -> (usize, usize) {
        self.probe(hash, |found, bucket, slot| (found == location).then_some((bucket, slot)))
            .expect("every item in the log is in the index")
    }

    #[inline]
    pub fn insert(&mut self, hash: u64, location: Location) {
        for at in self.home(hash).. {
            let bucket = self.bucket_mut(at);
            if let Some(slot) = bucket.matching(0).next() {
                bucket.tags[slot] = tag_of(hash);
                return bucket.set_location(slot, location);
            }
            bucket.count_passing(hash, 1);
        }
    }

    #[inline]
    pub fn relocate(&mut self, hash: u64, from: Location, to: Location) {
        let (bucket, slot) = self.slot_of(hash, from);
        self.bucket_mut(bucket).set_location(slot, to);
    }

    #[inline]
    pub fn remove(&mut self, hash: u64, location: Location) {
        let (bucket, slot) = self.slot_of(hash, location);
        self.bucket_mut(bucket).tags[slot] = 0;
        for passed in self.home(hash)..bucket {
            self.bucket_mut(passed).count_passing(hash, -1);
        }
    }

    /// Where the entries end whose homes are at or before `last_home`.
    pub fn end_of_run(&self, last_home: usize) -> usize {
        let last = (last_home..).find(|&bucket| self.bucket(bucket).passed == 0);
        last.expect("nothing passes the last bucket") + 1
    }

    #[inline]
    pub fn locations(
        &self,
        buckets: std::ops::Range<usize>,
    ) -> impl Iterator<Item = Location> + '_ {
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
