//! The three protocols from the client's side: spelling a request, cutting its reply out of the
//! stream, and spelling the reply that the model predicts.

mod binary;
mod meta;
mod pattern;
mod stream;
mod text;

pub(crate) use binary::packet;
pub(crate) use pattern::{Misfit, Pattern};
pub(crate) use stream::take_reply;

use crate::failure::excerpt;
use crate::model::{Deadline, Moment, Outcome, YEAR};
use crate::request::{Bytes, Dialect, Key, Request, Verb};

/// What a reply says about one key. The default is silence.
#[derive(Clone, Debug, Default)]
pub(crate) struct Frame {
    /// The lines of a text reply, or a binary header put into words.
    pub head: Vec<u8>,
    pub body: Option<Bytes>,
}

pub(crate) fn spell(request: &Request) -> Vec<u8> {
    match request.dialect {
        _ if request.verb == Verb::Verbatim => request.value.to_vec(),
        Dialect::Text => text::spell(request),
        Dialect::Meta => meta::spell(request),
        Dialect::Binary => binary::spell(request),
    }
}

/// How many bytes at the end of a request's spelling are a fence, and no part of it.
pub(crate) fn fence_length(request: &Request) -> u64 {
    if request.quiet && request.dialect == Dialect::Meta { meta::FENCE.len() as u64 } else { 0 }
}

/// A request on one line, for people.
pub(crate) fn describe(request: &Request) -> String {
    match request.dialect {
        Dialect::Binary if request.verb != Verb::Verbatim => binary::describe(request),
        _ => excerpt(&spell(request)),
    }
}

pub(crate) fn predict(request: &Request, key: &Key, outcome: &Outcome) -> Pattern {
    match request.dialect {
        Dialect::Text => text::predict(request, key, outcome),
        Dialect::Meta => meta::predict(request, key, outcome),
        Dialect::Binary => binary::predict(request, key, outcome),
    }
}

/// A decimal in its one shortest spelling.
pub(crate) fn number(digits: &[u8]) -> Option<u64> {
    match digits {
        [b'0', _, ..] | [b'+', ..] => None,
        _ => str::from_utf8(digits).ok()?.parse().ok(),
    }
}

impl Pattern {
    /// The seconds left, rounded up, or the given words where there is no deadline.
    fn time_left(self, deadline: Deadline, now: Moment, never: &str) -> Self {
        match deadline {
            Deadline::Never => self.text(never),
            Deadline::Sticky => self.text("-1"),
            Deadline::At(uptime) => self.seconds(uptime - i128::from(now.uptime) + 999),
        }
    }

    /// Whole seconds. A server may saturate what is further off than any run lasts.
    fn seconds(self, millis: i128) -> Self {
        const EXACT_UP_TO: u64 = 1_000_000 * YEAR as u64 / 1000;
        let seconds = u64::try_from(millis / 1000).unwrap_or(u64::MAX);
        self.number(seconds.min(EXACT_UP_TO)..=seconds)
    }
}
