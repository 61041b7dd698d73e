//! The load generator: many connections on one thread, in a closed or an open loop.

use std::mem;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};

use crate::connection::{Connection, Tally};
use crate::data::Data;
use crate::traffic::{Request, Requests, Traffic};
use crate::transport::{Endpoint, PATIENCE};

/// When a closed loop stops starting round trips.
#[derive(Clone, Copy)]
pub enum Until {
    Elapsed(Duration),
    /// After this many requests, not counting follow-ups.
    Drawn(u64),
}

/// What a closed loop did.
pub struct Sent {
    pub tally: Tally,
    /// With this count, another server can be sent the very same requests.
    pub drawn: u64,
    pub wall: Duration,
}

pub struct Load {
    epoll: Epoll,
    events: Vec<EpollEvent>,
    connections: Vec<Connection>,
    /// The connections with output that their socket has not taken yet.
    unsent: Vec<usize>,
    /// How many connections await a reply.
    busy: usize,
    last_heard: Instant,
    requests: Requests,
    depth: u64,
    batch: Vec<Request>,
    tally: Tally,
}

impl Load {
    pub fn connect(endpoint: &Endpoint, data: Data, traffic: Traffic, seed: u64) -> Result<Self> {
        let epoll = Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?;
        let mut connections = Vec::new();
        for index in 0..traffic.connections {
            let stream = endpoint.connect()?;
            stream.socket().set_nonblocking(true)?;
            epoll.add(stream.socket(), EpollEvent::new(EpollFlags::EPOLLIN, index as u64))?;
            connections.push(Connection::new(stream, data, traffic));
        }
        Ok(Self {
            epoll,
            events: vec![EpollEvent::empty(); 256],
            connections,
            unsent: Vec::new(),
            busy: 0,
            last_heard: Instant::now(),
            requests: Requests::new(traffic, seed),
            depth: traffic.depth as u64,
            batch: Vec::new(),
            tally: Tally::default(),
        })
    }

    /// Each connection starts a round trip when its last one ends.
    pub fn closed_loop(&mut self, until: Until) -> Result<Sent> {
        let start = Instant::now();
        let mut drawn = 0;
        let mut next = |load: &mut Self, index: usize| {
            let now = Instant::now();
            if load.connections[index].follow_ups.is_empty() {
                let count = match until {
                    Until::Elapsed(length) if now < start + length || drawn == 0 => load.depth,
                    Until::Elapsed(_) => 0,
                    Until::Drawn(total) => load.depth.min(total - drawn),
                };
                drawn += count;
                load.draw(count);
            } else {
                load.batch.append(&mut load.connections[index].follow_ups);
            }
            if load.batch.is_empty() { Ok(()) } else { load.start(index, now) }
        };
        self.last_heard = start;
        for index in 0..self.connections.len() {
            next(self, index)?;
        }
        while self.busy > 0 {
            self.poll(&mut next)?;
        }
        Ok(Sent { tally: mem::take(&mut self.tally), drawn, wall: start.elapsed() })
    }

    /// Sends `count` requests and their follow-ups as fast as the server answers.
    pub fn run(&mut self, count: u32) -> Result<Tally> {
        Ok(self.closed_loop(Until::Drawn(count.into()))?.tally)
    }

    /// Starts round trips on a fixed schedule, whether or not earlier ones have ended, and counts
    /// each one's latency from when it was due. So a stall is charged to all that it delays.
    /// `meanwhile` is called all along with the time elapsed, and must not block.
    pub fn open_loop(
        &mut self,
        per_second: u32,
        length: Duration,
        mut meanwhile: impl FnMut(Duration) -> Result<()>,
    ) -> Result<Tally> {
        let start = Instant::now();
        let interval = Duration::from_secs(1) / per_second;
        let mut schedule = (0..).map(|trip| interval * trip).take_while(|&due| due < length);
        let mut turns = (0..self.connections.len()).cycle();
        let mut next = schedule.next();
        self.last_heard = start;
        while next.is_some() || self.busy > 0 {
            let elapsed = start.elapsed();
            if let Some(due) = next.filter(|&due| due <= elapsed) {
                self.draw(self.depth);
                self.start(turns.next().expect("there is a connection"), start + due)?;
                next = schedule.next();
            }
            self.poll(&mut |_, _| Ok(()))?;
            meanwhile(elapsed)?;
        }
        Ok(mem::take(&mut self.tally))
    }

    fn draw(&mut self, count: u64) {
        self.batch.extend((0..count).map(|_| self.requests.draw()));
    }

    fn start(&mut self, index: usize, due: Instant) -> Result<()> {
        let connection = &mut self.connections[index];
        self.busy += usize::from(connection.is_idle());
        connection.queue(&mut self.batch, due);
        self.send(index)
    }

    fn send(&mut self, index: usize) -> Result<()> {
        if !self.connections[index].send()? && !self.unsent.contains(&index) {
            self.unsent.push(index);
        }
        Ok(())
    }

    /// Moves bytes both ways, and calls `on_idle` for each connection that got its last reply.
    ///
    /// It never sleeps. The kernel would charge the server for waking it, the slower server more
    /// often, and a sleep overshoots a schedule by more than the latency being measured.
    fn poll(&mut self, on_idle: &mut impl FnMut(&mut Self, usize) -> Result<()>) -> Result<()> {
        for index in mem::take(&mut self.unsent) {
            self.send(index)?;
        }
        let ready = self.epoll.wait(&mut self.events, EpollTimeout::ZERO)?;
        if ready > 0 {
            self.last_heard = Instant::now();
        } else {
            ensure!(self.last_heard.elapsed() < PATIENCE, "the server stopped answering");
        }
        for event in 0..ready {
            let index = self.events[event].data() as usize;
            let connection = &mut self.connections[index];
            let was_busy = !connection.is_idle();
            connection.receive(&mut self.tally)?;
            if was_busy && connection.is_idle() {
                self.busy -= 1;
                on_idle(self, index)?;
            }
        }
        Ok(())
    }
}
