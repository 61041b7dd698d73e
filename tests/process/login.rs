//! The file of `-Y`.

use std::fs;

use rustix::process::Signal;
use tempfile::tempdir;

use crate::server::{Server, assert_refused};

fn admits(server: &Server, login: &str) -> bool {
    server.connect().ask(&format!("set login 0 0 {}\r\n{login}", login.len())) == "STORED"
}

#[test]
fn a_file_with_no_login_stops_the_start() {
    let directory = tempdir().unwrap();
    assert_refused(&directory, "-Y logins", "-Y logins");
    fs::write(directory.path().join("logins"), "\n").unwrap();
    assert_refused(&directory, "-Y logins", "-Y logins");
}

#[test]
fn a_hang_up_reloads_the_file_unless_it_is_bad() {
    let directory = tempdir().unwrap();
    let file = directory.path().join("logins");
    fs::write(&file, "ada:secret-one\n").unwrap();
    let mut server = Server::start(&directory, "-Y logins -vv");
    assert!(admits(&server, "ada secret-one") && !admits(&server, "ada secret-two"));

    fs::write(&file, "ada:secret-two\n").unwrap();
    server.signal(Signal::HUP);
    server.await_log("reloaded the logins");
    assert!(admits(&server, "ada secret-two") && !admits(&server, "ada secret-one"));

    fs::write(&file, "secret-three\n").unwrap();
    server.signal(Signal::HUP);
    server.await_log("keeping the old logins");
    assert!(admits(&server, "ada secret-two"));

    server.stop();
    assert_eq!(server.times_logged("secret-"), 0);
}
