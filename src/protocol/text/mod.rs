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

/// Reads a command line, text or meta.
#[inline]
pub(super) fn parse(mut words: Words<'_>) -> Line<'_> {
    match words.next().unwrap_or_default() {
        b"get" => Line::Keys(Retrieval { exptime: None, with_token: false }, words),
        b"gets" => Line::Keys(Retrieval { exptime: None, with_token: true }, words),
        b"set" => store(words, Mode::Set, false),
        b"mg" => meta::get(words),
        b"ms" => meta::put(words),
        name => less_common(name, words),
    }
}

#[inline(never)]
fn less_common<'a>(name: &[u8], mut words: Words<'a>) -> Line<'a> {
    let plain = |parsed: Parsed<'a>| {
        Line::Whole(Request::keyless(parsed.unwrap_or_else(Command::Invalid), Style::TEXT))
    };
    match name {
        b"add" => store(words, Mode::Add, false),
        b"replace" => store(words, Mode::Replace, false),
        b"append" => store(words, Mode::Append, false),
        b"prepend" => store(words, Mode::Prepend, false),
        b"cas" => store(words, Mode::Set, true),
        b"gat" | b"gats" => match words.exptime(Failure::BadExptime) {
            Ok(exptime) => {
                Line::Keys(Retrieval { exptime: Some(exptime), with_token: name == b"gats" }, words)
            }
            Err(failure) => plain(Err(failure)),
        },
        b"mget" | b"mgets" => match (words.number(), words.number(), words.finish()) {
            (Ok(len), Ok(count), Ok(())) => {
                // No line has 0 keys and passes, so an oversized request fails once its line is in.
                let count = if count <= MGET_KEYS { count } else { 0 };
                Line::Announcement { len, count, with_token: name == b"mgets" }
            }
            _ => plain(Err(Failure::BadFormat)),
        },
        b"md" => meta::delete(words),
        b"ma" => meta::count(words),
        b"me" => meta::debug(words),
        b"mn" => plain(Ok(Command::Noop)),

        b"incr" => keyed(words, |words| count(words, Direction::Up)),
        b"decr" => keyed(words, |words| count(words, Direction::Down)),
        b"touch" => keyed(words, touch),
        b"delete" => keyed(words, delete),
        b"getattr" => keyed(words, attributes::get),
        b"setattr" => keyed(words, attributes::set),
        b"explain" => {
            keyed(words, |words| words.finish().map(|()| Command::Inspect(Inspection::Explain)))
        }

        b"flush_all" => keyless(words, |words| flush(words, FlushScope::All)),
        b"flush_prefix" => keyless(words, |mut words| match words.key()? {
            b"<null>" => flush(words, FlushScope::Unprefixed),
            prefix => flush(words, FlushScope::Prefix(prefix)),
        }),
        b"verbosity" => {
            keyless(words, |mut words| Ok(Command::Admin(Admin::Verbosity(words.number()?))))
        }
        b"cache_memlimit" => {
            keyless(words, |mut words| Ok(Command::Admin(Admin::MemoryLimit(words.number()?))))
        }
        b"refresh_certs" => keyless(words, |_| Ok(Command::Admin(Admin::ReloadCertificates))),
        b"shutdown" => plain(match (words.next(), words.next()) {
            (None | Some(b"graceful"), None) => Ok(Command::Admin(Admin::Shutdown)),
            _ => Err(Failure::BadShutdownMode),
        }),
        b"stats" => plain(stats(words)),
        b"lru_crawler" => plain(crawl(words)),
        b"version" => plain(Ok(Command::Version)),
        b"quit" => plain(Ok(Command::Quit)),
        b"" => plain(Err(Failure::BadFormat)),
        // A web page can make a browser post to us, and its body must not run as commands.
        _ if words.last().is_some_and(|word| word.starts_with(b"HTTP/")) => {
            plain(Err(Failure::NotOurProtocol))
        }
        _ => keyless(words, |_| Err(Failure::UnknownCommand)),
    }
}

#[inline]
fn store(mut words: Words<'_>, mode: Mode, compares: bool) -> Line<'_> {
    let style = Style::Text { noreply: words.take_noreply() };
    let (key, flags, exptime) = (words.key(), words.number(), words.exptime(Failure::BadFormat));
    let len = match words.block_len() {
        Ok(len) => len,
        Err(failure) => return Line::Whole(Request::invalid(failure, style)),
    };
    let compare = compares.then(|| words.number()).transpose();
    let put = key.and_then(|_| Ok(Put::new(mode, flags?, exptime?, compare?)));
    Line::Header { len, key: key.unwrap_or_default(), put, style }
}

fn keyed<'a>(mut words: Words<'a>, parse: impl FnOnce(Words<'a>) -> Parsed<'a>) -> Line<'a> {
    // The key comes first, since it may itself be `noreply`.
    let key = words.key();
    let style = Style::Text { noreply: words.take_noreply() };
    let command = key.and_then(|_| parse(words)).unwrap_or_else(Command::Invalid);
    Line::Whole(Request { key: key.unwrap_or_default(), command, style })
}

fn keyless<'a>(mut words: Words<'a>, parse: impl FnOnce(Words<'a>) -> Parsed<'a>) -> Line<'a> {
    let style = Style::Text { noreply: words.take_noreply() };
    Line::Whole(Request::keyless(parse(words).unwrap_or_else(Command::Invalid), style))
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
    Ok(Command::Get(Get { exptime: Some(words.exptime(Failure::BadExptime)?), ..Get::default() }))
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
