//! The only source of chance.

use std::ops::RangeInclusive;

/// A seeded generator that gives the same numbers on every platform.
#[derive(Debug)]
pub(crate) struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn within(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.0.u64(range)
    }

    pub fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        self.within(*range.start() as u64..=*range.end() as u64) as usize
    }

    pub fn percent(&mut self, chance: u8) -> bool {
        chance > 0 && self.0.u8(0..100) < chance
    }
}
