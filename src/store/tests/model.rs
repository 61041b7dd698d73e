//! Random operations on the store and on a plain map. One seed also draws the limits and the mix.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::{dice, until};
use crate::config::{Limits, MIB};
use crate::store::{Cause, End, Marks, NoRoom, Scope, Store, Write};
use crate::time::{Deadline, Instant};

const SEEDS: u64 = 12;
const STEPS: usize = 6000;

#[derive(Clone, Debug)]
struct Expected {
    value: Vec<u8>,
    write: Write,
    last_access: i64,
}

struct Run {
    dice: ChaCha8Rng,
    store: Store,
    map: BTreeMap<Vec<u8>, Expected>,
    pending: BTreeMap<Scope, Instant>,
    /// The highest token that the store has issued and shown for each key.
    issued: BTreeMap<Vec<u8>, u64>,
    /// Items that were found to be gone before their time.
    lost: u64,
    now: Instant,
    keys: usize,
    usual_value_len: usize,
    noise: Vec<u8>,
}

impl Run {
    fn new(seed: u64, mebibytes: usize, may_evict: bool) -> Self {
        let mut dice = dice(seed);
        let memory_bytes = mebibytes * MIB;
        let value_bytes = *[MIB / 64, MIB / 4, MIB].choose(&mut dice).unwrap();
        let sticky_bytes = (memory_bytes - 2 * value_bytes) / dice.random_range(1..4);
        let limits = Limits { memory_bytes, value_bytes, sticky_bytes };
        Self {
            store: Store::new(limits, may_evict, seed, dice.random::<u64>() >> 1),
            map: BTreeMap::new(),
            pending: BTreeMap::new(),
            issued: BTreeMap::new(),
            lost: 0,
            now: Instant(0),
            keys: *[5, 200, 3000].choose(&mut dice).unwrap(),
            usual_value_len: *[20, 400, 3000, 20_000].choose(&mut dice).unwrap(),
            noise: (0..251).collect::<Vec<u8>>().repeat(MIB / 250),
            dice,
        }
    }

    fn key(&mut self) -> Vec<u8> {
        let number = self.dice.random_range(0..self.keys) >> self.dice.random_range(0..2);
        let prefix = ["", "a:", "a:b:", "b:"][number % 4];
        let width = if number % 7 == 6 { 246 } else { number % 11 };
        format!("{prefix}{number:0width$}").into_bytes()
    }

    fn value(&mut self, longest: usize) -> Vec<u8> {
        let len = match self.dice.random_range(0..400) {
            0 => longest,
            1..4 => self.dice.random_range(0..=longest),
            4..40 => self.dice.random_range(0..3),
            _ => self.dice.random_range(0..self.usual_value_len),
        };
        self.noise[self.dice.random_range(0..251)..][..len.min(longest)].to_vec()
    }

    /// As likely to be of any width as of any other.
    fn number(&mut self, most_bits: u32) -> u64 {
        self.dice.random::<u64>() >> self.dice.random_range(64 - most_bits..64)
    }

    fn deadline(&mut self) -> Deadline {
        match self.dice.random_range(0..4) {
            0 => Deadline::NEVER,
            _ => until(self.now.0 + 1 + self.number(63)),
        }
    }

    fn write(&mut self, deadline: Deadline) -> Write {
        let marks = [Marks::TOKEN_SEEN, Marks::STALE, Marks::WON]
            .into_iter()
            .fold(Marks::default(), |marks, mark| marks.with(mark, self.dice.random_bool(0.2)));
        let token = self.dice.random_bool(0.05).then(|| self.number(64));
        Write { flags: self.number(32) as u32, deadline, marks, token }
    }

