//! Level-triggered readiness everywhere else. `epoll.rs` has the same interface.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::time::{Duration, Instant};

use polling::{Event, PollMode};

use super::waiter::Readiness;
use crate::Interest;

pub struct Poller(polling::Poller);

pub struct Events(polling::Events);

/// Leaves each wait its own timeout.
pub struct Alarm;

impl Poller {
    pub fn new() -> io::Result<Self> {
        polling::Poller::new().map(Self)
    }

    #[allow(unsafe_code)]
    pub fn add(&self, source: BorrowedFd, key: usize, interest: Interest) -> io::Result<()> {
        let event = Event::new(key, interest.read, interest.write);
        // SAFETY: a source must not outlive its descriptor, and kqueue forgets one when it closes.
        unsafe { self.0.add_with_mode(source.as_raw_fd(), event, PollMode::Level) }
    }

    pub fn modify(&self, source: BorrowedFd, key: usize, interest: Interest) -> io::Result<()> {
        let event = Event::new(key, interest.read, interest.write);
        self.0.modify_with_mode(source, event, PollMode::Level)
    }

    pub fn delete(&self, source: BorrowedFd) -> io::Result<()> {
        self.0.delete(source)
    }

    pub fn wait(&self, events: &mut Events, timeout: Option<Duration>) -> io::Result<()> {
        events.0.clear();
        self.0.wait(&mut events.0, timeout).map(drop)
    }
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Alarm {
    pub fn new(_: &Poller) -> io::Result<Self> {
        Ok(Self)
    }

    pub fn take_over(&mut self, _: Instant, timeout: Duration) -> io::Result<Option<Duration>> {
        Ok(Some(timeout))
    }
}

impl Events {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(polling::Events::with_capacity(capacity.try_into().expect("room for an event")))
    }

    pub fn iter(&self) -> impl Iterator<Item = Readiness> {
        // kqueue reports reading and writing apart.
        let mut merged = std::collections::BTreeMap::<usize, (bool, bool)>::new();
        for event in self.0.iter() {
            let (read, write) = merged.entry(event.key).or_default();
            (*read, *write) = (*read || event.readable, *write || event.writable);
        }
        merged.into_iter().map(|(key, (read, write))| Readiness { key, read, write, broken: false })
    }
}
