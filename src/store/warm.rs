//! Loading what a batch of lookups will need, so that their cache misses overlap with each other
//! and with the requests before them.

use super::{Key, Store};

/// How many items are asked for at once. A prefetch that misses the TLB holds up the instructions
/// behind it, so they go in groups, and a processor drops prefetches if a group is large.
const GROUP: usize = 4;

impl Store {
    /// To be called before each of `keys` is used. It keeps a group ahead of the `next` one.
    #[inline(always)]
    pub fn warm(&self, keys: &mut [Key<'_>], next: usize) {
        if next.is_multiple_of(GROUP) {
            let end = keys.len().min(next + 2 * GROUP);
            let mut start = end.min(next + GROUP);
            if next == 0 {
                keys.iter().for_each(|key| self.index.prefetch(key.hash));
                start = 0;
            }
            self.sight(&mut keys[start..end]);
        }
    }

    /// Starts loading each key's item, or else why it left.
    #[inline(never)]
    fn sight(&self, keys: &mut [Key<'_>]) {
        for key in keys {
            match self.index.find(key.hash, Some) {
                Some(location) => key.sighting = self.log.sight(location),
                None => self.departures.prefetch(key.hash),
            }
        }
    }
}
