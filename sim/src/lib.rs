//! Runs the production server on a [`VirtualClock`] and a [`VirtualNet`].
//!
//! A [`Run`] follows from one seed. The `scenario` is what the seed decides at the start; the
//! `world` takes the steps, with requests from the `workload`; `wire` turns those into bytes and
//! bytes into replies; and the `oracle` holds each reply against the `model`.

mod clock;
mod dice;
mod failure;
mod journal;
mod model;
mod net;
mod oracle;
mod request;
mod run;
mod scenario;
mod shrink;
mod situation;
mod wire;
mod workload;
mod world;

pub use clock::VirtualClock;
pub use failure::{Failure, Rule};
pub use net::{Client, Ending, Faults, VirtualNet};
pub use run::{Run, Steps, report_panics_quietly};
pub use shrink::Diagnosis;
pub use situation::Coverage;
