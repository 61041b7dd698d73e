//! How connections begin and end.

use sim::{Client, Ending, Faults};

use crate::rig::{CACHE, METRICS, Rig};
use crate::{LARGE, MILLISECOND, SECOND, STORED, get, hit, is_open, set};

const TOO_MANY: &[u8] = b"ERROR Too many open connections\r\n";

fn assert_healthy(rig: &mut Rig) {
    let probe = rig.net.connect(METRICS);
    assert!(rig.ask(&probe, b"GET /healthz HTTP/1.1\r\n\r\n").starts_with(b"HTTP/1.1 200 "));
}

#[test]
fn all_before_a_half_close_is_carried_out_and_answered() {
    let mut rig = Rig::plain();
    let client = rig.net.connect(CACHE);
    client.send(&[set("k", LARGE), get("k"), get("k"), b"set k 0 0 9\r\ncut".into()].concat());
    client.finish_writing();
    assert!(rig.replies(&client) == [STORED, &hit("k", LARGE), &hit("k", LARGE)].concat());
    assert_eq!(client.ending(), Some(Ending::Closed));

    let other = rig.net.connect(CACHE);
    assert!(rig.ask(&other, &get("k")) == hit("k", LARGE), "half a request took effect");
}

#[test]
fn a_half_close_keeps_its_place_in_the_wait_for_the_budget() {
    let mut rig = Rig::plain();
    let crowd = rig.use_up_budget(LARGE);
    let client = rig.client(&set("k", LARGE));
    client.finish_writing();
    assert_eq!(rig.replies(&client), b"");
    drop(crowd);
    assert_eq!(rig.replies(&client), STORED);
}

#[test]
fn all_before_a_quit_is_answered_and_nothing_after() {
    let mut rig = Rig::plain();
    rig.store("k", LARGE);
    let after = b"delete k\r\n".repeat(100_000);
    let client = rig.client(&[get("k"), get("k"), b"quit\r\n".into(), after].concat());
    assert!(rig.replies(&client) == hit("k", LARGE).repeat(2));

    // A reset could have destroyed replies on their way.
    rig.wait(SECOND);
    assert_eq!(client.ending(), Some(Ending::Closed));
    assert_eq!(rig.stat("curr_items"), 1);
}

#[test]
fn stores_that_want_no_reply_outlast_their_client() {
    let mut rig = Rig::plain();
    for (key, hang_up) in [("closed", drop as fn(Client)), ("reset", |client| client.reset())] {
        let client = rig.client(b"");
        (0..10_000).for_each(|n| client.send(format!("ms {key}{n} 1 q\r\na\r\n").as_bytes()));
        hang_up(client);
        rig.settle();
    }
    assert_eq!(rig.stat("curr_items"), 20_000);
}

#[test]
fn a_connection_past_the_limit_is_told_and_closed() {
    let mut rig = Rig::new(|config| config.max_connections = 3);
    let [first, second, third] = [(); 3].map(|()| rig.client(b""));
    let storm: Vec<_> = (0..200).map(|_| rig.client(&set("k", 10))).collect();
    assert!(storm.iter().all(|client| client.receive() == TOO_MANY && !is_open(client)));
    for (name, count) in [("curr_connections", 3), ("rejected_connections", 200), ("cmd_set", 0)] {
        assert_eq!(rig.stat_through(&first, name), count, "{name}");
    }
    assert_healthy(&mut rig);

    // A place is free at once, however it was left.
    drop(second);
    third.send(b"quit\r\n");
    let newcomers = [(); 3].map(|()| rig.client(b"mn\r\n"));
    assert_eq!(newcomers.each_ref().map(Client::receive), [b"MN\r\n", b"MN\r\n", TOO_MANY]);
}

#[test]
fn a_failing_accept_neither_stops_the_server_nor_spins_it() {
    let mut rig = Rig::plain();
    let established = rig.client(b"");
    rig.net.set_faults(Faults { failed_accept: 100, ..Faults::default() });
    let newcomer = rig.client(b"mn\r\n");

    assert!(rig.settle() >= Some(10 * MILLISECOND));
    rig.wait(10 * SECOND);
    assert!(!newcomer.is_accepted());
    assert_eq!(rig.stat_through(&established, "accepting_conns"), 0);
    assert!((10..=1000).contains(&rig.stat_through(&established, "listen_disabled_num")));

    rig.net.set_faults(Faults::default());
    rig.wait(SECOND);
    assert_eq!(newcomer.receive(), b"MN\r\n");
    assert_eq!(rig.stat_through(&established, "accepting_conns"), 1);
    assert_eq!(rig.settle(), None);
}

#[test]
fn stuck_scrapers_keep_out_neither_clients_nor_a_health_check() {
    let mut rig = Rig::new(|config| config.max_connections = 1);
    let stuck: Vec<_> = (0..500).map(|_| rig.net.connect(METRICS)).collect();
    rig.wait(SECOND);
    assert!(stuck.iter().filter(|scraper| is_open(scraper)).count() <= 32);
    assert_healthy(&mut rig);
    rig.store("k", 10);
}

#[test]
fn a_scrape_never_waits_for_the_budget() {
    let mut rig = Rig::plain();
    let _crowd = [rig.use_up_budget(LARGE), rig.use_up_budget(100_000)];
    let scraper = rig.net.connect(METRICS);
    let request = format!("GET /metrics HTTP/1.1\r\nCookie: {}\r\n\r\n", "c".repeat(6000));
    let page = String::from_utf8(rig.ask(&scraper, request.as_bytes())).unwrap();
    assert!(page.contains("\nlapsed_buffer_waits_total 2\n"), "{page}");
}
