//! Bytes that one connection holds.

/// A queue of bytes whose capacity is always chosen, never doubled behind the budget's back.
#[derive(Default)]
pub(super) struct Buffer {
    /// As long as its capacity.
    space: Vec<u8>,
    start: usize,
    end: usize,
}

impl Buffer {
    /// Holds the vector's bytes from `start` on.
    pub fn adopt(mut space: Vec<u8>, start: usize) -> Self {
        space.shrink_to_fit();
        Self { end: space.len(), space, start }
    }

    #[inline]
    pub fn copy_of(bytes: &[u8]) -> Self {
        if bytes.is_empty() { Self::default() } else { Self::adopt(bytes.to_vec(), 0) }
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.space[self.start..self.end]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    #[inline]
    pub fn capacity(&self) -> usize {
        self.space.len()
    }

    /// Gives the memory back with the last byte.
    pub fn consume(&mut self, len: usize) {
        self.start += len;
        if self.is_empty() {
            *self = Self::default();
        }
    }

    /// Moves the bytes to the front if that frees as much as it moves, so that the cost is linear.
    pub fn compact_if_cheap(&mut self) {
        if self.start >= self.len() {
            self.compact();
        }
    }

    fn compact(&mut self) {
        if self.start > 0 {
            self.space.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, self.len());
        }
    }

    /// Makes room for `capacity` bytes in all.
    pub fn grow_to(&mut self, capacity: usize) {
        self.compact();
        if let Some(more) = capacity.checked_sub(self.capacity()) {
            self.space.reserve_exact(more);
            self.space.resize(capacity, 0);
        }
    }

    /// Like [`grow_to`](Self::grow_to), in memory that need not be cleared first.
    pub fn grow_into(&mut self, mut used: Self, capacity: usize) {
        used.space.truncate(capacity);
        used.space.shrink_to_fit();
        (used.start, used.end) = (0, 0);
        used.grow_to(capacity);
        used.space[..self.len()].copy_from_slice(self.bytes());
        used.end = self.len();
        *self = used;
    }

    pub fn spare(&mut self) -> &mut [u8] {
        &mut self.space[self.end..]
    }

    /// Counts the first bytes of the spare room as written.
    pub fn commit(&mut self, len: usize) {
        self.end += len;
    }
}
