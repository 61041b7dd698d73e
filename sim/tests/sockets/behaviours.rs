//! Each behaviour, written once.

use std::collections::BTreeSet;
use std::io::ErrorKind::WouldBlock;
use std::io::IoSlice;

use lapsed::{Config, Event, Interest, Net, Server, UnixTime};
use sim::VirtualClock;

use crate::networks::{End, LISTENER, Network, Peer, eventually};

const READ: Interest = Interest::READ;
const WRITE: Interest = Interest { read: false, write: true };
const BOTH: Interest = Interest { read: true, write: true };
const NEITHER: Interest = Interest { read: false, write: false };

pub fn a_listener_is_reported_until_all_are_accepted(mut it: Network<impl Net, impl Peer>) {
    let _peers = [(it.connect)(), (it.connect)()];
    let accepted = [(); 2].map(|()| {
        it.expect(Event::Incoming(LISTENER));
        it.expect(Event::Incoming(LISTENER));
        it.net.accept(LISTENER).unwrap()
    });
    assert_ne!(accepted[0].socket, accepted[1].socket);
    assert_ne!(accepted[0].peer.unwrap(), accepted[1].peer.unwrap());
    assert_eq!(it.events(), []);
    assert_eq!(it.net.accept(LISTENER).unwrap_err().kind(), WouldBlock);
}

pub fn an_unwatched_listener_keeps_its_connections(mut it: Network<impl Net, impl Peer>) {
    it.net.watch_listeners(false);
    let mut peer = (it.connect)();
    peer.send(b"early");
    assert_eq!(it.events(), []);

    it.net.watch_listeners(true);
    it.expect(Event::Incoming(LISTENER));
    let socket = it.net.accept(LISTENER).unwrap().socket;
    it.expect(Event::Ready(socket, READ));
    assert_eq!(it.read(socket, 9).unwrap(), b"early");
}

pub fn input_is_reported_until_all_is_read(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    assert_eq!(it.read(socket, 9), Err(WouldBlock));
    peer.send(b"abcde");
    for part in [&b"ab"[..], b"cd", b"e"] {
        it.expect(Event::Ready(socket, READ));
        it.expect(Event::Ready(socket, READ));
        assert_eq!(it.read(socket, 2).unwrap(), part);
        assert_eq!(it.net.held_bytes(socket), 0);
    }
    assert_eq!(it.events(), []);
    assert_eq!(it.read(socket, 9), Err(WouldBlock));
}

pub fn only_what_is_watched_is_reported(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    it.net.watch(socket, BOTH);
    it.expect(Event::Ready(socket, WRITE));
    peer.send(b"a");
    for interest in [BOTH, WRITE, READ] {
        it.net.watch(socket, interest);
        it.expect(Event::Ready(socket, interest));
    }
    // Or a client that half-closes while it waits for the budget would spin the loop.
    peer.finish_writing();
    it.net.watch(socket, NEITHER);
    assert_eq!(it.events(), []);
}

pub fn parts_are_written_in_order(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    let parts = [&b""[..], b"ab", b"", b"c", b"def"].map(IoSlice::new);
    assert_eq!(it.net.write(socket, &parts).unwrap(), 6);
    assert_eq!(it.write(socket, b"g"), Ok(1));
    assert_eq!(peer.receive_at_least(7), b"abcdefg");
}

pub fn a_full_socket_blocks_and_loses_nothing(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    it.net.watch(socket, WRITE);
    // A prime length, so that a lost or repeated part shows.
    let pattern: Vec<u8> = (0..100_003u32).map(|n| (n ^ n >> 8) as u8).collect();
    let mut written = Vec::new();
    while !it.events().is_empty() {
        loop {
            let next = &pattern[written.len() % pattern.len()..];
            match it.write(socket, next) {
                Ok(len @ 1..) => written.extend_from_slice(&next[..len]),
                full => break assert_eq!(full, Err(WouldBlock)),
            }
        }
    }
    assert!(!written.is_empty());
    assert!(peer.receive_at_least(written.len()) == written);
    it.expect(Event::Ready(socket, WRITE));
}

pub fn a_peer_that_has_finished_can_still_be_answered(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    peer.send(b"last");
    peer.finish_writing();
    for part in [&b"last"[..], b"", b""] {
        it.expect(Event::Ready(socket, READ));
        assert_eq!(it.read(socket, 9).unwrap(), part);
    }
    assert_eq!(it.write(socket, b"reply"), Ok(5));
    assert_eq!(peer.receive_at_least(5), b"reply");
}

