//! All connections share one budget for their buffers.

use lapsed::{Logins, MIB};

use crate::rig::{CACHE, Rig};
use crate::{LARGE, MILLISECOND, SECOND, STORED, get, hit, is_open, set};

#[test]
fn small_requests_never_wait() {
    let mut rig = Rig::plain();
    let (holders, _waiter) = rig.use_up_budget(LARGE);
    let medium_holders = rig.use_up_budget(100_000);

    let client = rig.net.connect(CACHE);
    for len in [10, 5000, 16_000] {
        assert_eq!(rig.ask(&client, &set("k", len)), STORED);
        assert_eq!(rig.ask(&client, &get("k")), hit("k", len));
    }
    assert!(holders.iter().chain(&medium_holders.0).all(is_open));
}

#[test]
fn a_stalled_holder_stays_while_nobody_waits() {
    let mut rig = Rig::plain();
    let (holders, waiter) = rig.use_up_budget(LARGE);
    waiter.reset();
    rig.wait(59 * SECOND);
    for holder in &holders {
        assert_eq!(rig.ask(holder, b"\n"), STORED);
    }
    assert_eq!(rig.stat("buffer_kicks"), 0);
}

#[test]
fn the_largest_stalled_holder_goes_after_a_second_when_another_waits() {
    let mut rig = Rig::plain();
    let older = rig.stalled_upload(LARGE / 2);
    let largest = rig.stalled_upload(MIB);
    let (holders, waiter) = rig.use_up_budget(LARGE);
    waiter.send(b"\n");

    rig.wait(SECOND - MILLISECOND);
    assert!(is_open(&largest));
    assert_eq!(waiter.receive(), b"");
    rig.wait(MILLISECOND);
    assert!(!is_open(&largest));
    assert_eq!(waiter.receive(), STORED);

    rig.wait(10 * SECOND);
    assert!(holders.iter().chain([&older]).all(is_open), "no more go than must");
    assert_eq!(rig.stat("buffer_kicks"), 1);
}

#[test]
fn a_reader_that_stalls_goes_like_a_writer() {
    let mut rig = Rig::plain();
    rig.store("k", LARGE);
    let stalled: Vec<_> = (0..30).map(|_| rig.client(&get("k"))).collect();
    let honest = rig.client(&get("k"));
    assert_eq!(rig.replies(&honest), b"");

    let mut reply = Vec::new();
    for _ in 0..3 {
        rig.wait(SECOND);
        reply.extend(rig.replies(&honest));
    }
    assert!(reply == hit("k", LARGE));
    assert_eq!(stalled.iter().filter(|client| !is_open(client)).count(), rig.stat("buffer_kicks"));
}

#[test]
fn slow_holders_stay_and_waiting_for_them_is_no_stall() {
    const TRICKLE_BYTES: usize = 100;
    let mut rig = Rig::plain();
    let upload = set("k", LARGE);
    let (start, trickle) = upload.split_at(upload.len() - TRICKLE_BYTES);
    let holders: Vec<_> = (0..20).map(|_| rig.client(start)).collect();
    let waiter = rig.client(&upload);

    for byte in trickle {
        assert_eq!(waiter.receive(), b"");
        rig.wait(SECOND - MILLISECOND);
        holders.iter().for_each(|holder| holder.send(&[*byte]));
    }
    rig.settle();
    assert!(holders.iter().chain([&waiter]).all(|client| client.receive() == STORED));
    assert_eq!(rig.stat("buffer_kicks") + rig.stat("stalled_kicks"), 0);
}

#[test]
fn an_honest_burst_of_large_uploads_and_replies_all_succeeds() {
    const CLIENTS: usize = 48;
    const BYTES_A_STEP: usize = 200_000;
    let mut rig = Rig::new(|config| config.limits.memory_bytes = 96 * MIB);
    let keys: Vec<_> = (0..CLIENTS).map(|n| format!("k{n}")).collect();
    let requests: Vec<_> = keys.iter().map(|k| [set(k, LARGE), get(k), get(k)].concat()).collect();
    let clients: Vec<_> = keys.iter().map(|_| rig.net.connect(CACHE)).collect();

    let mut replies = vec![Vec::new(); CLIENTS];
    for step in 0..200 {
        for ((client, request), reply) in clients.iter().zip(&requests).zip(&mut replies) {
            client.send(request.chunks(BYTES_A_STEP).nth(step).unwrap_or_default());
            reply.extend_from_slice(&client.receive());
        }
        rig.wait(SECOND / 2);
        rig.buffer_bytes();
    }
    for (key, reply) in keys.iter().zip(replies) {
        assert!(reply == [STORED.to_vec(), hit(key, LARGE), hit(key, LARGE)].concat(), "{key}");
    }
    assert!(rig.stat("buffer_waits") > 0, "the burst was too small to test anything");
    assert_eq!(rig.buffer_bytes(), 0);
}

