//! The meta protocol.

use std::ops::RangeInclusive;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Pattern;
use super::text::{self, Line};
use crate::model::{Item, Moment, Outcome, SECOND, Status};
use crate::request::{Key, Request, Verb};

/// Follows each quiet command. An error carries no opaque, so nothing else tells whose it is.
pub(super) const FENCE: &[u8] = b"mn\r\n";

/// The key as the request spells it, and whether that is base64.
fn spell_key(request: &Request, key: &Key) -> (Vec<u8>, bool) {
    match !key.is_text() || (request.unusual && key.name.len() < 180) {
        true => (BASE64_STANDARD.encode(&key.name).into_bytes(), true),
        false => (key.name.clone(), false),
    }
}

pub(super) fn spell(request: &Request) -> Vec<u8> {
    let (command, mode) = match request.verb {
        Verb::Get => ("mg", None),
        Verb::Set => ("ms", request.unusual.then_some('S')),
        Verb::Add => ("ms", Some('E')),
        Verb::Replace => ("ms", Some('R')),
        Verb::Append => ("ms", Some('A')),
        Verb::Prepend => ("ms", Some('P')),
        Verb::Increment => ("ma", request.unusual.then_some('+')),
        Verb::Decrement => ("ma", Some(if request.unusual { '-' } else { 'D' })),
        Verb::Delete => ("md", None),
        Verb::GetAttributes => ("me", None),
        verb => unreachable!("meta has no {verb:?}"),
    };
    let (key, is_base64) = spell_key(request, &request.keys[0]);
    let line = Line::default()
        .word(command)
        .bytes(&key)
        .maybe("", request.verb.stores().then_some(request.value.len()))
        .when(is_base64, "b")
        .maybe("M", mode)
        .maybe("F", (request.flags != 0).then_some(request.flags))
        .maybe("T", request.exptime)
        .maybe("N", request.create)
        .maybe("R", request.recache)
        .maybe("C", request.compare)
        .maybe("E", request.new_token)
        .maybe("D", (request.verb.counts() && request.delta != 1).then_some(request.delta))
        .maybe("J", (request.initial != 0).then_some(request.initial))
        .when(request.invalidate, "I")
        .when(request.empty, "x")
        .when(request.peek, "u")
        .when(request.quiet, "q");
    let line = request.shows.iter().fold(line, |line, &letter| match letter {
        b'O' => line.maybe("O", Some(request.opaque)),
        _ => line.bytes(&[letter]),
    });
    let mut bytes = line.finish(request, b"\r\n");
    if request.quiet {
        bytes.extend_from_slice(FENCE);
    }
    bytes
}

pub(super) fn predict(request: &Request, key: &Key, outcome: &Outcome) -> Pattern {
    if request.verb == Verb::GetAttributes {
        return predict_debug(request, key, outcome);
    }
    let is_get = request.verb == Verb::Get;
    let item = outcome.item();
    let is_held_by_client =
        is_get && request.compare.is_some() && request.compare == item.and_then(|item| item.token);
    let value = item.map(|item| &item.value).filter(|_| request.shows(b'v') && !is_held_by_client);
    let mut reply = match (outcome.status, value) {
        (Status::Done, _) if request.quiet && !is_get => return Pattern::default(),
        (Status::NotFound | Status::NoRoom, _) if request.quiet && is_get => {
            return Pattern::default();
        }
        (Status::NotFound | Status::NoRoom, _) if is_get => Pattern::of("EN"),
        (Status::Done, Some(value)) => Pattern::of("VA ").text(value.len()).body(value),
        (Status::Done, None) => Pattern::of("HD"),
        (Status::NotFound, _) => Pattern::of("NF"),
        (Status::NotStored, _) => Pattern::of("NS"),
        (Status::Exists, _) => Pattern::of("EX"),
        (status, _) => return text::error(status),
    };
    let is_store = request.verb.stores();
    for letter in &request.shows {
        reply = match (letter, item) {
            (b'O', _) => reply.text(" O").text(request.opaque),
            (b'k', _) => {
                let (key, is_base64) = spell_key(request, key);
                reply.text(" k").bytes(&key).text(if is_base64 { " b" } else { "" })
            }
            (b'c', _) if outcome.status != Status::Done && is_store => reply.text(" c0"),
            (b'c', _) if outcome.status == Status::Done => reply.text(" c").token(outcome.tokens()),
            (b's', None) if is_store => reply.text(" s").text(request.value.len()),
            (b's', Some(item)) => reply.text(" s").text(item.value.len()),
            (b'f', Some(item)) => reply.text(" f").text(item.flags),
            (b'h', Some(item)) => reply.text(" h").text(u8::from(item.fetched)),
            (b't', Some(item)) => reply.text(" t").time_left(item.deadline, outcome.now, "-1"),
            (b'l', Some(item)) => reply.text(" l").number(seconds_unused(item, outcome.now)),
            _ => reply,
        };
    }
    if let Some(item) = item.filter(|_| is_get) {
        let marks = [(item.claimed, " Z"), (item.stale, " X"), (outcome.won, " W")];
        let marks = marks.into_iter().filter(|(applies, _)| *applies);
        reply = marks.fold(reply, |reply, (_, mark)| reply.text(mark));
    }
    reply
}

fn predict_debug(request: &Request, key: &Key, outcome: &Outcome) -> Pattern {
    let Some(item) = outcome.item() else { return Pattern::of("EN") };
    let reply = Pattern::of("ME ").bytes(&spell_key(request, key).0);
    let reply = reply.text(" exp=").time_left(item.deadline, outcome.now, "-1");
    let reply = reply.text(" la=").number(seconds_unused(item, outcome.now));
    let reply = reply.text(" cas=").token(outcome.tokens());
    reply.text(if item.fetched { " fetch=yes" } else { " fetch=no" }).rest_of_line()
}

fn seconds_unused(item: &Item, now: Moment) -> RangeInclusive<u64> {
    let [now, then] = [now.uptime, item.used_at].map(|millis| millis.div_euclid(SECOND));
    let unused = (now - then).max(0) as u64;
    // A restart file keeps it in 32 bits.
    let kept = if item.blur > 0 { unused.min(u32::MAX.into()) } else { unused };
    kept.saturating_sub(item.blur)..=unused + item.blur
}
