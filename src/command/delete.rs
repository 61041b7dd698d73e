//! `delete`, `md` and the flushes.

use super::lifetime::Term;
use super::put::Draft;
use super::{Cache, Call, Outcome, check_token};
use crate::protocol::{Delete, Failure, FlushScope};
use crate::store::{Cause, Marks, Scope};
use crate::time::{Deadline, Exptime};

impl Cache {
    pub(super) fn delete(&mut self, call: &mut Call<'_>, delete: &Delete) -> Outcome {
        if self.counts_prefixes {
            self.stats.by_prefix.count(call.key.bytes, |counts| counts.deletes += 1);
        }
        let term = self.optional_term(delete.exptime)?;
        let found = self.store.find(call.key).ok_or(Failure::NotFound);
        let entry = found
            .and_then(|entry| check_token(delete.compare, &entry.attributes()).map(|()| entry))
            .inspect_err(|_| self.stats.delete.misses += 1)?;
        let old = entry.attributes();
        if let Some(term) = term.filter(|_| delete.invalidate) {
            term.may_replace(old.deadline)?;
        }
        self.stats.delete.hits += u64::from(!delete.invalidate);

        match (delete.empty_with_flags, term.unwrap_or(Term::Until(old.deadline))) {
            (Some(flags), _) => {
                let term = term.unwrap_or(Term::Until(Deadline::NEVER));
                let marks = Marks::default().with(Marks::STALE, delete.invalidate);
                self.write(call, &[], Draft { flags, term, marks, token: delete.token })?;
            }
            _ if !delete.invalidate => entry.remove(Cause::Deleted),
            (None, Term::Until(deadline)) => entry.invalidate(deadline, delete.token),
            (None, Term::Over(stillbirth)) => self.bury(call, stillbirth),
        }
        call.done()
    }

    pub(super) fn flush(
        &mut self,
        call: &mut Call<'_>,
        scope: FlushScope<'_>,
        delay: Exptime,
    ) -> Outcome {
        self.stats.cmd_flush += 1;
        if !self.config.flush_enabled {
            return Err(Failure::FlushDisabled);
        }
        let due = self.term(delay)?.deadline().instant().unwrap_or_default().max(self.now());
        let scope = match scope {
            FlushScope::All => Scope::All,
            FlushScope::Unprefixed => Scope::Unprefixed,
            FlushScope::Prefix(prefix) => Scope::Prefix(prefix.into()),
        };
        self.store.flush(scope, due).map_err(|_| Failure::TooManyFlushes)?;
        call.done()
    }
}
