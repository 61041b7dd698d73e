//! `--time-turns`: how long the loop can keep a client waiting.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use rustix::time::ClockId;

use super::clock;

/// The thread's CPU time, so that neither sleep nor other processes count. It costs a system call.
pub struct TurnTimes {
    micros: Histogram<u64>,
    last: Duration,
}

impl TurnTimes {
    pub fn start() -> Self {
        let micros = Histogram::new_with_max(60_000_000, 3).expect("these bounds are valid");
        Self { micros, last: clock::read(ClockId::ThreadCPUTime) }
    }

    pub fn end_turn(&mut self) {
        let now = clock::read(ClockId::ThreadCPUTime);
        self.micros.saturating_record((now - self.last).as_micros() as u64);
        self.last = now;
    }
}

impl fmt::Display for TurnTimes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [p50, p99, p999] = [0.5, 0.99, 0.999].map(|share| self.micros.value_at_quantile(share));
        let (count, max) = (self.micros.len(), self.micros.max());
        write!(f, "turns: count={count} p50_us={p50} p99_us={p99} p999_us={p999} max_us={max}")
    }
}
