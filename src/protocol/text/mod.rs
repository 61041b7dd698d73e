//! The classic text protocol, with Arcus's commands and `explain`.

pub(super) mod attributes;
pub(super) mod listing;
pub(super) mod reply;

use super::parser::{Line, Retrieval};
use super::words::{Words, number};
use super::{Admin, Command, Count, Delete, Direction, DumpFormat, Failure, FlushScope, Get};
use super::{Inspection, Mode, Put, Report, Request, Style, meta};
use crate::time::Exptime;

/// The most keys in an `mget`, as in Arcus.
const MGET_KEYS: usize = 10_000;
/// memcached's slab classes are numbered below this. All our items are in class 1.
const SLAB_CLASSES: u32 = 64;

type Parsed<'a> = Result<Command<'a>, Failure>;

/// Whether a line that starts this way may be a long one.
pub(super) fn lists_keys(start: &[u8]) -> bool {
    matches!(Words(start).next(), Some(b"get" | b"gets" | b"gat" | b"gats"))
}

/// Reads a command line, text or meta, into a request that starts out as a plain `mn`.
pub(super) fn parse<'a>(mut words: Words<'a>, request: &mut Request<'a>) -> Line<'a> {
    words.skip_spaces();
    parse_common(words, request).unwrap_or_else(|| {
        let line = less_common(words.next().unwrap_or_default(), words, request);
        or_reject(line, request)
    })
}

/// The part of [`parse`] that is worth inlining. It leaves any other line alone.
#[inline(always)]
pub(super) fn parse_common<'a>(
    mut words: Words<'a>,
    request: &mut Request<'a>,
) -> Option<Line<'a>> {
    let keys = |with_token, words| Line::Keys(Retrieval { exptime: None, with_token }, words);
    let line = match () {
        _ if words.take_name(b"get ") => return Some(keys(false, words)),
        _ if words.take_name(b"set ") => store(words, request, Mode::Set, false).map(Line::Header),
        _ if words.take_name(b"mg ") => meta::get(words, request).map(|()| Line::Whole),
        _ if words.take_name(b"ms ") => meta::put(words, request).map(Line::Header),
        _ if words.take_name(b"gets ") => return Some(keys(true, words)),
        _ => return None,
    };
    Some(or_reject(line, request))
}

#[inline(always)]
fn or_reject<'a>(line: Result<Line<'a>, Failure>, request: &mut Request<'a>) -> Line<'a> {
    line.unwrap_or_else(|failure| {
        request.reject(failure);
        Line::Whole
    })
}

fn less_common<'a>(
    name: &[u8],
    mut words: Words<'a>,
    request: &mut Request<'a>,
) -> Result<Line<'a>, Failure> {
    let mut store = |mode, compares| store(words, request, mode, compares).map(Line::Header);
    match name {
        b"add" => store(Mode::Add, false),
        b"replace" => store(Mode::Replace, false),
        b"append" => store(Mode::Append, false),
        b"prepend" => store(Mode::Prepend, false),
        b"cas" => store(Mode::Set, true),
        b"gat" | b"gats" => {
            let exptime = Some(words.exptime(Failure::BadExptime)?);
            Ok(Line::Keys(Retrieval { exptime, with_token: name == b"gats" }, words))
        }
        b"mget" | b"mgets" => {
            let (len, count) = (words.number()?, words.number()?);
            words.finish()?;
            // No line passes with 0 keys, so an oversized request fails once its line is in.
            let count = if count <= MGET_KEYS { count } else { 0 };
            Ok(Line::Announcement { len, count, with_token: name == b"mgets" })
        }
        b"md" => meta::delete(words, request).map(|()| Line::Whole),
        b"ma" => meta::count(words, request).map(|()| Line::Whole),
        b"me" => meta::debug(words, request).map(|()| Line::Whole),
        _ => {
            request.command = one_line(name, words, request)?;
            Ok(Line::Whole)
        }
    }
}

/// The text commands that are all in their line.
fn one_line<'a>(name: &[u8], mut words: Words<'a>, request: &mut Request<'a>) -> Parsed<'a> {
    match name {
        b"incr" => count(keyed(words, request)?, Direction::Up),
        b"decr" => count(keyed(words, request)?, Direction::Down),
        b"touch" => touch(keyed(words, request)?),
        b"delete" => delete(keyed(words, request)?),
        b"getattr" => attributes::get(keyed(words, request)?),
        b"setattr" => attributes::set(keyed(words, request)?),
        b"explain" => {
            keyed(words, request)?.finish().map(|()| Command::Inspect(Inspection::Explain))
        }

        b"flush_all" => flush(silenced(words, request), FlushScope::All),
        b"flush_prefix" => flush_prefix(silenced(words, request)),
        b"verbosity" => silenced(words, request).number().map(Admin::Verbosity).map(Command::Admin),
        b"cache_memlimit" => {
            silenced(words, request).number().map(Admin::MemoryLimit).map(Command::Admin)
        }
        b"refresh_certs" => {
            silenced(words, request).finish().map(|()| Command::Admin(Admin::ReloadCertificates))
        }
        b"shutdown" => match (words.next(), words.next()) {
            (None | Some(b"graceful"), None) => Ok(Command::Admin(Admin::Shutdown)),
            _ => Err(Failure::BadShutdownMode),
        },
        b"stats" => stats(words),
        b"lru_crawler" => crawl(words),
        b"mn" => Ok(Command::Noop),
        b"version" => Ok(Command::Version),
        b"quit" => Ok(Command::Quit),
        // A common command gets here only with nothing behind its name.
        b"" | b"get" | b"gets" | b"set" | b"mg" | b"ms" => Err(Failure::BadFormat),
        _ => match silenced(words, request).last() {
            // A web page can make a browser post to us, and its body must not run as commands.
            Some([b'H', b'T', b'T', b'P', b'/', ..]) => Err(Failure::NotOurProtocol),
            _ => Err(Failure::UnknownCommand),
        },
    }
}

