//! Where the loop sleeps: in the kernel while traffic is recent, and in smol once it is not.
//!
//! Every socket is in one level-triggered poller, and only that poller is known to async-io, which
//! would otherwise arm each socket again for each request.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_io::{Async, Timer};
use smol::future::FutureExt;

use super::poller::{Alarm, Events, Poller};

/// Waking through the reactor takes several more system calls. After this long a silence, they
/// are too rare to matter.
const LINGER: Duration = Duration::from_secs(1);

/// What a poller says of one source.
#[derive(Clone, Copy)]
pub struct Readiness {
    pub key: usize,
    pub read: bool,
    pub write: bool,
    pub broken: bool,
}

pub struct Waiter {
    poller: Arc<Poller>,
    alarm: Alarm,
    /// Kept only during a silence, because the kernel passes every event on to the reactor too.
    in_reactor: Option<Async<Arc<Poller>>>,
    silent_since: Option<Instant>,
}

impl Waiter {
    pub fn new() -> io::Result<Self> {
        let poller = Arc::new(Poller::new()?);
        // This starts the reactor, while there are surely descriptors for it.
        let in_reactor = Some(Async::new_nonblocking(poller.clone())?);
        Ok(Self { alarm: Alarm::new(&poller)?, poller, in_reactor, silent_since: None })
    }

    pub fn poller(&self) -> &Poller {
        &self.poller
    }

    /// Replaces `events`. It may return early with none.
    pub fn wait(&mut self, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
        let timeout = match timeout {
            Some(Duration::ZERO) => timeout,
            _ => self.begin_sleep(timeout)?,
        };
        self.poller.wait(events, timeout)?;
        if events.iter().next().is_some() {
            (self.in_reactor, self.silent_since) = (None, None);
        }
        Ok(())
    }

    /// Returns how much of the sleep is left to the poller.
    fn begin_sleep(&mut self, timeout: Option<Duration>) -> io::Result<Option<Duration>> {
        let now = Instant::now();
        if self.in_reactor.is_none() && now >= *self.silent_since.get_or_insert(now) + LINGER {
            // If the kernel has no room for one more watch, lingering on does no harm.
            self.in_reactor = Async::new_nonblocking(self.poller.clone()).ok();
        }
        let Some(poller) = &self.in_reactor else {
            return self.alarm.take_over(now, timeout.unwrap_or(LINGER).min(LINGER));
        };
        smol::block_on(poller.readable().or(async {
            timeout.map_or_else(Timer::never, Timer::after).await;
            Ok(())
        }))?;
        Ok(Some(Duration::ZERO))
    }
}
