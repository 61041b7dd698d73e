use rand::RngExt;

use super::*;
use crate::store::tests::dice;

/// The hash at each location.
impl Keys for Vec<u64> {
    fn load(&self, _: Location) -> u8 {
        0
    }

    fn hash_at(&self, location: Location) -> u64 {
        self[location.0]
    }
}

fn insert(index: &mut Index, hashes: &Vec<u64>, at: usize) {
    index.insert(hashes[at], Location(at));
    if index.is_due_a_step() {
        index.resize_step(|len| len, hashes);
    }
}

fn assert_holds_all(index: &Index, hashes: &Vec<u64>) {
    for (at, &hash) in hashes.iter().enumerate() {
        assert!(index.find(hash, |location| (location.0 == at).then_some(())).is_some());
    }
    let (mut next, mut scanned) = (Some(0), Vec::new());
    while let Some(first) = next {
        next = index.scan(first..=u64::MAX, hashes, |_, at| scanned.push(at.0)).checked_add(1);
    }
    scanned.sort_unstable();
    assert!(scanned.into_iter().eq(0..hashes.len()));
}

#[test]
fn hashes_that_all_fall_at_one_end_are_still_found_and_scanned() {
    let mut dice = dice(1);
    for end in [0, u64::MAX] {
        let (mut index, mut hashes) = (Index::default(), Vec::new());
        for at in 0..2000 {
            hashes.push(end ^ dice.random::<u64>() >> if at % 4 == 0 { 0 } else { 20 });
            insert(&mut index, &hashes, at);
            if at % 100 == 0 {
                assert_holds_all(&index, &hashes);
            }
        }
    }
}

#[test]
fn a_miss_meets_few_entries_however_long_the_table_turns_over() {
    let mut dice = dice(2);
    let len = 16 * GROUP_SLOTS * HIGHEST_LOAD_PERCENT / 100;
    let mut index = Index { table: Table::new(16 * GROUP_BUCKETS), ..Index::default() };
    let mut hashes: Vec<u64> = (0..len).map(|_| dice.random()).collect();
    (0..len).for_each(|at| insert(&mut index, &hashes, at));
    for at in (0..len).cycle().take(30 * len) {
        index.remove(hashes[at], Location(at));
        hashes[at] = dice.random();
        insert(&mut index, &hashes, at);
    }
    assert_holds_all(&index, &hashes);

    // Each bucket read offers about one entry in 28 times.
    let mut offers = 0;
    for _ in 0..28_000 {
        index.find(dice.random(), |_| {
            offers += 1;
            None::<()>
        });
    }
    assert!(offers < 3000, "{offers}");
}
