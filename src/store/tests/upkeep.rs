//! Reclaiming what nobody reads.

use super::{key, until};
use crate::store::{MOST_PREFIX_FLUSHES, Scope, Store, TooManyFlushes};
use crate::time::{Deadline, Instant};

/// About half a millisecond.
const MOST_WORK_IN_A_SLICE: usize = 500_000;

fn prefix(name: &str) -> Scope {
    Scope::Prefix(name.as_bytes().into())
}

#[test]
fn totals_follow_expiry_within_two_seconds_in_short_slices() {
    for (value_len, count, keep_every) in [(12, 200_000, 2), (12, 200_000, 200_000), (9000, 999, 3)]
    {
        let mut store = Store::of(16);
        for number in 0..count {
            let deadline = if number % keep_every == 0 { Deadline::NEVER } else { until(1000) };
            store.set(&key(number), value_len, deadline);
        }
        store.idle_until(Instant(999));
        assert_eq!(store.usage().all.items, count);
        assert!(store.idle_until(Instant(3000)) < MOST_WORK_IN_A_SLICE);
        assert_eq!(store.usage().all.items, count / keep_every);
        store.assert_sound();
    }
}

#[test]
fn upkeep_takes_a_twentieth_of_the_time_however_much_is_due() {
    let mut store = Store::of(16);
    (0..200_000).for_each(|number| store.set(&key(number), 12, until([1000, 9000][number % 2])));
    store.advance(Instant(5000));
    let before = store.work();
    store.idle_until(Instant(5020));
    assert!((1..20_000_000 / 20).contains(&(store.work() - before)));
    assert!(store.usage().all.items > 100_000, "there was more to do");
}

#[test]
fn a_flush_ends_while_expiry_takes_all_of_upkeep() {
    let mut store = Store::of(16);
    (0..1000)
        .for_each(|number| store.set(format!("old:{number}").as_bytes(), 100, Deadline::NEVER));
    store.flush(prefix("old"), Instant(0)).unwrap();
    (0..200_000).for_each(|number| store.set(&key(number), 12, until([1000, 9000][number % 2])));
    store.advance(Instant(5000));
    store.idle_until(Instant(5020));
    assert_eq!(store.log.least_checked(), None);
    assert!(store.usage().all.items > 101_000, "there was more to do");
}

#[test]
fn a_shortened_deadline_is_reclaimed_as_soon() {
    let mut store = Store::of(2);
    (0..1000).for_each(|number| store.set(&key(number), 100, until(1_000_000)));
    store.find(&store.key(&key(1))).unwrap().set_deadline(until(10));
    store.idle_until(Instant(2010));
    assert_eq!(store.usage().all.items, 999);
}

#[test]
fn with_nothing_due_it_asks_for_no_wake_up() {
    let mut store = Store::of(2);
    (0..30_000).for_each(|number| store.set(&key(number), 100, Deadline::NEVER));
    store.set(b"timed", 1, until(60_000));
    store.idle_until(Instant(5000));
    assert!(store.upkeep().is_some_and(|due| due >= Instant(60_000)));
    store.idle_until(Instant(62_000));
    assert_eq!(store.upkeep(), None);
}

#[test]
fn a_flush_empties_the_totals_at_once_and_the_log_later() {
    let mut store = Store::of(8);
    (0..40_000).for_each(|number| store.set(&key(number), 100, Deadline::NEVER));
    let before = store.work();
    store.flush(Scope::All, Instant(0)).unwrap();
    assert!(store.work() - before < 1000);
    assert_eq!(store.usage().all.items, 0);
    assert!(store.idle_until(Instant(2000)) < MOST_WORK_IN_A_SLICE);
    assert_eq!(store.usage().segments, 0);
    assert!(store.usage().index_bytes <= 4096);
}

#[test]
fn flushed_items_give_way_before_live_ones() {
    let mut store = Store::of(2);
    (0..2000).for_each(|number| store.set(format!("kept:{number}").as_bytes(), 100, until(9)));
    (0..10_000).for_each(|number| store.set(&key(number), 100, Deadline::NEVER));
    store.flush(prefix("key"), Instant(0)).unwrap();
    (10_000..20_000).for_each(|number| store.set(&key(number), 100, Deadline::NEVER));
    assert_eq!(store.counters.evictions, 0);
}

#[test]
fn prefix_flushes_are_bounded_until_upkeep_retires_them() {
    let mut store = Store::of(2);
    store.set(b"kept", 1, Deadline::NEVER);
    for number in 0..MOST_PREFIX_FLUSHES {
        store.flush(prefix(&number.to_string()), Instant(0)).unwrap();
    }
    assert_eq!(store.flush(prefix("more"), Instant(0)), Err(TooManyFlushes));
    store.idle_until(Instant(100));
    assert_eq!(store.flush(prefix("more"), Instant(100)), Ok(()));
    assert!(store.has(b"kept"));
}
