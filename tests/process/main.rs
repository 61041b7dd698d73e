//! The `lapsed` binary, run for real: its sockets, signals, files and clock.
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "these tests are of the real clock and real sockets"
)]

mod client;
mod clock;
mod daemon;
#[cfg(target_os = "linux")]
mod limits;
mod listening;
mod login;
mod pki;
mod restart;
mod server;
mod signals;
mod tls;
