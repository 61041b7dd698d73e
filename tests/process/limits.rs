//! Descriptors, memory and sleep. These read `/proc`.

use std::fs;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::client::Client;
use crate::server::{BINARY, Server, eventually};

fn spawn_under(ulimit: &str, flags: &str) -> Server {
    let script = format!("ulimit {ulimit} && exec \"$0\" -l 127.0.0.1:0 {flags}");
    Server::spawn(Command::new("sh").args(["-c", &script, BINARY]))
}

/// The loop's time on a processor, and how many times it has been put on one.
fn schedule(server: &Server) -> (Duration, u64) {
    let figures = fs::read_to_string(format!("/proc/{}/schedstat", server.child.id())).unwrap();
    let figures: Vec<u64> = figures.split_whitespace().map(|word| word.parse().unwrap()).collect();
    (Duration::from_nanos(figures[0]), figures[2])
}

/// A figure of memory from the process's status.
fn kibibytes(server: &Server, name: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let figure = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    figure.trim_matches(|letter: char| !letter.is_ascii_digit()).parse().unwrap()
}

#[test]
fn an_idle_connection_costs_under_a_kibibyte() {
    let server = Server::start(".", "");
    server.connect().assert_served();
    let before = kibibytes(&server, "RssAnon");
    let mut clients: Vec<_> = (0..400).map(|_| server.connect()).collect();
    clients.iter_mut().for_each(|client| assert_eq!(client.get("absent"), None));
    let growth = kibibytes(&server, "RssAnon") - before;
    assert!(growth < clients.len(), "{growth} KiB");
}

/// Only a privileged process can lift the limit, and even root may not be one.
#[test]
fn memory_is_locked_or_the_start_fails() {
    let mut server = spawn_under("-l 64", "-k");
    let first_line = server.await_log("lapsed");
    if first_line.contains(" listening on ") {
        assert!(kibibytes(&server, "VmLck") > 64);
    } else {
        assert!(
            first_line.contains("-k needs a limit on locked memory of more than 226 MB"),
            "{first_line}"
        );
        assert_eq!(server.wait().code(), Some(1));
    }
}

#[test]
fn a_memory_limit_that_cannot_be_had_is_refused() {
    let server = spawn_under("-v 4000000", "").ready();
    let mut client = server.connect();
    assert!(client.ask("cache_memlimit 1000000").starts_with("MEMLIMIT_ADJUST_FAILED the process"));
    assert_eq!(client.stat("limit_maxbytes"), "67108864");
    assert_eq!(client.ask("cache_memlimit 128"), "OK");
}

#[test]
fn a_log_that_nobody_reads_stops_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let socket = directory.path().join("socket");
    // Opened both ways, the pipe has a reader that never reads.
    let script = "mkfifo log && exec \"$0\" -s socket 2<>log";
    let _server =
        Server::spawn(Command::new("sh").args(["-c", script, BINARY]).current_dir(&directory));
    eventually("it listens", || UnixStream::connect(&socket).is_ok());
    let mut client = Client::unix(&socket);
    client.send("cache_memlimit 8 noreply\r\ncache_memlimit 9 noreply\r\n".repeat(2000));
    client.assert_served();
}

#[test]
fn the_descriptor_limit_is_raised_to_fit() {
    let server = spawn_under("-S -n 32", "-c 100").ready();
    let mut clients: Vec<_> = (0..100).map(|_| server.connect()).collect();
    clients.iter_mut().for_each(|client| client.assert_served());
}

#[test]
fn running_out_of_descriptors_neither_stops_it_nor_spins() {
    let mut server = spawn_under("-n 32", "").ready();
    assert_eq!(server.times_logged("hard limit is 32"), 1);
    let mut clients: Vec<_> = (0..50).map(|_| server.connect()).collect();
    clients[0].assert_served();

    let (before, _) = schedule(&server);
    thread::sleep(Duration::from_secs(1));
    let spent = schedule(&server).0 - before;
    assert!(spent < Duration::from_millis(50), "{spent:?}");

    let mut waiting = clients.pop().unwrap();
    drop(clients);
    waiting.assert_served();
    server.stop();
}

#[test]
fn an_idle_server_sleeps() {
    let server = Server::start(".", "");
    let mut client = server.connect();
    client.assert_served();
    eventually("a second without waking", || {
        let before = schedule(&server);
        thread::sleep(Duration::from_secs(1));
        schedule(&server) == before
    });
    client.assert_served();
}
