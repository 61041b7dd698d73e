//! The real clock. Each bound holds however slow the machine is: a reply is judged only by times
//! that were read before its request and after its arrival.

use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::server::Server;

/// `exptime` must stand for `lifetime` from the moment that it is called.
fn assert_lasts(lifetime: Duration, exptime: impl Fn() -> String) {
    let server = Server::start(".", "");
    let mut client = server.connect();
    let earliest = Instant::now() + lifetime - Duration::from_millis(2);
    client.set("lock", &exptime(), "held");
    let latest = Instant::now() + lifetime;
    loop {
        let asked = Instant::now();
        if client.get("lock").is_none() {
            return assert!(Instant::now() >= earliest, "expired early");
        }
        assert!(asked < latest, "served {:?} late", asked - latest);
        thread::sleep(Duration::from_micros(200));
    }
}

#[test]
fn a_ttl_of_one_lasts_a_second() {
    assert_lasts(Duration::from_secs(1), || "1".into());
}

#[test]
fn a_ttl_of_a_quarter_lasts_a_quarter() {
    assert_lasts(Duration::from_millis(250), || "0.25".into());
}

#[test]
fn a_date_is_read_by_the_wall_clock() {
    let lifetime = Duration::from_millis(400);
    assert_lasts(lifetime, || {
        let date = SystemTime::UNIX_EPOCH.elapsed().unwrap() + lifetime;
        format!("{}.{:03}", date.as_secs(), date.subsec_millis())
    });
}

#[test]
fn a_sleeping_server_wakes_for_its_timeouts() {
    let server = Server::start(".", "-o idle_timeout=1");
    let start = Instant::now();
    assert_eq!(server.connect().line(), "");
    assert!(start.elapsed() >= Duration::from_millis(999));
}
