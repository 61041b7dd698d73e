//! `get`, `gat`, `touch`, `mg` and `setattr`.

use super::lifetime::Term;
use super::put::Draft;
use super::replies::LENT_BYTES;
use super::{Cache, Call, Flow, Outcome, facts};
use crate::protocol::{Facts, Failure, Get};
use crate::store::{Entry, Marks};
use crate::time::{Deadline, Exptime};

impl Cache {
    #[inline(always)]
    pub(super) fn get(&mut self, call: &mut Call<'_>, get: &Get) -> Outcome {
        let options = get.options();
        let term = self.optional_term(options.exptime)?;
        let create = self.optional_term(options.create)?;
        let recache_before =
            options.recache.map_or(Deadline::PAST, |time| self.recache_before(time));
        let Some(mut entry) = self.store.find(call.key) else {
            self.count_lookup(call, get, false);
            return self.create_on_miss(call, *get, create.ok_or(Failure::NotFound)?);
        };
        let mut facts = facts(entry.attributes(), entry.value_len(), self.now);
        let with_value = get.sends_value(facts.token);
        if with_value && !call.replies.has_room_for(facts.value_len) {
            return Ok(Flow::NeedsRoom);
        }

        // First, because what follows may move the item, and only a seen token moves with it.
        entry.mark_if(Marks::TOKEN_SEEN, call.request.shows_token());
        if let Some(term) = term {
            facts.deadline = retime(&mut entry, term)?;
        }
        facts.wins =
            get.may_win && !facts.was_won && (facts.is_stale || facts.deadline < recache_before);
        entry.mark_if(Marks::WON, facts.wins);
        if !options.peek {
            entry.mark_used();
        }

        call.reply().begin_hit(&facts, with_value);
        let stillbirth = term.and_then(Term::stillbirth);
        if with_value {
            match entry.whole_value() {
                Some(value) => _ = call.replies.out.bytes(value),
                None if facts.value_len >= LENT_BYTES && stillbirth.is_none() => {
                    call.replies.lend(entry.value(), facts.value_len)
                }
                None => entry.chunks().for_each(|chunk| _ = call.replies.out.bytes(chunk)),
            }
        }
        call.reply().end_hit(with_value);
        self.count_lookup(call, get, true);
        if let Some(stillbirth) = stillbirth {
            self.bury(call, stillbirth);
        }
        Ok(Flow::Next)
    }

    #[inline(never)]
    fn create_on_miss(&mut self, call: &mut Call<'_>, get: Get, term: Term) -> Outcome {
        let draft = Draft {
            flags: 0,
            term,
            marks: Marks::WON.with(Marks::FETCHED, !get.options().peek),
            token: get.options().token,
        };
        let created = self.write(call, &[], draft).map_err(|_| Failure::NotFound)?;
        let facts = Facts { was_fetched: false, was_won: false, wins: true, ..created };
        let with_value = get.sends_value(facts.token);
        call.reply().begin_hit(&facts, with_value);
        call.reply().end_hit(with_value);
        Ok(Flow::Next)
    }

    #[inline(always)]
    fn count_lookup(&mut self, call: &Call<'_>, get: &Get, is_hit: bool) {
        if get.options().exptime.is_some() {
            self.stats.touch.count(is_hit);
        } else {
            self.stats.get.count(is_hit);
            if !is_hit {
                let absence = super::inspect::absence(self.store.departure(call.key));
                self.stats.get_misses_by_cause[absence as usize] += 1;
            }
        }
        if self.counts_prefixes {
            self.stats.by_prefix.count(call.key.bytes, |counts| counts.get.count(is_hit));
        }
    }

    /// An item that ends before this is due to be computed again.
    fn recache_before(&self, time: Exptime) -> Deadline {
        match self.term(time) {
            Ok(Term::Until(deadline)) if deadline < Deadline::NEVER => deadline,
            _ => Deadline::PAST,
        }
    }

    pub(super) fn set_exptime(&mut self, call: &mut Call<'_>, exptime: Exptime) -> Outcome {
        let term = self.term(exptime)?;
        let mut entry = self.store.find(call.key).ok_or(Failure::NotFound)?;
        retime(&mut entry, term).map_err(|_| Failure::BadAttribute)?;
        if let Some(stillbirth) = term.stillbirth() {
            self.bury(call, stillbirth);
        }
        call.done()
    }
}

/// Gives an item a new deadline. If its term is over, burying it is left to the caller.
#[inline(always)]
fn retime(entry: &mut Entry<'_>, term: Term) -> Outcome<Deadline> {
    if let Term::Until(deadline) = term.may_replace(entry.attributes().deadline)? {
        entry.set_deadline(deadline);
    }
    Ok(term.deadline())
}
