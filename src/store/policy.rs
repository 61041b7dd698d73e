//! Which queue gives up a segment, and which of its items are spared: S3-FIFO, with a large and
//! adaptive first queue.
//!
//! New items wait on probation. Those that were used there move to the main queue, where each
//! use earns another lap. Sessions and locks are often first read long after they are written,
//! so probation gets at least 3/8 of the cache, and more while its victims are the ones missed.

use super::departures::{Cause, Departure};
use super::log::{Log, Queue, SegmentId};

const SHARE_STEPS: usize = 32;
const PROBATION_SHARES: std::ops::RangeInclusive<usize> = 12..=24;
/// A round is a quarter of a cache's worth of writes.
const ROUNDS_PER_CACHE: usize = 4;
/// Where the count of written bytes starts, so that restored items can be older than any write.
const BIRTH_BYTES: u64 = 1 << 41;

/// One queue's victims in this round, and how many recent ones came back.
#[derive(Clone, Copy, Default)]
struct Regret {
    evicted: u64,
    returned: u64,
}

pub struct Policy {
    /// By clients, in all.
    written_bytes: u64,
    round_bytes: u64,
    round: u64,
    round_ends_at: u64,
    /// In [`SHARE_STEPS`].
    probation_share: usize,
    probation: Regret,
    main: Regret,
    segments_judged: u64,
    has_evicted: bool,
}

impl Policy {
    pub fn new(memory_bytes: usize) -> Self {
        let mut policy = Self {
            written_bytes: BIRTH_BYTES,
            round_bytes: 0,
            round: 0,
            round_ends_at: 0,
            probation_share: *PROBATION_SHARES.start(),
            probation: Regret::default(),
            main: Regret::default(),
            segments_judged: 0,
            has_evicted: false,
        };
        policy.set_memory(memory_bytes);
        policy
    }

    pub fn set_memory(&mut self, memory_bytes: usize) {
        self.round_bytes = (memory_bytes / ROUNDS_PER_CACHE) as u64;
        self.round_ends_at = self.written_bytes + self.round_bytes;
    }

    /// The clock by which segments age.
    #[inline]
    pub fn written_bytes(&self) -> u64 {
        self.written_bytes
    }

    /// The age of what joins a queue now. The main queue must also turn while nothing is written.
    #[inline]
    pub fn age_in(&self, queue: Queue) -> u64 {
        self.written_bytes + if queue == Queue::Main { self.segments_judged } else { 0 }
    }

    #[inline]
    pub fn round(&self) -> u64 {
        self.round
    }

    #[inline]
    pub fn has_evicted(&self) -> bool {
        self.has_evicted
    }

    #[inline]
    pub fn count_write(&mut self, bytes: usize) {
        self.written_bytes += bytes as u64;
        if self.written_bytes >= self.round_ends_at {
            self.end_round();
        }
    }

    /// Gives a step more to the queue whose victims were likelier to come back.
    #[cold]
    fn end_round(&mut self) {
        let (probation, main) =
            (std::mem::take(&mut self.probation), std::mem::take(&mut self.main));
        // A main queue that evicted nothing is taken to regret one victim in ten.
        let grow = u128::from(probation.returned) * u128::from(main.evicted + 10)
            > u128::from(main.returned + 1) * u128::from(probation.evicted);
        let share = if grow { self.probation_share + 1 } else { self.probation_share - 1 };
        self.probation_share = share.clamp(*PROBATION_SHARES.start(), *PROBATION_SHARES.end());
        self.round += 1;
        self.round_ends_at = self.written_bytes + self.round_bytes;
    }

    /// The heat that a new key starts with. One that was evicted lately has proved itself.
    #[inline]
    pub fn welcome(&mut self, departure: Option<Departure>) -> u8 {
        let regret = match departure
            .filter(|it| it.rounds_ago <= ROUNDS_PER_CACHE as u64)
            .map(|it| it.cause)
        {
            Some(Cause::EvictedOnProbation) => &mut self.probation,
            Some(Cause::EvictedFromMain) => &mut self.main,
            _ => return 0,
        };
        regret.returned += 1;
        1
    }

    pub fn victim(&self, log: &Log) -> Option<SegmentId> {
        let main_bytes = log.totals_of(Queue::Main).bytes;
        let probation_bytes =
            log.totals_of(Queue::Fresh).bytes + log.totals_of(Queue::Carried).bytes;
        let main = log.oldest_in_main().filter(|_| main_bytes > 0);
        let Some((age, probation)) = log.oldest_on_probation() else { return main };
        let too_young = self.written_bytes - age < self.round_bytes;
        let under_share =
            probation_bytes * SHARE_STEPS < (probation_bytes + main_bytes) * self.probation_share;
        main.filter(|_| too_young || under_share).or(Some(probation))
    }

    /// Takes note of what evicting one segment did to its items.
    pub fn count_eviction(&mut self, from: Queue, evicted: u64) {
        let regret = if from.is_probation() { &mut self.probation } else { &mut self.main };
        regret.evicted += evicted;
        self.has_evicted |= evicted > 0;
        self.segments_judged += 1;
    }
}
