//! Signals, as a socket that becomes readable. So the loop sees them like any other event, however
//! busy it is, and pays nothing for them meanwhile.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use crate::Signal;

pub struct Signals(SignalDelivery<UnixStream, SignalOnly>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        let (read, write) = UnixStream::pair()?;
        let caught = [SIGINT, SIGTERM, SIGUSR1, SIGHUP];
        SignalDelivery::with_pipe(read, write, SignalOnly, caught).map(Self)
    }

    /// What the signals since the last call ask for. A stop makes a reload pointless.
    pub fn take(&mut self) -> Option<Signal> {
        self.0.pending().fold(None, |asked, number| match number {
            SIGHUP => asked.or(Some(Signal::Reload)),
            _ => Some(Signal::Stop),
        })
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.get_read().as_fd()
    }
}
