//! Which connection is served next, and where each goes afterwards.

use super::budget::{MEDIUM_BYTES, SMALL_BYTES};
use super::connection::{Connection, Phase, Place, Role};
use super::timers::Timer;
use super::{Interest, Net, Server, SocketId, cost};
use crate::config::MIB;
use crate::time::Clock;

const BOTH: Interest = Interest { read: true, write: true };
const NEITHER: Interest = Interest { read: false, write: false };
/// Past this many, a closing connection does not linger, so that descriptors stay bounded.
pub(super) const MOST_LINGERERS: usize = 64;
/// What a client can have sent in full and left in the socket before it hung up.
const BEQUEST_BYTES: usize = MIB + SMALL_BYTES;
const BEQUEST_READS: usize = 16;

impl<C: Clock, N: Net> Server<C, N> {
    #[inline]
    pub(super) fn on_ready(&mut self, socket: SocketId, ready: Interest) {
        let Some(mut connection) = self.connections.take(socket) else { return };
        match connection.place {
            Place::Socket => return self.serve(connection, ready, self.budget.room_for(socket)),
            Place::Backlog => {}
            // Most leave the line in the turn that they join it, and are spared this system call.
            Place::Line(_) => self.watch(&mut connection, NEITHER),
        }
        self.connections.put(connection);
    }

    pub(super) fn on_broken(&mut self, socket: SocketId) {
        let place = self.connections.get(socket).map(|connection| connection.place);
        let Some(Place::Line(needs)) = place else { return self.on_ready(socket, BOTH) };
        // It would be reported in every wait, so it cannot stay in line. But it cannot stall
        // either, so what it sent can be carried out at once.
        let Some(mut connection) = self.connections.take(socket) else { return };
        for _ in 0..BEQUEST_READS {
            if needs > BEQUEST_BYTES || self.exchange(&mut connection, BOTH, BEQUEST_BYTES).is_err()
            {
                break;
            }
        }
        self.close(connection, "the peer is gone");
    }

    /// Gives the first of the backlog another slice.
    pub(super) fn resume_one(&mut self) -> bool {
        let Some(socket) = self.backlog.pop_front() else { return false };
        self.resume(socket, self.budget.room_for(socket));
        true
    }

    /// Lets the first in the budget's line go on, if it can.
    pub(super) fn admit_one(&mut self) -> bool {
        let Some((socket, room)) = self.budget.admit() else {
            self.cache.stats.buffer_waits += self.budget.take_new_waits() as u64;
            return false;
        };
        self.resume(socket, room);
        true
    }

    fn resume(&mut self, socket: SocketId, room: usize) {
        let mut connection = self.connections.take(socket).expect("closing leaves every queue");
        connection.place = Place::Socket;
        self.serve(connection, BOTH, room);
    }

    pub(super) fn wake_hungry(&mut self) {
        while self.budget.spare() >= MEDIUM_BYTES
            && let Some(socket) = self.budget.hungry.pop()
        {
            let mut connection = self.connections.take(socket).expect("closing leaves every queue");
            connection.is_sated = false;
            if connection.place == Place::Socket {
                let interest = connection.wanted_interest();
                self.watch(&mut connection, interest);
            }
            self.connections.put(connection);
        }
    }

    /// `room` is how much more the connection may come to hold.
    #[inline]
    fn serve(&mut self, mut connection: Box<Connection>, ready: Interest, room: usize) {
        match self.exchange(&mut connection, ready, room) {
            Ok(place) => {
                connection.place = place;
                self.settle(connection);
            }
            Err(_) => self.close(connection, "the peer is gone"),
        }
    }

    /// Puts a connection back, with its holdings, timer and interest up to date.
    #[inline]
    pub(super) fn settle(&mut self, mut connection: Box<Connection>) {
        let socket = connection.socket;
        if connection.output.is_empty() && connection.place == Place::Socket {
            if connection.input_has_ended {
                return self.close(connection, "the peer has finished");
            }
            if connection.phase == Phase::Closing && connection.role != Role::Lingerer {
                if self.connections.count(Role::Lingerer) >= MOST_LINGERERS {
                    return self.close(connection, "we have finished");
                }
                self.linger(&mut connection);
            }
        }
        let holdings = connection.holdings(&self.net);
        self.budget.charge(socket, connection.charged, holdings);
        connection.charged = holdings;

        let timer = match (connection.place, connection.role) {
            (Place::Backlog | Place::Line(_), _) => None,
            (_, Role::Lingerer) => Some(Timer::Linger),
            _ if holdings > SMALL_BYTES => Some(Timer::LargeStall),
            (_, Role::Client) if holdings == 0 && !connection.parser.is_mid_request() => None,
            _ => Some(Timer::SmallStall),
        };
        self.set_timer(&mut connection, timer);
        match connection.place {
            Place::Socket => {
                let interest = connection.wanted_interest();
                self.watch(&mut connection, interest);
            }
            Place::Backlog => self.backlog.push_back(socket),
            Place::Line(needs) => self.budget.join_line(socket, needs, holdings),
        }
        self.connections.put(connection);
        if self.budget.is_exceeded() {
            self.shed();
        }
    }

    fn linger(&mut self, connection: &mut Connection) {
        self.net.finish_writing(connection.socket);
        self.work += cost::SYSTEM_CALL;
        *self.connections.count_mut(connection.role) -= 1;
        *self.connections.count_mut(Role::Lingerer) += 1;
        connection.role = Role::Lingerer;
        connection.progressed_at = self.cache.now();
    }

    #[inline]
    fn watch(&mut self, connection: &mut Connection, interest: Interest) {
        if connection.interest != interest {
            connection.interest = interest;
            self.net.watch(connection.socket, interest);
        }
    }

    /// Small holders never wait, so when there are too many of them, some must go.
    #[cold]
    fn shed(&mut self) {
        while self.budget.is_exceeded() {
            let holds =
                |socket: &SocketId| self.connections.get(*socket).is_some_and(|it| it.charged > 0);
            let victim = self.timers.longest_stalled(holds).or(self.budget.last_in_line());
            let Some(victim) = victim.or(self.backlog.back().copied()) else { return };
            self.cache.stats.buffer_kicks += 1;
            self.kick(victim, "buffers are over their budget");
        }
    }

    pub(super) fn kick(&mut self, socket: SocketId, reason: &str) {
        let connection = self.connections.take(socket).expect("closing leaves every queue");
        self.close(connection, reason);
    }

    fn close(&mut self, mut connection: Box<Connection>, reason: &str) {
        let socket = connection.socket;
        log::debug!("socket {} closed: {reason}", socket.0);
        match connection.place {
            Place::Socket => {}
            Place::Backlog => self.backlog.retain(|&other| other != socket),
            Place::Line(_) => self.budget.leave_line(socket),
        }
        self.budget.hungry.retain(|&other| other != socket);
        self.budget.charge(socket, connection.charged, 0);
        self.set_timer(&mut connection, None);
        *self.connections.count_mut(connection.role) -= 1;
        self.net.close(socket);
        self.work += 4 * cost::SYSTEM_CALL;

        // A crowd of small buffers leaves holes in the heap that large ones cannot use, and the
        // holes would stay resident outside the budget.
        self.abandoned_bytes += connection.charged;
        drop(connection);
        if self.abandoned_bytes >= MIB {
            self.abandoned_bytes = 0;
            crate::pages::release_free_heap();
        }
    }
}
