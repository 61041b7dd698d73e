use super::blocks::BlockWriter;
use super::format::{Header, ItemHead, MAGIC, Moment};
use super::{LoadError, load, save};
use crate::config::{Limits, MIB};
use crate::store::tests::{key, limits, until, write};
use crate::store::{Attributes, Marks, Scope, Store, Write};
use crate::time::{Boot, Deadline, Instant, Now, UnixTime};

/// What [`sample`] saved when the format was fixed. It must load for ever: never write it again.
const VERSION_1: &[u8] = include_bytes!("version-1.restart");

const SAVED: Now = Now { instant: Instant(50_000), unix: UnixTime(1_800_000_000_000) };
const FIRST_BOOT: Boot = Boot { id: 1, process_start_millis: 7000 };
const WITH_STICKY: Limits = Limits { memory_bytes: 4 * MIB, value_bytes: MIB, sticky_bytes: MIB };

/// A process whose clocks, at its instant 100, have moved this far since the save.
fn later(boot_id: u128, boot_millis: u64, wall_millis: i64) -> (Now, Option<Boot>) {
    let now = Now { instant: Instant(100), unix: UnixTime(SAVED.unix.0 + wall_millis) };
    (now, Some(Boot { id: boot_id, process_start_millis: 57_000 + boot_millis - 100 }))
}

fn saved(store: &mut Store) -> Vec<u8> {
    let mut file = Vec::new();
    save(store, SAVED, Some(FIRST_BOOT), &mut file).unwrap();
    file
}

fn loaded_at(file: &[u8], limits: Limits, (now, boot): (Now, Option<Boot>)) -> Store {
    let mut store = Store::new(limits, true, 8, 0);
    load(&mut store, now, boot, file).unwrap();
    store.assert_sound();
    store
}

fn loaded(file: &[u8], limits: Limits) -> Store {
    loaded_at(file, limits, later(1, 0, 0))
}

fn item(store: &mut Store, key: &[u8]) -> Option<(Vec<u8>, Attributes)> {
    let entry = store.find(&store.key(key))?;
    Some((entry.chunks().collect::<Vec<_>>().concat(), entry.attributes()))
}

fn deadline(store: &mut Store, key: &[u8]) -> Option<Deadline> {
    item(store, key).map(|(_, attributes)| attributes.deadline)
}

fn every_mark() -> Marks {
    let marks = [Marks::FETCHED, Marks::TOKEN_SEEN, Marks::STALE, Marks::WON];
    marks.into_iter().fold(Marks::default().with_heat(2), |all, mark| all.with(mark, true))
}

fn sample() -> Store {
    let mut store = Store::new(WITH_STICKY, true, 7, 1_000_000);
    store.advance(Instant(20_000));
    let marked =
        Write { flags: u32::MAX, marks: every_mark(), token: Some(42), ..write(until(60_000)) };
    store.put(&store.key(b"timed"), b"\0\r\n\xff", marked).unwrap();
    store.set(b"untimed", 0, Deadline::NEVER);
    store.set(b"sticky", 300, Deadline::STICKY);
    store.set(b"user:1", 1, Deadline::NEVER);
    store.set(b"expired", 1, until(50_000));
    store.flush(Scope::Prefix(b"user"[..].into()), Instant(70_000)).unwrap();
    store.flush(Scope::Unprefixed, Instant(80_000)).unwrap();
    store.flush(Scope::All, Instant(90_000)).unwrap();
    store
}

