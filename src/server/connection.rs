//! What the loop knows of each connection. One at rest holds no buffer.

use super::buffer::Buffer;
use super::timers::Timer;
use super::{Interest, ListenerId, Net, SocketId};
use crate::command::Session;
use crate::protocol::Parser;
use crate::time::Instant;

pub(super) struct Connection {
    pub socket: SocketId,
    pub listener: ListenerId,
    pub role: Role,
    pub parser: Parser,
    pub session: Session,
    /// Read and not yet carried out.
    pub input: Buffer,
    /// Replies that the socket has not taken. No request runs until it has.
    pub output: Buffer,
    /// The input may hold whole requests.
    pub has_requests: bool,
    pub input_has_ended: bool,
    /// Replies are waiting, and there is no room to read further ahead.
    pub is_sated: bool,
    pub phase: Phase,
    pub place: Place,
    pub interest: Interest,
    pub timer: Option<(Timer, Instant)>,
    pub progressed_at: Instant,
    /// What the budget counts for it.
    pub charged: usize,
}

/// Each role has its own bound on how many there may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Client,
    Scraper,
    /// We have said all there is to say. Closing with input unread would send a reset, which can
    /// destroy replies on their way, so the input is discarded until the peer closes too.
    Lingerer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Open,
    /// To be closed once its output is sent.
    Closing,
}

/// What a connection waits for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Socket,
    /// Its next slice.
    Backlog,
    /// This much room in the budget.
    Line(usize),
}

impl Connection {
    #[inline]
    pub fn holdings(&self, net: &impl Net) -> usize {
        self.input.capacity() + self.output.capacity() + net.held_bytes(self.socket)
    }

    /// What it waits for when it waits for its socket.
    #[inline]
    pub fn wanted_interest(&self) -> Interest {
        let write = !self.output.is_empty();
        Interest { read: !(self.input_has_ended || write && self.is_sated), write }
    }
}

/// The open connections, by socket. One that is being served is taken out meanwhile.
#[derive(Default)]
pub(super) struct Connections {
    by_socket: Vec<Option<Box<Connection>>>,
    /// By [`Role`], counting any that is taken out.
    counts: [usize; 3],
}

impl Connections {
    pub fn count(&self, role: Role) -> usize {
        self.counts[role as usize]
    }

    pub fn count_mut(&mut self, role: Role) -> &mut usize {
        &mut self.counts[role as usize]
    }

    #[inline]
    pub fn get(&self, socket: SocketId) -> Option<&Connection> {
        self.by_socket.get(socket.0)?.as_deref()
    }

    #[inline]
    pub fn take(&mut self, socket: SocketId) -> Option<Box<Connection>> {
        self.by_socket.get_mut(socket.0)?.take()
    }

    #[inline]
    pub fn put(&mut self, connection: Box<Connection>) {
        let index = connection.socket.0;
        if index >= self.by_socket.len() {
            self.by_socket.resize_with(index + 1, || None);
        }
        self.by_socket[index] = Some(connection);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Connection> {
        self.by_socket.iter().flatten().map(|connection| &**connection)
    }
}
