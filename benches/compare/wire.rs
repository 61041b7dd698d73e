//! The client's side of the three protocols. It shares nothing with the server under test.

use std::fmt;

use anyhow::{Context, Result, bail};

use crate::data::{Data, SUFFIX, decimal};
use crate::traffic::{Command, Request};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Text,
    Meta,
    Binary,
}

#[derive(Clone, Copy, Debug)]
pub enum Reply<'a> {
    /// The key is empty, and the token 0, where the reply has none.
    Value {
        key: &'a [u8],
        value: &'a [u8],
        token: u64,
    },
    Count(u64),
    Done,
    Missing,
    /// Closes a multi-get.
    End,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Text, Self::Meta, Self::Binary];

    /// Writes a request that gets exactly one reply. A read in text is a multi-get instead.
    pub fn write(self, data: &Data, request: Request, output: &mut Vec<u8>) {
        match self {
            Self::Text => write_text(data, request, b"", output),
            Self::Meta => write_meta(data, request, b"", output),
            Self::Binary => write_binary(data, request, false, output),
        }
    }

    /// Writes reads whose misses are silent, whose hits name their key, and that close with
    /// [`Reply::End`].
    pub fn write_multiget(self, data: &Data, reads: &[Request], output: &mut Vec<u8>) {
        match self {
            Self::Text => {
                output.extend_from_slice(text_verb(reads[0].command));
                for read in reads {
                    output.push(b' ');
                    data.write_key(read.item, output);
                }
                output.extend_from_slice(b"\r\n");
            }
            Self::Meta => {
                reads.iter().for_each(|&read| write_meta(data, read, b" k q", output));
                output.extend_from_slice(b"mn\r\n");
            }
            Self::Binary => {
                reads.iter().for_each(|&read| write_binary(data, read, true, output));
                output.extend_from_slice(&binary_header(opcode::NOOP, 0, 0, 0, 0));
            }
        }
    }

    /// The first reply in `input` and its length, or `None` until all of it is there.
    pub fn read(self, input: &[u8]) -> Result<Option<(Reply<'_>, usize)>> {
        match self {
            Self::Text | Self::Meta => read_line(input),
            Self::Binary => read_binary(input),
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Text => "text",
            Self::Meta => "meta",
            Self::Binary => "binary",
        })
    }
}

/// The data block of a command that has one.
fn block<'a>(data: &Data, request: Request, digits: &'a mut itoa::Buffer) -> Option<&'a [u8]> {
    match request.command {
        Command::Set | Command::Cas { .. } => Some(data.value(request.item, digits)),
        Command::Append => Some(SUFFIX),
        _ => None,
    }
}

fn write_number(prefix: &[u8], number: impl itoa::Integer, output: &mut Vec<u8>) {
    output.extend_from_slice(prefix);
    output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn finish_line(options: &[u8], block: Option<&[u8]>, output: &mut Vec<u8>) {
    output.extend_from_slice(options);
    output.extend_from_slice(b"\r\n");
    if let Some(block) = block {
        output.extend_from_slice(block);
        output.extend_from_slice(b"\r\n");
    }
}

fn text_verb(command: Command) -> &'static [u8] {
    match command {
        Command::Get => b"get",
        Command::Gets => b"gets",
        Command::Set => b"set",
        Command::Cas { .. } => b"cas",
        Command::Append => b"append",
        Command::Incr => b"incr",
        Command::Touch => b"touch",
        Command::Delete => b"delete",
    }
}

/// Writes a text command, with `options` at the end of its line.
pub fn write_text(data: &Data, request: Request, options: &[u8], output: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    let block = block(data, request, &mut digits);
    output.extend_from_slice(text_verb(request.command));
    output.push(b' ');
    data.write_key(request.item, output);
    if let Some(block) = block {
        write_number(b" 0 ", data.exptime(request.item), output);
        write_number(b" ", block.len(), output);
    }
    match request.command {
        Command::Cas { token } => write_number(b" ", token, output),
        Command::Incr => output.extend_from_slice(b" 1"),
        Command::Touch => write_number(b" ", data.exptime(request.item), output),
        _ => {}
    }
    finish_line(options, block, output);
}

fn write_meta(data: &Data, request: Request, options: &[u8], output: &mut Vec<u8>) {
    let mut digits = itoa::Buffer::new();
    let block = block(data, request, &mut digits);
    let (verb, flags): (&[u8], &[u8]) = match request.command {
        Command::Get => (b"mg ", b" v f"),
        Command::Gets => (b"mg ", b" v f c"),
        Command::Touch => (b"mg ", b""),
        Command::Set | Command::Cas { .. } => (b"ms ", b""),
        Command::Append => (b"ms ", b" MA"),
        Command::Incr => (b"ma ", b" v"),
        Command::Delete => (b"md ", b""),
    };
    output.extend_from_slice(verb);
    data.write_key(request.item, output);
    if let Some(block) = block {
        write_number(b" ", block.len(), output);
    }
    output.extend_from_slice(flags);
    if let Command::Set | Command::Cas { .. } | Command::Touch = request.command {
        write_number(b" T", data.exptime(request.item), output);
    }
    if let Command::Cas { token } = request.command {
        write_number(b" C", token, output);
    }
    finish_line(options, block, output);
}

