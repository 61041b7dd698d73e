//! The real [`Net`]. A request on a plain connection costs one wait, one read and one write.

use std::io::{self, ErrorKind, IoSlice};
use std::net::{Ipv4Addr, Shutdown, SocketAddr};
use std::os::fd::AsFd;
use std::time::Duration;

use slab::Slab;
use socket2::Socket;

use super::listener::Listener;
use super::poller::Events;
use super::signals::Signals;
use super::socket;
use super::tls::{Certificates, Scratch, Session, Tls};
use super::waiter::{Readiness, Waiter};
use crate::{Accepted, Event, Interest, ListenerId, Net, SocketId};

const EVENTS_PER_WAIT: usize = 256;

// A connection's key in the poller is its id. The rest are above any of those.
const SIGNALS: usize = usize::MAX / 2;
const HANDSHAKES: usize = SIGNALS + 1;
const FIRST_LISTENER: usize = SIGNALS + 2;

/// The system's sockets and signals.
pub struct SystemNet {
    waiter: Waiter,
    ready: Events,
    listeners: Vec<Listener>,
    connections: Slab<Connection>,
    signals: Option<Signals>,
    tls: Option<Tls>,
}

struct Connection {
    socket: Socket,
    /// What the server waits for.
    wanted: Interest,
    /// What the poller waits for. TLS can have more to write than the server knows.
    polled: Interest,
    in_handshakes: bool,
    session: Option<Box<Session>>,
}

impl SystemNet {
    /// A network with one plain listener, on a free loopback port. It catches no signals.
    pub fn loopback() -> io::Result<(Self, SocketAddr)> {
        let listener = Listener::tcp((Ipv4Addr::LOCALHOST, 0).into(), 1024)?;
        let address = listener.tcp_address().expect("it is a TCP listener");
        Ok((Self::new(vec![listener], None, None)?, address))
    }

    pub(super) fn new(
        listeners: Vec<Listener>,
        certificates: Option<Certificates>,
        signals: Option<Signals>,
    ) -> io::Result<Self> {
        let waiter = Waiter::new()?;
        let poller = waiter.poller();
        for (index, listener) in listeners.iter().enumerate() {
            poller.add(listener.socket.as_fd(), FIRST_LISTENER + index, Interest::READ)?;
        }
        if let Some(signals) = &signals {
            poller.add(signals.as_fd(), SIGNALS, Interest::READ)?;
        }
        let tls = certificates
            .map(|certificates| Tls::new(certificates, poller, HANDSHAKES))
            .transpose()?;
        let ready = Events::with_capacity(EVENTS_PER_WAIT);
        Ok(Self { waiter, ready, listeners, connections: Slab::new(), signals, tls })
    }

    /// Closes every socket, so that clients turn elsewhere while the cache is being saved.
    pub(super) fn hang_up(&mut self) {
        self.listeners.clear();
        self.connections.drain().for_each(|mut connection| connection.end_session());
    }

    fn poll(&mut self, timeout: Option<Duration>, events: &mut Vec<Event>) -> io::Result<()> {
        let has_input = self.tls.as_ref().is_some_and(|tls| !tls.decrypted.is_empty());
        self.waiter
            .wait(&mut self.ready, if has_input { Some(Duration::ZERO) } else { timeout })?;

        let first = events.len();
        let mut handshakes_ready = false;
        for ready in self.ready.iter() {
            match ready.key {
                ..SIGNALS => events.push(self.connections[ready.key].event(ready)),
                SIGNALS => {
                    events.extend(self.signals.as_mut().and_then(Signals::take).map(Event::Signal));
                }
                HANDSHAKES => handshakes_ready = true,
                key => events.push(Event::Incoming(ListenerId(key - FIRST_LISTENER))),
            }
        }
        let Some(tls) = &mut self.tls else { return Ok(()) };
        let before_handshakes = events.len();
        // Nor may thousands of busy clients keep handshakes from their share.
        if handshakes_ready || before_handshakes - first == EVENTS_PER_WAIT {
            tls.handshakes.wait(&mut tls.ready_handshakes, Some(Duration::ZERO))?;
            let ready = tls.ready_handshakes.iter();
            events.extend(ready.map(|ready| self.connections[ready.key].event(ready)));
        }
        tls.count_steps(events.len() - before_handshakes);
        if has_input {
            tls.report_decrypted(events, first);
        }
        Ok(())
    }

    /// Runs a read or a write of a TLS connection, either of which can change what it waits for.
    fn through_tls(
        &mut self,
        id: SocketId,
        transfer: impl FnOnce(&mut Session, &Socket, &mut Scratch) -> io::Result<usize>,
    ) -> io::Result<usize> {
        let Connection { socket, session, .. } = &mut self.connections[id.0];
        let (session, tls) = session.as_mut().zip(self.tls.as_mut()).expect("it speaks TLS");
        let result = transfer(session, socket, &mut tls.scratch);
        self.update_poller(id)?;
        result
    }

