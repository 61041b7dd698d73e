//! What the targets share.

use lapsed::{Audit, Config, ListenerId, Server};
use sim::{Client, VirtualClock, VirtualNet};

/// The lengths of runs. Each is at or just short of a limit, which a few more bytes then cross.
const RUN_BYTES: [usize; 8] = [248, 1024, 2040, 4096, 16 << 10, 128 << 10, 1 << 20, (4 << 20) - 8];
/// Past this length, runs are left out, so that no input takes long.
const EXPANDED_BYTES: usize = 5 << 20;

/// Turns each `{*`, byte and digit into a run of that byte, so that a short input reaches limits.
pub fn expand(mut input: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some(at) = memchr::memmem::find(input, b"{*")
        && let [byte, digit, ref rest @ ..] = input[at + 2..]
    {
        bytes.extend_from_slice(&input[..at]);
        let run = RUN_BYTES.get(usize::from(digit.wrapping_sub(b'0'))).unwrap_or(&0);
        if bytes.len() + run <= EXPANDED_BYTES {
            bytes.resize(bytes.len() + run, byte);
        }
        input = rest;
    }
    bytes.extend_from_slice(input);
    bytes
}

/// A server on a virtual clock and network.
pub struct Host {
    pub server: Server<VirtualClock, VirtualNet>,
    pub net: VirtualNet,
}

impl Host {
    pub fn new(config: Config, clock: VirtualClock, net: VirtualNet) -> Self {
        Self { server: Server::new(config, clock, net.clone()), net }
    }

    /// Runs the server until it would sleep, which it must.
    pub fn settle(&mut self) {
        self.net.run_until_idle(|| _ = self.server.turn());
    }

    /// Takes replies until there are no more.
    pub fn drain(&mut self, client: &Client) -> Vec<u8> {
        let mut replies = Vec::new();
        loop {
            self.settle();
            match client.receive() {
                more if more.is_empty() => return replies,
                more => replies.extend_from_slice(&more),
            }
        }
    }

    /// All that the server says to a new client that sends `requests`.
    pub fn ask(&mut self, requests: &[u8]) -> Vec<u8> {
        let client = self.net.connect(ListenerId(0));
        client.send(requests);
        self.drain(&client)
    }

    /// Panics if the server contradicts itself, or its buffers are over their bound.
    pub fn audit(&self) -> Audit {
        let audit = self.server.audit().unwrap();
        assert!(audit.buffer_bytes <= audit.buffer_ceiling, "{audit:?}");
        audit
    }
}