#[test]
fn long_lines_that_outgrow_the_budget_together_all_finish() {
    let mut rig = Rig::plain();
    rig.store("k", LARGE);
    let line = format!("get{}k\r\n", " ".repeat(4 * MIB - 4));
    let clients: Vec<_> = (0..8).map(|_| rig.net.connect(CACHE)).collect();
    clients.iter().for_each(|client| client.set_window(2 * LARGE));
    clients.iter().for_each(|client| client.send(line.as_bytes()));
    rig.settle();
    assert!(clients.iter().all(|client| client.receive() == hit("k", LARGE)));
}

#[test]
fn a_value_larger_than_the_rest_of_the_budget_passes() {
    let mut rig = Rig::new(|config| config.limits.value_bytes = 32 * MIB);
    let _holder = rig.stalled_upload(16 * MIB);
    let client = rig.client(&set("k", 32 * MIB));
    assert_eq!(client.receive(), STORED);
    assert!(rig.ask(&client, &get("k")) == hit("k", 32 * MIB));
}

#[test]
fn a_client_may_write_8_mib_before_it_reads() {
    let mut rig = Rig::plain();
    let key = "k".repeat(250);
    rig.store(&key, 1000);
    let count = 10 * MIB / get(&key).len();
    let client = rig.client(&get(&key).repeat(count));

    let read = client.bytes_read_by_server() as usize;
    assert!((8 * MIB..9 * MIB).contains(&read), "the server read {read} bytes");
    assert!(rig.replies(&client) == hit(&key, 1000).repeat(count));
    assert_eq!(rig.buffer_bytes(), 0);
}

#[test]
fn reading_ahead_goes_on_when_there_is_room_again() {
    let mut rig = Rig::plain();
    rig.store("k", 10_000);
    let crowd = rig.use_up_budget(LARGE);
    let pipeline = [get("k").repeat(100), set("other", LARGE), set("other", LARGE)].concat();
    let client = rig.client(&pipeline);
    assert!(client.bytes_read_by_server() < LARGE as u64);

    drop(crowd);
    rig.settle();
    assert_eq!(client.bytes_read_by_server(), pipeline.len() as u64);
}

#[test]
fn many_small_holders_cannot_break_the_bound() {
    let mut rig = Rig::new(|config| config.max_connections = 4096);
    let idle = rig.client(b"");
    let upload = set("k", 16_000);
    let holders: Vec<_> = (0..2000).map(|_| rig.net.connect(CACHE)).collect();
    holders.iter().for_each(|holder| holder.send(&upload[..15_000]));
    rig.settle();

    rig.buffer_bytes();
    assert!(rig.stat("buffer_kicks") > 0, "they were too few to test anything");
    assert_eq!(rig.ask(&idle, &upload), STORED);
}

#[test]
fn a_connection_holds_little_before_it_logs_in() {
    let mut rig = Rig::plain();
    rig.server.set_logins(Logins::parse(b"ann:secret").unwrap());
    let upload = set("k", LARGE);
    for bytes in [&upload[..LARGE], &b"get ".repeat(LARGE), &get("k").repeat(100_000)] {
        let _stranger = rig.client(bytes);
        assert!(rig.buffer_bytes() <= 4096, "it holds {} bytes", rig.buffer_bytes());
    }
}

#[test]
fn a_hostile_crowd_harms_nobody_else() {
    let mut rig = Rig::new(|config| config.max_connections = 4096);
    rig.store("large", LARGE);
    let idle: Vec<_> = (0..200).map(|_| rig.net.connect(CACHE)).collect();
    let never_reads = get("large").repeat(2000);
    let stops_uploading = &set("other", LARGE)[..900_000];
    let never_ends_a_line = [&b"get "[..], &b"key ".repeat(750_000)].concat();
    let mut crowd = Vec::new();
    for _ in 0..20 {
        crowd.extend([&never_reads, stops_uploading].repeat(3).iter().map(|it| rig.client(it)));
        crowd.push(rig.client(&never_ends_a_line));
    }

    let polite = rig.net.connect(CACHE);
    for _ in 0..100 {
        assert_eq!(rig.ask(&polite, &set("k", 100)), STORED);
        assert_eq!(rig.ask(&polite, &get("k")), hit("k", 100));
        assert!(rig.buffer_bytes() <= 20 * MIB);
        rig.wait(SECOND);
    }
    assert!(!crowd.iter().any(is_open));
    assert!(rig.ask(&polite, &get("large")) == hit("large", LARGE));
    assert!(idle.iter().all(|client| rig.ask(client, &get("k")) == hit("k", 100)));
}
