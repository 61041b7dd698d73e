//! The loop: it moves bytes between [`Net`] and the commands, fairly and in bounded memory.
//!
//! A turn does a bounded amount of each kind of work, in this order:
//!
//! 1. Serve the sockets that are ready, a short slice each.
//! 2. Accept new ones.
//! 3. Go on with those that had more to do than a slice, or wait for room in the [`Budget`].
//! 4. Close those that have timed out, and give the store a slice for its upkeep.
//!
//! So a small request waits for other small requests, but never for all of a large one.

mod accept;
mod budget;
mod buffer;
mod connection;
mod exchange;
mod net;
mod pipeline;
mod questions;
mod schedule;
mod timers;

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::time::Duration;

use accept::Door;
use budget::Budget;
use connection::Connections;
pub use net::{Accepted, Event, Interest, ListenerId, Net, Signal, SocketId};
use timers::Timers;

use crate::command::{Cache, Logins, Replies};
use crate::config::Config;
use crate::restart::{self, LoadError};
use crate::time::{Clock, Instant};

/// The most connections that can be open without counting against `-c`.
pub(crate) const SOCKETS_BESIDE_CLIENTS: usize = accept::MOST_SCRAPERS + schedule::MOST_LINGERERS;

/// What the loop's steps cost, in the store's units of about a nanosecond.
mod cost {
    pub const SYSTEM_CALL: usize = 3000;
    pub const BYTES_MOVED_PER_UNIT: usize = 4;
    pub const CONNECTION_LISTED: usize = 500;
    /// What one connection may do before the next has its go.
    pub const SLICE: usize = 100_000;
    /// What each of a turn's phases may do.
    pub const PHASE: usize = 300_000;
}

/// A cache and its clients.
pub struct Server<C, N> {
    clock: C,
    net: N,
    cache: Cache,
    connections: Connections,
    budget: Budget,
    timers: Timers,
    door: Door,
    /// What the last wait reported, and is not yet handled. The next to be handled is last.
    events: Vec<Event>,
    /// Connections with requests left over from their last slice.
    backlog: VecDeque<SocketId>,
    /// Every connection reads into and replies from these two, and keeps only what is left over.
    scratch: Box<[u8]>,
    replies: Replies,
    upkeep_due: Option<Instant>,
    signal: Option<Signal>,
    work: usize,
    /// What closed connections have left behind since the heap last gave pages back.
    abandoned_bytes: usize,
}

/// The memory in use, from a server that found nothing wrong with itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Audit {
    /// All that counts against `-m`.
    pub store_bytes: usize,
    /// All that connections hold.
    pub buffer_bytes: usize,
    /// The most that they may hold.
    pub buffer_ceiling: usize,
}

impl<C: Clock, N: Net> Server<C, N> {
    /// An empty cache. The config's limits must be [valid](crate::Limits::validate).
    pub fn new(config: Config, clock: C, net: N) -> Self {
        Self {
            cache: Cache::new(config, clock.now()),
            clock,
            net,
            connections: Connections::default(),
            budget: Budget::default(),
            timers: Timers::default(),
            door: Door::default(),
            events: Vec::new(),
            backlog: VecDeque::new(),
            scratch: vec![0; exchange::SCRATCH_BYTES].into(),
            replies: Replies::default(),
            upkeep_due: None,
            signal: None,
            work: 0,
            abandoned_bytes: 0,
        }
    }

    /// Waits until there is something to do, and does about a millisecond's worth at most. Returns
    /// what the process was asked to do meanwhile.
    pub fn turn(&mut self) -> Option<Signal> {
        if self.events.is_empty() {
            self.wait();
        }
        self.budget.size_for(&self.cache.config.limits);
        self.work_while(Self::handle_event);
        // Only now, or an event for a closed socket could reach a new one with its id.
        if self.events.is_empty() {
            self.work_while(Self::accept_one);
        }
        self.work_while(|server| server.resume_one() | server.admit_one());
        self.tick();
        self.work_while(Self::time_one_out);
        self.wake_hungry();
        self.reopen_door_if_due();
        self.upkeep_due = self.cache.store.upkeep();
        self.signal.take()
    }

    fn wait(&mut self) {
        let due = if self.backlog.is_empty() && !self.budget.can_admit() {
            let due = [self.upkeep_due, self.next_timeout(), self.door.reopens_at];
            due.into_iter().flatten().min()
        } else {
            Some(Instant::default())
        };
        let timeout =
            due.map(|due| Duration::from_millis(due.millis_since(self.clock.now().instant)));
        self.net.wait(timeout, &mut self.events);
        self.events.reverse();
    }

    /// Takes steps until one has nothing to do, or a phase's work is done.
    fn work_while(&mut self, mut step: impl FnMut(&mut Self) -> bool) {
        let enough = self.work_done() + cost::PHASE;
        while step(self) && self.work_done() < enough {}
    }

    #[inline]
    fn work_done(&self) -> usize {
        self.work + self.cache.work()
    }

    /// Reads the clock.
    #[inline]
    fn tick(&mut self) -> Instant {
        self.cache.advance(self.clock.now());
        self.cache.now()
    }

    fn handle_event(&mut self) -> bool {
        let Some(event) = self.events.pop() else { return false };
        match event {
            Event::Ready(socket, ready) => self.on_ready(socket, ready),
            Event::Broken(socket) => self.on_broken(socket),
            Event::Incoming(listener) => self.door.knocks.push_back(listener),
            Event::Signal(signal) => self.raise(signal),
        }
        true
    }

    fn raise(&mut self, signal: Signal) {
        if self.signal != Some(Signal::Stop) {
            self.signal = Some(signal);
        }
    }

    /// The network that the server was given.
    pub fn net(&self) -> &N {
        &self.net
    }

    /// The same, to change.
    pub fn net_mut(&mut self) -> &mut N {
        &mut self.net
    }

    /// Makes new clients log in as one of these. Those that have logged in stay so.
    pub fn set_logins(&mut self, logins: Logins) {
        self.cache.logins = Some(logins);
    }

    /// Writes a restart file.
    pub fn save(&mut self, out: impl Write) -> io::Result<()> {
        restart::save(&mut self.cache.store, self.clock.now(), self.clock.boot(), out)
    }

    /// Reads a restart file, before the first turn. Damage is logged, and is no error.
    pub fn load(&mut self, input: impl Read) -> Result<(), LoadError> {
        self.upkeep_due = Some(Instant::default());
        restart::load(&mut self.cache.store, self.clock.now(), self.clock.boot(), input)
    }

    /// Walks all of the store and every connection, and returns the first contradiction. For tests.
    pub fn audit(&self) -> Result<Audit, String> {
        let held = self.connections.iter().map(|connection| connection.holdings(&self.net)).sum();
        if held != self.budget.used() {
            return Err(format!(
                "connections hold {held} bytes, and the budget counts {}",
                self.budget.used()
            ));
        }
        Ok(Audit {
            store_bytes: self.cache.store.audit()?,
            buffer_bytes: held,
            buffer_ceiling: self.budget.ceiling(&self.cache.config.limits),
        })
    }
}
