//! A network in memory, which misbehaves in every way that [`Net`]'s contract allows.

mod pipe;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read};
use std::mem;
use std::net::SocketAddr;
use std::rc::Rc;
use std::time::Duration;

use lapsed::{Accepted, Event, Interest, ListenerId, Net, Signal, SocketId};

use crate::VirtualClock;
use crate::dice::Dice;
pub use pipe::{Client, Ending};
use pipe::{Peer, Pipe};

/// How often the network misbehaves, in percent of the calls that could. The default is never.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    /// A read or write moves only some of the bytes that it could.
    pub short_transfer: u8,
    /// A read or write on a ready socket would block.
    pub would_block: u8,
    /// `wait` reports a socket or listener that is not ready.
    pub spurious_event: u8,
    /// `wait` leaves some events for the next time.
    pub late_event: u8,
    /// `accept` fails, as it does when descriptors run out.
    pub failed_accept: u8,
}

/// A [`Net`] whose `wait` never blocks. Clones share the network: give one to the server, and
/// keep one to [`connect`](Self::connect) with.
#[derive(Clone, Debug)]
pub struct VirtualNet(Rc<RefCell<Network>>);

#[derive(Debug)]
struct Network {
    faults: Faults,
    dice: Dice,
    backlog: VecDeque<(ListenerId, Rc<RefCell<Pipe>>)>,
    sockets: Vec<Option<Socket>>,
    listeners_watched: bool,
    signals: Vec<Signal>,
    /// Where the next `wait` starts to look, so that what was left out comes first.
    first_socket: usize,
    delay: Option<(VirtualClock, Duration)>,
    timeout: Option<Duration>,
    idle_waits: u32,
}

#[derive(Debug)]
struct Socket {
    pipe: Rc<RefCell<Pipe>>,
    interest: Interest,
}

impl Default for VirtualNet {
    fn default() -> Self {
        Self::with_faults(Faults::default(), 0)
    }
}

impl VirtualNet {
    /// A network without faults.
    pub fn new() -> Self {
        Self::default()
    }

    /// A network whose faults strike where `seed` decides.
    pub fn with_faults(faults: Faults, seed: u64) -> Self {
        Self(Rc::new(RefCell::new(Network {
            faults,
            dice: Dice::new(seed),
            backlog: VecDeque::new(),
            sockets: Vec::new(),
            listeners_watched: true,
            signals: Vec::new(),
            first_socket: 0,
            delay: None,
            timeout: None,
            idle_waits: 0,
        })))
    }

    /// Changes the faults from now on.
    pub fn set_faults(&self, faults: Faults) {
        self.0.borrow_mut().faults = faults;
    }

    /// Opens a connection, which waits for the server to accept it.
    pub fn connect(&self, listener: ListenerId) -> Client {
        let pipe = Rc::new(RefCell::new(Pipe::new()));
        self.0.borrow_mut().backlog.push_back((listener, pipe.clone()));
        Client(pipe)
    }

    /// Sends the process a signal.
    pub fn signal(&self, signal: Signal) {
        self.0.borrow_mut().signals.push(signal);
    }

    /// Makes the next `wait` take this long on `clock`, whatever its timeout.
    pub fn delay_next_wait(&self, clock: &VirtualClock, by: Duration) {
        self.0.borrow_mut().delay = Some((clock.clone(), by));
    }

    /// Runs `turn` until the server would sleep, and returns how long it asked to sleep for.
    ///
    /// # Panics
    ///
    /// If the server is still busy after a million turns.
    pub fn run_until_idle(&self, mut turn: impl FnMut()) -> Option<Duration> {
        self.0.borrow_mut().idle_waits = 0;
        for _ in 0..1_000_000 {
            turn();
            if self.is_idle() {
                return self.timeout();
            }
        }
        panic!("the server never went to sleep");
    }

    /// Whether the last two waits would both have slept. One proves nothing, as the turn that it
    /// began may have found a timer due.
    pub fn is_idle(&self) -> bool {
        self.0.borrow().idle_waits >= 2
    }

    /// The timeout of the last `wait`.
    pub fn timeout(&self) -> Option<Duration> {
        self.0.borrow().timeout
    }
}

impl Network {
    fn pipe(&self, socket: SocketId) -> Rc<RefCell<Pipe>> {
        self.sockets[socket.0].as_ref().expect("the server used a closed socket").pipe.clone()
    }

    /// How many of `possible` bytes one call moves.
    fn transfer(&mut self, possible: usize) -> io::Result<usize> {
        if possible == 0 || self.dice.percent(self.faults.would_block) {
            Err(ErrorKind::WouldBlock.into())
        } else if self.dice.percent(self.faults.short_transfer) {
            Ok(self.dice.size(1..=possible))
        } else {
            Ok(possible)
        }
    }

    /// Reports the sockets, and returns whether any was really ready.
    fn report_sockets(&mut self, events: &mut Vec<Event>) -> bool {
        let (count, first) = (self.sockets.len(), mem::take(&mut self.first_socket));
        let mut any_ready = false;
        for id in (first..count).chain(0..first) {
            let Some(Socket { pipe, interest }) = &self.sockets[id] else { continue };
            let (pipe, socket) = (pipe.borrow(), SocketId(id));
            let ready = pipe.readiness();
            let ready = Interest {
                read: ready.read && interest.read,
                write: ready.write && interest.write,
            };
            if pipe.is_broken() || ready.read || ready.write {
                if any_ready && self.dice.percent(self.faults.late_event) {
                    self.first_socket = id;
                    break;
                }
                any_ready = true;
                events.push(match pipe.is_broken() {
                    true => Event::Broken(socket),
                    false => Event::Ready(socket, ready),
                });
            } else if (interest.read || interest.write)
                && self.dice.percent(self.faults.spurious_event)
            {
                events.push(Event::Ready(socket, *interest));
            }
        }
        any_ready
    }

