//! What a client asks for, apart from how it was spelled.

use arrayvec::ArrayVec;

use super::{Failure, KEY_BYTES, binary, meta};
use crate::time::Exptime;

/// One command on at most one key. A `get` of many keys is a request for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request<'a> {
    /// As the client spelled it, which may be in base64. Empty if the command has none.
    pub key: &'a [u8],
    /// What to do.
    pub command: Command<'a>,
    /// How to answer.
    pub style: Style<'a>,
}

impl<'a> Request<'a> {
    #[inline]
    pub(super) fn keyless(command: Command<'a>, style: Style<'a>) -> Self {
        Self { key: &[], command, style }
    }

    /// Runs `read` if this is a plain read, as most requests are. Each style calls it from a place
    /// of its own, so that once inlined it does none of the work that only others need.
    #[inline(always)]
    pub(crate) fn as_plain_read<T>(&self, read: impl FnOnce(&Self, &Get) -> T) -> Option<T> {
        let Command::Get(Get { wants_value: true, options: None, .. }) = self.command else {
            return None;
        };
        let get = Get::classic(true, None);
        let plain = |style, get| Self { key: self.key, command: Command::Get(get), style };
        let listed = |with_token, is_last| plain(Style::Listed { with_token, is_last }, get);
        Some(match self.style {
            Style::Listed { with_token: false, is_last } => read(&listed(false, is_last), &get),
            Style::Listed { with_token: true, is_last } => read(&listed(true, is_last), &get),
            Style::Binary(echo) => read(&plain(Style::Binary(echo), get), &get),
            Style::Meta(flags) if !self.key_is_encoded() => {
                let get = Get { may_win: true, ..get };
                read(&plain(Style::Meta(flags), get), &get)
            }
            _ => return None,
        })
    }

    /// Whether [`key`](Self::key) is in base64.
    #[inline]
    pub(crate) fn key_is_encoded(&self) -> bool {
        matches!(self.style, Style::Meta(flags) if flags.has(b'b'))
    }

    pub(crate) fn decoded_key(&self) -> ArrayVec<u8, KEY_BYTES> {
        meta::decode_key(self.key).expect("the parser decoded it")
    }

    /// Whether the reply tells the client the item's CAS token.
    #[inline]
    pub(crate) fn shows_token(&self) -> bool {
        match self.style {
            Style::Text { .. } => false,
            Style::Listed { with_token, .. } => with_token,
            Style::Meta(flags) => flags.has(b'c'),
            Style::Binary(echo) => !echo.is_quiet || matches!(self.command, Command::Get(_)),
        }
    }
}

/// How a request is to be answered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields' names say it")]
pub enum Style<'a> {
    /// In classic text.
    Text { noreply: bool },
    /// As one key of a text `get`.
    Listed { with_token: bool, is_last: bool },
    /// With these meta flags.
    Meta(meta::Flags<'a>),
    /// In a binary packet.
    Binary(binary::Echo),
}

impl Style<'_> {
    pub(super) const TEXT: Self = Self::Text { noreply: false };
}

/// What a request does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command<'a> {
    /// Uses an item: `get`, `gat`, `touch` and `mg`.
    Get(Get),
    /// Stores a value.
    Put(Put<'a>),
    /// A store whose value is too large. The error follows as a request of its own, once the value
    /// has gone by.
    TooLarge {
        /// Whether it would have replaced any old value.
        is_unconditional: bool,
    },
    /// Changes a number.
    Count(Count),
    /// Removes or invalidates an item.
    Delete(Delete),
    /// `setattr`.
    SetExptime(Exptime),
    /// Describes a key and changes nothing.
    Inspect(Inspection<'a>),
    /// Removes many items, now or after a delay.
    Flush(FlushScope<'a>, Exptime),
    /// Lists up to this many keys.
    Dump(DumpFormat, u64),
    /// `stats`.
    Stats(Report),
    /// Changes how the server runs.
    Admin(Admin),
    /// Asks which SASL mechanisms there are.
    ListMechanisms,
    /// Logs in. There are no credentials if they came in a form that we do not read.
    Login(Option<Credentials<'a>>),
    /// `version`.
    Version,
    /// Does nothing, and says so.
    Noop,
    /// Closes the connection.
    Quit,
    /// Bad input, and what to say to it.
    Invalid(Failure),
}

/// A use of an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Get {
    /// Whether the reply carries the value.
    pub wants_value: bool,
    /// Whether the reply can tell the client that it won.
    pub may_win: bool,
    /// `None` for a plain read, as most are.
    pub options: Option<GetOptions>,
}

/// What a use can ask for beyond reading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GetOptions {
    /// The token of a copy that the client has. If it is current, the value is left out.
    pub held_token: Option<u64>,
    /// A new exptime for the item.
    pub exptime: Option<Exptime>,
    /// On a miss, store an empty item with this exptime, and win the right to fill it.
    pub create: Option<Exptime>,
    /// The client's own choice of a created item's token.
    pub token: Option<u64>,
    /// Win the right to compute the item again if it ends sooner than this.
    pub recache: Option<Exptime>,
    /// Do not count this as a use.
    pub peek: bool,
}

impl Get {
    /// `get`, `gat` or `touch`, in text or binary.
    #[inline(always)]
    pub(super) fn classic(wants_value: bool, exptime: Option<Exptime>) -> Self {
        let options = exptime.map(|_| GetOptions { exptime, ..GetOptions::default() });
        Self { wants_value, may_win: false, options }
    }

    #[inline(always)]
    pub(crate) fn options(&self) -> GetOptions {
        self.options.unwrap_or_default()
    }

    /// Whether a hit on an item with this token carries its value.
    #[inline(always)]
    pub(crate) fn sends_value(&self, token: u64) -> bool {
        self.wants_value && self.options().held_token != Some(token)
    }
}

/// A store.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Put<'a> {
    /// What becomes of an old value.
    pub mode: Mode,
    /// The bytes to store.
    pub value: &'a [u8],
    /// The client's own 32 bits.
    pub flags: u32,
    /// For a new item. An append without one creates none.
    pub exptime: Option<Exptime>,
    /// Store only over an item with this token.
    pub compare: Option<u64>,
    /// If that token is outdated, store anyway and mark the item stale.
    pub stale_if_outdated: bool,
    /// The client's own choice of the new token.
    pub token: Option<u64>,
}

