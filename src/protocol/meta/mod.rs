//! The meta protocol: a key, then flags of one letter, some with an argument.

pub(super) mod reply;

use arrayvec::ArrayVec;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::words::{Words, number};
use super::{
    Command, Count, Delete, Direction, Failure, Get, GetOptions, Inspection, KEY_BYTES, Mode, Put,
    Request, Style,
};
use crate::time::Exptime;

/// The longest argument of `O`.
const OPAQUE_BYTES: usize = 31;

/// A request's flags, which its reply answers in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flags<'a> {
    text: &'a [u8],
    /// A bit for each letter.
    letters: u64,
}

impl Flags<'_> {
    #[inline]
    pub(super) fn has(&self, letter: u8) -> bool {
        self.letters & bit(letter) != 0
    }

    #[inline(always)]
    fn has_any(&self, letters: &[u8]) -> bool {
        self.letters & letters.iter().fold(0, |bits, &letter| bits | bit(letter)) != 0
    }
}

#[inline]
fn bit(letter: u8) -> u64 {
    1 << (letter % 64)
}

/// The arguments of the flags. Every command accepts all of them, and ignores those it has no use
/// for.
#[derive(Default)]
struct Arguments {
    exptime: Option<Exptime>,
    create: Option<Exptime>,
    recache: Option<Exptime>,
    compare: Option<u64>,
    token: Option<u64>,
    delta: Option<u64>,
    initial: u64,
    client_flags: u32,
    mode: Option<u8>,
}

/// Also checks the request's key, whose spelling a flag decides, and sets its style.
#[inline(always)]
fn parse_flags<'a>(
    words: Words<'a>,
    request: &mut Request<'a>,
) -> Result<(Flags<'a>, Arguments), Failure> {
    let mut flags = Flags { text: words.0, letters: 0 };
    let mut arguments = Arguments::default();
    for word in words {
        let (letter, argument) = (word[0], &word[1..]);
        let exptime = || Exptime::parse(argument).ok_or(Failure::BadToken);
        let wide = || number(argument).ok_or(Failure::BadToken);
        match letter {
            b'b' | b'c' | b'f' | b'h' | b'k' | b'l' | b'q' | b's' | b't' | b'u' | b'v' | b'x'
            | b'I' => {}
            // For proxies.
            b'L' | b'P' => {}
            b'O' if argument.len() <= OPAQUE_BYTES => {}
            b'O' => return Err(Failure::LongOpaque),
            b'T' => arguments.exptime = Some(exptime()?),
            b'N' => arguments.create = Some(exptime()?),
            b'R' => arguments.recache = Some(exptime()?),
            b'C' => arguments.compare = Some(wide()?),
            b'E' => arguments.token = Some(wide()?).filter(|&token| token != 0),
            b'D' => arguments.delta = Some(wide()?),
            b'J' => arguments.initial = wide()?,
            b'F' => arguments.client_flags = number(argument).ok_or(Failure::BadFormat)?,
            b'M' => arguments.mode = Some(argument.first().copied().unwrap_or_default()),
            _ => return Err(Failure::UnknownFlag),
        }
        if flags.has(letter) {
            return Err(Failure::DuplicateFlag);
        }
        flags.letters |= bit(letter);
    }
    if flags.has(b'b') {
        decode_key(request.key)?;
    } else if request.key.len() > KEY_BYTES {
        return Err(Failure::BadFormat);
    }
    request.style = Style::Meta(flags);
    Ok((flags, arguments))
}

pub(super) fn decode_key(text: &[u8]) -> Result<ArrayVec<u8, KEY_BYTES>, Failure> {
    let mut buffer = [0; KEY_BYTES + 2];
    if text.len() > buffer.len() / 3 * 4 {
        return Err(Failure::BadFormat);
    }
    let len =
        BASE64_STANDARD.decode_slice(text, &mut buffer).map_err(|_| Failure::BadKeyEncoding)?;
    buffer[..len].try_into().map_err(|_| Failure::BadFormat)
}