    /// Compares one key, and returns whether it is live.
    fn check(&mut self, key: &[u8]) -> bool {
        if self.map.get(key).is_some_and(|item| item.write.deadline.has_passed(self.now)) {
            self.map.remove(key);
        }
        let Some(entry) = self.store.find(&self.store.key(key)) else {
            if let Some(lost) = self.map.remove(key) {
                assert!(!lost.write.deadline.is_sticky(), "a sticky item is gone");
                self.lost += 1;
                assert!(self.lost <= self.store.counters.evictions, "gone, but not evicted");
            }
            return false;
        };
        let expected = self.map.get(key).expect("the store shows only what the map holds");
        let (found, write) = (entry.attributes(), expected.write);
        assert!(entry.chunks().collect::<Vec<_>>().concat() == expected.value);
        assert_eq!(
            (found.flags, found.deadline, found.marks.with_heat(0), found.last_access),
            (write.flags, write.deadline, write.marks, expected.last_access)
        );
        assert_eq!(write.token.unwrap_or(found.token), found.token);
        true
    }

    fn note_token(&mut self, key: &[u8], token: u64) {
        let before = self.issued.insert(key.to_vec(), token);
        assert!(before < Some(token) && token <= self.store.last_token());
    }

    fn note_write(&mut self, key: Vec<u8>, value: Vec<u8>, mut write: Write, token: u64) {
        match write.token {
            Some(chosen) => assert_eq!(token, chosen),
            None => self.note_token(&key, token),
        }
        if write.token.is_some() || write.marks.has(Marks::TOKEN_SEEN) {
            (write.token, write.marks) = (Some(token), write.marks.with(Marks::TOKEN_SEEN, true));
        }
        self.map.insert(key, Expected { value, write, last_access: self.now.seconds() });
    }

    fn put(&mut self, key: Vec<u8>) {
        let deadline = if self.dice.random_bool(0.1) { Deadline::STICKY } else { self.deadline() };
        let (value, write) = (self.value(self.store.limits.value_bytes), self.write(deadline));
        match self.store.put(&self.store.key(&key), &value, write) {
            Ok(token) => self.note_write(key, value, write, token),
            Err(NoRoom) => assert!(deadline.is_sticky() || !self.store.may_evict),
        }
    }

    fn extend(&mut self, key: Vec<u8>) {
        let Expected { value, write, .. } = self.map[&key].clone();
        let bytes = self.value(self.store.limits.value_bytes - value.len());
        let write = self.write(write.deadline);
        let (end, value) = match self.dice.random() {
            true => (End::Front, [&bytes[..], &value].concat()),
            false => (End::Back, [&value[..], &bytes].concat()),
        };
        let entry = self.store.find_with_room(&self.store.key(&key), bytes.len());
        match entry.map(|entry| entry.extend(end, &bytes, write)) {
            Some(Ok(token)) => self.note_write(key, value, write, token),
            Some(Err(NoRoom)) => assert!(write.deadline.is_sticky() || !self.store.may_evict),
            None => assert!(!self.check(&key)),
        }
    }

    fn read_or_touch(&mut self, key: Vec<u8>) {
        let deadline = self.dice.random_bool(0.3).then(|| self.deadline());
        let shows_token = self.dice.random_bool(0.3);
        let Some(mut entry) = self.store.find(&self.store.key(&key)) else { return };
        let expected = self.map.get_mut(&key).unwrap();
        let write = &mut expected.write;
        if let Some(deadline) = deadline.filter(|_| !write.deadline.is_sticky()) {
            entry.set_deadline(deadline);
            write.deadline = deadline;
        }
        entry.mark_if(Marks::FETCHED, true);
        entry.mark_if(Marks::TOKEN_SEEN, shows_token);
        entry.mark_used();
        expected.last_access = self.now.seconds();
        write.marks = write.marks.with(Marks::FETCHED, true);
        if shows_token && write.token.is_none() {
            let token = entry.attributes().token;
            (write.token, write.marks) = (Some(token), write.marks.with(Marks::TOKEN_SEEN, true));
            assert!(self.issued.insert(key, token) <= Some(token), "a move lowered a token");
        }
    }

