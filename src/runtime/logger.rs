//! The log: one line for each record, on standard error.

use std::io::{self, Write};

use log::{LevelFilter, Log, Metadata, Record};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Filters by `log::max_level` alone, which the `verbosity` command changes.
struct Logger;

pub fn install(level: LevelFilter) {
    // A program that embeds the runtime may have a logger of its own.
    let _ = log::set_logger(&Logger);
    log::set_max_level(level);
}

impl Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let line = format!("{:.3} {} {}\n", jiff::Timestamp::now(), record.level(), record.args());
        // A log that nobody reads must not stop the cache, so a line that would wait is dropped.
        let mut stderr = io::stderr();
        if poll(&mut [PollFd::new(&stderr, PollFlags::OUT)], Some(&Timespec::default())) != Ok(0) {
            // One write keeps the line whole.
            let _ = stderr.write_all(line.as_bytes());
        }
    }

    fn flush(&self) {}
}
