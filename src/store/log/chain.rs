//! Long values, kept as a ring of pieces through the item's own record.
//!
//! Any record of the ring can move alone, so the work of cleaning a segment never depends on how
//! long the values in it are, and an append or a new deadline leaves the value where it is.

use super::record::{self, Header, Kind, Link, PIECE_HEADER_BYTES};
use super::{Arena, Item, Location, Log, Placement};
use crate::pages::copy_to_cold;

/// A shorter piece would be mostly header.
const SHORTEST_PIECE_BYTES: usize = 64;
/// Headers are read in whole words, so one must not end too near its segment's end.
const PIECE_ROOM: usize = PIECE_HEADER_BYTES + 8;

/// Where the bytes of new pieces come from.
#[derive(Clone, Copy)]
enum Source<'a> {
    Slice(&'a [u8]),
    Arena(Location),
}

/// Names a value's bytes, until the store next makes room.
#[derive(Clone, Copy, Debug)]
pub struct ValueRef {
    /// The first byte of a whole value, or the first piece of a chained one.
    start: Location,
    len: usize,
    chained: bool,
}

/// A value's bytes, in order.
#[derive(Clone)]
pub struct Chunks<'a> {
    arena: &'a Arena,
    rest: ValueRef,
}

impl<'a> Iterator for Chunks<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        if self.rest.len == 0 {
            return None;
        }
        let bytes = self.arena.at(self.rest.start);
        let chunk = if self.rest.chained {
            self.rest.start = record::link(bytes, Link::Next);
            &bytes[PIECE_HEADER_BYTES..Header::read(bytes).record_len()]
        } else {
            &bytes[..self.rest.len]
        };
        self.rest.len -= chunk.len();
        Some(chunk)
    }
}

impl Log {
    #[inline(always)]
    pub fn value_of(&self, item: &Item) -> ValueRef {
        let chained = item.header.kind() == Kind::Chained;
        let start = match chained {
            true => self.neighbour(item.location, Link::Next),
            false => item.location.plus(item.header.value_at()),
        };
        ValueRef { start, len: item.header.value_len(), chained }
    }

    #[inline(always)]
    pub fn whole_value(&self, item: &Item) -> Option<&[u8]> {
        let Item { location, header, .. } = *item;
        match header.kind() {
            Kind::Whole => Some(&self.arena.at(location)[header.value_at()..header.item_len()]),
            _ => None,
        }
    }

    #[inline]
    pub fn chunks(&self, value: ValueRef) -> Chunks<'_> {
        Chunks { arena: &self.arena, rest: value }
    }

    pub fn neighbour(&self, of: Location, link: Link) -> Location {
        record::link(self.arena.at(of), link)
    }

    pub(super) fn join(&mut self, first: Location, second: Location) {
        record::set_link(self.arena.at_mut(first), Link::Next, second);
        record::set_link(self.arena.at_mut(second), Link::Previous, first);
    }

    /// Puts `parts` into the ring behind the record at `after`.
    pub(super) fn insert_parts(&mut self, mut after: Location, parts: [&[u8]; 2], to: Placement) {
        for part in parts {
            after = self.insert_pieces(after, Source::Slice(part), part.len(), to);
        }
    }

    /// Returns the last piece written.
    fn insert_pieces(
        &mut self,
        mut after: Location,
        source: Source<'_>,
        len: usize,
        to: Placement,
    ) -> Location {
        let mut done = 0;
        while done < len {
            let at = self.reserve(to.queue, PIECE_ROOM + (len - done).min(SHORTEST_PIECE_BYTES));
            let (_, offset) = self.place_of(at);
            let taken = (len - done).min(self.segment_bytes() - offset - PIECE_ROOM);
            let previous = self.header(after);
            // Joining neighbours again keeps moves from cutting a value ever finer.
            let adjoins = previous.kind() == Kind::Piece && after.plus(previous.record_len()) == at;
            let header_len = if adjoins {
                record::set_piece_len(self.arena.at_mut(after), previous.value_len() + taken);
                0
            } else {
                let next = self.neighbour(after, Link::Next);
                Header::write_piece(self.arena.at_mut(at), taken);
                self.join(after, at);
                self.join(at, next);
                after = at;
                PIECE_HEADER_BYTES
            };
            let target = at.plus(header_len);
            match source {
                Source::Slice(bytes) => copy_to_cold(
                    &mut self.arena.at_mut(target)[..taken],
                    &bytes[done..done + taken],
                ),
                Source::Arena(from) => self.arena.copy(from.plus(done), target, taken),
            }
            self.commit(at, header_len + taken, to);
            done += taken;
        }
        after
    }

    /// Takes a piece out of its ring, and returns the record before it.
    fn unlink(&mut self, piece: Location) -> Location {
        let previous = self.neighbour(piece, Link::Previous);
        self.join(previous, self.neighbour(piece, Link::Next));
        previous
    }

    pub fn move_piece(&mut self, piece: Location, to: Placement) {
        let header = self.header(piece);
        let previous = self.unlink(piece);
        self.insert_pieces(
            previous,
            Source::Arena(piece.plus(PIECE_HEADER_BYTES)),
            header.value_len(),
            to,
        );
        self.kill(piece, header.record_len());
    }

    /// Adds `bytes` at one end of the ring of the item at `item`.
    pub(super) fn extend_ring(&mut self, item: Location, end: Link, bytes: &[u8], to: Placement) {
        let edge = self.neighbour(item, end);
        let header = self.header(edge);
        // A short piece at that end is taken in, or small appends would each cost a header.
        let mut absorbed = std::mem::take(&mut self.scratch);
        absorbed.clear();
        if header.value_len() < self.longest_whole_value() {
            absorbed
                .extend_from_slice(&self.arena.at(edge)[PIECE_HEADER_BYTES..header.record_len()]);
            self.unlink(edge);
            self.kill(edge, header.record_len());
        }
        match end {
            Link::Previous => self.insert_parts(self.neighbour(item, end), [&absorbed, bytes], to),
            Link::Next => self.insert_parts(item, [bytes, &absorbed], to),
        }
        self.scratch = absorbed;
    }

    pub(super) fn kill_pieces(&mut self, item: Location) {
        let mut piece = self.neighbour(item, Link::Next);
        while piece != item {
            self.kill(piece, self.header(piece).record_len());
            piece = self.neighbour(piece, Link::Next);
        }
    }
}