#[inline(always)]
pub(super) fn get<'a>(mut words: Words<'a>, request: &mut Request<'a>) -> Result<(), Failure> {
    request.key = words.word()?;
    let (flags, Arguments { exptime, create, recache, compare, token, .. }) =
        parse_flags(words, request)?;
    let options = flags.has_any(b"CTNRu").then(|| GetOptions {
        held_token: compare,
        exptime,
        create,
        token,
        recache,
        peek: flags.has(b'u'),
    });
    request.command = Command::Get(Get { wants_value: flags.has(b'v'), may_win: true, options });
    Ok(())
}

/// Returns the length of the data block. If only that is readable, the request is invalid.
#[inline(always)]
pub(super) fn put<'a>(mut words: Words<'a>, request: &mut Request<'a>) -> Result<usize, Failure> {
    request.key = words.word()?;
    let len = words.block_len()?;
    if let Err(failure) = put_flags(words, request) {
        request.reject(failure);
    }
    Ok(len)
}

#[inline(always)]
fn put_flags<'a>(words: Words<'a>, request: &mut Request<'a>) -> Result<(), Failure> {
    let (flags, Arguments { exptime, create, compare, token, client_flags, mode, .. }) =
        parse_flags(words, request)?;
    let mode = match mode {
        None | Some(b'S') => Mode::Set,
        Some(b'E') => Mode::Add,
        Some(b'R') => Mode::Replace,
        Some(b'A') => Mode::Append,
        Some(b'P') => Mode::Prepend,
        Some(_) => return Err(Failure::BadPutMode),
    };
    let (exptime, compare) = match mode {
        Mode::Set | Mode::Replace => (exptime.or(Some(Exptime::NEVER)), compare),
        Mode::Add => (exptime.or(Some(Exptime::NEVER)), None),
        Mode::Append | Mode::Prepend => (create, compare.filter(|&token| token != 0)),
    };
    let stale_if_outdated = flags.has(b'I');
    request.command = Command::Put(Put {
        mode,
        value: &[],
        flags: client_flags,
        exptime,
        compare,
        stale_if_outdated,
        token,
    });
    Ok(())
}

pub(super) fn delete<'a>(mut words: Words<'a>, request: &mut Request<'a>) -> Result<(), Failure> {
    request.key = words.word()?;
    let (flags, Arguments { exptime, compare, token, client_flags, .. }) =
        parse_flags(words, request)?;
    let (invalidate, empty_with_flags) = (flags.has(b'I'), flags.has(b'x').then_some(client_flags));
    request.command =
        Command::Delete(Delete { compare, invalidate, empty_with_flags, exptime, token });
    Ok(())
}

pub(super) fn count<'a>(mut words: Words<'a>, request: &mut Request<'a>) -> Result<(), Failure> {
    request.key = words.word()?;
    let (_, arguments) = parse_flags(words, request).map_err(|failure| match failure {
        Failure::LongOpaque => failure,
        _ => Failure::BadCountFlag,
    })?;
    let Arguments { exptime, create, token, initial, .. } = arguments;
    let direction = match arguments.mode {
        None | Some(b'I' | b'+') => Direction::Up,
        Some(b'D' | b'-') => Direction::Down,
        Some(_) => return Err(Failure::BadCountMode),
    };
    let delta = arguments.delta.unwrap_or(1);
    let compare = arguments.compare.filter(|&token| token != 0);
    request.command = Command::Count(Count {
        direction,
        delta,
        create,
        initial,
        flags: 0,
        exptime,
        compare,
        token,
    });
    Ok(())
}

pub(super) fn debug<'a>(mut words: Words<'a>, request: &mut Request<'a>) -> Result<(), Failure> {
    request.key = words.word()?;
    parse_flags(words, request)?;
    request.command = Command::Inspect(Inspection::Debug);
    Ok(())
}
