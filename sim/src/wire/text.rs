//! The classic text protocol, with Arcus's commands and `explain`.

use std::fmt::Display;

use super::Pattern;
use crate::model::{Cause, Deadline, Item, Outcome, SECOND, Slot, Status};
use crate::request::{Dump, Key, Request, Verb};

/// A command line in the making.
#[derive(Default)]
pub(super) struct Line(Vec<u8>);

impl Line {
    pub fn bytes(mut self, word: &[u8]) -> Self {
        if !self.0.is_empty() {
            self.0.push(b' ');
        }
        self.0.extend_from_slice(word);
        self
    }

    pub fn word(self, word: impl Display) -> Self {
        self.bytes(word.to_string().as_bytes())
    }

    pub fn maybe(self, prefix: &str, word: Option<impl Display>) -> Self {
        word.into_iter().fold(self, |line, word| line.word(format_args!("{prefix}{word}")))
    }

    pub fn when(self, condition: bool, word: &str) -> Self {
        if condition { self.bytes(word.as_bytes()) } else { self }
    }

    fn keys(self, request: &Request) -> Self {
        request.keys.iter().fold(self, |line, key| line.bytes(&key.name))
    }

    /// Ends the line, and adds the data block of a store.
    pub fn finish(self, request: &Request, end: &[u8]) -> Vec<u8> {
        match request.verb.stores() {
            true => [&self.0[..], end, &request.value, b"\r\n"].concat(),
            false => [&self.0[..], end].concat(),
        }
    }
}

pub(super) fn spell(request: &Request) -> Vec<u8> {
    let command = |name| Line::default().word(name);
    let keyed = |name| command(name).keys(request);
    let exptime = request.exptime.unwrap_or_default();
    let store = |name| keyed(name).word(request.flags).word(exptime).word(request.value.len());
    let count = |name| match request.create {
        Some(exptime) => {
            keyed(name).word(request.delta).word(request.flags).word(exptime).word(request.initial)
        }
        None => keyed(name).word(request.delta),
    };
    let with_token = request.shows(b'c');
    let line = match request.verb {
        Verb::Get if request.exptime.is_some() => {
            command(if with_token { "gats" } else { "gat" }).word(exptime).keys(request)
        }
        Verb::Get if request.unusual => {
            let Line(keys) = Line::default().keys(request);
            let line = command(if with_token { "mgets" } else { "mget" });
            let Line(line) = line.word(keys.len()).word(request.keys.len());
            return [&line[..], b"\r\n", &keys, b"\r\n"].concat();
        }
        Verb::Get => keyed(if with_token { "gets" } else { "get" }),
        Verb::Touch => keyed("touch").word(exptime),
        Verb::Set if request.compare.is_some() => store("cas").maybe("", request.compare),
        Verb::Set => store("set"),
        Verb::Add => store("add"),
        Verb::Replace => store("replace"),
        Verb::Append => store("append"),
        Verb::Prepend => store("prepend"),
        Verb::Increment => count("incr"),
        Verb::Decrement => count("decr"),
        Verb::Delete => keyed("delete").when(request.unusual, "0"),
        Verb::GetAttributes => keyed("getattr").when(request.unusual, "expiretime flags"),
        Verb::SetAttributes => keyed("setattr").maybe("expiretime=", request.exptime),
        Verb::Explain => keyed("explain"),
        Verb::Dump(Dump::Metadata) => command("lru_crawler metadump all"),
        Verb::Dump(Dump::MetaGets) => command("lru_crawler mgdump all"),
        Verb::Dump(Dump::Cache) => command("stats cachedump 1 0"),
        Verb::FlushAll => command("flush_all").maybe("", request.exptime),
        Verb::FlushPrefix(prefix) => {
            command("flush_prefix").word(prefix).maybe("", request.exptime)
        }
        Verb::Stats => command("stats"),
        Verb::Verbatim => unreachable!("it is spelled already"),
    };
    line.when(request.quiet, "noreply")
        .finish(request, if request.unusual { b" \n" } else { b"\r\n" })
}