/// Reads a text or meta reply: no first word belongs to both.
fn read_line(input: &[u8]) -> Result<Option<(Reply<'_>, usize)>> {
    let Some(end) = memchr::memchr(b'\n', input) else { return Ok(None) };
    let (line, rest) = (input[..end].trim_ascii_end(), &input[end + 1..]);
    let unexpected = || format!("unexpected reply: {}", line.escape_ascii());
    let number = |word: Option<&[u8]>| word.and_then(decimal).with_context(unexpected);
    let mut words = line.split(|&byte| byte == b' ');
    let bare = |reply| Ok(Some((reply, end + 1)));

    let (mut key, mut token): (&[u8], _) = (b"", None);
    let length = match words.next() {
        Some(b"VALUE") => {
            key = words.next().with_context(unexpected)?;
            let length = words.nth(1);
            token = words.next();
            length
        }
        Some(b"VA") => {
            let length = words.next();
            for flag in words {
                key = flag.strip_prefix(b"k").unwrap_or(key);
                token = flag.strip_prefix(b"c").or(token);
            }
            length
        }
        Some(b"END" | b"MN") => return bare(Reply::End),
        Some(b"STORED" | b"TOUCHED" | b"DELETED" | b"HD") => return bare(Reply::Done),
        Some(b"NOT_FOUND" | b"NOT_STORED" | b"EN" | b"NF" | b"NS") => return bare(Reply::Missing),
        word => return bare(Reply::Count(number(word)?)),
    };
    let length = number(length)? as usize;
    let token = token.map_or(Ok(0), |token| number(Some(token)))?;
    match rest.get(length..length + 2) {
        None => Ok(None),
        Some(b"\r\n") => {
            Ok(Some((Reply::Value { key, value: &rest[..length], token }, end + length + 3)))
        }
        Some(_) => bail!("a value is not as long as {} says", line.escape_ascii()),
    }
}

mod opcode {
    pub const GET: u8 = 0x00;
    pub const SET: u8 = 0x01;
    pub const DELETE: u8 = 0x04;
    pub const INCREMENT: u8 = 0x05;
    pub const NOOP: u8 = 0x0a;
    pub const GET_KEY_QUIET: u8 = 0x0d;
    pub const APPEND: u8 = 0x0e;
    pub const TOUCH: u8 = 0x1c;
}

const HEADER_BYTES: usize = 24;

fn binary_header(
    opcode: u8,
    extras: usize,
    key: usize,
    value: usize,
    token: u64,
) -> [u8; HEADER_BYTES] {
    let mut header = [0; HEADER_BYTES];
    header[..2].copy_from_slice(&[0x80, opcode]);
    header[2..4].copy_from_slice(&(key as u16).to_be_bytes());
    header[4] = extras as u8;
    header[8..12].copy_from_slice(&((extras + key + value) as u32).to_be_bytes());
    header[16..].copy_from_slice(&token.to_be_bytes());
    header
}

fn write_binary(data: &Data, request: Request, quiet: bool, output: &mut Vec<u8>) {
    // A delta of 1, an initial value of 0, and the exptime that means "do not create".
    const BY_ONE: &[u8; 20] = b"\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\0\xff\xff\xff\xff";
    let mut digits = itoa::Buffer::new();
    let value = block(data, request, &mut digits).unwrap_or_default();
    let flags_and_exptime = u64::from(data.exptime(request.item)).to_be_bytes();
    let (opcode, extras, token): (_, &[u8], _) = match request.command {
        Command::Get | Command::Gets if quiet => (opcode::GET_KEY_QUIET, b"", 0),
        Command::Get | Command::Gets => (opcode::GET, b"", 0),
        Command::Set => (opcode::SET, &flags_and_exptime, 0),
        Command::Cas { token } => (opcode::SET, &flags_and_exptime, token),
        Command::Append => (opcode::APPEND, b"", 0),
        Command::Incr => (opcode::INCREMENT, BY_ONE, 0),
        Command::Touch => (opcode::TOUCH, &flags_and_exptime[4..], 0),
        Command::Delete => (opcode::DELETE, b"", 0),
    };
    let header = binary_header(opcode, extras.len(), data.key_bytes, value.len(), token);
    output.extend_from_slice(&header);
    output.extend_from_slice(extras);
    data.write_key(request.item, output);
    output.extend_from_slice(value);
}

fn read_binary(input: &[u8]) -> Result<Option<(Reply<'_>, usize)>> {
    const NOT_FOUND: u64 = 0x01;
    const NOT_STORED: u64 = 0x05;
    let number = |bytes: &[u8]| bytes.iter().fold(0, |high, &low| high << 8 | u64::from(low));
    let Some(header) = input.first_chunk::<HEADER_BYTES>() else { return Ok(None) };
    let length = HEADER_BYTES + number(&header[8..12]) as usize;
    let Some(body) = input.get(HEADER_BYTES..length) else { return Ok(None) };
    let (key, value) = body
        .get(header[4].into()..)
        .and_then(|rest| rest.split_at_checked(number(&header[2..4]) as usize))
        .context("a reply's lengths contradict each other")?;
    let reply = match (header[0], number(&header[6..8]), header[1]) {
        (0x81, 0, opcode::GET | opcode::GET_KEY_QUIET) => {
            Reply::Value { key, value, token: number(&header[16..]) }
        }
        (0x81, 0, opcode::INCREMENT) => Reply::Count(number(value)),
        (0x81, 0, opcode::NOOP) => Reply::End,
        (0x81, 0, _) => Reply::Done,
        (0x81, NOT_FOUND | NOT_STORED, _) => Reply::Missing,
        _ => bail!("unexpected reply: {header:02x?} {}", value.escape_ascii()),
    };
    Ok(Some((reply, length)))
}
