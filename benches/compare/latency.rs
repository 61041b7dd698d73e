//! Tail latency at a fixed offered load while the server has other work, and lapsed's turn times.

use std::thread::sleep;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};

use crate::connection::{Tally, unless_blocked};
use crate::load::{Load, Until};
use crate::report::{Heading, Rounds, Row, Target, both, hit_ratios};
use crate::server::{Program, Server, Setup};
use crate::traffic::{Keys, Traffic};
use crate::transport::{PATIENCE, Stream};
use crate::{Bench, LAPSED, PEER, workloads};

const LATENCY: Heading = Heading {
    title: "Latency at the same offered load",
    caption: "The ratio is of p99.9. The load is 25,000 single requests a second, a tenth of them \
              sets, on 64 connections and a cache of a million items. For index growth it is \
              200,000 new keys a second, 16 at a time, which more than double the cache.",
    figure: "ratio",
    details: &["range", "p50 µs", "p99 µs", "p99.9 µs", "server CPU ms", "hits %"],
};

const TURNS: Heading = Heading {
    title: "Turns of lapsed's loop",
    caption: "CPU time of one turn, over a server's whole life, its fill included. These are runs \
              of their own, with `--time-turns`.",
    figure: "p99.9 µs",
    details: &["p50 µs", "p99 µs", "longest µs", "turns"],
};

/// The speed rows whose turns are timed too.
const SATURATED: [&str; 4] = [
    "speed/pipelined",
    "connections/5000 pipelined",
    "size/20+1000000 bytes, 1 deep, sets",
    "evicting/text sets",
];

const SECOND: Duration = Duration::from_secs(1);
const REQUESTS_A_SECOND: u32 = 25_000;

#[derive(Clone, Copy, PartialEq)]
enum Scenario {
    Steady,
    Growth,
    Expiry,
    Flush,
    Dump,
}

const SCENARIOS: [(&str, Scenario); 5] = [
    ("steady", Scenario::Steady),
    ("index growth", Scenario::Growth),
    ("mass expiry", Scenario::Expiry),
    ("flush", Scenario::Flush),
    ("dump", Scenario::Dump),
];

struct Window {
    percentiles: [f64; 3],
    cpu: Duration,
    tally: Tally,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    for (label, scenario) in SCENARIOS {
        let name = format!("latency/{label}");
        bench.row(&LATENCY, &name, |bench| compare(bench, &name, scenario))?;
    }
    Ok(())
}

fn compare(bench: &Bench, name: &str, scenario: Scenario) -> Result<Row> {
    let round = |_| bench.on_both(|program| Ok(scenario.play(program, &[], bench.seed)?.1));
    let rounds = Rounds((0..bench.rounds).map(round).collect::<Result<_>>()?);
    let (ratio, range) = rounds.ratio(|window| window.percentiles[2]);
    let mut details = vec![range];
    details.extend((0..3).map(|which| both(rounds.medians(|window| window.percentiles[which]), 0)));
    details.push(both(rounds.medians(|window| window.cpu.as_secs_f64() * 1e3), 0));

    let mut totals = [Tally::default(), Tally::default()];
    for round in rounds.0 {
        totals.iter_mut().zip(round).for_each(|(total, window)| total.add(window.tally));
    }
    details.push(hit_ratios(totals.each_ref().map(Tally::hit_ratio)));
    // Which requests a flush overtakes is chance.
    let void = scenario != Scenario::Flush && totals[LAPSED].hits < totals[PEER].hits;
    Ok(Row { void, ..Row::new(name, ratio, Target::AtMost(1.0), details) })
}

pub fn run_turns(bench: &mut Bench) -> Result<()> {
    const FLAGS: &[&str] = &["--time-turns"];
    for (label, scenario) in SCENARIOS {
        let name = format!("turns/{label}");
        bench.row(&TURNS, &name, |bench| {
            turns(&name, scenario.play(&bench.programs[LAPSED], FLAGS, bench.seed)?.0)
        })?;
    }
    let workloads = workloads::all(bench.seed);
    for label in SATURATED {
        let workload = workloads.iter().find(|workload| workload.name == label).context(label)?;
        let name = format!("turns/{}", label.replace('/', " "));
        bench.row(&TURNS, &name, |bench| {
            let server = bench.programs[LAPSED].start_filled(&workload.setup, FLAGS)?;
            Load::connect(&server.endpoint, workload.setup.data, workload.traffic, bench.seed)?
                .closed_loop(Until::Elapsed(3 * SECOND))?;
            turns(&name, server)
        })?;
    }
    Ok(())
}

/// Stops `server` and reads the times that it logs.
fn turns(name: &str, mut server: Server) -> Result<Row> {
    let log = server.stop()?;
    let (_, times) = log.rsplit_once("turns: ").context("the log has no turn times")?;
    let field = |name: &str| {
        let mut words = times.split_whitespace();
        let value = words.find_map(|word| word.strip_prefix(name)?.strip_prefix('='));
        value.map(str::to_owned).with_context(|| format!("no {name} among {times}"))
    };
    let details = ["p50_us", "p99_us", "max_us", "count"].into_iter().map(field);
    let details = details.collect::<Result<_>>()?;
    Ok(Row::new(name, field("p999_us")?.parse()?, Target::Under(2000.0), details))
}

