//! Descriptors, and sleep. These read `/proc`.

use std::fs;
use std::process::Command;
use std::thread;
use std::time::Duration;

use crate::server::{BINARY, Server, eventually};

fn start_under(ulimit: &str, flags: &str) -> Server {
    let script = format!("ulimit {ulimit} && exec \"$0\" -l 127.0.0.1:0 {flags}");
    Server::spawn(Command::new("sh").args(["-c", &script, BINARY])).ready()
}

/// The loop's time on a processor, and how many times it has been put on one.
fn schedule(server: &Server) -> (Duration, u64) {
    let figures = fs::read_to_string(format!("/proc/{}/schedstat", server.child.id())).unwrap();
    let figures: Vec<u64> = figures.split_whitespace().map(|word| word.parse().unwrap()).collect();
    (Duration::from_nanos(figures[0]), figures[2])
}

#[test]
fn the_descriptor_limit_is_raised_to_fit() {
    let server = start_under("-S -n 32", "-c 100");
    let mut clients: Vec<_> = (0..100).map(|_| server.connect()).collect();
    clients.iter_mut().for_each(|client| client.assert_served());
}

#[test]
fn running_out_of_descriptors_neither_stops_it_nor_spins() {
    let mut server = start_under("-n 32", "");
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
