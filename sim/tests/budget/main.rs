//! The loop's promises, on virtual time. Fairness is counted in turns, never timed.

#[path = "../rig/mod.rs"]
mod rig;

mod buffers;
mod connections;
mod fairness;
mod timeouts;

use std::time::Duration;

use lapsed::Audit;
use rig::{CACHE, Rig};
use sim::Client;

/// The length of a large value.
const LARGE: usize = 1_000_000;
const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);
const STORED: &[u8] = b"STORED\r\n";

/// A value that starts and ends with its key, so that no other passes for it.
fn value(key: &str, len: usize) -> String {
    format!("{key}{}{key}", ".".repeat(len - 2 * key.len()))
}

fn set(key: &str, len: usize) -> Vec<u8> {
    format!("set {key} 0 0 {len}\r\n{}\r\n", value(key, len)).into()
}

fn get(key: &str) -> Vec<u8> {
    format!("get {key}\r\n").into()
}

/// The reply to [`get`] after [`set`].
fn hit(key: &str, len: usize) -> Vec<u8> {
    format!("VALUE {key} 0 {len}\r\n{}\r\nEND\r\n", value(key, len)).into()
}

fn figure(stats: &[u8], name: &str) -> usize {
    let (stats, prefix) = (str::from_utf8(stats).unwrap(), format!("STAT {name} "));
    stats.lines().find_map(|line| line.strip_prefix(&prefix)).unwrap().parse().unwrap()
}

fn is_open(client: &Client) -> bool {
    client.ending().is_none()
}

impl Rig {
    fn plain() -> Self {
        Self::new(|_| {})
    }

    /// A client that has sent these bytes, and reads nothing until it is told to.
    fn client(&mut self, bytes: &[u8]) -> Client {
        let client = self.net.connect(CACHE);
        client.send(bytes);
        self.settle();
        client
    }

    fn store(&mut self, key: &str, len: usize) {
        let client = self.net.connect(CACHE);
        assert_eq!(self.ask(&client, &set(key, len)), STORED);
    }

    fn stat(&mut self, name: &str) -> usize {
        let client = self.net.connect(CACHE);
        self.stat_through(&client, name)
    }

    fn stat_through(&mut self, client: &Client, name: &str) -> usize {
        figure(&self.ask(client, b"stats\r\n"), name)
    }

    /// What the connections hold, which must be within their bound.
    fn buffer_bytes(&self) -> usize {
        let Audit { buffer_bytes, buffer_ceiling, .. } = self.server.audit().unwrap();
        assert!(buffer_bytes <= buffer_ceiling, "{buffer_bytes} is over {buffer_ceiling}");
        buffer_bytes
    }

    /// A client that stops one byte short of a value of this length.
    fn stalled_upload(&mut self, len: usize) -> Client {
        self.client(set("stalled", len).strip_suffix(b"\n").unwrap())
    }

    /// Adds stalled uploads until one has to wait for the budget. Returns the others, and that one.
    fn use_up_budget(&mut self, len: usize) -> (Vec<Client>, Client) {
        let (waits, mut holders) = (self.stat("buffer_waits"), Vec::new());
        loop {
            let client = self.stalled_upload(len);
            if self.stat("buffer_waits") > waits {
                return (holders, client);
            }
            holders.push(client);
            self.buffer_bytes();
        }
    }
}
