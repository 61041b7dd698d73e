//! Requests that touch no key, so that their replies are fixed: bad input, above all.
//!
//! Where a refused store has a data block, the block is a `flush_all`. A server that ran it would
//! lose every key.

use crate::dice::Dice;
use crate::request::{Dialect, Request};
use crate::wire::packet;

pub(crate) const LOGINS: &[u8] = b"ada:secret\n";
pub(crate) const BAD_CHUNK: &str = "CLIENT_ERROR bad data chunk";
const BAD_FORMAT: &str = "CLIENT_ERROR bad command line format";

const HARMLESS: &[(&str, &str)] = &[
    ("version of anything\r\n", "VERSION 1.6.45"),
    ("mn\r\n", "MN"),
    ("FLUSH_ALL\r\n", "ERROR"),
    ("\r\n", BAD_FORMAT),
    ("set other 4294967296 0 11\r\nflush_all\r\n\r\n", BAD_FORMAT),
    ("set other 0 18446744073709551615 11\r\nflush_all\r\n\r\n", BAD_FORMAT),
    ("set other 0 0 -1\r\n", BAD_FORMAT),
    ("set other 0 0 2147483646\r\n", BAD_FORMAT),
    ("set other 0 0 1\r\nx  flush_all\r\n", BAD_CHUNK),
    ("delete k0 10\r\n", BAD_FORMAT),
    ("touch k0 soon\r\n", "CLIENT_ERROR invalid exptime argument"),
    ("incr k0 -1\r\n", "CLIENT_ERROR invalid numeric delta argument"),
    ("setattr k0 expiretime=soon\r\n", "ATTR_ERROR bad value"),
    ("mg k0 v v\r\n", "CLIENT_ERROR duplicate flag"),
];

pub(crate) fn text(bytes: impl AsRef<[u8]>, reply: &'static str) -> Request {
    Request { value: bytes.as_ref().into(), reply, ..Request::default() }
}

fn binary(opcode: u8, body: [&[u8]; 3], reply: &'static str) -> Request {
    Request { dialect: Dialect::Binary, ..text(packet(opcode, 0, 0, body), reply) }
}

/// A request whose reply shows that all before it have run.
pub(crate) fn fence(is_binary: bool) -> Request {
    if is_binary { binary(0x0a, [b""; 3], "status=0x00") } else { text("mn\r\n", "MN") }
}

/// A request after which the connection goes on.
pub(super) fn harmless(dice: &mut Dice, is_binary: bool) -> Request {
    if is_binary {
        binary(0x7f, [b"", b"k0", b"unknown"], "status=0x81")
    } else if dice.percent(10) {
        text(format!("get k0 {}\r\n", "k".repeat(251)), BAD_FORMAT)
    } else {
        let (bytes, reply) = dice.pick(HARMLESS);
        text(bytes, reply)
    }
}

/// A request after which the server hangs up.
pub(crate) fn last(dice: &mut Dice, is_binary: bool) -> Request {
    let request = match (is_binary, dice.within(0..=2)) {
        (true, 0) => binary(0x07, [b""; 3], "status=0x00"),
        (true, 1) => binary(0x17, [b""; 3], ""),
        (true, _) => binary(0x00, [b"extras", b"k0", b""], "status=0x04"),
        (false, 0) => text("quit\r\n", ""),
        (false, 1) => text("GET / HTTP/1.1\r\n", ""),
        (false, _) => text(format!("delete {}\r\n", "k".repeat(3000)), ""),
    };
    Request { is_last: true, quiet: request.reply.is_empty(), ..request }
}

/// Bytes to follow a last request.
pub(crate) fn never_to_run(is_binary: bool) -> Vec<u8> {
    if is_binary { packet(0x08, 0, 0, [b""; 3]) } else { b"flush_all\r\n".to_vec() }
}

pub(crate) fn login(is_binary: bool) -> Request {
    match is_binary {
        true => binary(0x21, [b"", b"PLAIN", b"\0ada\0secret"], "status=0x00 \"Authenticated\""),
        false => text("set login 0 0 10\r\nada secret\r\n", "STORED"),
    }
}

/// What a client that cannot log in might try.
pub(crate) fn intrusion(dice: &mut Dice, is_binary: bool) -> Request {
    match (is_binary, dice.percent(50)) {
        (true, true) => binary(0x21, [b"", b"PLAIN", b"\0ada\0secre"], "status=0x20"),
        (true, false) => Request { is_last: true, ..binary(0x08, [b""; 3], "status=0x20") },
        (false, true) => {
            text("set k0 0 0 9\r\nada secre\r\n", "CLIENT_ERROR authentication failure")
        }
        (false, false) => {
            text(dice.pick(&["flush_all\r\n", "get k0\r\n"]), "CLIENT_ERROR unauthenticated")
        }
    }
}

/// Random bytes that cannot happen to be a command: no text command is without a small letter,
/// and no binary one has a high opcode.
pub(crate) fn noise(dice: &mut Dice) -> Vec<u8> {
    let length = dice.scale(3000) as usize;
    let mut bytes = dice.bytes(length);
    bytes.retain(|byte| !byte.is_ascii_lowercase() && *byte != 0x80);
    if dice.percent(40) {
        bytes.splice(..0, [0x80, 0x70]);
    }
    bytes
}