impl Put<'_> {
    /// A store whose value has yet to arrive.
    #[inline]
    pub(super) fn new(mode: Mode, flags: u32, exptime: Exptime, compare: Option<u64>) -> Self {
        let exptime = (!mode.extends()).then_some(exptime);
        Self { mode, value: &[], flags, exptime, compare, stale_if_outdated: false, token: None }
    }

    pub(crate) fn is_unconditional(&self) -> bool {
        self.mode == Mode::Set && self.compare.is_none()
    }
}

/// How a store treats an old value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Replaces any.
    Set,
    /// Needs there to be none.
    Add,
    /// Needs there to be one.
    Replace,
    /// Adds to its end.
    Append,
    /// Adds to its start.
    Prepend,
}

impl Mode {
    pub(crate) fn extends(self) -> bool {
        matches!(self, Self::Append | Self::Prepend)
    }
}

/// `incr` or `decr`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    /// Which of the two.
    pub direction: Direction,
    /// By how much.
    pub delta: u64,
    /// On a miss, store `initial` and `flags` with this exptime.
    pub create: Option<Exptime>,
    /// The number of a created item.
    pub initial: u64,
    /// The flags of a created item.
    pub flags: u32,
    /// A new exptime for an item that was there.
    pub exptime: Option<Exptime>,
    /// Change only an item with this token.
    pub compare: Option<u64>,
    /// The client's own choice of the new token.
    pub token: Option<u64>,
}

/// Which way a number changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Direction {
    /// Wraps at 2^64.
    #[default]
    Up,
    /// Stops at 0.
    Down,
}

/// `delete` or `md`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Delete {
    /// Act only on an item with this token.
    pub compare: Option<u64>,
    /// Keep the item, marked stale.
    pub invalidate: bool,
    /// Keep the item, with no value and these flags.
    pub empty_with_flags: Option<u32>,
    /// For an item that is kept.
    pub exptime: Option<Exptime>,
    /// The client's own choice of a kept item's token.
    pub token: Option<u64>,
}

/// A way to describe a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inspection<'a> {
    /// `getattr`, with the names that follow the key.
    Attributes(&'a [u8]),
    /// `explain`.
    Explain,
    /// `me`.
    Debug,
}

/// The keys that a flush removes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlushScope<'a> {
    /// Every key.
    All,
    /// Keys with no colon.
    Unprefixed,
    /// Keys that begin with these bytes and a colon.
    Prefix(&'a [u8]),
}

/// A way to list keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DumpFormat {
    /// `stats cachedump`.
    Cache,
    /// `lru_crawler metadump`.
    Metadata,
    /// `lru_crawler mgdump`.
    MetaGets,
}

/// What follows `stats`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named after its words")]
pub enum Report {
    General,
    Settings,
    Items,
    Slabs,
    Sizes,
    Conns,
    Ttl,
    Reset,
    DetailOn,
    DetailOff,
    DetailDump,
}

impl Report {
    pub(super) fn named(name: Option<&[u8]>, argument: Option<&[u8]>) -> Result<Self, Failure> {
        Ok(match (name, argument) {
            (None, _) => Self::General,
            (Some(b"settings"), _) => Self::Settings,
            (Some(b"items"), _) => Self::Items,
            (Some(b"slabs"), _) => Self::Slabs,
            (Some(b"sizes"), _) => Self::Sizes,
            (Some(b"conns"), _) => Self::Conns,
            (Some(b"ttl"), _) => Self::Ttl,
            (Some(b"reset"), _) => Self::Reset,
            (Some(b"detail"), Some(b"on")) => Self::DetailOn,
            (Some(b"detail"), Some(b"off")) => Self::DetailOff,
            (Some(b"detail"), Some(b"dump")) => Self::DetailDump,
            (Some(b"detail"), _) => return Err(Failure::DetailUsage),
            _ => return Err(Failure::UnknownCommand),
        })
    }
}

/// A change to how the server runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admin {
    /// `verbosity`.
    Verbosity(u32),
    /// `cache_memlimit`, in megabytes.
    MemoryLimit(u32),
    /// `refresh_certs`.
    ReloadCertificates,
    /// `shutdown`.
    Shutdown,
}

/// What a client logs in with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it")]
pub struct Credentials<'a> {
    pub user: &'a [u8],
    pub password: &'a [u8],
}
