//! Flushes, pending and in progress.
//!
//! A flush that falls due starts a new generation of the log and walks nothing. Lookups check
//! items of older generations against it, until a background sweep has checked them all.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::time::Instant;

/// The most prefix flushes that may be pending or in progress at once.
pub const MOST_PREFIX_FLUSHES: usize = 4096;

/// Past this many flushes of everything in progress, the oldest is forgotten. The next covers the
/// same items, so only what `explain` says of them changes.
const MOST_WHOLE_FLUSHES: usize = 4096;

/// The keys that a flush removes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    All,
    /// Keys with no colon.
    Unprefixed,
    /// Keys that begin with these bytes and a colon.
    Prefix(Box<[u8]>),
}

/// A flush that has fallen due: segments of earlier generations are subject to it.
#[derive(Clone, Copy)]
struct Mark {
    generation: u64,
    at: Instant,
}

#[derive(Default)]
pub struct Flushes {
    pending: BTreeMap<Scope, Instant>,
    pending_in_order: BTreeSet<(Instant, Scope)>,
    all: VecDeque<Mark>,
    unprefixed: VecDeque<Mark>,
    by_prefix: BTreeMap<Box<[u8]>, VecDeque<Mark>>,
    /// The marks that are not for all keys, oldest first.
    partial: VecDeque<(u64, Scope)>,
}

impl Flushes {
    pub fn has_room_for(&self, scope: &Scope) -> bool {
        let pending = self.pending.len() - usize::from(self.pending.contains_key(&Scope::All));
        *scope == Scope::All
            || self.pending.contains_key(scope)
            || pending + self.partial.len() < MOST_PREFIX_FLUSHES
    }

    /// Replaces any pending flush of the same scope.
    pub fn schedule(&mut self, scope: Scope, due: Instant) {
        if let Some(replaced) = self.pending.insert(scope.clone(), due) {
            self.pending_in_order.remove(&(replaced, scope.clone()));
        }
        self.pending_in_order.insert((due, scope));
    }

    pub fn pending(&self) -> impl Iterator<Item = &(Instant, Scope)> {
        self.pending_in_order.iter()
    }

    #[inline]
    pub fn next_due(&self) -> Option<Instant> {
        self.pending_in_order.first().map(|&(due, _)| due)
    }

    /// Puts the earliest pending flush into effect, under the generation that `begin` starts.
    pub fn begin_next(&mut self, begin: impl FnOnce(&Scope) -> u64) {
        let Some((at, scope)) = self.pending_in_order.pop_first() else { return };
        self.pending.remove(&scope);
        let generation = begin(&scope);
        self.marks_mut(&scope).push_back(Mark { generation, at });
        if scope != Scope::All {
            self.partial.push_back((generation, scope));
        } else if self.all.len() > MOST_WHOLE_FLUSHES {
            self.all.pop_front();
        }
    }

    fn marks_mut(&mut self, scope: &Scope) -> &mut VecDeque<Mark> {
        match scope {
            Scope::All => &mut self.all,
            Scope::Unprefixed => &mut self.unprefixed,
            Scope::Prefix(prefix) => self.by_prefix.entry(prefix.clone()).or_default(),
        }
    }

    /// Forgets the flushes that every segment has been checked against.
    pub fn retire_through(&mut self, checked: u64) {
        while self.all.pop_front_if(|mark| mark.generation <= checked).is_some() {}
        while let Some((_, scope)) =
            self.partial.pop_front_if(|(generation, _)| *generation <= checked)
        {
            let marks = self.marks_mut(&scope);
            marks.pop_front();
            if let (true, Scope::Prefix(prefix)) = (marks.is_empty(), scope) {
                self.by_prefix.remove(&prefix);
            }
        }
    }

    /// When a key that was live in `generation` was first flushed, if it has been.
    pub fn flushed_at(&self, key: &[u8], generation: u64) -> Option<Instant> {
        let first = |marks: &VecDeque<Mark>| {
            marks
                .get(marks.partition_point(|mark| mark.generation <= generation))
                .map(|mark| mark.at)
        };
        if self.partial.is_empty() {
            return first(&self.all);
        }
        let mut colons = memchr::memchr_iter(b':', key).peekable();
        let unprefixed = colons.peek().is_none().then_some(&self.unprefixed);
        let prefixed = colons.filter_map(|colon| self.by_prefix.get(&key[..colon]));
        prefixed.chain(unprefixed).chain([&self.all]).filter_map(first).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_of_flushes_takes_bounded_memory_and_spares_nothing() {
        let mut flushes = Flushes::default();
        for generation in 1..=3 * MOST_WHOLE_FLUSHES as u64 {
            flushes.schedule(Scope::All, Instant(generation));
            flushes.begin_next(|_| generation);
        }
        assert_eq!(flushes.all.len(), MOST_WHOLE_FLUSHES);
        assert!(flushes.flushed_at(b"key", 0).is_some());
    }
}
