//! Whatever clients send and do, the server stays consistent and bounded, and serves the next.
//!
//! The first byte of an input chooses the settings, and the second the network's faults. The rest
//! is sent, except that `{!`, a letter and a digit is a [step](Scene::step).
#![no_main]

use std::time::Duration;

use lapsed::{Config, Limits, Listener, ListenerId, Logins, LongTtl, MIB, Service, UnixTime};
use lapsed_fuzz::Host;
use memchr::memmem;
use sim::{Client, Faults, VirtualClock, VirtualNet};

const CLIENTS: usize = 4;
const MEMORY_BYTES: usize = 2 * MIB;
/// On the edges of the server's timers, then 30 days and a century.
const PAUSE_MILLIS: [u64; 8] =
    [1, 250, 999, 1000, 10_000, 60_000, 2_592_000_000, 3_155_760_000_000];
const LOGIN: &[u8] = b"set auth 0 0 10\r\nann secret\r\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [settings, faults, ref input @ ..] = *input else { return };
    let script = lapsed_fuzz::expand(input);
    let mut scene = Scene::new(settings, faults);
    let mut rest = &script[..];
    while let Some(at) = memmem::find(rest, b"{!")
        && let [letter, digit, ref after @ ..] = rest[at + 2..]
    {
        scene.send(&rest[..at]);
        scene.step(letter, digit.into());
        rest = after;
    }
    scene.send(rest);

    let store_bytes = scene.host.audit().store_bytes;
    if memmem::find(&script, b"cache_memlimit").is_none() {
        assert!(store_bytes <= MEMORY_BYTES, "the store has {store_bytes} bytes");
    }
    scene.check_recovery();
});

struct Scene {
    host: Host,
    clock: VirtualClock,
    needs_login: bool,
    /// The last is a scraper. Each connects when it first sends.
    clients: [Option<Client>; CLIENTS],
    speaker: usize,
    /// Those who have half-closed, and still may read.
    finished: Vec<Client>,
}

impl Scene {
    fn new(settings: u8, faults: u8) -> Self {
        let has = |bit: u8| settings >> bit & 1 != 0;
        let (value_bytes, sticky_bytes) = if has(1) { (MIB, 0) } else { (16 << 10, MIB) };
        let mut config = Config {
            limits: Limits { memory_bytes: MEMORY_BYTES, value_bytes, sticky_bytes },
            evict: !has(2),
            long_ttl: match (has(3), has(4)) {
                (false, _) => LongTtl::Date,
                (true, false) => LongTtl::Duration,
                (true, true) => LongTtl::Reject,
            },
            idle_timeout: has(7).then_some(Duration::from_secs(10)),
            max_connections: if has(7) { 2 } else { 100 },
            shutdown_enabled: true,
            ..Config::default()
        };
        config
            .listeners
            .push(Listener { address: "unix:metrics".into(), service: Service::Metrics });

        let percent = |bit: u8| (faults >> bit & 1) * 30;
        let odds = Faults {
            short_transfer: percent(0),
            would_block: percent(1),
            spurious_event: percent(2),
            late_event: percent(3),
            failed_accept: percent(7),
        };
        let clock = VirtualClock::new(UnixTime(1_800_000_000_000));
        let mut host =
            Host::new(config, clock.clone(), VirtualNet::with_faults(odds, faults.into()));
        if has(0) {
            host.server.set_logins(Logins::parse(b"ann:secret").unwrap());
        }
        let clients = Default::default();
        Self { host, clock, needs_login: has(0), clients, speaker: 0, finished: Vec::new() }
    }

    fn send(&mut self, bytes: &[u8]) {
        let listener = ListenerId(usize::from(self.speaker == CLIENTS - 1));
        let client = &mut self.clients[self.speaker];
        client.get_or_insert_with(|| self.host.net.connect(listener)).send(bytes);
        self.host.settle();
    }

    /// Clients read only when told to, so that replies back up.
    fn step(&mut self, letter: u8, number: usize) {
        let client = self.clients[self.speaker].take().expect("it has just sent");
        match letter {
            b'h' => {
                client.finish_writing();
                return self.finished.push(client);
            }
            b'x' => return client.reset(),
            b'r' => _ = client.receive(),
            b'w' => client.set_window(1 << (number % 8 * 3)),
            b't' => self.clock.advance(Duration::from_millis(PAUSE_MILLIS[number % 8])),
            _ => {}
        }
        self.clients[self.speaker] = Some(client);
        if letter == b'c' {
            self.speaker = number % CLIENTS;
        }
    }

    /// Once they have all gone, they have left nothing behind, and a newcomer is served.
    fn check_recovery(self) {
        let Self { mut host, clock, needs_login, clients, finished, .. } = self;
        drop((clients, finished));
        host.net.set_faults(Faults::default());
        clock.advance(Duration::from_secs(1));
        host.settle();

        let (login, welcome) = if needs_login { (LOGIN, "STORED\r\n") } else { (&b""[..], "") };
        let requests = [login, b"flush_all\r\nset k 0 0 1\r\nv\r\nget k\r\n"].concat();
        let expected = format!("{welcome}OK\r\nSTORED\r\nVALUE k 0 1\r\nv\r\nEND\r\n");
        assert_eq!(String::from_utf8_lossy(&host.ask(&requests)), expected);
        assert_eq!(host.audit().buffer_bytes, 0);
    }
}
