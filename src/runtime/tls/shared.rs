//! What TLS connections share, and how their handshakes take turns.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::AsFd;

use super::{Certificates, Scratch};
use crate::runtime::poller::{Events, Poller};
use crate::{Event, Interest, ListenerId, SocketId};

/// A step of a handshake can cost as much as a hundred requests.
const HANDSHAKES_PER_WAIT: usize = 2;
/// A handshake takes two steps, or three if the client must offer another key.
const WAITS_PER_HANDSHAKE: usize = 3_usize.div_ceil(HANDSHAKES_PER_WAIT);

pub struct Tls {
    pub certificates: Certificates,
    pub scratch: Scratch,
    /// Holds connections until their handshake is over. It is one source in the main poller, so
    /// any number of them take turns with each other, and not with established clients.
    pub handshakes: Poller,
    pub ready_handshakes: Events,
    /// How many waits in a row may have left handshakes out.
    crowded_waits: usize,
    /// The listeners that have had their one connection while it is crowded.
    served: BTreeSet<usize>,
    /// Connections that have something to read of which the kernel knows nothing.
    pub decrypted: BTreeSet<usize>,
}

impl Tls {
    /// Its handshakes go under `key` in the `main` poller.
    pub fn new(certificates: Certificates, main: &Poller, key: usize) -> io::Result<Self> {
        let handshakes = Poller::new()?;
        main.add(handshakes.as_fd(), key, Interest::READ)?;
        Ok(Self {
            certificates,
            scratch: Scratch::new(),
            handshakes,
            ready_handshakes: Events::with_capacity(HANDSHAKES_PER_WAIT),
            crowded_waits: 0,
            served: BTreeSet::new(),
            decrypted: BTreeSet::new(),
        })
    }

    /// Reports the connections in `decrypted` as readable, with one event each from `first` on.
    pub fn report_decrypted(&self, events: &mut Vec<Event>, first: usize) {
        let mut unreported = self.decrypted.clone();
        for event in &mut events[first..] {
            match event {
                Event::Ready(socket, ready) => ready.read |= unreported.remove(&socket.0),
                Event::Broken(socket) => _ = unreported.remove(&socket.0),
                Event::Incoming(_) | Event::Signal(_) => {}
            }
        }
        events.extend(unreported.iter().map(|&key| Event::Ready(SocketId(key), Interest::READ)));
    }

    /// Handshakes begin no faster than they end. So a crowd waits in the kernel's queue, where it
    /// cannot exhaust the buffer budget and be dropped.
    pub fn may_accept(&mut self, listener: ListenerId) -> bool {
        self.crowded_waits == 0 || self.served.insert(listener.0)
    }

    pub fn count_steps(&mut self, steps: usize) {
        self.crowded_waits = if steps < HANDSHAKES_PER_WAIT { 0 } else { self.crowded_waits + 1 };
        if self.crowded_waits.is_multiple_of(WAITS_PER_HANDSHAKE) {
            self.served.clear();
        }
    }
}
