//! When the server gives up on a connection, and when it sleeps.

use std::time::Duration;

use sim::{Client, Ending};

use crate::rig::{METRICS, Rig};
use crate::{LARGE, MILLISECOND, SECOND, STORED, get, hit, is_open, set};

const STALL: Duration = Duration::from_secs(60);

/// The server wakes by itself and closes the connection after exactly this long.
#[track_caller]
fn assert_closes_after(rig: &mut Rig, client: &Client, time: Duration) {
    rig.wait(time - MILLISECOND);
    assert!(is_open(client), "it closed early");
    rig.wait(MILLISECOND);
    assert!(!is_open(client), "it is still open");
}

#[test]
fn every_kind_of_stall_ends_after_a_minute() {
    let stalls: [&[u8]; 9] = [
        b"g",
        b"set k 0 0 5\r\n",
        &set("k", LARGE)[..LARGE],
        &set("too-large", 2 * LARGE)[..LARGE],
        b"set k 0 0 1\r\nno line end",
        b"mget 3 2\r\n",
        b"\x80\x00",
        &get("large"),
        &b"version\r\n".repeat(20_000),
    ];
    let mut rig = Rig::plain();
    rig.store("large", LARGE);
    for (stall, count) in stalls.into_iter().zip(1..) {
        let client = rig.client(stall);
        assert_closes_after(&mut rig, &client, STALL);
        assert_eq!(rig.stat("stalled_kicks"), count);
        assert_eq!(rig.buffer_bytes(), 0);
    }
}

#[test]
fn each_byte_sent_starts_the_minute_again() {
    let mut rig = Rig::plain();
    let client = rig.client(b"");
    for byte in set("k", 2) {
        rig.wait(STALL - MILLISECOND);
        client.send(&[byte]);
    }
    assert_eq!(rig.replies(&client), STORED);
}

#[test]
fn each_part_read_starts_the_minute_again() {
    let mut rig = Rig::plain();
    rig.store("k", LARGE);
    let (client, mut reply) = (rig.client(&get("k")), Vec::new());
    for _ in 0..=LARGE / Client::DEFAULT_WINDOW {
        rig.wait(STALL - MILLISECOND);
        reply.extend(client.receive());
    }
    assert!(reply == hit("k", LARGE) && is_open(&client));
}

#[test]
fn the_minute_starts_when_the_wait_for_the_budget_ends() {
    let mut rig = Rig::plain();
    let start = &set("k", LARGE)[..LARGE / 2];
    let holders: Vec<_> = (0..20).map(|_| rig.client(start)).collect();
    let waiter = rig.client(&set("k", LARGE)[..LARGE]);
    for _ in 0..200 {
        rig.wait(SECOND / 2);
        holders.iter().for_each(|holder| holder.send(b"."));
    }
    assert!(waiter.bytes_read_by_server() < LARGE as u64, "it never had to wait");

    drop(holders);
    assert_closes_after(&mut rig, &waiter, STALL);
}

#[test]
fn an_idle_connection_is_kept_and_holds_nothing() {
    let mut rig = Rig::plain();
    let (silent, used) = (rig.client(b""), rig.client(&set("k", LARGE)));
    assert!(rig.ask(&used, &get("k")).ends_with(b"END\r\n"));
    assert_eq!(rig.buffer_bytes(), 0);
    rig.wait(365 * 86_400 * SECOND);
    assert!([silent, used].iter().all(|client| rig.ask(client, b"mn\r\n") == b"MN\r\n"));
}

#[test]
fn an_idle_timeout_counts_from_the_last_request() {
    let mut rig = Rig::new(|config| config.idle_timeout = Some(10 * SECOND));
    let (silent, active) = (rig.client(b""), rig.client(b""));
    rig.wait(4 * SECOND);
    assert_eq!(rig.ask(&active, b"mn\r\n"), b"MN\r\n");
    assert_closes_after(&mut rig, &silent, 6 * SECOND);
    assert_closes_after(&mut rig, &active, 4 * SECOND);

    rig.wait(SECOND);
    assert_eq!(rig.settle(), None, "nobody is left to time");
    assert_eq!(rig.stat("idle_kicks"), 2);
}

#[test]
fn an_idle_timeout_spares_a_request_in_progress() {
    let mut rig = Rig::new(|config| config.idle_timeout = Some(10 * SECOND));
    let client = rig.stalled_upload(100);
    rig.wait(35 * SECOND);
    assert_eq!(rig.ask(&client, b"\n"), STORED);
    assert_closes_after(&mut rig, &client, 10 * SECOND);
}

#[test]
fn a_server_with_nothing_due_asks_for_no_timeout() {
    let mut rig = Rig::plain();
    assert_eq!(rig.settle(), None);
    let client = rig.client(&set("lasting", 100));
    assert_eq!(rig.settle(), None);

    rig.ask(&client, b"set brief 0 3600 1\r\na\r\n");
    assert!(rig.settle() >= Some(3500 * SECOND), "it wakes long before anything is due");
    rig.wait(3602 * SECOND);
    assert_eq!(rig.settle(), None);
    assert_eq!(rig.stat("curr_items"), 1);
}

#[test]
fn a_client_that_ignores_the_close_is_dropped_after_a_second() {
    let mut rig = Rig::plain();
    let client = rig.client(b"quit\r\n");
    for _ in 0..4 {
        assert_eq!(client.ending(), Some(Ending::FinishedWriting));
        client.send(b"version\r\n");
        rig.wait(SECOND / 4);
    }
    assert_eq!(client.ending(), Some(Ending::Closed));
    assert_eq!(client.receive(), b"");
}

#[test]
fn slow_scrapers_hold_up_nobody_and_are_dropped() {
    let mut rig = Rig::plain();
    let [silent, mumbling, deaf] = [(); 3].map(|()| rig.net.connect(METRICS));
    mumbling.send(b"GET /metr");
    deaf.set_window(1);
    deaf.send(b"GET /metrics HTTP/1.1\r\n\r\n");

    rig.store("k", LARGE);
    rig.wait(STALL - MILLISECOND);
    assert!([&silent, &mumbling, &deaf].into_iter().all(is_open));
    rig.wait(MILLISECOND);
    assert!(![&silent, &mumbling, &deaf].into_iter().any(is_open));
}
