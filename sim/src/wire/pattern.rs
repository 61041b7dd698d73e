//! A reply as the model predicts it: exact bytes, with gaps where the server has a choice.

use std::fmt;
use std::io::Write;
use std::ops::RangeInclusive;

use super::Frame;
use crate::failure::excerpt;
use crate::request::Bytes;

#[derive(Debug)]
enum Gap {
    Number(RangeInclusive<u64>),
    Token(RangeInclusive<u64>),
    RestOfLine,
}

/// The frames that the model allows. The default allows only silence.
#[derive(Debug, Default)]
pub(crate) struct Pattern {
    head: Vec<u8>,
    /// Each with its offset in `head`.
    gaps: Vec<(usize, Gap)>,
    body: Option<Bytes>,
}

/// How a frame compares with a pattern. The lesser misfit is the better guess at what went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Misfit {
    Token,
    Body,
    Head,
}

impl Pattern {
    pub fn of(text: impl fmt::Display) -> Self {
        Self::default().text(text)
    }

    pub fn text(mut self, text: impl fmt::Display) -> Self {
        write!(self.head, "{text}").expect("a vector takes every write");
        self
    }

    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.head.extend_from_slice(bytes);
        self
    }

    pub fn number(self, range: RangeInclusive<u64>) -> Self {
        self.gap(Gap::Number(range))
    }

    pub fn token(self, range: RangeInclusive<u64>) -> Self {
        self.gap(Gap::Token(range))
    }

    pub fn rest_of_line(self) -> Self {
        self.gap(Gap::RestOfLine)
    }

    pub fn body(self, body: &Bytes) -> Self {
        Self { body: Some(body.clone()), ..self }
    }

    fn gap(mut self, gap: Gap) -> Self {
        self.gaps.push((self.head.len(), gap));
        self
    }

    /// Compares a frame, and returns the CAS token that it shows, if any.
    pub fn fit(&self, frame: &Frame) -> Result<Option<u64>, Misfit> {
        let (mut rest, mut done, mut token) = (&frame.head[..], 0, Ok(None));
        for (offset, gap) in &self.gaps {
            rest = rest.strip_prefix(&self.head[done..*offset]).ok_or(Misfit::Head)?;
            done = *offset;
            let fills = |byte: &&u8| match gap {
                Gap::RestOfLine => !b"\r\n".contains(byte),
                _ => byte.is_ascii_digit(),
            };
            let filling;
            (filling, rest) = rest.split_at(rest.iter().take_while(fills).count());
            let within = |range: &RangeInclusive<u64>| {
                super::number(filling).filter(|number| range.contains(number))
            };
            match gap {
                Gap::Number(range) => drop(within(range).ok_or(Misfit::Head)?),
                Gap::Token(range) => token = within(range).map(Some).ok_or(Misfit::Token),
                Gap::RestOfLine => {}
            }
        }
        if rest != &self.head[done..] {
            Err(Misfit::Head)
        } else if frame.body != self.body {
            Err(Misfit::Body)
        } else {
            token
        }
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut head = self.head.clone();
        for (offset, gap) in self.gaps.iter().rev() {
            let shown = match gap {
                Gap::RestOfLine => "<text>".into(),
                Gap::Number(range) | Gap::Token(range) => match (range.start(), range.end()) {
                    (least, most) if least == most => least.to_string(),
                    (least, &u64::MAX) => format!("<{least} or more>"),
                    (least, most) => format!("<{least} to {most}>"),
                },
            };
            head.splice(*offset..*offset, shown.into_bytes());
        }
        Frame { head, body: self.body.clone() }.fmt(f)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.body {
            None if self.head.is_empty() => f.write_str("(nothing)"),
            None => f.write_str(&excerpt(&self.head)),
            Some(body) => write!(f, "{} \"{}\"", excerpt(&self.head), excerpt(body)),
        }
    }
}
