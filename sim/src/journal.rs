//! The record of a run: always a hash and some counts, and in words when asked.

use std::fmt;

use crate::situation::Situations;

/// What a run has done so far. It outlives a panic in the server.
#[derive(Debug, Default)]
pub(crate) struct Journal {
    pub hash: u64,
    pub requests: u64,
    pub connections: usize,
    pub turns: u64,
    pub simulated_millis: i64,
    pub situations: Situations,
    /// `None` when nobody will read it.
    pub trace: Option<String>,
}

impl Journal {
    /// Adds bytes that crossed the network to the hash, with when and where they did.
    pub fn absorb(&mut self, connection: usize, bytes: &[u8]) {
        const FNV_PRIME: u64 = 0x100_0000_01b3;
        let checksum = crc32fast::hash(bytes).into();
        for word in [self.turns, self.simulated_millis as u64, connection as u64, checksum] {
            self.hash = (self.hash ^ word).wrapping_mul(FNV_PRIME).rotate_left(23);
        }
    }

    pub fn say<T: fmt::Display>(&mut self, line: impl FnOnce() -> T) {
        if let Some(trace) = &mut self.trace {
            trace.push_str(&format!("{}\n", line()));
        }
    }
}
