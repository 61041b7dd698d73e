//! When the items of one segment will expire.

use crate::time::{Deadline, Instant};

/// One band for each power of two of milliseconds left. The last takes all beyond a year.
const BANDS: usize = 36;

/// A summary of deadlines, fine enough to tell when a given share of the bytes will be dead.
pub struct Outlook {
    bands: [Band; BANDS],
}

#[derive(Clone, Copy)]
struct Band {
    bytes: usize,
    earliest: Deadline,
}

impl Default for Outlook {
    fn default() -> Self {
        Self { bands: [Band { bytes: 0, earliest: Deadline::NEVER }; BANDS] }
    }
}

impl Outlook {
    #[inline]
    pub fn add(&mut self, deadline: Deadline, bytes: usize, now: Instant) {
        if let Some(instant) = deadline.instant() {
            let band = (instant.millis_since(now) | 1).ilog2() as usize;
            let band = &mut self.bands[band.min(BANDS - 1)];
            band.bytes += bytes;
            band.earliest = band.earliest.min(deadline);
        }
    }

    /// A deadline before which no more than `bytes` expire.
    pub fn when_over(&self, bytes: usize) -> Deadline {
        // Bands overlap in time, since each deadline was banded at its own moment. So go by their
        // earliest deadlines, as if each band expired all at once.
        let mut bands = self.bands;
        bands.sort_unstable_by_key(|band| band.earliest);
        let mut total = 0;
        let crossing = bands.iter().find(|band| {
            total += band.bytes;
            total > bytes
        });
        crossing.map_or(Deadline::NEVER, |band| band.earliest)
    }
}
