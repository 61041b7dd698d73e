//! A walk over everything, to prove that the log, the index and the totals agree.

use super::Store;
use super::index::Keys;
use super::log::{Header, Kind, Link, Location, Queue, SegmentId, State, Totals};

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+));
        }
    };
}

/// What the walk has seen so far.
#[derive(Default)]
struct Census {
    totals: [Totals; Queue::ALL.len()],
    items: usize,
    pieces: usize,
    pieces_in_rings: usize,
}

impl Store {
    /// Returns the memory in use, or the first contradiction.
    pub fn audit(&self) -> Result<usize, String> {
        let mut census = Census::default();
        for id in self.log.all_in_use() {
            self.audit_segment(id, &mut census).map_err(|fault| format!("{id:?}: {fault}"))?;
        }
        let Census { totals, items, pieces, pieces_in_rings } = census;
        ensure!(
            items == self.index.len(),
            "the log has {items} items, the index {}",
            self.index.len()
        );
        ensure!(
            pieces == pieces_in_rings,
            "of {pieces} pieces, {pieces_in_rings} belong to an item"
        );
        let kept = Queue::ALL.map(|queue| self.log.totals_of(queue));
        ensure!(totals == kept, "the queues hold {totals:?}, but their totals say {kept:?}");
        Ok(self.bytes_with(self.log.segments_in_use()))
    }

    fn audit_segment(&self, id: SegmentId, census: &mut Census) -> Result<(), String> {
        let segment = self.log.segment(id);
        ensure!(segment.state != State::Held, "left held");
        let (mut live_bytes, mut found) = (0, Totals::default());
        for (location, header) in self.log.live_records(id) {
            live_bytes += header.record_len();
            match header.kind() {
                Kind::Piece => {
                    census.pieces += 1;
                    continue;
                }
                Kind::Chained => census.pieces_in_rings += self.audit_ring(location, header)?,
                Kind::Whole => {}
            }
            found.items += 1;
            found.bytes += header.item_len();

            let hash = (&self.log, &self.hashing).hash_at(location);
            let key = self.log.key(location, header);
            let indexed = self.index.find(hash, |other| {
                (self.log.key(other, self.log.header(other)) == key).then_some(other)
            });
            ensure!(indexed == Some(location), "the key at {location:?} is indexed at {indexed:?}");
            let deadline = self.log.deadline(location, header);
            let expected = segment.first_expiry..=segment.last_expiry;
            ensure!(expected.contains(&deadline), "{deadline:?} is outside {expected:?}");
        }
        let kept = Totals { items: segment.items as usize, bytes: segment.item_bytes };
        ensure!(found == kept, "holds {found:?}, not {kept:?}");
        ensure!(
            live_bytes == segment.live_bytes as usize,
            "{live_bytes} bytes are live, not {}",
            segment.live_bytes
        );
        census.items += found.items;
        if self.log.is_counted(segment) {
            census.totals[segment.queue as usize].items += found.items;
            census.totals[segment.queue as usize].bytes += found.bytes;
        }
        Ok(())
    }

    /// Returns the number of pieces.
    fn audit_ring(&self, item: Location, header: Header) -> Result<usize, String> {
        let (mut at, mut pieces, mut bytes) = (item, 0, 0);
        loop {
            let next = self.log.neighbour(at, Link::Next);
            ensure!(
                self.log.neighbour(next, Link::Previous) == at,
                "the ring of {item:?} breaks at {next:?}"
            );
            if next == item {
                ensure!(bytes == header.value_len(), "the pieces of {item:?} hold {bytes} bytes");
                return Ok(pieces);
            }
            let piece = self.log.header(next);
            ensure!(
                piece.kind() == Kind::Piece && !piece.is_dead(),
                "the ring of {item:?} strays to {next:?}"
            );
            (at, pieces, bytes) = (next, pieces + 1, bytes + piece.value_len());
        }
    }
}
