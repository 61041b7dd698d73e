//! Cuts replies out of the bytes that a server wrote.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use std::collections::BTreeMap;

use super::{Frame, binary, number};
use crate::failure::excerpt;
use crate::request::{Dialect, Dump, Request, Verb};

/// The whole reply to one request.
pub(crate) struct Reply {
    /// How much of the stream it took, which is nothing for a silent request.
    pub length: usize,
    /// One for each of the request's keys. Without keys, all that came.
    pub frames: Vec<Frame>,
}

pub(super) enum Stop {
    Incomplete,
    Malformed(String),
}

/// The unread part of a stream.
pub(super) struct Stream<'a>(pub &'a [u8]);

/// Takes the reply to `request` from the front of `input`, if all of it is there. Silence counts
/// as a reply once something else follows it.
pub(crate) fn take_reply(request: &Request, input: &[u8]) -> Result<Option<Reply>, String> {
    let mut stream = Stream(input);
    let frames = match (request.dialect, request.verb) {
        _ if input.is_empty() => Err(Stop::Incomplete),
        (Dialect::Binary, _) => binary::take(request, &mut stream),
        (Dialect::Text, _) if request.quiet => Ok(vec![Frame::default()]),
        (Dialect::Text, Verb::Get) => stream.values(request),
        (Dialect::Text, Verb::Dump(dump)) => stream.dump(request, dump),
        (Dialect::Text, Verb::Stats) => stream.lines_of(b"STAT "),
        (Dialect::Text, Verb::GetAttributes | Verb::Explain) => stream.attributes(),
        (Dialect::Meta, _) if request.quiet => stream.fenced(),
        _ => stream.frame().map(|frame| vec![frame]),
    };
    match frames {
        Ok(mut frames) => {
            if let [only] = &frames[..] {
                // A flush says one thing about all of its keys.
                frames.resize(request.keys.len().max(1), only.clone());
            }
            Ok(Some(Reply { length: input.len() - stream.0.len(), frames }))
        }
        Err(Stop::Incomplete) => Ok(None),
        Err(Stop::Malformed(how)) => Err(how),
    }
}

fn malformed(what: &str, bytes: &[u8]) -> Stop {
    Stop::Malformed(format!("{what}: {}", excerpt(bytes)))
}

fn word(line: &[u8], place: usize) -> &[u8] {
    line.split(|&byte| byte == b' ').nth(place).unwrap_or_default()
}

impl<'a> Stream<'a> {
    pub fn bytes(&mut self, count: usize) -> Result<&'a [u8], Stop> {
        self.0.split_off(..count).ok_or(Stop::Incomplete)
    }

    fn raw_line(&mut self) -> Result<&'a [u8], Stop> {
        self.bytes(memchr::memchr(b'\n', self.0).ok_or(Stop::Incomplete)? + 1)
    }

    fn line(&mut self) -> Result<&'a [u8], Stop> {
        let line = self.raw_line()?;
        line.strip_suffix(b"\r\n").ok_or_else(|| malformed("a line without CRLF", line))
    }

    /// A line, and the data block that it announces, if any.
    fn parts(&mut self) -> Result<(&'a [u8], Option<&'a [u8]>), Stop> {
        let head = self.line()?;
        let length = match word(head, 0) {
            b"VALUE" => word(head, 3),
            b"VA" => word(head, 1),
            _ => return Ok((head, None)),
        };
        let length = number(length).ok_or_else(|| malformed("no length", head))?;
        let body = self.bytes(length as usize)?;
        match self.bytes(2)? {
            b"\r\n" => Ok((head, Some(body))),
            _ => Err(malformed("a data block of the wrong length after", head)),
        }
    }

    fn frame(&mut self) -> Result<Frame, Stop> {
        self.parts().map(Frame::from)
    }

    /// A quiet meta command's reply, if any, and then that of the `mn` sent with it.
    fn fenced(&mut self) -> Result<Vec<Frame>, Stop> {
        match self.frame()? {
            frame if frame.head == b"MN" => Ok(vec![Frame::default()]),
            frame if self.line()? == b"MN" => Ok(vec![frame]),
            frame => Err(malformed("no MN after", &frame.head)),
        }
    }

    fn values(&mut self, request: &Request) -> Result<Vec<Frame>, Stop> {
        let mut parts = Vec::new();
        loop {
            let (head, body) = self.parts()?;
            if body.is_none() {
                // An error in place of END stands for every key not yet answered.
                parts.resize(request.keys.len(), (if head == b"END" { b"" } else { head }, None));
                return Ok(parts.into_iter().map(Frame::from).collect());
            }
            let misses = request.keys[parts.len()..].iter().position(|it| it.name == word(head, 1));
            let misses = misses.ok_or_else(|| malformed("a key that was not due", head))?;
            parts.resize(parts.len() + misses, (b"", None));
            parts.push((head, body));
        }
    }

    /// The lines that begin with `prefix`, and the first that does not.
    fn lines_of(&mut self, prefix: &[u8]) -> Result<Vec<Frame>, Stop> {
        let mut lines = vec![self.line()?];
        while lines.last().is_some_and(|line| line.starts_with(prefix)) {
            lines.push(self.line()?);
        }
        Ok(lines.into_iter().map(|line| (line, None).into()).collect())
    }

    fn attributes(&mut self) -> Result<Vec<Frame>, Stop> {
        let lines: Vec<_> = self.lines_of(b"ATTR ")?.into_iter().map(|line| line.head).collect();
        Ok(vec![Frame { head: lines.join(&b"\r\n"[..]), body: None }])
    }

    /// For each key, what follows it on its line, after the word `listed`.
    fn dump(&mut self, request: &Request, dump: Dump) -> Result<Vec<Frame>, Stop> {
        let (prefix, end): (&[u8], &[u8]) = match dump {
            Dump::Metadata => (b"key=", b"END"),
            Dump::MetaGets => (b"mg ", b"EN"),
            Dump::Cache => (b"ITEM ", b"END"),
        };
        let mut lines = Vec::new();
        loop {
            let line = self.raw_line()?.trim_ascii_end();
            match line.strip_prefix(prefix) {
                Some(line) => lines.push(line),
                None if line == end => break,
                None => return Ok(vec![(line, None).into()]),
            }
        }
        let mut listed = BTreeMap::new();
        for line in lines {
            let (key, rest) = line.split_at(word(line, 0).len());
            let (key, rest) = match (dump, rest) {
                (Dump::Metadata, _) => (percent_encoding::percent_decode(key).collect(), rest),
                (Dump::MetaGets, b" b") => {
                    (BASE64_STANDARD.decode(key).unwrap_or_default(), &[][..])
                }
                _ => (key.to_vec(), rest),
            };
            if listed.insert(key, Frame { head: [b"listed", rest].concat(), body: None }).is_some()
            {
                return Err(malformed("a key listed twice", line));
            }
        }
        let frames = request.keys.iter().map(|key| listed.remove(&key.name).unwrap_or_default());
        let frames = frames.collect();
        match listed.first_key_value() {
            Some((key, _)) => Err(malformed("a key that the dump cannot hold", key)),
            None => Ok(frames),
        }
    }
}

impl From<(&[u8], Option<&[u8]>)> for Frame {
    fn from((head, body): (&[u8], Option<&[u8]>)) -> Self {
        Self { head: head.to_vec(), body: body.map(Into::into) }
    }
}
