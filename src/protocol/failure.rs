//! Every way that a request can come to nothing.

/// Declares each failure beside its line in text and its status in binary.
macro_rules! failures {
    ($($name:ident = $status:ident, $line:literal;)*) => {
        /// Why a request did not do what it asked.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Failure {
            $(#[doc = concat!("In text: \"", $line, "\"")] $name,)*
        }

        impl Failure {
            /// Empty if the connection closes without a reply.
            pub(super) fn line(self) -> &'static str {
                match self { $(Self::$name => $line,)* }
            }

            pub(super) fn status(self) -> Status {
                match self { $(Self::$name => Status::$status,)* }
            }
        }
    };
}

failures! {
    NotFound = NotFound, "NOT_FOUND";
    NotStored = NotStored, "NOT_STORED";
    Exists = Exists, "EXISTS";
    TooLarge = TooLarge, "SERVER_ERROR object too large for cache";
    NoRoom = NoRoom, "SERVER_ERROR out of memory storing object";
    NotANumber = NotANumber, "CLIENT_ERROR cannot increment or decrement non-numeric value";
    BadValue = Invalid, "CLIENT_ERROR bad value";
    PastDate = Invalid, "CLIENT_ERROR exptime is over 30 days, so it is a date, and that date is \
        long past; send 0, or now plus the lifetime";

    UnknownCommand = Unknown, "ERROR";
    BadFormat = Invalid, "CLIENT_ERROR bad command line format";
    BadExptime = Invalid, "CLIENT_ERROR invalid exptime argument";
    BadDelta = Invalid, "CLIENT_ERROR invalid numeric delta argument";
    BadDataChunk = Invalid, "CLIENT_ERROR bad data chunk";
    UnknownAttribute = Invalid, "ATTR_ERROR not found";
    BadAttribute = Invalid, "ATTR_ERROR bad value";

    DuplicateFlag = Invalid, "CLIENT_ERROR duplicate flag";
    UnknownFlag = Invalid, "CLIENT_ERROR invalid flag";
    BadCountFlag = Invalid, "CLIENT_ERROR invalid or duplicate flag";
    BadToken = Invalid, "CLIENT_ERROR bad token in command line format";
    BadKeyEncoding = Invalid, "CLIENT_ERROR error decoding key";
    LongOpaque = Invalid, "CLIENT_ERROR opaque token too long";
    BadPutMode = Invalid, "CLIENT_ERROR invalid mode for ms M token";
    BadCountMode = Invalid, "CLIENT_ERROR invalid mode for ma M token";

    FlushDisabled = Denied, "CLIENT_ERROR flush_all not allowed";
    TooManyFlushes = NoRoom, "SERVER_ERROR too many prefix flushes in progress";
    CachedumpDisabled = NotFound, "CLIENT_ERROR stats cachedump not allowed";
    MetadumpDisabled = NotFound, "ERROR metadump not allowed";
    MgdumpDisabled = NotFound, "ERROR key dump not allowed";
    DetailDisabled = NotFound, "CLIENT_ERROR stats detail not allowed";
    DetailUsage = NotFound, "CLIENT_ERROR usage: stats detail on|off|dump";
    BadSlabClass = Invalid, "CLIENT_ERROR Illegal slab id";
    BadCrawlerClass = Invalid, "BADCLASS invalid class id";
    ShutdownDisabled = Denied, "SERVER_ERROR: shutdown not enabled";
    BadShutdownMode = Invalid, "CLIENT_ERROR invalid shutdown mode";
    LimitTooSmall = Invalid, "MEMLIMIT_TOO_SMALL cannot set maxbytes to less than 8m";
    LimitOutOfRange = Invalid, "MEMLIMIT_ADJUST_FAILED input value is megabytes not bytes";
    LimitUnavailable = Invalid, "MEMLIMIT_ADJUST_FAILED the process may not have that much memory";
    LimitConflicts = Invalid, "MEMLIMIT_ADJUST_FAILED it must be at least -g plus twice -I";
    BadCertificates = Invalid, "SERVER_ERROR cannot load the certificates; see the log";

    NotLoggedIn = Denied, "CLIENT_ERROR unauthenticated";
    WrongLogin = Denied, "CLIENT_ERROR authentication failure";
    MalformedLogin = Denied, "CLIENT_ERROR bad authentication token format";
    LongLogin = Denied, "CLIENT_ERROR auth token too long";

    LongKeyLine = Invalid, "CLIENT_ERROR line too long";
    NotOurProtocol = Invalid, "";
    BadPacket = Invalid, "";
    ContradictoryPacket = Unknown, "";
    PacketBeforeLogin = Denied, "";
}

impl Failure {
    /// Whether the connection closes after it.
    pub fn is_fatal(self) -> bool {
        self == Self::LongKeyLine || self.line().is_empty()
    }
}

/// The binary protocol's statuses, other than success.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    NotFound = 0x01,
    Exists = 0x02,
    TooLarge = 0x03,
    Invalid = 0x04,
    NotStored = 0x05,
    NotANumber = 0x06,
    Denied = 0x20,
    Unknown = 0x81,
    NoRoom = 0x82,
}

impl Status {
    pub fn message(self) -> &'static str {
        match self {
            Self::NotFound => "Not found",
            Self::Exists => "Data exists for key.",
            Self::TooLarge => "Too large.",
            Self::Invalid => "Invalid arguments",
            Self::NotStored => "Not stored.",
            Self::NotANumber => "Non-numeric server-side value for incr or decr",
            Self::Denied => "Auth failure.",
            Self::Unknown => "Unknown command",
            Self::NoRoom => "Out of memory",
        }
    }
}
