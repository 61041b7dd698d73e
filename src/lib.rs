//! A memcached replacement with exact expiry.

mod config;
mod decimal;
mod pages;
mod server;
mod store;
mod time;

pub use config::{Config, Limits, LimitsError, Listener, MIB, Process, Protocols, Service};
pub use server::{Accepted, Event, Interest, ListenerId, Net, Signal, SocketId};
pub use time::{Boot, Clock, CpuTime, Exptime, Instant, LongTtl, Now, UnixTime};
