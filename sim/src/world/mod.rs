//! The server, its clients and the oracle, moved forward together one turn at a time.

mod closing;
mod connection;
mod restart;
mod stats;
mod steps;

use std::time::Duration;

use lapsed::{Clock, Config, ListenerId, Logins, MIB, Server, Signal, UnixTime};

use crate::dice::Dice;
use crate::failure::{Checked, Rule};
use crate::journal::Journal;
use crate::model::{Moment, SECOND};
use crate::oracle::Oracle;
use crate::request::Request;
use crate::scenario::Scenario;
use crate::situation::Situation;
use crate::wire::Frame;
use crate::workload::verbatim;
use crate::{Faults, VirtualClock, VirtualNet};
use closing::Closings;
use connection::{Connection, Intent};

/// A server that is busy for longer than this, with no new input, is spinning.
const MOST_BUSY_TURNS: usize = 50_000;
/// How long the server may take to answer everyone, once no client stalls and accepts succeed.
const MOST_DRAIN_MILLIS: i64 = 5 * SECOND;
/// How many readings of the clock a request may wait through. The oracle tries each of them.
const MOST_READINGS_WAITED: usize = 3;

/// What the promise on memory leaves for buffers, besides a tenth of `-m`.
const BUFFER_ALLOWANCE: usize = 24 * MIB;

/// One run of the server's binary.
struct Process {
    server: Server<VirtualClock, VirtualNet>,
    clock: VirtualClock,
    net: VirtualNet,
    closings: Closings,
    /// The most that the store may hold: `-m`, or more just after that was lowered.
    memory_ceiling: usize,
    is_stopping: bool,
}

impl Process {
    fn start(scenario: &Scenario, config: &Config, clock: VirtualClock) -> Self {
        let net = VirtualNet::with_faults(scenario.faults, config.hash_seed);
        let mut server = Server::new(config.clone(), clock.clone(), net.clone());
        if scenario.needs_login {
            server.set_logins(Logins::parse(verbatim::LOGINS).expect("the logins are valid"));
        }
        let memory_ceiling = config.limits.memory_bytes;
        Self {
            server,
            clock,
            net,
            closings: Closings::default(),
            memory_ceiling,
            is_stopping: false,
        }
    }

    fn now(&self) -> Moment {
        let now = self.clock.now();
        Moment { uptime: now.instant.0 as i64, wall: now.unix.0 }
    }
}

