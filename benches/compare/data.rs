//! Keys and values, computed from an item's number so that any reply can be checked.

use std::sync::LazyLock;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// What each `append` adds.
pub const SUFFIX: &[u8] = b",appended!";

/// The shortest key that holds the prefix and the item's number.
pub const SHORTEST_KEY: usize = 12;

/// Every value is a window on this, at an offset that its number gives.
static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = SmallRng::seed_from_u64(0);
    (0..2 << 20).map(|_| random.random()).collect()
});

/// Prime, so that numbers a power of two apart get different windows. Small, so that the windows
/// stay in the generator's processor cache.
const WINDOWS: u32 = 65_521;

/// A counter starts this far above the one before, which is further than any run takes it.
const COUNTER_SPACING: u64 = 1_000_000;

/// What the values are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Values {
    /// Bytes that never change.
    Fixed,
    /// Bytes followed by any number of [`SUFFIX`]es.
    Lists,
    /// Decimal numbers that grow.
    Counters,
}

/// A family of items.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Data {
    pub key_bytes: usize,
    pub value_bytes: usize,
    pub values: Values,
    /// Items take these in turn.
    pub exptimes: [u32; 3],
}

impl Data {
    /// Fixed values that last an hour.
    pub const fn sized(key_bytes: usize, value_bytes: usize) -> Self {
        Self { key_bytes, value_bytes, values: Values::Fixed, exptimes: [3600; 3] }
    }

    pub const fn lasting(self, exptime: u32) -> Self {
        Self { exptimes: [exptime; 3], ..self }
    }

    pub fn item_bytes(&self) -> usize {
        self.key_bytes + self.value_bytes
    }

    /// How many items' keys and values add up to `megabytes`.
    pub fn items_in(&self, megabytes: usize) -> u32 {
        ((megabytes << 20) / self.item_bytes()) as u32
    }

    pub fn exptime(&self, item: u32) -> u32 {
        self.exptimes[item as usize % self.exptimes.len()]
    }

    pub fn write_key(&self, item: u32, output: &mut Vec<u8>) {
        output.extend_from_slice(b"key:");
        output.resize(output.len() + self.key_bytes - SHORTEST_KEY, b'-');
        output.extend_from_slice(&hexadecimal(item));
    }

    pub fn is_key(&self, item: u32, key: &[u8]) -> bool {
        key.len() == self.key_bytes && key.ends_with(&hexadecimal(item))
    }

    /// The value that a `set` stores.
    pub fn value<'a>(&self, item: u32, digits: &'a mut itoa::Buffer) -> &'a [u8] {
        match self.values {
            Values::Fixed | Values::Lists => self.window(item),
            Values::Counters => digits.format(first_count(item)).as_bytes(),
        }
    }

    pub fn is_value(&self, item: u32, value: &[u8]) -> bool {
        match self.values {
            Values::Fixed => value == self.window(item),
            Values::Lists => value
                .strip_prefix(self.window(item))
                .is_some_and(|rest| rest.chunks(SUFFIX.len()).all(|chunk| chunk == SUFFIX)),
            Values::Counters => decimal(value).is_some_and(|count| is_count(item, count)),
        }
    }

    fn window(&self, item: u32) -> &'static [u8] {
        &NOISE[(item % WINDOWS) as usize..][..self.value_bytes]
    }
}

/// Whether `item`'s counter can have reached `count`.
pub fn is_count(item: u32, count: u64) -> bool {
    count.wrapping_sub(first_count(item)) < COUNTER_SPACING
}

pub fn decimal(digits: &[u8]) -> Option<u64> {
    // `str::parse` would need a UTF-8 check first, which shows in the generator's profile.
    let number = digits.iter().try_fold(0_u64, |high, &digit| {
        high.checked_mul(10)?.checked_add(char::from(digit).to_digit(10)?.into())
    });
    number.filter(|_| !digits.is_empty())
}

/// Thirteen digits long, so that no increment changes a value's length.
fn first_count(item: u32) -> u64 {
    (1_000_000 + u64::from(item)) * COUNTER_SPACING
}

fn hexadecimal(item: u32) -> [u8; 8] {
    std::array::from_fn(|place| b"0123456789abcdef"[(item >> (28 - 4 * place)) as usize & 15])
}
