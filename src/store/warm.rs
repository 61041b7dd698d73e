//! Loading what a batch of lookups will need, so that their cache misses overlap.
//!
//! A prefetch that misses the TLB holds up the instructions behind it. Misses overlap only if they
//! are a few instructions apart, so each stage is a tight loop of its own.

use std::hint::black_box;

use arrayvec::ArrayVec;

use super::{Key, Store};

impl Store {
    #[inline]
    pub fn warm<const N: usize>(&self, keys: &ArrayVec<Key<'_>, N>) {
        keys.iter().for_each(|key| self.index.prefetch(key.hash));
        let mut locations = ArrayVec::<_, N>::new();
        for key in keys {
            match self.index.find(key.hash, Some) {
                Some(location) => locations.push(location),
                None => self.departures.prefetch(key.hash),
            }
        }
        // Real loads, because a processor drops prefetches when this many come at once.
        black_box(locations.iter().fold(0, |sum, &location| sum ^ self.log.load(location)));
    }
}
