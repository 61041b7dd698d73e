//! Which requests are sent, whatever their wire format.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::wire::Protocol;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Get,
    Gets,
    Set,
    Cas { token: u64 },
    Append,
    Incr,
    Touch,
    Delete,
}

#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub command: Command,
    pub item: u32,
}

/// How items are picked.
#[derive(Clone, Copy, Debug)]
pub enum Keys {
    /// Any of the first so many.
    Uniform(u32),
    /// The first so many, by Zipf's law with exponent 1.
    Zipf(u32),
    /// Each of the first so many in turn, in a scattered order. No two connections work on one
    /// item at once, so commands that depend on each other have one possible outcome.
    Scattered(u32),
    /// This one, the next, and so on.
    From(u32),
}

/// What a client sends once it has the answer to a read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Then {
    Nothing,
    /// Look-aside caching.
    SetIfMissing,
    Set,
    Cas,
}

/// What the clients do.
#[derive(Clone, Copy, Debug)]
pub struct Traffic {
    pub protocol: Protocol,
    pub connections: usize,
    /// Requests in a round trip.
    pub depth: usize,
    /// Whether the reads of a round trip travel as one multi-get.
    pub multiget: bool,
    pub keys: Keys,
    pub read: Command,
    pub write: Command,
    pub write_percent: u32,
    pub then: Then,
}

impl Traffic {
    /// 32 requests a round trip on 16 connections, a tenth of them sets.
    pub const fn pipelined(keys: Keys) -> Self {
        Self {
            protocol: Protocol::Text,
            connections: 16,
            depth: 32,
            multiget: false,
            keys,
            read: Command::Get,
            write: Command::Set,
            write_percent: 10,
            then: Then::Nothing,
        }
    }

    /// One request at a time on 64 connections, a tenth of them sets.
    pub const fn single(keys: Keys) -> Self {
        Self { connections: 64, depth: 1, ..Self::pipelined(keys) }
    }

    /// 50 keys a `get` on 16 connections.
    pub const fn multiget(keys: Keys) -> Self {
        Self { depth: 50, multiget: true, write_percent: 0, ..Self::pipelined(keys) }
    }

    /// 32 sets a round trip on 16 connections.
    pub const fn sets(keys: Keys) -> Self {
        Self { write_percent: 100, ..Self::pipelined(keys) }
    }

    /// Multi-gets on one connection, so that the server sees them in the order drawn.
    pub const fn ordered_reads(keys: Keys) -> Self {
        Self { connections: 1, depth: 200, ..Self::multiget(keys) }
    }

    /// What follows `request`. `found` has the item's CAS token if it was a hit.
    pub fn follow_up(&self, request: Request, found: Option<u64>) -> Option<Request> {
        let command = match (self.then, found) {
            _ if request.command != self.read => return None,
            (Then::Set, _) | (Then::SetIfMissing, None) => Command::Set,
            (Then::Cas, Some(token)) => Command::Cas { token },
            _ => return None,
        };
        Some(Request { command, ..request })
    }
}

/// An endless run of requests, the same for the same seed.
pub struct Requests {
    traffic: Traffic,
    random: SmallRng,
    drawn: u32,
}

impl Requests {
    pub fn new(traffic: Traffic, seed: u64) -> Self {
        Self { traffic, random: SmallRng::seed_from_u64(seed), drawn: 0 }
    }

    pub fn draw(&mut self) -> Request {
        let item = match self.traffic.keys {
            Keys::Uniform(count) => self.random.random_range(0..count),
            Keys::Zipf(count) => {
                // The inverse of the continuous form: rank k has weight ln(1 + 1/k).
                let rank = f64::from(count + 1).powf(self.random.random());
                scatter(rank as u32, count)
            }
            Keys::Scattered(count) => scatter(self.drawn, count),
            Keys::From(first) => first + self.drawn,
        };
        self.drawn += 1;
        let writes = self.random.random_range(0..100) < self.traffic.write_percent;
        Request { command: if writes { self.traffic.write } else { self.traffic.read }, item }
    }
}

/// Permutes `0..count`, so that neighbours in rank were not stored next to each other.
fn scatter(rank: u32, count: u32) -> u32 {
    const PRIME: u64 = 2_654_435_761;
    (u64::from(rank) * PRIME % u64::from(count)) as u32
}
