//! Puts a search that found no order into words.

use super::Ledger;
use super::search::{DeadEnd, Operation};
use crate::failure::{Failure, Rule, excerpt};
use crate::model::{Cause, Deadline, Moment, Slot, Status};
use crate::request::Verb;
use crate::wire::{self, Misfit};

/// How many operations after the one to blame are shown, as they may have overlapped it.
const MOST_AFTER: usize = 4;
const MOST_BEFORE: usize = 8;

pub(super) fn failure(ledger: &Ledger, dead_end: DeadEnd, readings: &[Moment]) -> Failure {
    let blamed = ledger.checked + dead_end.operation;
    let mut lines = vec![format!("timeline of the key \"{}\":", excerpt(&ledger.key.name))];
    let shown = ledger.operations.iter().enumerate().take(blamed + 1 + MOST_AFTER);
    for (index, operation) in shown.skip(blamed.saturating_sub(MOST_BEFORE)) {
        let Operation { connection, request, begun, ended, reply, .. } = operation;
        let when = match begun.reading == ended.reading {
            true => readings[begun.reading].to_string(),
            false => format!("{} to {}", readings[begun.reading], readings[ended.reading]),
        };
        let reply = reply.as_ref().map_or("(the connection ended)".into(), ToString::to_string);
        let mark = if index == blamed { '>' } else { ' ' };
        lines.push(format!("{mark} {when}, client {connection}: {}", wire::describe(request)));
        lines.push(format!("      {reply}"));
    }
    let mut allowed: Vec<_> = dead_end.allowed.iter().map(ToString::to_string).collect();
    allowed.sort();
    allowed.dedup();
    lines.extend(allowed.iter().take(4).map(|reply| format!("the model allows: {reply}")));
    lines.push(format!("in the model, the key {}", describe(&dead_end.outcome.slot)));
    rule(&ledger.operations[blamed], &dead_end).broken(lines.join("\n"))
}

/// The most telling name for what went wrong.
fn rule(operation: &Operation, dead_end: &DeadEnd) -> Rule {
    const MISSES: [&[u8]; 5] = [b"EN", b"NF", b"NOT_FOUND", b"status=0x01", b"ATTR state=evicted"];
    let head = operation.reply.as_ref().map_or(&[][..], |reply| &reply.head);
    let is_lookup = matches!(operation.request.verb, Verb::Get | Verb::Dump(_));
    let is_miss =
        MISSES.iter().any(|miss| head.starts_with(miss)) || (is_lookup && head.is_empty());
    match (dead_end.misfit, dead_end.outcome.status, &dead_end.outcome.slot) {
        (Misfit::Token, ..) => Rule::Token,
        (Misfit::Body, ..) => Rule::ServedRemoved,
        (_, _, Slot::Live(_)) if is_miss => Rule::MissWithoutCause,
        (_, Status::NotFound, Slot::Gone(cause, _)) if !is_miss => match cause {
            Cause::Expired | Cause::WrappedNegative | Cause::DeadOnArrival(_) => Rule::ServedLate,
            _ => Rule::ServedRemoved,
        },
        _ => Rule::Reply,
    }
}

fn describe(slot: &Slot) -> String {
    let seconds = |uptime: i128| uptime as f64 / 1000.0;
    match slot {
        Slot::Unknown => "is unknown".into(),
        Slot::Live(item) => match item.deadline {
            Deadline::At(uptime) => format!("is live until {:.3} s", seconds(uptime)),
            Deadline::Never => "is live, and never expires".into(),
            Deadline::Sticky => "is sticky".into(),
        },
        Slot::Gone(cause, left) => {
            let cause = match cause {
                Cause::Expired | Cause::WrappedNegative => "expired",
                Cause::DeadOnArrival(_) => "was dead on arrival",
                Cause::Evicted => "was evicted",
                Cause::Deleted => "was deleted",
                Cause::Flushed => "was flushed",
                Cause::Refused => "was refused",
            };
            format!("{cause} at {:.3} s", seconds((*left.end()).into()))
        }
    }
}
