//! A clock that moves only when it is told to.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use lapsed::{Boot, Clock, CpuTime, Instant, Now, UnixTime};

/// The clocks of one machine, as one process sees them. Clones share their time.
#[derive(Clone, Debug)]
pub struct VirtualClock {
    now: Rc<Cell<Now>>,
    boot: Option<Boot>,
}

impl VirtualClock {
    /// The clock of a process that starts when the wall clock reads `wall`.
    pub fn new(wall: UnixTime) -> Self {
        Self::with_boot(wall, Some(Boot { id: 1, process_start_millis: 0 }))
    }

    /// Like [`new`](Self::new), on a given boot, or on a system that cannot name its boots.
    pub fn with_boot(wall: UnixTime, boot: Option<Boot>) -> Self {
        Self { now: Rc::new(Cell::new(Now { instant: Instant(0), unix: wall })), boot }
    }

    /// Lets time pass on both clocks, in whole milliseconds.
    pub fn advance(&self, by: Duration) {
        let millis = by.as_millis();
        self.now.update(|now| Now {
            instant: Instant(now.instant.0 + millis as u64),
            unix: UnixTime(now.unix.0 + millis as i64),
        });
    }

    /// Steps the wall clock alone, as an operator or a time daemon would.
    pub fn set_wall(&self, wall: UnixTime) {
        self.now.update(|now| Now { unix: wall, ..now });
    }

    /// The clock of a process that starts now, on the same boot.
    pub fn next_process(&self) -> Self {
        let now = self.now();
        let later = |boot: Boot| Boot {
            process_start_millis: boot.process_start_millis + now.instant.0,
            ..boot
        };
        Self::with_boot(now.unix, self.boot.map(later))
    }

    /// The clock of a process that starts now, on a new boot.
    pub fn next_boot(&self) -> Self {
        let next = |boot: Boot| Boot { id: boot.id + 1, process_start_millis: 0 };
        Self::with_boot(self.now().unix, self.boot.map(next))
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> Now {
        self.now.get()
    }

    fn boot(&self) -> Option<Boot> {
        self.boot
    }

    fn cpu_time(&self) -> CpuTime {
        CpuTime::default()
    }
}
