//! Framing: where one request ends and the next begins.

use super::words::{Words, find};
use super::{CREDENTIALS_BYTES, KEY_LINE_BYTES, LINE_BYTES, binary, text};
use super::{Command, Credentials, Failure, Get, Put, Request, Style};
use crate::config::Protocols;
use crate::time::Exptime;

/// Turns one connection's bytes into requests, however they are split.
///
/// It holds no bytes. The caller keeps what was not consumed, and offers it again with more.
#[derive(Clone, Copy, Debug)]
pub struct Parser {
    protocols: Protocols,
    pub(super) value_bytes: usize,
    pub(super) needs_login: bool,
    state: State,
    /// How much of the input is known to hold no line end.
    searched: usize,
    /// The length of the unfinished request, if it has declared one.
    pub(super) declared: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
enum State {
    BetweenRequests,
    /// After `mget`, before its line of keys.
    Announced {
        len: usize,
        count: usize,
        with_token: bool,
    },
    /// In a line of keys that has been checked: `left` bytes to the end of its last key, and
    /// `tail` more to the end of the line.
    InKeys {
        left: usize,
        tail: usize,
        retrieval: Retrieval,
    },
    /// In a refused data block.
    Swallowing {
        left: usize,
        failure: Failure,
        style: Style<'static>,
    },
    SkippingLine,
    /// After a request that closes the connection.
    Finished,
}

/// What the keys of one line have in common.
#[derive(Clone, Copy, Debug)]
pub(super) struct Retrieval {
    pub exptime: Option<Exptime>,
    pub with_token: bool,
}

/// What a line of text turned out to be.
pub(super) enum Line<'a> {
    Whole(Request<'a>),
    Keys(Retrieval, Words<'a>),
    /// A line of keys follows.
    Announcement {
        len: usize,
        count: usize,
        with_token: bool,
    },
    /// A data block follows. The failure is the header's.
    Header {
        len: usize,
        key: &'a [u8],
        put: Result<Put<'a>, Failure>,
        style: Style<'a>,
    },
}

impl Parser {
    /// `value_bytes` is the longest value. Until [`log_in`](Self::log_in), a parser that
    /// `needs_login` yields no command that reads or changes anything.
    pub fn new(protocols: Protocols, value_bytes: usize, needs_login: bool) -> Self {
        let state = State::BetweenRequests;
        Self { protocols, value_bytes, needs_login, state, searched: 0, declared: None }
    }

    /// Opens up every command.
    pub fn log_in(&mut self) {
        self.needs_login = false;
    }

    /// Whether the client has yet to log in.
    pub fn needs_login(&self) -> bool {
        self.needs_login
    }

    /// After [`next`](Self::next) gave `None`: how long the unconsumed input must grow, if known.
    pub fn declared_len(&self) -> Option<usize> {
        self.declared
    }

    /// Whether part of a request has been consumed, and the rest is to come.
    pub fn is_mid_request(&self) -> bool {
        !matches!(self.state, State::BetweenRequests | State::Finished)
    }

    /// Takes the next request off the front of `input`. `None` asks for more.
    #[inline]
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Option<Request<'a>> {
        self.declared = None;
        loop {
            // Each step gives a request, or moves to another state, or asks for more with `?`.
            let request = match self.state {
                State::BetweenRequests => match self.is_binary(*input.first()?) {
                    true => binary::parse(self, input)?,
                    false => self.command(input)?,
                },
                State::InKeys { left, tail, retrieval } => {
                    Some(self.next_key(input, left, tail, retrieval))
                }
                _ => self.unusual_step(input)?,
            };
            if request.is_some() {
                return request;
            }
        }
    }

    #[inline(never)]
    fn unusual_step<'a>(&mut self, input: &mut &'a [u8]) -> Option<Option<Request<'a>>> {
        match self.state {
            State::Announced { len, count, with_token } => {
                let [line, rest] = match self.line(input, |_| true)? {
                    Ok(parts) => parts,
                    Err(failure) => return Some(Some(self.finish(failure, Style::TEXT))),
                };
                self.state = State::BetweenRequests;
                if line.len() == len && Words(line).take(count + 1).count() == count {
                    let retrieval = Retrieval { exptime: None, with_token };
                    return Some(Some(self.first_key(input, Words(line), rest, retrieval)));
                }
                *input = rest;
                Some(Some(Request::invalid(Failure::BadValue, Style::TEXT)))
            }
            State::Swallowing { left, failure, style } => {
                let gone = left.min(input.len());
                *input = &input[gone..];
                self.state = match left - gone {
                    0 => State::BetweenRequests,
                    left => State::Swallowing { left, failure, style },
                };
                (gone == left).then_some(Some(Request::invalid(failure, style)))
            }
            State::SkippingLine => {
                let end = memchr::memchr(b'\n', input);
                *input = &input[end.map_or(input.len(), |end| end + 1)..];
                self.state = end.map(|_| State::BetweenRequests)?;
                Some(None)
            }
            _ => {
                *input = &[];
                None
            }
        }
    }

    #[inline]
    fn is_binary(&mut self, first_byte: u8) -> bool {
        if self.protocols == Protocols::Auto {
            let is_binary = first_byte == binary::REQUEST_MAGIC;
            self.protocols = if is_binary { Protocols::Binary } else { Protocols::Text };
        }
        self.protocols == Protocols::Binary
    }

    /// Splits the input into a line, without its end, and the rest. It may be a long one if it `lists_keys`.
    #[inline]
    fn line<'a>(
        &mut self,
        input: &'a [u8],
        lists_keys: impl Fn(&[u8]) -> bool,
    ) -> Option<Result<[&'a [u8]; 2], Failure>> {
        let end = find(b'\n', &input[self.searched..]).map(|at| self.searched + at);
        let line = &input[..end.unwrap_or(input.len())];
        let line = line.strip_suffix(b"\r").unwrap_or(line);
        if line.len() > LINE_BYTES {
            if self.needs_login || !lists_keys(&line[..LINE_BYTES]) {
                return Some(Err(Failure::NotOurProtocol));
            } else if line.len() > KEY_LINE_BYTES {
                return Some(Err(Failure::LongKeyLine));
            }
        }
        self.searched = if end.is_some() { 0 } else { input.len() };
        Some(Ok([line, &input[end? + 1..]]))
    }

    #[inline]
    fn command<'a>(&mut self, input: &mut &'a [u8]) -> Option<Option<Request<'a>>> {
        let [line, rest] = match self.line(input, text::lists_keys)? {
            Ok(parts) => parts,
            Err(failure) => return Some(Some(self.finish(failure, Style::TEXT))),
        };
        let line = match self.needs_login {
            true => before_login(text::parse(Words(line))),
            false => text::parse(Words(line)),
        };
        match line {
            Line::Keys(retrieval, keys) => Some(Some(self.first_key(input, keys, rest, retrieval))),
            Line::Header { len, key, put: Ok(put), style } if len <= self.longest_block() => self
                .block(input, rest, len, Request { key, command: Command::Put(put), style })
                .map(Some),
            Line::Header { len, key, put, style } => {
                *input = rest;
                let noreply = style == Style::Text { noreply: true };
                let put =
                    put.and_then(
                        |put| if self.needs_login { Err(Failure::LongLogin) } else { Ok(put) },
                    );
                self.swallow(
                    len + 2,
                    put.err().unwrap_or(Failure::TooLarge),
                    Style::Text { noreply },
                );
                Some(put.ok().map(|put| too_large(key, &put, style)))
            }
            Line::Announcement { len, count, with_token } => {
                *input = rest;
                self.state = State::Announced { len, count, with_token };
                Some(None)
            }
            Line::Whole(request) => {
                *input = rest;
                Some(Some(request))
            }
        }
    }

    #[inline]
    fn longest_block(&self) -> usize {
        if self.needs_login { CREDENTIALS_BYTES } else { self.value_bytes }
    }

    /// Completes a store with the data block at the front of `rest`.
    #[inline]
    fn block<'a>(
        &mut self,
        input: &mut &'a [u8],
        rest: &'a [u8],
        len: usize,
        mut request: Request<'a>,
    ) -> Option<Request<'a>> {
        match rest.split_at_checked(len) {
            Some((value, [b'\r', b'\n', after @ ..])) => {
                *input = after;
                match &mut request.command {
                    Command::Put(put) if !self.needs_login => put.value = value,
                    command => *command = Command::Login(text_credentials(value)),
                }
                Some(request)
            }
            None | Some((_, [] | [b'\r'])) => {
                self.declared = Some(input.len() - rest.len() + len + 2);
                None
            }
            Some((_, after)) => {
                *input = after;
                self.state = State::SkippingLine;
                Some(Request::invalid(Failure::BadDataChunk, request.style))
            }
        }
    }

    /// Checks a whole line of keys, so that a bad one fails before any value is sent. The keys
    /// run to the end of the line, and `rest` follows it.
    #[inline]
    fn first_key<'a>(
        &mut self,
        input: &mut &'a [u8],
        mut keys: Words<'a>,
        rest: &'a [u8],
        retrieval: Retrieval,
    ) -> Request<'a> {
        keys.trim_end();
        if keys.0.is_empty() || !keys.are_keys() {
            *input = rest;
            return Request::invalid(Failure::BadFormat, Style::TEXT);
        }
        *input = &input[keys.0.as_ptr().addr() - input.as_ptr().addr()..];
        self.next_key(input, keys.0.len(), input.len() - rest.len() - keys.0.len(), retrieval)
    }

    #[inline]
    fn next_key<'a>(
        &mut self,
        input: &mut &'a [u8],
        left: usize,
        tail: usize,
        retrieval: Retrieval,
    ) -> Request<'a> {
        let mut keys = Words(&input[..left]);
        let key = keys.next().expect("the line was trimmed, so it ends in a key");
        let is_last = keys.0.is_empty();
        if is_last {
            *input = &input[left + tail..];
            self.state = State::BetweenRequests;
        } else {
            *input = &input[left - keys.0.len()..];
            self.state = State::InKeys { left: keys.0.len(), tail, retrieval };
        }
        let Retrieval { exptime, with_token } = retrieval;
        let command = Command::Get(Get { wants_value: true, exptime, ..Get::default() });
        Request { key, command, style: Style::Listed { with_token, is_last } }
    }

    /// Drops the rest of a line of keys, after an error has ended its reply.
    pub(crate) fn abandon_keys(&mut self) {
        if let State::InKeys { .. } = self.state {
            self.state = State::SkippingLine;
        }
    }

    /// Passes over a refused block, so that it never runs as commands, and then reports why.
    pub(super) fn swallow(&mut self, left: usize, failure: Failure, style: Style<'static>) {
        self.state = State::Swallowing { left, failure, style };
    }

    /// Ends the stream, when there is no telling where the next request starts.
    #[cold]
    pub(super) fn finish<'a>(&mut self, failure: Failure, style: Style<'a>) -> Request<'a> {
        self.state = State::Finished;
        Request::invalid(failure, style)
    }
}

pub(super) fn too_large<'a>(key: &'a [u8], put: &Put<'_>, style: Style<'a>) -> Request<'a> {
    Request { key, command: Command::TooLarge { is_unconditional: put.is_unconditional() }, style }
}

/// Lets through only a `set`, which carries the credentials, and what closes the connection.
#[cold]
fn before_login(line: Line<'_>) -> Line<'_> {
    match line {
        Line::Header { put: Ok(put), style: Style::Text { .. }, .. } if put.is_unconditional() => {
            line
        }
        Line::Header { len, key, style, .. } => {
            Line::Header { len, key, put: Err(Failure::NotLoggedIn), style }
        }
        Line::Whole(Request { command: Command::Quit, .. }) => line,
        Line::Whole(Request { command: Command::Invalid(failure), .. }) if failure.is_fatal() => {
            line
        }
        Line::Whole(request) => Line::Whole(Request::invalid(Failure::NotLoggedIn, request.style)),
        _ => Line::Whole(Request::invalid(Failure::NotLoggedIn, Style::TEXT)),
    }
}

fn text_credentials(block: &[u8]) -> Option<Credentials<'_>> {
    find(b' ', block)
        .map(|space| Credentials { user: &block[..space], password: &block[space + 1..] })
}
