//! The only source of chance.

use std::ops::RangeInclusive;

/// A seeded generator that gives the same numbers on every platform.
#[derive(Debug)]
pub(crate) struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// The dice of one step. They owe nothing to other steps, so shrinking can leave those out.
    pub fn for_step(seed: u64, step: usize) -> Self {
        Self::new(Self::new(Self::new(seed).any() ^ step as u64).any())
    }

    pub fn any(&mut self) -> u64 {
        self.0.u64(..)
    }

    pub fn within(&mut self, range: RangeInclusive<u64>) -> u64 {
        self.0.u64(range)
    }

    pub fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        self.within(*range.start() as u64..=*range.end() as u64) as usize
    }

    /// From 1 to `most`, with every order of magnitude as likely as any other.
    pub fn scale(&mut self, most: u64) -> u64 {
        let low = 1 << self.within(0..=most.ilog2().into());
        self.within(low..=most.min(low + (low - 1)))
    }

    pub fn percent(&mut self, chance: u8) -> bool {
        chance > 0 && self.0.u8(0..100) < chance
    }

    pub fn maybe<T>(&mut self, chance: u8, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.percent(chance).then(|| make(self))
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.size(0..=choices.len() - 1)].clone()
    }

    pub fn weighted<T: Clone>(&mut self, choices: &[(u64, T)]) -> T {
        let mut roll = self.within(1..=choices.iter().map(|(weight, _)| weight).sum());
        let chosen = choices.iter().find(|(weight, _)| {
            roll = roll.saturating_sub(*weight);
            roll == 0
        });
        chosen.expect("the roll is at most the sum").1.clone()
    }

    /// Switches some choices off and makes others common. An even mix of everything is poor at
    /// reaching the states that take many of one thing and none of another.
    pub fn skew<T: Clone>(&mut self, choices: &[(u64, T)]) -> Vec<(u64, T)> {
        let mut skewed = choices.to_vec();
        // The first is spared, so that something is always left.
        skewed[1..].iter_mut().for_each(|(weight, _)| *weight *= self.pick(&[0, 1, 1, 4]));
        skewed
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.0.u8(..)).collect()
    }
}
