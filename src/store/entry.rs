//! One live item, and what can be done to it.

use super::log::{Attributes, Chunks, Item, Link, Location, Marks, Placement, Token, ValueRef};
use super::{Cause, NoRoom, Store, Write};
use crate::time::Deadline;

/// An end of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Front,
    Back,
}

/// A live item. No method here evicts or moves any other.
pub struct Entry<'s> {
    store: &'s mut Store,
    hash: u64,
    item: Item,
}

impl<'s> Entry<'s> {
    #[inline]
    pub(super) fn new(store: &'s mut Store, hash: u64, item: Item) -> Self {
        Self { store, hash, item }
    }

    /// The token among them may change, until [`Marks::TOKEN_SEEN`] is set.
    #[inline]
    pub fn attributes(&self) -> Attributes {
        self.item.attributes
    }

    #[inline]
    pub fn value_len(&self) -> usize {
        self.item.header.value_len()
    }

    /// What the item counts for in `stats`.
    pub fn size(&self) -> usize {
        self.item.header.item_len()
    }

    #[inline(always)]
    pub fn value(&self) -> ValueRef {
        self.store.log.value_of(&self.item)
    }

    #[inline(always)]
    pub fn chunks(&self) -> Chunks<'_> {
        self.store.chunks(self.value())
    }

    /// The value, unless it is long enough to lie in pieces.
    #[inline(always)]
    pub fn whole_value(&self) -> Option<&[u8]> {
        self.store.log.whole_value(&self.item)
    }

    /// Sets a mark if `on`, and otherwise leaves it as it is.
    #[inline(always)]
    pub fn mark_if(&mut self, mark: Marks, on: bool) {
        if on {
            self.item.attributes.marks = self.item.attributes.marks.with(mark, true);
            self.store.log.save_marks(&self.item);
        }
    }

    /// Counts a fetch, which delays eviction.
    #[inline(always)]
    pub fn mark_used(&mut self) {
        let now = self.store.log.now.seconds();
        let Attributes { marks, last_access, .. } = &mut self.item.attributes;
        (*marks, *last_access) = (marks.with(Marks::FETCHED, true).warmed(), now);
        if !self.store.log.try_save_use(&self.item) {
            self.widen(move |attributes| attributes.last_access = now);
        }
    }

    /// Delays eviction as a use does, without being one.
    #[inline(always)]
    pub fn mark_wanted(&mut self) {
        self.item.attributes.marks = self.item.attributes.marks.warmed();
        self.store.log.save_marks(&self.item);
    }

    /// The deadline has not passed, and is sticky only if the item is.
    #[inline(always)]
    pub fn set_deadline(&mut self, deadline: Deadline) {
        self.item.attributes.deadline = deadline;
        if !self.store.log.try_save_deadline(&self.item) {
            self.widen(move |attributes| attributes.deadline = deadline);
        }
    }

    /// Moves the item to a record that holds the attribute that did not fit.
    #[inline(always)]
    fn widen(&mut self, change: impl FnOnce(&mut Attributes)) {
        // It decodes the item again, or all of it would have to be kept on the usual path too.
        #[cold]
        #[inline(never)]
        fn moved(
            store: &mut Store,
            hash: u64,
            location: Location,
            change: impl FnOnce(&mut Attributes),
        ) -> Item {
            let item = store.log.item(location, store.log.header(location));
            let mut attributes = item.attributes;
            change(&mut attributes);
            store.move_item(
                hash,
                &item,
                attributes,
                store.placement_after_move(store.log.id_at(location)),
            )
        }
        self.item = moved(self.store, self.hash, self.item.location, change);
    }

    /// Writes the item again with `bytes` added to its value, and returns its new token.
    pub fn extend(self, end: End, bytes: &[u8], write: Write) -> Result<u64, NoRoom> {
        let prepared = self.store.prepare(write);
        if !bytes.is_empty() && !self.store.fits(bytes.len(), prepared.2.queue, None) {
            return Err(NoRoom);
        }
        Ok(self.succeed(end, bytes, prepared))
    }

    /// Marks the item stale and not yet won, under a new token. This is no use of it.
    pub fn invalidate(self, deadline: Deadline, token: Option<u64>) {
        let Attributes { flags, marks, last_access, .. } = self.item.attributes;
        let marks = Marks::STALE.with(Marks::FETCHED, marks.has(Marks::FETCHED));
        let (attributes, token, to) = self.store.prepare(Write { flags, deadline, marks, token });
        self.succeed(End::Back, &[], (Attributes { last_access, ..attributes }, token, to));
    }

    fn succeed(self, end: End, bytes: &[u8], prepared: (Attributes, Token, Placement)) -> u64 {
        let Self { store, hash, item } = self;
        let (mut attributes, token, to) = prepared;
        attributes.marks = attributes.marks.with_heat(store.inherited_heat(&item));
        let end = match end {
            End::Front => Link::Next,
            End::Back => Link::Previous,
        };
        let new = store.log.extend(&item, (end, bytes), attributes, token, to);
        store.index.relocate(hash, item.location, new.location);
        store.count_write(new.header.record_len() + bytes.len());
        new.attributes.token
    }

    #[inline]
    pub fn remove(self, cause: Cause) {
        self.store.depart(self.hash, &self.item, cause, self.store.log.now);
    }
}
