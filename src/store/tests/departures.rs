//! Why a key is absent.

use super::{key, until};
use crate::store::{Cause, Scope, Store};
use crate::time::{Deadline, Instant, UnixTime};

fn why(store: &mut Store, key: &[u8]) -> Option<(Cause, u64)> {
    assert!(!store.has(key));
    store.departure(&store.key(key)).map(|departure| (departure.cause, departure.seconds_ago))
}

#[test]
fn names_the_latest_cause_and_when_it_struck() {
    let mut store = Store::of(2);
    let date = Cause::DeadOnArrival(UnixTime(1_000_000_000_000));
    store.set(b"expired", 1, until(2000));
    store.set(b"flushed", 1, until(4000));
    store.bury(&store.key(b"deleted"), Cause::Refused);
    store.set(b"deleted", 1, Deadline::NEVER);
    store.delete(b"deleted");
    store.bury(&store.key(b"dated"), date);
    store.flush(Scope::All, Instant(3000)).unwrap();
    store.advance(Instant(10_000));

    assert_eq!(why(&mut store, b"expired"), Some((Cause::Expired, 8)));
    assert_eq!(why(&mut store, b"flushed"), Some((Cause::Flushed, 7)));
    assert_eq!(why(&mut store, b"deleted"), Some((Cause::Deleted, 10)));
    assert_eq!(why(&mut store, b"dated"), Some((date, 10)));
    assert_eq!(why(&mut store, b"stranger"), None);
}

#[test]
fn remembers_recent_evictions_and_forgets_the_oldest_first() {
    let mut store = Store::of(2);
    (0..40_000).for_each(|number| store.set(&key(number), 100, Deadline::NEVER));
    let gone = store.counters.evictions as usize;
    let evicted = Some((Cause::EvictedOnProbation, 0));
    assert!((gone - 200..gone).all(|number| why(&mut store, &key(number)) == evicted));
    assert!((0..200).all(|number| why(&mut store, &key(number)).is_none()));
}

#[test]
fn names_a_wrong_cause_less_than_once_in_ten_thousand() {
    let mut store = Store::of(2);
    (0..20_000).for_each(|number| store.delete(&key(number)));
    let strangers = 1_000_000..1_300_000;
    let wrong = strangers.clone().filter(|&number| why(&mut store, &key(number)).is_some());
    assert!(wrong.count() < strangers.len() / 10_000);
}
