//! Going through all the items: a little at a time for a client, or at once for a restart file.

use super::log::{Attributes, Chunks, Header, Kind, Location, Marks, Queue, SegmentId};
use super::{Store, cost, index};

/// A live item, seen without being touched.
pub struct Listed<'a> {
    pub key: &'a [u8],
    pub attributes: Attributes,
    pub value_len: usize,
    pub value: Chunks<'a>,
    /// What the item counts for in `stats`.
    pub size: usize,
    /// Whether it has come through probation.
    pub proven: bool,
}

/// A place among the hashes, which no move or resize can disturb.
///
/// It takes narrow ranges of hashes in a secret order. In plain order, a client that deleted or
/// stored keys as they were listed would pile them all on one part of the index.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    range_bits: u32,
    ranges_done: u64,
    /// How far into the current range the next hash is.
    offset: u64,
    shows_tokens: bool,
}

impl Cursor {
    /// Says whether a client learns the tokens of what is listed, which then must not change.
    pub fn showing_tokens(self, shows_tokens: bool) -> Self {
        Self { shows_tokens, ..self }
    }

    /// How much of all the hashes is behind it, from 0 to 1.
    pub fn share_done(&self) -> f64 {
        let hashes =
            u128::from(self.ranges_done) << (64 - self.range_bits) | u128::from(self.offset);
        hashes as f64 / (1u128 << 64) as f64
    }

    pub fn is_done(&self) -> bool {
        self.ranges_done >> self.range_bits != 0
    }
}

impl Store {
    pub fn cursor(&self) -> Cursor {
        Cursor {
            range_bits: self.index.scan_steps().ilog2() + 1,
            ranges_done: 0,
            offset: 0,
            shows_tokens: false,
        }
    }

    /// Offers the next few live items to `visit`, which returns whether it wants another. Every
    /// key that stays live from the first call to the last is offered exactly once. Returns how many
    /// items it looked at, live or not.
    pub fn list(
        &mut self,
        cursor: &mut Cursor,
        mut visit: impl FnMut(Listed<'_>) -> bool,
    ) -> usize {
        let start =
            self.shuffled(cursor.ranges_done, cursor.range_bits) << (64 - cursor.range_bits);
        let end = start | u64::MAX >> cursor.range_bits;
        let mut found = std::mem::take(&mut self.walked);
        found.clear();
        let keys = (&self.log, &self.hashing);
        let mut last = self.index.scan(start + cursor.offset..=end, &keys, |hash, location| {
            found.push((location, hash))
        });
        found.sort_unstable_by_key(|&(_, hash)| hash);
        self.work += cost::SEGMENT + (index::GROUP_SLOTS + found.len()) * cost::KEY_FETCHED;

        for same_hash in found.chunk_by(|a, b| a.1 == b.1) {
            let live = same_hash
                .iter()
                .filter_map(|&(location, _)| self.listed(location, self.log.header(location)));
            if live.map(&mut visit).filter(|wants_more| !wants_more).count() > 0 {
                last = same_hash[0].1;
                break;
            }
        }
        if cursor.shows_tokens {
            found.iter().for_each(|&(location, _)| self.log.add_mark(location, Marks::TOKEN_SEEN));
        }
        self.walked = found;
        if last == end {
            (cursor.ranges_done, cursor.offset) = (cursor.ranges_done + 1, 0);
        } else {
            cursor.offset = last + 1 - start;
        }
        self.walked.len()
    }

    /// A keyed permutation of the numbers of `bits` bits.
    fn shuffled(&self, mut number: u64, bits: u32) -> u64 {
        for round in 0..3 {
            // Longer than any key, so that no client can learn this hash.
            let secret = self.hashing.hash(&[round; 251]);
            number = number.wrapping_mul(secret | 1).wrapping_add(secret >> 32) & ((1 << bits) - 1);
            number ^= number >> bits.div_ceil(2);
        }
        number
    }

    /// Every live item, those most worth keeping first: sticky ones, then those used lately, then
    /// the rest. Within the last two, those furthest from eviction lead.
    pub fn items_by_worth(&mut self) -> impl Iterator<Item = Listed<'_>> {
        self.log.seal_all();
        let store = &*self;
        let evictable = move |used: bool| {
            let select = move |header: Header| (header.heat() > 0) == used;
            store.listed_in(store.log.oldest_first().rev(), select)
        };
        store.listed_in(store.log.sticky(), |_| true).chain(evictable(true)).chain(evictable(false))
    }

    /// The item that eviction would look at first on probation, or else in the main queue.
    pub fn oldest(&self) -> Option<Listed<'_>> {
        self.listed_in(self.log.fronts(), |_| true).next()
    }

    fn listed_in(
        &self,
        segments: impl Iterator<Item = SegmentId>,
        select: impl Fn(Header) -> bool,
    ) -> impl Iterator<Item = Listed<'_>> {
        segments
            .flat_map(|id| self.log.live_records(id))
            .filter(move |&(_, header)| header.kind() != Kind::Piece && select(header))
            .filter_map(|(location, header)| self.listed(location, header))
    }

    fn listed(&self, location: Location, header: Header) -> Option<Listed<'_>> {
        let item = self.log.item(location, header);
        self.death(location, header, item.attributes.deadline).is_none().then(|| Listed {
            key: self.log.key(location, header),
            attributes: item.attributes,
            value_len: header.value_len(),
            value: self.log.chunks(self.log.value_of(&item)),
            size: header.item_len(),
            proven: self.log.segment(self.log.id_at(location)).queue == Queue::Main,
        })
    }
}
