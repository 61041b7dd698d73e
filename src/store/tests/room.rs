//! What a full cache promises.

use rand::RngExt;

use super::{dice, key, limits, until, write};
use crate::config::{Limits, MIB};
use crate::store::{End, NoRoom, Scope, Store, index};
use crate::time::{Deadline, Instant};

/// About a millisecond.
const MOST_WORK_IN_A_STEP: usize = 1_000_000;

/// What an item with a 20-byte key takes, with its header and its place in the index.
fn footprint(value_len: usize) -> usize {
    20 + value_len + if value_len > 128 { 40 } else { 10 } + index::BYTES_PER_ITEM
}

#[test]
fn a_store_into_a_full_cache_always_succeeds() {
    let (mut store, mut dice) = (Store::of(2), dice(1));
    for round in 0..40 {
        let value_len = [0, MIB, 100, 5000, MIB / 3][round % 5];
        for number in 0..(MIB / footprint(value_len)).clamp(3, 8000) {
            let key = key(dice.random_range(0..3) * 1_000_000 + number);
            store.set(&key, value_len, Deadline::NEVER);
            assert!(store.get(&key));
        }
        store.assert_sound();
    }
}

#[test]
fn the_longest_value_evicts_one_that_was_just_appended_to() {
    let mut store = Store::of(2);
    for number in 0..6 {
        store.set(&key(number), MIB - 1, Deadline::NEVER);
        store.assert_sound();
        let entry = store.find_with_room(&store.key(&key(number)), 1).unwrap();
        entry.extend(End::Back, b"!", write(Deadline::NEVER)).unwrap();
        assert!(store.get(&key(number)));
    }
}

#[test]
fn a_new_unread_item_outlasts_a_quarter_of_a_cache_of_writes() {
    for (value_len, read_share) in [(12, 0.0), (12, 0.9), (300, 1.0), (300, 0.5), (9000, 0.9)] {
        let (mut store, mut dice) = (Store::of(2), dice(2));
        let quarter = 2 * MIB / 4 / (26 + value_len);
        let mut unread = std::collections::VecDeque::new();
        for number in 0..10 * quarter {
            store.set(&key(number), value_len, Deadline::NEVER);
            if dice.random_bool(read_share) && number % 50 != 0 {
                store.get(&key(number));
                store.get(&key(number.saturating_sub(dice.random_range(1..3) * quarter) | 1));
            } else {
                unread.push_back(number);
            }
            if let Some(old) = unread.pop_front_if(|old| *old + quarter == number) {
                assert!(store.has(&key(old)), "{old} of {value_len} bytes, {read_share} read");
            }
        }
        assert!(store.counters.evictions > 0);
    }
}

#[test]
fn nothing_live_is_evicted_under_80_percent_whatever_the_churn() {
    for (mebibytes, value_len) in [(2, 12), (2, 100), (2, 200), (2, 3000), (16, 40_000)] {
        for churn in ["uniform", "hot", "deletes", "expiry"] {
            let (mut store, mut dice) = (Store::of(mebibytes), dice(3));
            let count = mebibytes * MIB * 79 / 100 / footprint(value_len);
            let mut keys: Vec<usize> = (0..count).collect();
            let deadline = |slot: usize, now: usize| match churn {
                "expiry" if slot.is_multiple_of(2) => until((now + count / 2) as u64),
                _ => Deadline::NEVER,
            };
            for slot in 0..count {
                store.set(&key(slot), value_len, deadline(slot, slot / 2));
            }
            for step in 0..3 * count {
                let slot = match churn {
                    "hot" => dice.random_range(0..count / 20) * 20,
                    "expiry" => step % (count / 2) * 2,
                    _ => dice.random_range(0..count),
                };
                let now = count / 2 + step + 1;
                store.advance(Instant(now as u64));
                if churn == "deletes" {
                    store.delete(&key(keys[slot]));
                }
                if matches!(churn, "deletes" | "expiry") {
                    keys[slot] = count + step;
                }
                store.set(&key(keys[slot]), value_len, deadline(slot, now));
            }
            assert_eq!(store.counters.evictions, 0, "{churn} churn of {value_len} bytes");
            store.assert_sound();
        }
    }
}

#[test]
fn items_in_use_survive_a_scan() {
    let mut store = Store::of(2);
    for number in 0..60_000 {
        store.set(&key(number), 100, Deadline::NEVER);
        assert!(store.get(&key(number % 3000)));
    }
    assert!(!store.has(&key(3000)));
}

#[test]
fn no_write_waits_for_more_than_a_short_step() {
    // Everything is read, so that eviction would like to spare it all.
    let mut store = Store::of(16);
    for number in 0..450_000 {
        let before = store.work();
        store.set(&key(number), 12, Deadline::NEVER);
        (0..3).for_each(|_| assert!(store.get(&key(number))));
        let work = store.work() - before;
        assert!(work < 2 * MOST_WORK_IN_A_STEP, "write {number} took {work}");
    }
    assert!(store.counters.evictions > 0);
}

/// A full cache of 100-byte items. Those that `is_doomed` picks are `doomed:` and end at 1000 ms.
fn full_cache(mebibytes: usize, is_doomed: impl Fn(usize) -> bool) -> Store {
    let mut store = Store::of(mebibytes);
    for number in 0..mebibytes * MIB / 120 {
        match is_doomed(number) {
            true => store.set(format!("doomed:{number:013}").as_bytes(), 100, until(1000)),
            false => store.set(&key(number), 100, until(1_000_000)),
        }
    }
    store
}

fn flush_the_doomed(store: &mut Store) {
    store.flush(Scope::Prefix(b"doomed".as_slice().into()), Instant(0)).unwrap();
}

