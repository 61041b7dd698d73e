//! What each request does, written once for all three protocols.
//!
//! [`Cache::execute`] carries out one request and writes its reply. What it cannot do itself, such
//! as closing the connection, it returns as a [`Flow`].

mod admin;
mod count;
mod delete;
mod dump;
mod get;
mod inspect;
mod lifetime;
mod login;
mod put;
mod replies;
mod reports;

use std::hint::cold_path;
use std::net::SocketAddr;

pub use login::{Logins, LoginsError};
pub(crate) use replies::Replies;
pub(crate) use reports::Figures;

use crate::config::Config;
use crate::protocol::{Command, Facts, Failure, GetOptions, Reply, Request};
use crate::stats::Stats;
use crate::store::{Attributes, Cursor, Key, Marks, Store};
use crate::time::{Instant, Now, Throttle};

/// What requests cost beyond the store's own count, in its units.
mod cost {
    pub const REQUEST: usize = 80;
    pub const DESCRIPTION: usize = 2000;
    /// For those that look over much, however short their replies.
    pub const SURVEY: usize = 40_000;
}

/// All that requests act on.
pub(crate) struct Cache {
    pub store: Store,
    pub config: Config,
    pub stats: Stats,
    pub logins: Option<Logins>,
    now: Now,
    counts_prefixes: bool,
    past_date_warnings: Throttle,
    work: usize,
}

/// What commands keep for one connection.
pub(crate) struct Session {
    pub peer: Option<SocketAddr>,
    /// Where an unfinished dump has got to, and how many keys it has listed.
    dump: Option<(Cursor, u64)>,
}

impl Session {
    pub fn new(peer: Option<SocketAddr>) -> Self {
        Self { peer, dump: None }
    }
}

/// What is to happen after a request. It is one byte, so that it is returned in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Next,
    /// It has done a part. Execute it again.
    Unfinished,
    /// It has done nothing. Execute it again once its reply has room.
    NeedsRoom,
    /// It failed in a way that ends the reply to its whole line of keys.
    AbandonKeys,
    LogIn,
    Close,
    ShutDown,
    /// Only the loop can answer it.
    Ask(Question),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Question {
    GeneralStats,
    Connections,
    ReloadCertificates,
}

type Outcome<T = Flow> = Result<T, Failure>;

/// One request being carried out.
struct Call<'c> {
    request: &'c Request<'c>,
    key: &'c Key<'c>,
    session: &'c mut Session,
    replies: &'c mut Replies,
}

impl Call<'_> {
    #[inline]
    fn reply(&mut self) -> Reply<'_> {
        Reply { request: self.request, out: &mut self.replies.out }
    }

    fn done(&mut self) -> Outcome {
        self.reply().done();
        Ok(Flow::Next)
    }
}

impl Cache {
    pub fn new(config: Config, now: Now) -> Self {
        // A million tokens for each millisecond since 1970 is more than any process can have used.
        let token_base = now.unix.0.max(0).saturating_mul(1_000_000) as u64;
        let mut store = Store::new(config.limits, config.evict, config.hash_seed, token_base);
        store.advance(now.instant);
        let stats = Stats::default();
        Self {
            store,
            config,
            stats,
            logins: None,
            now,
            counts_prefixes: false,
            past_date_warnings: Throttle::default(),
            work: 0,
        }
    }

    /// Sets the time for all that follows.
    #[inline]
    pub fn advance(&mut self, now: Now) {
        self.now = now;
        self.store.advance(now.instant);
    }

    #[inline]
    pub fn now(&self) -> Instant {
        self.now.instant
    }

    /// All the work done so far, in units of about a nanosecond.
    #[inline]
    pub fn work(&self) -> usize {
        self.work + self.store.work()
    }

    /// Whether every lent value would still lie where it does after this request.
    #[inline]
    pub fn spares_lent_values(&self, request: &Request<'_>) -> bool {
        let Command::Get(get) = &request.command else { return false };
        let GetOptions { exptime, create, .. } = get.options();
        exptime.is_none() && create.is_none() && self.store.finds_in_place()
    }

