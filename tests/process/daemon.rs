//! `-d` and `-u`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};

use nix::unistd::{User, geteuid};
use rustix::process::{Pid, Signal, getsid, kill_process};
use tempfile::tempdir;

use crate::client::Client;
use crate::server::{Server, assert_refused, eventually};

/// Stops a daemon, even if its test fails.
struct Daemon(Pid);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::TERM);
    }
}

#[test]
fn the_parent_exits_once_the_daemon_serves() {
    let directory = tempdir().unwrap();
    let pid_file = directory.path().join("pid");
    let mut parent = Server::start(&directory, "-d -P pid -e cache");
    let pid = fs::read_to_string(&pid_file).unwrap();
    let daemon = Daemon(Pid::from_raw(pid.trim().parse().unwrap()).unwrap());
    assert!(parent.wait().success());
    assert_eq!(getsid(Some(daemon.0)).unwrap(), daemon.0);
    assert_eq!(parent.connect().stat("pid"), pid.trim());

    drop(daemon);
    eventually("the daemon's exit", || !pid_file.exists());
    assert!(directory.path().join("cache").exists());
}

#[test]
fn a_daemon_that_fails_to_start_says_so() {
    let directory = tempdir().unwrap();
    let first = Server::start(&directory, "");
    assert_refused(&directory, &format!("-d -P pid -l {}", first.addresses[0]), "cannot listen");
    fs::write(directory.path().join("notes"), "these are somebody's notes, not a cache").unwrap();
    assert_refused(&directory, "-d -P pid -e notes", "-e notes");
    assert!(!directory.path().join("pid").exists());
}

#[test]
fn only_root_changes_its_user() {
    let directory = tempdir().unwrap();
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o777)).unwrap();
    let expected = if geteuid().is_root() {
        assert_refused(&directory, "-u no-such-user", "-u no-such-user");
        User::from_name("nobody").unwrap().unwrap().uid
    } else {
        Server::start(&directory, "-u no-such-user").stop();
        geteuid()
    };
    let _server = Server::start(&directory, "-u nobody -s socket -P pid");
    Client::unix(directory.path().join("socket")).assert_served();
    for file in ["socket", "pid"] {
        assert_eq!(fs::metadata(directory.path().join(file)).unwrap().uid(), expected.as_raw());
    }
}
