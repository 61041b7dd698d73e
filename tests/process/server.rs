//! Starts the binary and follows its log.

use std::io::{BufRead, BufReader, Read};
use std::net::{SocketAddr, TcpStream};
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::client::Client;

pub const BINARY: &str = env!("CARGO_BIN_EXE_lapsed");
/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_secs(30);

/// The binary, run in `directory`, on a free port unless `flags` say otherwise.
pub fn command(directory: impl AsRef<Path>, flags: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.current_dir(directory).env_remove("LAPSED_LISTEN");
    command.args(["-p", "-1"]).args(flags.split_whitespace());
    command
}

/// Checks that a start fails with one line, which holds `expected`.
#[track_caller]
pub fn assert_refused(directory: impl AsRef<Path>, flags: &str, expected: &str) {
    let mut server = Server::spawn(&mut command(directory, flags));
    let status = server.wait();
    let log = &server.log;
    assert!(matches!(status.code(), Some(1 | 2)), "{flags}: {status}");
    assert!(log.len() == 1 && log[0].contains(expected), "{flags}: {log:?}");
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "never happened: {what}");
        thread::sleep(Duration::from_millis(5));
    }
}

/// Hands over lines as they come, so that waiting for one can time out.
fn follow(stream: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    let mut lines = BufReader::new(stream).lines();
    thread::spawn(move || lines.try_for_each(|line| sender.send(line.unwrap())));
    receiver
}

/// A process that is killed when dropped.
pub struct Server {
    pub child: Child,
    lines: Receiver<String>,
    /// As far as it has been read.
    pub log: Vec<String>,
    /// Its TCP listeners, in the order of its flags.
    pub addresses: Vec<SocketAddr>,
}

impl Server {
    #[track_caller]
    pub fn start(directory: impl AsRef<Path>, flags: &str) -> Self {
        Self::spawn(&mut command(directory, flags)).ready()
    }

    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = follow(child.stderr.take().unwrap());
        Self { child, lines, log: Vec::new(), addresses: Vec::new() }
    }

    #[track_caller]
    pub fn ready(mut self) -> Self {
        let greeting = self.await_log(" listening on ");
        let (_, listeners) = greeting.split_once(" listening on ").unwrap();
        let first_words = listeners.split(", ").filter_map(|listener| listener.split(' ').next());
        self.addresses = first_words.filter_map(|word| word.parse().ok()).collect();
        self
    }

    /// The next line that holds `text`.
    #[track_caller]
    pub fn await_log(&mut self, text: &str) -> String {
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            self.log.push(line.clone());
            if line.contains(text) {
                return line;
            }
        }
        panic!("no {text:?} in {:#?}", self.log);
    }

    pub fn times_logged(&self, text: &str) -> usize {
        self.log.iter().filter(|line| line.contains(text)).count()
    }

    pub fn connect(&self) -> Client<TcpStream> {
        Client::tcp(self.addresses[0])
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the process to end, and reads the rest of its log.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        eventually("the exit", || self.child.try_wait().unwrap().is_some());
        self.log.extend(std::iter::from_fn(|| self.lines.recv_timeout(PATIENCE).ok()));
        self.child.wait().unwrap()
    }

    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        assert!(self.wait().success(), "{:#?}", self.log);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