impl Scenario {
    /// Plays the scenario on a fresh server, which has the servers' core to itself.
    fn play(self, program: &Program, flags: &[&str], seed: u64) -> Result<(Server, Window)> {
        let usual = Setup::USUAL;
        let single = |items| Traffic::single(Keys::Uniform(items));
        let (server, traffic, per_second, length) = match self {
            Self::Steady | Self::Flush | Self::Dump => {
                let server = program.start_filled(&usual, flags)?;
                (server, single(usual.items), REQUESTS_A_SECOND, SECOND)
            }
            Self::Growth => {
                let items = 350_000;
                let server = program.start_filled(&Setup { items, ..usual }, flags)?;
                (
                    server,
                    Traffic { depth: 16, ..Traffic::sets(Keys::From(items)) },
                    12_500,
                    2 * SECOND,
                )
            }
            Self::Expiry => {
                let survivors = usual.items / 10;
                let server = expiring(program, flags, survivors)?;
                (server, single(survivors), REQUESTS_A_SECOND, 3 * SECOND)
            }
        };
        let mut errand = match self {
            Self::Flush => Some(Errand::new(&server, "flush_all\r\n", "OK\r\n", 1)?),
            // memcached leaves out the items that move between its lists meanwhile.
            Self::Dump => {
                let lines = usual.items as usize * 9 / 10;
                Some(Errand::new(&server, "lru_crawler metadump all\r\n", "END\r\n", lines)?)
            }
            _ => None,
        };

        let mut load = Load::connect(&server.endpoint, usual.data, traffic, seed)?;
        load.run((traffic.connections * traffic.depth) as u32)?;
        let cpu_before = server.cpu_time()?;
        let mut tally = load.open_loop(per_second, length, |elapsed| match &mut errand {
            Some(errand) if elapsed > length / 10 => errand.advance(),
            _ => Ok(()),
        })?;
        let cpu = server.cpu_time()? - cpu_before;
        errand.map_or(Ok(()), Errand::finish)?;
        Ok((server, Window { percentiles: tally.percentiles(), cpu, tally }))
    }
}

/// A usual server in which all but the first `survivors` items expire one second from now.
/// memcached's clock can be a second off either way.
fn expiring(program: &Program, flags: &[&str], survivors: u32) -> Result<Server> {
    let Setup { data, items, .. } = Setup::USUAL;
    let server = program.start_filled(&Setup::USUAL, flags)?;
    // Storing the survivors again shows how long the rest will take.
    let start = Instant::now();
    server.fill(&data, 0..survivors)?;
    let allowance = start.elapsed() * (2 * items / survivors);
    let date = (SystemTime::now() + allowance).duration_since(UNIX_EPOCH)?.as_secs() + 2;
    server.fill(&data.lasting(date.try_into()?), survivors..items)?;
    let wait = (UNIX_EPOCH + Duration::from_secs(date - 1)).duration_since(SystemTime::now());
    sleep(wait.context("the fill ran into its own expiry: is the machine busy?")?);
    Ok(server)
}

/// A command on a connection of its own, whose reply is read without blocking the load.
struct Errand {
    stream: Box<dyn Stream>,
    command: &'static str,
    last_line: &'static str,
    least_lines: usize,
    sent: bool,
    lines: usize,
    /// The end of what has been read, then room for the next read.
    input: Vec<u8>,
}

impl Errand {
    const KEPT: usize = 8;

    fn new(
        server: &Server,
        command: &'static str,
        last_line: &'static str,
        least_lines: usize,
    ) -> Result<Self> {
        let stream = server.endpoint.connect()?;
        stream.socket().set_nonblocking(true)?;
        let input = vec![0; 32 << 10];
        Ok(Self { stream, command, last_line, least_lines, sent: false, lines: 0, input })
    }

    fn is_done(&self) -> bool {
        self.input[..Self::KEPT].ends_with(self.last_line.as_bytes())
    }

    fn advance(&mut self) -> Result<()> {
        if !self.sent {
            self.sent = true;
            self.stream.write_all(self.command.as_bytes())?;
        }
        if self.is_done() {
            return Ok(());
        }
        let Some(read) = unless_blocked(self.stream.read(&mut self.input[Self::KEPT..]))? else {
            return Ok(());
        };
        let fresh = &self.input[Self::KEPT..][..read];
        if fresh.is_empty() {
            bail!("the server closed a connection");
        } else if self.lines == 0 && fresh.starts_with(b"BUSY") {
            // memcached's crawler is on one of its own rounds.
            self.sent = false;
        } else {
            self.lines += memchr::memchr_iter(b'\n', fresh).count();
            self.input.copy_within(read..read + Self::KEPT, 0);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<()> {
        let (start, command) = (Instant::now(), self.command.trim());
        ensure!(self.lines > 0, "`{command}` did not begin while the load ran");
        while !self.is_done() {
            ensure!(start.elapsed() < PATIENCE, "`{command}` did not end");
            self.advance()?;
        }
        ensure!(self.lines >= self.least_lines, "`{command}` gave only {} lines", self.lines);
        Ok(())
    }
}
