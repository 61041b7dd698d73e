//! What is seen while warming may be out of date by the time that it is used.

use crate::store::tests::write;
use crate::store::{Key, Scope, Store};
use crate::time::{Deadline, Instant};

fn warmed<'a>(store: &Store, key: &'a [u8]) -> Key<'a> {
    let mut keys = [store.key(key)];
    store.warm(&mut keys, 0);
    keys[0]
}

#[test]
fn a_warmed_key_finds_what_was_written_since() {
    let mut store = Store::of(2);
    store.set(b"k", 1, Deadline::NEVER);
    let key = warmed(&store, b"k");
    store.set(b"k", 2, Deadline::NEVER);
    assert_eq!(store.find(&key).map(|entry| entry.value_len()), Some(2));
    store.delete(b"k");
    assert!(store.find(&key).is_none());
}

#[test]
fn a_value_that_looks_like_a_record_is_not_taken_for_one() {
    let mut store = Store::of(2);
    store.set(b"a", 100, Deadline::NEVER);
    store.set(b"k", 1, Deadline::NEVER);
    let key = warmed(&store, b"k");
    store.flush(Scope::All, Instant(0)).unwrap();
    store.idle_until(Instant(100));

    // The segment is used again, and this value's end lies where the record of `k` did.
    let value = [&[b'v'; 100][..], &[0, 0, 1, 6, 0, 0], b"k", b"forged"].concat();
    store.put(&store.key(b"a"), &value, write(Deadline::NEVER)).unwrap();
    assert!(store.find(&key).is_none());
}
