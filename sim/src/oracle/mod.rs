//! Holds what is seen on the wire against the model, one key at a time.

mod memory;
mod search;
mod verdict;

use std::ops::RangeInclusive;
use std::rc::Rc;

use lapsed::Config;

use crate::failure::Checked;
use crate::model::{Deadline, Moment, Slot, State, Tally};
use crate::request::{Key, Request, Verb};
use crate::situation::{Situation, Situations};
use crate::wire::Frame;
use memory::{Memory, Weight};
use search::{Operation, Possibility, Search};

/// How many unanswered requests may name a key that several connections use. The search grows
/// exponentially with it.
const MOST_RACING: usize = 5;
/// How many checked operations of each key are kept for a failure's timeline.
const TIMELINE_LENGTH: usize = 6;
/// With no more keys than this, the server has no reason to forget why one left.
const FEW_KEYS: usize = 12;

/// A turn of the server's loop, and which reading of the clock it had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stamp {
    pub turn: u64,
    pub reading: usize,
}

/// A request that the oracle waits to hear the end of.
#[derive(Debug)]
pub(crate) struct Ticket {
    pub request: Rc<Request>,
    pub begun: Option<Stamp>,
    connection: usize,
    written_before: u64,
}

/// What is known of one key.
#[derive(Debug)]
struct Ledger {
    key: Rc<Key>,
    possibilities: Vec<Possibility>,
    /// The possibilities take in every eviction before this turn.
    known_until: u64,
    /// The connection of each request that has not ended.
    users: Vec<usize>,
    /// How many of those the server has read.
    running: usize,
    /// From `checked` on, these wait for the running ones, which may have come between them.
    operations: Vec<Operation>,
    checked: usize,
    weight: Weight,
    /// The last two tokens seen, latest first.
    tokens: [Option<u64>; 2],
}

/// What `stats` may say of the items.
#[derive(Debug, Default)]
pub(crate) struct Census {
    pub least: Holdings,
    pub most: Holdings,
}

#[derive(Debug, Default)]
pub(crate) struct Holdings {
    pub items: u64,
    pub sticky_items: u64,
    /// Of keys and values.
    pub bytes: u64,
    pub bytes_with_overhead: u64,
}

/// How a process follows the last one.
pub(crate) struct Succession {
    pub saved_at: i64,
    pub downtime: i64,
    pub loaded_at: i64,
    /// How much of the file it read.
    pub file: File,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum File {
    Whole,
    Cut,
    None,
}

#[derive(Debug)]
pub(crate) struct Oracle {
    pub config: Config,
    pub situations: Situations,
    ledgers: Vec<Ledger>,
    memory: Memory,
    readings: Vec<Moment>,
    stamp: Stamp,
}

impl Oracle {
    pub fn new(config: Config, keys: &[Rc<Key>], now: Moment) -> Self {
        let ledger = |key: &Rc<Key>| Ledger {
            key: key.clone(),
            possibilities: vec![Possibility::default()],
            known_until: 0,
            users: Vec::new(),
            running: 0,
            operations: Vec::new(),
            checked: 0,
            weight: Weight::default(),
            tokens: [None; 2],
        };
        Self {
            config,
            situations: Situations::default(),
            ledgers: keys.iter().map(ledger).collect(),
            memory: Memory::default(),
            readings: vec![now],
            stamp: Stamp::default(),
        }
    }

    pub fn stamp(&self) -> Stamp {
        self.stamp
    }

    /// Starts a turn in which the server's clock read `now`.
    pub fn begin_turn(&mut self, now: Moment) {
        self.stamp.turn += 1;
        // Before anything expires: it may have been evicted for a write that this turn runs.
        self.memory.measure(&self.config, self.stamp.turn);
        if self.readings.last() != Some(&now) {
            self.readings.push(now);
            self.stamp.reading += 1;
            for index in 0..self.ledgers.len() {
                if self.ledgers[index].weight.all > 0 {
                    self.reweigh(index);
                }
            }
        }
    }

    /// Whether a connection may send another request for a key without swamping the search.
    pub fn admits(&self, connection: usize, key: &Key) -> bool {
        let users = &self.ledgers[key.index].users;
        users.len() < MOST_RACING || users.iter().all(|&user| user == connection)
    }

