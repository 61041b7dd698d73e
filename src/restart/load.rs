//! From a file to the store.

use std::io::{self, Read};

use super::blocks::{BlockReader, Fault};
use super::format::{Header, ItemHead, Life, MAGIC, Moment, VERSION};
use crate::store::{Attributes, NoRoom, Scope, Store};
use crate::time::{Boot, Deadline, Instant, Now};

/// Why a restart file must be left as it is. Damage is no such reason: it is logged.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// It does not begin as a restart file does.
    #[error(
        "it is not a lapsed restart file (memcached leaves its own -e file behind); \
         remove it, or choose another path"
    )]
    Foreign,
    /// A later release wrote it.
    #[error(
        "a newer lapsed wrote it, in format version {version}, and this one reads up to version \
         {VERSION}; run the newer one, or remove the file"
    )]
    Newer {
        /// The version of the file's format.
        version: u32,
    },
    /// It could not be read.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Fills an empty store with all that can be trusted and has room.
pub(crate) fn load(
    store: &mut Store,
    now: Now,
    boot: Option<Boot>,
    mut input: impl Read,
) -> Result<(), LoadError> {
    store.advance(now.instant);
    let preamble = read_preamble(&mut input)?;
    let mut input = BlockReader::new(input);
    let header = match preamble.and_then(|()| Header::read(&mut input)) {
        Ok(header) => header,
        Err(fault) => return report(fault, "nothing is loaded"),
    };
    store.issue_tokens_above(header.last_token);

    let downtime_millis = Moment::new(now, boot).millis_since(header.saved);
    let mut loader = Loader { now: now.instant, downtime_millis, tally: Tally::default() };
    let outcome = loader.load_items(store, &mut input);
    loader.schedule_flushes(store, header.flushes);
    loader.log_tally();
    outcome.or_else(|fault| report(fault, "the items from there on are lost"))
}

/// The outer error refuses the file. The inner one is damage to a file of ours.
fn read_preamble(input: &mut impl Read) -> Result<Result<(), Fault>, LoadError> {
    let mut preamble = Vec::new();
    input.take((MAGIC.len() + size_of_val(&VERSION)) as u64).read_to_end(&mut preamble)?;
    let (magic, version) = preamble.split_at(MAGIC.len().min(preamble.len()));
    if !MAGIC.starts_with(magic) {
        return Err(LoadError::Foreign);
    }
    match version.try_into().map(u32::from_le_bytes) {
        Ok(VERSION) => Ok(Ok(())),
        Ok(0) => Ok(Err(Fault::Damaged("its version is 0"))),
        Ok(version) => Err(LoadError::Newer { version }),
        Err(_) if magic.is_empty() => Ok(Err(Fault::Empty)),
        Err(_) => Ok(Err(Fault::Cut)),
    }
}

fn report(fault: Fault, consequence: &str) -> Result<(), LoadError> {
    if let Fault::Io(error) = fault {
        return Err(error.into());
    }
    log::warn!("the restart file {fault}: {consequence}");
    Ok(())
}

/// What became of the items read so far.
#[derive(Default)]
struct Tally {
    loaded: u64,
    expired: u64,
    too_large: u64,
    sticky_without_room: u64,
    without_room: u64,
}

struct Loader {
    now: Instant,
    /// `None` if the clock has gone back, so that any time at all may have passed.
    downtime_millis: Option<u64>,
    tally: Tally,
}

impl Loader {
    /// When something falls due that had `millis_left` at the save. No earlier than now.
    fn due(&self, millis_left: u64) -> Instant {
        self.now.plus_millis(millis_left.saturating_sub(self.downtime_millis.unwrap_or(u64::MAX)))
    }

    fn attributes(&self, head: &ItemHead) -> Attributes {
        let idle_seconds = self.downtime_millis.unwrap_or(0) / 1000 + u64::from(head.idle_seconds);
        Attributes {
            marks: head.marks,
            last_access: self.now.seconds() - idle_seconds as i64,
            deadline: match head.life {
                Life::Millis(millis_left) => Deadline::at(self.due(millis_left)),
                Life::Untimed => Deadline::NEVER,
                Life::Sticky => Deadline::STICKY,
            },
            flags: head.flags,
            token: head.token,
        }
    }

    fn load_items(
        &mut self,
        store: &mut Store,
        input: &mut BlockReader<impl Read>,
    ) -> Result<(), Fault> {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        while let Some(head) = ItemHead::read(input)? {
            let (attributes, value_len) = (self.attributes(&head), head.value_len as usize);
            input.take_into(head.key_len.into(), &mut key)?;
            // Only a length within our own limit decides how much memory is taken.
            if value_len > store.limits().value_bytes {
                input.take(value_len, |_| {})?;
                self.tally.too_large += 1;
                continue;
            }
            input.take_into(value_len, &mut value)?;
            if attributes.deadline.has_passed(self.now) {
                self.tally.expired += 1;
                continue;
            }
            match store.restore(&store.key(&key), &value, attributes, head.proven) {
                Ok(()) => self.tally.loaded += 1,
                Err(NoRoom) if attributes.deadline.is_sticky() => {
                    self.tally.sticky_without_room += 1
                }
                Err(NoRoom) => self.tally.without_room += 1,
            }
        }
        Ok(())
    }

    /// After the items, so that a flush that fell due meanwhile takes them.
    fn schedule_flushes(&self, store: &mut Store, flushes: Vec<(u64, Scope)>) {
        let overdue = flushes.iter().filter(|(left, _)| self.due(*left) == self.now).count();
        if overdue > 0 {
            log::info!("pending flushes that fell due during the downtime: {overdue}");
        }
        for (millis_left, scope) in flushes {
            if store.flush(scope, self.due(millis_left)).is_err() {
                log::warn!("the restart file has too many pending flushes: all is flushed now");
                store.flush(Scope::All, self.now).expect("a flush of all keys is never refused");
                return;
            }
        }
    }

    fn log_tally(&self) {
        let Tally { loaded, expired, too_large, sticky_without_room, without_room } = self.tally;
        match self.downtime_millis {
            Some(millis) => log::info!(
                "loaded {loaded} items from the restart file; {expired} more expired during the \
                 downtime of {:.3} s",
                millis as f64 / 1000.0
            ),
            None => log::warn!(
                "loaded {loaded} items from the restart file; dropped all {expired} timed ones, \
                 because the clock is earlier than at the save"
            ),
        }
        for (count, which) in [
            (too_large, "items larger than -I"),
            (sticky_without_room, "sticky items that do not fit in -g"),
            (without_room, "items that do not fit in -m, the least used and oldest"),
        ] {
            if count > 0 {
                log::warn!("the restart dropped {count} {which}");
            }
        }
    }
}
