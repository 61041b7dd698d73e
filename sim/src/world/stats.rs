//! Holds `stats` against what the clients have seen.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::World;
use crate::failure::{Checked, Rule};
use crate::model::SECOND;
use crate::request::{Request, Verb};
use crate::situation::Situation;
use crate::wire::{self, Frame};

/// How long `curr_items` and `bytes` may lag behind expiry.
const RECLAIM_MILLIS: i64 = 2 * SECOND;

/// The figures in a reply to `stats` that are whole numbers.
struct Figures(BTreeMap<String, u64>);

impl Figures {
    fn parse(lines: &[Frame]) -> Self {
        let figure = |line: &Frame| {
            let (name, value) =
                str::from_utf8(&line.head).ok()?.strip_prefix("STAT ")?.split_once(' ')?;
            Some((name.to_owned(), wire::number(value.as_bytes())?))
        };
        Self(lines.iter().filter_map(figure).collect())
    }

    /// The sum of the figures whose names are joined with ` + `.
    fn sum(&self, names: &str) -> Checked<u64> {
        let missing = |name| Rule::Stats.broken(format!("{name} is missing"));
        names.split(" + ").map(|name| self.0.get(name).ok_or_else(|| missing(name))).sum()
    }

    fn require(&self, names: &str, allowed: RangeInclusive<u64>) -> Checked {
        let sum = self.sum(names)?;
        Rule::Stats.require(allowed.contains(&sum), || {
            format!("{names} is {sum}, and the model allows {allowed:?}")
        })
    }
}

impl World<'_> {
    pub(super) fn check_stats(&mut self) -> Checked {
        self.drain()?;
        let most = self.oracle.census().most;
        self.sleep(RECLAIM_MILLIS)?;
        // Under `-M`, what is live stays, even above a lowered limit.
        if self.oracle.config.evict {
            self.process.memory_ceiling = self.oracle.config.limits.memory_bytes;
        }
        self.audit()?;
        let asked = self.now();
        let Some(lines) = self.ask(vec![Request { verb: Verb::Stats, ..Request::default() }])?
        else {
            return Ok(());
        };
        let (figures, least, now) =
            (Figures::parse(&lines), self.oracle.census().least, self.now());
        self.journal.situations.note_if(figures.sum("buffer_waits")? > 0, Situation::BudgetWait);

        let seconds = |from: i64, to: i64| (from / SECOND) as u64..=(to / SECOND) as u64;
        let limit = self.oracle.config.limits.memory_bytes as u64;
        let closings = &self.process.closings;
        let misses = figures.sum("get_misses")?;
        let expectations = [
            ("uptime", seconds(asked.uptime, now.uptime)),
            ("time", seconds(asked.wall, now.wall)),
            ("limit_maxbytes", limit..=limit),
            ("curr_items", least.items..=most.items),
            ("sticky_items", least.sticky_items..=most.sticky_items),
            ("bytes", least.bytes..=most.bytes_with_overhead),
            ("evictions", 0..=if self.oracle.may_have_evicted() { u64::MAX } else { 0 }),
            (
                "idle_kicks + stalled_kicks + buffer_kicks",
                closings.kicked..=closings.kicked + closings.perhaps_kicked,
            ),
            (
                "get_misses_expired + get_misses_dead_on_arrival + get_misses_evicted + \
                 get_misses_deleted + get_misses_flushed + get_misses_refused + get_misses_unknown",
                misses..=misses,
            ),
        ];
        let mut expectations = expectations.into_iter().chain(self.oracle.counters());
        expectations.try_for_each(|(names, allowed)| figures.require(names, allowed))
    }
}
