//! Finds every order in which the server could have run the overlapping requests on one key.
//!
//! From outside, all that is known of a request is a span: it ran no sooner than the turn in which
//! the server read its last byte, and no later than the turn in which the server wrote its reply,
//! or a later one on that connection. So the search tries each order that keeps to those spans and
//! to each connection's own order, each clock reading within a span, and each liberty that memory
//! allowed the server. Orders that reach the same state merge, and replies prune the rest. The
//! server is wrong if none is left.

use std::rc::Rc;

use super::Stamp;
use super::memory::Liberties;
use crate::model::{Attempt, Moment, Outcome, State, Tally};
use crate::request::{Key, Request};
use crate::situation::{Situation, Situations};
use crate::wire::{self, Frame, Misfit, Pattern};

/// What one request did to one key, as seen from outside.
#[derive(Debug)]
pub(super) struct Operation {
    pub connection: usize,
    pub request: Rc<Request>,
    pub begun: Stamp,
    pub ended: Stamp,
    /// How many bytes had certainly been written to the cache before it.
    pub written_before: u64,
    /// `None` if the connection ended first, so that it may or may not have run.
    pub reply: Option<Frame>,
}

/// One state that a key may be in, and what it has then added to the counters.
#[derive(Clone, Debug, Default)]
pub(super) struct Possibility {
    pub state: State,
    pub tally: Tally,
}

/// The furthest that any order got before a reply ruled it out.
pub(super) struct DeadEnd {
    pub operation: usize,
    pub misfit: Misfit,
    pub outcome: Outcome,
    pub allowed: Vec<Pattern>,
    depth: usize,
}

/// An order, part of the way through.
#[derive(Clone)]
struct Path {
    /// For each connection, its first operation that has not run, if any is left.
    next: Vec<Option<usize>>,
    reading: usize,
    possibility: Possibility,
    situations: Situations,
}

pub(super) struct Search<'a> {
    pub config: &'a lapsed::Config,
    pub key: &'a Key,
    /// Each connection's are in its own order.
    pub operations: &'a [Operation],
    pub readings: &'a [Moment],
    pub liberties: Liberties,
}

impl Search<'_> {
    /// The states that the key may end in, and the situations that every order went through.
    pub fn run(
        &self,
        start: Vec<Possibility>,
    ) -> Result<(Vec<Possibility>, Situations), Box<DeadEnd>> {
        let mut next: Vec<Option<usize>> = Vec::new();
        for (index, operation) in self.operations.iter().enumerate() {
            let is_same =
                |&first: &usize| self.operations[first].connection == operation.connection;
            if !next.iter().flatten().any(is_same) {
                next.push(Some(index));
            }
        }
        let situations = Situations::default();
        let path = |possibility| Path { next: next.clone(), reading: 0, possibility, situations };
        let mut paths: Vec<Path> = start.into_iter().map(path).collect();
        let (mut finished, mut dead_end, mut depth) = (Vec::new(), None, 0);
        while !paths.is_empty() {
            for path in std::mem::take(&mut paths) {
                self.extend(&path, depth, &mut dead_end, &mut |mut longer: Path| {
                    if longer.next.iter().all(Option::is_none) {
                        longer.reading = 0;
                        merge(&mut finished, longer);
                    } else {
                        merge(&mut paths, longer);
                    }
                });
            }
            depth += 1;
        }
        let common = finished.iter().map(|path| path.situations).reduce(|mut all, one| {
            all.keep_common(one);
            all
        });
        match common {
            Some(common) => Ok((finished.into_iter().map(|it| it.possibility).collect(), common)),
            None => Err(dead_end.expect("only a reply rules out the earliest order").into()),
        }
    }

    /// Reports every path that is one operation longer.
    fn extend(
        &self,
        path: &Path,
        depth: usize,
        dead_end: &mut Option<DeadEnd>,
        found: &mut impl FnMut(Path),
    ) {
        let waiting = || path.next.iter().flatten().map(|&index| &self.operations[index]);
        let first_end = waiting().map(|operation| operation.ended).min().expect("some are left");
        for (lane, index) in path.next.iter().enumerate() {
            let Some(index) = *index else { continue };
            let operation = &self.operations[index];
            if operation.begun.turn > first_end.turn {
                continue;
            }
            if operation.reply.is_none() {
                // If it never ran, neither did any after it on its connection.
                let mut shorter = path.clone();
                shorter.next[lane] = None;
                found(shorter);
            }
            let following = (index + 1..self.operations.len())
                .find(|&later| self.operations[later].connection == operation.connection);
            for reading in path.reading.max(operation.begun.reading)..=first_end.reading {
                for luck in self.liberties.lucks(&path.possibility.state, &operation.request) {
                    let mut longer = path.clone();
                    (longer.next[lane], longer.reading) = (following, reading);
                    let Possibility { state, tally } = &mut longer.possibility;
                    longer
                        .situations
                        .note_if(self.liberties.spares(state), Situation::NewItemSpared);
                    let outcome = Attempt {
                        config: self.config,
                        request: &operation.request,
                        now: self.readings[reading],
                        luck,
                        written_before: operation.written_before,
                        state,
                        tally,
                        situations: &mut longer.situations,
                    }
                    .run();
                    let Some(reply) = &operation.reply else {
                        found(longer);
                        continue;
                    };
                    let allowed = wire::predict(&operation.request, self.key, &outcome);
                    match allowed.fit(reply) {
                        Ok(token) => {
                            token.inspect(|&token| state.learn_token(token));
                            found(longer);
                        }
                        Err(misfit) => {
                            let allowed = vec![allowed];
                            DeadEnd { operation: index, misfit, outcome, allowed, depth }
                                .compete(dead_end);
                        }
                    }
                }
            }
        }
    }
}

impl DeadEnd {
    /// Keeps whichever says more about what went wrong.
    fn compete(mut self, best: &mut Option<Self>) {
        match best {
            Some(best) if best.depth == self.depth && best.operation == self.operation => {
                best.allowed.append(&mut self.allowed);
                if self.misfit < best.misfit {
                    (best.misfit, best.outcome) = (self.misfit, self.outcome);
                }
            }
            Some(best) if best.depth == self.depth => {}
            _ => *best = Some(self),
        }
    }
}

/// Adds a possibility, or widens the one with its state.
pub(super) fn admit(possibilities: &mut Vec<Possibility>, new: Possibility) {
    match possibilities.iter_mut().find(|old| old.state == new.state) {
        Some(old) => old.tally.widen(&new.tally),
        None => possibilities.push(new),
    }
}

fn merge(paths: &mut Vec<Path>, new: Path) {
    let is_same = |old: &&mut Path| {
        (old.reading, &old.next, &old.possibility.state)
            == (new.reading, &new.next, &new.possibility.state)
    };
    match paths.iter_mut().find(is_same) {
        Some(old) => {
            old.possibility.tally.widen(&new.possibility.tally);
            old.situations.keep_common(new.situations);
        }
        None => paths.push(new),
    }
}
