//! Replies in classic text.

use crate::protocol::{Command, DumpFormat, Facts, Output, Report};

#[inline(always)]
pub(in crate::protocol) fn value_line(
    out: &mut Output,
    key: &[u8],
    facts: &Facts,
    with_token: bool,
) {
    out.with_pen(
        #[inline(always)]
        |pen| {
            let pen = pen.array(b"VALUE ").word(key).array(b" ").small_number(facts.flags as usize);
            let pen = pen.array(b" ").small_number(facts.value_len);
            if with_token { pen.array(b" ").number(facts.token) } else { pen }.array(b"\r\n")
        },
    );
}

#[inline(always)]
pub(in crate::protocol) fn success(out: &mut Output, command: &Command<'_>) {
    match command {
        Command::Put(_) | Command::Login(_) => out.array(b"STORED\r\n"),
        Command::Get(_) => out.array(b"TOUCHED\r\n"),
        Command::Delete(_) => out.array(b"DELETED\r\n"),
        Command::Noop => out.array(b"MN\r\n"),
        Command::Quit => out,
        Command::Stats(Report::Reset) => out.array(b"RESET\r\n"),
        Command::Stats(Report::DetailOn | Report::DetailOff) => out.array(b"OK\r\n"),
        Command::Dump(DumpFormat::MetaGets, _) => out.array(b"EN\r\n"),
        Command::Stats(_) | Command::Inspect(_) | Command::Dump(..) => out.array(b"END\r\n"),
        _ => out.array(b"OK\r\n"),
    };
}
