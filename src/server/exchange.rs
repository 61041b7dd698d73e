//! One slice of one connection: send what waits, read, carry out, reply, and keep what is left.

use std::io::{self, ErrorKind, IoSlice};
use std::mem::take;

use arrayvec::ArrayVec;

use super::budget::{LEAST_BURST_BYTES, MEDIUM_BYTES, SMALL_BYTES};
use super::buffer::Buffer;
use super::connection::{Connection, Phase, Place, Role};
use super::pipeline::Pause;
use super::{Interest, Net, Server, cost};
use crate::config::MIB;
use crate::protocol::KEY_LINE_BYTES;
use crate::time::Clock;

/// The start of a request is copied in front of the next read if it is at most this long.
const CARRIED_BYTES: usize = 4 << 10;
pub(super) const SCRATCH_BYTES: usize = CARRIED_BYTES + MEDIUM_BYTES;
/// Some clients write a whole pipeline before they read, and would wait for us for ever.
const READ_AHEAD_BYTES: usize = 8 * MIB;
/// How many parts go in one write.
const PARTS: usize = 64;

/// The connection is lost.
pub(super) struct Lost;

/// How many bytes a read or write moved, where "try again" is none.
#[inline]
fn moved(result: io::Result<usize>) -> Result<Option<usize>, Lost> {
    match result {
        Ok(len) => Ok(Some(len)),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        Err(_) => Err(Lost),
    }
}

impl<C: Clock, N: Net> Server<C, N> {
    /// `room` is how much more the connection may come to hold. Returns what it waits for next.
    #[inline]
    pub(super) fn exchange(
        &mut self,
        connection: &mut Connection,
        ready: Interest,
        room: usize,
    ) -> Result<Place, Lost> {
        if ready.write && !connection.output.is_empty() {
            self.send_held(connection)?;
        }
        if connection.phase == Phase::Closing {
            self.discard_input(connection)?;
        } else if !connection.output.is_empty() {
            if ready.read {
                self.read_ahead(connection)?;
            }
        } else if connection.has_requests {
            return self.answer_held(connection, room);
        } else if ready.read && !connection.input_has_ended {
            let is_short = connection.input.len() <= CARRIED_BYTES
                && connection.parser.declared_len().is_none_or(|len| len <= SMALL_BYTES);
            return match is_short {
                true => self.read_to_scratch(connection, room),
                false => self.read_to_own_buffer(connection, room),
            };
        }
        Ok(Place::Socket)
    }

    /// Before login, a connection may come to hold very little.
    #[inline]
    fn burst_for(&self, connection: &Connection) -> usize {
        if connection.parser.needs_login() { LEAST_BURST_BYTES } else { self.budget.burst() }
    }

    /// The usual way: no allocation, unless something is left over.
    #[inline]
    fn read_to_scratch(&mut self, connection: &mut Connection, room: usize) -> Result<Place, Lost> {
        let burst = self.burst_for(connection);
        let mut scratch = take(&mut self.scratch);
        let carried = connection.input.len();
        let place = self.read(connection, &mut scratch[carried..carried + burst]).and_then(|len| {
            if len == 0 {
                return Ok(Place::Socket);
            }
            scratch[..carried].copy_from_slice(connection.input.bytes());
            let mut input = &scratch[..carried + len];
            let pause = self.answer(connection, &mut input, room)?;
            connection.input = Buffer::copy_of(input);
            Ok(self.pause(connection, pause))
        });
        self.scratch = scratch;
        place
    }

    /// For a long request, which is read to where it will stay.
    fn read_to_own_buffer(
        &mut self,
        connection: &mut Connection,
        room: usize,
    ) -> Result<Place, Lost> {
        let (len, capacity) = (connection.input.len(), connection.input.capacity());
        let wanted = connection.parser.declared_len().unwrap_or(match len {
            _ if len < capacity => capacity,
            ..SMALL_BYTES => SMALL_BYTES,
            // With its line end. A longer line is refused.
            _ => (2 * len).min(KEY_LINE_BYTES + 2),
        });
        let more = wanted.saturating_sub(capacity);
        if wanted > SMALL_BYTES && more > room {
            return Ok(Place::Line(more));
        }
        let mut input = take(&mut connection.input);
        match (more > SMALL_BYTES).then(|| self.budget.reuse()).flatten() {
            Some(used) => input.grow_into(used, wanted),
            None => input.grow_to(wanted),
        }
        let len = self.read(connection, input.spare())?;
        input.commit(len);
        connection.input = input;
        if len == 0 {
            Ok(Place::Socket)
        } else {
            self.answer_held(connection, room.saturating_sub(more))
        }
    }

    fn answer_held(&mut self, connection: &mut Connection, room: usize) -> Result<Place, Lost> {
        connection.progressed_at = self.tick();
        let mut held = take(&mut connection.input);
        let mut input = held.bytes();
        let pause = self.answer(connection, &mut input, room)?;
        let consumed = held.len() - input.len();
        if consumed > 0 && (pause == Pause::Starved || input.is_empty()) {
            let left = Buffer::copy_of(input);
            self.budget.recycle(std::mem::replace(&mut held, left));
        } else {
            held.consume(consumed);
        }
        connection.input = held;
        Ok(self.pause(connection, pause))
    }

    #[inline]
    fn answer(
        &mut self,
        connection: &mut Connection,
        input: &mut &[u8],
        room: usize,
    ) -> Result<Pause, Lost> {
        self.replies.room = room.max(SMALL_BYTES);
        self.replies.full_at = self.burst_for(connection);
        let pause = match connection.role {
            Role::Scraper => self.answer_scraper(input),
            _ => self.run_requests(connection, input)?,
        };
        self.send_replies(connection)?;
        Ok(pause)
    }

