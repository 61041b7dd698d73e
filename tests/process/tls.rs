//! `-Z`.

use std::fs;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use rustls::version::{TLS12, TLS13};
use tempfile::{TempDir, tempdir};

use crate::client::Client;
use crate::pki::{Authority, TlsClient, connect};
use crate::server::{Server, assert_refused, eventually};

const FLAGS: &str = "-Z -o ssl_chain_cert=chain,ssl_key=key";

struct Fixture {
    server: Server,
    authority: Authority,
    directory: TempDir,
}

impl Fixture {
    fn start(flags: &str) -> Self {
        let (directory, authority) = (tempdir().unwrap(), Authority::new());
        authority.install(directory.path());
        Self {
            server: Server::start(&directory, &format!("{FLAGS} {flags}")),
            authority,
            directory,
        }
    }

    fn connect(&self) -> TlsClient {
        connect(self.server.addresses[0], &self.authority.client(&TLS13, None))
    }
}

/// No two stretches are alike, so a piece that is lost, repeated or moved shows.
fn numbered(length: usize) -> String {
    let mut text: String = (0..length / 2 + 1).map(|number| format!("{number},")).collect();
    text.truncate(length);
    text
}

#[test]
fn values_of_every_size_pass_in_both_versions() {
    let Fixture { server, authority, .. } = &Fixture::start("");
    for version in [&TLS12, &TLS13] {
        let mut client = connect(server.addresses[0], &authority.client(version, None));
        for length in [0, 1, 16_350, 16_384, 32_768, 65_510, 65_536, 200_000, 1 << 20] {
            let value = numbered(length);
            client.set("key", "0", &value);
            assert!(client.get("key") == Some(value), "{length}");
        }
    }
}

#[test]
fn a_reader_that_falls_behind_loses_nothing() {
    let fixture = Fixture::start("");
    let (mut client, value) = (fixture.connect(), numbered(500_000));
    client.set("key", "0", &value);
    client.send("get key\r\n".repeat(40));
    thread::sleep(Duration::from_millis(200));
    fixture.connect().assert_served();
    for _ in 0..40 {
        assert!(client.value().as_ref() == Some(&value));
    }
}

#[test]
fn a_long_pipeline_is_answered_to_its_end() {
    let fixture = Fixture::start("");
    let mut client = fixture.connect();
    client.set("count", "0", "0");
    client.send("incr count 1\r\n".repeat(20_000));
    for count in 1..=20_000 {
        assert_eq!(client.line(), count.to_string());
    }
}

#[test]
fn messages_and_records_may_be_split_anywhere() {
    let Fixture { server, authority, .. } = &Fixture::start("-o ssl_ca_cert=ca,ssl_verify_mode=2");
    for version in [&TLS12, &TLS13] {
        let mut config = authority.client(version, Some(authority));
        config.max_fragment_size = Some(40);
        let mut client = connect(server.addresses[0], &config);
        let stream = client.0.get_mut();
        stream.conn.writer().write_all(b"version\r\n").unwrap();
        while stream.conn.is_handshaking() || stream.conn.wants_write() {
            let mut flight = Vec::new();
            if stream.conn.write_tls(&mut flight).unwrap() == 0 {
                assert_ne!(stream.conn.read_tls(&mut stream.sock).unwrap(), 0);
                stream.conn.process_new_packets().unwrap();
            }
            for piece in flight.chunks(3) {
                stream.sock.write_all(piece).unwrap();
                thread::sleep(Duration::from_micros(100));
            }
        }
        assert_eq!(client.line(), "VERSION 1.6.45");
    }
}

#[test]
fn keys_can_be_refreshed_in_mid_connection() {
    let fixture = Fixture::start("");
    let mut client = fixture.connect();
    for _ in 0..3 {
        client.assert_served();
        client.0.get_mut().conn.refresh_traffic_keys().unwrap();
    }
}

#[test]
fn every_way_of_closing_is_answered_first_and_ends_cleanly() {
    let endings: [fn(&mut TlsClient); 3] = [
        |client| client.send("quit\r\n"),
        |client| client.0.get_mut().sock.shutdown(Shutdown::Write).unwrap(),
        |client| client.0.get_mut().conn.send_close_notify(),
    ];
    let fixture = Fixture::start("");
    for end in endings {
        let mut client = fixture.connect();
        client.send("version\r\n");
        end(&mut client);
        // rustls calls it an error if the stream ends without close_notify.
        let mut reply = String::new();
        client.0.read_to_string(&mut reply).unwrap();
        assert_eq!(reply, "VERSION 1.6.45\r\n");
    }
}

#[test]
fn unfinished_handshakes_hold_up_nobody_and_are_charged_until_they_end() {
    let fixture = Fixture::start("");
    let mut watcher = fixture.connect();
    let mut charged = || watcher.stat("buffer_bytes").parse::<usize>().unwrap();
    let at_rest = charged();
    let mut clients: Vec<_> = (0..50).map(|_| fixture.connect()).collect();
    for client in &mut clients {
        let stream = client.0.get_mut();
        stream.conn.write_tls(&mut stream.sock).unwrap();
    }
    fixture.connect().assert_served();
    eventually("the charge", || charged() >= at_rest + 50 * 4096);
    clients.iter_mut().for_each(|client| client.assert_served());
    eventually("the refund", || charged() <= at_rest);
}

