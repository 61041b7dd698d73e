//! Carrying out a connection's requests in batches.
//!
//! A lookup misses the processor's cache twice, in the index and at the item. Parsing a batch
//! before running any of it lets the store load both ahead of their use.

use arrayvec::ArrayVec;

use super::connection::Connection;
use super::exchange::Lost;
use super::{Net, Server, Signal, cost};
use crate::command::Flow;
use crate::protocol::Request;
use crate::time::Clock;

const BATCH: usize = 64;

/// Why a run of requests stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    /// The input holds no whole request.
    Starved,
    /// The slice is used up, or the socket is full.
    Yielded,
    NeedsRoom,
    Closed,
}

/// Where a batch was cut short.
struct Cut {
    /// Whether the request that cut it is finished.
    is_past_request: bool,
    pause: Pause,
}

impl<C: Clock, N: Net> Server<C, N> {
    /// Runs requests from the front of `input` until there is a reason to pause.
    #[inline(never)]
    pub(super) fn run_requests(
        &mut self,
        connection: &mut Connection,
        input: &mut &[u8],
    ) -> Result<Pause, Lost> {
        let slice_end = self.work_done() + cost::SLICE;
        let (mut batch, mut keys) = (ArrayVec::<_, BATCH>::new(), ArrayVec::<_, BATCH>::new());
        loop {
            let start = (connection.parser, *input);
            batch.clear();
            let may_have_more = connection.parser.fill(input, &mut batch);
            keys.clear();
            keys.extend(batch.iter().map(|request| self.cache.store.key(request.key)));

            for (index, request) in batch.iter().enumerate() {
                self.cache.store.warm(&mut keys, index);
                let flow = self.cache.execute(
                    request,
                    &keys[index],
                    &mut connection.session,
                    &mut self.replies,
                );
                let must_return_values = self.replies.has_lent_values()
                    && !batch
                        .get(index + 1)
                        .is_some_and(|next| self.cache.spares_lent_values(next));
                if must_return_values {
                    self.send_replies(connection)?;
                }
                if (flow != Flow::Next
                    || must_return_values
                    || self.replies.is_full()
                    || self.work_done() > slice_end)
                    && let Some(cut) = self.follow(flow, request, connection, slice_end)?
                {
                    // Parsing is repeatable, so the place to go on from need not have been kept.
                    (connection.parser, *input) = start;
                    for _ in 0..index + usize::from(cut.is_past_request) {
                        connection.parser.next(input);
                    }
                    match flow {
                        Flow::AbandonKeys => connection.parser.abandon_keys(),
                        Flow::LogIn => connection.parser.log_in(),
                        _ => {}
                    }
                    return Ok(cut.pause);
                }
            }
            if !may_have_more {
                return Ok(Pause::Starved);
            }
        }
    }

    /// Does what a request left to the loop, and decides whether its batch goes on.
    #[inline(never)]
    fn follow(
        &mut self,
        mut flow: Flow,
        request: &Request<'_>,
        connection: &mut Connection,
        slice_end: usize,
    ) -> Result<Option<Cut>, Lost> {
        let past = |pause| Ok(Some(Cut { is_past_request: true, pause }));
        let before = |pause| Ok(Some(Cut { is_past_request: false, pause }));
        loop {
            if self.replies.is_full() {
                self.send_replies(connection)?;
            }
            let must_yield = !connection.output.is_empty() || self.work_done() > slice_end;
            flow = match flow {
                Flow::Next if !must_yield => return Ok(None),
                Flow::Next | Flow::AbandonKeys | Flow::LogIn => return past(Pause::Yielded),
                Flow::Close => return past(Pause::Closed),
                Flow::NeedsRoom => return before(Pause::NeedsRoom),
                Flow::Unfinished if must_yield => return before(Pause::Yielded),
                Flow::Ask(_) if !connection.output.is_empty() => return before(Pause::Yielded),
                Flow::Unfinished => self.execute_again(request, connection),
                Flow::Ask(question) => self.answer_question(question, request, connection),
                Flow::ShutDown => {
                    self.raise(Signal::Stop);
                    Flow::Close
                }
            };
        }
    }

    #[cold]
    fn execute_again(&mut self, request: &Request<'_>, connection: &mut Connection) -> Flow {
        let key = self.cache.store.key(request.key);
        self.cache.execute(request, &key, &mut connection.session, &mut self.replies)
    }
}
