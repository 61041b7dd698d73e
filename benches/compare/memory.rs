//! Resident memory: for each item held, and at rest.

use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::Bench;
use crate::data::Data;
use crate::load::Load;
use crate::report::{Heading, Row, Target, both};
use crate::server::{Program, Server};
use crate::traffic::{Command, Keys, Traffic};
use crate::transport::Transport;

const MEGABYTES: usize = 96;

/// Value bytes, the least ratio, and the ratio aimed for.
const SIZES: [(usize, f64, f64); 4] =
    [(12, 1.85, 2.0), (37, 1.55, 1.65), (100, 1.35, 1.4), (273, 1.2, 1.25)];

const HELD: Heading = Heading {
    title: "Memory",
    caption: "`-m 96` is overfilled with 20-byte keys, and the growth of resident memory is \
              divided by `curr_items`. The ratio is of items held in the same memory. *Turned \
              over* is after every item has been read with `gets` and the cache overfilled again.",
    figure: "ratio",
    details: &["aim", "bytes an item", "k items", "resident MiB"],
};

const IDLE: Heading = Heading {
    title: "At rest",
    caption: "An empty server with `-m 1024`, over one second.",
    figure: "resident MiB",
    details: &["resident MiB", "CPU µs"],
};

#[derive(Clone, Copy)]
struct Holding {
    items: f64,
    resident: f64,
    bytes_an_item: f64,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    for (value_bytes, least, aim) in SIZES {
        let data = Data::sized(20, value_bytes);
        let mut measured = None;
        for (stage, label) in ["filled", "turned over"].into_iter().enumerate() {
            let name = format!("memory/{value_bytes} bytes, {label}");
            bench.row(&HELD, &name, |bench| {
                let stages = match measured {
                    Some(stages) => stages,
                    None => *measured.insert(bench.on_both(|program| overfill(program, data))?),
                };
                let [ours, theirs] = stages.map(|holdings| holdings[stage]);
                let details = vec![
                    aim.to_string(),
                    both([ours.bytes_an_item, theirs.bytes_an_item], 1),
                    both([ours.items / 1e3, theirs.items / 1e3], 0),
                    both([mebibytes(ours.resident), mebibytes(theirs.resident)], 1),
                ];
                let ratio = theirs.bytes_an_item / ours.bytes_an_item;
                Ok(Row::new(&name, ratio, Target::AtLeast(least), details))
            })?;
        }
    }

    let name = "memory/idle";
    bench.row(&IDLE, name, |bench| {
        let [(ours, our_cpu), (theirs, their_cpu)] = bench.on_both(idle)?;
        let details = vec![both([ours, theirs], 1), both([our_cpu, their_cpu], 0)];
        Ok(Row::new(name, ours, Target::Under(8.0), details))
    })
}

/// What a server holds when first overfilled, and when turned over.
fn overfill(program: &Program, data: Data) -> Result<[Holding; 2]> {
    let server = program.start(MEGABYTES, Transport::Tcp, &[])?;
    server.settle()?;
    let empty = server.resident_bytes()?;
    let count = data.items_in(MEGABYTES * 5 / 4);

    server.fill(&data, 0..count)?;
    let filled = holding(&server, empty)?;
    let gets = Traffic { read: Command::Gets, ..Traffic::multiget(Keys::From(0)) };
    let hits = Load::connect(&server.endpoint, data, gets, 0)?.run(count)?.hits;
    ensure!(hits as f64 == filled.items, "curr_items is {}, but {hits} are there", filled.items);

    server.fill(&data, count..2 * count)?;
    Ok([filled, holding(&server, empty)?])
}

fn holding(server: &Server, empty: f64) -> Result<Holding> {
    server.settle()?;
    let items = *server.stats()?.get("curr_items").context("stats has no curr_items")?;
    let resident = server.resident_bytes()?;
    Ok(Holding { items, resident, bytes_an_item: (resident - empty) / items })
}

/// Resident mebibytes, and microseconds of CPU in a second.
fn idle(program: &Program) -> Result<(f64, f64)> {
    let server = program.start(1024, Transport::Tcp, &[])?;
    server.settle()?;
    let before = server.cpu_time()?;
    sleep(Duration::from_secs(1));
    let cpu = server.cpu_time()? - before;
    Ok((mebibytes(server.resident_bytes()?), cpu.as_secs_f64() * 1e6))
}

fn mebibytes(bytes: f64) -> f64 {
    bytes / f64::from(1 << 20)
}
