//! The store against a plain map, and each of its guarantees by name.

mod departures;
mod listing;
mod model;
mod room;
mod upkeep;
mod warm;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::{Cause, Marks, Store, Write};
use crate::config::{Limits, MIB};
use crate::time::{Deadline, Instant};

pub fn dice(seed: u64) -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(seed)
}

/// 20 bytes, as in the benchmarks.
pub fn key(number: usize) -> Vec<u8> {
    format!("key:{number:016}").into_bytes()
}

pub fn until(millis: u64) -> Deadline {
    Deadline::at(Instant(millis))
}

pub fn write(deadline: Deadline) -> Write {
    Write { flags: 0, deadline, marks: Marks::default(), token: None }
}

pub fn limits(mebibytes: usize) -> Limits {
    Limits { memory_bytes: mebibytes * MIB, value_bytes: MIB, sticky_bytes: 0 }
}

/// What the commands do, in the few forms that tests need.
impl Store {
    pub fn of(mebibytes: usize) -> Self {
        Self::new(limits(mebibytes), true, 7, 0)
    }

    pub fn set(&mut self, key: &[u8], value_len: usize, deadline: Deadline) {
        self.put(&self.key(key), &vec![b'v'; value_len], write(deadline))
            .expect("a store succeeds");
    }

    pub fn get(&mut self, key: &[u8]) -> bool {
        self.find(&self.key(key)).map(|mut entry| entry.mark_used()).is_some()
    }

    pub fn has(&mut self, key: &[u8]) -> bool {
        self.find(&self.key(key)).is_some()
    }

    pub fn delete(&mut self, key: &[u8]) {
        self.bury(&self.key(key), Cause::Deleted);
    }

    /// Lets time pass as an idle server does, and returns the most work that one slice took.
    pub fn idle_until(&mut self, end: Instant) -> usize {
        let mut longest_slice = 0;
        loop {
            let before = self.work();
            let due = self.upkeep();
            longest_slice = longest_slice.max(self.work() - before);
            match due.filter(|&due| due <= end) {
                Some(due) => self.advance(due),
                None => break self.advance(end),
            }
        }
        longest_slice
    }

    #[track_caller]
    pub fn assert_sound(&self) {
        let bytes = self.audit().unwrap();
        assert!(bytes <= self.ceiling_bytes, "{bytes} bytes are in use: {:?}", self.usage());
    }
}
