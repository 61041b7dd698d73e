//! The `lapsed` binary.

use std::io::{self, Write};
use std::process::ExitCode;

use lapsed::{cli, runtime};

fn main() -> ExitCode {
    let (message, status) = match cli::parse(std::env::args_os()).map(runtime::run) {
        Ok(Ok(status)) => return status,
        Ok(Err(failure)) => (format!("{failure:#}"), ExitCode::FAILURE),
        Err(answer) if !answer.use_stderr() => answer.exit(),
        Err(misuse) => (cli::one_line(&misuse), ExitCode::from(2)),
    };
    // `eprintln!` would panic if nobody is listening.
    let _ = writeln!(io::stderr(), "lapsed: {message}");
    status
}
