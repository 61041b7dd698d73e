//! Where the loop sleeps: in the kernel while traffic is recent, and in smol once it is not.
//!
//! Every socket is in one level-triggered poller, and only that poller is known to async-io, which
//! would otherwise arm each socket again for each request.

use std::io;
use std::time::Duration;

use async_io::{Async, Timer};
use smol::future::FutureExt;

use super::poller::{Events, Poller};

/// Waking through the reactor takes several more system calls. After this long a silence, they
/// are too rare to matter.
const LINGER: Duration = Duration::from_millis(50);

/// What a poller says of one source.
#[derive(Clone, Copy)]
pub struct Readiness {
    pub key: usize,
    pub read: bool,
    pub write: bool,
    pub broken: bool,
}

pub struct Waiter {
    poller: Async<Poller>,
    /// Whether nothing has happened for `LINGER`.
    quiet: bool,
}

impl Waiter {
    pub fn new() -> io::Result<Self> {
        Ok(Self { poller: Async::new_nonblocking(Poller::new()?)?, quiet: true })
    }

    pub fn poller(&self) -> &Poller {
        self.poller.get_ref()
    }

    /// Replaces `events`. It may return early with none.
    pub fn wait(&mut self, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
        let timeout = match timeout {
            Some(short) if short <= LINGER => short,
            _ if !self.quiet => LINGER,
            long => {
                self.park(long)?;
                Duration::ZERO
            }
        };
        self.poller().wait(events, timeout)?;
        self.quiet = events.iter().next().is_none() && (self.quiet || timeout == LINGER);
        Ok(())
    }

    fn park(&self, timeout: Option<Duration>) -> io::Result<()> {
        smol::block_on(self.poller.readable().or(async {
            timeout.map_or_else(Timer::never, Timer::after).await;
            Ok(())
        }))
    }
}
