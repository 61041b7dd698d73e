//! One run of the simulator, from its seed to its summary.

use std::cell::Cell;
use std::fmt;
use std::num::ParseIntError;
use std::panic::{self, AssertUnwindSafe};
use std::str::FromStr;

use crate::dice::Dice;
use crate::failure::{Failure, Rule};
use crate::journal::Journal;
use crate::model::YEAR;
use crate::scenario::Scenario;
use crate::world::World;

/// The steps of a seed that a run takes, written as `3,17,18`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Steps(pub(crate) Vec<usize>);

impl FromStr for Steps {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.split_terminator(',').map(str::parse).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Steps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(ToString::to_string).collect::<Vec<_>>().join(","))
    }
}

/// A finished run. It displays as its seed, its configuration, any trace, and a summary.
#[derive(Debug)]
pub struct Run {
    pub(crate) seed: u64,
    /// Those that it began.
    pub(crate) steps: Steps,
    pub(crate) journal: Journal,
    scenario: Scenario,
    failure: Option<Failure>,
}

thread_local! {
    /// The seed of the run under way.
    static SEED: Cell<Option<u64>> = const { Cell::new(None) };
    static PANIC: Cell<Option<String>> = const { Cell::new(None) };
}

impl Run {
    /// Runs a whole seed.
    pub fn of(seed: u64) -> Self {
        Self::with(seed, None, false)
    }

    /// Runs a seed, or only some of its steps, and keeps a trace if asked to.
    pub fn with(seed: u64, steps: Option<Steps>, trace: bool) -> Self {
        let scenario = Scenario::new(seed);
        let Steps(planned) = steps.unwrap_or_else(|| Steps((1..=scenario.steps).collect()));
        let mut journal = Journal { trace: trace.then(String::new), ..Journal::default() };
        let mut begun = Vec::new();
        SEED.set(Some(seed));
        let result = panic::catch_unwind(AssertUnwindSafe(|| {
            let mut world = World::new(&scenario, &mut journal);
            for step in planned {
                begun.push(step);
                world.step(step, Dice::for_step(seed, step))?;
            }
            world.finish(Dice::for_step(seed, 0))
        }));
        SEED.set(None);
        let panicked = |_| Err(Rule::Panic.broken(PANIC.take().unwrap_or_default()));
        let failure = result.unwrap_or_else(panicked).err();
        Self { seed, steps: Steps(begun), journal, scenario, failure }
    }

    /// The rule that it broke, if any.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }

    /// A hash of every byte that the server wrote, and of when it did.
    pub fn hash(&self) -> u64 {
        self.journal.hash
    }

    /// How many requests were answered and checked.
    pub fn requests(&self) -> u64 {
        self.journal.requests
    }

    /// How much time passed.
    pub fn simulated_years(&self) -> f64 {
        self.journal.simulated_millis as f64 / YEAR as f64
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Journal { hash, requests, connections, turns, trace, .. } = &self.journal;
        write!(f, "seed:    {}\n{}{}", self.seed, self.scenario, trace.as_deref().unwrap_or(""))?;
        write!(f, "ran:     {} steps, {requests} requests,", self.steps.0.len())?;
        writeln!(
            f,
            " {connections} connections, {turns} turns, {:.3} years",
            self.simulated_years()
        )?;
        writeln!(f, "hash:    {hash:016x}")
    }
}

/// Makes a panic in a run part of its failure, in place of a message for every attempt to shrink
/// it. Where panics abort, as in a release build, the message names the seed instead.
pub fn report_panics_quietly() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| match SEED.get() {
        Some(_) if cfg!(panic = "unwind") => PANIC.set(Some(info.to_string())),
        Some(seed) => eprintln!("{info}\nreplay: cargo run -p sim -- --seed {seed}"),
        None => usual(info),
    }));
}
