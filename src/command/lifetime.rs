//! Giving items their deadlines, and the 30-day trap.

use super::{Cache, Call, Outcome};
use crate::protocol::Failure;
use crate::time::{Deadline, Exptime, Lifetime, Stillbirth};

/// What an exptime that was accepted gives an item.
#[derive(Clone, Copy)]
pub(super) enum Term {
    Until(Deadline),
    /// The command replies as usual, and then the key is absent.
    Over(Stillbirth),
}

impl Term {
    #[inline]
    pub fn deadline(self) -> Deadline {
        match self {
            Self::Until(deadline) => deadline,
            Self::Over(_) => Deadline::PAST,
        }
    }

    #[inline]
    pub fn stillbirth(self) -> Option<Stillbirth> {
        match self {
            Self::Until(_) => None,
            Self::Over(stillbirth) => Some(stillbirth),
        }
    }

    /// Only a store can make an item sticky or unsticky.
    #[inline]
    pub fn may_replace(self, old: Deadline) -> Outcome<Self> {
        if self.deadline().is_sticky() == old.is_sticky() {
            Ok(self)
        } else {
            Err(Failure::BadValue)
        }
    }
}

impl Cache {
    #[inline(always)]
    pub(super) fn term(&self, exptime: Exptime) -> Outcome<Term> {
        match exptime.lifetime(self.now, self.config.long_ttl, self.config.limits.sticky_bytes > 0)
        {
            Lifetime::Until(deadline) => Ok(Term::Until(deadline)),
            Lifetime::Over(stillbirth) => Ok(Term::Over(stillbirth)),
            Lifetime::Rejected => Err(Failure::PastDate),
        }
    }

    #[inline(always)]
    pub(super) fn optional_term(&self, exptime: Option<Exptime>) -> Outcome<Option<Term>> {
        exptime.map(|exptime| self.term(exptime)).transpose()
    }

    /// Leaves the key absent. A past date is rarely meant, so it is never silent.
    #[cold]
    pub(super) fn bury(&mut self, call: &Call<'_>, stillbirth: Stillbirth) {
        self.store.bury(call.key, stillbirth.into());
        let Stillbirth::PastDate(date) = stillbirth else { return };
        self.stats.dead_on_arrival += 1;
        if self.past_date_warnings.allows(self.now.instant) {
            let client = call.session.peer.map_or("a local client".into(), |peer| peer.to_string());
            let other_fix = match date.is_long_past(self.now) {
                true => "; or start with --long-ttl duration",
                false => "; or check both clocks",
            };
            log::warn!(
                "{client} sent exptime {}, which is over 30 days and so means the date {date}: the \
                 item was dead on arrival. Send 0, or now plus the lifetime{other_fix}",
                date.seconds(),
            );
        }
    }
}
