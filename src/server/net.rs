use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::time::Duration;

/// The server's only way to the outside.
///
/// Readiness is level-triggered: [`wait`](Net::wait) reports a socket for as long as it is ready,
/// and may report one that is not. Only `wait` blocks. The other calls fail with
/// [`io::ErrorKind::WouldBlock`] instead, and any other error from `read` or `write` means that
/// the connection is lost.
pub trait Net {
    /// Waits until something is ready or `timeout` has passed, and appends at most one event for
    /// each socket and listener. It may return early with none. When it must leave some out, they
    /// come first the next time.
    fn wait(&mut self, timeout: Option<Duration>, events: &mut Vec<Event>);

    /// Takes one waiting connection. It starts with [`Interest::READ`].
    fn accept(&mut self, listener: ListenerId) -> io::Result<Accepted>;

    /// Starts or stops reporting the listeners. They start out reported.
    fn watch_listeners(&mut self, watch: bool);

    /// Chooses what `wait` reports of a socket.
    fn watch(&mut self, socket: SocketId, interest: Interest);

    /// Reads into a buffer that is not empty. `Ok(0)` means that the peer will send no more.
    fn read(&mut self, socket: SocketId, buffer: &mut [u8]) -> io::Result<usize>;

    /// Writes a prefix of `parts`. The bytes that it counts reach the peer with no further call.
    /// The caller's next write begins with the first byte that was not counted.
    fn write(&mut self, socket: SocketId, parts: &[IoSlice<'_>]) -> io::Result<usize>;

    /// Tells the peer that nothing more will be written. Reading goes on.
    fn finish_writing(&mut self, socket: SocketId);

    /// Closes a socket. Its id may be given out again.
    fn close(&mut self, socket: SocketId);

    /// The memory that unfinished work holds beneath this interface, such as a TLS handshake or
    /// half a record. It changes only in `accept`, `read` and `write`, and is 0 for a socket at
    /// rest. The server charges it to the buffer budget, and times the socket out like any other
    /// that stalls.
    fn held_bytes(&self, _socket: SocketId) -> usize {
        0
    }

    /// Reads the TLS certificates again, if there are any. On an error the old ones stay.
    fn reload_certificates(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// An open connection. Ids are small and reused, so they can index a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SocketId(pub usize);

/// An index into [`Config::listeners`](crate::Config::listeners).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ListenerId(pub usize);

/// A new connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Accepted {
    /// Its id until it is closed.
    pub socket: SocketId,
    /// The client's address. A unix socket has none.
    pub peer: Option<SocketAddr>,
}

/// The ways in which a socket is, or is wanted to be, ready.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interest {
    /// There are bytes to read, or the end of them.
    pub read: bool,
    /// There is room to write.
    pub write: bool,
}

impl Interest {
    /// What a connection at rest waits for.
    pub const READ: Self = Self { read: true, write: false };
}

/// Something that needs the server's attention.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A connection waits to be accepted.
    Incoming(ListenerId),
    /// A socket is ready in ways that were asked for.
    Ready(SocketId, Interest),
    /// A socket was reset, or is closed in both directions. What arrived before may still be
    /// read. Reported whatever the interest, where the system can.
    Broken(SocketId),
    /// The process was sent a signal.
    Signal(Signal),
}

/// What the process can be asked to do, by a signal or a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// Save the cache, if there is a restart file, and exit.
    Stop,
    /// Read the login file and the certificates again.
    Reload,
}
