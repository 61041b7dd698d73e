//! Listing keys while the store changes.

use std::collections::BTreeMap;

use rand::RngExt;

use super::{dice, key};
use crate::store::Store;
use crate::time::{Deadline, Instant};

/// Lists with `change` between the calls. The keys below `stable` must each come exactly once.
fn list_during(store: &mut Store, stable: usize, mut change: impl FnMut(&mut Store)) {
    let (mut cursor, mut dice) = (store.cursor(), dice(1));
    let (mut times_seen, mut met_a_resize) = (BTreeMap::new(), false);
    while !cursor.is_done() {
        store.list(&mut cursor, |item| {
            *times_seen.entry(item.key.to_vec()).or_insert(0) += 1;
            dice.random_bool(0.99)
        });
        change(store);
        met_a_resize |= store.usage().index_is_resizing;
    }
    assert!(met_a_resize);
    assert!((0..stable).all(|number| times_seen.contains_key(&key(number))));
    assert!(times_seen.values().all(|&times| times == 1));
    store.assert_sound();
}

#[test]
fn lists_each_key_once_while_the_index_grows() {
    let mut store = Store::of(16);
    (0..3000).for_each(|number| store.set(&key(number), 10, Deadline::NEVER));
    let mut fresh = 3000..60_000;
    list_during(&mut store, 3000, |store| {
        fresh.by_ref().take(150).for_each(|number| store.set(&key(number), 10, Deadline::NEVER));
    });
}

#[test]
fn lists_each_key_once_while_the_index_shrinks_and_items_move() {
    let mut store = Store::of(16);
    (0..60_000).for_each(|number| store.set(&key(number), 10, Deadline::NEVER));
    let (mut doomed, mut now) = (2000..60_000, Instant(0));
    list_during(&mut store, 2000, |store| {
        doomed.by_ref().take(1000).for_each(|number| store.delete(&key(number)));
        store.set(&key(now.0 as usize % 2000), 10, Deadline::NEVER);
        now = now.plus_millis(1);
        store.idle_until(now);
    });
}

#[test]
fn deleting_keys_as_they_are_listed_empties_the_store() {
    let mut store = Store::of(16);
    (0..30_000).for_each(|number| store.set(&key(number), 10, Deadline::NEVER));
    let (mut cursor, mut keys, mut now) = (store.cursor(), Vec::new(), Instant(0));
    while !cursor.is_done() {
        store.list(&mut cursor, |item| {
            keys.push(item.key.to_vec());
            true
        });
        keys.drain(..).for_each(|key| store.delete(&key));
        now = now.plus_millis(5);
        store.idle_until(now);
    }
    assert_eq!(store.usage().all.items, 0);
}

#[test]
fn a_token_that_was_listed_survives_a_move() {
    let mut store = Store::of(2);
    (0..1000).for_each(|number| store.set(&key(number), 10, Deadline::NEVER));
    let tokens = |store: &mut Store| {
        let (mut cursor, mut tokens) = (store.cursor().showing_tokens(true), BTreeMap::new());
        while !cursor.is_done() {
            store.list(&mut cursor, |item| {
                tokens.insert(item.key.to_vec(), item.attributes.token).is_none()
            });
        }
        tokens
    };
    let before = tokens(&mut store);
    store.log.seal_all();
    store.log.issue_tokens_above(1 << 40);
    store.log.all_in_use().collect::<Vec<_>>().into_iter().for_each(|id| store.clean(id));
    assert_eq!(tokens(&mut store), before);
}
