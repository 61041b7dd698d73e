//! Meta replies: two letters, then an answer for each flag that asked for one.

use super::Flags;
use crate::protocol::words::Words;
use crate::protocol::{Command, Facts, Failure, Output, Request};

/// `HD`, or `VA` if a value follows.
#[inline(always)]
pub(in crate::protocol) fn success(
    out: &mut Output,
    request: &Request<'_>,
    flags: Flags<'_>,
    facts: Option<&Facts>,
    with_value: bool,
) {
    match facts {
        Some(facts) if with_value => {
            out.with_pen(|pen| pen.array(b"VA ").small_number(facts.value_len))
        }
        _ => out.array(b"HD"),
    };
    answers(out, request, flags, facts);
    if let (Some(facts), Command::Get(_)) = (facts, &request.command) {
        for (applies, mark) in
            [(facts.was_won, b" Z"), (facts.is_stale, b" X"), (facts.wins, b" W")]
        {
            if applies {
                out.bytes(mark);
            }
        }
    }
    out.array(b"\r\n");
}

pub(in crate::protocol) fn failure(
    out: &mut Output,
    request: &Request<'_>,
    flags: Flags<'_>,
    failure: Failure,
) {
    let code = match (failure, &request.command) {
        (Failure::NotFound, Command::Get(_)) if flags.has(b'q') => return,
        (Failure::NotFound, Command::Get(_) | Command::Inspect(_)) => b"EN",
        (Failure::NotFound, _) => b"NF",
        (Failure::NotStored, _) => b"NS",
        (Failure::Exists, _) => b"EX",
        _ => {
            out.line(failure.line());
            return;
        }
    };
    answers(out.bytes(code), request, flags, None);
    out.array(b"\r\n");
}

#[inline(always)]
fn answers(out: &mut Output, request: &Request<'_>, flags: Flags<'_>, facts: Option<&Facts>) {
    for word in Words(flags.text) {
        match (word[0], &request.command, facts) {
            (b'O', ..) => out.array(b" ").bytes(word),
            (b'k', ..) if flags.has(b'b') => out.array(b" k").bytes(request.key).array(b" b"),
            (b'k', ..) => out.with_pen(|pen| pen.array(b" k").word(request.key)),
            (_, Command::Delete(_), _) => continue,
            (b'c', _, Some(facts)) => out.array(b" c").number(facts.token),
            (b'c', Command::Put(_), None) => out.array(b" c0"),
            (b's', Command::Get(_) | Command::Put(_), Some(facts)) => {
                out.array(b" s").number(facts.value_len)
            }
            (b's', Command::Put(put), None) => out.array(b" s").number(put.value.len()),
            (b't', Command::Get(_) | Command::Count(_), Some(facts)) => {
                out.array(b" t").number(facts.seconds_left())
            }
            (b'f', Command::Get(_), Some(facts)) => {
                out.with_pen(|pen| pen.array(b" f").small_number(facts.flags as usize))
            }
            (b'h', Command::Get(_), Some(facts)) => {
                out.array(b" h").number(u8::from(facts.was_fetched))
            }
            (b'l', Command::Get(_), Some(facts)) => out.array(b" l").number(facts.idle_seconds()),
            _ => continue,
        };
    }
}
