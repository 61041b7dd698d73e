//! No one request, and no one client, stalls the others.

use lapsed::MIB;
use sim::Client;

use crate::rig::{CACHE, Rig};
use crate::{LARGE, SECOND, figure, get, hit};

/// How many turns a small request may take, whatever else is going on.
const PATIENCE: usize = 2;
/// The most keys that one turn may handle. At 100 ns each, that is 2 ms.
const KEYS_A_TURN: usize = 20_000;
const ITEMS: usize = 100_000;

/// Sends `requests` and then `mn`, while a bystander asks something small again and again. Returns
/// what arrived in each turn.
fn beside_a_bystander(rig: &mut Rig, requests: &[u8]) -> Vec<Vec<u8>> {
    let (hog, bystander) = (rig.client(b""), rig.client(b""));
    // A full socket would end its turn for it.
    hog.set_window(usize::MAX);
    hog.send(requests);
    hog.send(b"mn\r\n");
    let mut turns: Vec<Vec<u8>> = Vec::new();
    while !turns.iter().rev().take(PATIENCE).any(|bytes| bytes.ends_with(b"MN\r\n")) {
        assert!(turns.len() < 100_000, "the requests never finish");
        ask_within_patience(rig, &bystander, || turns.push(hog.receive()));
    }
    turns
}

fn ask_within_patience(rig: &mut Rig, client: &Client, mut after_turn: impl FnMut()) {
    client.send(&get("absent"));
    for _ in 0..PATIENCE {
        rig.server.turn();
        after_turn();
    }
    assert_eq!(client.receive(), b"END\r\n", "a small request was kept waiting");
}

fn lines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|&&byte| byte == b'\n').count()
}

fn most_lines_in_a_turn(turns: &[Vec<u8>]) -> usize {
    turns.iter().map(|bytes| lines(bytes)).max().unwrap()
}

fn filled(exptime: u32) -> Rig {
    let mut rig = Rig::plain();
    let sets: String = (0..ITEMS).map(|n| format!("ms p:{n} 1 q T{exptime}\r\na\r\n")).collect();
    rig.client(sets.as_bytes());
    rig
}

#[test]
fn a_4_mib_line_of_keys_is_answered_in_slices() {
    let mut rig = Rig::plain();
    let key = "k".repeat(15);
    rig.store(&key, 30);
    let count = (4 * MIB - "get".len()) / (key.len() + 1);
    let line = format!("get{}\r\n", format!(" {key}").repeat(count));

    let turns = beside_a_bystander(&mut rig, line.as_bytes());
    assert_eq!(lines(&turns.concat()), 2 * count + 2);
    assert!(most_lines_in_a_turn(&turns) <= 2 * KEYS_A_TURN);
}

#[test]
fn misses_are_sliced_though_they_have_no_replies() {
    let mut rig = Rig::plain();
    rig.store("k", 2);
    let line = format!("get{}\r\n", format!("{} k", " x".repeat(KEYS_A_TURN)).repeat(20));
    let turns = beside_a_bystander(&mut rig, line.as_bytes());
    assert_eq!(lines(&turns.concat()), 2 * 20 + 2);
    assert!(most_lines_in_a_turn(&turns) <= 2 + 2, "one turn got from one hit to the next");
}

#[test]
fn a_dump_is_sent_in_slices() {
    let mut rig = filled(0);
    for dump in ["lru_crawler metadump all", "lru_crawler mgdump all", "stats cachedump 1 0"] {
        let turns = beside_a_bystander(&mut rig, format!("{dump}\r\n").as_bytes());
        assert_eq!(lines(&turns.concat()), ITEMS + 2, "{dump}");
        assert!(most_lines_in_a_turn(&turns) <= KEYS_A_TURN, "{dump}");
    }
}

#[test]
fn a_dump_that_nobody_reads_holds_little() {
    let mut rig = filled(0);
    let client = rig.client(b"lru_crawler metadump all\r\n");
    assert!(rig.buffer_bytes() < MIB / 4);
    assert_eq!(lines(&rig.replies(&client)), ITEMS + 1);
}

#[test]
fn a_long_run_of_appends_is_carried_out_in_slices() {
    const COUNT: usize = 30_000;
    for verb in ["append", "prepend"] {
        let mut rig = Rig::plain();
        rig.store("k", LARGE);
        let requests = format!("{verb} k 0 0 1\r\n.\r\n").repeat(COUNT);
        let turns = beside_a_bystander(&mut rig, requests.as_bytes());
        assert!(turns.concat() == ("STORED\r\n".repeat(COUNT) + "MN\r\n").as_bytes());
        assert!(most_lines_in_a_turn(&turns) <= KEYS_A_TURN, "{verb}");
        // Copying the value each time would take a turn for every few.
        assert!(turns.len() < COUNT / 20, "{verb} took {} turns", turns.len());
    }
}

#[test]
fn large_replies_to_a_fast_reader_are_sent_in_slices() {
    let mut rig = Rig::plain();
    rig.store("k", LARGE);
    let turns = beside_a_bystander(&mut rig, &get("k").repeat(50));
    assert!(turns.concat().starts_with(&hit("k", LARGE).repeat(50)));
    assert!(turns.iter().all(|bytes| bytes.len() < 5 * LARGE));
}

#[test]
fn a_flush_takes_effect_at_once_and_is_reclaimed_later() {
    for flush in ["flush_all", "flush_prefix p"] {
        let mut rig = filled(0);
        let turns = beside_a_bystander(&mut rig, format!("{flush}\r\nget p:7\r\n").as_bytes());
        assert_eq!(turns[0], b"OK\r\nEND\r\nMN\r\n", "{flush}");
        rig.wait(2 * SECOND);
        assert_eq!(rig.stat("curr_items"), 0, "{flush}");
    }
}

#[test]
fn expired_items_are_reclaimed_in_slices_without_being_read() {
    let mut rig = filled(10);
    let client = rig.client(b"");
    rig.clock.advance(12 * SECOND);
    rig.server.turn();
    client.send(b"stats\r\n");
    rig.server.turn();
    assert!((1..=KEYS_A_TURN).contains(&figure(&client.receive(), "reclaimed")));

    rig.wait(2 * SECOND);
    assert_eq!((rig.stat("curr_items"), rig.stat("reclaimed")), (0, ITEMS));
}

#[test]
fn a_storm_of_connections_is_accepted_in_slices() {
    let mut rig = Rig::plain();
    let bystander = rig.client(b"");
    let storm: Vec<_> = (0..1000).map(|_| rig.net.connect(CACHE)).collect();
    let mut accepted = 0;
    while accepted < storm.len() {
        ask_within_patience(&mut rig, &bystander, || {
            let now = storm.iter().filter(|client| client.is_accepted()).count();
            assert!(now - accepted <= 100, "one turn accepted {}", now - accepted);
            assert!(now > accepted || now == storm.len(), "a turn accepted none");
            accepted = now;
        });
    }
}
