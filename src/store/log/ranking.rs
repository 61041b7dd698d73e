//! Segments in the order of some score.

use super::SegmentId;

const UNRANKED: u32 = u32::MAX;

/// Some of the segments, in a binary heap that knows where each one is.
///
/// A segment mostly enters with the highest score, and most of a heap is leaves, so entering and
/// leaving take constant time on average. A stream of long values does both twice for each 64 KiB.
pub struct Ranking<Score> {
    heap: Vec<(Score, SegmentId)>,
    places: Vec<u32>,
}

impl<Score> Default for Ranking<Score> {
    fn default() -> Self {
        Self { heap: Vec::new(), places: Vec::new() }
    }
}

impl<Score: Copy + Ord> Ranking<Score> {
    /// Enters, moves or, with `None`, removes a segment.
    pub fn set(&mut self, id: SegmentId, score: Option<Score>) {
        if self.places.len() <= id.index() {
            self.places.resize(id.index() + 1, UNRANKED);
        }
        match (std::mem::replace(&mut self.places[id.index()], UNRANKED), score) {
            (UNRANKED, None) => {}
            (UNRANKED, Some(score)) => {
                self.heap.push((score, id));
                self.sift(self.heap.len() - 1, (score, id));
            }
            (place, Some(score)) => self.sift(place as usize, (score, id)),
            (place, None) => {
                if let Some(last) = self.heap.pop().filter(|last| last.1 != id) {
                    self.sift(place as usize, last);
                }
            }
        }
    }

    /// Moves a hole up or down until `entry` belongs there, and puts it in.
    fn sift(&mut self, mut hole: usize, entry: (Score, SegmentId)) {
        while hole > 0 && entry < self.heap[(hole - 1) / 2] {
            self.put(hole, self.heap[(hole - 1) / 2]);
            hole = (hole - 1) / 2;
        }
        let len = self.heap.len();
        while let Some(child) =
            (2 * hole + 1..len.min(2 * hole + 3)).min_by_key(|&at| self.heap[at])
            && self.heap[child] < entry
        {
            self.put(hole, self.heap[child]);
            hole = child;
        }
        self.put(hole, entry);
    }

    fn put(&mut self, place: usize, entry: (Score, SegmentId)) {
        self.heap[place] = entry;
        self.places[entry.1.index()] = place as u32;
    }

    /// The lowest score, and its segment.
    pub fn first(&self) -> Option<(Score, SegmentId)> {
        self.heap.first().copied()
    }

    /// Lowest score first.
    pub fn sorted(&self) -> impl DoubleEndedIterator<Item = SegmentId> + use<Score> {
        let mut entries = self.heap.clone();
        entries.sort_unstable();
        entries.into_iter().map(|(_, id)| id)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_first_is_always_the_lowest() {
        let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let (mut ranking, mut model) = (Ranking::default(), BTreeMap::new());
        for _ in 0..20_000 {
            let id = SegmentId(random.random_range(0..40));
            let score = random.random_bool(0.6).then(|| random.random_range(0..30u8));
            ranking.set(id, score);
            model.insert(id, score);
            let ranked = model.iter().filter_map(|(&id, &score)| Some((score?, id)));
            assert_eq!(ranking.first(), ranked.clone().min());
            assert_eq!(ranking.sorted().count(), ranked.count());
        }
    }
}
