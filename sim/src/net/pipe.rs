//! One connection, and the client's end of it.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;

use lapsed::Interest;

/// How the server ended its side of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It will write no more, but still reads.
    FinishedWriting,
    /// It closed the socket.
    Closed,
    /// It closed the socket with input unread, which TCP answers with a reset.
    Reset,
}

/// What the client has done to its side of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Peer {
    Open,
    FinishedWriting,
    Closed,
    Reset,
}

/// What the two ends share.
#[derive(Debug)]
pub(super) struct Pipe {
    pub to_server: VecDeque<u8>,
    pub to_client: Vec<u8>,
    pub window: usize,
    pub bytes_read: u64,
    /// Once it is accepted, how many other sockets the server had open then.
    pub accepted: Option<usize>,
    pub peer: Peer,
    pub ending: Option<Ending>,
}

impl Pipe {
    pub fn new() -> Self {
        Self {
            to_server: VecDeque::new(),
            to_client: Vec::new(),
            window: Client::DEFAULT_WINDOW,
            bytes_read: 0,
            accepted: None,
            peer: Peer::Open,
            ending: None,
        }
    }

    pub fn room(&self) -> usize {
        self.window.saturating_sub(self.to_client.len())
    }

    pub fn readiness(&self) -> Interest {
        Interest {
            read: !self.to_server.is_empty() || self.peer != Peer::Open,
            write: self.room() > 0 || self.peer >= Peer::Closed,
        }
    }

    pub fn is_broken(&self) -> bool {
        self.peer == Peer::Reset || (self.peer != Peer::Open && self.ending.is_some())
    }
}

/// The client's end of a connection. Dropping it closes the connection.
#[derive(Debug)]
pub struct Client(pub(super) Rc<RefCell<Pipe>>);

impl Client {
    /// How many bytes the server can write, unless told otherwise, before the client must receive.
    pub const DEFAULT_WINDOW: usize = 256 * 1024;

    /// Hands bytes to the server's socket. It never blocks.
    pub fn send(&self, bytes: &[u8]) {
        let mut pipe = self.0.borrow_mut();
        assert_eq!(pipe.peer, Peer::Open, "a client sent after it had finished");
        pipe.to_server.extend(bytes);
    }

    /// Takes all that the server has written so far.
    pub fn receive(&self) -> Vec<u8> {
        mem::take(&mut self.0.borrow_mut().to_client)
    }

    /// Sets how many bytes may wait to be received before the server's writes would block.
    pub fn set_window(&self, bytes: usize) {
        self.0.borrow_mut().window = bytes;
    }

    /// Half-closes: the server reads what was sent, and then the end.
    pub fn finish_writing(&self) {
        self.become_at_least(Peer::FinishedWriting);
    }

    /// Resets the connection. The server may still read what was sent before.
    pub fn reset(&self) {
        self.become_at_least(Peer::Reset);
    }

    /// Whether the server has accepted the connection.
    pub fn is_accepted(&self) -> bool {
        self.0.borrow().accepted.is_some()
    }

    /// How many other sockets the server had open when it accepted this one.
    pub(crate) fn others_at_accept(&self) -> usize {
        self.0.borrow().accepted.unwrap_or(0)
    }

    /// How many of the bytes sent the server has read.
    pub fn bytes_read_by_server(&self) -> u64 {
        self.0.borrow().bytes_read
    }

    /// How the server has ended its side, if it has. Bytes may still wait to be received.
    pub fn ending(&self) -> Option<Ending> {
        self.0.borrow().ending
    }

    fn become_at_least(&self, peer: Peer) {
        let mut pipe = self.0.borrow_mut();
        pipe.peer = pipe.peer.max(peer);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let has_unread = !self.0.borrow().to_client.is_empty();
        self.become_at_least(if has_unread { Peer::Reset } else { Peer::Closed });
    }
}
