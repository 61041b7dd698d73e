//! One client: it sends round trips without blocking, and checks every reply.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use crate::data::{Data, is_count};
use crate::traffic::{Command, Request, Traffic};
use crate::transport::Stream;
use crate::wire::{Protocol, Reply};

/// What the clients saw.
#[derive(Default)]
pub struct Tally {
    /// Requests answered. Each key of a multi-get is one.
    pub operations: u64,
    pub hits: u64,
    pub misses: u64,
    /// One for each round trip.
    pub latencies: Vec<Duration>,
}

impl Tally {
    pub fn add(&mut self, other: Self) {
        self.operations += other.operations;
        self.hits += other.hits;
        self.misses += other.misses;
        self.latencies.extend(other.latencies);
    }

    /// `None` if nothing was looked up.
    pub fn hit_ratio(&self) -> Option<f64> {
        let lookups = self.hits + self.misses;
        (lookups > 0).then(|| self.hits as f64 / lookups as f64)
    }

    /// The 50th, 99th and 99.9th percentiles of latency, in microseconds.
    pub fn percentiles(&mut self) -> [f64; 3] {
        self.latencies.sort_unstable();
        [500, 990, 999].map(|thousandths| {
            let rank = (self.latencies.len() * thousandths).div_ceil(1000);
            self.latencies[rank - 1].as_secs_f64() * 1e6
        })
    }
}

#[derive(Clone, Copy, Debug)]
enum Awaited {
    ReplyTo(Request),
    /// A key of a multi-get, which has missed if the next reply is not its own.
    Listed(Request),
    EndOfList,
    /// No reply, but the end of a round trip that was due at this time.
    Finish(Instant),
}

pub struct Connection {
    stream: Box<dyn Stream>,
    data: Data,
    traffic: Traffic,
    output: Vec<u8>,
    written: usize,
    input: Vec<u8>,
    filled: usize,
    awaited: VecDeque<Awaited>,
    /// What the replies so far call for: see [`Traffic::follow_up`].
    pub follow_ups: Vec<Request>,
}

impl Connection {
    pub fn new(stream: Box<dyn Stream>, data: Data, traffic: Traffic) -> Self {
        Self {
            stream,
            data,
            traffic,
            output: Vec::new(),
            written: 0,
            input: vec![0; 1024],
            filled: 0,
            awaited: VecDeque::new(),
            follow_ups: Vec::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.awaited.is_empty()
    }

    /// Queues one round trip, whose latency counts from `due`, and leaves `requests` empty.
    pub fn queue(&mut self, requests: &mut Vec<Request>, due: Instant) {
        let Traffic { protocol, multiget, .. } = self.traffic;
        requests.retain(|&request| {
            let is_get = matches!(request.command, Command::Get | Command::Gets);
            if is_get && multiget {
                return true;
            } else if is_get && protocol == Protocol::Text {
                self.queue_multiget(&[request]);
            } else {
                protocol.write(&self.data, request, &mut self.output);
                self.awaited.push_back(Awaited::ReplyTo(request));
            }
            false
        });
        if !requests.is_empty() {
            self.queue_multiget(requests);
            requests.clear();
        }
        self.awaited.push_back(Awaited::Finish(due));
    }

    fn queue_multiget(&mut self, reads: &[Request]) {
        self.traffic.protocol.write_multiget(&self.data, reads, &mut self.output);
        self.awaited.extend(reads.iter().copied().map(Awaited::Listed));
        self.awaited.push_back(Awaited::EndOfList);
    }

    /// Sends what the socket takes, and says whether that was everything.
    pub fn send(&mut self) -> Result<bool> {
        while self.written < self.output.len() {
            match unless_blocked(self.stream.write(&self.output[self.written..]))? {
                Some(written) => self.written += written,
                None => return Ok(false),
            }
        }
        self.output.clear();
        self.written = 0;
        Ok(unless_blocked(self.stream.flush())?.is_some())
    }

    /// Reads and checks the replies that have arrived.
    pub fn receive(&mut self, tally: &mut Tally) -> Result<()> {
        while let Some(read) = unless_blocked(self.stream.read(&mut self.input[self.filled..]))? {
            ensure!(read > 0, "the server closed a connection");
            self.filled += read;
            if self.filled == self.input.len() {
                self.input.resize(self.filled * 2, 0);
            }
            let used = self.check_replies(tally)?;
            self.input.copy_within(used..self.filled, 0);
            self.filled -= used;
            if self.is_idle() {
                ensure!(self.filled == 0, "the server sent more than was asked for");
                break;
            }
        }
        Ok(())
    }

    /// Pairs whole replies with their requests, and returns the bytes that they took.
    fn check_replies(&mut self, tally: &mut Tally) -> Result<usize> {
        let mut used = 0;
        while let Some(&awaited) = self.awaited.front() {
            if let Awaited::Finish(due) = awaited {
                tally.latencies.push(due.elapsed());
                self.awaited.pop_front();
                continue;
            }
            let input = &self.input[used..self.filled];
            let Some((reply, length)) = self.traffic.protocol.read(input)? else { break };
            self.awaited.pop_front();
            let (request, reply, length) = match (awaited, reply) {
                (Awaited::EndOfList, Reply::End) => {
                    used += length;
                    continue;
                }
                (Awaited::ReplyTo(request), _) => (request, reply, length),
                (Awaited::Listed(request), Reply::Value { key, .. })
                    if self.data.is_key(request.item, key) =>
                {
                    (request, reply, length)
                }
                (Awaited::Listed(request), _) => (request, Reply::Missing, 0),
                _ => bail!("a multi-get has a reply too many: {:.200}", format!("{reply:?}")),
            };
            used += length;
            let found = check(&self.data, request, reply)?;
            tally.operations += 1;
            match found {
                Some(_) if request.command == Command::Set => {}
                Some(_) => tally.hits += 1,
                None => tally.misses += 1,
            }
            self.follow_ups.extend(self.traffic.follow_up(request, found));
        }
        Ok(used)
    }
}

/// Fails on a wrong reply. Otherwise gives the CAS token of a hit (0 if not shown), or `None`.
fn check(data: &Data, request: Request, reply: Reply<'_>) -> Result<Option<u64>> {
    use Command::{Append, Cas, Delete, Get, Gets, Incr, Set, Touch};
    Ok(match (request.command, reply) {
        (Get | Gets | Incr, Reply::Value { value, token, .. })
            if data.is_value(request.item, value) =>
        {
            Some(token)
        }
        (Incr, Reply::Count(count)) if is_count(request.item, count) => Some(0),
        (Set | Cas { .. } | Append | Touch | Delete, Reply::Done) => Some(0),
        (command, Reply::Missing) if command != Set => None,
        _ => bail!("wrong reply to {request:?}: {:.200}", format!("{reply:?}")),
    })
}

/// Turns "would block" into `None`.
pub fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
