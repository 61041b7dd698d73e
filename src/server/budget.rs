//! One budget for the buffers of all connections.
//!
//! ```text
//! 0                                 limit      + 1 MiB        + 3 MiB
//! | large transfers, in order of asking | medium ones | small ones | the longest stalled is dropped
//! ```
//!
//! A large transfer waits in a line until it fits. Those in the line may already hold buffers, and
//! could wait for each other for ever, so one at a time has a *seat* that lets it overdraw.

use std::collections::VecDeque;

use super::SocketId;
use super::buffer::Buffer;
use crate::config::{Limits, MIB};
use crate::protocol::KEY_LINE_BYTES;

/// A request or a value up to this size never waits.
pub(super) const SMALL_BYTES: usize = 16 << 10;
/// One up to this size passes the line while there is room.
pub(super) const MEDIUM_BYTES: usize = 128 << 10;
/// When memory is short, reads and batches of replies shrink to this.
pub(super) const LEAST_BURST_BYTES: usize = 256;

const BASE_BYTES: usize = 7 * MIB;
const MEDIUM_RESERVE_BYTES: usize = MIB;
const SMALL_RESERVE_BYTES: usize = 3 * MIB;
const MOST_RECYCLED: usize = 16;
const RECYCLED_BYTES: usize = MIB + SMALL_BYTES;

#[derive(Default)]
pub(super) struct Budget {
    limit: usize,
    /// The highest that the limit has been, since what was taken under it may still be held.
    highest_limit: usize,
    used: usize,
    line: VecDeque<Waiter>,
    /// How many at the front of the line have been counted as kept waiting.
    counted_waiters: usize,
    seat: Option<Seat>,
    /// The buffers of finished uploads, kept while nobody wants their room, since a new one would
    /// have to be cleared.
    recycled: Vec<Buffer>,
    /// Connections that would read ahead if there were room to spare.
    pub hungry: Vec<SocketId>,
}

#[derive(Clone, Copy)]
struct Waiter {
    socket: SocketId,
    needs: usize,
    holds: usize,
}

struct Seat {
    socket: SocketId,
    held_before: usize,
    overdraft: usize,
}

impl Budget {
    #[inline]
    pub fn size_for(&mut self, limits: &Limits) {
        self.limit = BASE_BYTES + limits.memory_bytes / 20 + limits.value_bytes.max(MIB);
        self.highest_limit = self.highest_limit.max(self.limit);
    }

    pub fn used(&self) -> usize {
        self.used
    }

    /// The most that [`used`](Self::used) can be between turns.
    pub fn ceiling(&self, limits: &Limits) -> usize {
        let overdraft = KEY_LINE_BYTES + limits.value_bytes.max(MIB) + MEDIUM_BYTES;
        self.highest_limit + SMALL_RESERVE_BYTES + overdraft
    }

    #[inline]
    fn shared(&self) -> usize {
        self.used - self.seat.as_ref().map_or(0, |seat| seat.overdraft)
    }

    #[inline]
    fn free(&self) -> usize {
        self.limit.saturating_sub(self.shared())
    }

    #[inline]
    fn free_for_medium(&self) -> usize {
        (self.limit + MEDIUM_RESERVE_BYTES).saturating_sub(self.shared())
    }

    pub fn is_exceeded(&self) -> bool {
        self.shared() > self.highest_limit + SMALL_RESERVE_BYTES
    }

    /// How much to read, or to reply, in one go, since all of it may have to be held.
    #[inline]
    pub fn burst(&self) -> usize {
        (self.free_for_medium() / 8).clamp(LEAST_BURST_BYTES, MEDIUM_BYTES)
    }

    /// How much more a connection may take without joining the line.
    #[inline]
    pub fn room_for(&self, socket: SocketId) -> usize {
        match &self.seat {
            Some(seat) if seat.socket == socket => usize::MAX,
            _ => self.free_for_medium().min(MEDIUM_BYTES),
        }
    }

    /// What nobody is waiting for.
    pub fn spare(&self) -> usize {
        if self.line.is_empty() { self.free() } else { 0 }
    }

    /// Records that a connection's holdings have changed.
    #[inline]
    pub fn charge(&mut self, socket: SocketId, before: usize, now: usize) {
        self.used = self.used - before + now;
        self.seat.take_if(|seat| {
            seat.socket == socket && {
                seat.overdraft = now.saturating_sub(seat.held_before);
                seat.overdraft == 0
            }
        });
        self.recycled.truncate(self.free() / RECYCLED_BYTES);
    }

    pub fn recycle(&mut self, buffer: Buffer) {
        if (SMALL_BYTES..=RECYCLED_BYTES).contains(&buffer.capacity())
            && self.recycled.len() < MOST_RECYCLED
        {
            self.recycled.push(buffer);
        }
    }

    pub fn reuse(&mut self) -> Option<Buffer> {
        self.recycled.pop()
    }

    pub fn join_line(&mut self, socket: SocketId, needs: usize, holds: usize) {
        self.line.push_back(Waiter { socket, needs, holds });
    }

    pub fn leave_line(&mut self, socket: SocketId) {
        if let Some(place) = self.line.iter().position(|waiter| waiter.socket == socket) {
            self.counted_waiters -= usize::from(place < self.counted_waiters);
            self.line.remove(place);
        }
    }

    pub fn last_in_line(&self) -> Option<SocketId> {
        self.line.back().map(|waiter| waiter.socket)
    }

    pub fn can_admit(&self) -> bool {
        self.line.front().is_some_and(|first| first.needs <= self.free() || self.seat.is_none())
    }

    /// Whether the line cannot move until some holder lets go.
    pub fn is_blocked(&self) -> bool {
        !self.line.is_empty() && !self.can_admit()
    }

    /// Takes the first in line if it can go on, and returns how much more it may take.
    pub fn admit(&mut self) -> Option<(SocketId, usize)> {
        let Waiter { socket, needs, holds } = *self.line.front().filter(|_| self.can_admit())?;
        self.leave_line(socket);
        if needs <= self.free() {
            return Some((socket, self.free()));
        }
        self.seat = Some(Seat { socket, held_before: holds, overdraft: 0 });
        Some((socket, usize::MAX))
    }

    /// How many have been kept waiting for memory since the last call.
    pub fn take_new_waits(&mut self) -> usize {
        if !self.is_blocked() {
            return 0;
        }
        self.line.len() - std::mem::replace(&mut self.counted_waiters, self.line.len())
    }
}
