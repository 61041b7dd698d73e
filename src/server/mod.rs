//! The loop.

mod net;

pub use net::{Accepted, Event, Interest, ListenerId, Net, Signal, SocketId};
