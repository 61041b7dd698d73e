//! One client's connection: what it has yet to send, and what it has yet to hear.

use std::collections::VecDeque;

use crate::Client;
use crate::dice::Dice;
use crate::failure::{Checked, Rule, excerpt};
use crate::journal::Journal;
use crate::oracle::{Oracle, Ticket};
use crate::request::{Request, Verb};
use crate::situation::Situation;
use crate::wire::{self, Frame};
use crate::workload::verbatim;

const TURNED_AWAY: &[u8] = b"ERROR Too many open connections\r\n";

/// What a client means to do with its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intent {
    Stay,
    /// Half-close, once all is sent.
    Finish,
    /// Wait for the server to hang up, as the last request makes it.
    AwaitHangUp,
    /// It has reset the connection.
    Abandon,
    /// Send garbage, half-close, and ignore what comes back.
    Babble,
}

#[derive(Debug)]
struct Pending {
    ticket: Ticket,
    starts_at: u64,
    /// The server may act on it once it has read this many bytes.
    acts_at: u64,
    ends_at: u64,
}

#[derive(Debug)]
pub(super) struct Connection {
    pub id: usize,
    pub client: Client,
    pub intent: Intent,
    pub is_reading: bool,
    /// It sends no byte past this one.
    pub stall_at: Option<u64>,
    /// The uptime at which the server last accepted, read or wrote.
    pub progress_at: i64,
    /// The server was at `-c` when it accepted this one, and has not yet shown that it stays.
    pub may_be_turned_away: bool,
    /// The latest reply to a request that names no key.
    pub last_answer: Option<Vec<Frame>>,
    is_accepted: bool,
    pending: VecDeque<Pending>,
    unsent: VecDeque<u8>,
    unparsed: Vec<u8>,
    sent: u64,
    read_by_server: u64,
    /// Where the last request to be answered ends.
    answered: u64,
}

impl Connection {
    pub fn new(id: usize, client: Client) -> Self {
        Self {
            id,
            client,
            intent: Intent::Stay,
            is_reading: true,
            stall_at: None,
            progress_at: 0,
            may_be_turned_away: false,
            last_answer: None,
            is_accepted: false,
            pending: VecDeque::new(),
            unsent: VecDeque::new(),
            unparsed: Vec::new(),
            sent: 0,
            read_by_server: 0,
            answered: 0,
        }
    }

    /// How many bytes it has been given to send.
    pub fn queued(&self) -> u64 {
        self.sent + self.unsent.len() as u64
    }

    pub fn queue_bytes(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
    }

    pub fn queue(&mut self, request: Request, oracle: &mut Oracle) {
        let (starts_at, bytes) = (self.queued(), wire::spell(&request));
        self.queue_bytes(&bytes);
        let ends_at = self.queued() - wire::fence_length(&request);
        // These can be refused before their end has arrived.
        let is_hopeless = request.is_last
            || request.reply == verbatim::BAD_CHUNK
            || request.value.len() > oracle.config.limits.value_bytes;
        let acts_at = if is_hopeless { starts_at + 1 } else { ends_at };
        if request.is_last {
            self.intent = Intent::AwaitHangUp;
        }
        let ticket = oracle.expect(self.id, request);
        self.pending.push_back(Pending { ticket, starts_at, acts_at, ends_at });
    }

    pub fn resume(&mut self) {
        (self.is_reading, self.stall_at) = (true, None);
    }

    pub fn reset(&mut self) {
        self.client.reset();
        self.unsent.clear();
        self.intent = Intent::Abandon;
    }

    /// How many bytes it would send now.
    pub fn sendable(&self) -> usize {
        let allowed = self.stall_at.map_or(u64::MAX, |end| end.saturating_sub(self.sent));
        allowed.min(self.unsent.len() as u64) as usize
    }

    /// Whether it waits for nothing from the server.
    pub fn is_at_rest(&self) -> bool {
        self.is_accepted
            && self.intent == Intent::Stay
            && self.pending.is_empty()
            && !self.is_mid_request()
    }