    /// A client is about to send a request.
    pub fn expect(&mut self, connection: usize, request: Request) -> Ticket {
        for key in &request.keys {
            let ledger = &mut self.ledgers[key.index];
            ledger.users.push(connection);
            if request.writes() {
                let is_sticky = ledger.weight.sticky > 0 || memory::asks_for_sticky(&request);
                let added = Weight::of(key, request.value.len().max(20), is_sticky);
                let is_fresh = request.verb.stores() && !request.verb.joins();
                ledger.weight = ledger.weight.plus(added);
                self.memory.reweigh(Weight::default(), added);
                self.memory.written_at_most += if is_fresh { added.all } else { ledger.weight.all };
            }
        }
        let written_before = self.memory.written_at_least;
        Ticket { request: request.into(), begun: None, connection, written_before }
    }

    /// The server has read enough of a request to run it.
    pub fn begin(&mut self, ticket: &mut Ticket) {
        ticket.begun = Some(self.stamp);
        ticket.request.keys.iter().for_each(|key| self.ledgers[key.index].running += 1);
    }

    /// A request was answered with a frame for each key, or its connection ended without any.
    pub fn end(&mut self, ticket: Ticket, frames: Vec<Frame>) -> Checked {
        let Ticket { request, begun, connection, written_before } = ticket;
        let ended = self.stamp;
        if let Some(begun) = begun {
            let has_waited = begun.reading < ended.reading;
            self.situations.note_if(has_waited, Situation::ClockMovedMidRequest);
            self.situations.note_if(frames.is_empty(), Situation::FateUnknown);
        }
        let mut frames = frames.into_iter();
        for key in &request.keys {
            let ledger = &mut self.ledgers[key.index];
            let place = ledger.users.iter().position(|&user| user == connection);
            ledger.users.swap_remove(place.expect("the request was expected"));
            if let Some(begun) = begun {
                let (request, reply) = (request.clone(), frames.next());
                let operation =
                    Operation { connection, request, begun, ended, written_before, reply };
                ledger.operations.push(operation);
                ledger.running -= 1;
            }
            if ledger.running == 0 && ledger.checked < ledger.operations.len() {
                self.check(key.index)?;
            }
            self.reweigh(key.index);
        }
        Ok(())
    }

    /// No request is under way, so all that may have been written has been.
    pub fn note_lull(&mut self) {
        self.memory.written_at_least = self.memory.written_at_most;
    }

    fn check(&mut self, index: usize) -> Checked {
        let liberties = self.liberties(&self.ledgers[index]);
        let ledger = &mut self.ledgers[index];
        let operations = &ledger.operations[ledger.checked..];
        let (config, readings) = (&self.config, &self.readings[..]);
        let search = Search { config, key: &ledger.key, operations, readings, liberties };
        let (possibilities, situations) = search
            .run(std::mem::take(&mut ledger.possibilities))
            .map_err(|dead_end| verdict::failure(ledger, *dead_end, readings))?;
        self.situations.add(situations);
        if operations.iter().any(|it| it.connection != operations[0].connection) {
            let has_dump = operations.iter().any(|it| matches!(it.request.verb, Verb::Dump(_)));
            let has_write = operations.iter().any(|it| it.request.writes());
            self.situations.note(Situation::Race);
            self.situations.note_if(has_dump && has_write, Situation::DumpOverlapsWrite);
        }
        // A request that never ran tells nothing, not even that the item was still there.
        let answered = operations.iter().filter(|operation| operation.reply.is_some());
        ledger.known_until = answered.map(|it| it.begun.turn).fold(ledger.known_until, u64::max);
        let token = possibilities[0].state.slot.item().and_then(|item| item.token);
        if token.is_some() && token != ledger.tokens[0] {
            ledger.tokens = [token, ledger.tokens[0]];
        }
        ledger.possibilities = possibilities;
        ledger.operations.drain(..ledger.operations.len().saturating_sub(TIMELINE_LENGTH));
        ledger.checked = ledger.operations.len();
        Ok(())
    }

    fn liberties(&self, ledger: &Ledger) -> memory::Liberties {
        self.memory.liberties_since(ledger.known_until, &self.config, self.ledgers.len() > FEW_KEYS)
    }

