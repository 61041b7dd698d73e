//! Letting connections in, or turning them away.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice};

use super::buffer::Buffer;
use super::connection::{Connection, Phase, Place, Role};
use super::{Accepted, Interest, ListenerId, Net, Server, cost};
use crate::command::Session;
use crate::config::Service;
use crate::protocol::Parser;
use crate::time::{Clock, Instant, Throttle};

/// Scrapers do not count against `-c`, so that a full server can still be watched.
pub(super) const MOST_SCRAPERS: usize = 32;
/// How long the listeners rest after a failure, such as running out of descriptors.
const REST_MILLIS: u64 = 50;

#[derive(Default)]
pub(super) struct Door {
    /// Listeners that may have a connection waiting.
    pub knocks: VecDeque<ListenerId>,
    pub reopens_at: Option<Instant>,
    warnings: Throttle,
}

impl<C: Clock, N: Net> Server<C, N> {
    pub(super) fn accept_one(&mut self) -> bool {
        let Some(listener) = self.door.knocks.pop_front() else { return false };
        self.work += 4 * cost::SYSTEM_CALL;
        match self.net.accept(listener) {
            Ok(accepted) => {
                if !self.door.knocks.contains(&listener) {
                    self.door.knocks.push_back(listener);
                }
                self.welcome(listener, accepted);
            }
            Err(error) => match error.kind() {
                ErrorKind::WouldBlock | ErrorKind::Interrupted | ErrorKind::ConnectionAborted => {}
                _ => self.rest_listeners(&error),
            },
        }
        true
    }

    fn welcome(&mut self, listener: ListenerId, Accepted { socket, peer }: Accepted) {
        let progressed_at = self.tick();
        let config = &self.cache.config;
        let (role, most) = match config.listeners[listener.0].service {
            Service::Cache => (Role::Client, config.max_connections),
            Service::Metrics => (Role::Scraper, MOST_SCRAPERS),
        };
        let mut connection = Box::new(Connection {
            socket,
            listener,
            role,
            parser: Parser::new(
                config.protocols,
                config.limits.value_bytes,
                self.cache.logins.is_some(),
            ),
            session: Session::new(peer),
            input: Buffer::default(),
            output: Buffer::default(),
            has_requests: false,
            input_has_ended: false,
            is_sated: false,
            phase: Phase::Open,
            place: Place::Socket,
            interest: Interest::READ,
            timer: None,
            progressed_at,
            charged: 0,
        });
        let is_full = self.connections.count(role) >= most;
        *self.connections.count_mut(role) += 1;
        match (role, is_full) {
            (Role::Client, false) => {
                log::debug!("socket {} opened, from {peer:?}", socket.0);
                self.cache.stats.total_connections += 1;
                self.timers.expect_idle(progressed_at, self.cache.config.idle_timeout);
            }
            (Role::Client, true) => {
                self.cache.stats.rejected_connections += 1;
                // A courtesy: the connection closes whether or not it is sent.
                let _ =
                    self.net.write(socket, &[IoSlice::new(b"ERROR Too many open connections\r\n")]);
                connection.phase = Phase::Closing;
            }
            // Scrapes are quick, so the oldest is stuck, and must not keep a health check out.
            (_, true) => {
                let scrapers = self.connections.iter().filter(|other| other.role == Role::Scraper);
                if let Some(oldest) = scrapers.min_by_key(|scraper| scraper.progressed_at) {
                    self.kick(oldest.socket, "too many scrapers");
                }
            }
            (_, false) => {}
        }
        self.settle(connection);
    }

    /// A listener that cannot accept stays ready, and would spin the loop.
    fn rest_listeners(&mut self, error: &io::Error) {
        let now = self.tick();
        if self.door.warnings.allows(now) {
            log::warn!("cannot accept connections: {error}");
        }
        self.cache.stats.listen_disabled_num += 1;
        self.door.knocks.clear();
        self.door.reopens_at = Some(now.plus_millis(REST_MILLIS));
        self.net.watch_listeners(false);
    }

    pub(super) fn reopen_door_if_due(&mut self) {
        if self.door.reopens_at.take_if(|due| *due <= self.cache.now()).is_some() {
            self.net.watch_listeners(true);
        }
    }
}
