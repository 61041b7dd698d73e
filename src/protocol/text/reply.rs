//! Replies in classic text.

use crate::protocol::reply::{Append, Facts};
use crate::protocol::{Command, Report};

#[inline(always)]
pub(in crate::protocol) fn value_line(
    out: &mut Vec<u8>,
    key: &[u8],
    facts: &Facts,
    with_token: bool,
) {
    out.bytes(b"VALUE ").short(key).bytes(b" ").small_number(facts.flags as usize);
    out.bytes(b" ").small_number(facts.value_len);
    if with_token {
        out.bytes(b" ").number(facts.token);
    }
    out.bytes(b"\r\n");
}

#[inline]
pub(in crate::protocol) fn success(out: &mut Vec<u8>, command: &Command<'_>) {
    match command {
        Command::Put(_) | Command::Login(_) => out.bytes(b"STORED\r\n"),
        Command::Get(_) => out.bytes(b"TOUCHED\r\n"),
        Command::Delete(_) => out.bytes(b"DELETED\r\n"),
        Command::Noop => out.bytes(b"MN\r\n"),
        Command::Quit => out,
        Command::Stats(Report::Reset) => out.bytes(b"RESET\r\n"),
        Command::Stats(Report::DetailOn | Report::DetailOff) => out.bytes(b"OK\r\n"),
        Command::Dump(crate::protocol::DumpFormat::MetaGets, _) => out.bytes(b"EN\r\n"),
        Command::Stats(_) | Command::Inspect(_) | Command::Dump(..) => out.bytes(b"END\r\n"),
        _ => out.bytes(b"OK\r\n"),
    };
}
