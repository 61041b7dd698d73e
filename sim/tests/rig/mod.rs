//! One server on virtual time, for tests that direct every step.

use std::time::Duration;

use lapsed::{Config, Listener, ListenerId, Server, Service, UnixTime};
use sim::{Client, VirtualClock, VirtualNet};

/// The wall clock at the start, in seconds: 2027-01-15T08:00:00Z.
pub const START: i64 = 1_800_000_000;
pub const CACHE: ListenerId = ListenerId(0);
pub const METRICS: ListenerId = ListenerId(1);

pub struct Rig {
    pub clock: VirtualClock,
    pub net: VirtualNet,
    pub server: Server<VirtualClock, VirtualNet>,
    /// Whether the server has asked its process to stop.
    pub has_stopped: bool,
}

impl Rig {
    /// A server whose settings are the defaults, as `adjust` leaves them.
    pub fn new(adjust: impl FnOnce(&mut Config)) -> Self {
        let mut config = Config::default();
        let address = "tcp:127.0.0.1:9150".into();
        config.listeners.push(Listener { address, service: Service::Metrics });
        adjust(&mut config);
        config.limits.validate().unwrap();
        let (clock, net) = (VirtualClock::new(UnixTime(START * 1000)), VirtualNet::new());
        let server = Server::new(config, clock.clone(), net.clone());
        Self { clock, net, server, has_stopped: false }
    }

    /// Runs the server until it would sleep, and returns how long it asked to sleep for.
    pub fn settle(&mut self) -> Option<Duration> {
        self.net.run_until_idle(|| {
            self.has_stopped |= self.server.turn() == Some(lapsed::Signal::Stop);
        })
    }

    /// Lets time pass. The server wakes only when it has asked to, so a forgotten timer shows.
    pub fn wait(&mut self, mut left: Duration) {
        while let Some(sleep) = self.settle().filter(|&sleep| sleep <= left) {
            self.clock.advance(sleep);
            left -= sleep;
        }
        self.clock.advance(left);
    }

    /// Sends bytes, and returns the [`replies`](Self::replies).
    pub fn ask(&mut self, client: &Client, request: &[u8]) -> Vec<u8> {
        client.send(request);
        self.replies(client)
    }

    /// All that the server says to a client before it sleeps. No time passes.
    pub fn replies(&mut self, client: &Client) -> Vec<u8> {
        let mut replies = Vec::new();
        loop {
            self.settle();
            match client.receive() {
                more if more.is_empty() => return replies,
                more => replies.extend(more),
            }
        }
    }
}
