//! A command line, word by word.

use std::hint::cold_path;

use wide::u8x16;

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
    #[inline(always)]
    pub fn skip_spaces(&mut self) {
        let [b' ', rest @ ..] = self.0 else { return };
        self.0 = rest;
        while let [b' ', rest @ ..] = self.0 {
            cold_path();
            self.0 = rest;
        }
    }

    #[inline]
    pub fn trim_end(&mut self) {
        while let [rest @ .., b' '] = self.0 {
            cold_path();
            self.0 = rest;
        }
    }

    /// Takes a name off the front, if it is there with a space behind it.
    #[inline(always)]
    pub fn take_name<const N: usize>(&mut self, name_and_space: &[u8; N]) -> bool {
        let is_there = self.0.starts_with(name_and_space);
        if is_there {
            self.0 = &self.0[N - 1..];
        }
        is_there
    }

    /// Takes the next word if it is a number of digits alone, as nearly all are, in one pass.
    #[inline(always)]
    fn take_digits(&mut self) -> Option<u64> {
        let (number, rest @ ([] | [b' ', ..])) = decimal::split(self.0.strip_prefix(b" ")?)? else {
            return None;
        };
        self.0 = rest;
        Some(number)
    }

    /// Takes a final `noreply` off the line, and returns whether there was one.
    #[inline]
    pub fn take_noreply(&mut self) -> bool {
        self.trim_end();
        self.0.strip_suffix(b" noreply").map(|rest| self.0 = rest).is_some()
    }

    #[inline(always)]
    pub fn word(&mut self) -> Result<&'a [u8], Failure> {
        self.next().ok_or(Failure::BadFormat)
    }

    #[inline(always)]
    pub fn key(&mut self) -> Result<&'a [u8], Failure> {
        self.next().filter(|key| key.len() <= KEY_BYTES).ok_or(Failure::BadFormat)
    }

    #[inline(always)]
    pub fn number<T: TryFrom<u64>>(&mut self) -> Result<T, Failure> {
        match self.take_digits() {
            Some(number) => number.try_into().ok(),
            None => number(self.word()?),
        }
        .ok_or(Failure::BadFormat)
    }

    /// A byte count that can be believed, so that the block can be swallowed.
    #[inline(always)]
    pub fn block_len(&mut self) -> Result<usize, Failure> {
        let len = self.number()?;
        if len < i32::MAX as usize - 1 { Ok(len) } else { Err(Failure::BadFormat) }
    }

    #[inline(always)]
    pub fn exptime(&mut self, if_bad: Failure) -> Result<Exptime, Failure> {
        match self.take_digits() {
            Some(seconds) => seconds.try_into().ok().map(Exptime::seconds),
            None => Exptime::parse(self.word()?),
        }
        .ok_or(if_bad)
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

/// Where a byte first is.
#[inline(always)]
pub(super) fn find(needle: u8, bytes: &[u8]) -> Option<usize> {
    search(bytes, |byte| byte == needle, |block| block.simd_eq(u8x16::splat(needle)))
}

/// Where the first space or control character is.
#[inline(always)]
pub(super) fn find_blank(bytes: &[u8]) -> Option<usize> {
    search(bytes, |byte| byte <= b' ', |block| block.min(u8x16::splat(b' ')).simd_eq(block))
}

/// Made for short distances, where a call to `memchr` costs more than the search.
#[inline(always)]
fn search(
    bytes: &[u8],
    is_match: impl Fn(u8) -> bool,
    matching: impl Fn(u8x16) -> u8x16,
) -> Option<usize> {
    let matches_in = |block: &[u8; 16]| matching(u8x16::from_array(*block)).to_bitmask();
    let mut rest = bytes;
    while let Some((pair, after)) = rest.split_first_chunk::<32>() {
        let blocks = pair.as_chunks().0;
        match matches_in(&blocks[0]) | matches_in(&blocks[1]) << 16 {
            0 => rest = after,
            matches => return Some(bytes.len() - rest.len() + matches.trailing_zeros() as usize),
        }
    }
    let position = match (rest.first_chunk(), rest.last_chunk()) {
        // These two overlap.
        (Some(first), Some(last)) => {
            let matches = matches_in(first) | matches_in(last) << (rest.len() - 16);
            (matches != 0).then(|| matches.trailing_zeros() as usize)
        }
        _ => rest.iter().position(|&byte| is_match(byte)),
    };
    Some(bytes.len() - rest.len() + position?)
}
