//! The two networks, and the far end of a connection on each.

use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use lapsed::runtime::SystemNet;
use lapsed::{Event, ListenerId, Net, SocketId};
use sim::{Client, Ending, VirtualNet};

pub const LISTENER: ListenerId = ListenerId(0);
/// How long one look at the real network waits. It is no measure of speed.
const GLANCE: Duration = Duration::from_millis(20);
/// What has not happened after this many looks never will.
const MOST_LOOKS: usize = 2000;

/// How a peer learns that nothing more will come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Orderly,
    Reset,
}

/// The client's end of a connection. Dropping it closes it, with a reset if input is unread.
pub trait Peer {
    /// Only as much as a socket takes without blocking.
    fn send(&mut self, bytes: &[u8]);

    /// Appends some of what has arrived, and tells if that was the last.
    fn receive(&mut self, into: &mut Vec<u8>) -> Option<End>;

    fn finish_writing(&mut self);

    /// Waits until there is something to receive, and leaves it there.
    fn await_input(&mut self);

    /// Receives all that is left.
    fn receive_to_end(&mut self) -> (Vec<u8>, End) {
        let mut bytes = Vec::new();
        let end = eventually(|| self.receive(&mut bytes));
        (bytes, end)
    }

    fn receive_at_least(&mut self, len: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        eventually(|| {
            assert_eq!(self.receive(&mut bytes), None);
            (bytes.len() >= len).then_some(())
        });
        bytes
    }
}

impl Peer for TcpStream {
    fn send(&mut self, bytes: &[u8]) {
        self.write_all(bytes).unwrap();
    }

    fn receive(&mut self, into: &mut Vec<u8>) -> Option<End> {
        match self.read_to_end(into).map_err(|error| error.kind()) {
            Ok(_) => Some(End::Orderly),
            Err(ErrorKind::ConnectionReset) => Some(End::Reset),
            Err(ErrorKind::WouldBlock) => None,
            Err(kind) => panic!("cannot receive: {kind}"),
        }
    }

    fn finish_writing(&mut self) {
        self.shutdown(Shutdown::Write).unwrap();
    }

    fn await_input(&mut self) {
        eventually(|| self.peek(&mut [0]).ok());
    }
}

impl Peer for Client {
    fn send(&mut self, bytes: &[u8]) {
        Client::send(self, bytes);
    }

    fn receive(&mut self, into: &mut Vec<u8>) -> Option<End> {
        into.extend(Client::receive(self));
        self.ending().map(|ending| if ending == Ending::Reset { End::Reset } else { End::Orderly })
    }

    fn finish_writing(&mut self) {
        Client::finish_writing(self);
    }

    fn await_input(&mut self) {}
}

/// A network with one listener, and the way to connect to it.
pub struct Network<N, P> {
    pub net: N,
    pub connect: Box<dyn Fn() -> P>,
}

pub fn real() -> Network<SystemNet, TcpStream> {
    let (net, address) = SystemNet::loopback().unwrap();
    let connect = move || {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(GLANCE)).unwrap();
        stream
    };
    Network { net, connect: Box::new(connect) }
}

pub fn simulated() -> Network<VirtualNet, Client> {
    let net = VirtualNet::new();
    Network { net: net.clone(), connect: Box::new(move || net.connect(LISTENER)) }
}

impl<N: Net, P> Network<N, P> {
    /// What one wait reports.
    pub fn events(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        self.net.wait(Some(GLANCE), &mut events);
        events
    }

    /// Waits until this, and only this, is reported.
    #[track_caller]
    pub fn expect(&mut self, event: Event) {
        eventually(|| (self.events() == [event]).then_some(()));
    }

    /// Both ends of a new connection.
    pub fn open(&mut self) -> (SocketId, P) {
        let peer = (self.connect)();
        let incoming = Event::Incoming(LISTENER);
        eventually(|| self.events().contains(&incoming).then_some(()));
        (self.net.accept(LISTENER).unwrap().socket, peer)
    }

    /// One read, of at most `len` bytes.
    pub fn read(&mut self, socket: SocketId, len: usize) -> Result<Vec<u8>, ErrorKind> {
        let mut buffer = vec![0; len];
        let len = self.net.read(socket, &mut buffer).map_err(|error| error.kind())?;
        Ok(buffer[..len].to_vec())
    }

    pub fn write(&mut self, socket: SocketId, bytes: &[u8]) -> Result<usize, ErrorKind> {
        self.net.write(socket, &[std::io::IoSlice::new(bytes)]).map_err(|error| error.kind())
    }
}

#[track_caller]
pub fn eventually<T>(mut look: impl FnMut() -> Option<T>) -> T {
    (0..MOST_LOOKS).find_map(|_| look()).expect("it never happened")
}
