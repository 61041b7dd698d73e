//! Filling an empty store with the items of an earlier one.

use super::log::{Attributes, Marks, Placement, Queue, Token};
use super::{Key, NoRoom, Store};

impl Store {
    /// No token that the store has issued is higher.
    pub fn last_token(&self) -> u64 {
        self.log.last_token()
    }

    /// Only while the store is empty.
    pub fn issue_tokens_above(&mut self, token: u64) {
        self.log.issue_tokens_above(token);
    }

    /// Takes items in the order of [`items_by_worth`](Self::items_by_worth). So each counts as
    /// older than those before it, and is refused rather than push one of them out.
    pub fn restore(
        &mut self,
        key: &Key<'_>,
        value: &[u8],
        mut attributes: Attributes,
        proven: bool,
    ) -> Result<(), NoRoom> {
        let queue = match (attributes.deadline.is_sticky(), proven) {
            (true, _) => Queue::Sticky,
            (false, true) => Queue::Main,
            (false, false) => Queue::Carried,
        };
        if !self.fits_widened(key.bytes.len() + value.len(), queue) {
            return Err(NoRoom);
        }
        while self.is_short_of(value.len()) {
            if !self.index.is_resizing() && !self.index_has_room_to_give() {
                return Err(NoRoom);
            }
            self.resize_index_step();
        }
        if !attributes.marks.has(Marks::TOKEN_SEEN) {
            // Any token will do, and the one that its place implies takes no room.
            attributes.token = 0;
        }
        let age = self.policy.written_bytes() - self.log.totals_of(queue).bytes as u64;
        self.insert(key, value, attributes, Token::Kept, Placement { queue, age });
        Ok(())
    }
}
