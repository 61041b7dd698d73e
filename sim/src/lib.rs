//! Runs the production server on a [`VirtualClock`] and a [`VirtualNet`].

mod clock;
mod dice;
mod net;

pub use clock::VirtualClock;
pub use net::{Client, Ending, Faults, VirtualNet};