#[test]
fn a_crowd_is_accepted_no_faster_than_it_is_answered() {
    const CROWD: usize = 120;
    let fixture = Fixture::start("");
    let mut watcher = fixture.connect();
    watcher.assert_served();
    fixture.server.signal(Signal::STOP);
    let mut crowd: Vec<_> = (0..CROWD).map(|_| fixture.connect().0.into_inner()).collect();
    for stream in &mut crowd {
        stream.conn.write_tls(&mut stream.sock).unwrap();
        stream.sock.set_nonblocking(true).unwrap();
    }
    fixture.server.signal(Signal::CONT);
    eventually("the last accept", || watcher.stat("total_connections") == (CROWD + 1).to_string());
    let answered = crowd.iter().filter(|stream| stream.sock.peek(&mut [0]).is_ok()).count();
    assert!(answered > CROWD * 2 / 3, "{answered}");
}

#[test]
fn plain_text_is_served_only_on_a_notls_listener() {
    let fixture = Fixture::start("-l 127.0.0.1,notls:127.0.0.1");
    fixture.server.connect().assert_turned_away();
    fixture.connect().assert_served();
    Client::tcp(fixture.server.addresses[1]).assert_served();
}

#[test]
fn client_certificates_are_checked_as_each_listener_asks() {
    let flags = "-o ssl_ca_cert=ca,ssl_verify_mode=1 -l btls:127.0.0.1,127.0.0.1,mtls:127.0.0.1";
    let Fixture { server, authority, .. } = &Fixture::start(flags);
    for version in [&TLS12, &TLS13] {
        for (signer, admitted) in [
            (Some(authority), [true, true, true]),
            (None, [true, true, false]),
            (Some(&Authority::new()), [true, false, false]),
        ] {
            // One configuration, so the client also offers each listener the last one's session.
            let config = authority.client(version, signer);
            for (&address, admitted) in server.addresses.iter().zip(admitted) {
                match admitted {
                    true => connect(address, &config).assert_served(),
                    false => connect(address, &config).assert_turned_away(),
                }
            }
        }
    }
}

#[test]
fn an_older_version_than_asked_for_is_turned_away() {
    let fixture = Fixture::start("-o ssl_min_version=3");
    fixture.connect().assert_served();
    let mut old = connect(fixture.server.addresses[0], &fixture.authority.client(&TLS12, None));
    let error = old.0.read(&mut [0]).unwrap_err().to_string();
    assert!(error.contains("ProtocolVersion"), "{error}");
}

#[test]
fn certificates_are_reloaded_unless_they_are_bad() {
    let mut fixture = Fixture::start("");
    let mut early = fixture.connect();
    early.assert_served();

    fixture.authority = Authority::new();
    fixture.authority.install(fixture.directory.path());
    fixture.connect().assert_turned_away();
    assert_eq!(early.ask("refresh_certs"), "OK");
    fixture.server.await_log("reloaded the TLS certificates");
    fixture.connect().assert_served();

    fixture.authority = Authority::new();
    fixture.authority.install(fixture.directory.path());
    fixture.server.signal(Signal::HUP);
    fixture.server.await_log("reloaded the TLS certificates");
    fixture.connect().assert_served();

    fs::write(fixture.directory.path().join("key"), "").unwrap();
    assert!(early.ask("refresh_certs").contains("ERROR"));
    fixture.server.signal(Signal::HUP);
    fixture.server.await_log("keeping the old TLS certificates");
    fixture.connect().assert_served();
    early.assert_served();
}

#[test]
fn the_key_may_share_the_chains_file() {
    let Fixture { authority, directory, .. } = &Fixture::start("");
    let read = |name| fs::read_to_string(directory.path().join(name)).unwrap();
    let both = (read("key") + &read("chain")).replace('\n', "\r\n");
    fs::write(directory.path().join("both"), both).unwrap();
    let server = Server::start(directory, "-Z -o ssl_chain_cert=both");
    connect(server.addresses[0], &authority.client(&TLS13, None)).assert_served();
}

#[test]
fn bad_files_stop_the_start() {
    let directory = tempdir().unwrap();
    Authority::new().install(directory.path());
    for (option, expected) in [
        ("ssl_chain_cert=missing", "ssl_chain_cert missing"),
        ("ssl_chain_cert=key", "no certificate"),
        ("ssl_key=chain", "no unencrypted private key"),
        ("ssl_chain_cert=ca", "is not the key of"),
        ("ssl_ca_cert=key", "ssl_ca_cert key"),
        ("ssl_verify_mode=2", "ssl_ca_cert"),
    ] {
        assert_refused(&directory, &format!("{FLAGS},{option}"), expected);
    }
}
