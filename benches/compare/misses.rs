//! Miss ratios at equal `-m`. These count requests, and time nothing.

use anyhow::Result;

use crate::Bench;
use crate::connection::Tally;
use crate::data::Data;
use crate::load::Load;
use crate::report::{Heading, Row, Target, both};
use crate::server::{Program, Server};
use crate::traffic::{Keys, Then, Traffic};
use crate::transport::Transport;
use crate::workloads::{CLUSTERS, Cluster};

const LOOK_ASIDE: Heading = Heading {
    title: "Misses at equal `-m`",
    caption: "A client stores what it misses. Popularity is Zipf, over ten times the keys that \
              `-m` could hold with no overhead. A scan asks once for half of `-m` in new keys, \
              whose own misses are not counted. The ratio is of misses.",
    figure: "ratio",
    details: &["misses %", "`-m`"],
};

const SESSIONS: Heading = Heading {
    title: "Sessions that are read late",
    caption: "Sessions of 20 + 273 bytes stream into a full `-m 32` whose popular items stay in \
              use. Each is first read once a third of `-m`, in keys and values, has been written \
              since. The figure is lapsed's misses less memcached's.",
    figure: "points",
    details: &["misses %"],
};

/// Where keys that are used once begin, far above the popular ones.
const FIRST_FRESH: u32 = 1 << 30;

pub fn run(bench: &mut Bench) -> Result<()> {
    for cluster in &CLUSTERS {
        // Enough for many thousands of items, and few enough to turn over in seconds.
        let megabytes = (cluster.data.item_bytes() / 16).next_power_of_two().clamp(16, 256);
        let small = cluster.data.value_bytes < 100;
        let target = if small { Target::AtMost(0.9) } else { Target::Under(1.0) };
        for (label, scans) in [("plain", false), ("with scans", true)] {
            let name = format!("misses/cluster {} {label}", cluster.number);
            bench.row(&LOOK_ASIDE, &name, |bench| {
                let [ours, theirs] = bench.on_both(|program| {
                    look_aside(program, cluster, megabytes, scans, bench.seed)
                })?;
                let details = vec![both([ours, theirs], 2), megabytes.to_string()];
                Ok(Row::new(&name, ours / theirs, target, details))
            })?;
        }
    }

    // A policy that adapts does worst before it has, so the two are judged apart.
    for (label, skipped) in [("at first", 0), ("later", 2)] {
        let name = format!("misses/sessions {label}");
        bench.row(&SESSIONS, &name, |bench| {
            let [ours, theirs] = bench.on_both(|program| sessions(program, skipped, bench.seed))?;
            Ok(Row::new(&name, ours - theirs, Target::AtMost(0.0), vec![both([ours, theirs], 2)]))
        })?;
    }
    Ok(())
}

fn miss_percent(tally: &Tally) -> f64 {
    100.0 * tally.misses as f64 / (tally.hits + tally.misses) as f64
}

fn storing_misses(keys: Keys) -> Traffic {
    Traffic { then: Then::SetIfMissing, ..Traffic::ordered_reads(keys) }
}

/// A server that look-aside traffic has filled and turned over, and that traffic.
fn warmed(
    program: &Program,
    data: Data,
    megabytes: usize,
    write_percent: u32,
    seed: u64,
) -> Result<(Server, Load)> {
    let capacity = data.items_in(megabytes);
    let server = program.start(megabytes, Transport::Tcp, &[])?;
    let traffic = Traffic { write_percent, ..storing_misses(Keys::Zipf(10 * capacity)) };
    let mut popular = Load::connect(&server.endpoint, data, traffic, seed)?;
    popular.run(8 * capacity)?;
    Ok((server, popular))
}

fn look_aside(
    program: &Program,
    cluster: &Cluster,
    megabytes: usize,
    scans: bool,
    seed: u64,
) -> Result<f64> {
    let Cluster { data, write_percent, .. } = *cluster;
    let capacity = data.items_in(megabytes);
    let (server, mut popular) = warmed(program, data, megabytes, write_percent, seed)?;
    let scan = storing_misses(Keys::From(FIRST_FRESH));
    let mut scanner = Load::connect(&server.endpoint, data, scan, seed)?;
    let mut total = Tally::default();
    for _ in 0..3 {
        if scans {
            scanner.run(capacity / 2)?;
        }
        total.add(popular.run(2 * capacity)?);
    }
    Ok(miss_percent(&total))
}

/// The misses in one cache's worth of sessions, after `skipped` caches' worth.
fn sessions(program: &Program, skipped: u32, seed: u64) -> Result<f64> {
    const MEGABYTES: usize = 32;
    const STEPS_A_CACHE: u32 = 300;
    let data = Data::sized(20, 273);
    let capacity = data.items_in(MEGABYTES);
    let step = capacity / STEPS_A_CACHE;

    let (server, _) = warmed(program, data, MEGABYTES, 0, seed)?;
    let connect = |traffic| Load::connect(&server.endpoint, data, traffic, !seed);
    // These store nothing, so that both servers are written the same amount.
    let mut popular = connect(Traffic::ordered_reads(Keys::Zipf(10 * capacity)))?;
    let mut reader = connect(Traffic::ordered_reads(Keys::From(FIRST_FRESH)))?;
    let mut writer = connect(Traffic { connections: 1, ..Traffic::sets(Keys::From(FIRST_FRESH)) })?;

    let delay = STEPS_A_CACHE / 3;
    let mut total = Tally::default();
    for written in 0..delay + (skipped + 1) * STEPS_A_CACHE {
        writer.run(step)?;
        popular.run(4 * step)?;
        if let Some(read) = written.checked_sub(delay) {
            let tally = reader.run(step)?;
            if read >= skipped * STEPS_A_CACHE {
                total.add(tally);
            }
        }
    }
    Ok(miss_percent(&total))
}