    /// The states that a key may be in now, evictions apart.
    fn states<'a>(&self, ledger: &'a Ledger) -> impl Iterator<Item = State> + use<'a> {
        let now = self.readings[self.stamp.reading].uptime;
        ledger.possibilities.iter().map(move |possibility| {
            let mut state = possibility.state.clone();
            state.catch_up(now);
            state
        })
    }

    /// Tightens the bound on a key's weight, which only grows while requests name it.
    fn reweigh(&mut self, index: usize) {
        let ledger = &self.ledgers[index];
        if ledger.users.is_empty() {
            let weights = self.states(ledger).map(|state| Weight::of_state(&ledger.key, &state));
            let weight = weights.fold(Weight::default(), Weight::max);
            self.memory.reweigh(ledger.weight, weight);
            self.ledgers[index].weight = weight;
        }
    }

    /// The tokens that a client could remember for a key, latest first.
    pub fn tokens(&self, key: &Key) -> [Option<u64>; 2] {
        self.ledgers[key.index].tokens
    }

    /// The next uptime at which a key may expire or be flushed.
    pub fn next_change(&self, key: &Key) -> Option<i64> {
        self.states(&self.ledgers[key.index]).find_map(|state| state.next_change())
    }

    pub fn may_have_evicted(&self) -> bool {
        self.memory.was_ever_short()
    }

    /// The bounds on each counter. No request may be under way.
    pub fn counters(&self) -> impl Iterator<Item = (&'static str, RangeInclusive<u64>)> {
        let mut sum = Tally::default();
        for ledger in &self.ledgers {
            let mut tally = ledger.possibilities[0].tally.clone();
            ledger.possibilities[1..].iter().for_each(|other| tally.widen(&other.tally));
            sum.add(&tally);
        }
        sum.ranges().collect::<Vec<_>>().into_iter()
    }

    /// The bounds on what is live. No request may be under way.
    pub fn census(&self) -> Census {
        let mut census = Census::default();
        for ledger in &self.ledgers {
            let liberties = self.liberties(ledger);
            let (mut least, mut most) = ([u64::MAX; 3], [0; 3]);
            for state in self.states(ledger) {
                let holds = state.slot.item().map_or([0; 3], |item| {
                    let bytes = ledger.key.name.len() + item.value.len();
                    [1, u64::from(item.deadline == Deadline::Sticky), bytes as u64]
                });
                let surely = if liberties.may_evict(&state) { [0; 3] } else { holds };
                least = std::array::from_fn(|place| least[place].min(surely[place]));
                most = std::array::from_fn(|place| most[place].max(holds[place]));
            }
            for (sum, [items, sticky_items, bytes]) in
                [(&mut census.least, least), (&mut census.most, most)]
            {
                sum.items += items;
                sum.sticky_items += sticky_items;
                sum.bytes += bytes;
                sum.bytes_with_overhead += memory::with_overhead(items, bytes);
            }
        }
        census
    }

    /// `cache_memlimit` may have been obeyed, with no other request under way. That starts a new
    /// record of departures.
    pub fn set_memory_limit(&mut self, bytes: usize) {
        let old = std::mem::replace(&mut self.config.limits.memory_bytes, bytes);
        // To shrink is to make room for as many bytes as are taken away.
        self.memory.written_at_most += old.saturating_sub(bytes) as u64;
        let now = self.readings[self.stamp.reading].uptime;
        for index in 0..self.ledgers.len() {
            let liberties = self.liberties(&self.ledgers[index]);
            let ledger = &mut self.ledgers[index];
            for mut possibility in ledger.possibilities.clone() {
                if liberties.may_evict(&possibility.state) {
                    possibility.state.slot = Slot::Unknown;
                }
                possibility.state.catch_up(now);
                possibility.state.forget();
                search::admit(&mut ledger.possibilities, possibility);
            }
        }
    }

    /// A new process starts. No request may be under way.
    pub fn restart(&mut self, config: Config, succession: &Succession, now: Moment) {
        let Succession { saved_at, downtime, loaded_at, file } = *succession;
        let liberties: Vec<_> = self.ledgers.iter().map(|ledger| self.liberties(ledger)).collect();
        self.config = config;
        self.stamp.turn += 1;
        self.memory.measure(&self.config, self.stamp.turn);
        let room = self.memory.liberties_since(self.stamp.turn, &self.config, false);
        for (ledger, liberties) in self.ledgers.iter_mut().zip(liberties) {
            let mut states = Vec::new();
            for Possibility { state, .. } in ledger.possibilities.drain(..) {
                let was_evictable = liberties.may_evict(&state);
                let kept = state.restarted(saved_at, downtime, loaded_at);
                if file != File::Whole {
                    states.push(State::default());
                }
                let has_left = matches!(kept.slot, Slot::Gone(..));
                if file == File::Cut || has_left || was_evictable || room.may_drop(&kept) {
                    states.push(State { slot: Slot::Unknown, ..kept.clone() });
                }
                states.push(kept);
            }
            states.truncate(if file == File::None { 1 } else { usize::MAX });
            for state in states {
                search::admit(
                    &mut ledger.possibilities,
                    Possibility { state, tally: Tally::default() },
                );
            }
            ledger.known_until = self.stamp.turn;
            if file != File::Whole {
                ledger.tokens = [None; 2];
            }
        }
        self.readings.push(now);
        self.stamp.reading += 1;
        (0..self.ledgers.len()).for_each(|index| self.reweigh(index));
    }
}
