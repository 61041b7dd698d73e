//! What a client asks, apart from how any protocol spells it.

use std::fmt;
use std::rc::Rc;

pub(crate) type Bytes = Rc<[u8]>;

/// One of the keys that a run uses.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Key {
    /// Its place among the run's keys.
    pub index: usize,
    pub name: Vec<u8>,
}

impl Key {
    /// Whether a text command can carry it.
    pub fn is_text(&self) -> bool {
        !self.name.iter().any(|byte| b" \r\n".contains(byte))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Dialect {
    #[default]
    Text,
    Meta,
    Binary,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Verb {
    Get,
    Touch,
    Set,
    Add,
    Replace,
    Append,
    Prepend,
    Increment,
    Decrement,
    Delete,
    GetAttributes,
    SetAttributes,
    Explain,
    Dump(Dump),
    FlushAll,
    FlushPrefix(&'static str),
    Stats,
    /// Sends `value` as it is. It touches no key, and its reply is `reply`.
    #[default]
    Verbatim,
}

impl Verb {
    pub fn stores(self) -> bool {
        matches!(self, Self::Set | Self::Add | Self::Replace | Self::Append | Self::Prepend)
    }

    pub fn joins(self) -> bool {
        matches!(self, Self::Append | Self::Prepend)
    }

    pub fn counts(self) -> bool {
        matches!(self, Self::Increment | Self::Decrement)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dump {
    Metadata,
    MetaGets,
    Cache,
}

/// A request. Each verb reads the fields that it needs; the letters are meta's flags.
#[derive(Clone, Debug, Default)]
pub(crate) struct Request {
    pub verb: Verb,
    pub dialect: Dialect,
    /// Every key that it acts on, which for a flush or a dump is many.
    pub keys: Vec<Rc<Key>>,
    /// `noreply`, `q` or a quiet opcode.
    pub quiet: bool,
    pub value: Bytes,
    /// `F`.
    pub flags: u32,
    /// `T`, or the delay of a flush.
    pub exptime: Option<Exptime>,
    /// `N`: a missing key is created, with this exptime.
    pub create: Option<Exptime>,
    /// `R`.
    pub recache: Option<Exptime>,
    /// `C`.
    pub compare: Option<u64>,
    /// `E`.
    pub new_token: Option<u64>,
    /// `D`.
    pub delta: u64,
    /// `J`.
    pub initial: u64,
    /// `I`.
    pub invalidate: bool,
    /// `x`.
    pub empty: bool,
    /// `u`.
    pub peek: bool,
    /// What the reply is to show, as meta's letters. In text, `c` makes a `get` a `gets`; in
    /// binary, `k` makes it a `getk`.
    pub shows: Vec<u8>,
    /// Use the less common spelling: a base64 key, `mget`, or a line that ends in LF alone.
    pub unusual: bool,
    pub opaque: u32,
    /// The reply to a verbatim request.
    pub reply: &'static str,
    /// The server hangs up after it.
    pub is_last: bool,
}

impl Request {
    pub fn shows(&self, letter: u8) -> bool {
        self.shows.contains(&letter)
    }

    /// Whether it can leave the key with a new or rewritten item.
    pub fn writes(&self) -> bool {
        let changes = self.exptime.is_some() || self.invalidate || self.empty;
        match self.verb {
            Verb::FlushAll | Verb::FlushPrefix(_) => false,
            verb => verb.stores() || verb.counts() || self.create.is_some() || changes,
        }
    }
}

/// The number that a client sends as an exptime, finer than the server keeps it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Exptime {
    pub micros: i128,
}

impl Exptime {
    pub const fn seconds(seconds: i64) -> Self {
        Self { micros: seconds as i128 * 1_000_000 }
    }

    pub fn millis(millis: i64) -> Self {
        Self { micros: i128::from(millis) * 1000 }
    }

    pub fn whole_seconds(self) -> i128 {
        self.micros / 1_000_000
    }
}

impl fmt::Display for Exptime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.micros < 0 { "-" } else { "" };
        write!(f, "{sign}{}", self.whole_seconds().abs())?;
        match self.micros.abs() % 1_000_000 {
            0 => Ok(()),
            fraction => f.write_str(format!(".{fraction:06}").trim_end_matches('0')),
        }
    }
}
