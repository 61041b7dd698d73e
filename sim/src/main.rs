//! Runs one seed, or sweeps over many.

#![allow(clippy::disallowed_methods, reason = "it picks the seeds and times the sweep")]

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use indicatif::{ProgressBar, ProgressStyle};
use sim::{Coverage, Run, Steps};

/// Runs lapsed on a virtual clock and network, and checks every reply against a model.
#[derive(Parser)]
struct Options {
    /// The seed to run, or the first of a sweep [default: any]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Take only these steps, as a failure's report lists them
    #[arg(long, value_name = "LIST", requires = "seed", conflicts_with = "sweep")]
    steps: Option<Steps>,
    /// Print every step, request and reply
    #[arg(long, conflicts_with = "sweep")]
    trace: bool,
    /// Sweep over this many seeds
    #[arg(long, value_name = "COUNT", group = "sweep")]
    seeds: Option<u64>,
    /// Sweep for this long
    #[arg(long, value_name = "SECONDS", group = "sweep")]
    seconds: Option<u64>,
}

fn main() -> io::Result<ExitCode> {
    let options = Options::parse();
    sim::report_panics_quietly();
    let seed = options.seed.unwrap_or_else(|| fastrand::u32(..).into());
    let out = &mut io::stdout().lock();
    match (options.seeds, options.seconds) {
        (None, None) => report(Run::with(seed, options.steps, options.trace), out),
        (seeds, seconds) => sweep(seed, seeds, seconds.map(Duration::from_secs), out),
    }
}

fn report(run: Run, out: &mut impl Write) -> io::Result<ExitCode> {
    write!(out, "{run}")?;
    match run.diagnose() {
        Some(diagnosis) => write!(out, "\n{diagnosis}").map(|()| ExitCode::FAILURE),
        None => writeln!(out, "passed").map(|()| ExitCode::SUCCESS),
    }
}

/// Runs seeds in order until one fails, or until there have been enough.
fn sweep(
    first: u64,
    seeds: Option<u64>,
    time: Option<Duration>,
    out: &mut impl Write,
) -> io::Result<ExitCode> {
    writeln!(out, "sweeping from seed {first}")?;
    let style = ProgressStyle::with_template("{wide_bar} {percent}%, {eta} left, seed {msg}");
    let bar = ProgressBar::new(seeds.or(time.map(|time| time.as_secs())).unwrap_or_default())
        .with_style(style.expect("the template is valid"));
    let (started, mut coverage) = (Instant::now(), Coverage::default());
    let (mut passed, mut requests, mut years) = (0, 0, 0.0);
    while seeds.is_none_or(|it| passed < it) && time.is_none_or(|it| started.elapsed() < it) {
        let seed = first.wrapping_add(passed);
        bar.set_message(seed.to_string());
        bar.set_position(if seeds.is_some() { passed } else { started.elapsed().as_secs() });
        let run = Run::of(seed);
        if run.failure().is_some() {
            bar.finish_and_clear();
            return report(run, out);
        }
        coverage.count(&run);
        (passed, requests, years) =
            (passed + 1, requests + run.requests(), years + run.simulated_years());
    }
    bar.finish_and_clear();
    writeln!(out, "{coverage}\n{passed} seeds passed: {requests} requests in {years:.0} years")?;
    // The speed differs from run to run, and standard output must not.
    let seconds = started.elapsed().as_secs_f64();
    eprintln!("{:.0} seeds and {:.0} years a second", passed as f64 / seconds, years / seconds);
    Ok(ExitCode::SUCCESS)
}
