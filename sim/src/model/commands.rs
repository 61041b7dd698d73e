//! What each request does to one key.

use lapsed::Config;

use super::{
    Cause, Counter, DAY, Deadline, Item, Luck, Meaning, Moment, Outcome, Slot, State, Status, Tally,
};
use crate::request::{Bytes, Dialect, Exptime, Request, Verb};
use crate::situation::{Situation, Situations};

/// One request, run on one key at one moment.
pub(crate) struct Attempt<'a> {
    pub config: &'a Config,
    pub request: &'a Request,
    pub now: Moment,
    pub luck: Luck,
    pub written_before: u64,
    pub state: &'a mut State,
    pub tally: &'a mut Tally,
    pub situations: &'a mut Situations,
}

type Tried<T = Outcome> = Result<T, Status>;

impl Attempt<'_> {
    pub fn run(mut self) -> Outcome {
        self.catch_up();
        let tried = match self.request.verb {
            Verb::Get | Verb::Touch | Verb::SetAttributes => self.get(),
            Verb::Set | Verb::Add | Verb::Replace | Verb::Append | Verb::Prepend => self.store(),
            Verb::Increment | Verb::Decrement => self.count(),
            Verb::Delete => self.delete(),
            Verb::FlushAll => self.flush(0),
            Verb::FlushPrefix(prefix) => self.flush(prefix.split(':').count()),
            Verb::Dump(_) if !self.config.dump_enabled => Err(Status::Disabled),
            Verb::GetAttributes | Verb::Dump(_) => self.item().map(|item| self.show(item)),
            Verb::Explain => Ok(self.outcome(Status::Done, self.state.slot.clone())),
            Verb::Stats | Verb::Verbatim => unreachable!("they act on no key"),
        };
        tried.unwrap_or_else(|status| {
            if status == Status::NoRoom && self.request.verb != Verb::Get {
                self.situations.note(Situation::NoRoom);
                self.tally.count(Counter::NoRoom);
            }
            self.outcome(status, self.state.slot.clone())
        })
    }

    fn catch_up(&mut self) {
        let now = self.now.uptime;
        if let Slot::Live(item) = &self.state.slot {
            let is_flush_at = |uptime| self.state.flushes.contains(&Some(uptime));
            let is_deadline = |uptime: i64| item.deadline == Deadline::At(uptime.into());
            let is_far =
                matches!(item.deadline, Deadline::At(end) if end - i128::from(now) > 1000 << 31);
            self.situations.note_if(is_deadline(now + 1), Situation::LastMillisecond);
            self.situations.note_if(is_deadline(now), Situation::AtDeadline);
            self.situations.note_if(is_flush_at(now + 1), Situation::BeforeFlush);
            self.situations.note_if(is_flush_at(now), Situation::AtFlush);
            self.situations.note_if(is_far, Situation::FarDeadline);
            if self.luck.evicted {
                self.situations.note(Situation::Evicted);
                self.state.slot = Slot::Gone(Cause::Evicted, item.used_at..=now);
            }
        }
        self.state.catch_up(now);
        if self.luck.forgotten {
            self.state.forget();
        }
        let is_evicted = matches!(self.state.slot, Slot::Gone(Cause::Evicted, _));
        let is_explained = is_evicted && self.request.verb == Verb::Explain;
        self.situations.note_if(is_explained, Situation::EvictionExplained);
    }

    /// `get`, `gat`, `touch`, `setattr` and `mg`.
    fn get(&mut self) -> Tried {
        let request = self.request;
        let is_access = request.verb != Verb::SetAttributes;
        self.check_exptimes()?;
        let found = self.item();
        if let Ok(item) = &found {
            self.check_stickiness(item)?;
        }
        if is_access {
            self.count_lookup(found.is_ok());
        }
        let (mut item, mut won) = match (found, request.create) {
            (Ok(item), _) => (item, false),
            (Err(_), Some(_)) => (self.new_item(Bytes::default())?, true),
            (Err(status), None) => return Err(status),
        };
        let exptime = request.create.filter(|_| won).or(request.exptime);
        if let Some(exptime) = exptime {
            item.deadline = self.deadline(exptime);
        }
        if request.dialect == Dialect::Meta && !item.claimed {
            let is_ending = match (item.deadline, request.recache.map(|time| self.deadline(time))) {
                (Deadline::At(end), Some(Deadline::At(soon))) => end < soon,
                _ => false,
            };
            won |= item.stale || is_ending;
        }
        self.situations.note_if(won, Situation::RecacheWon);
        let outcome = Outcome { won, ..self.show(item.clone()) };
        item.claimed |= won;
        if is_access && !request.peek {
            item =
                Item { fetched: true, used_at: self.now.uptime, blur: 0, new_since: None, ..item };
        }
        self.put(item, exptime);
        Ok(outcome)
    }

    fn store(&mut self) -> Tried {
        let Request { verb, compare, .. } = *self.request;
        let tried = self.try_store();
        let is_refused = matches!(tried, Err(Status::TooLarge | Status::NoRoom));
        if is_refused && verb == Verb::Set && compare.is_none() {
            self.remove(Cause::Refused);
        }
        tried
    }

    fn try_store(&mut self) -> Tried {
        let request = self.request;
        let Request { verb, compare, .. } = *request;
        if request.value.len() > self.config.limits.value_bytes {
            self.situations.note(Situation::TooLarge);
            self.tally.count(Counter::TooLarge);
            return Err(Status::TooLarge);
        }
        if verb == Verb::Add && request.value.is_empty() && self.is_probe() {
            self.tally.count(Counter::Sets);
            self.situations.note_if(self.item().is_err(), Situation::ExistenceProbe);
            let absent = self.outcome(Status::Done, Slot::Unknown);
            return self.item().map_or(Ok(absent), |_| Err(Status::NotStored));
        }
        // Text has an exptime for an append, which means nothing.
        if !verb.joins() || request.create.is_some() {
            self.check_exptimes()?;
        }
        self.tally.count(Counter::Sets);
        let (item, exptime) = match (verb, self.item()) {
            (Verb::Add, Ok(_)) => return Err(Status::NotStored),
            (Verb::Append | Verb::Prepend, Ok(old)) => {
                self.check_token(&old)?;
                let value = match verb {
                    Verb::Append => [&old.value[..], &request.value].concat(),
                    _ => [&request.value[..], &old.value].concat(),
                };
                if value.len() > self.config.limits.value_bytes {
                    return Err(Status::NotStored);
                }
                (self.rewritten(&old, value.into())?, None)
            }
            (Verb::Append | Verb::Prepend, Err(_)) => {
                let exptime = request.create.ok_or(Status::NotStored)?;
                (self.new_item(request.value.clone())?, Some(exptime))
            }
            (Verb::Set | Verb::Replace, Ok(old)) if compare.is_some() => self.swap(&old)?,
            (Verb::Set | Verb::Replace, Err(status)) if compare.is_some() => {
                self.tally.count(Counter::CasMisses);
                return Err(status);
            }
            (Verb::Replace, Err(_)) => return Err(Status::NotStored),
            _ => (self.new_item(request.value.clone())?, request.exptime),
        };
        Ok(self.write(item, exptime))
    }

    /// A compare-and-swap on a key that is there.
    fn swap(&mut self, old: &Item) -> Tried<(Item, Option<Exptime>)> {
        let request = self.request;
        let is_older = match old.token {
            Some(token) => request.compare < Some(token),
            None => request.compare <= Some(self.state.token_floor) || self.luck.token_is_above,
        };
        let is_stale = request.invalidate && is_older;
        if !is_stale {
            self.check_token(old).inspect_err(|_| self.tally.count(Counter::CasOutdated))?;
        }
        self.tally.count(Counter::CasHits);
        let new = self.new_item(request.value.clone())?;
        self.situations.note_if(is_stale, Situation::StaleWrite);
        Ok(match is_stale {
            true => {
                (Item { deadline: old.deadline, stale: true, claimed: old.claimed, ..new }, None)
            }
            false => (new, request.exptime),
        })
    }

    fn count(&mut self) -> Tried {
        let request = self.request;
        let (hits, misses) = match request.verb {
            Verb::Increment => (Counter::IncrementHits, Counter::IncrementMisses),
            _ => (Counter::DecrementHits, Counter::DecrementMisses),
        };
        self.check_exptimes()?;
        let Ok(old) = self.item() else {
            request.create.ok_or(Status::NotFound).inspect_err(|_| self.tally.count(misses))?;
            let item = self.new_item(request.initial.to_string().as_bytes().into())?;
            return Ok(self.write(item, request.create));
        };
        self.check_token(&old)?;
        let number = str::from_utf8(&old.value).ok().and_then(|text| text.parse::<u64>().ok());
        let number = number.ok_or(Status::NotANumber)?;
        self.check_stickiness(&old)?;
        let (number, wrapped) = match request.verb {
            Verb::Increment => number.overflowing_add(request.delta),
            _ => (number.saturating_sub(request.delta), false),
        };
        self.situations.note_if(wrapped, Situation::CounterWrapped);
        self.tally.count(hits);
        let item = self.rewritten(&old, number.to_string().as_bytes().into())?;
        Ok(self.write(item, request.exptime))
    }

    fn delete(&mut self) -> Tried {
        let request = self.request;
        self.check_exptimes()?;
        let found = self.item().and_then(|item| self.check_token(&item).map(|()| item));
        let mut item = found.inspect_err(|_| self.tally.count(Counter::DeleteMisses))?;
        if request.invalidate {
            self.check_stickiness(&item)?;
        }
        if request.empty {
            item = self.new_item(Bytes::default())?;
        }
        if request.invalidate {
            (item.stale, item.claimed, item.token) = (true, false, request.new_token);
        } else {
            self.tally.count(Counter::DeleteHits);
        }
        if request.invalidate || request.empty {
            return Ok(self.write(item, request.exptime));
        }
        self.remove(Cause::Deleted);
        Ok(self.outcome(Status::Done, Slot::Unknown))
    }

    fn flush(&mut self, depth: usize) -> Tried {
        if !self.config.flush_enabled {
            return Err(Status::Disabled);
        }
        self.check_exptimes()?;
        let due = match self.deadline(self.request.exptime.unwrap_or_default()) {
            Deadline::At(uptime) => i64::try_from(uptime).unwrap_or(i64::MAX),
            Deadline::Never | Deadline::Sticky => self.now.uptime,
        };
        let was_pending = self.state.flushes[depth].replace(due).is_some();
        let removes = due == self.now.uptime && self.item().is_ok();
        self.situations.note_if(was_pending, Situation::FlushReplaced);
        self.situations.note_if(removes && depth > 0, Situation::PrefixFlushed);
        self.state.catch_up(self.now.uptime);
        Ok(self.outcome(Status::Done, Slot::Unknown))
    }

    fn item(&self) -> Tried<Item> {
        self.state.slot.item().cloned().ok_or(Status::NotFound)
    }

    fn new_item(&self, value: Bytes) -> Tried<Item> {
        let item = Item {
            deadline: Deadline::Never,
            token: self.request.new_token,
            flags: self.request.flags,
            used_at: self.now.uptime,
            blur: 0,
            fetched: false,
            stale: false,
            claimed: false,
            new_since: Some(self.written_before),
            value,
        };
        if self.luck.no_room { Err(Status::NoRoom) } else { Ok(item) }
    }

    /// `old` with another value.
    fn rewritten(&self, old: &Item, value: Bytes) -> Tried<Item> {
        let Item { deadline, flags, .. } = *old;
        Ok(Item { deadline, flags, new_since: None, ..self.new_item(value)? })
    }

    /// Stores an item, with a new deadline if there is an exptime.
    fn write(&mut self, mut item: Item, exptime: Option<Exptime>) -> Outcome {
        if let Some(exptime) = exptime {
            item.deadline = self.deadline(exptime);
        }
        self.put(item.clone(), exptime);
        self.show(item)
    }

    /// Stores an item, unless the exptime that it was just given leaves it no life.
    fn put(&mut self, item: Item, exptime: Option<Exptime>) {
        self.state.slot = Slot::Live(item);
        let Some(exptime) = exptime else { return };
        match self.meaning(exptime) {
            Meaning::Negative => self.remove(Cause::Expired),
            Meaning::WrappedNegative => {
                self.situations.note(Situation::WrappedNegative);
                self.remove(Cause::WrappedNegative);
            }
            Meaning::PastDate => {
                self.situations.note(Situation::DeadOnArrival);
                self.tally.count(Counter::DeadOnArrival);
                self.remove(Cause::DeadOnArrival(exptime));
            }
            Meaning::LongDuration(_) => self.situations.note(Situation::LongTtlAsDuration),
            _ => {
                self.situations.note_if(exptime == Exptime::millis(30 * DAY), Situation::ThirtyDays)
            }
        }
    }

    fn remove(&mut self, cause: Cause) {
        self.state.slot = Slot::Gone(cause, self.now.uptime..=self.now.uptime);
    }

    fn count_lookup(&mut self, is_hit: bool) {
        let is_touch = self.request.exptime.is_some();
        self.tally.count(if is_touch { Counter::Touches } else { Counter::Gets });
        self.tally.count(match (is_touch, is_hit) {
            (true, true) => Counter::TouchHits,
            (true, false) => Counter::TouchMisses,
            (false, true) => Counter::GetHits,
            (false, false) => Counter::GetMisses,
        });
        if !is_touch && !is_hit {
            self.tally.count(match self.state.slot {
                Slot::Gone(Cause::Expired | Cause::WrappedNegative, _) => Counter::MissesExpired,
                Slot::Gone(Cause::DeadOnArrival(_), _) => Counter::MissesDeadOnArrival,
                Slot::Gone(Cause::Evicted, _) => Counter::MissesEvicted,
                Slot::Gone(Cause::Deleted, _) => Counter::MissesDeleted,
                Slot::Gone(Cause::Flushed, _) => Counter::MissesFlushed,
                Slot::Gone(Cause::Refused, _) => Counter::MissesRefused,
                _ => Counter::MissesUnknown,
            });
        }
    }

    /// Whether the exptime is libmemcached's, and a past date as libmemcached expects.
    fn is_probe(&self) -> bool {
        self.request.exptime == Some(Exptime::millis(31 * DAY)) && self.now.wall >= 31 * DAY
    }

    fn check_token(&mut self, item: &Item) -> Tried<()> {
        if self.request.compare.is_none() {
            Ok(())
        } else if self.request.compare == item.token {
            self.situations.note(Situation::TokenMatched);
            Ok(())
        } else {
            self.situations.note(Situation::TokenOutdated);
            Err(Status::Exists)
        }
    }

    fn check_exptimes(&mut self) -> Tried<()> {
        let mut exptimes = [self.request.exptime, self.request.create].into_iter().flatten();
        let is_rejected = exptimes.any(|exptime| self.meaning(exptime) == Meaning::Rejected);
        self.situations.note_if(is_rejected, Situation::LongTtlRejected);
        if is_rejected { Err(Status::ExptimeRejected) } else { Ok(()) }
    }

    /// A new exptime cannot make an item sticky or unsticky.
    fn check_stickiness(&mut self, item: &Item) -> Tried<()> {
        let new = self.request.exptime.map_or(item.deadline, |exptime| self.deadline(exptime));
        let changes = (new == Deadline::Sticky) != (item.deadline == Deadline::Sticky);
        self.situations.note_if(changes, Situation::StickyKept);
        if changes { Err(Status::StickinessFixed) } else { Ok(()) }
    }

    fn meaning(&self, exptime: Exptime) -> Meaning {
        Meaning::of(exptime, self.request.dialect, self.now, self.config)
    }

    fn deadline(&self, exptime: Exptime) -> Deadline {
        self.meaning(exptime).deadline(self.now)
    }

    fn show(&self, item: Item) -> Outcome {
        self.outcome(Status::Done, Slot::Live(item))
    }

    fn outcome(&self, status: Status, slot: Slot) -> Outcome {
        Outcome { status, slot, won: false, token_floor: self.state.token_floor, now: self.now }
    }
}