/// Writes four long values, with no upkeep between, and returns the most work that one took.
fn longest_wait(store: &mut Store) -> usize {
    let wait = |number| {
        let before = store.work();
        store.set(&[number], 100_000, Deadline::NEVER);
        store.work() - before
    };
    (0..4).map(wait).max().unwrap()
}

#[test]
fn no_write_waits_for_a_search_of_the_whole_cache() {
    let mut store = full_cache(32, |_| false);
    flush_the_doomed(&mut store);
    assert!(longest_wait(&mut store) < 2 * MOST_WORK_IN_A_STEP);

    let mut store = full_cache(64, |number| number % 20 == 0);
    store.advance(Instant(1000));
    assert!(longest_wait(&mut store) < 2 * MOST_WORK_IN_A_STEP);
    store.assert_sound();
}

#[test]
fn a_write_finds_flushed_items_wherever_they_lie() {
    let patterns: [fn(usize) -> bool; 2] =
        [|number| number % 4 == 0, |number| (150_000..210_000).contains(&number)];
    for is_doomed in patterns {
        let mut store = full_cache(32, is_doomed);
        flush_the_doomed(&mut store);
        let evictions = store.counters.evictions;
        assert!(longest_wait(&mut store) < 2 * MOST_WORK_IN_A_STEP);
        assert_eq!(store.counters.evictions, evictions);
    }
}

#[test]
fn no_write_waits_for_the_index_to_grow() {
    let mut store = full_cache(16, |_| false);
    (0..16 * MIB / 120).step_by(4).for_each(|number| store.delete(&key(number)));
    let mut has_grown = false;
    for number in 1_000_000..1_060_000 {
        let before = store.work();
        store.set(&key(number), 0, Deadline::NEVER);
        assert!(store.work() - before < MOST_WORK_IN_A_STEP, "{}", store.work() - before);
        has_grown |= store.usage().index_is_resizing;
    }
    assert!(has_grown);
    store.assert_sound();
}

#[test]
fn overhead_is_under_20_bytes_for_each_small_item() {
    let mut store = Store::of(8);
    (0..250_000).for_each(|number| store.set(&key(number), 12, until(3_600_000)));
    let bytes_each = 8.0 * MIB as f64 / store.usage().all.items as f64;
    assert!(bytes_each < 32.0 + 20.0, "{bytes_each}");
}

#[test]
fn the_index_gives_way_when_items_get_larger() {
    let mut store = Store::of(2);
    (0..60_000).for_each(|number| store.set(&key(number), 0, Deadline::NEVER));
    (0..4000).for_each(|number| store.set(&key(number), 2000, Deadline::NEVER));
    assert!(store.usage().all.bytes > 2 * MIB * 9 / 10, "{:?}", store.usage());
}

#[test]
fn a_huge_cache_takes_memory_only_as_it_fills() {
    let mut store = Store::of(900_000);
    (0..1000).for_each(|number| store.set(&key(number), 100, Deadline::NEVER));
    let usage = store.usage();
    assert!(usage.segments * usage.segment_bytes + usage.index_bytes < MIB / 4);
    assert!((0..1000).all(|number| store.has(&key(number))));
}

#[test]
fn a_lowered_limit_is_reached_in_short_slices_and_keeps_what_is_used() {
    let mut store = Store::of(16);
    (0..100_000).for_each(|number| store.set(&key(number), 100, Deadline::NEVER));
    (0..1000).for_each(|number| assert!(store.get(&key(number))));
    store.set_memory_limit(2 * MIB);
    assert!(store.idle_until(Instant(5000)) < MOST_WORK_IN_A_STEP);
    assert!(store.bytes_with(store.log.segments_resident()) <= 2 * MIB, "{:?}", store.usage());
    assert!((0..1000).all(|number| store.has(&key(number))));
    store.assert_sound();
}

#[test]
fn sticky_items_stop_at_their_limit_and_outlast_everything() {
    let mut store = Store::new(Limits { sticky_bytes: MIB, ..limits(4) }, true, 7, 0);
    let mut stick =
        |number| store.put(&store.key(&key(number)), &[0; 1000], write(Deadline::STICKY));
    let count = (0..).take_while(|&number| stick(number).is_ok()).count();
    assert_eq!(stick(count), Err(NoRoom));
    assert!(stick(0).is_ok(), "one takes the place of another");
    assert!((MIB * 95 / 100..=MIB).contains(&store.usage().sticky.bytes));
    (count..count + 10_000).for_each(|number| store.set(&key(number), 1000, Deadline::NEVER));
    assert!((0..count).all(|number| store.has(&key(number))));
}

#[test]
fn a_store_that_may_not_evict_refuses_until_items_expire() {
    let mut store = Store::new(limits(2), false, 7, 0);
    let fill = |store: &mut Store, first: usize, deadline| {
        let mut put = |number| store.put(&store.key(&key(number)), &[0; 500], write(deadline));
        (first..).take_while(|&number| put(number).is_ok()).count()
    };
    let count = fill(&mut store, 0, until(1000));
    assert!(count * footprint(500) > 2 * MIB * 8 / 10);
    assert!((0..count).all(|number| store.has(&key(number))));
    store.advance(Instant(1000));
    assert!(fill(&mut store, count, until(2000)) >= count);
}

#[test]
fn a_full_ration_takes_a_write_that_is_no_larger() {
    for value_len in 1..8 {
        let limits = Limits { sticky_bytes: MIB / 16, ..limits(4) };
        let mut store = Store::new(limits, true, 7, 0);
        let mut stick = |number, len| {
            store.put(&store.key(&key(number)), &vec![0; len], write(Deadline::STICKY))
        };
        assert!((0..).any(|number| stick(number, value_len).is_err()));
        assert!(stick(0, value_len).is_ok());
        assert_eq!(stick(0, 100), Err(NoRoom));
    }
}
