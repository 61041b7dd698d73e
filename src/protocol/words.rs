//! A command line, word by word.

use super::{Failure, KEY_BYTES};
use crate::decimal;
use crate::time::Exptime;

/// What is left of a line. Words are parted by one or more spaces.
#[derive(Clone, Copy)]
pub(super) struct Words<'a>(pub &'a [u8]);

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.skip_spaces();
        let word;
        (word, self.0) = self.0.split_at(find(b' ', self.0).unwrap_or(self.0.len()));
        (!word.is_empty()).then_some(word)
    }
}

impl<'a> Words<'a> {
    #[inline]
    pub fn skip_spaces(&mut self) {
        while let [b' ', rest @ ..] = self.0 {
            self.0 = rest;
        }
    }

    #[inline]
    pub fn trim_end(&mut self) {
        while let [rest @ .., b' '] = self.0 {
            self.0 = rest;
        }
    }

    /// Takes a final `noreply` off the line, and returns whether there was one.
    #[inline]
    pub fn take_noreply(&mut self) -> bool {
        self.trim_end();
        self.0.strip_suffix(b" noreply").map(|rest| self.0 = rest).is_some()
    }

    #[inline]
    pub fn word(&mut self) -> Result<&'a [u8], Failure> {
        self.next().ok_or(Failure::BadFormat)
    }

    #[inline]
    pub fn key(&mut self) -> Result<&'a [u8], Failure> {
        self.next().filter(|key| key.len() <= KEY_BYTES).ok_or(Failure::BadFormat)
    }

    #[inline]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T, Failure> {
        number(self.word()?).ok_or(Failure::BadFormat)
    }

    /// A byte count that can be believed, so that the block can be swallowed.
    #[inline]
    pub fn block_len(&mut self) -> Result<usize, Failure> {
        let len = self.number()?;
        if len < i32::MAX as usize - 1 { Ok(len) } else { Err(Failure::BadFormat) }
    }

    #[inline]
    pub fn exptime(&mut self, if_bad: Failure) -> Result<Exptime, Failure> {
        Exptime::parse(self.word()?).ok_or(if_bad)
    }

    pub fn finish(mut self) -> Result<(), Failure> {
        self.next().map_or(Ok(()), |_| Err(Failure::BadFormat))
    }

    /// Whether every word is short enough to be a key. Looks at about one byte in twenty.
    #[inline]
    pub fn are_keys(mut self) -> bool {
        while let Some(window) = self.0.get(..=KEY_BYTES) {
            match memchr::memrchr(b' ', window) {
                Some(space) => self.0 = &self.0[space + 1..],
                None => return false,
            }
        }
        true
    }
}

#[inline]
pub(super) fn number<T: TryFrom<u64>>(word: &[u8]) -> Option<T> {
    decimal::parse(word.strip_prefix(b"+").unwrap_or(word))?.try_into().ok()
}

/// Where a byte first is. Made for short distances, where a call to `memchr` costs more than the
/// search.
#[inline(always)]
pub(super) fn find(needle: u8, bytes: &[u8]) -> Option<usize> {
    let position_in = |block: &[u8; 16]| {
        let matches =
            wide::u8x16::from_array(*block).simd_eq(wide::u8x16::splat(needle)).to_bitmask();
        (matches != 0).then(|| matches.trailing_zeros() as usize)
    };
    let Some(last) = bytes.last_chunk() else {
        return bytes.iter().position(|&byte| byte == needle);
    };
    for (index, block) in bytes.as_chunks().0.iter().enumerate() {
        if let Some(position) = position_in(block) {
            return Some(index * 16 + position);
        }
    }
    position_in(last).map(|position| bytes.len() - 16 + position)
}
