//! The rows of the speed tables, and their targets.

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use crate::data::{Data, SHORTEST_KEY, Values};
use crate::server::Setup;
use crate::traffic::{Command, Keys, Then, Traffic};
use crate::transport::Transport;
use crate::wire::Protocol;

pub struct Workload {
    pub name: String,
    pub setup: Setup,
    pub traffic: Traffic,
    /// The least ratio of operations per CPU-second.
    pub target: f64,
}

/// One of Twitter's cache clusters (Yang, Yue and Rashmi, OSDI 2020).
pub struct Cluster {
    pub number: u32,
    pub data: Data,
    pub write_percent: u32,
}

const HOUR: u32 = 3600;
const DAY: u32 = 24 * HOUR;

pub const CLUSTERS: [Cluster; 5] = [
    Cluster { number: 18, data: Data::sized(18, 37).lasting(12 * HOUR), write_percent: 10 },
    Cluster { number: 31, data: Data::sized(41, 15).lasting(60), write_percent: 90 },
    Cluster {
        number: 52,
        data: Data { exptimes: [12 * HOUR, DAY, 14 * DAY], ..Data::sized(20, 273) },
        write_percent: 10,
    },
    Cluster { number: 29, data: Data::sized(36, 799).lasting(30 * DAY), write_percent: 10 },
    Cluster { number: 37, data: Data::sized(72, 20_134).lasting(20), write_percent: 10 },
];

const USUAL: Setup = Setup::USUAL;
const ANY: Keys = Keys::Uniform(USUAL.items);
const SINGLE: Traffic = Traffic::single(ANY);
const PIPELINED: Traffic = Traffic::pipelined(ANY);

const BATCHED_TARGET: f64 = 5.0;
const EVICTING_TARGET: f64 = 4.0;
const KERNEL_BOUND_TARGET: f64 = 1.1;
const NO_SLOWER: f64 = 1.0;

/// Every workload. Neighbours with the same setup share their servers.
pub fn all(seed: u64) -> Vec<Workload> {
    let mut list = List(Vec::new());
    list.headline();
    list.protocols();
    list.depths();
    list.connections();
    list.commands();
    list.sizes();
    list.evicting();
    list.scale();
    list.production();
    list.drawn(seed);
    list.0
}

/// As many items as the usual setup, or as make 400 MB, so that neither server evicts.
fn roomy(data: Data) -> Setup {
    Setup { data, items: data.items_in(400).min(USUAL.items), ..USUAL }
}

