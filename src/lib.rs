//! A memcached replacement with exact expiry.
//!
//! A [`Server`] is the whole cache, as synchronous code with no I/O of its own. It takes a
//! [`Config`], a [`Clock`] and a [`Net`], and each [`turn`](Server::turn) does a bounded amount of
//! work. [`runtime`] has the real clock and network. The simulator gives the same server virtual
//! ones, so that one seed replays a whole run.

pub mod cli;
mod command;
mod config;
mod decimal;
mod metrics;
mod pages;
pub mod protocol;
mod restart;
pub mod runtime;
mod server;
mod stats;
mod store;
mod time;

pub use command::{Logins, LoginsError};
pub use config::{Config, Limits, LimitsError, Listener, MIB, Process, Protocols, Service};
pub use restart::LoadError;
pub use server::{Accepted, Audit, Event, Interest, ListenerId, Net, Server, Signal, SocketId};
pub use time::{Boot, Clock, CpuTime, Exptime, Instant, LongTtl, Now, UnixTime};
