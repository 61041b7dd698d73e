//! The stores, and the one way in which any command writes an item.

use super::lifetime::Term;
use super::{Cache, Call, Flow, Outcome, check_token, facts};
use crate::protocol::{Facts, Failure, Mode, Put};
use crate::store::{Attributes, Cause, End, Marks, NoRoom, Write};
use crate::time::{Deadline, Exptime, Lifetime, LongTtl, Now};

/// An item about to be written, but for its key and value.
#[derive(Clone, Copy)]
pub(super) struct Draft {
    pub flags: u32,
    pub term: Term,
    pub marks: Marks,
    pub token: Option<u64>,
}

impl Draft {
    #[inline]
    pub fn new(flags: u32, term: Term, token: Option<u64>) -> Self {
        Self { flags, term, marks: Marks::default(), token }
    }

    /// The next version of an item, with its flags and deadline.
    pub fn succeeding(old: &Attributes, token: Option<u64>) -> Self {
        Self::new(old.flags, Term::Until(old.deadline), token)
    }

    #[inline(always)]
    pub fn to_write(self, call: &Call<'_>) -> Write {
        let marks = self.marks.with(Marks::TOKEN_SEEN, call.request.shows_token());
        Write { flags: self.flags, deadline: self.term.deadline(), marks, token: self.token }
    }
}

impl From<NoRoom> for Failure {
    fn from(_: NoRoom) -> Self {
        Self::NoRoom
    }
}

impl Cache {
    #[inline(always)]
    pub(super) fn put(&mut self, call: &mut Call<'_>, put: &Put<'_>) -> Outcome {
        if self.counts_prefixes {
            self.stats.by_prefix.count(call.key.bytes, |counts| counts.sets += 1);
        }
        let facts = match put.exptime {
            Some(exptime) if put.is_unconditional() => {
                let draft = Draft::new(put.flags, self.term(exptime)?, put.token);
                self.stats.cmd_set += 1;
                // The client meant to replace the old value, so nobody may read it again.
                self.write(call, put.value, draft)
                    .inspect_err(|_| self.store.bury(call.key, Cause::Refused))?
            }
            _ => self.put_conditionally(call, put)?,
        };
        call.reply().written(&facts);
        Ok(Flow::Next)
    }

    pub(super) fn too_large(&mut self, call: &Call<'_>, is_unconditional: bool) -> Outcome {
        self.stats.store_too_large += 1;
        if is_unconditional {
            self.store.bury(call.key, Cause::Refused);
        }
        Ok(Flow::Next)
    }

    #[inline(never)]
    fn put_conditionally(&mut self, call: &Call<'_>, put: &Put<'_>) -> Outcome<Facts> {
        if self.is_existence_probe(put) {
            return self.probe(call);
        }
        let new =
            self.optional_term(put.exptime)?.map(|term| Draft::new(put.flags, term, put.token));
        self.stats.cmd_set += 1;
        if put.mode.extends() {
            return self.extend(call, put, new);
        }
        let new = new.expect("only an append has no exptime");
        let old = self.store.find(call.key).map(|mut entry| {
            // A lock that is still contended is still in use.
            if put.mode == Mode::Add {
                entry.mark_wanted();
            }
            entry.attributes()
        });
        let draft = match (put.compare, put.mode, old) {
            (Some(token), ..) => self.swap(put, token, old, new)?,
            (None, Mode::Add, Some(_)) | (None, Mode::Replace, None) => {
                return Err(Failure::NotStored);
            }
            _ => new,
        };
        self.write(call, put.value, draft)
    }

    /// What a compare-and-swap is to write.
    fn swap(
        &mut self,
        put: &Put<'_>,
        token: u64,
        old: Option<Attributes>,
        new: Draft,
    ) -> Outcome<Draft> {
        let old = old.ok_or(Failure::NotFound).inspect_err(|_| self.stats.cas.misses += 1)?;
        let draft = if put.stale_if_outdated && (1..old.token).contains(&token) {
            let marks = Marks::STALE.with(Marks::WON, old.marks.has(Marks::WON));
            Draft { marks, term: Term::Until(old.deadline), ..new }
        } else {
            check_token(Some(token), &old).inspect_err(|_| self.stats.cas_badval += 1)?;
            new
        };
        self.stats.cas.hits += 1;
        Ok(draft)
    }

    fn extend(&mut self, call: &Call<'_>, put: &Put<'_>, on_miss: Option<Draft>) -> Outcome<Facts> {
        let Some(entry) = self.store.find_with_room(call.key, put.value.len()) else {
            return self.write(call, put.value, on_miss.ok_or(Failure::NotStored)?);
        };
        let old = entry.attributes();
        check_token(put.compare, &old)?;
        let value_len = entry.value_len() + put.value.len();
        if value_len > self.config.limits.value_bytes {
            return Err(Failure::NotStored);
        }
        let write = Draft::succeeding(&old, put.token).to_write(call);
        let end = if put.mode == Mode::Append { End::Back } else { End::Front };
        let token = entry.extend(end, put.value, write)?;
        self.stats.total_items += 1;
        Ok(written(write, token, value_len, self.now))
    }

    /// libmemcached tests for a key with an empty `add` at a date in 1970.
    fn is_existence_probe(&self, put: &Put<'_>) -> bool {
        let probe = Exptime::EXISTENCE_PROBE;
        put.mode == Mode::Add
            && put.value.is_empty()
            && put.exptime == Some(probe)
            && matches!(probe.lifetime(self.now, LongTtl::Date, false), Lifetime::Over(_))
    }

    /// Answers as an `add` would, and leaves no trace.
    fn probe(&mut self, call: &Call<'_>) -> Outcome<Facts> {
        self.stats.cmd_set += 1;
        if self.store.find(call.key).is_some() {
            return Err(Failure::NotStored);
        }
        let write = Draft::new(0, Term::Until(Deadline::PAST), None).to_write(call);
        Ok(written(write, self.store.spend_token(), 0, self.now))
    }

    /// Stores an item, or, if its term is over, leaves the key absent.
    #[inline(always)]
    pub(super) fn write(&mut self, call: &Call<'_>, value: &[u8], draft: Draft) -> Outcome<Facts> {
        let write = draft.to_write(call);
        let token = match draft.term {
            Term::Until(_) => self.store.put(call.key, value, write)?,
            Term::Over(stillbirth) => {
                self.bury(call, stillbirth);
                draft.token.unwrap_or_else(|| self.store.spend_token())
            }
        };
        self.stats.total_items += 1;
        Ok(written(write, token, value.len(), self.now))
    }
}

#[inline(always)]
fn written(write: Write, token: u64, value_len: usize, now: Now) -> Facts {
    let Write { flags, deadline, marks, .. } = write;
    facts(
        Attributes { marks, last_access: now.instant.seconds(), deadline, flags, token },
        value_len,
        now,
    )
}