pub(crate) struct World<'a> {
    scenario: &'a Scenario,
    journal: &'a mut Journal,
    dice: Dice,
    process: Process,
    oracle: Oracle,
    /// Those that the server has not closed.
    connections: Vec<Connection>,
    /// The id of the connection that each of the scenario's clients opened last.
    seats: Vec<Option<usize>>,
    /// The last answer on the connection that last ended in good order, with its id.
    parting_answer: Option<(usize, Vec<Frame>)>,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, journal: &'a mut Journal) -> Self {
        let wall = UnixTime(scenario.wall);
        let clock = match scenario.names_boots {
            true => VirtualClock::new(wall),
            false => VirtualClock::with_boot(wall, None),
        };
        let process = Process::start(scenario, &scenario.config, clock);
        Self {
            scenario,
            journal,
            dice: Dice::new(0),
            oracle: Oracle::new(scenario.config.clone(), &scenario.keys, process.now()),
            process,
            connections: Vec::new(),
            seats: vec![None; scenario.clients.len()],
            parting_answer: None,
        }
    }

    fn now(&self) -> Moment {
        self.process.now()
    }

    /// Opens a connection, and returns its place, which holds until the next turn.
    fn connect(&mut self) -> usize {
        let client = self.process.net.connect(ListenerId(0));
        self.connections.push(Connection::new(self.journal.connections, client));
        self.journal.connections += 1;
        self.connections.len() - 1
    }

    fn connect_and_log_in(&mut self, is_binary: bool) -> usize {
        let place = self.connect();
        if self.scenario.needs_login {
            self.send(place, verbatim::login(is_binary));
        }
        place
    }

    /// Queues a request, unless its keys are in too many others already.
    fn send(&mut self, place: usize, request: Request) {
        let connection = &mut self.connections[place];
        if request.keys.iter().all(|key| self.oracle.admits(connection.id, key)) {
            connection.queue(request, &mut self.oracle);
        }
    }

    /// Sends requests on a connection of their own, with no others under way, and returns the last
    /// reply that is about no key. There is none if the connection is turned away.
    fn ask(&mut self, requests: Vec<Request>) -> Checked<Option<Vec<Frame>>> {
        self.drain()?;
        let place = self.connect_and_log_in(false);
        requests.into_iter().for_each(|request| self.send(place, request));
        self.connections[place].intent = Intent::Finish;
        let id = self.connections[place].id;
        self.drain()?;
        Ok(self.parting_answer.take().and_then(|(parted, answer)| (parted == id).then_some(answer)))
    }

    /// One turn of the server's loop, with every client's move before it and the checks after.
    fn turn(&mut self) -> Checked {
        for connection in &mut self.connections {
            connection.act(&mut self.dice, self.scenario.choppiness);
        }
        self.process.is_stopping |= self.process.server.turn() == Some(Signal::Stop);
        self.journal.turns += 1;
        let now = self.now();
        self.oracle.begin_turn(now);
        for connection in &mut self.connections {
            connection.note_reads(&mut self.oracle, now.uptime);
        }
        for connection in &mut self.connections {
            connection.hear(&mut self.oracle, self.journal, now.uptime)?;
        }
        self.judge_closings()?;
        if !self.connections.iter().any(Connection::has_requests) {
            self.oracle.note_lull();
        }
        Ok(())
    }

    /// Turns until the server sleeps and no client has more to send.
    fn settle(&mut self) -> Checked {
        for _ in 0..MOST_BUSY_TURNS {
            self.turn()?;
            if self.process.net.is_idle() && self.connections.iter().all(|it| it.sendable() == 0) {
                return Ok(());
            }
        }
        Err(Rule::Liveness.broken(format!("still busy after {MOST_BUSY_TURNS} turns")))
    }

    /// Lets time pass as it does for a real server, which wakes only when it asked to.
    fn sleep(&mut self, millis: i64) -> Checked {
        let end = self.now().uptime + millis;
        self.settle()?;
        while self.wake_by(end)? {}
        self.advance(end - self.now().uptime);
        Ok(())
    }

    /// Wakes the sleeping server when it asked to be woken, unless that is after `end`.
    fn wake_by(&mut self, end: i64) -> Checked<bool> {
        let left = Duration::from_millis((end - self.now().uptime) as u64);
        let Some(timeout) = self.process.net.timeout().filter(|&timeout| timeout <= left) else {
            return Ok(false);
        };
        self.advance(timeout.as_micros().div_ceil(1000) as i64);
        self.settle().map(|()| true)
    }

    /// Ends every stall, and requires that every client is answered in good time.
    fn drain(&mut self) -> Checked {
        self.connections.iter_mut().for_each(Connection::resume);
        self.process.net.set_faults(Faults { failed_accept: 0, ..self.scenario.faults });
        let end = self.now().uptime + MOST_DRAIN_MILLIS;
        self.settle()?;
        while let Some(waiting) = self.connections.iter().find(|it| !it.is_at_rest()) {
            let waiting = waiting.describe();
            let has_woken = self.wake_by(end)?;
            Rule::Liveness.require(has_woken, || format!("the server sleeps on {waiting}"))?;
        }
        self.process.net.set_faults(self.scenario.faults);
        Ok(())
    }

    /// Requires that a small request is answered with no time passing, whatever others hold.
    fn require_prompt_answer(&mut self) -> Checked {
        let place = self.connect_and_log_in(false);
        self.send(place, verbatim::fence(false));
        self.settle()?;
        let newest = self.connections.last().filter(|it| it.client.is_accepted());
        newest.filter(|it| it.has_requests()).map_or(Ok(()), |it| {
            Err(Rule::Liveness.broken(format!("a small request waits: {}", it.describe())))
        })
    }

    /// Called before the clocks change, to keep the oracle's search small.
    fn hurry_old_requests(&mut self) -> Checked {
        let reading = self.oracle.stamp().reading;
        let mut waits = self.connections.iter().filter_map(Connection::waiting_since);
        if waits.any(|since| reading - since >= MOST_READINGS_WAITED) {
            self.drain()
        } else {
            Ok(())
        }
    }

    /// Moves the clocks without waking the server, as when the machine is suspended.
    fn advance(&mut self, millis: i64) {
        self.process.clock.advance(Duration::from_millis(millis as u64));
        self.note_time_passed(millis);
    }

    fn note_time_passed(&mut self, millis: i64) {
        let now = self.now();
        self.journal.simulated_millis += millis;
        self.journal.say(|| format!("  the time is {now}"));
        let situations = &mut self.journal.situations;
        situations.note_if(now.uptime > 1 << 32, Situation::Uptime49Days);
        situations.note_if(now.uptime > SECOND << 31, Situation::Uptime68Years);
        situations.note_if(now.uptime > SECOND << 32, Situation::Uptime136Years);
        situations.note_if(now.wall > SECOND << 32, Situation::WallPast2106);
    }

    /// Has the server walk its store, and checks its memory against the limits.
    fn audit(&mut self) -> Checked {
        let audit = self.process.server.audit().map_err(|flaw| Rule::Integrity.broken(flaw))?;
        let limit = self.process.memory_ceiling;
        let fits = audit.store_bytes <= limit
            && audit.buffer_bytes <= audit.buffer_ceiling.min(limit / 10 + BUFFER_ALLOWANCE);
        Rule::Integrity.require(fits, || format!("with a limit of {limit} bytes: {audit:?}"))
    }
}
