//! Level-triggered readiness on Linux.
//!
//! `polling` would do, but for the timer that it sets and the notifier that it drains on each wait.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::{Duration, Instant};

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;
use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
};

use super::waiter::Readiness;
use crate::Interest;

/// The alarm's key, which no source may have.
const ALARM: usize = usize::MAX;

pub struct Poller(OwnedFd);

pub struct Events(Vec<epoll::Event>);

/// One timer that serves many waits. A wait with a timeout of its own starts and cancels a kernel
/// timer, which adds a twentieth to the cost of a lone request.
pub struct Alarm {
    timer: OwnedFd,
    due: Instant,
}

impl Poller {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    pub fn add(&self, source: BorrowedFd, key: usize, interest: Interest) -> io::Result<()> {
        Ok(epoll::add(&self.0, source, EventData::new_u64(key as u64), flags(interest))?)
    }

    pub fn modify(&self, source: BorrowedFd, key: usize, interest: Interest) -> io::Result<()> {
        Ok(epoll::modify(&self.0, source, EventData::new_u64(key as u64), flags(interest))?)
    }

    /// Closing a source deletes it too.
    pub fn delete(&self, source: BorrowedFd) -> io::Result<()> {
        Ok(epoll::delete(&self.0, source)?)
    }

    /// Replaces `events`. Those that do not fit come first the next time.
    pub fn wait(&self, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
        events.0.clear();
        let timeout = timeout.map(TryInto::try_into).transpose().map_err(io::Error::other)?;
        match epoll::wait(&self.0, spare_capacity(&mut events.0), timeout.as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Alarm {
    pub fn new(poller: &Poller) -> io::Result<Self> {
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        // Edge-triggered, so that it never needs to be read.
        let flags = EventFlags::IN | EventFlags::ET;
        epoll::add(poller, &timer, EventData::new_u64(ALARM as u64), flags)?;
        Ok(Self { timer, due: Instant::now() })
    }

    /// Sees that the next wait ends within `timeout`, which is not zero. Returns the timeout that
    /// the wait itself still needs.
    pub fn take_over(&mut self, now: Instant, timeout: Duration) -> io::Result<Option<Duration>> {
        let due = now + timeout;
        if self.due <= now || self.due > due {
            let it_value = timeout.try_into().map_err(io::Error::other)?;
            let once = Itimerspec { it_value, it_interval: Default::default() };
            timerfd_settime(&self.timer, TimerfdTimerFlags::empty(), &once)?;
            self.due = due;
        }
        Ok(None)
    }
}

impl Events {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub fn iter(&self) -> impl Iterator<Item = Readiness> {
        let all = self.0.iter().map(|&epoll::Event { flags, data, .. }| Readiness {
            key: data.u64() as usize,
            read: flags.contains(EventFlags::IN),
            write: flags.contains(EventFlags::OUT),
            broken: flags.intersects(EventFlags::HUP | EventFlags::ERR),
        });
        all.filter(|ready| ready.key != ALARM)
    }
}

fn flags(interest: Interest) -> EventFlags {
    let mut flags = EventFlags::empty();
    flags.set(EventFlags::IN, interest.read);
    flags.set(EventFlags::OUT, interest.write);
    flags
}
