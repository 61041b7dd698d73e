//! The bytes of the log, mapped a chunk at a time as it grows.

use crate::pages::{HUGE_PAGE_BYTES, Pages};

/// Large enough for huge pages, and a multiple of every segment size.
const CHUNK_BYTES: usize = 32 << 20;
/// No field or key of a record ends further in. Every chunk has a margin this wide, which is never
/// touched, so that none of them needs a bounds check.
const FIELD_REACH: usize = 2 * 256;

/// A byte's place in the arena. It fits in 40 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Location(pub usize);

impl Location {
    #[inline]
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0 + bytes)
    }

    #[inline]
    fn chunk_and_offset(self) -> (usize, usize) {
        (self.0 / CHUNK_BYTES, self.0 % CHUNK_BYTES)
    }
}

#[derive(Default)]
pub struct Arena {
    chunks: Vec<Pages>,
    last_shrunk_to: usize,
}

impl Arena {
    /// The bytes from `location` to at least the end of its segment.
    #[inline(always)]
    pub fn at(&self, location: Location) -> &[u8] {
        let (chunk, offset) = location.chunk_and_offset();
        &self.chunks[chunk][..CHUNK_BYTES + FIELD_REACH][offset..]
    }

    #[inline(always)]
    pub fn at_mut(&mut self, location: Location) -> &mut [u8] {
        let (chunk, offset) = location.chunk_and_offset();
        &mut self.chunks[chunk][..CHUNK_BYTES + FIELD_REACH][offset..]
    }

    #[inline]
    pub fn copy(&mut self, from: Location, to: Location, len: usize) {
        let ((from_chunk, from), (to_chunk, to)) = (from.chunk_and_offset(), to.chunk_and_offset());
        match self.chunks.get_disjoint_mut([from_chunk, to_chunk]) {
            Ok([source, target]) => target[to..to + len].copy_from_slice(&source[from..from + len]),
            Err(_) => self.chunks[to_chunk].copy_within(from..from + len, to),
        }
    }

    pub fn grow_to(&mut self, len: usize) {
        while self.chunks.len() * CHUNK_BYTES < len {
            let chunk = Pages::new(CHUNK_BYTES + HUGE_PAGE_BYTES);
            chunk.prefer_huge(CHUNK_BYTES);
            self.chunks.push(chunk);
        }
    }

    /// Gives everything past `len` back to the system.
    pub fn shrink_to(&mut self, len: usize) {
        if std::mem::replace(&mut self.last_shrunk_to, len) == len {
            return;
        }
        self.chunks.truncate(len.div_ceil(CHUNK_BYTES));
        if let Some(last) = self.chunks.get_mut(len / CHUNK_BYTES) {
            last.release_from(len % CHUNK_BYTES);
        }
    }
}
