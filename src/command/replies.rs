//! Replies on their way to a socket.

use crate::protocol::Output;
use crate::store::{Store, ValueRef};

/// From this length, sending a value from where it lies beats copying it.
pub(super) const LENT_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Replies {
    pub out: Output,
    /// Long values that still lie in the store, each with its place in the output. They must be
    /// sent or copied before anything [could move them](super::Cache::spares_lent_values).
    lent: Vec<(usize, ValueRef)>,
    lent_bytes: usize,
    /// The longest value that the connection could hold if its socket took nothing.
    pub room: usize,
    /// After [`Flow::NeedsRoom`](super::Flow::NeedsRoom), how much.
    pub needed_room: usize,
    /// At this length, the replies should be sent before more are made.
    pub full_at: usize,
}

impl Replies {
    #[inline]
    pub fn has_room_for(&mut self, bytes: usize) -> bool {
        self.needed_room = bytes;
        bytes <= self.room
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        // Lent bytes count for less, since they are copied only if the socket is full.
        self.out.len() + self.lent_bytes / 4 >= self.full_at
    }

    #[inline]
    pub fn has_lent_values(&self) -> bool {
        self.lent_bytes > 0
    }

    pub(super) fn lend(&mut self, value: ValueRef, len: usize) {
        self.lent.push((self.out.len(), value));
        self.lent_bytes += len;
    }

    /// All the bytes, in order.
    pub fn parts<'a>(&'a self, store: &'a Store) -> impl Iterator<Item = &'a [u8]> + Clone {
        let written = self.out.written();
        let starts = [0].into_iter().chain(self.lent.iter().map(|&(at, _)| at));
        let up_to_last_value = starts.zip(&self.lent).flat_map(move |(start, &(at, value))| {
            [&written[start..at]].into_iter().chain(store.chunks(value))
        });
        up_to_last_value.chain([&written[self.lent.last().map_or(0, |&(at, _)| at)..]])
    }

    /// Keeps at most `capacity` bytes of memory.
    #[inline]
    pub fn clear(&mut self, capacity: usize) {
        self.out.clear(capacity);
        self.lent.clear();
        self.lent_bytes = 0;
    }
}
