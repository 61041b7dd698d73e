//! Lines of keys, such as `get a b c`, which become a request for each.

use arrayvec::ArrayVec;

use super::{Parser, State, Step};
use crate::protocol::words::{Words, find_blank};
use crate::protocol::{Command, Failure, Get, KEY_BYTES, Request, Style};
use crate::time::Exptime;

/// The rest of a line of keys that has been checked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Keys {
    /// The bytes to the end of the last key.
    left: usize,
    /// The bytes from there to the next line.
    tail: usize,
    retrieval: Retrieval,
}

/// What the keys of one line have in common.
#[derive(Clone, Copy, Debug)]
pub(in crate::protocol) struct Retrieval {
    pub exptime: Option<Exptime>,
    pub with_token: bool,
}

impl Retrieval {
    #[inline(always)]
    fn request(self, key: &[u8], is_last: bool) -> Request<'_> {
        let style = Style::Listed { with_token: self.with_token, is_last };
        Request { key, command: Command::Get(Get::classic(true, self.exptime)), style }
    }
}

impl Parser {
    /// Checks a whole line of keys, so that a bad one fails before any value is sent. The keys
    /// run to the end of the line, and `rest` follows it.
    #[inline(always)]
    pub(super) fn first_key<'a>(
        &mut self,
        input: &mut &'a [u8],
        request: &mut Request<'a>,
        retrieval: Retrieval,
        [keys, rest]: [&'a [u8]; 2],
    ) -> Step {
        let mut others = Words(keys);
        others.trim_end();
        let Some(key) = others.key().ok().filter(|_| others.are_keys()) else {
            *input = rest;
            return request.reject(Failure::BadFormat);
        };
        let left = others.0.len();
        *request = retrieval.request(key, left == 0);
        if left == 0 {
            *input = rest;
        } else {
            *input = &input[others.0.as_ptr().addr() - input.as_ptr().addr()..];
            let tail = input.len() - rest.len() - left;
            self.state = State::InKeys(Keys { left, tail, retrieval });
        }
        Step::Request
    }

    /// Drops the rest of a line of keys, after an error has ended its reply.
    pub(crate) fn abandon_keys(&mut self) {
        if let State::InKeys(_) = self.state {
            self.state = State::SkippingLine;
        }
    }

    /// Takes the keys behind the first, as far as the batch has room.
    #[inline(never)]
    pub(super) fn fill_with_keys<'a, const N: usize>(
        &mut self,
        keys: Keys,
        input: &mut &'a [u8],
        batch: &mut ArrayVec<Request<'a>, N>,
    ) {
        let Keys { left, tail, retrieval } = keys;
        let mut words = Words(&input[..left]);
        while !batch.is_full()
            && let Some(key) = words.next()
        {
            batch.push(retrieval.request(key, words.0.is_empty()));
        }
        let taken;
        (self.state, taken) = match words.0.len() {
            0 => (State::BetweenRequests, left + tail),
            still => (State::InKeys(Keys { left: still, ..keys }), left - still),
        };
        *input = &input[taken..];
    }
}

/// A short cut for the commonest line of all: `get`, one space, one key and CRLF. It takes as many as
/// lead the input, and returns whether the batch has room for more.
#[inline(always)]
pub(super) fn fill_with_lone_gets<'a, const N: usize>(
    input: &mut &'a [u8],
    batch: &mut ArrayVec<Request<'a>, N>,
) -> bool {
    let mut rest = *input;
    while let Some(after_name) = rest.strip_prefix(b"get ")
        && let Some(len @ 1..=KEY_BYTES) = find_blank(after_name)
        && let (key, [b'\r', b'\n', after @ ..]) = after_name.split_at(len)
        && !batch.is_full()
    {
        batch.push(Retrieval { exptime: None, with_token: false }.request(key, true));
        rest = after;
    }
    *input = rest;
    !batch.is_full()
}
