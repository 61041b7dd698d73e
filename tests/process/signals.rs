//! Stopping, and not stopping.

use std::io::{self, Write};
use std::net::TcpStream;
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::tempdir;

use crate::client::Client;
use crate::server::{Server, command, eventually};

#[test]
fn three_signals_stop_it_cleanly_and_remove_the_pid_file() {
    let directory = tempdir().unwrap();
    let pid_file = directory.path().join("pid");
    for signal in [Signal::INT, Signal::TERM, Signal::USR1] {
        let mut server = Server::start(&directory, "-P pid");
        assert_eq!(std::fs::read_to_string(&pid_file).unwrap(), format!("{}\n", server.child.id()));
        server.signal(signal);
        assert!(server.wait().success() && !pid_file.exists(), "{signal:?}");
    }
}

#[test]
fn a_signal_is_seen_by_a_server_that_never_sleeps() {
    let mut server = Server::start(".", "");
    let mut flood = TcpStream::connect(server.addresses[0]).unwrap();
    let requests = "set busy 0 0 1 noreply\r\nx\r\n".repeat(10_000);
    let flooding = thread::spawn(move || while flood.write_all(requests.as_bytes()).is_ok() {});
    let mut client = server.connect();
    eventually("the flood", || client.get("busy").is_some());
    server.stop();
    flooding.join().unwrap();
}

#[test]
fn a_hang_up_with_nothing_to_reload_changes_nothing() {
    let mut server = Server::start(".", "");
    server.signal(Signal::HUP);
    server.connect().assert_served();
    server.stop();
}

#[test]
fn a_log_that_nobody_reads_does_not_stop_it() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("socket");
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let mut child = command(&directory, "-s socket -vv").stderr(writer).spawn().unwrap();
    eventually("the socket", || std::os::unix::net::UnixStream::connect(&path).is_ok());
    Client::unix(&path).assert_served();
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn turn_times_are_logged_at_exit() {
    let mut server = Server::start(".", "--time-turns");
    server.connect().assert_served();
    server.signal(Signal::TERM);
    let line = server.await_log("turns: count=");
    let figures = line.split(' ').filter_map(|word| word.split_once('=')?.1.parse().ok());
    let figures: Vec<u64> = figures.collect();
    assert!(figures.len() == 5 && figures[0] >= 3 && figures[1..].is_sorted(), "{line}");
}
