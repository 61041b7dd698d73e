//! `incr`, `decr` and `ma`.

use arrayvec::ArrayVec;

use super::put::Draft;
use super::{Cache, Call, Flow, Outcome, check_token};
use crate::decimal;
use crate::protocol::{Count, Direction, Failure};
use crate::store::Entry;

/// Twenty digits, and room for the padding that other servers leave in a counter.
const NUMBER_BYTES: usize = 64;

impl Cache {
    pub(super) fn count(&mut self, call: &mut Call<'_>, count: &Count) -> Outcome {
        let term = self.optional_term(count.exptime)?;
        let create = self.optional_term(count.create)?;
        let lookups = match count.direction {
            Direction::Up => &mut self.stats.incr,
            Direction::Down => &mut self.stats.decr,
        };
        let (number, draft) = match self.store.find(call.key) {
            None => {
                let term = create.ok_or(Failure::NotFound).inspect_err(|_| lookups.misses += 1)?;
                (count.initial, Draft::new(count.flags, term, count.token))
            }
            Some(mut entry) => {
                let old = entry.attributes();
                check_token(count.compare, &old)?;
                let number = number_in(&entry).ok_or(Failure::NotANumber)?;
                let mut draft = Draft::succeeding(&old, count.token);
                draft.term = term.unwrap_or(draft.term).may_replace(old.deadline)?;
                entry.mark_wanted();
                lookups.hits += 1;
                match count.direction {
                    Direction::Up => (number.wrapping_add(count.delta), draft),
                    Direction::Down => (number.saturating_sub(count.delta), draft),
                }
            }
        };
        let facts = self.write(call, itoa::Buffer::new().format(number).as_bytes(), draft)?;
        call.reply().counted(number, &facts);
        Ok(Flow::Next)
    }
}

fn number_in(entry: &Entry<'_>) -> Option<u64> {
    let mut text = ArrayVec::<u8, NUMBER_BYTES>::new();
    entry.chunks().try_for_each(|chunk| text.try_extend_from_slice(chunk)).ok()?;
    let text = text.trim_ascii();
    decimal::parse(text.strip_prefix(b"+").unwrap_or(text))
}
