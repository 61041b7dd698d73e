//! Starting, and where the server listens.

use std::fs;
use std::io::{BufRead, Read};
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;

use tempfile::tempdir;

use crate::client::Client;
use crate::server::{Server, assert_refused, command};

#[test]
fn one_line_says_where_it_listens_and_how_to_open_it_wider() {
    let server = Server::start(".", "");
    assert_eq!(server.addresses[0].ip(), Ipv4Addr::LOCALHOST);
    assert!(server.log.len() == 1 && server.log[0].contains("-l 0.0.0.0"), "{:?}", server.log);
    server.connect().assert_served();
}

#[test]
fn help_and_version_go_to_standard_output() {
    for (flag, expected) in [("-h", "Network:"), ("-V", env!("CARGO_PKG_VERSION"))] {
        let output = command(".", flag).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty());
        assert!(String::from_utf8(output.stdout).unwrap().contains(expected));
    }
}

#[test]
fn a_failure_to_start_is_one_line() {
    let first = Server::start(".", "");
    let taken = first.addresses[0];
    assert_refused(".", &format!("-p {}", taken.port()), &format!("cannot listen on {taken}"));
    assert_refused(".", &format!("--metrics {taken}"), "--metrics: cannot listen");
    assert_refused(".", "--nonsense", "--nonsense");
    assert_refused(".", "-B http", "--protocol");
    assert_refused(".", "-P missing/pid", "-P missing/pid");
}

#[test]
fn a_port_can_be_taken_again_at_once() {
    let mut first = Server::start(".", "");
    let mut client = first.connect();
    client.assert_served();
    first.stop();
    Server::start(".", &format!("-l {}", first.addresses[0])).connect().assert_served();
}

#[test]
fn several_listeners_share_one_cache() {
    let server = Server::start(".", "-l 127.0.0.1,127.0.0.1:0 -l localhost");
    assert!(server.addresses.len() >= 3);
    server.connect().set("shared", "0", "yes");
    for &address in &server.addresses {
        assert_eq!(Client::tcp(address).get("shared").as_deref(), Some("yes"));
    }
}

#[test]
fn the_environment_replaces_only_the_default_address() {
    let count = |flags| {
        let mut command = command(".", flags);
        Server::spawn(command.env("LAPSED_LISTEN", "127.0.0.1,127.0.0.1")).ready().addresses.len()
    };
    assert_eq!((count(""), count("-l 127.0.0.1")), (2, 1));
}

#[test]
fn ignored_flags_share_one_line() {
    let server = Server::start(".", "-t 4 -U 0 -o modern,slab_automove=1");
    assert_eq!(server.log.len(), 2);
    assert_eq!(server.times_logged("-t, -U 0, -o modern, -o slab_automove"), 1);
}

#[test]
fn metrics_have_a_listener_of_their_own() {
    let server = Server::start(".", "--metrics 127.0.0.1:0");
    let mut scraper = Client::tcp(server.addresses[1]);
    assert!(scraper.ask("GET /metrics HTTP/1.1\r\nConnection: close\r\n").contains(" 200 "));
    assert!(scraper.0.by_ref().lines().any(|line| line.unwrap() == "memcached_up 1"));
}

#[test]
fn a_unix_socket_has_its_mode_turns_tcp_off_and_is_removed() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("socket");
    for (flags, mode) in [("-s socket -l 127.0.0.1", 0o700), ("-s socket -a 766", 0o766)] {
        let mut server = Server::start(&directory, flags);
        assert_eq!(server.addresses, []);
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, mode);
        Client::unix(&path).assert_served();
        server.stop();
        assert!(!path.exists());
    }
}

#[test]
fn only_a_stale_socket_is_replaced() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("socket");
    let first = Server::start(&directory, "-s socket");
    assert_refused(&directory, "-s socket", "another server");
    Client::unix(&path).assert_served();

    drop(first);
    assert!(path.exists());
    let _second = Server::start(&directory, "-s socket");
    Client::unix(&path).assert_served();

    fs::write(directory.path().join("notes"), "mine").unwrap();
    assert_refused(&directory, "-s notes", "not a socket");
    assert_eq!(fs::read(directory.path().join("notes")).unwrap(), b"mine");
}
