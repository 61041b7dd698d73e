//! Loading what a batch of lookups will need, so that their cache misses overlap with each other
//! and with the requests before them.

use std::ops::Range;

use super::{Key, Store};

/// How many keys are warmed at once. A prefetch that misses the TLB holds up the instructions behind
/// it, so they go in groups, and a processor drops prefetches if a group is large.
pub(super) const GROUP: usize = 4;
/// How many keys ahead of its use an item is asked for, and before that its part of the index.
const ITEM_LEAD: usize = 6;
pub(super) const INDEX_LEAD: usize = 12;

/// Which of `len` things to ask for, to stay `lead` ahead of the `next` one, which begins a group.
#[inline(always)]
pub(super) fn ahead(next: usize, lead: usize, len: usize) -> Range<usize> {
    let start = if next == 0 { 0 } else { len.min(next + lead) };
    start..len.min(next + lead + GROUP)
}

impl Store {
    /// To be called before each of `keys` is used, with the place of the `next` one.
    #[inline(always)]
    pub fn warm(&self, keys: &mut [Key<'_>], next: usize) {
        let len = keys.len();
        let group = |lead| ahead(next, lead, len);
        let load_index =
            |keys: &[Key<'_>]| keys.iter().for_each(|key| self.index.prefetch(key.hash));
        if next == 0 {
            load_index(&keys[group(INDEX_LEAD)]);
            self.sight(&mut keys[group(ITEM_LEAD)]);
        } else if next.is_multiple_of(GROUP) {
            self.sight(&mut keys[group(ITEM_LEAD)]);
            load_index(&keys[group(INDEX_LEAD)]);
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
