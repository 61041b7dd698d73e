//! The bytes of replies, as they are written.

use std::fmt::{self, Display};

/// A growing buffer. Unlike a vector's, its spare room is initialized, so a short write is one
/// comparison and a store or two.
#[derive(Default)]
pub(crate) struct Output {
    space: Vec<u8>,
    len: usize,
}

impl Output {
    #[inline]
    pub fn written(&self) -> &[u8] {
        &self.space[..self.len]
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Keeps at most `capacity` bytes of memory.
    #[inline]
    pub fn clear(&mut self, capacity: usize) {
        self.len = 0;
        if self.space.len() > capacity {
            self.space = Vec::new();
        }
    }

    pub fn into_vec(mut self) -> Vec<u8> {
        self.space.truncate(self.len);
        self.space
    }

    /// The next `len` bytes, which the caller must fill.
    #[inline(always)]
    fn claim(&mut self, len: usize) -> &mut [u8] {
        let (start, end) = (self.len, self.len + len);
        if end > self.space.len() {
            self.grow(end);
        }
        self.len = end;
        &mut self.space[start..end]
    }

    /// The vector doubles, but only what is about to be used is touched.
    #[cold]
    #[inline(never)]
    fn grow(&mut self, len: usize) {
        self.space.resize(len + 4096, 0);
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.claim(bytes.len()).copy_from_slice(bytes);
        self
    }

    /// For a constant.
    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self, bytes: &[u8; N]) -> &mut Self {
        *self.claim(N).first_chunk_mut().expect("N bytes were claimed") = *bytes;
        self
    }

    /// Spares keys of the commonest lengths a call to `memcpy`.
    #[inline(always)]
    pub(super) fn key(&mut self, key: &[u8]) -> &mut Self {
        let (Some(first), Some(last), ..=32) =
            (key.first_chunk::<16>(), key.last_chunk::<16>(), key.len())
        else {
            return self.bytes(key);
        };
        let room = self.claim(key.len());
        *room.first_chunk_mut().expect("the key has as many") = *first;
        *room.last_chunk_mut().expect("the key has as many") = *last;
        self
    }

    #[inline]
    pub(super) fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.bytes(itoa::Buffer::new().format(number).as_bytes())
    }

    /// Faster than [`number`](Self::number) for most flags and lengths.
    #[inline(always)]
    pub(super) fn small_number(&mut self, number: usize) -> &mut Self {
        let digit = |place: usize| b'0' + (number / place % 10) as u8;
        match number {
            0..10 => self.array(&[digit(1)]),
            10..100 => self.array(&[digit(10), digit(1)]),
            100..1000 => self.array(&[digit(100), digit(10), digit(1)]),
            _ => self.number(number),
        }
    }

    #[inline]
    pub(super) fn line(&mut self, line: &str) -> &mut Self {
        self.bytes(line.as_bytes()).array(b"\r\n")
    }

    pub fn display(&mut self, value: impl Display) -> &mut Self {
        fmt::write(self, format_args!("{value}")).expect("every write is taken");
        self
    }
}

impl fmt::Write for Output {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.bytes(text.as_bytes());
        Ok(())
    }
}