/// Returns the length of the data block. If only that is readable, the request is invalid.
#[inline(always)]
fn store<'a>(
    words: Words<'a>,
    request: &mut Request<'a>,
    mode: Mode,
    compares: bool,
) -> Result<usize, Failure> {
    let mut words = silenced(words, request);
    let (key, flags, exptime) = (words.key(), words.number(), words.exptime(Failure::BadFormat));
    let len = words.block_len()?;
    match (key, flags, exptime, compares.then(|| words.number()).transpose()) {
        (Ok(key), Ok(flags), Ok(exptime), Ok(compare)) => {
            (request.key, request.command) =
                (key, Command::Put(Put::new(mode, flags, exptime, compare)));
        }
        _ => _ = request.reject(Failure::BadFormat),
    }
    Ok(len)
}

/// Takes any `noreply`, and returns the other words.
#[inline(always)]
fn silenced<'a>(mut words: Words<'a>, request: &mut Request<'a>) -> Words<'a> {
    request.style = Style::Text { noreply: words.take_noreply() };
    words
}

/// Takes the key and any `noreply`, in that order since the key may be that word.
#[inline]
fn keyed<'a>(mut words: Words<'a>, request: &mut Request<'a>) -> Result<Words<'a>, Failure> {
    let key = words.key();
    let words = silenced(words, request);
    request.key = key?;
    Ok(words)
}

fn count(mut words: Words<'_>, direction: Direction) -> Parsed<'_> {
    let delta = number(words.word()?).ok_or(Failure::BadDelta)?;
    let mut count = Count { direction, delta, ..Count::default() };
    if words.finish().is_err() {
        count.flags = words.number()?;
        count.create = Some(words.exptime(Failure::BadFormat)?);
        count.initial = words.number()?;
        words.finish()?;
    }
    Ok(Command::Count(count))
}

fn touch(mut words: Words<'_>) -> Parsed<'_> {
    Ok(Command::Get(Get::classic(false, Some(words.exptime(Failure::BadExptime)?))))
}

fn delete(mut words: Words<'_>) -> Parsed<'_> {
    match (words.next(), words.next()) {
        (None | Some(b"0"), None) => Ok(Command::Delete(Delete::default())),
        _ => Err(Failure::BadFormat),
    }
}

fn flush<'a>(mut words: Words<'a>, scope: FlushScope<'a>) -> Parsed<'a> {
    let delay = words.next().map_or(Some(Exptime::NEVER), Exptime::parse);
    Ok(Command::Flush(scope, delay.ok_or(Failure::BadExptime)?))
}

fn flush_prefix(mut words: Words<'_>) -> Parsed<'_> {
    match words.key()? {
        b"<null>" => flush(words, FlushScope::Unprefixed),
        prefix => flush(words, FlushScope::Prefix(prefix)),
    }
}

fn stats(mut words: Words<'_>) -> Parsed<'_> {
    match words.next() {
        Some(b"cachedump") => {
            let limit = match (words.number()?, words.number()?) {
                (SLAB_CLASSES.., _) => return Err(Failure::BadSlabClass),
                (1, 0) => u64::MAX,
                (1, limit) => limit,
                _ => 0,
            };
            Ok(Command::Dump(DumpFormat::Cache, limit))
        }
        name => Report::named(name, words.next()).map(Command::Stats),
    }
}

fn crawl(mut words: Words<'_>) -> Parsed<'_> {
    let format = match words.next() {
        Some(b"metadump") => DumpFormat::Metadata,
        Some(b"mgdump") => DumpFormat::MetaGets,
        _ => return Err(Failure::UnknownCommand),
    };
    let mut limit = 0;
    for class in words.word()?.split(|&byte| byte == b',') {
        match (class, number(class)) {
            (b"all" | b"hash", _) | (_, Some(1)) => limit = u64::MAX,
            (_, Some(2..SLAB_CLASSES)) => {}
            _ => return Err(Failure::BadCrawlerClass),
        }
    }
    Ok(Command::Dump(format, limit))
}