    fn flush(&mut self) {
        let prefix = |prefix: &str| Scope::Prefix(prefix.as_bytes().into());
        let scopes = [Scope::All, Scope::Unprefixed, prefix("a"), prefix("a:b"), prefix("c")];
        let scope = scopes.choose(&mut self.dice).unwrap().clone();
        let due = self.now.plus_millis(self.number(12));
        self.store.flush(scope.clone(), due).unwrap();
        self.pending.insert(scope, due);
        self.pass(0);
    }

    fn pass(&mut self, millis: u64) {
        self.now = self.now.plus_millis(millis);
        self.store.advance(self.now);
        for (scope, _) in self.pending.extract_if(.., |_, due| *due <= self.now) {
            self.map.retain(|key, _| match &scope {
                Scope::All => false,
                Scope::Unprefixed => key.contains(&b':'),
                Scope::Prefix(prefix) => !key.starts_with(&[prefix, &b":"[..]].concat()),
            });
        }
    }

    fn change_memory_limit(&mut self) {
        let memory_bytes = self.dice.random_range(2..6) * MIB;
        let limits = Limits { memory_bytes, ..self.store.limits };
        if self.store.may_evict && limits.validate().is_ok() {
            self.store.set_memory_limit(memory_bytes);
        }
    }

    fn step(&mut self, limit_may_change: bool) {
        let key = self.key();
        let is_live = self.check(&key);
        match self.dice.random_range(0..1000) {
            0 => self.flush(),
            1 if limit_may_change => self.change_memory_limit(),
            2 => {
                let millis = self.number(33);
                self.pass(millis)
            }
            3..40 => {
                let millis = self.number(9);
                self.pass(millis);
                self.store.upkeep();
            }
            40..100 => {
                self.store.bury(&self.store.key(&key), Cause::Deleted);
                self.map.remove(&key);
            }
            100..250 if is_live => self.extend(key),
            250..600 if is_live => self.read_or_touch(key),
            _ => self.put(key),
        }
        let bytes = self.store.bytes_with(self.store.log.segments_in_use());
        assert!(bytes <= self.store.ceiling_bytes, "{bytes} bytes: {:?}", self.store.usage());
    }

    fn finish(&mut self) {
        for key in self.map.keys().cloned().collect::<Vec<_>>() {
            self.check(&key);
        }
        let mut listed: Vec<_> = self.store.items_by_worth().map(|it| it.key.to_vec()).collect();
        listed.sort();
        assert!(listed.iter().eq(self.map.keys()));

        let end = self.now.plus_millis(5000);
        self.store.idle_until(end);
        self.pass(5000);
        assert!(self.store.audit().unwrap() <= self.store.limits.memory_bytes);
        let counted = self.store.usage().all.items;
        assert!(counted >= self.store.items_by_worth().count());
        let long_dead = |item: &&Expected| item.write.deadline <= until(end.0 - 2000);
        assert!(counted <= self.map.len() - self.map.values().filter(long_dead).count());
    }
}

/// Returns how many items were evicted.
fn run_all(mebibytes: usize, may_evict: bool, limit_may_change: bool) -> u64 {
    let run = |seed| {
        println!("seed {seed}");
        let mut run = Run::new(seed, mebibytes, may_evict);
        for step in 0..STEPS {
            run.step(limit_may_change);
            if step % 200 == 0 {
                run.store.assert_sound();
            }
        }
        run.finish();
        run.store.counters.evictions
    };
    (0..SEEDS).map(run).sum()
}

#[test]
fn a_roomy_store_is_a_plain_map() {
    assert_eq!(run_all(256, true, false), 0);
}

#[test]
fn a_tiny_store_is_a_plain_map_less_what_it_evicts() {
    assert!(run_all(2, true, false) > 0);
}

#[test]
fn a_store_whose_limit_changes_is_a_plain_map_less_what_it_evicts() {
    assert!(run_all(4, true, true) > 0);
}

#[test]
fn a_store_that_may_not_evict_is_a_plain_map_less_what_it_refuses() {
    assert_eq!(run_all(2, false, false), 0);
}
