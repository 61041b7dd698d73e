//! The system's clocks.

use std::cell::Cell;
use std::fs;
use std::time::Duration;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::{TimeVal, TimeValLike};
use rustix::time::{ClockId, clock_gettime};

use crate::{Boot, Clock, CpuTime, Instant, Now, UnixTime};

/// The clock that counts suspend. On macOS the monotonic one does.
const SINCE_BOOT: ClockId = cfg_select! {
    target_os = "linux" => ClockId::Boottime,
    _ => ClockId::Monotonic,
};

const NANOS_PER_MILLI: i64 = 1_000_000;

/// The real [`Clock`]. On Linux, reading it makes no system call.
#[derive(Clone, Debug)]
pub struct SystemClock {
    /// Whole, so that successive processes agree on where each millisecond begins.
    start_millis: u64,
    /// Stands for the rest of its millisecond, which spares most readings the wall clock.
    last: Cell<Option<Now>>,
}

impl SystemClock {
    /// A clock whose `Instant(0)` is now.
    pub fn start() -> Self {
        Self { start_millis: read(SINCE_BOOT).as_millis() as u64, last: Cell::new(None) }
    }

    fn instant(&self, since_boot: Duration) -> Instant {
        Instant(since_boot.as_millis() as u64 - self.start_millis)
    }

    fn round(&self, since_boot: Duration, wall_seconds: i64, wall_nanos: i64) -> Now {
        // The wall clock goes back by as much as rounding down takes off the other.
        let wall_nanos = wall_nanos - i64::from(since_boot.subsec_nanos()) % NANOS_PER_MILLI;
        let wall_millis = (wall_nanos + NANOS_PER_MILLI - 1).div_euclid(NANOS_PER_MILLI);
        Now { instant: self.instant(since_boot), unix: UnixTime(wall_seconds * 1000 + wall_millis) }
    }
}

impl Clock for SystemClock {
    fn now(&self) -> Now {
        // In this order, a delay between the readings can shorten a life but not lengthen it.
        let since_boot = read(SINCE_BOOT);
        if let Some(now) = self.last.get().filter(|last| last.instant == self.instant(since_boot)) {
            return now;
        }
        let wall = jiff::Timestamp::now();
        let now = self.round(since_boot, wall.as_second(), wall.subsec_nanosecond().into());
        self.last.set(Some(now));
        now
    }

    fn boot(&self) -> Option<Boot> {
        let uuid = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let id = u128::from_str_radix(&uuid.trim().replace('-', ""), 16).ok()?;
        (id != 0).then_some(Boot { id, process_start_millis: self.start_millis })
    }

    fn cpu_time(&self) -> CpuTime {
        let usage = getrusage(UsageWho::RUSAGE_SELF).expect("a process may read its own usage");
        let duration = |time: TimeVal| Duration::from_micros(time.num_microseconds() as u64);
        CpuTime { user: duration(usage.user_time()), system: duration(usage.system_time()) }
    }
}

/// Reads a clock that counts up from 0.
pub(super) fn read(clock: ClockId) -> Duration {
    clock_gettime(clock).try_into().expect("the clock is not negative")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_instant_rounds_down_and_the_wall_clock_at_that_instant_rounds_up() {
        let clock = SystemClock { start_millis: 5000, last: Cell::new(None) };
        let since_boot = Duration::from_micros(7_000_400);
        for (wall_nanos, unix) in
            [(0, 100_000), (400_000, 100_000), (400_001, 100_001), (999_999_999, 101_000)]
        {
            let expected = Now { instant: Instant(2000), unix: UnixTime(unix) };
            assert_eq!(clock.round(since_boot, 100, wall_nanos), expected);
        }
    }
}