fn batched(keys: Keys) -> [(&'static str, Traffic); 3] {
    [
        ("pipelined", Traffic::pipelined(keys)),
        ("multiget", Traffic::multiget(keys)),
        ("sets", Traffic::sets(keys)),
    ]
}

struct List(Vec<Workload>);

impl List {
    fn add(&mut self, name: impl Into<String>, setup: Setup, traffic: Traffic, target: f64) {
        self.0.push(Workload { name: name.into(), setup, traffic, target });
    }

    fn headline(&mut self) {
        self.add("speed/single", USUAL, SINGLE, KERNEL_BOUND_TARGET);
        for (name, traffic) in batched(ANY) {
            self.add(format!("speed/{name}"), USUAL, traffic, BATCHED_TARGET);
        }
        let setup = Setup { data: Data::sized(20, 32 << 10), items: 10_000, ..USUAL };
        let traffic = Traffic { depth: 1, ..Traffic::pipelined(Keys::Uniform(setup.items)) };
        self.add("speed/large", setup, traffic, KERNEL_BOUND_TARGET);
    }

    fn protocols(&mut self) {
        for (dialect, protocol, read) in [
            ("gets", Protocol::Text, Command::Gets),
            ("meta", Protocol::Meta, Command::Get),
            ("binary", Protocol::Binary, Command::Get),
        ] {
            let single = Traffic { protocol, read, ..SINGLE };
            self.add(format!("protocol/{dialect} single"), USUAL, single, KERNEL_BOUND_TARGET);
            for (name, traffic) in batched(ANY) {
                // Text sets are among the headline rows.
                if protocol != Protocol::Text || traffic.write_percent < 100 {
                    let traffic = Traffic { protocol, read, ..traffic };
                    self.add(format!("protocol/{dialect} {name}"), USUAL, traffic, BATCHED_TARGET);
                }
            }
        }
    }

    fn depths(&mut self) {
        for depth in [1, 2, 4, 16, 64, 256] {
            self.add(
                format!("depth/{depth} deep"),
                USUAL,
                Traffic { depth, ..PIPELINED },
                NO_SLOWER,
            );
        }
    }

    fn connections(&mut self) {
        let shapes = [("single", SINGLE), ("pipelined", PIPELINED)];
        for connections in [1, 500, 5000] {
            for (name, traffic) in shapes {
                let traffic = Traffic { connections, ..traffic };
                self.add(format!("connections/{connections} {name}"), USUAL, traffic, NO_SLOWER);
            }
        }
        for (label, transport) in [("unix", Transport::Unix), ("tls", Transport::Tls)] {
            let setup = Setup { transport, ..USUAL };
            for (name, traffic) in shapes {
                self.add(format!("transport/{label} {name}"), setup, traffic, NO_SLOWER);
            }
            let setup = Setup { transport, ..roomy(Data::sized(20, 32 << 10)) };
            let traffic = Traffic { keys: Keys::Uniform(setup.items), depth: 1, ..PIPELINED };
            self.add(format!("transport/{label} large"), setup, traffic, NO_SLOWER);
        }
    }

    fn commands(&mut self) {
        let reads = Traffic { write_percent: 0, ..PIPELINED };
        let in_turn = Traffic { keys: Keys::Scattered(USUAL.items), ..reads };
        let updates = |write| Traffic { write, write_percent: 90, ..PIPELINED };
        let holding = |values| Setup { data: Data { values, ..USUAL.data }, ..USUAL };
        for (name, setup, traffic) in [
            ("misses", USUAL, Traffic { keys: Keys::Uniform(10 * USUAL.items), ..reads }),
            ("touch", USUAL, Traffic { read: Command::Touch, ..reads }),
            ("cas", USUAL, Traffic { read: Command::Gets, then: Then::Cas, ..in_turn }),
            ("delete", USUAL, Traffic { read: Command::Delete, then: Then::Set, ..in_turn }),
            ("incr", holding(Values::Counters), updates(Command::Incr)),
            ("append", holding(Values::Lists), updates(Command::Append)),
        ] {
            for protocol in Protocol::ALL {
                let traffic = Traffic { protocol, ..traffic };
                self.add(format!("command/{name} {protocol}"), setup, traffic, NO_SLOWER);
            }
        }
    }

    fn sizes(&mut self) {
        for (key_bytes, value_bytes, depth) in [
            (20, 10, 32),
            (250, 100, 32),
            (20, 1000, 32),
            (20, 4000, 8),
            (20, 100_000, 1),
            (20, 1_000_000, 1),
        ] {
            let setup = roomy(Data::sized(key_bytes, value_bytes));
            let name = format!("size/{key_bytes}+{value_bytes} bytes, {depth} deep");
            let traffic = Traffic { keys: Keys::Uniform(setup.items), depth, ..PIPELINED };
            self.add(&name, setup, traffic, NO_SLOWER);
            if value_bytes >= 100_000 {
                let sets = Traffic { write_percent: 100, ..traffic };
                self.add(name + ", sets", setup, sets, NO_SLOWER);
            }
        }
    }

    fn evicting(&mut self) {
        let setup = Setup { megabytes: 128, items: 2_000_000, ..USUAL };
        for protocol in Protocol::ALL {
            for (name, traffic) in batched(Keys::Uniform(setup.items)) {
                // Multi-gets alone would evict nothing.
                let write_percent = traffic.write_percent.max(10);
                let traffic = Traffic { protocol, write_percent, ..traffic };
                self.add(format!("evicting/{protocol} {name}"), setup, traffic, EVICTING_TARGET);
            }
        }
    }

    fn scale(&mut self) {
        let setup = Setup { items: 100_000, ..USUAL };
        self.add("scale/filling", setup, Traffic::sets(Keys::From(setup.items)), NO_SLOWER);
        let setup = Setup { data: USUAL.data.lasting(1), ..USUAL };
        self.add("scale/mass expiry", setup, Traffic::sets(Keys::From(setup.items)), NO_SLOWER);
        let setup = Setup { megabytes: 3072, items: 10_000_000, ..USUAL };
        for (name, traffic) in batched(Keys::Uniform(setup.items)) {
            self.add(format!("scale/10M keys {name}"), setup, traffic, NO_SLOWER);
        }
    }

    fn production(&mut self) {
        for Cluster { number, data, write_percent } in CLUSTERS {
            let setup = roomy(data);
            let traffic = Traffic { keys: Keys::Zipf(setup.items), write_percent, ..PIPELINED };
            self.add(format!("production/cluster {number}"), setup, traffic, NO_SLOWER);
        }
    }

    /// Shapes that nobody has tuned to.
    fn drawn(&mut self, seed: u64) {
        let random = &mut SmallRng::seed_from_u64(seed);
        for _ in 0..5 {
            let key_bytes = any_magnitude(random, SHORTEST_KEY, 250);
            let value_bytes = any_magnitude(random, 10, 100_000);
            let setup = roomy(Data::sized(key_bytes, value_bytes));
            // A round trip stays under about a megabyte, and all of them together under 16.
            let depth = any_magnitude(random, 1, ((1 << 20) / value_bytes).min(256));
            let connections =
                any_magnitude(random, 1, ((16 << 20) / value_bytes / depth).min(1000));
            let protocol = *Protocol::ALL.choose(random).expect("there are three");
            let write_percent = random.random_range(0..=100);
            let (popularity, keys) = match random.random() {
                true => ("Zipf", Keys::Zipf(setup.items)),
                false => ("uniform", Keys::Uniform(setup.items)),
            };
            let name = format!(
                "drawn/{protocol}, {key_bytes}+{value_bytes} bytes, {connections}×{depth} deep, \
                 {write_percent}% sets, {popularity}"
            );
            let traffic =
                Traffic { protocol, connections, depth, keys, write_percent, ..PIPELINED };
            self.add(name, setup, traffic, NO_SLOWER);
        }
    }
}

/// A number from `least` to `most`, with every order of magnitude as likely as any other.
fn any_magnitude(random: &mut SmallRng, least: usize, most: usize) -> usize {
    (least as f64 * (most as f64 / least as f64).powf(random.random())).round() as usize
}
