//! A memcached replacement with exact expiry.

mod config;
mod decimal;
mod pages;
mod restart;
mod server;
mod store;
mod time;

pub use config::{Config, Limits, LimitsError, Listener, MIB, Process, Protocols, Service};
pub use restart::LoadError;
pub use server::{Accepted, Event, Interest, ListenerId, Net, Signal, SocketId};
pub use time::{Boot, Clock, CpuTime, Exptime, Instant, LongTtl, Now, UnixTime};
