use super::Instant;

/// Keeps a warning that clients can cause from flooding the log.
#[derive(Default)]
pub(crate) struct Throttle {
    next: Instant,
}

impl Throttle {
    const INTERVAL_MILLIS: u64 = 60_000;

    /// True at most once a minute.
    pub fn allows(&mut self, now: Instant) -> bool {
        let is_due = self.next <= now;
        if is_due {
            self.next = now.plus_millis(Self::INTERVAL_MILLIS);
        }
        is_due
    }
}
