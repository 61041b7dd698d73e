//! The answers that only the loop has: about its connections, its network and itself.

use super::connection::{Connection, Phase, Place, Role};
use super::pipeline::Pause;
use super::{Net, Server, cost};
use crate::command::{Flow, Question};
use crate::config::Listener;
use crate::metrics;
use crate::protocol::{Failure, Reply, Request};
use crate::stats::Vitals;
use crate::time::Clock;

/// The most that `stats conns` says of one connection, apart from a unix socket's path.
const CONNECTION_BYTES: usize = 320;

impl<C: Clock, N: Net> Server<C, N> {
    #[cold]
    pub(super) fn answer_question(
        &mut self,
        question: Question,
        request: &Request<'_>,
        asker: &Connection,
    ) -> Flow {
        let mut bytes = std::mem::take(&mut self.replies.out);
        let mut reply = Reply { request, out: &mut bytes };
        let mut flow = Flow::Next;
        match question {
            Question::GeneralStats => {
                self.cache.general(&self.vitals(), &mut reply);
                reply.done();
            }
            Question::Connections => flow = self.list_connections(asker, &mut reply),
            Question::ReloadCertificates => {
                self.work += cost::PHASE;
                match self.reload_certificates() {
                    true => reply.done(),
                    false => reply.fail(Failure::BadCertificates),
                }
            }
        }
        self.replies.out = bytes;
        flow
    }

    /// Reads the TLS certificates again, and returns whether it could. If not, the old ones stay.
    pub fn reload_certificates(&mut self) -> bool {
        let reloaded = self.net.reload_certificates();
        reloaded
            .inspect_err(|error| log::error!("keeping the old TLS certificates: {error}"))
            .is_ok()
    }

    pub(super) fn answer_scraper(&mut self, input: &[u8]) -> Pause {
        let Some(route) = metrics::route(input) else { return Pause::Starved };
        self.work += cost::SLICE;
        metrics::respond(route, &self.cache, &self.vitals(), &mut self.replies.out);
        Pause::Closed
    }

    fn vitals(&self) -> Vitals {
        Vitals {
            cpu_time: self.clock.cpu_time(),
            connections: self.connections.count(Role::Client),
            is_accepting: self.door.reopens_at.is_none(),
            buffer_bytes: self.budget.used(),
        }
    }

    fn list_connections(&mut self, asker: &Connection, reply: &mut Reply<'_>) -> Flow {
        let listeners = &self.cache.config.listeners;
        let longest_address =
            listeners.iter().map(|listener| listener.address.len()).max().unwrap_or(0);
        let count = self.connections.count(Role::Client);
        let needs = count * (CONNECTION_BYTES + 2 * longest_address);
        if !self.replies.has_room_for(needs) {
            return Flow::NeedsRoom;
        }
        self.work += count * cost::CONNECTION_LISTED;
        let others = self.connections.iter().filter(|other| other.role == Role::Client);
        for connection in others.chain([asker]) {
            let id = connection.socket.0;
            let listener = &listeners[connection.listener.0].address;
            let peer = connection.session.peer.map(Listener::tcp_address);
            reply.stat(format_args!("{id}:addr"), peer.as_ref().unwrap_or(listener));
            reply.stat(format_args!("{id}:listen_addr"), listener);
            let state = if connection.socket == asker.socket {
                "conn_parse_cmd"
            } else {
                state(connection)
            };
            reply.stat(format_args!("{id}:state"), state);
            let idle_seconds = self.cache.now().millis_since(connection.progressed_at) / 1000;
            reply.stat(format_args!("{id}:secs_since_last_cmd"), idle_seconds);
        }
        reply.done();
        Flow::Next
    }
}

/// The nearest of memcached's states.
fn state(connection: &Connection) -> &'static str {
    match connection {
        Connection { phase: Phase::Closing, .. } => "conn_closing",
        Connection { place: Place::Backlog | Place::Line(_), .. } => "conn_new_cmd",
        _ if !connection.output.is_empty() => "conn_mwrite",
        _ if connection.parser.declared_len().is_some() => "conn_nread",
        _ if connection.parser.is_mid_request() => "conn_swallow",
        _ => "conn_waiting",
    }
}
