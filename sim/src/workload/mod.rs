//! Makes up requests.

mod exptime;
pub(crate) mod verbatim;

use std::rc::Rc;

use crate::dice::Dice;
use crate::model::Moment;
use crate::oracle::Oracle;
use crate::request::{Bytes, Dialect, Exptime, Key, Request, Verb};
use crate::scenario::{Scenario, Theme};

/// Makes up the requests of one client at one moment.
pub(crate) struct Workload<'a> {
    pub dice: &'a mut Dice,
    pub scenario: &'a Scenario,
    pub oracle: &'a Oracle,
    pub now: Moment,
    pub is_binary: bool,
}

impl Workload<'_> {
    /// Any request of the scenario's mix.
    pub fn any(&mut self) -> Request {
        let key = self.dice.pick(&self.scenario.keys);
        match self.dice.weighted(&self.scenario.verbs) {
            Verb::Verbatim => verbatim::harmless(self.dice, self.is_binary),
            verb => self.request(verb, &key),
        }
    }

    /// A request with no options, such as a plain `set` or `get`.
    pub fn plain(&mut self, verb: Verb, key: &Rc<Key>) -> Request {
        let dialect = match self.is_binary {
            true => Dialect::Binary,
            false if !key.is_text() => Dialect::Meta,
            false => Dialect::Text,
        };
        let shows =
            if dialect == Dialect::Meta && verb == Verb::Get { vec![b'v'] } else { Vec::new() };
        let opaque = self.dice.any() as u32;
        Request { verb, dialect, keys: vec![key.clone()], shows, opaque, ..Request::default() }
    }

    /// A plain `set` of about the usual size.
    pub fn filler(&mut self, key: &Rc<Key>) -> Request {
        let usual = self.scenario.usual_value_bytes;
        let length = self.dice.size(usual / 2..=usual * 3 / 2);
        let mut request = Request { value: self.value_of(length), ..self.plain(Verb::Set, key) };
        request.exptime = self.item_exptime(request.dialect);
        request
    }

    /// A request with any options that its protocol has. If the client or the key cannot use the
    /// verb, it is a get.
    pub fn request(&mut self, verb: Verb, key: &Rc<Key>) -> Request {
        let mut request = self.plain(verb, key);
        let in_all = verb.stores() || verb.counts() || matches!(verb, Verb::Get | Verb::Delete);
        let in_meta = in_all || verb == Verb::GetAttributes;
        let in_binary = in_all || matches!(verb, Verb::Touch | Verb::FlushAll);
        request.dialect = match (verb, request.dialect) {
            (_, Dialect::Binary) if in_binary => Dialect::Binary,
            (Verb::FlushAll | Verb::FlushPrefix(_) | Verb::Dump(_), Dialect::Meta) => Dialect::Text,
            (_, Dialect::Text) if in_meta && self.dice.percent(50) => Dialect::Meta,
            (_, Dialect::Text) => Dialect::Text,
            (_, Dialect::Meta) if in_meta => Dialect::Meta,
            _ => return self.request(Verb::Get, key),
        };
        request.quiet = self.dice.percent(self.scenario.quiet);
        request.unusual = self.dice.percent(20);
        match verb {
            Verb::Get => self.get(&mut request),
            Verb::Delete => self.delete(&mut request),
            _ if verb.stores() => self.store(&mut request),
            _ if verb.counts() => self.count(&mut request),
            Verb::Touch | Verb::SetAttributes => {
                request.exptime = Some(self.exptime(request.dialect));
                request.quiet &= verb == Verb::Touch && !self.is_binary;
            }
            Verb::FlushAll | Verb::FlushPrefix(_) => {
                let covers = |key: &&Rc<Key>| match verb {
                    Verb::FlushPrefix(prefix) => key.has_prefix(prefix),
                    _ => true,
                };
                request.keys = self.scenario.keys.iter().filter(covers).cloned().collect();
                request.exptime = self.maybe_exptime(70, request.dialect);
                if request.keys.is_empty() {
                    return self.request(Verb::Get, key);
                }
            }
            Verb::Dump(_) => (request.keys, request.quiet) = (self.scenario.keys.clone(), false),
            _ => request.quiet = false,
        }
        request
    }

    fn get(&mut self, request: &mut Request) {
        request.exptime = self.maybe_exptime(15, request.dialect);
        match request.dialect {
            Dialect::Binary => request.shows = self.letters(b"k"),
            Dialect::Text => {
                (request.shows, request.quiet) = (self.letters(b"c"), false);
                // An error in the middle of a `gat` would not say which key it is about.
                let may_fail =
                    request.exptime.is_some() && self.oracle.config.limits.sticky_bytes > 0;
                for _ in 0..self
                    .dice
                    .maybe(if may_fail { 0 } else { 40 }, |dice| dice.scale(40))
                    .unwrap_or(0)
                {
                    let key = self.dice.pick(&self.scenario.keys);
                    if key.is_text() && !request.keys.contains(&key) {
                        request.keys.push(key);
                    }
                }
            }
            Dialect::Meta => {
                request.shows = self.letters(b"vctfshlkO");
                request.create = self.maybe_exptime(15, Dialect::Meta);
                request.recache =
                    self.dice.maybe(20, |dice| Exptime::seconds(dice.scale(100) as i64));
                request.compare = self.maybe_token(10, request);
                request.new_token = self.new_token();
                request.peek = self.dice.percent(15);
            }
        }
    }

    fn store(&mut self, request: &mut Request) {
        let Request { verb, dialect, .. } = *request;
        request.value = self.value();
        if !verb.joins() || dialect == Dialect::Text {
            request.flags = self.flags();
            request.exptime = self.item_exptime(dialect);
        }
        if verb == Verb::Set || (verb != Verb::Add && dialect != Dialect::Text) {
            request.compare = self.maybe_token(20, request);
        }
        if dialect == Dialect::Meta {
            request.shows = self.letters(b"cskO");
            request.invalidate = request.compare.is_some() && self.dice.percent(50);
            request.new_token = self.new_token();
            request.create = self.maybe_exptime(if verb.joins() { 40 } else { 0 }, dialect);
        }
        if verb == Verb::Add && self.dice.percent(10) {
            (request.value, request.exptime) =
                (Bytes::default(), Some(Exptime::seconds(2_678_400)));
        }
    }

    fn count(&mut self, request: &mut Request) {
        request.delta = self.number();
        request.create = self.maybe_exptime(50, request.dialect);
        if request.dialect == Dialect::Binary {
            request.create.take_if(|exptime| exptime.whole_seconds() == u32::MAX.into());
        }
        if request.create.is_some() {
            request.initial = self.number();
        }
        match request.dialect {
            Dialect::Text => request.flags = self.flags(),
            Dialect::Binary => request.compare = self.maybe_token(15, request),
            Dialect::Meta => {
                request.shows = self.letters(b"vctkO");
                request.exptime = self.maybe_exptime(20, Dialect::Meta);
                request.compare = self.maybe_token(15, request);
                request.new_token = self.new_token();
            }
        }
    }

    fn delete(&mut self, request: &mut Request) {
        if request.dialect != Dialect::Text {
            request.compare = self.maybe_token(25, request);
        }
        if request.dialect == Dialect::Meta {
            request.shows = self.letters(b"kO");
            request.invalidate = self.dice.percent(50);
            request.empty = self.dice.percent(20);
            request.exptime =
                self.maybe_exptime(if request.invalidate { 50 } else { 0 }, Dialect::Meta);
            request.new_token = self.new_token();
        }
    }

    /// About half of the letters, starting from any.
    fn letters(&mut self, all: &[u8]) -> Vec<u8> {
        let mut letters = all.to_vec();
        letters.rotate_left(self.dice.size(0..=all.len()));
        letters.retain(|_| self.dice.percent(60));
        letters
    }

    fn flags(&mut self) -> u32 {
        self.dice.pick(&[0, 0, 1, 255, 65_536, u32::MAX])
    }

    fn number(&mut self) -> u64 {
        let any = self.dice.scale(u64::MAX);
        self.dice.pick(&[0, 1, 1, 9, u64::MAX, any])
    }

    /// Mostly the key's latest token, and otherwise an older one or one that it never had.
    fn maybe_token(&mut self, chance: u8, request: &Request) -> Option<u64> {
        let tokens = self.oracle.tokens(&request.keys[0]);
        self.dice.maybe(chance, |dice| {
            let unheard_of = dice.any() | 1;
            dice.pick(&[tokens[0], tokens[0], tokens[0], tokens[1], None]).unwrap_or(unheard_of)
        })
    }

    fn new_token(&mut self) -> Option<u64> {
        self.dice.maybe(8, |dice| dice.any() >> dice.pick(&[0, 24]) | 1)
    }

    fn value(&mut self) -> Bytes {
        let largest = self.oracle.config.limits.value_bytes;
        let is_cheap = largest < 10_000 || self.scenario.theme != Theme::Rules;
        let length = match self.dice.within(0..=39) {
            0..8 => return self.number().to_string().as_bytes().into(),
            8 => 0,
            9 if is_cheap => largest + self.dice.size(0..=2) - 1,
            10 if is_cheap || self.dice.percent(5) => self.dice.scale(largest as u64) as usize,
            _ => self.dice.size(1..=2 * self.scenario.usual_value_bytes),
        };
        self.value_of(length)
    }

    /// A value unlike any other, which shows any shift and may hold what looks like protocol.
    pub fn value_of(&mut self, length: usize) -> Bytes {
        let filling = self.dice.pick(&["-----", "\r\nEND", "\0\n\u{80} "]);
        let unit = format!("v{:07x}{filling}", self.dice.any() >> 36);
        unit.repeat(length.div_ceil(unit.len())).as_bytes()[..length].into()
    }

    fn item_exptime(&mut self, dialect: Dialect) -> Option<Exptime> {
        self.maybe_exptime(self.scenario.timed, dialect)
    }

    fn maybe_exptime(&mut self, chance: u8, dialect: Dialect) -> Option<Exptime> {
        self.dice.percent(chance).then(|| self.exptime(dialect))
    }

    fn exptime(&mut self, dialect: Dialect) -> Exptime {
        let has_sticky = self.oracle.config.limits.sticky_bytes > 0;
        match dialect {
            Dialect::Binary => exptime::unsigned(self.dice, self.now),
            _ if has_sticky && self.dice.percent(20) => Exptime::seconds(-1),
            _ => exptime::any(self.dice, self.now),
        }
    }
}
