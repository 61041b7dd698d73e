//! Operations per second of server CPU time, in a closed loop.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::connection::Tally;
use crate::load::{Load, Sent, Until};
use crate::report::{Heading, Rounds, Row, Target, both, hit_ratios};
use crate::server::{Server, Setup};
use crate::workloads::{self, Workload};
use crate::{Bench, LAPSED, PEER};

const HEADLINE: Heading = Heading {
    title: "Speed",
    caption: "The ratio is of operations per second of server CPU time. Latency is of a whole \
              round trip, with the load at its limit.",
    figure: "ratio",
    details: &[
        "range",
        "k ops / CPU s",
        "k ops / wall s",
        "p50 µs",
        "p99 µs",
        "p99.9 µs",
        "hits %",
    ],
};

const SURFACE: Heading = Heading {
    title: "Speed across the surface",
    caption: "Each row is `speed/pipelined` but for what its name says.",
    ..HEADLINE
};

/// One server's part of a round.
struct Turn {
    operations: f64,
    cpu: Duration,
    wall: Duration,
    percentiles: [f64; 3],
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let mut running: Option<(Setup, [Server; 2])> = None;
    for workload in workloads::all(bench.seed) {
        let heading = if workload.name.starts_with("speed/") { &HEADLINE } else { &SURFACE };
        bench.row(heading, &workload.name, |bench| {
            running.take_if(|(setup, _)| *setup != workload.setup);
            let (_, servers) = match &mut running {
                Some(running) => running,
                none => none.insert((workload.setup, bench.start_both(&workload.setup)?)),
            };
            compare(bench, &workload, servers)
        })?;
    }
    Ok(())
}

fn compare(bench: &Bench, workload: &Workload, servers: &[Server; 2]) -> Result<Row> {
    let Workload { name, setup, traffic, target } = workload;
    // Each row has requests of its own, or it would find the last row's items in the processor's
    // cache.
    let seed = bench.seed ^ u64::from(crc32fast::hash(name.as_bytes()));
    let connect = |side: usize| Load::connect(&servers[side].endpoint, setup.data, *traffic, seed);
    let mut loads = [connect(LAPSED)?, connect(PEER)?];

    let mut round = || -> Result<([Turn; 2], [Tally; 2])> {
        // Each server is charged for the whole round, so work that it puts off still counts.
        let before = [servers[LAPSED].cpu_time()?, servers[PEER].cpu_time()?];
        let theirs = loads[PEER].closed_loop(Until::Elapsed(bench.round_length))?;
        let ours = loads[LAPSED].closed_loop(Until::Drawn(theirs.drawn))?;
        // The kernel adds a running thread's time to the count only at a tick, or when it sleeps.
        sleep(Duration::from_millis(1));
        let finish = |side: usize, Sent { mut tally, wall, .. }| -> Result<_> {
            let cpu = servers[side].cpu_time()? - before[side];
            let (operations, percentiles) = (tally.operations as f64, tally.percentiles());
            Ok((Turn { operations, cpu, wall, percentiles }, tally))
        };
        let ((ours, our_tally), (theirs, their_tally)) =
            (finish(LAPSED, ours)?, finish(PEER, theirs)?);
        Ok(([ours, theirs], [our_tally, their_tally]))
    };
    // Where items expire during the run, the warm-up lasts until they do.
    let expiring = setup.data.exptimes[0] == 1;
    let warm = Instant::now() + if expiring { Duration::from_secs(2) } else { Duration::ZERO };
    round()?;
    while Instant::now() < warm {
        round()?;
    }

    let mut rounds = Rounds(Vec::new());
    let mut totals = [Tally::default(), Tally::default()];
    for _ in 0..bench.rounds {
        let (turns, tallies) = round()?;
        rounds.0.push(turns);
        totals.iter_mut().zip(tallies).for_each(|(total, tally)| total.add(tally));
    }

    let per_cpu_second = |turn: &Turn| turn.operations / turn.cpu.as_secs_f64() / 1e3;
    let (ratio, range) = rounds.ratio(per_cpu_second);
    let per_wall_second = |turn: &Turn| turn.operations / turn.wall.as_secs_f64() / 1e3;
    let rates = |rates: [f64; 2]| both(rates, usize::from(rates[PEER] < 100.0));
    let mut details =
        vec![range, rates(rounds.medians(per_cpu_second)), rates(rounds.medians(per_wall_second))];
    details.extend((0..3).map(|which| both(rounds.medians(|turn| turn.percentiles[which]), 0)));
    details.push(hit_ratios(totals.each_ref().map(Tally::hit_ratio)));
    let void = totals[LAPSED].hits < totals[PEER].hits;
    Ok(Row { void, ..Row::new(name, ratio, Target::AtLeast(*target), details) })
}
