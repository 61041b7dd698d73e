//! The real world: the system's [`Clock`](crate::Clock) and [`Net`](crate::Net), and the life of
//! the process around a [`Server`](crate::Server).
#![allow(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "this is the one module that may read a clock, open a socket or draw entropy"
)]

mod announce;
mod cgroup;
mod clock;
mod daemon;
mod lifecycle;
mod listener;
mod logger;
mod net;
mod owned_file;
#[cfg_attr(target_os = "linux", path = "poller/epoll.rs")]
#[cfg_attr(not(target_os = "linux"), path = "poller/portable.rs")]
mod poller;
mod process;
mod restart_file;
mod settings;
mod signals;
mod socket;
mod tls;
mod turn_times;
mod waiter;

pub use clock::SystemClock;
pub use lifecycle::run;
pub use net::SystemNet;
pub use settings::{ClientCertificate, Endpoint, Listen, Settings, TcpSettings, TlsSettings};