pub(super) fn predict(request: &Request, key: &Key, outcome: &Outcome) -> Pattern {
    let attribute_error = matches!(outcome.status, Status::StickinessFixed);
    match (request.verb, outcome.status, outcome.item()) {
        _ if request.quiet => Pattern::default(),
        (Verb::Explain, ..) => explanation(outcome),
        (Verb::Dump(Dump::Metadata | Dump::MetaGets), Status::Disabled, _) => {
            Pattern::of("ERROR ").rest_of_line()
        }
        (Verb::Get | Verb::Dump(_), Status::NotFound, _) => Pattern::default(),
        (Verb::Get, _, Some(item)) => {
            let head = Pattern::of("VALUE ").bytes(&key.name);
            let head = head.text(format_args!(" {} {}", item.flags, item.value.len()));
            let head =
                if request.shows(b'c') { head.text(" ").token(outcome.tokens()) } else { head };
            head.body(&item.value)
        }
        (Verb::Dump(dump), _, Some(item)) => listing(dump, key, item, outcome),
        (Verb::Increment | Verb::Decrement, _, Some(item)) => Pattern::default().bytes(&item.value),
        (Verb::GetAttributes, _, Some(item)) => {
            let flags = format_args!("ATTR flags={}\r\n", item.flags);
            let time_left = |before: Pattern| {
                before
                    .text("ATTR expiretime=")
                    .time_left(item.deadline, outcome.now, "0")
                    .text("\r\n")
            };
            match request.unusual {
                true => time_left(Pattern::default()).text(flags).text("END"),
                false => time_left(Pattern::of("ATTR type=kv\r\n").text(flags)).text("END"),
            }
        }
        (Verb::SetAttributes, ..) if attribute_error => Pattern::of("ATTR_ERROR bad value"),
        (Verb::Touch, Status::Done, _) => Pattern::of("TOUCHED"),
        (Verb::Delete, Status::Done, _) => Pattern::of("DELETED"),
        (verb, Status::Done, _) => Pattern::of(if verb.stores() { "STORED" } else { "OK" }),
        (_, Status::NotFound, _) => Pattern::of("NOT_FOUND"),
        (_, Status::NotStored, _) => Pattern::of("NOT_STORED"),
        (_, Status::Exists, _) => Pattern::of("EXISTS"),
        (_, status, _) => error(status),
    }
}

/// The errors that text and meta share.
pub(super) fn error(status: Status) -> Pattern {
    match status {
        Status::NotANumber => {
            Pattern::of("CLIENT_ERROR cannot increment or decrement non-numeric value")
        }
        Status::TooLarge => Pattern::of("SERVER_ERROR object too large for cache"),
        Status::NoRoom => Pattern::of("SERVER_ERROR out of memory storing object"),
        Status::StickinessFixed => Pattern::of("CLIENT_ERROR bad value"),
        Status::ExptimeRejected => Pattern::of("CLIENT_ERROR exptime ").rest_of_line(),
        Status::Disabled => Pattern::of("CLIENT_ERROR ").rest_of_line(),
        _ => unreachable!("{status:?} is no error"),
    }
}

fn listing(dump: Dump, key: &Key, item: &Item, outcome: &Outcome) -> Pattern {
    let date = |uptime: i128| uptime + i128::from(outcome.now.wall - outcome.now.uptime);
    let with_end = |before: Pattern, never| match item.deadline {
        Deadline::At(uptime) => before.seconds(date(uptime) + 999),
        Deadline::Never | Deadline::Sticky => before.text(never),
    };
    match dump {
        Dump::MetaGets => Pattern::of("listed"),
        Dump::Cache if key.name.iter().any(u8::is_ascii_control) => Pattern::default(),
        Dump::Cache => {
            with_end(Pattern::of(format_args!("listed [{} b; ", item.value.len())), "0").text(" s]")
        }
        Dump::Metadata => with_end(Pattern::of("listed exp="), "-1").text(" la=").rest_of_line(),
    }
}

fn explanation(outcome: &Outcome) -> Pattern {
    let state = Pattern::of("ATTR state=");
    let lines = match &outcome.slot {
        Slot::Unknown => state.text("unknown"),
        Slot::Live(item) => {
            state.text("live\r\nATTR expiretime=").time_left(item.deadline, outcome.now, "0")
        }
        Slot::Gone(cause, left) => {
            let state = state.text(match cause {
                Cause::Expired | Cause::WrappedNegative => "expired\r\nATTR expiretime=-2",
                Cause::DeadOnArrival(_) => "dead_on_arrival\r\nATTR expiretime=-2",
                Cause::Evicted => "evicted",
                Cause::Deleted => "deleted",
                Cause::Flushed => "flushed",
                Cause::Refused => "refused",
            });
            let ago = |uptime: &i64| ((outcome.now.uptime - uptime) / SECOND) as u64;
            let lines = state.text("\r\nATTR ago=").number(ago(left.end())..=ago(left.start()) + 1);
            match cause {
                Cause::WrappedNegative => lines.text("\r\nATTR hint=").rest_of_line(),
                Cause::DeadOnArrival(exptime) => lines
                    .text(format_args!(
                        "\r\nATTR exptime={}\r\nATTR hint=",
                        exptime.whole_seconds()
                    ))
                    .rest_of_line(),
                _ => lines,
            }
        }
    };
    lines.text("\r\nEND")
}