    pub fn has_requests(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Whether the server has read any of a request that it has not answered, or the reverse.
    pub fn is_mid_request(&self) -> bool {
        self.answered != self.read_by_server
    }

    /// Whether the server must be holding half a request, or a reply that it cannot write.
    pub fn is_stalled(&self) -> bool {
        let mut begun = self.pending.iter().filter(|it| it.starts_at < self.read_by_server);
        begun.any(|it| {
            let is_loud = !it.ticket.request.quiet;
            self.read_by_server < it.ends_at || (is_loud && !self.is_reading)
        })
    }

    /// The reading of the clock at which its oldest unanswered request could first have run.
    pub fn waiting_since(&self) -> Option<usize> {
        Some(self.pending.front()?.ticket.begun?.reading)
    }

    /// The client's move before a turn: it sends, and makes room for replies.
    pub fn act(&mut self, dice: &mut Dice, choppiness: u8) {
        let mut piece = |whole: usize| match whole > 0 && dice.percent(choppiness) {
            true => dice.scale(whole as u64) as usize,
            false => whole,
        };
        self.client.set_window(if self.is_reading { piece(Client::DEFAULT_WINDOW) } else { 0 });
        let count = piece(self.sendable());
        if count > 0 {
            self.client.send(&self.unsent.make_contiguous()[..count]);
            self.unsent.drain(..count);
            self.sent += count as u64;
        }
        if self.unsent.is_empty() && matches!(self.intent, Intent::Finish | Intent::Babble) {
            self.client.finish_writing();
        }
    }

    /// Notes what the server read in a turn. Every connection does so before any hears replies,
    /// since a reply may show the effect of another connection's request.
    pub fn note_reads(&mut self, oracle: &mut Oracle, uptime: i64) {
        if !self.is_accepted && self.client.is_accepted() {
            (self.is_accepted, self.progress_at) = (true, uptime);
            self.may_be_turned_away =
                self.client.others_at_accept() >= oracle.config.max_connections;
        }
        let read = self.client.bytes_read_by_server();
        if read > self.read_by_server {
            (self.read_by_server, self.progress_at) = (read, uptime);
            let is_new = |it: &&mut Pending| it.ticket.begun.is_none() && it.acts_at <= read;
            self.pending.iter_mut().filter(is_new).for_each(|it| oracle.begin(&mut it.ticket));
        }
    }

    /// Takes what the server wrote in a turn, and has each whole reply judged.
    pub fn hear(&mut self, oracle: &mut Oracle, journal: &mut Journal, uptime: i64) -> Checked {
        let mut bytes = self.client.receive();
        if bytes.is_empty() {
            return Ok(());
        }
        self.progress_at = uptime;
        journal.absorb(self.id, &bytes);
        self.unparsed.append(&mut bytes);
        self.may_be_turned_away &= TURNED_AWAY.starts_with(&self.unparsed);
        if self.may_be_turned_away || self.intent == Intent::Babble {
            return Ok(());
        }
        let mut parsed = 0;
        while parsed < self.unparsed.len() {
            let input = &self.unparsed[parsed..];
            let Some(first) = self.pending.front().filter(|it| it.ticket.begun.is_some()) else {
                let evidence = format!("client {} got, unasked: {}", self.id, excerpt(input));
                return Err(Rule::Framing.broken(evidence));
            };
            let request = &first.ticket.request;
            let reply = wire::take_reply(request, input).map_err(|how| {
                let asked = wire::describe(request);
                Rule::Framing.broken(format!("client {} sent: {asked}\nand got {how}", self.id))
            })?;
            let Some(reply) = reply else { break };
            parsed += reply.length;
            self.answer(reply.frames, oracle, journal)?;
        }
        self.unparsed.drain(..parsed);
        Ok(())
    }

    /// Ends the oldest request.
    fn answer(
        &mut self,
        frames: Vec<Frame>,
        oracle: &mut Oracle,
        journal: &mut Journal,
    ) -> Checked {
        let Pending { ticket, ends_at, .. } = self.pending.pop_front().expect("one was answered");
        self.answered = ends_at + wire::fence_length(&ticket.request);
        let (id, request) = (self.id, &ticket.request);
        journal.requests += 1;
        journal.say(|| {
            let shown: Vec<_> = frames.iter().map(ToString::to_string).collect();
            format!("  client {id}: {}\n    {}", wire::describe(request), shown.join(" | "))
        });
        if request.verb == Verb::Verbatim {
            let (got, due) = (&frames[0], request.reply);
            let fits = if due.is_empty() { got.head.is_empty() } else { got.to_string() == due };
            Rule::Reply.require(fits, || {
                format!("client {id} sent: {}\nand got: {got}\nnot: {due}", wire::describe(request))
            })?;
            journal.situations.note_if(due.starts_with("CLIENT_ERROR bad"), Situation::BadInput);
            journal.situations.note_if(due.ends_with("unauthenticated"), Situation::LoginRefused);
        }
        if request.keys.is_empty() {
            self.last_answer = Some(frames);
            return Ok(());
        }
        oracle.end(ticket, frames)
    }

    /// Whether the server has run all that the client means to send, as far as the wire shows.
    pub fn is_served(&self) -> bool {
        let is_silent = |it: &Pending| {
            let request = &it.ticket.request;
            it.ticket.begun.is_some() && request.quiet && wire::fence_length(request) == 0
        };
        self.unparsed.is_empty() && self.pending.iter().all(is_silent)
    }

    /// The server hung up in good order, so the requests left over ran in silence.
    pub fn end_served(&mut self, oracle: &mut Oracle, journal: &mut Journal) -> Checked {
        while let Some(first) = self.pending.front() {
            let frames = vec![Frame::default(); first.ticket.request.keys.len().max(1)];
            self.answer(frames, oracle, journal)?;
        }
        Ok(())
    }

    /// The connection is lost, so the requests left over may or may not have run.
    pub fn end_lost(&mut self, oracle: &mut Oracle) -> Checked {
        self.pending.drain(..).try_for_each(|it| oracle.end(it.ticket, Vec::new()))
    }

    /// What it waits for, in words.
    pub fn describe(&self) -> String {
        let waits_for = self.pending.front().map(|first| wire::describe(&first.ticket.request));
        format!(
            "client {} ({:?}; {} of {} bytes read, the last progress at {} ms), waiting for: {}",
            self.id,
            self.intent,
            self.read_by_server,
            self.queued(),
            self.progress_at,
            waits_for.as_deref().unwrap_or("nothing")
        )
    }
}
