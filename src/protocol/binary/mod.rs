//! The binary protocol: a 24-byte header, then extras, key and value.
//!
//! ```text
//! | magic | opcode | key len: 2 | extras len | 0 | status: 2 | body len: 4 | opaque: 4 | token: 8 |
//! ```

pub(super) mod reply;

use super::parser::Step;
use super::words::Words;
use super::{CREDENTIALS_BYTES, KEY_BYTES, Parser, Request, Style};
use super::{
    Command, Count, Credentials, Delete, Direction, Failure, FlushScope, Get, Mode, Put, Report,
};
use crate::time::Exptime;

pub(super) const REQUEST_MAGIC: u8 = 0x80;
const HEADER_BYTES: usize = 24;
/// No server takes a longer value, so a header that claims one is garbage.
const CREDIBLE_VALUE_BYTES: usize = 1 << 30;
/// The exptime of an `incr` or `decr` that must not create.
const DO_NOT_CREATE: u32 = u32::MAX;

/// What a reply takes from its request's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Echo {
    opcode: u8,
    opaque: [u8; 4],
    /// A quiet get says nothing of a miss, and any other quiet command nothing of success.
    pub(super) is_quiet: bool,
    with_key: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verb {
    Get,
    GetAndTouch,
    Touch,
    Put(Mode),
    Delete,
    Count(Direction),
    Flush,
    Stat,
    Noop,
    Version,
    Quit,
    ListMechanisms,
    Login,
    Unknown,
}

impl Verb {
    #[inline]
    fn of(opcode: u8) -> Self {
        match opcode {
            0x00 | 0x09 | 0x0c | 0x0d => Self::Get,
            0x01 | 0x11 => Self::Put(Mode::Set),
            0x02 | 0x12 => Self::Put(Mode::Add),
            0x03 | 0x13 => Self::Put(Mode::Replace),
            0x04 | 0x14 => Self::Delete,
            0x05 | 0x15 => Self::Count(Direction::Up),
            0x06 | 0x16 => Self::Count(Direction::Down),
            0x07 | 0x17 => Self::Quit,
            0x08 | 0x18 => Self::Flush,
            0x0a => Self::Noop,
            0x0b => Self::Version,
            0x0e | 0x19 => Self::Put(Mode::Append),
            0x0f | 0x1a => Self::Put(Mode::Prepend),
            0x10 => Self::Stat,
            0x1c => Self::Touch,
            0x1d | 0x1e | 0x23 | 0x24 => Self::GetAndTouch,
            0x20 => Self::ListMechanisms,
            0x21 | 0x22 => Self::Login,
            _ => Self::Unknown,
        }
    }

    /// Whether a packet may have parts of these lengths.
    #[inline]
    fn takes(self, extras: usize, key: usize, value: usize) -> bool {
        let is_keyed = key > 0 && value == 0;
        match self {
            Self::Get | Self::Delete => extras == 0 && is_keyed,
            Self::GetAndTouch | Self::Touch => extras == 4 && is_keyed,
            Self::Count(_) => extras == 20 && is_keyed,
            Self::Put(Mode::Append | Mode::Prepend) | Self::Login => extras == 0 && key > 0,
            Self::Put(_) => extras == 8 && key > 0,
            Self::Flush => matches!(extras, 0 | 4) && key + value == 0,
            Self::Stat => extras + value == 0,
            Self::Noop | Self::Version | Self::Quit | Self::ListMechanisms => {
                extras + key + value == 0
            }
            Self::Unknown => true,
        }
    }

    fn is_open_to_all(self) -> bool {
        matches!(self, Self::ListMechanisms | Self::Login | Self::Version | Self::Quit)
    }
}

