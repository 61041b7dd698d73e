//! Segments by how much of them is garbage. Every overwrite may move one, so a move costs O(1).

use super::SegmentId;

/// Garbage is ranked in this many steps, so that most deaths leave the ranking alone.
pub const GARBAGE_STEPS: u8 = 32;

pub struct GarbageRanking {
    by_step: [Vec<SegmentId>; GARBAGE_STEPS as usize + 1],
    /// Each ranked segment's step, and its position there.
    places: Vec<Option<(u8, u32)>>,
}

impl Default for GarbageRanking {
    fn default() -> Self {
        Self { by_step: [const { Vec::new() }; _], places: Vec::new() }
    }
}

impl GarbageRanking {
    /// Enters, moves or, with `None`, removes a segment.
    pub fn set(&mut self, id: SegmentId, step: Option<u8>) {
        if self.places.len() <= id.index() {
            self.places.resize(id.index() + 1, None);
        }
        if let Some(place @ (step, position)) = self.places[id.index()] {
            let peers = &mut self.by_step[usize::from(step)];
            peers.swap_remove(position as usize);
            if let Some(moved) = peers.get(position as usize) {
                self.places[moved.index()] = Some(place);
            }
            // All segments may pass through every step, which must not each keep room for all.
            if peers.capacity() > 4 * peers.len() + 64 {
                peers.shrink_to(2 * peers.len());
            }
        }
        self.places[id.index()] = step.map(|step| {
            let peers = &mut self.by_step[usize::from(step)];
            peers.push(id);
            (step, peers.len() as u32 - 1)
        });
    }

    /// A segment on the highest step, and that step.
    pub fn most(&self) -> Option<(u8, SegmentId)> {
        let mut steps = self.by_step.iter().enumerate().rev();
        steps.find_map(|(step, peers)| Some((step as u8, *peers.first()?)))
    }
}
