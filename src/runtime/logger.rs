//! The log: one line for each record, on standard error.

use std::io::{self, Write};

use log::{LevelFilter, Log, Metadata, Record};

/// Filters by `log::max_level` alone, which the `verbosity` command changes.
struct Logger;

pub fn install(verbosity: u32) {
    // A program that embeds the runtime may have a logger of its own.
    let _ = log::set_logger(&Logger);
    log::set_max_level(match verbosity {
        0 => LevelFilter::Info,
        1 => LevelFilter::Debug,
        _ => LevelFilter::Trace,
    });
}

impl Log for Logger {
    fn enabled(&self, _: &Metadata) -> bool {
        true
    }

    fn log(&self, record: &Record) {
        let line = format!("{:.3} {} {}\n", jiff::Timestamp::now(), record.level(), record.args());
        // One write keeps the line whole. A log that nobody reads must not stop the cache.
        let _ = io::stderr().write_all(line.as_bytes());
    }

    fn flush(&self) {}
}
