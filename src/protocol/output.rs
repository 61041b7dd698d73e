//! The bytes of replies, as they are written.

use std::fmt::{self, Display};

/// Enough for any key, even in base64, with the numbers that go with it.
const PEN_BYTES: usize = 512;

/// For each number below 1000: its digits, and in the last byte how many they are.
static SMALL_NUMBERS: [[u8; 4]; 1000] = {
    let mut table = [[0; 4]; 1000];
    let mut number = 0;
    while number < table.len() {
        let (hundreds, tens, ones) = (
            b'0' + (number / 100) as u8,
            b'0' + (number / 10 % 10) as u8,
            b'0' + (number % 10) as u8,
        );
        table[number] = match number {
            0..10 => [ones, 0, 0, 1],
            10..100 => [tens, ones, 0, 2],
            _ => [hundreds, tens, ones, 3],
        };
        number += 1;
    }
    table
};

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

    /// The next `len` bytes, which are not yet counted as written.
    #[inline(always)]
    fn room(&mut self, len: usize) -> &mut [u8] {
        if self.space.len() < self.len + len {
            return &mut self.grow(len)[..len];
        }
        &mut self.space[self.len..self.len + len]
    }

    /// The vector doubles, but only what is about to be used is touched.
    #[cold]
    #[inline(never)]
    fn grow(&mut self, more: usize) -> &mut [u8] {
        self.space.resize(self.len + more + 4096, 0);
        &mut self.space[self.len..]
    }

    #[inline(always)]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.room(bytes.len()).copy_from_slice(bytes);
        self.len += bytes.len();
        self
    }

    /// Writes several short parts for the price of one. They fill at most [`PEN_BYTES`].
    #[inline(always)]
    pub(super) fn with_pen(&mut self, write: impl FnOnce(Pen<'_>) -> Pen<'_>) -> &mut Self {
        let start = self.len;
        let room = self.room(PEN_BYTES).first_chunk_mut().expect("as many were asked for");
        self.len = start + write(Pen { room, len: 0 }).len;
        self
    }

    /// For a constant.
    #[inline(always)]
    pub(super) fn array<const N: usize>(&mut self, bytes: &[u8; N]) -> &mut Self {
        self.with_pen(|pen| pen.array(bytes))
    }

    #[inline]
    pub(super) fn number(&mut self, number: impl itoa::Integer) -> &mut Self {
        self.with_pen(|pen| pen.number(number))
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

/// A place in room of a known size. It stays in registers, and few writes need a bounds check.
pub(super) struct Pen<'a> {
    room: &'a mut [u8; PEN_BYTES],
    len: usize,
}

impl Pen<'_> {
    #[inline(always)]
    pub fn array<const N: usize>(self, bytes: &[u8; N]) -> Self {
        self.room[self.len..self.len + N].copy_from_slice(bytes);
        Self { len: self.len + N, ..self }
    }

    /// Spares keys and tokens of the commonest lengths a call to `memcpy`.
    #[inline(always)]
    pub fn word(self, word: &[u8]) -> Self {
        assert!(word.len() <= PEN_BYTES / 4 * 3);
        let end = self.len + word.len();
        match (word.first_chunk::<16>(), word.last_chunk::<16>(), word.len()) {
            (Some(first), Some(last), ..=32) => {
                Self { len: end - 16, ..self.array(first) }.array(last)
            }
            _ => {
                self.room[self.len..end].copy_from_slice(word);
                Self { len: end, ..self }
            }
        }
    }

    #[inline(always)]
    pub fn number(self, number: impl itoa::Integer) -> Self {
        self.word(itoa::Buffer::new().format(number).as_bytes())
    }

    /// Faster than [`number`](Self::number) for most flags and lengths.
    #[inline(always)]
    pub fn small_number(self, number: usize) -> Self {
        match SMALL_NUMBERS.get(number) {
            Some(digits) => {
                Self { len: self.len + usize::from(digits[3] & 3), ..self.array(digits) }
            }
            None => self.number(number),
        }
    }
}
