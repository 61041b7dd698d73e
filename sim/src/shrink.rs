//! Cuts a failing run down to the few steps that matter.

use std::fmt;

use crate::{Run, Steps};

/// A failure, shrunk. It displays as the broken rule, the evidence and the command to replay it.
#[derive(Debug)]
pub struct Diagnosis {
    shortest: Run,
    steps_at_first: usize,
}

impl Run {
    /// If the run failed, leaves out steps for as long as it still breaks the same rule.
    pub fn diagnose(self) -> Option<Diagnosis> {
        let rule = self.failure()?.rule;
        let (steps_at_first, mut shortest) = (self.steps.0.len(), self);
        let mut stride = steps_at_first.div_ceil(2);
        while stride > 0 {
            let (mut start, before) = (0, shortest.steps.0.len());
            while start < shortest.steps.0.len() {
                let mut fewer = shortest.steps.0.clone();
                fewer.drain(start..fewer.len().min(start + stride));
                let attempt = Self::with(shortest.seed, Some(Steps(fewer)), false);
                match attempt.failure() {
                    Some(failure) if failure.rule == rule => shortest = attempt,
                    _ => start += stride,
                }
            }
            // Leaving out one step can make another needless, so the last pass repeats.
            if stride > 1 || shortest.steps.0.len() == before {
                stride /= 2;
            }
        }
        Some(Diagnosis { shortest, steps_at_first })
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Run { seed, steps, .. } = &self.shortest;
        write!(f, "{}", self.shortest.failure().expect("only failing runs are kept"))?;
        writeln!(f, "shrunk from {} steps to {}; to replay:", self.steps_at_first, steps.0.len())?;
        writeln!(f, "  cargo run -p sim -- --seed {seed} --steps={steps} --trace")
    }
}
