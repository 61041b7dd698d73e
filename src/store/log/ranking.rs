//! Segments in the order of some score.

use std::collections::BTreeSet;

use super::SegmentId;

/// Some of the segments, lowest score first.
pub struct Ranking<Score> {
    order: BTreeSet<(Score, SegmentId)>,
    scores: Vec<Option<Score>>,
}

impl<Score> Default for Ranking<Score> {
    fn default() -> Self {
        Self { order: BTreeSet::new(), scores: Vec::new() }
    }
}

impl<Score: Copy + Ord> Ranking<Score> {
    /// Enters, moves or, with `None`, removes a segment.
    pub fn set(&mut self, id: SegmentId, score: Option<Score>) {
        if self.scores.len() <= id.index() {
            self.scores.resize(id.index() + 1, None);
        }
        let old = std::mem::replace(&mut self.scores[id.index()], score);
        if old != score {
            old.map(|old| self.order.remove(&(old, id)));
            score.map(|score| self.order.insert((score, id)));
        }
    }

    pub fn first(&self) -> Option<(Score, SegmentId)> {
        self.order.first().copied()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = SegmentId> + '_ {
        self.order.iter().map(|&(_, id)| id)
    }
}
