//! When the server may close a connection, and when it must.

use super::World;
use super::connection::{Connection, Intent};
use crate::failure::{Checked, Rule};
use crate::model::SECOND;
use crate::scenario::Theme;
use crate::situation::Situation;

/// How long a connection may make no progress in mid-request, or with replies unread.
const STALL_MILLIS: i64 = 60 * SECOND;
/// How long it may, while others wait for the buffer budget.
const HOARDING_MILLIS: i64 = SECOND;
/// How late the server may be to notice a timeout.
const GRACE_MILLIS: i64 = 2 * SECOND;

/// How many connections one process has closed against their clients' will.
#[derive(Debug, Default)]
pub(super) struct Closings {
    pub kicked: u64,
    /// These would have ended anyway, so the wire does not show why they did.
    pub perhaps_kicked: u64,
}

impl World<'_> {
    /// Requires a reason for each connection that the last turn closed.
    pub(super) fn judge_closings(&mut self) -> Checked {
        while let Some(place) = self.connections.iter().position(|it| it.client.ending().is_some())
        {
            let mut connection = self.connections.remove(place);
            self.journal.absorb(connection.id, b"");
            self.journal.say(|| format!("  the server closes client {}", connection.id));
            self.judge(&mut connection)?;
        }
        let is_admitted = |it: &&Connection| it.client.is_accepted() && !it.may_be_turned_away;
        let admitted = self.connections.iter().filter(is_admitted).count();
        Rule::Closing.require(admitted <= self.oracle.config.max_connections, || {
            format!("{admitted} connections are served at once, which is past -c")
        })
    }

    fn judge(&mut self, connection: &mut Connection) -> Checked {
        let timeout = self.timeout_of(connection);
        let is_leaving = matches!(connection.intent, Intent::Finish | Intent::AwaitHangUp);
        let is_gone = matches!(connection.intent, Intent::Abandon | Intent::Babble);
        let (situations, closings) = (&mut self.journal.situations, &mut self.process.closings);

        if connection.may_be_turned_away || is_gone || (is_leaving && timeout.is_some()) {
            situations.note_if(connection.may_be_turned_away, Situation::TooManyConnections);
            closings.perhaps_kicked += u64::from(timeout.is_some() || is_gone);
        } else if is_leaving && connection.is_served() {
            situations.note_if(connection.intent == Intent::Finish, Situation::HalfClose);
            self.parting_answer = connection.last_answer.take().map(|it| (connection.id, it));
            return connection.end_served(&mut self.oracle, self.journal);
        } else if let Some(timeout) = timeout {
            situations.note(timeout);
            closings.kicked += 1;
        } else {
            let evidence =
                format!("at {}, the server closed {}", self.now(), connection.describe());
            return Err(Rule::Closing.broken(evidence));
        }
        connection.end_lost(&mut self.oracle)
    }

    /// The timeout that a connection has run into, if any.
    fn timeout_of(&self, connection: &Connection) -> Option<Situation> {
        let silence = self.now().uptime - connection.progress_at;
        let is_crowded = self.scenario.theme == Theme::Crowd;
        if connection.is_mid_request() && silence >= STALL_MILLIS {
            Some(Situation::StallKick)
        } else if self.idle_millis().is_some_and(|limit| silence >= limit) {
            Some(Situation::IdleKick)
        } else if connection.is_mid_request() && is_crowded && silence >= HOARDING_MILLIS {
            Some(Situation::BudgetKick)
        } else {
            None
        }
    }

    fn idle_millis(&self) -> Option<i64> {
        self.oracle.config.idle_timeout.map(|timeout| timeout.as_millis() as i64)
    }

    /// Sleeps past the timeouts, and requires that they were enforced.
    pub(super) fn outwait_stalls(&mut self) -> Checked {
        self.hurry_old_requests()?;
        self.sleep(STALL_MILLIS + GRACE_MILLIS)?;
        let now = self.now();
        // Time spent waiting for the budget does not count, and does not show on the wire.
        let may_wait = self.scenario.theme == Theme::Crowd;
        let is_overdue = |it: &&Connection| {
            let limit = match it.is_at_rest() {
                true => self.idle_millis(),
                false => (it.is_stalled() && !may_wait).then_some(STALL_MILLIS),
            };
            limit.is_some_and(|limit| now.uptime - it.progress_at >= limit + GRACE_MILLIS)
        };
        self.connections.iter().find(is_overdue).map_or(Ok(()), |it| {
            Err(Rule::Closing.broken(format!("at {now}, the server still has {}", it.describe())))
        })
    }
}