    /// Brings the pollers in line with a connection's state. Mostly there is nothing to do.
    fn update_poller(&mut self, SocketId(key): SocketId) -> io::Result<()> {
        let connection = &mut self.connections[key];
        let source = connection.socket.as_fd();
        let mut poller = self.waiter.poller();
        let mut interest = connection.wanted;
        if let Some((session, tls)) = connection.session.as_ref().zip(self.tls.as_mut()) {
            match interest.read && session.has_input() {
                true => tls.decrypted.insert(key),
                false => tls.decrypted.remove(&key),
            };
            interest.write |= interest.read && session.has_own_output();
            if session.is_handshaking() {
                poller = &tls.handshakes;
            } else if connection.in_handshakes {
                poller.add(source, key, connection.polled)?;
                connection.in_handshakes = false;
                tls.handshakes.delete(source)?;
            }
        }
        if interest != connection.polled {
            poller.modify(source, key, interest)?;
            connection.polled = interest;
        }
        Ok(())
    }
}

impl Net for SystemNet {
    fn wait(&mut self, timeout: Option<Duration>, events: &mut Vec<Event>) {
        self.poll(timeout, events).expect("waiting fails only on a descriptor that is no poller");
    }

    fn accept(&mut self, id: ListenerId) -> io::Result<Accepted> {
        let listener = &self.listeners[id.0];
        if listener.tls.is_some() && self.tls.as_mut().is_some_and(|tls| !tls.may_accept(id)) {
            return Err(ErrorKind::WouldBlock.into());
        }
        let (socket, peer) = listener.socket.accept().map_err(|error| match error.kind() {
            // One client gave up while it waited. That is no reason to turn from the rest.
            ErrorKind::ConnectionAborted => ErrorKind::WouldBlock.into(),
            _ => error,
        })?;
        let (poller, session) = match listener.tls.zip(self.tls.as_ref()) {
            Some((asked, tls)) => {
                (&tls.handshakes, Some(Box::new(Session::new(tls.certificates.config(asked))?)))
            }
            None => (self.waiter.poller(), None),
        };
        poller.add(socket.as_fd(), self.connections.vacant_key(), Interest::READ)?;
        let key = self.connections.insert(Connection {
            socket,
            wanted: Interest::READ,
            polled: Interest::READ,
            in_handshakes: session.is_some(),
            session,
        });
        Ok(Accepted { socket: SocketId(key), peer: peer.as_socket() })
    }

    fn watch_listeners(&mut self, watch: bool) {
        let interest = Interest { read: watch, write: false };
        for (index, listener) in self.listeners.iter().enumerate() {
            (self.waiter.poller().modify(
                listener.socket.as_fd(),
                FIRST_LISTENER + index,
                interest,
            ))
            .expect("listeners are in the poller from the start");
        }
    }

    fn watch(&mut self, id: SocketId, interest: Interest) {
        self.connections[id.0].wanted = interest;
        if let Err(error) = self.update_poller(id) {
            log::warn!("dropping a connection that cannot be watched: {error}");
            let _ = self.connections[id.0].socket.shutdown(Shutdown::Both);
        }
    }

    #[inline]
    fn read(&mut self, id: SocketId, buffer: &mut [u8]) -> io::Result<usize> {
        match &self.connections[id.0] {
            Connection { socket, session: None, .. } => socket::receive(socket, buffer),
            _ => self.through_tls(id, |tls, socket, scratch| tls.read(socket, scratch, buffer)),
        }
    }

    #[inline]
    fn write(&mut self, id: SocketId, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        match &self.connections[id.0] {
            Connection { socket, session: None, .. } => socket::send_parts(socket, parts),
            _ => self.through_tls(id, |tls, socket, scratch| tls.write(socket, scratch, parts)),
        }
    }

    fn finish_writing(&mut self, id: SocketId) {
        let connection = &mut self.connections[id.0];
        connection.end_session();
        // It fails only if the connection is lost, which the next wait reports.
        let _ = connection.socket.shutdown(Shutdown::Write);
    }

    fn close(&mut self, id: SocketId) {
        self.connections.remove(id.0).end_session();
        if let Some(tls) = &mut self.tls {
            tls.decrypted.remove(&id.0);
        }
    }

    #[inline]
    fn held_bytes(&self, id: SocketId) -> usize {
        self.connections[id.0].session.as_ref().map_or(0, |session| session.held_bytes())
    }

    fn reload_certificates(&mut self) -> io::Result<()> {
        let Some(tls) = &mut self.tls else { return Ok(()) };
        tls.certificates.reload().map_err(|error| io::Error::other(format!("{error:#}")))
    }
}

impl Connection {
    #[inline]
    fn event(&self, ready: Readiness) -> Event {
        if ready.broken {
            return Event::Broken(SocketId(ready.key));
        }
        // Room that the server did not ask for is for TLS's own output, which a read sends.
        let read = ready.read || (ready.write && !self.wanted.write);
        Event::Ready(
            SocketId(ready.key),
            Interest { read, write: ready.write && self.wanted.write },
        )
    }

    fn end_session(&mut self) {
        if let Some(session) = &mut self.session {
            session.finish(&self.socket);
        }
    }
}
