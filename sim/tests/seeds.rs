//! The simulator's part of `cargo test`.

use std::process::Command;

use sim::{Coverage, Run};

fn passing(seed: u64) -> Run {
    let run = Run::of(seed);
    if run.failure().is_some() {
        let summary = run.to_string();
        panic!("\n{summary}\n{}", run.diagnose().expect("it failed"));
    }
    run
}

/// What the `sim` binary prints.
fn sim(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_sim")).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_fixed_batch_passes_and_reaches_every_rare_situation() {
    let mut coverage = Coverage::default();
    (0..400).for_each(|seed| coverage.count(&passing(seed)));
    assert_eq!(coverage.never_reached(), [""; 0], "\n{coverage}");
}

#[test]
fn seeds_that_once_failed_pass() {
    for line in include_str!("regressions.txt").lines().filter(|line| !line.starts_with('#')) {
        let (seed, _bug) = line.split_once(' ').expect("a seed, then what it found");
        passing(seed.parse().unwrap());
    }
}

#[test]
fn a_seed_gives_the_same_run_every_time() {
    for seed in 0..20 {
        assert_eq!(Run::of(seed).hash(), Run::of(seed).hash(), "seed {seed}");
        assert_ne!(Run::of(seed).hash(), Run::of(seed + 1).hash(), "seed {seed}");
    }
}

#[test]
fn two_processes_print_the_same_trace() {
    assert_eq!(sim(&["--seed", "1", "--trace"]), sim(&["--seed", "1", "--trace"]));
}

#[test]
fn only_the_steps_asked_for_are_taken() {
    let trace = sim(&["--seed", "1", "--steps=3,7", "--trace"]);
    let steps = trace.lines().filter_map(|line| line.strip_prefix("step ")?.split(':').next());
    assert_eq!(steps.collect::<Vec<_>>(), ["3", "7"]);
}
