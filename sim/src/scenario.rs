//! Everything that a seed decides before the first step.

use std::fmt;
use std::rc::Rc;
use std::time::Duration;

use lapsed::{Config, Limits, LongTtl, MIB};

use crate::Faults;
use crate::dice::Dice;
use crate::model::{DAY, SECOND, YEAR};
use crate::request::{Dump, Key, Verb};

/// What a run is mostly about. Most are small, so that seeds are cheap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Theme {
    /// A few keys, and everything that can happen to them.
    Rules,
    /// Enough bytes to fill the cache, or to stay just short of that while overwriting.
    Pressure,
    /// Large values and clients that stall, enough to use up the buffer budget.
    Crowd,
}

/// One thing that can happen in a step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Send,
    Flood,
    Crowd,
    JumpToEdge,
    PassTime,
    StepWall,
    StopReading,
    StallMidRequest,
    Resume,
    HalfClose,
    Reset,
    SendLast,
    Noise,
    Storm,
    OutwaitStalls,
    CheckStats,
    ChangeLimit,
    Restart,
}

#[derive(Debug)]
pub(crate) struct Scenario {
    pub theme: Theme,
    pub config: Config,
    pub needs_login: bool,
    pub names_boots: bool,
    pub wall: i64,
    pub faults: Faults,
    /// The chance, in percent, that a client sends and reads in small pieces.
    pub choppiness: u8,
    /// For each client, whether it speaks binary.
    pub clients: Vec<bool>,
    pub keys: Vec<Rc<Key>>,
    pub usual_value_bytes: usize,
    /// The chance, in percent, that a write has an exptime other than 0.
    pub timed: u8,
    pub quiet: u8,
    pub verbs: Vec<(u64, Verb)>,
    pub actions: Vec<(u64, Action)>,
    pub steps: usize,
}

const VERBS: &[(u64, Verb)] = &[
    (60, Verb::Set),
    (10, Verb::Touch),
    (12, Verb::Add),
    (6, Verb::Replace),
    (6, Verb::Append),
    (4, Verb::Prepend),
    (10, Verb::Increment),
    (6, Verb::Decrement),
    (12, Verb::Delete),
    (8, Verb::GetAttributes),
    (4, Verb::SetAttributes),
    (12, Verb::Explain),
    (6, Verb::Verbatim),
];

/// Each of these names every key, or many.
const SWEEPING_VERBS: &[(u64, Verb)] = &[
    (3, Verb::FlushAll),
    (1, Verb::FlushPrefix("a")),
    (1, Verb::FlushPrefix("a:b")),
    (1, Verb::FlushPrefix("<null>")),
    (1, Verb::Dump(Dump::Metadata)),
    (1, Verb::Dump(Dump::MetaGets)),
    (1, Verb::Dump(Dump::Cache)),
];

const ACTIONS: &[(u64, Action)] = &[
    (100, Action::Send),
    (30, Action::JumpToEdge),
    (10, Action::PassTime),
    (4, Action::StepWall),
    (4, Action::StopReading),
    (4, Action::StallMidRequest),
    (6, Action::Resume),
    (2, Action::HalfClose),
    (3, Action::Reset),
    (2, Action::SendLast),
    (1, Action::Noise),
    (1, Action::Storm),
    (1, Action::OutwaitStalls),
    (2, Action::CheckStats),
    (1, Action::ChangeLimit),
    (2, Action::Restart),
];

impl Scenario {
    pub fn new(seed: u64) -> Self {
        let dice = &mut Dice::new(seed);
        // Not left to chance, so that any hundred seeds in a row have their share of each.
        let theme = match seed % 100 {
            99 => Theme::Crowd,
            place if place % 10 == 5 => Theme::Pressure,
            _ => Theme::Rules,
        };
        let config = config(dice, theme);
        let (mut actions, mut verbs) = (dice.skew(ACTIONS), dice.skew(VERBS));
        let (usual_value_bytes, key_count, steps) = match theme {
            Theme::Rules => (dice.scale(400) as usize, dice.size(1..=12), dice.size(20..=150)),
            Theme::Pressure => {
                let value_bytes = (config.limits.memory_bytes / 4000 * dice.scale(64) as usize)
                    .min(config.limits.value_bytes / 2);
                let filling = config.limits.memory_bytes / (value_bytes * 17 / 16 + 80);
                actions.push((200, Action::Flood));
                (value_bytes, filling * dice.pick(&[60, 70, 130, 200]) / 100, dice.size(100..=200))
            }
            Theme::Crowd => {
                actions.push((50, Action::Crowd));
                (MIB / 256, 32, 12)
            }
        };
        verbs
            .iter_mut()
            .for_each(|(weight, _)| *weight *= if theme == Theme::Rules { 1 } else { 10 });
        verbs.push((verbs[0].0, Verb::Get));
        let needs_login = dice.percent(10);
        actions.push((if needs_login { 8 } else { 0 }, Action::Noise));
        verbs.extend(dice.skew(SWEEPING_VERBS));
        let [short_transfer, would_block, spurious_event, late_event, failed_accept, choppiness] =
            [(); 6].map(|()| dice.pick(&[0, 0, 5, 40]));
        Self {
            theme,
            needs_login,
            names_boots: dice.percent(85),
            wall: wall(dice),
            faults: Faults {
                short_transfer,
                would_block,
                spurious_event,
                late_event,
                failed_accept,
            },
            choppiness,
            clients: (0..dice.size(1..=6)).map(|_| dice.percent(30)).collect(),
            keys: (0..key_count).map(|index| Rc::new(key(dice, index))).collect(),
            usual_value_bytes,
            timed: if theme == Theme::Rules {
                dice.pick(&[30, 70, 95])
            } else {
                dice.pick(&[0, 5, 30])
            },
            quiet: dice.pick(&[0, 15, 50]),
            config,
            verbs,
            actions,
            steps,
        }
    }
}

