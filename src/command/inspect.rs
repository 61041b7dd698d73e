//! `explain`, `getattr` and `me`, none of which changes an item's chance of eviction.

use super::{Cache, Call, Flow, Outcome, facts};
use crate::protocol::{Attribute, Failure, Inspection, Reply};
use crate::stats::Absence;
use crate::store::{Cause, Departure, Marks};
use crate::time::{Deadline, Instant, TimeLeft};

/// The `expiretime` of what has expired.
const EXPIRED: i64 = -2;

impl Cache {
    pub(super) fn inspect(&mut self, call: &mut Call<'_>, inspection: Inspection<'_>) -> Outcome {
        let now = self.now;
        let key = call.key;
        let mut reply = call.reply();
        match (inspection, self.store.find(key)) {
            (Inspection::Explain, Some(entry)) => {
                reply.attribute("state", "live");
                reply.attribute("expiretime", expiretime(entry.attributes().deadline, now.instant));
            }
            (Inspection::Explain, None) => explain_absence(&mut reply, self.store.departure(key)),
            (_, None) => return Err(Failure::NotFound),
            (Inspection::Attributes(names), Some(entry)) => {
                let item = entry.attributes();
                for attribute in Attribute::all_in(names) {
                    match attribute {
                        Attribute::Type => reply.attribute("type", "kv"),
                        Attribute::Flags => reply.attribute("flags", item.flags),
                        Attribute::Expiretime => {
                            reply.attribute("expiretime", expiretime(item.deadline, now.instant))
                        }
                    }
                }
            }
            (Inspection::Debug, Some(mut entry)) => {
                entry.mark_if(Marks::TOKEN_SEEN, true);
                reply.debug(&facts(entry.attributes(), entry.value_len(), now), entry.size());
                return Ok(Flow::Next);
            }
        }
        call.done()
    }
}

/// The seconds left, as Arcus shows them.
fn expiretime(deadline: Deadline, now: Instant) -> i64 {
    match deadline.time_left(now) {
        TimeLeft::Seconds(seconds) => seconds as i64,
        TimeLeft::Never => 0,
        TimeLeft::Sticky => -1,
    }
}

#[inline]
pub(super) fn absence(departure: Option<Departure>) -> Absence {
    match departure.map(|departure| departure.cause) {
        Some(Cause::Expired | Cause::WrappedNegative) => Absence::Expired,
        Some(Cause::DeadOnArrival(_)) => Absence::DeadOnArrival,
        Some(Cause::EvictedOnProbation | Cause::EvictedFromMain) => Absence::Evicted,
        Some(Cause::Deleted) => Absence::Deleted,
        Some(Cause::Flushed) => Absence::Flushed,
        Some(Cause::Refused) => Absence::Refused,
        None => Absence::Unknown,
    }
}

fn explain_absence(reply: &mut Reply<'_>, departure: Option<Departure>) {
    let absence = absence(departure);
    reply.attribute("state", absence.name());
    if let Absence::Expired | Absence::DeadOnArrival = absence {
        reply.attribute("expiretime", EXPIRED);
    }
    let Some(Departure { cause, seconds_ago, .. }) = departure else { return };
    reply.attribute("ago", seconds_ago);
    match cause {
        Cause::DeadOnArrival(date) => {
            reply.attribute("exptime", date.seconds());
            reply.attribute(
                "hint",
                format_args!("over 30 days, so read as the date {date}; send 0, or now plus the lifetime"),
            );
        }
        Cause::WrappedNegative => reply.attribute(
            "hint",
            "just below 2^32, so read as a negative that the client wrapped; send 0 to never expire",
        ),
        _ => {}
    }
}
