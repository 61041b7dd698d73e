//! The binary protocol. A reply's header is put into words, so that patterns serve here too.

use super::stream::{Stop, Stream};
use super::{Frame, Pattern};
use crate::failure::excerpt;
use crate::model::{Outcome, Status};
use crate::request::{Exptime, Key, Request, Verb};

const HEADER_BYTES: usize = 24;

/// A request, from its extras, key and value.
pub(crate) fn packet(opcode: u8, opaque: u32, token: u64, body: [&[u8]; 3]) -> Vec<u8> {
    let [extras, key, value] = body;
    let parts: [&[u8]; 9] = [
        &[0x80, opcode],
        &(key.len() as u16).to_be_bytes(),
        &[extras.len() as u8, 0, 0, 0],
        &((extras.len() + key.len() + value.len()) as u32).to_be_bytes(),
        &opaque.to_be_bytes(),
        &token.to_be_bytes(),
        extras,
        key,
        value,
    ];
    parts.concat()
}

fn opcode(request: &Request) -> u8 {
    let (loud, quiet) = match (request.verb, request.exptime, request.shows(b'k')) {
        (Verb::Get, None, false) => (0x00, 0x09),
        (Verb::Get, None, true) => (0x0c, 0x0d),
        (Verb::Get, Some(_), false) => (0x1d, 0x1e),
        (Verb::Get, Some(_), true) => (0x23, 0x24),
        (Verb::Touch, ..) => (0x1c, 0x1c),
        (Verb::Set, ..) => (0x01, 0x11),
        (Verb::Add, ..) => (0x02, 0x12),
        (Verb::Replace, ..) => (0x03, 0x13),
        (Verb::Delete, ..) => (0x04, 0x14),
        (Verb::Increment, ..) => (0x05, 0x15),
        (Verb::Decrement, ..) => (0x06, 0x16),
        (Verb::FlushAll, ..) => (0x08, 0x18),
        (Verb::Append, ..) => (0x0e, 0x19),
        (Verb::Prepend, ..) => (0x0f, 0x1a),
        (Verb::Verbatim, ..) => return request.value[1],
        (verb, ..) => unreachable!("binary has no {verb:?}"),
    };
    if request.quiet { quiet } else { loud }
}

pub(super) fn spell(request: &Request) -> Vec<u8> {
    let seconds = |exptime: Exptime| (exptime.whole_seconds() as u32).to_be_bytes();
    let extras = match request.verb {
        Verb::Set | Verb::Add | Verb::Replace => {
            [request.flags.to_be_bytes(), seconds(request.exptime.unwrap_or_default())].concat()
        }
        Verb::Increment | Verb::Decrement => {
            let exptime = request.create.map_or([0xff; 4], seconds);
            [&request.delta.to_be_bytes()[..], &request.initial.to_be_bytes(), &exptime].concat()
        }
        _ => request.exptime.map(seconds).into_iter().flatten().collect(),
    };
    let token = request.compare.unwrap_or(0);
    packet(opcode(request), request.opaque, token, [&extras, key(request), &request.value])
}

fn key(request: &Request) -> &[u8] {
    if request.verb == Verb::FlushAll { &[] } else { &request.keys[0].name }
}

pub(super) fn describe(request: &Request) -> String {
    let line = super::text::Line::default()
        .word(format_args!("binary {:?}", request.verb))
        .bytes(key(request))
        .maybe("exptime=", request.exptime.or(request.create))
        .maybe("cas=", request.compare)
        .maybe("delta=", request.verb.counts().then_some(request.delta))
        .when(request.quiet, "quietly");
    excerpt(&line.finish(request, b"\r\n"))
}

pub(super) fn take(request: &Request, stream: &mut Stream) -> Result<Vec<Frame>, Stop> {
    let big_endian = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let header = stream.0.get(..HEADER_BYTES).ok_or(Stop::Incomplete)?;
    let [key_length, extras_length, status, length, opaque, token] =
        [2..4, 4..5, 6..8, 8..12, 12..16, 16..24].map(|field| big_endian(&header[field]));
    let is_mine = opaque == request.opaque.into();
    if request.quiet && !is_mine {
        return Ok(vec![Frame::default()]);
    }
    if !is_mine || header[..2] != [0x81, opcode(request)] || extras_length + key_length > length {
        return Err(Stop::Malformed(format!("a header that does not fit: {header:02x?}")));
    }
    let body = &stream.bytes(HEADER_BYTES + length as usize)?[HEADER_BYTES..];
    let (extras, body) = body.split_at(extras_length as usize);
    let (key, value) = body.split_at(key_length as usize);
    let mut head = format!("status={status:#04x}").into_bytes();
    if token != 0 {
        head.extend(format!(" cas={token}").bytes());
    }
    if !extras.is_empty() {
        head.extend(format!(" flags={}/{}", big_endian(extras), extras.len()).bytes());
    }
    if !key.is_empty() {
        head.extend([b" key=", key].concat());
    }
    // An error's words are for people, and no client depends on them.
    Ok(vec![Frame { head, body: (status == 0 && !value.is_empty()).then(|| value.into()) }])
}

pub(super) fn predict(request: &Request, key: &Key, outcome: &Outcome) -> Pattern {
    let is_get = request.verb == Verb::Get;
    let status = match (outcome.status, request.verb) {
        (Status::Done, _) if request.quiet && !is_get => return Pattern::default(),
        (Status::NotFound, Verb::Get) if request.quiet => return Pattern::default(),
        (Status::Done, _) => 0x00,
        (Status::NotFound, _) | (Status::NotStored, Verb::Replace) => 0x01,
        (Status::Exists, _) | (Status::NotStored, Verb::Add) => 0x02,
        (Status::TooLarge, _) => 0x03,
        (Status::StickinessFixed | Status::ExptimeRejected, _) => 0x04,
        (Status::NotStored, _) => 0x05,
        (Status::NotANumber, _) => 0x06,
        (Status::Disabled, _) => 0x20,
        (Status::NoRoom, _) => 0x82,
    };
    let mut reply = Pattern::of(format_args!("status={status:#04x}"));
    if status == 0 && !matches!(request.verb, Verb::Delete | Verb::FlushAll) {
        reply = reply.text(" cas=").token(outcome.tokens());
    }
    if let Some(item) = outcome.item() {
        if is_get || request.verb == Verb::Touch {
            reply = reply.text(format_args!(" flags={}/4", item.flags));
        }
        if is_get && !item.value.is_empty() {
            reply = reply.body(&item.value);
        } else if request.verb.counts() {
            let number = super::number(&item.value).expect("the model wrote a number");
            reply = reply.body(&number.to_be_bytes().into());
        }
    }
    if request.shows(b'k') && status <= 0x01 { reply.text(" key=").bytes(&key.name) } else { reply }
}
