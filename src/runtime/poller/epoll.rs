//! Level-triggered readiness on Linux.
//!
//! `polling` would do, but for the timer that it sets and the notifier that it drains on each wait.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use rustix::io::Errno;

use super::waiter::Readiness;
use crate::Interest;

pub struct Poller(OwnedFd);

pub struct Events(Vec<epoll::Event>);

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
    pub fn wait(&self, events: &mut Events, timeout: Duration) -> io::Result<()> {
        events.0.clear();
        let timeout = timeout.try_into().map_err(io::Error::other)?;
        match epoll::wait(&self.0, spare_capacity(&mut events.0), Some(&timeout)) {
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

impl Events {
    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub fn iter(&self) -> impl Iterator<Item = Readiness> {
        self.0.iter().map(|&epoll::Event { flags, data, .. }| Readiness {
            key: data.u64() as usize,
            read: flags.contains(EventFlags::IN),
            write: flags.contains(EventFlags::OUT),
            broken: flags.intersects(EventFlags::HUP | EventFlags::ERR),
        })
    }
}

fn flags(interest: Interest) -> EventFlags {
    let mut flags = EventFlags::empty();
    flags.set(EventFlags::IN, interest.read);
    flags.set(EventFlags::OUT, interest.write);
    flags
}
