//! Measures lapsed beside memcached, both as black boxes. docs/benchmarks.md has the method.
//!
//! [`speed`], [`memory`], [`latency`], [`misses`] and [`restart`] each make their tables. They
//! start a [`server`], and a [`load`] sends it [`traffic`] about [`data`] in a [`wire`] format.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "a benchmark needs the real clock and real sockets"
)]

mod chart;
mod connection;
mod data;
mod latency;
mod load;
mod machine;
mod memory;
mod misses;
mod report;
mod restart;
mod server;
mod speed;
mod traffic;
mod transport;
mod wire;
mod workloads;

use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::machine::Machine;
use crate::report::{Heading, Report, Row};
use crate::server::{Program, Server, Setup};

/// Places in every pair.
const LAPSED: usize = 0;
const PEER: usize = 1;

/// In docs/benchmarks.md, everything after this is replaced by `--write`.
const MARKER: &str = "<!-- Written by the benchmark from here on. -->\n";

/// Measures lapsed beside memcached, and prints Markdown tables.
#[derive(Parser)]
#[command(bin_name = "cargo bench --bench compare --")]
struct Options {
    /// Run only the rows whose names contain one of these, such as `speed/` or `speed/sets`
    filters: Vec<String>,
    /// The peer: a memcached binary, or a second lapsed for a before and after
    #[arg(long, alias = "peer", value_name = "PATH", required_unless_present = "list")]
    memcached: Option<PathBuf>,
    /// The lapsed binary
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_lapsed"))]
    lapsed: PathBuf,
    /// Rounds for each timed row
    #[arg(long, default_value = "5")]
    rounds: NonZeroU32,
    /// The peer's turn in a round of a speed row
    #[arg(long, value_name = "MS", default_value = "250")]
    round_length: NonZeroU32,
    /// Picks the requests and the `drawn/` shapes [default: a new one]
    #[arg(long)]
    seed: Option<u64>,
    /// Print the rows' names, and run nothing
    #[arg(long)]
    list: bool,
    /// Record a full run in docs/benchmarks.md and docs/benchmarks.svg
    #[arg(long, conflicts_with_all = ["filters", "list"])]
    write: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// What every table needs.
struct Bench {
    programs: [Program; 2],
    rounds: u32,
    round_length: Duration,
    seed: u64,
    filters: Vec<String>,
    list: bool,
    report: Report,
}

impl Bench {
    /// Measures and reports a row, if it was asked for.
    fn row(
        &mut self,
        heading: &Heading,
        name: &str,
        measure: impl FnOnce(&Self) -> Result<Row>,
    ) -> Result<()> {
        let wanted = self.filters.is_empty() || self.filters.iter().any(|part| name.contains(part));
        if wanted && self.list {
            println!("{name}");
        } else if wanted {
            let row = measure(self).with_context(|| format!("in {name}"))?;
            self.report.add(heading, row);
        }
        Ok(())
    }

    /// Does the same with the peer, then with lapsed.
    fn on_both<T>(&self, mut action: impl FnMut(&Program) -> Result<T>) -> Result<[T; 2]> {
        let mut on = |program: &Program| action(program).context(program.version.clone());
        let theirs = on(&self.programs[PEER])?;
        Ok([on(&self.programs[LAPSED])?, theirs])
    }

    fn start_both(&self, setup: &Setup) -> Result<[Server; 2]> {
        self.on_both(|program| {
            let server = program.start_filled(setup, &[])?;
            server.age(setup, self.seed)?;
            Ok(server)
        })
    }

    fn run(&mut self) -> Result<()> {
        let tables =
            [speed::run, memory::run, latency::run, latency::run_turns, misses::run, restart::run];
        tables.into_iter().try_for_each(|table| table(self))
    }
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, with no arguments.
    if std::env::args_os().len() == 1 {
        println!("This is a benchmark: cargo bench --bench compare -- --help");
        return Ok(());
    }
    let options = Options::parse();
    let rounds = options.rounds.get();
    ensure!(!options.write || rounds >= 5, "a recorded run needs at least five rounds");
    let machine = Machine::claim()?;
    let peer = options.memcached.as_ref().unwrap_or(&options.lapsed);
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
    let mut bench = Bench {
        programs: [Program::new(&options.lapsed, machine)?, Program::new(peer, machine)?],
        rounds,
        round_length: Duration::from_millis(options.round_length.get().into()),
        seed: options.seed.unwrap_or(now.subsec_micros().into()),
        filters: options.filters,
        list: options.list,
        report: Report::default(),
    };
    if bench.list {
        return bench.run();
    }

    let [ours, theirs] = bench.programs.each_ref().map(|program| program.version.clone());
    bench.report.line(format_args!(
        "{ours} against {theirs} with `-t 1`, on {}.\n\
         Run with `--seed {} --rounds {rounds} --round-length {}`. \
         A cell with two figures is {ours} / {theirs}.",
        machine.describe()?,
        bench.seed,
        options.round_length,
    ));
    let start = Instant::now();
    bench.run()?;
    ensure!(!bench.report.rows.is_empty(), "no row has such a name: see --list");
    bench.report.conclude();
    eprintln!("\nThat took {} s.", start.elapsed().as_secs());
    if options.write { record(&bench.report, &theirs) } else { Ok(()) }
}

fn record(report: &Report, peer: &str) -> Result<()> {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/benchmarks.md");
    let text = fs::read_to_string(&page)?;
    let (method, _) = text.split_once(MARKER).context("docs/benchmarks.md has lost its marker")?;
    fs::write(&page, format!("{method}{MARKER}\n{}", report.markdown))?;
    Ok(fs::write(page.with_extension("svg"), chart::draw(&report.rows, peer)?)?)
}