#[test]
fn version_1_and_a_new_file_both_give_back_the_sample() {
    for file in [VERSION_1, &saved(&mut sample())] {
        let mut store = loaded_at(file, WITH_STICKY, later(1, 4000, 4000));
        let attributes = Attributes {
            marks: every_mark(),
            last_access: -34,
            deadline: until(6100),
            flags: u32::MAX,
            token: 42,
        };
        assert_eq!(item(&mut store, b"timed"), Some((b"\0\r\n\xff".to_vec(), attributes)));
        assert_eq!(deadline(&mut store, b"untimed"), Some(Deadline::NEVER));
        assert_eq!(deadline(&mut store, b"sticky"), Some(Deadline::STICKY));
        assert_eq!(item(&mut store, b"sticky").unwrap().0, [b'v'; 300]);
        assert_eq!(store.usage().all.items, 4);
        assert!(item(&mut store, b"untimed").unwrap().1.token > 1_000_000);
        let flushes = [
            (Instant(16_100), Scope::Prefix(b"user"[..].into())),
            (Instant(26_100), Scope::Unprefixed),
            (Instant(36_100), Scope::All),
        ];
        assert!(store.pending_flushes().eq(&flushes));
    }
}

#[test]
fn downtime_is_by_the_boot_clock_on_one_boot_and_by_the_wall_clock_across_boots() {
    let timed = |when| deadline(&mut loaded_at(VERSION_1, WITH_STICKY, when), b"timed");
    assert_eq!(timed(later(1, 9999, -3_600_000)), Some(until(101)));
    assert_eq!(timed(later(1, 10_000, 0)), None);
    assert_eq!(timed(later(2, 0, 3000)), Some(until(7099)));
    assert_eq!(timed((later(1, 0, 3000).0, None)), Some(until(7099)));
}

#[test]
fn a_negative_downtime_drops_timed_items_and_runs_pending_flushes() {
    let mut store = Store::of(2);
    store.set(b"timed", 1, until(u64::MAX));
    store.set(b"untimed", 1, Deadline::NEVER);
    store.set(b"user:1", 1, Deadline::NEVER);
    store.flush(Scope::Prefix(b"user"[..].into()), Instant(u64::MAX)).unwrap();
    let mut store = loaded_at(&saved(&mut store), limits(2), later(2, 0, -1));
    assert!(!store.has(b"timed") && !store.has(b"user:1") && store.has(b"untimed"));
}

#[test]
fn a_flush_that_fell_due_in_the_downtime_takes_its_items() {
    let mut store = loaded_at(VERSION_1, WITH_STICKY, later(1, 20_000, 0));
    assert!(!store.has(b"user:1") && store.has(b"untimed"));
}

#[test]
fn new_tokens_are_above_all_old_ones() {
    let mut old = sample();
    let mut store = loaded(&saved(&mut old), WITH_STICKY);
    assert!(item(&mut store, b"untimed").unwrap().1.token > old.last_token());
    let token = store.put(&store.key(b"new"), b"", write(Deadline::NEVER)).unwrap();
    assert!(token > old.last_token());
}

#[test]
fn a_full_cache_comes_back_nearly_whole_and_still_evicts_oldest_first() {
    for value_len in [12, 1000, 100_000] {
        let (mut old, count) = (Store::of(4), 6 * MIB / (40 + value_len));
        (0..count).for_each(|number| old.set(&key(number), value_len, Deadline::NEVER));
        let mut store = loaded(&saved(&mut old), limits(4));
        let held = store.usage().all.items;
        assert!(held * 100 >= old.usage().all.items * 97, "{held} of {:?}", old.usage());
        (0..held / 2).for_each(|number| store.set(&key(number), value_len, Deadline::NEVER));
        assert!((count - held / 3..count).all(|number| store.has(&key(number))));
    }
}

#[test]
fn a_smaller_memory_keeps_sticky_then_used_then_new_items() {
    let mut old = Store::new(Limits { memory_bytes: 16 * MIB, ..WITH_STICKY }, true, 7, 0);
    (0..100).for_each(|number| old.set(&key(number), 1000, Deadline::STICKY));
    (100..10_000).for_each(|number| old.set(&key(number), 1000, Deadline::NEVER));
    (100..1000).for_each(|number| assert!(old.get(&key(number))));
    let mut store = loaded(&saved(&mut old), WITH_STICKY);
    assert!((0..1000).chain(7500..10_000).all(|number| store.has(&key(number))));
    assert!((1000..6000).all(|number| !store.has(&key(number))));
}

