//! Keys: how they are hashed and compared.

use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::quality::FoldHasher;

use super::log::Sighting;

/// A key with its hash.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    pub bytes: &'a [u8],
    pub(super) hash: u64,
    /// Where [`Store::warm`] saw what is probably its item.
    pub(super) sighting: Sighting,
}

/// Spares keys of the commonest lengths a call to `memcmp`.
#[inline(always)]
pub fn is_same_key(a: &[u8], b: &[u8]) -> bool {
    match a.len() {
        len if len != b.len() => false,
        16..=32 => {
            (a.first_chunk::<16>() == b.first_chunk()) & (a.last_chunk::<16>() == b.last_chunk())
        }
        _ => a == b,
    }
}

pub struct Hashing {
    seed: u64,
    shared_seed: SharedSeed,
}

impl Hashing {
    pub fn new(seed: u64) -> Self {
        Self { seed, shared_seed: SharedSeed::from_u64(seed) }
    }

    #[inline(always)]
    pub fn hash(&self, bytes: &[u8]) -> u64 {
        let mut hasher = FoldHasher::with_seed(self.seed, &self.shared_seed);
        match (bytes.first_chunk(), bytes.last_chunk(), bytes.len()) {
            // The commonest lengths, which `write` would leave to a call.
            (Some(first), Some(last), len @ ..=32) => {
                hasher.write_u128(u128::from_le_bytes(*first));
                hasher.write_u128(u128::from_le_bytes(*last));
                hasher.write_u8(len as u8);
            }
            _ => hasher.write(bytes),
        }
        hasher.finish()
    }
}
