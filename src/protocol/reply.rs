//! What came of a request, written in the style that it asked for.

use std::fmt::Display;

use super::text::listing;
use super::{
    Command, Description, DumpFormat, Failure, Output, Request, Style, VERSION, meta, text,
};
use crate::time::{Deadline, Now, TimeLeft};

/// What a reply may tell of an item.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub now: Now,
    pub flags: u32,
    pub value_len: usize,
    pub token: u64,
    pub deadline: Deadline,
    /// In [`Instant::seconds`](crate::Instant::seconds).
    pub last_access: i64,
    pub was_fetched: bool,
    pub is_stale: bool,
    /// Another client was told to compute the item again.
    pub was_won: bool,
    /// This one is.
    pub wins: bool,
}

impl Facts {
    /// As meta shows it: -1 if there is no end.
    pub(super) fn seconds_left(&self) -> i64 {
        match self.deadline.time_left(self.now.instant) {
            TimeLeft::Seconds(seconds) => seconds as i64,
            TimeLeft::Never | TimeLeft::Sticky => -1,
        }
    }

    pub(super) fn idle_seconds(&self) -> i64 {
        self.now.instant.seconds() - self.last_access
    }
}

/// The reply to one request.
pub(crate) struct Reply<'r> {
    pub request: &'r Request<'r>,
    pub out: &'r mut Output,
}

impl Reply<'_> {
    /// What comes before the value of a hit. [`end_hit`](Self::end_hit) must follow.
    #[inline(always)]
    pub fn begin_hit(&mut self, facts: &Facts, with_value: bool) {
        let Self { request, out } = self;
        match request.style {
            Style::Listed { with_token, .. } => {
                text::reply::value_line(out, request.key, facts, with_token)
            }
            Style::Meta(flags) => {
                meta::reply::success(out, request, flags, Some(facts), with_value)
            }
            Style::Binary(echo) => echo.hit(out, request.key, facts, with_value),
            Style::Text { .. } => self.done(),
        }
    }

    #[inline(always)]
    pub fn end_hit(&mut self, with_value: bool) {
        match self.request.style {
            Style::Listed { is_last: true, .. } => self.out.array(b"\r\nEND\r\n"),
            Style::Listed { .. } | Style::Meta(_) if with_value => self.out.array(b"\r\n"),
            _ => return,
        };
    }

    /// Success, and the item that was written.
    #[inline(always)]
    pub fn written(&mut self, facts: &Facts) {
        self.succeed(Some(facts));
    }

    /// Success, or the end of a list.
    #[inline]
    pub fn done(&mut self) {
        self.succeed(None);
    }

    #[inline(always)]
    fn succeed(&mut self, facts: Option<&Facts>) {
        let Self { request, out } = self;
        match request.style {
            Style::Text { noreply: true } => {}
            Style::Text { .. } | Style::Listed { .. } => {
                text::reply::success(out, &request.command)
            }
            Style::Meta(flags) if flags.has(b'q') => {}
            Style::Meta(flags) => meta::reply::success(out, request, flags, facts, false),
            Style::Binary(echo) => {
                let message: &[u8] = match request.command {
                    Command::Login(_) => b"Authenticated",
                    Command::ListMechanisms => b"PLAIN",
                    _ => b"",
                };
                echo.success(out, facts.map_or(0, |facts| facts.token), b"", message);
            }
        }
    }

    /// A counter's new number.
    pub fn counted(&mut self, number: u64, facts: &Facts) {
        let Self { request, out } = self;
        match request.style {
            Style::Binary(echo) => {
                return echo.success(out, facts.token, b"", &number.to_be_bytes());
            }
            Style::Meta(flags) if flags.has(b'v') && !flags.has(b'q') => {
                meta::reply::success(out, request, flags, Some(facts), true);
            }
            Style::Text { noreply: false } => {}
            _ => return self.written(facts),
        }
        out.number(number).array(b"\r\n");
    }

    #[inline(always)]
    pub fn fail(&mut self, failure: Failure) {
        let Self { request, out } = self;
        let line = match (request.style, failure) {
            (Style::Listed { is_last: false, .. }, Failure::NotFound) => return,
            (Style::Listed { .. }, Failure::NotFound) => "END",
            (Style::Meta(flags), _) => return meta::reply::failure(out, request, flags, failure),
            (Style::Binary(echo), _) => return echo.failure(out, request, failure),
            (Style::Text { noreply: true }, _) | (_, Failure::NotOurProtocol) => return,
            _ => failure.line(),
        };
        out.line(line);
    }

    pub fn version(&mut self) {
        match self.request.style {
            Style::Binary(echo) => echo.success(self.out, 0, b"", VERSION.as_bytes()),
            _ => _ = self.out.array(b"VERSION ").line(VERSION),
        }
    }

    /// One line of `stats`.
    pub fn stat(&mut self, name: impl Display, value: impl Display) {
        match self.request.style {
            Style::Binary(echo) => {
                echo.success(
                    self.out,
                    0,
                    name.to_string().as_bytes(),
                    value.to_string().as_bytes(),
                );
            }
            _ => _ = self.out.display(format_args!("STAT {name} {value}\r\n")),
        }
    }

    /// The lines of `stats detail dump`, which binary wraps as one figure.
    pub fn detail(&mut self, lines: &[u8]) {
        match self.request.style {
            Style::Binary(echo) => {
                echo.success(self.out, 0, b"detailed", &[lines, b"END\r\n"].concat())
            }
            _ => _ = self.out.bytes(lines),
        }
    }

    /// One line of `getattr` or `explain`.
    pub fn attribute(&mut self, name: &str, value: impl Display) {
        if self.request.style == Style::TEXT {
            self.out.display(format_args!("ATTR {name}={value}\r\n"));
        }
    }

    /// One line of a dump. Returns whether the format could carry the key.
    pub fn listed(&mut self, format: DumpFormat, item: &Description<'_>) -> bool {
        listing::line(self.out, format, item)
    }

    /// The answer to `me`.
    pub fn debug(&mut self, facts: &Facts, size: usize) {
        self.out.array(b"ME ").bytes(self.request.key);
        listing::metadata(self.out, facts.seconds_left(), facts.idle_seconds(), facts, size);
        self.out.array(b"\r\n");
    }
}