    /// Reports the listeners, and returns whether any was really ready.
    fn report_listeners(&mut self, events: &mut Vec<Event>) -> bool {
        if !self.listeners_watched {
            return false;
        }
        let start = events.len();
        for &(listener, _) in &self.backlog {
            if !events[start..].contains(&Event::Incoming(listener)) {
                events.push(Event::Incoming(listener));
            }
        }
        if self.backlog.is_empty() && self.dice.percent(self.faults.spurious_event) {
            events.push(Event::Incoming(ListenerId(0)));
        }
        !self.backlog.is_empty()
    }
}

impl Net for VirtualNet {
    fn wait(&mut self, timeout: Option<Duration>, events: &mut Vec<Event>) {
        let network = &mut *self.0.borrow_mut();
        let mut busy = timeout == Some(Duration::ZERO) || !network.signals.is_empty();
        if let Some((clock, by)) = network.delay.take() {
            clock.advance(by);
            busy = true;
        }
        busy |= network.report_sockets(events) | network.report_listeners(events);
        events.extend(network.signals.drain(..).map(Event::Signal));
        network.timeout = timeout;
        network.idle_waits = if busy { 0 } else { network.idle_waits.saturating_add(1) };
    }

    fn accept(&mut self, listener: ListenerId) -> io::Result<Accepted> {
        let network = &mut *self.0.borrow_mut();
        let place = network.backlog.iter().position(|(wanted, _)| *wanted == listener);
        let place = place.ok_or(ErrorKind::WouldBlock)?;
        if network.dice.percent(network.faults.failed_accept) {
            return Err(io::Error::other("too many open files"));
        }
        let (_, pipe) = network.backlog.remove(place).expect("it was just found");
        pipe.borrow_mut().accepted = Some(network.sockets.iter().flatten().count());
        // The lowest free id, as a kernel gives it, so that ids are reused at once.
        let id = network.sockets.iter().position(Option::is_none).unwrap_or_else(|| {
            network.sockets.push(None);
            network.sockets.len() - 1
        });
        network.sockets[id] = Some(Socket { pipe, interest: Interest::READ });
        let peer = SocketAddr::from(([192, 0, 2, 1], 40_000 + (id % 20_000) as u16));
        Ok(Accepted { socket: SocketId(id), peer: Some(peer) })
    }

    fn watch_listeners(&mut self, watch: bool) {
        self.0.borrow_mut().listeners_watched = watch;
    }

    fn watch(&mut self, socket: SocketId, interest: Interest) {
        let sockets = &mut self.0.borrow_mut().sockets;
        sockets[socket.0].as_mut().expect("the server watched a closed socket").interest = interest;
    }

    fn read(&mut self, socket: SocketId, buffer: &mut [u8]) -> io::Result<usize> {
        assert!(!buffer.is_empty(), "the server read into an empty buffer");
        let network = &mut *self.0.borrow_mut();
        let pipe = network.pipe(socket);
        let mut pipe = pipe.borrow_mut();
        match pipe.peer {
            Peer::Reset if pipe.to_server.is_empty() => Err(ErrorKind::ConnectionReset.into()),
            Peer::FinishedWriting | Peer::Closed if pipe.to_server.is_empty() => Ok(0),
            _ => {
                let count = network.transfer(buffer.len().min(pipe.to_server.len()))?;
                pipe.to_server.read_exact(&mut buffer[..count])?;
                pipe.bytes_read += count as u64;
                Ok(count)
            }
        }
    }

    fn write(&mut self, socket: SocketId, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let network = &mut *self.0.borrow_mut();
        let pipe = network.pipe(socket);
        let mut pipe = pipe.borrow_mut();
        let offered = parts.iter().map(|part| part.len()).sum::<usize>();
        if pipe.peer == Peer::Reset || pipe.ending.is_some() {
            return Err(ErrorKind::BrokenPipe.into());
        } else if offered == 0 {
            return Ok(0);
        } else if pipe.peer == Peer::Closed {
            // TCP learns that the peer is gone only from the reset that answers a write.
            pipe.peer = Peer::Reset;
            return Ok(offered);
        }
        let count = network.transfer(offered.min(pipe.room()))?;
        let mut left = count;
        for part in parts {
            let taken = left.min(part.len());
            pipe.to_client.extend_from_slice(&part[..taken]);
            left -= taken;
        }
        Ok(count)
    }

    fn finish_writing(&mut self, socket: SocketId) {
        self.0.borrow().pipe(socket).borrow_mut().ending = Some(Ending::FinishedWriting);
    }

    fn close(&mut self, socket: SocketId) {
        let socket = self.0.borrow_mut().sockets[socket.0].take();
        let pipe = socket.expect("the server closed a socket twice").pipe;
        let mut pipe = pipe.borrow_mut();
        pipe.ending = Some(if pipe.to_server.is_empty() { Ending::Closed } else { Ending::Reset });
    }
}
