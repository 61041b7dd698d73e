//! Framing: where one request ends and the next begins.

mod keys;

use std::hint::cold_path;

use arrayvec::ArrayVec;
use keys::Keys;
pub(super) use keys::Retrieval;

use super::words::{Words, find};
use super::{CREDENTIALS_BYTES, KEY_LINE_BYTES, LINE_BYTES, binary, text};
use super::{Command, Credentials, Failure, Request, Style};
use crate::config::Protocols;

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
    declared: Option<usize>,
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
    InKeys(Keys),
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

/// What a line of text turned out to be. A request is too large to pass around cheaply, so the
/// line's is written straight to where it will stay.
pub(super) enum Line<'a> {
    /// The request is complete.
    Whole,
    Keys(Retrieval, Words<'a>),
    /// A line of keys follows.
    Announcement {
        len: usize,
        count: usize,
        with_token: bool,
    },
    /// A data block of this length follows. The request is a store, or is invalid.
    Header(usize),
}

/// What came of one step of parsing.
#[derive(PartialEq, Eq)]
pub(super) enum Step {
    Request,
    /// The parser has moved on, and has no request yet.
    Again,
    Starved,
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
    pub fn next<'a>(&mut self, input: &mut &'a [u8]) -> Option<Request<'a>> {
        let mut batch = ArrayVec::<_, 1>::new();
        self.fill(input, &mut batch);
        batch.pop()
    }

    /// Adds requests to a batch. Returns false if it stopped because it needs more input.
    #[inline(never)]
    pub(crate) fn fill<'a, const N: usize>(
        &mut self,
        input: &mut &'a [u8],
        batch: &mut ArrayVec<Request<'a>, N>,
    ) -> bool {
        self.declared = None;
        while !batch.is_full() {
            if let State::InKeys(keys) = self.state {
                self.fill_with_keys(keys, input, batch);
                continue;
            }
            if self.is_at_open_line() && !keys::fill_with_lone_gets(input, batch) {
                break;
            }
            // Not `Style::TEXT`: a constant is copied whole, padding and all.
            batch.push(Request::keyless(Command::Noop, Style::Text { noreply: false }));
            let request = batch.last_mut().expect("it was just pushed");
            match self.step(input, request) {
                // A login changes how what follows it is parsed.
                Step::Request if self.needs_login => break,
                Step::Request => {}
                Step::Again => batch.truncate(batch.len() - 1),
                Step::Starved => {
                    batch.truncate(batch.len() - 1);
                    return false;
                }
            }
        }
        true
    }

    /// Whether the input begins with a text command that has not been looked at, and may be any.
    #[inline(always)]
    fn is_at_open_line(&self) -> bool {
        matches!(self.state, State::BetweenRequests)
            && self.protocols == Protocols::Text
            && self.searched == 0
            && !self.needs_login
    }

    #[inline(always)]
    fn step<'a>(&mut self, input: &mut &'a [u8], request: &mut Request<'a>) -> Step {
        match (&self.state, self.protocols) {
            (State::BetweenRequests, _) if input.is_empty() => Step::Starved,
            (State::BetweenRequests, Protocols::Text) => self.command(input, request),
            (State::BetweenRequests, Protocols::Binary) => binary::parse(self, input, request),
            _ => self.unusual_step(input, request),
        }
    }

    #[inline(never)]
    fn unusual_step<'a>(&mut self, input: &mut &'a [u8], request: &mut Request<'a>) -> Step {
        match self.state {
            // The first byte of a connection chooses its protocol.
            State::BetweenRequests => {
                let is_binary = input[0] == binary::REQUEST_MAGIC;
                self.protocols = if is_binary { Protocols::Binary } else { Protocols::Text };
                Step::Again
            }
            State::Announced { len, count, with_token } => {
                let [line, rest] = match self.line(input, request, |_| true) {
                    Ok(parts) => parts,
                    Err(step) => return step,
                };
                self.state = State::BetweenRequests;
                if line.len() == len && Words(line).take(count + 1).count() == count {
                    let retrieval = Retrieval { exptime: None, with_token };
                    return self.first_key(input, request, retrieval, [line, rest]);
                }
                *input = rest;
                request.reject(Failure::BadValue)
            }
            State::Swallowing { left, failure, style } if left > input.len() => {
                self.swallow(left - std::mem::take(input).len(), failure, style);
                Step::Starved
            }
            State::Swallowing { left, failure, style } => {
                *input = &input[left..];
                self.state = State::BetweenRequests;
                request.style = style;
                request.reject(failure)
            }
            State::SkippingLine if let Some(end) = find(b'\n', input) => {
                *input = &input[end + 1..];
                self.state = State::BetweenRequests;
                Step::Again
            }
            _ => {
                *input = &[];
                Step::Starved
            }
        }
    }

    /// Splits the input into a line, without its end, and the rest. The line may be a long one if
    /// it `lists_keys`.
    #[inline(always)]
    fn line<'a>(
        &mut self,
        input: &'a [u8],
        request: &mut Request<'a>,
        lists_keys: impl Fn(&[u8]) -> bool,
    ) -> Result<[&'a [u8]; 2], Step> {
        let end = find(b'\n', &input[self.searched..]).map(|at| self.searched + at);
        let Some(end) = end else {
            self.check_len(input.strip_suffix(b"\r").unwrap_or(input), request, lists_keys)?;
            self.searched = input.len();
            return Err(Step::Starved);
        };
        let line = match &input[..end] {
            [line @ .., b'\r'] => line,
            line => {
                cold_path();
                line
            }
        };
        self.check_len(line, request, lists_keys)?;
        self.searched = 0;
        Ok([line, &input[end + 1..]])
    }

    #[inline(always)]
    fn check_len(
        &mut self,
        line: &[u8],
        request: &mut Request<'_>,
        lists_keys: impl Fn(&[u8]) -> bool,
    ) -> Result<(), Step> {
        if line.len() > LINE_BYTES {
            cold_path();
            if self.needs_login || !lists_keys(&line[..LINE_BYTES]) {
                return Err(self.finish(request, Failure::NotOurProtocol));
            } else if line.len() > KEY_LINE_BYTES {
                return Err(self.finish(request, Failure::LongKeyLine));
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn command<'a>(&mut self, input: &mut &'a [u8], request: &mut Request<'a>) -> Step {
        let [line, rest] = match self.line(input, request, text::lists_keys) {
            Ok(parts) => parts,
            Err(step) => return step,
        };
        if !self.needs_login
            && let Some(line) = text::parse_common(Words(line), request)
        {
            return self.complete(input, request, line, rest);
        }
        self.any_command(input, request, [line, rest])
    }

    #[inline(never)]
    fn any_command<'a>(
        &mut self,
        input: &mut &'a [u8],
        request: &mut Request<'a>,
        [line, rest]: [&'a [u8]; 2],
    ) -> Step {
        let mut line = text::parse(Words(line), request);
        if self.needs_login {
            line = before_login(line, request);
        }
        self.complete(input, request, line, rest)
    }

    /// Takes what a line calls for from the `rest` behind it.
    #[inline(always)]
    fn complete<'a>(
        &mut self,
        input: &mut &'a [u8],
        request: &mut Request<'a>,
        line: Line<'a>,
        rest: &'a [u8],
    ) -> Step {
        match line {
            Line::Keys(retrieval, keys) => {
                self.first_key(input, request, retrieval, [keys.0, rest])
            }
            Line::Header(len) => self.block(input, request, len, rest),
            Line::Announcement { len, count, with_token } => {
                *input = rest;
                self.state = State::Announced { len, count, with_token };
                Step::Again
            }
            Line::Whole => {
                *input = rest;
                Step::Request
            }
        }
    }

    /// Completes a store with the data block at the front of `rest`.
    #[inline(always)]
    fn block<'a>(
        &mut self,
        input: &mut &'a [u8],
        request: &mut Request<'a>,
        len: usize,
        rest: &'a [u8],
    ) -> Step {
        let longest = if self.needs_login { CREDENTIALS_BYTES } else { self.value_bytes };
        let put = match &mut request.command {
            Command::Put(put) if len <= longest => put,
            _ => {
                *input = rest;
                let noreply = request.style == Style::Text { noreply: true };
                return self.refuse(request, len + 2, Style::Text { noreply });
            }
        };
        match rest.split_at_checked(len) {
            Some((value, [b'\r', b'\n', after @ ..])) => {
                *input = after;
                put.value = value;
                if self.needs_login {
                    request.command = Command::Login(text_credentials(value));
                }
                Step::Request
            }
            None | Some((_, [] | [b'\r'])) => self.wait_for(input.len() - rest.len() + len + 2),
            Some((_, after)) => {
                *input = after;
                self.state = State::SkippingLine;
                request.reject(Failure::BadDataChunk)
            }
        }
    }

    pub(super) fn wait_for(&mut self, declared_len: usize) -> Step {
        self.declared = Some(declared_len);
        Step::Starved
    }

    /// Turns away a request that is invalid, or is a store whose value is too large. The `left`
    /// bytes that it has yet to send never run as commands, and the error follows them.
    #[cold]
    pub(super) fn refuse(
        &mut self,
        request: &mut Request<'_>,
        left: usize,
        style: Style<'static>,
    ) -> Step {
        let (failure, step) = match request.command {
            Command::Invalid(failure) => (failure, Step::Again),
            Command::Put(put) if !self.needs_login => {
                request.command = Command::TooLarge { is_unconditional: put.is_unconditional() };
                (Failure::TooLarge, Step::Request)
            }
            _ => (Failure::LongLogin, Step::Again),
        };
        self.swallow(left, failure, style);
        step
    }

    fn swallow(&mut self, left: usize, failure: Failure, style: Style<'static>) {
        self.state = State::Swallowing { left, failure, style };
    }

    /// Ends the stream, when there is no telling where the next request starts.
    #[cold]
    pub(super) fn finish(&mut self, request: &mut Request<'_>, failure: Failure) -> Step {
        self.state = State::Finished;
        request.reject(failure)
    }
}

impl Request<'_> {
    #[cold]
    pub(super) fn reject(&mut self, failure: Failure) -> Step {
        (self.key, self.command) = (&[], Command::Invalid(failure));
        Step::Request
    }
}

/// Lets through only a `set`, which carries the credentials, and what closes the connection.
#[cold]
fn before_login<'a>(line: Line<'a>, request: &mut Request<'a>) -> Line<'a> {
    let is_allowed = match (request.command, request.style) {
        (Command::Put(put), Style::Text { .. }) => put.is_unconditional(),
        (Command::Invalid(failure), _) => failure.is_fatal(),
        (command, _) => command == Command::Quit,
    };
    if !is_allowed {
        request.reject(Failure::NotLoggedIn);
    }
    if let Line::Header(_) = line { line } else { Line::Whole }
}

fn text_credentials(block: &[u8]) -> Option<Credentials<'_>> {
    find(b' ', block)
        .map(|space| Credentials { user: &block[..space], password: &block[space + 1..] })
}