    #[inline]
    fn pause(&mut self, connection: &mut Connection, pause: Pause) -> Place {
        if pause == Pause::Closed {
            connection.phase = Phase::Closing;
            connection.input = Buffer::default();
        }
        connection.has_requests = pause != Pause::Starved && !connection.input.is_empty();
        match pause {
            _ if !connection.has_requests || !connection.output.is_empty() => Place::Socket,
            Pause::NeedsRoom => Place::Line(self.replies.needed_room),
            _ => {
                self.cache.stats.conn_yields += 1;
                Place::Backlog
            }
        }
    }

    fn read_ahead(&mut self, connection: &mut Connection) -> Result<(), Lost> {
        let mut input = take(&mut connection.input);
        input.compact_if_cheap();
        if input.spare().is_empty()
            && connection.role == Role::Client
            && !connection.parser.needs_login()
        {
            let capacity = input.capacity();
            let more = capacity.max(SMALL_BYTES).min(READ_AHEAD_BYTES.saturating_sub(capacity));
            match more.min(self.budget.spare()) {
                0 if more > 0 && !self.budget.hungry.contains(&connection.socket) => {
                    self.budget.hungry.push(connection.socket);
                }
                0 => {}
                more => input.grow_to(capacity + more),
            }
        }
        connection.is_sated = input.spare().is_empty();
        if !connection.is_sated {
            let len = self.read(connection, input.spare())?;
            input.commit(len);
            connection.has_requests |= len > 0;
        }
        connection.input = if input.is_empty() { Buffer::default() } else { input };
        Ok(())
    }

    /// It is no progress, or a peer could keep a closing connection open for ever.
    fn discard_input(&mut self, connection: &mut Connection) -> Result<(), Lost> {
        let len = moved(self.net.read(connection.socket, &mut self.scratch))?;
        self.work += cost::SYSTEM_CALL + len.unwrap_or(0) / cost::BYTES_MOVED_PER_UNIT;
        connection.input_has_ended |= len == Some(0);
        connection.is_sated = false;
        Ok(())
    }

    /// Reads the clock after the input, so that nothing is served late.
    #[inline]
    fn read(&mut self, connection: &mut Connection, into: &mut [u8]) -> Result<usize, Lost> {
        let len = moved(self.net.read(connection.socket, into))?;
        connection.input_has_ended |= len == Some(0);
        let len = len.unwrap_or(0);
        self.work += cost::SYSTEM_CALL + len / cost::BYTES_MOVED_PER_UNIT;
        if len > 0 {
            connection.progressed_at = self.tick();
        }
        if connection.role == Role::Client {
            self.cache.stats.bytes_read += len as u64;
        }
        Ok(len)
    }

    fn send_held(&mut self, connection: &mut Connection) -> Result<(), Lost> {
        let len =
            moved(self.net.write(connection.socket, &[IoSlice::new(connection.output.bytes())]))?
                .unwrap_or(0);
        self.count_sent(connection, len);
        connection.output.consume(len);
        if len > 0 {
            connection.progressed_at = self.tick();
            connection.is_sated = false;
        }
        Ok(())
    }

    /// Sends the replies made so far. What the socket refuses is copied to the connection, so a
    /// slow reader never pins the store's memory.
    #[inline]
    pub(super) fn send_replies(&mut self, connection: &mut Connection) -> Result<(), Lost> {
        let sent = match self.replies.has_lent_values() {
            true => self.send_with_lent_values(connection),
            false if self.replies.out.len() == 0 => return Ok(()),
            false => self.send_bytes(connection),
        };
        self.replies.clear(4 * MEDIUM_BYTES);
        self.count_sent(connection, sent?);
        Ok(())
    }

    #[inline]
    fn send_bytes(&mut self, connection: &mut Connection) -> Result<usize, Lost> {
        let bytes = self.replies.out.written();
        let sent = moved(self.net.write(connection.socket, &[IoSlice::new(bytes)]))?.unwrap_or(0);
        connection.output = match bytes.len() - sent {
            0 => return Ok(sent),
            // Holding a huge reply twice, even for a moment, would break the memory bound.
            unsent if unsent > MIB => Buffer::adopt(take(&mut self.replies.out).into_vec(), sent),
            _ => Buffer::copy_of(&bytes[sent..]),
        };
        Ok(sent)
    }

    fn send_with_lent_values(&mut self, connection: &mut Connection) -> Result<usize, Lost> {
        let mut parts = self.replies.parts(&self.cache.store);
        let mut sent = 0;
        loop {
            let mut batch: ArrayVec<_, PARTS> =
                parts.by_ref().take(PARTS).map(IoSlice::new).collect();
            let offered: usize = batch.iter().map(|part| part.len()).sum();
            if offered == 0 {
                return Ok(sent);
            }
            let len = moved(self.net.write(connection.socket, &batch))?.unwrap_or(0);
            sent += len;
            if len < offered {
                let mut refused = &mut batch[..];
                IoSlice::advance_slices(&mut refused, len);
                let mut unsent = Vec::with_capacity(
                    offered - len + parts.clone().map(<[u8]>::len).sum::<usize>(),
                );
                refused.iter().for_each(|part| unsent.extend_from_slice(part));
                parts.for_each(|part| unsent.extend_from_slice(part));
                self.work += unsent.len() / cost::BYTES_MOVED_PER_UNIT;
                connection.output = Buffer::adopt(unsent, 0);
                return Ok(sent);
            }
        }
    }

    #[inline]
    fn count_sent(&mut self, connection: &Connection, len: usize) {
        self.work += cost::SYSTEM_CALL + len / cost::BYTES_MOVED_PER_UNIT;
        if connection.role == Role::Client {
            self.cache.stats.bytes_written += len as u64;
        }
    }
}
