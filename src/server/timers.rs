//! Closing connections that have stalled or been idle for too long.

use std::collections::BTreeSet;
use std::time::Duration;

use super::connection::{Connection, Place, Role};
use super::{Net, Server, SocketId};
use crate::time::{Clock, Instant};

/// For a connection in mid-request, or with replies unread.
const STALL_MILLIS: u64 = 60_000;
/// For a large holder, while others wait for the budget.
const CONTENDED_STALL_MILLIS: u64 = 1000;
const LINGER_MILLIS: u64 = 1000;
/// Looking for idle connections walks them all, so it is done no more often than this.
const IDLE_SEARCH_MILLIS: u64 = 100;

/// Why a connection's lack of progress is being timed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timer {
    SmallStall,
    LargeStall,
    Linger,
}

/// A connection at rest is in none of the sets, so the usual request touches none.
#[derive(Default)]
pub(super) struct Timers {
    /// For each [`Timer`], its connections by when they last made progress.
    since: [BTreeSet<(Instant, SocketId)>; 3],
    idle_search_due: Option<Instant>,
    /// Found idle, and yet to be closed.
    idlers: Vec<SocketId>,
}

impl Timers {
    fn first(&self, timer: Timer, patience_millis: u64) -> Option<(Instant, SocketId)> {
        let &(since, socket) = self.since[timer as usize].first()?;
        Some((since.plus_millis(patience_millis), socket))
    }

    fn first_stall(&self) -> Option<(Instant, SocketId)> {
        [Timer::SmallStall, Timer::LargeStall]
            .into_iter()
            .filter_map(|timer| self.first(timer, STALL_MILLIS))
            .min()
    }

    pub fn longest_stalled(&self, counts: impl Fn(&SocketId) -> bool) -> Option<SocketId> {
        let firsts =
            self.since.iter().filter_map(|set| set.iter().find(|(_, socket)| counts(socket)));
        firsts.min().map(|&(_, socket)| socket)
    }

    /// Makes sure that a connection that is active `now` will be looked at.
    pub fn expect_idle(&mut self, now: Instant, timeout: Option<Duration>) {
        self.idle_search_due =
            self.idle_search_due.or(timeout.map(|timeout| idle_at(now, timeout)));
    }
}

fn idle_at(active_at: Instant, timeout: Duration) -> Instant {
    active_at.plus_millis(timeout.as_millis().try_into().unwrap_or(u64::MAX))
}

impl<C: Clock, N: Net> Server<C, N> {
    #[inline]
    pub(super) fn set_timer(&mut self, connection: &mut Connection, timer: Option<Timer>) {
        if connection.timer.is_none() && timer.is_some() {
            // Time spent at rest, or waiting for us, is not held against it.
            connection.progressed_at = self.tick();
        }
        let new = timer.map(|timer| (timer, connection.progressed_at));
        if new != connection.timer {
            if let Some((timer, since)) = std::mem::replace(&mut connection.timer, new) {
                self.timers.since[timer as usize].remove(&(since, connection.socket));
            }
            if let Some((timer, since)) = new {
                self.timers.since[timer as usize].insert((since, connection.socket));
            }
        }
    }

    pub(super) fn next_timeout(&self) -> Option<Instant> {
        let timers = &self.timers;
        let contended = timers
            .first(Timer::LargeStall, CONTENDED_STALL_MILLIS)
            .filter(|_| self.budget.is_blocked());
        let firsts = [timers.first_stall(), timers.first(Timer::Linger, LINGER_MILLIS), contended];
        let idlers = timers.idlers.first().map(|_| Instant::default());
        firsts
            .into_iter()
            .flatten()
            .map(|(due, _)| due)
            .chain(timers.idle_search_due)
            .chain(idlers)
            .min()
    }

    pub(super) fn time_one_out(&mut self) -> bool {
        let now = self.cache.now();
        let overdue = |first: Option<(Instant, SocketId)>| {
            first.filter(|(due, _)| *due <= now).map(|(_, socket)| socket)
        };
        if let Some(socket) = overdue(self.timers.first(Timer::Linger, LINGER_MILLIS)) {
            self.kick(socket, "we have finished");
        } else if let Some(socket) = overdue(self.timers.first_stall()) {
            self.cache.stats.stalled_kicks += 1;
            self.kick(socket, "it has stalled");
        } else if let Some(socket) = self.largest_obstacle(now) {
            self.cache.stats.buffer_kicks += 1;
            self.kick(socket, "it has stalled while others wait for its buffers");
        } else {
            return self.close_one_idler(now);
        }
        true
    }

    fn largest_obstacle(&self, now: Instant) -> Option<SocketId> {
        if !self.budget.is_blocked() {
            return None;
        }
        let large = self.timers.since[Timer::LargeStall as usize].iter();
        let stalled =
            large.take_while(|(since, _)| now.millis_since(*since) >= CONTENDED_STALL_MILLIS);
        let holders = stalled.filter_map(|&(_, socket)| self.connections.get(socket));
        holders.max_by_key(|holder| holder.charged).map(|holder| holder.socket)
    }

    fn close_one_idler(&mut self, now: Instant) -> bool {
        let Some(timeout) = self.cache.config.idle_timeout else { return false };
        // One that is busy has timers of its own, and will be idle no sooner than a timeout from now.
        let due = |connection: &Connection| {
            let rests = connection.timer.is_none() && connection.place == Place::Socket;
            idle_at(if rests { connection.progressed_at } else { now }, timeout)
        };
        if self.timers.idle_search_due.is_some_and(|due| due <= now) {
            let clients =
                || self.connections.iter().filter(|connection| connection.role == Role::Client);
            self.timers.idlers =
                clients().filter(|client| due(client) <= now).map(|client| client.socket).collect();
            let next = clients().map(due).min_by_key(|&due| (due <= now, due));
            self.timers.idle_search_due =
                next.map(|next| next.max(now.plus_millis(IDLE_SEARCH_MILLIS)));
        }
        let Some(socket) = self.timers.idlers.pop() else { return false };
        if self.connections.get(socket).is_some_and(|connection| due(connection) <= now) {
            self.cache.stats.idle_kicks += 1;
            self.kick(socket, "it was idle");
        }
        true
    }
}
