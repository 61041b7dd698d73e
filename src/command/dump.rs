//! Listing keys, a few at a time.

use super::{Cache, Call, Flow, Outcome, facts};
use crate::protocol::{Description, DumpFormat, Failure};

impl Cache {
    pub(super) fn dump(&mut self, call: &mut Call<'_>, format: DumpFormat, limit: u64) -> Outcome {
        if !self.config.dump_enabled {
            return Err(match format {
                DumpFormat::Cache => Failure::CachedumpDisabled,
                DumpFormat::Metadata => Failure::MetadumpDisabled,
                DumpFormat::MetaGets => Failure::MgdumpDisabled,
            });
        }
        let (mut cursor, mut listed) = call.session.dump.take().unwrap_or_else(|| {
            (self.store.cursor().showing_tokens(format == DumpFormat::Metadata), 0)
        });
        self.store.list(&mut cursor, |item| {
            let facts = facts(item.attributes, item.value_len, self.now);
            let description = Description { key: item.key, facts, size: item.size };
            listed += u64::from(listed < limit && call.reply().listed(format, &description));
            listed < limit && !call.replies.is_full()
        });
        if cursor.is_done() || listed == limit {
            return call.done();
        }
        call.session.dump = Some((cursor, listed));
        Ok(Flow::Unfinished)
    }
}
