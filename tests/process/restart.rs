//! The file of `-e`. Its contents are the simulator's and the fuzzer's business.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use tempfile::{TempDir, tempdir};

use crate::server::{Server, assert_refused};

const NOTES: &[u8] = b"these are somebody's notes, and not a saved cache at all";

/// A directory whose file `cache` holds `dog`.
fn saved() -> (TempDir, PathBuf) {
    let directory = tempdir().unwrap();
    let mut server = Server::start(&directory, "-e cache");
    server.connect().assert_served();
    server.stop();
    let file = directory.path().join("cache");
    (directory, file)
}

#[test]
fn the_file_is_private_and_exists_only_between_runs() {
    let (directory, file) = saved();
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);

    let mut server = Server::start(&directory, "-e cache -A");
    let mut client = server.connect();
    assert_eq!(client.get("dog").as_deref(), Some("32"));
    assert!(!file.exists());
    client.send("shutdown\r\n");
    assert!(server.wait().success() && file.exists());
}

#[test]
fn downtime_counts_against_deadlines() {
    let directory = tempdir().unwrap();
    let mut server = Server::start(&directory, "-e cache");
    server.connect().set("brief", "0.5", "x");
    server.connect().set("lasting", "3600", "x");
    server.stop();
    thread::sleep(Duration::from_millis(500));
    let server = Server::start(&directory, "-e cache");
    assert_eq!(server.connect().get("brief"), None);
    assert_eq!(server.connect().get("lasting").as_deref(), Some("x"));
}

#[test]
fn a_crash_brings_nothing_back() {
    let (directory, _) = saved();
    drop(Server::start(&directory, "-e cache"));
    let mut server = Server::start(&directory, "-e cache");
    assert_eq!(server.connect().get("dog"), None);
    server.stop();
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn a_failed_start_leaves_the_file_alone() {
    let (directory, file) = saved();
    let before = fs::read(&file).unwrap();
    let other = Server::start(&directory, "");
    assert_refused(&directory, &format!("-e cache -l {}", other.addresses[0]), "cannot listen");
    assert_refused(&directory, "-e cache -P missing/pid", "-P");
    assert_refused(&directory, "-e cache -Y missing", "-Y");
    assert_eq!(fs::read(&file).unwrap(), before);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}

#[test]
fn a_cut_or_empty_file_is_logged_and_removed() {
    for kept in [0.0, 0.9] {
        let (directory, file) = saved();
        let bytes = fs::read(&file).unwrap();
        fs::write(&file, &bytes[..(bytes.len() as f64 * kept) as usize]).unwrap();
        let server = Server::start(&directory, "-e cache");
        assert_eq!(server.times_logged(" WARN "), 1, "{:?}", server.log);
        assert!(!file.exists());
        server.connect().assert_served();
    }
}

#[test]
fn what_is_not_ours_stops_the_start_and_is_left_alone() {
    let directory = tempdir().unwrap();
    let path = |name| directory.path().join(name);
    fs::write(path("notes"), NOTES).unwrap();
    fs::create_dir(path("folder")).unwrap();
    symlink("notes", path("link")).unwrap();
    assert_refused(&directory, "-e notes", "memcached");
    assert_refused(&directory, "-e folder", "not a regular file");
    assert_refused(&directory, "-e link", "not a regular file");
    assert_eq!(fs::read(path("link")).unwrap(), NOTES);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 3);
}

#[test]
fn an_unwritable_path_is_reported_at_the_start() {
    let directory = tempdir().unwrap();
    assert_refused(&directory, "-e missing/cache", "-e missing/cache: cannot write");
}

#[test]
fn two_servers_cannot_share_a_path() {
    let (directory, file) = saved();
    let mut first = Server::start(&directory, "-e cache");
    assert_refused(&directory, "-e cache", "another lapsed");
    first.stop();
    assert!(file.exists());
}

#[test]
fn a_save_that_would_replace_a_file_fails() {
    let directory = tempdir().unwrap();
    let mut server = Server::start(&directory, "-e cache");
    fs::write(directory.path().join("cache"), NOTES).unwrap();
    server.signal(Signal::TERM);
    assert_eq!(server.wait().code(), Some(1));
    assert_eq!(server.times_logged("cannot save the cache to cache"), 1);
    assert_eq!(fs::read(directory.path().join("cache")).unwrap(), NOTES);
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
}
