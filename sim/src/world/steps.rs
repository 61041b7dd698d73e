//! What can happen in one step.

use std::rc::Rc;
use std::time::Duration;

use lapsed::{MIB, UnixTime};

use super::World;
use super::connection::{Connection, Intent};
use crate::dice::Dice;
use crate::failure::Checked;
use crate::model::{DAY, SECOND, YEAR};
use crate::request::{Key, Request, Verb};
use crate::scenario::{self, Action, Theme};
use crate::situation::Situation;
use crate::workload::{Workload, verbatim};

/// No run goes on for longer.
const MOST_SIMULATED_MILLIS: i64 = 400 * YEAR;

/// `cache_memlimit` goes no lower.
const LEAST_RUNNING_LIMIT: usize = 8 * MIB;

/// One of the scenario's clients, with the place of its connection.
#[derive(Clone, Copy)]
struct Sender {
    place: usize,
    is_binary: bool,
}

impl World<'_> {
    pub fn step(&mut self, number: usize, dice: Dice) -> Checked {
        self.dice = dice;
        let action = self.dice.weighted(&self.scenario.actions);
        self.journal.say(|| format!("step {number}: {action:?}"));
        match action {
            Action::Send => self.converse(),
            Action::Flood => self.flood(),
            Action::Crowd => self.crowd()?,
            Action::JumpToEdge => self.jump_to_edge()?,
            Action::PassTime => self.pass_time()?,
            Action::StepWall => self.step_wall()?,
            Action::StopReading => self.meddle(|connection| connection.is_reading = false),
            Action::StallMidRequest => self.stall_mid_request(),
            Action::Resume => self.connections.iter_mut().for_each(Connection::resume),
            Action::HalfClose => self.half_close(),
            Action::Reset => self.reset()?,
            Action::SendLast => self.send_last(),
            Action::Noise => self.intrude(),
            Action::Storm => self.storm(),
            Action::OutwaitStalls => self.outwait_stalls()?,
            Action::CheckStats => self.check_stats()?,
            Action::ChangeLimit => self.change_limit()?,
            Action::Restart => self.restart()?,
        }
        // Steps that are left unfinished overlap with the next.
        match self.dice.percent(65) {
            true => self.settle()?,
            false => (0..self.dice.size(0..=2)).try_for_each(|_| self.turn())?,
        }
        if self.dice.percent(3) { self.audit() } else { Ok(()) }
    }

    /// The stalls end, every client must be answered, and every key is read and counted.
    pub fn finish(&mut self, dice: Dice) -> Checked {
        self.dice = dice;
        self.journal.say(|| "the end: every key is read");
        self.drain()?;
        for connection in &mut self.connections {
            connection.intent = Intent::Finish;
        }
        let keys = &self.scenario.keys;
        let reads = keys.iter().map(|key| self.workload(false).plain(Verb::Get, key)).collect();
        self.ask(reads)?;
        self.check_stats()?;
        self.journal.situations.add(self.oracle.situations);
        Ok(())
    }

    fn workload(&mut self, is_binary: bool) -> Workload<'_> {
        let now = self.now();
        Workload {
            dice: &mut self.dice,
            scenario: self.scenario,
            oracle: &self.oracle,
            now,
            is_binary,
        }
    }

    /// Any of the scenario's clients, which connects again if it must.
    fn sender(&mut self) -> Sender {
        let seat = self.dice.size(0..=self.seats.len() - 1);
        let (id, is_binary) = (self.seats[seat], self.scenario.clients[seat]);
        let is_open = |it: &Connection| Some(it.id) == id && it.intent == Intent::Stay;
        let place = self.connections.iter().position(is_open);
        let place = place.unwrap_or_else(|| self.connect_and_log_in(is_binary));
        self.seats[seat] = Some(self.connections[place].id);
        Sender { place, is_binary }
    }

    /// Sends a few requests of the scenario's mix.
    fn pipeline(&mut self) -> Sender {
        let sender = self.sender();
        for _ in 0..self.dice.scale(5) {
            let request = self.workload(sender.is_binary).any();
            let (verb, key) = (request.verb, request.keys.last().cloned());
            self.send(sender.place, request);
            // The same again finds what the first has only begun, such as a flush.
            if let Some(key) = key.filter(|_| self.dice.percent(25)) {
                for verb in [verb, Verb::Get] {
                    let request = self.workload(sender.is_binary).request(verb, &key);
                    self.send(sender.place, request);
                }
            }
        }
        sender
    }

    /// Makes sure that something answers the quiet requests just sent.
    fn fence(&mut self, sender: Sender) {
        self.send(sender.place, verbatim::fence(sender.is_binary));
    }

    fn converse(&mut self) {
        self.meddle(|_| {});
    }

    /// Sends some requests, and then changes how their client behaves.
    fn meddle(&mut self, change: impl FnOnce(&mut Connection)) {
        let sender = self.pipeline();
        self.fence(sender);
        change(&mut self.connections[sender.place]);
    }

    fn stall_mid_request(&mut self) {
        let short_by = self.dice.scale(200);
        self.meddle(|it| it.stall_at = Some(it.queued().saturating_sub(short_by)));
    }

    fn half_close(&mut self) {
        let sender = self.pipeline();
        self.connections[sender.place].intent = Intent::Finish;
    }

    fn reset(&mut self) -> Checked {
        self.stall_mid_request();
        self.turn()?;
        if let Some(last) = self.connections.len().checked_sub(1) {
            self.connections[self.dice.size(0..=last)].reset();
        }
        Ok(())
    }

    fn send_last(&mut self) {
        let Sender { place, is_binary } = self.pipeline();
        let request = verbatim::last(&mut self.dice, is_binary);
        self.send(place, request);
        self.connections[place].queue_bytes(&verbatim::never_to_run(is_binary));
    }

    /// A stranger sends garbage, or tries its luck without a login.
    fn intrude(&mut self) {
        let place = self.connect();
        if self.scenario.needs_login && self.dice.percent(80) {
            let is_binary = self.dice.percent(40);
            self.connections[place].intent = Intent::Finish;
            let request = verbatim::intrusion(&mut self.dice, is_binary);
            self.send(place, request);
        } else {
            self.connections[place].intent = Intent::Babble;
            self.connections[place].queue_bytes(&verbatim::noise(&mut self.dice));
        }
    }

    /// Many clients connect at once, ask one thing and leave.
    fn storm(&mut self) {
        for _ in 0..self.dice.scale(30) {
            let is_binary = self.dice.percent(30);
            let place = self.connect_and_log_in(is_binary);
            let request = self.workload(is_binary).any();
            self.send(place, request);
            self.connections[place].intent = Intent::Finish;
            if self.dice.percent(10) {
                self.connections[place].reset();
            }
        }
    }

    /// Writes a fortieth of a cache, more often to the first keys, and reads some of it.
    fn flood(&mut self) {
        let (sender, keys) = (self.sender(), &self.scenario.keys);
        let bytes = self.scenario.config.limits.memory_bytes / 40;
        let first = self.dice.size(0..=keys.len()).min(self.dice.size(0..=2 * keys.len()));
        for key in keys.iter().cycle().skip(first).take(1 + bytes / self.scenario.usual_value_bytes)
        {
            let verb = self.dice.weighted(&[(82, Verb::Set), (15, Verb::Get), (3, Verb::Explain)]);
            let mut workload = self.workload(sender.is_binary);
            let request = match verb {
                Verb::Set => workload.filler(key),
                Verb::Get => workload.plain(verb, key),
                _ => workload.request(verb, key),
            };
            self.send(sender.place, request);
        }
        self.fence(sender);
    }

    /// More clients than the buffer budget can hold stop reading, or stop far into an upload.
    fn crowd(&mut self) -> Checked {
        self.drain()?;
        let (read, written) = self.scenario.keys.split_at(self.scenario.keys.len() / 4);
        let value = self.workload(false).value_of(MIB);
        let upload = |world: &mut Self, key| Request {
            value: value.clone(),
            ..world.workload(false).plain(Verb::Set, key)
        };
        let uploads = read.iter().map(|key| upload(self, key)).collect();
        self.ask(uploads)?;
        for key in read {
            let place = self.connect_and_log_in(false);
            self.connections[place].is_reading = false;
            let request = self.workload(false).plain(Verb::Get, key);
            (0..3).for_each(|_| self.send(place, request.clone()));
        }
        for key in written {
            let (place, request) = (self.connect_and_log_in(false), upload(self, key));
            self.send(place, request);
            self.connections[place].stall_at = self.dice.maybe(85, |_| 900_000);
        }
        self.settle()?;
        self.audit()?;
        self.require_prompt_answer()?;
        self.sleep(3 * SECOND)?;
        self.audit()
    }

    /// Moves the clock to around the moment when a key changes by itself, and uses the key.
    fn jump_to_edge(&mut self) -> Checked {
        let keys = &self.scenario.keys;
        let mut candidates = keys.iter().cycle().skip(self.dice.size(0..=keys.len())).take(12);
        let latest = self.now().uptime + self.longest_leap();
        let edge_of = |key: &Key| self.oracle.next_change(key).filter(|&edge| edge < latest);
        let Some((key, edge)) = candidates.find_map(|key| Some((key, edge_of(key)?))) else {
            return Ok(());
        };
        for offset in self.dice.pick::<&[i64]>(&[&[-1], &[0], &[1], &[-1, 0]]) {
            self.hurry_old_requests()?;
            self.use_after(key, (edge + offset - self.now().uptime).max(0))?;
        }
        Ok(())
    }

    fn use_after(&mut self, key: &Rc<Key>, millis: i64) -> Checked {
        let sender = self.sender();
        let (_, other) = self.dice.pick(&self.scenario.verbs);
        let verb = if other == Verb::Verbatim || self.dice.percent(60) { Verb::Get } else { other };
        let request = self.workload(sender.is_binary).request(verb, key);
        self.send(sender.place, request);
        self.fence(sender);
        // The time passes inside the wait, so a server that read its clock before would be late.
        self.process.net.delay_next_wait(&self.process.clock, Duration::from_millis(millis as u64));
        self.journal.say(|| format!("  the next wait takes {millis} ms"));
        self.settle()?;
        self.note_time_passed(millis);
        Ok(())
    }

    /// How far one step may move the clock. A cache that is to fill up must not expire first.
    fn longest_leap(&self) -> i64 {
        let left = (MOST_SIMULATED_MILLIS - self.journal.simulated_millis).max(DAY);
        if self.scenario.theme == Theme::Rules { left } else { DAY }
    }

    fn pass_time(&mut self) -> Checked {
        self.hurry_old_requests()?;
        let millis = match self.dice.within(0..=19) {
            0 => self.dice.pick(&[50 * DAY, 69 * YEAR, 137 * YEAR]),
            1..4 => self.dice.scale(YEAR as u64) as i64,
            _ => self.dice.scale(70_000) as i64,
        };
        let millis = millis.min(self.longest_leap());
        if self.dice.percent(30) && millis < 70_000 {
            return self.sleep(millis);
        }
        self.advance(millis);
        Ok(())
    }

    fn step_wall(&mut self) -> Checked {
        self.hurry_old_requests()?;
        let wall = self.stepped_wall();
        let is_back = wall < self.now().wall;
        self.journal.situations.note_if(is_back, Situation::WallSteppedBack);
        self.process.clock.set_wall(UnixTime(wall));
        self.note_time_passed(0);
        Ok(())
    }

    pub(super) fn stepped_wall(&mut self) -> i64 {
        let step = self.dice.scale(2 * YEAR as u64) as i64 * self.dice.pick(&[-1, 1]);
        let near = (self.now().wall + step).max(SECOND);
        if self.dice.percent(20) { scenario::wall(&mut self.dice) } else { near }
    }

    fn change_limit(&mut self) -> Checked {
        self.drain()?;
        let (old, new) = (self.oracle.config.limits.memory_bytes, self.other_limits().memory_bytes);
        if new < LEAST_RUNNING_LIMIT {
            return Ok(());
        }
        // Until the reply comes, either limit may be in force.
        self.oracle.set_memory_limit(old.min(new));
        self.process.memory_ceiling = self.process.memory_ceiling.max(new);
        let request = verbatim::text(format!("cache_memlimit {}\r\n", new / MIB), "OK");
        let is_obeyed = self.ask(vec![request])?.is_some();
        self.oracle.set_memory_limit(if is_obeyed { new } else { old });
        self.journal.situations.note_if(is_obeyed && new < old, Situation::LimitShrunk);
        Ok(())
    }
}