pub fn reading_goes_on_after_we_have_finished(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    assert_eq!(it.write(socket, b"last"), Ok(4));
    it.net.finish_writing(socket);
    assert_eq!(peer.receive_to_end(), (b"last".to_vec(), End::Orderly));
    peer.send(b"more");
    it.expect(Event::Ready(socket, READ));
    assert_eq!(it.read(socket, 9).unwrap(), b"more");

    peer.finish_writing();
    it.expect(Event::Broken(socket));
    assert_eq!(it.read(socket, 9).unwrap(), b"");
}

pub fn a_reset_leaves_earlier_input_readable(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    it.net.watch(socket, NEITHER);
    assert_eq!(it.write(socket, b"unread"), Ok(6));
    peer.await_input();
    peer.send(b"last");
    drop(peer);

    it.expect(Event::Broken(socket));
    it.expect(Event::Broken(socket));
    assert_eq!(it.read(socket, 9).unwrap(), b"last");
    assert!(it.read(socket, 9).is_err_and(|kind| kind != WouldBlock));
    assert!(it.write(socket, b"a").is_err_and(|kind| kind != WouldBlock));
}

pub fn writing_to_a_closed_peer_comes_to_fail(mut it: Network<impl Net, impl Peer>) {
    let (socket, peer) = it.open();
    drop(peer);
    // So far it looks like a half-close.
    it.expect(Event::Ready(socket, READ));
    assert_eq!(it.read(socket, 9).unwrap(), b"");
    assert_eq!(it.write(socket, b"a"), Ok(1));

    it.expect(Event::Broken(socket));
    assert!(it.write(socket, b"a").is_err_and(|kind| kind != WouldBlock));
}

pub fn closing_delivers_what_was_written(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    assert_eq!(it.write(socket, b"last"), Ok(4));
    it.net.close(socket);
    assert_eq!(peer.receive_to_end(), (b"last".to_vec(), End::Orderly));
    assert_eq!(it.events(), []);
}

pub fn closing_with_input_unread_resets(mut it: Network<impl Net, impl Peer>) {
    let (socket, mut peer) = it.open();
    peer.send(b"unread");
    it.expect(Event::Ready(socket, READ));
    it.net.close(socket);
    assert_eq!(peer.receive_to_end(), (Vec::new(), End::Reset));
}

pub fn a_reused_id_inherits_nothing(mut it: Network<impl Net, impl Peer>) {
    let (old, mut old_peer) = it.open();
    old_peer.send(b"old");
    it.net.watch(old, BOTH);
    it.expect(Event::Ready(old, BOTH));
    it.net.close(old);

    let (new, mut peer) = it.open();
    assert_eq!(new, old, "ids index a table, so they must stay small");
    assert_eq!(it.events(), []);
    peer.send(b"new");
    it.expect(Event::Ready(new, READ));
    assert_eq!(it.read(new, 9).unwrap(), b"new");
}

pub fn no_ready_socket_is_starved(mut it: Network<impl Net, impl Peer>) {
    // More than one wait of the real network reports.
    let (sockets, _peers): (BTreeSet<_>, Vec<_>) = (0..300).map(|_| it.open()).unzip();
    sockets.iter().for_each(|&socket| it.net.watch(socket, WRITE));

    let mut reported = BTreeSet::new();
    for events in [it.events(), it.events()] {
        let ready = events.iter().map(|event| match *event {
            Event::Ready(socket, WRITE) => socket,
            _ => panic!("nothing else has happened: {event:?}"),
        });
        let ready: BTreeSet<_> = ready.collect();
        assert_eq!(ready.len(), events.len(), "one wait reported a socket twice");
        reported.extend(ready);
    }
    assert_eq!(reported, sockets);
}

pub fn a_server_answers_a_pipeline_up_to_its_quit(it: Network<impl Net, impl Peer>) {
    let mut peer = (it.connect)();
    let mut server = Server::new(Config::default(), VirtualClock::new(UnixTime(0)), it.net);
    peer.send(b"set dog 0 0 2\r\n32\r\nget dog\r\nquit\r\nget dog\r\n");
    let mut replies = Vec::new();
    let end = eventually(|| {
        server.turn();
        peer.receive(&mut replies)
    });
    assert_eq!(replies, b"STORED\r\nVALUE dog 0 2\r\n32\r\nEND\r\n");
    assert_eq!(end, End::Orderly);
}