#[test]
fn a_full_ration_comes_back_whole_though_every_token_was_seen() {
    for (deadline, may_evict) in [(Deadline::STICKY, true), (Deadline::NEVER, false)] {
        let mut old = Store::new(WITH_STICKY, may_evict, 7, 0);
        let seen = Write { marks: every_mark(), ..write(deadline) };
        let count = (0..).map_while(|n| old.put(&old.key(&key(n)), b"value", seen).ok()).count();
        let mut store = Store::new(WITH_STICKY, may_evict, 8, 1 << 60);
        let (now, boot) = later(1, 100_000_000, 0);
        load(&mut store, now, boot, &saved(&mut old)[..]).unwrap();
        assert_eq!(store.usage().all.items, count);
    }
}

#[test]
fn items_over_the_new_limits_are_skipped() {
    for limits in [limits(2), Limits { value_bytes: 299, ..WITH_STICKY }] {
        let mut store = loaded(VERSION_1, limits);
        assert!(!store.has(b"sticky") && store.has(b"timed") && store.has(b"untimed"));
    }
}

#[test]
fn no_cut_or_changed_byte_loads_bad_data() {
    for at in 0..VERSION_1.len() {
        assert_eq!(loaded(&VERSION_1[..at], WITH_STICKY).usage().all.items, 0);
    }
    for at in MAGIC.len() + 4..VERSION_1.len() {
        let mut file = VERSION_1.to_vec();
        file[at] ^= 1 << (at % 8);
        assert_eq!(loaded(&file, WITH_STICKY).usage().all.items, 0);
    }
}

#[test]
fn the_items_before_a_cut_or_a_missing_block_load() {
    let mut old = Store::of(4);
    (0..1000).for_each(|number| old.set(&key(number), 1000, Deadline::NEVER));
    let file = saved(&mut old);
    let (header_end, block) = (16 + 8 + 44, 8 + 65_536);
    let gap = header_end + 8 * block;
    for file in [&file[..gap + 99], &[&file[..gap], &file[gap + block..]].concat()] {
        assert_eq!(loaded(file, limits(4)).usage().all.items, 8 * 65_536 / (23 + 20 + 1000));
    }
}

#[test]
fn a_last_token_that_leaves_no_room_for_more_is_damage() {
    let mut file = VERSION_1[..16].to_vec();
    let mut out = BlockWriter::new(&mut file);
    let header = Header { saved: Moment::new(SAVED, None), last_token: u64::MAX, flushes: vec![] };
    header.write(&mut out).and(ItemHead::write_end(&mut out)).and(out.finish()).unwrap();
    assert_eq!(loaded(&file, limits(2)).last_token(), Store::of(2).last_token());
}

#[test]
fn foreign_newer_and_unreadable_files_are_refused() {
    struct Broken;
    impl std::io::Read for Broken {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            Err(std::io::Error::other("the disk failed"))
        }
    }
    let load = |input: &mut dyn std::io::Read| load(&mut Store::of(2), SAVED, None, input);
    assert!(matches!(load(&mut &[0; 4096][..]), Err(LoadError::Foreign)));
    assert!(matches!(load(&mut &b"hi"[..]), Err(LoadError::Foreign)));
    let newer = [&MAGIC[..], &[2, 0, 0, 0]].concat();
    assert!(matches!(load(&mut &newer[..]), Err(LoadError::Newer { version: 2 })));
    let mut failing = std::io::Read::chain(&VERSION_1[..200], Broken);
    assert!(matches!(load(&mut failing), Err(LoadError::Io(_))));
}

#[test]
fn a_full_disk_fails_the_save() {
    assert!(save(&mut sample(), SAVED, None, &mut [0; 200][..]).is_err());
}