fn config(dice: &mut Dice, theme: Theme) -> Config {
    let (megabytes, value_bytes) = match theme {
        Theme::Rules => (dice.pick(&[2, 3, 64, 1024]), dice.pick(&[1024, 1024, 5000, MIB])),
        Theme::Pressure if dice.percent(8) => (12, MIB / 2),
        Theme::Pressure => (dice.pick(&[2, 2, 2, 3, 4]), dice.pick(&[MIB / 64, MIB / 8, MIB / 2])),
        Theme::Crowd => (dice.pick(&[8, 64]), MIB),
    };
    let memory_bytes = megabytes * MIB;
    let sticky_bytes = dice.pick(&[0, 0, 0, 2000, MIB]).min(memory_bytes - 2 * value_bytes);
    Config {
        limits: Limits { memory_bytes, value_bytes, sticky_bytes },
        evict: dice.percent(80),
        max_connections: if theme == Theme::Crowd { 1024 } else { dice.pick(&[4, 10, 1024, 1024]) },
        idle_timeout: dice.maybe(15, |dice| Duration::from_secs(dice.pick(&[3, 100]))),
        long_ttl: dice.pick(&[LongTtl::Date, LongTtl::Date, LongTtl::Duration, LongTtl::Reject]),
        flush_enabled: dice.percent(95),
        dump_enabled: dice.percent(95),
        hash_seed: dice.any(),
        ..Config::default()
    }
}

/// A wall clock from 1970 to past 2106, often just short of where 32 bits give out.
pub(crate) fn wall(dice: &mut Dice) -> i64 {
    let nearly = |dice: &mut Dice, date: i64| date - dice.scale(DAY as u64) as i64;
    match dice.within(0..=5) {
        0 => SECOND + dice.scale(2 * YEAR as u64) as i64,
        1 => nearly(dice, SECOND << 31),
        2 => nearly(dice, SECOND << 32),
        3 => dice.within(SECOND as u64..=200 * YEAR as u64) as i64,
        _ => nearly(dice, 60 * YEAR),
    }
}

fn key(dice: &mut Dice, index: usize) -> Key {
    let prefix = dice.pick(&["", "", "a:", "a:b:", "a:bc:", "ab:"]);
    let mut name = format!("{prefix}k{index}").into_bytes();
    match dice.within(0..=19) {
        0 => name.resize(250, b'_'),
        1 => name.extend(b"\0%\xff"),
        2 => name.extend(b" \r\nEND\r\n"),
        _ => {}
    }
    Key { index, name }
}

impl Key {
    pub fn has_prefix(&self, prefix: &str) -> bool {
        match prefix {
            "<null>" => !self.name.contains(&b':'),
            _ => self.name.strip_prefix(prefix.as_bytes()).is_some_and(|rest| rest[0] == b':'),
        }
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Config { limits, max_connections, long_ttl, .. } = &self.config;
        write!(f, "server:  -m {} -I {}", limits.memory_bytes / MIB, limits.value_bytes)?;
        write!(f, " -c {max_connections} --long-ttl {}", format!("{long_ttl:?}").to_lowercase())?;
        let switches = [
            (!self.config.evict, "-M"),
            (!self.config.flush_enabled, "-F"),
            (!self.config.dump_enabled, "-X"),
            (self.needs_login, "-Y logins"),
        ];
        switches
            .iter()
            .filter(|(is_on, _)| *is_on)
            .try_for_each(|(_, flag)| write!(f, " {flag}"))?;
        if let Some(timeout) = self.config.idle_timeout {
            write!(f, " -o idle_timeout={}", timeout.as_secs())?;
        }
        writeln!(
            f,
            ", {} sticky bytes, started at Unix {}",
            limits.sticky_bytes,
            self.wall / SECOND
        )?;
        let binary = self.clients.iter().filter(|&&is_binary| is_binary).count();
        write!(f, "clients: {} text and meta, {binary} binary;", self.clients.len() - binary)?;
        writeln!(f, " {} keys, values of about {} bytes", self.keys.len(), self.usual_value_bytes)?;
        let Faults { short_transfer, would_block, spurious_event, late_event, failed_accept } =
            self.faults;
        write!(f, "faults:  {short_transfer}% short transfers, {would_block}% would block,")?;
        write!(f, " {spurious_event}% spurious and {late_event}% late events,")?;
        writeln!(f, " {failed_accept}% failed accepts")
    }
}