#[inline(always)]
pub(super) fn parse<'a>(
    parser: &mut Parser,
    input: &mut &'a [u8],
    request: &mut Request<'a>,
) -> Step {
    if input[0] != REQUEST_MAGIC {
        return parser.finish(request, Failure::NotOurProtocol);
    }
    let Some((header, body)) = input.split_first_chunk::<HEADER_BYTES>() else {
        return Step::Starved;
    };
    let (opcode, extras_len) = (header[1], usize::from(header[4]));
    let key_len = usize::from(u16::from_be_bytes(field(header, 2)));
    let body_len = u32::from_be_bytes(field(header, 8)) as usize;
    let compare = Some(u64::from_be_bytes(field(header, 16))).filter(|&token| token != 0);
    let verb = Verb::of(opcode);
    let style = Style::Binary(Echo {
        opcode,
        opaque: field(header, 12),
        is_quiet: matches!(opcode, 0x09 | 0x0d | 0x11..=0x1a | 0x1e | 0x24),
        with_key: matches!(opcode, 0x0c | 0x0d | 0x23 | 0x24),
    });
    request.style = style;

    let Some(value_len) = body_len.checked_sub(extras_len + key_len) else {
        return parser.finish(request, Failure::ContradictoryPacket);
    };
    if parser.needs_login && !verb.is_open_to_all() {
        return parser.finish(request, Failure::PacketBeforeLogin);
    }
    if key_len > KEY_BYTES
        || value_len > CREDIBLE_VALUE_BYTES
        || !verb.takes(extras_len, key_len, value_len)
    {
        return parser.finish(request, Failure::BadPacket);
    }
    if verb == Verb::Unknown || (verb == Verb::Login && value_len > CREDENTIALS_BYTES) {
        let failure =
            if verb == Verb::Login { Failure::LongLogin } else { Failure::UnknownCommand };
        request.reject(failure);
        return parser.refuse(request, HEADER_BYTES + body_len, style);
    }

    let is_too_large = value_len > parser.value_bytes;
    let wanted = if is_too_large { body_len - value_len } else { body_len };
    let Some((body, rest)) = body.split_at_checked(wanted) else {
        return parser.wait_for(HEADER_BYTES + wanted);
    };
    *input = rest;
    let (extras, body) = body.split_at(extras_len);
    let (key, value) = body.split_at(key_len);
    (request.key, request.command) = (key, command(verb, extras, key, value, compare));
    if is_too_large { parser.refuse(request, value_len, style) } else { Step::Request }
}

#[inline(always)]
fn command<'a>(
    verb: Verb,
    extras: &[u8],
    key: &[u8],
    value: &'a [u8],
    compare: Option<u64>,
) -> Command<'a> {
    let narrow = |at| u32::from_be_bytes(field(extras, at));
    let wide = |at| u64::from_be_bytes(field(extras, at));
    let exptime = |at| Exptime::binary(narrow(at));
    match verb {
        Verb::Get => Command::Get(Get::classic(true, None)),
        Verb::GetAndTouch | Verb::Touch => {
            Command::Get(Get::classic(verb == Verb::GetAndTouch, Some(exptime(0))))
        }
        Verb::Put(mode) if mode.extends() => {
            Command::Put(Put { value, ..Put::new(mode, 0, Exptime::NEVER, compare) })
        }
        Verb::Put(mode) => {
            // A token turns an `add` or a `replace` into a `cas`.
            let mode = if compare.is_some() { Mode::Set } else { mode };
            Command::Put(Put { value, ..Put::new(mode, narrow(0), exptime(4), compare) })
        }
        Verb::Delete => Command::Delete(Delete { compare, ..Delete::default() }),
        Verb::Count(direction) => {
            let create = (narrow(16) != DO_NOT_CREATE).then(|| exptime(16));
            let (delta, initial) = (wide(0), wide(8));
            Command::Count(Count { direction, delta, initial, create, compare, ..Count::default() })
        }
        Verb::Flush if extras.is_empty() => Command::Flush(FlushScope::All, Exptime::NEVER),
        Verb::Flush => Command::Flush(FlushScope::All, exptime(0)),
        Verb::Stat => {
            let mut words = Words(key);
            let report = Report::named(words.next(), words.next());
            report.map_or(Command::Invalid(Failure::NotFound), Command::Stats)
        }
        Verb::Noop => Command::Noop,
        Verb::Version => Command::Version,
        Verb::Quit => Command::Quit,
        Verb::ListMechanisms => Command::ListMechanisms,
        Verb::Login => Command::Login(plain_credentials(value).filter(|_| key == b"PLAIN")),
        Verb::Unknown => Command::Invalid(Failure::UnknownCommand),
    }
}

/// SASL PLAIN: whom to act as, the user and the password, parted by NULs. All users are equal
/// here, so the first does not matter.
fn plain_credentials(message: &[u8]) -> Option<Credentials<'_>> {
    let mut parts = message.splitn(3, |&byte| byte == 0).skip(1);
    Some(Credentials { user: parts.next()?, password: parts.next()? })
}

#[inline]
fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("the length was checked")
}