    /// `key` is the request's, as it was spelled.
    #[inline(always)]
    pub fn execute(
        &mut self,
        request: &Request<'_>,
        key: &Key<'_>,
        session: &mut Session,
        replies: &mut Replies,
    ) -> Flow {
        self.work += cost::REQUEST;
        let plain_read = request.as_plain_read(
            #[inline(always)]
            |request, get| self.get(&mut Call { request, key, session, replies }, get),
        );
        match plain_read {
            Some(Ok(flow)) => flow,
            Some(Err(Failure::NotFound)) => {
                Reply { request, out: &mut replies.out }.fail(Failure::NotFound);
                Flow::Next
            }
            Some(Err(failure)) => self.fail(&mut Call { request, key, session, replies }, failure),
            None => self.execute_any(request, key, session, replies),
        }
    }

    #[inline(never)]
    fn execute_any(
        &mut self,
        request: &Request<'_>,
        key: &Key<'_>,
        session: &mut Session,
        replies: &mut Replies,
    ) -> Flow {
        let (decoded, decoded_key);
        let key = if request.key_is_encoded() {
            cold_path();
            decoded = request.decoded_key();
            decoded_key = self.store.key(&decoded);
            &decoded_key
        } else {
            key
        };
        let call = &mut Call { request, key, session, replies };
        let outcome = match &request.command {
            Command::Put(put) => self.put(call, put),
            _ => self.execute_less_common(call),
        };
        outcome.unwrap_or_else(|failure| self.fail(call, failure))
    }

    #[inline(never)]
    fn fail(&mut self, call: &mut Call<'_>, failure: Failure) -> Flow {
        call.reply().fail(failure);
        self.stats.store_no_memory += u64::from(failure == Failure::NoRoom);
        match failure {
            Failure::NotFound => Flow::Next,
            Failure::BadValue | Failure::PastDate => Flow::AbandonKeys,
            _ if failure.is_fatal() => Flow::Close,
            _ => Flow::Next,
        }
    }

    #[inline(never)]
    fn execute_less_common(&mut self, call: &mut Call<'_>) -> Outcome {
        self.work += match call.request.command {
            Command::Stats(_) | Command::Admin(_) | Command::Login(_) => cost::SURVEY,
            Command::Inspect(_) | Command::Dump(..) => cost::DESCRIPTION,
            _ => 0,
        };
        match call.request.command {
            Command::Put(_) => unreachable!("it is a common one"),
            Command::Get(get) => self.get(call, &get),
            Command::TooLarge { is_unconditional } => self.too_large(call, is_unconditional),
            Command::Count(count) => self.count(call, &count),
            Command::Delete(delete) => self.delete(call, &delete),
            Command::SetExptime(exptime) => self.set_exptime(call, exptime),
            Command::Inspect(inspection) => self.inspect(call, inspection),
            Command::Flush(scope, delay) => self.flush(call, scope, delay),
            Command::Dump(format, limit) => self.dump(call, format, limit),
            Command::Stats(report) => self.report(call, report),
            Command::Admin(admin) => self.administer(call, admin),
            Command::Login(credentials) => self.log_in(call, credentials),
            Command::ListMechanisms if self.logins.is_none() => Err(Failure::UnknownCommand),
            Command::ListMechanisms | Command::Noop => call.done(),
            Command::Quit => call.done().map(|_| Flow::Close),
            Command::Invalid(failure) => Err(failure),
            Command::Version => {
                call.reply().version();
                Ok(Flow::Next)
            }
        }
    }
}

#[inline]
fn facts(attributes: Attributes, value_len: usize, now: Now) -> Facts {
    let Attributes { marks, last_access, deadline, flags, token } = attributes;
    Facts {
        now,
        flags,
        value_len,
        token,
        deadline,
        last_access,
        was_fetched: marks.has(Marks::FETCHED),
        is_stale: marks.has(Marks::STALE),
        was_won: marks.has(Marks::WON),
        wins: false,
    }
}

/// Whether a client's token, if it gave one, is the item's.
fn check_token(compare: Option<u64>, attributes: &Attributes) -> Outcome<()> {
    if compare.is_none_or(|token| token == attributes.token) {
        Ok(())
    } else {
        Err(Failure::Exists)
    }
}
