//! From the store to a file.

use std::io::{self, Write};

use super::blocks::BlockWriter;
use super::format::{Header, ItemHead, Life, MAGIC, Moment, VERSION};
use crate::store::{Attributes, Listed, Store};
use crate::time::{Boot, Instant, Now};

/// Writes every live item and pending flush.
pub(crate) fn save(
    store: &mut Store,
    now: Now,
    boot: Option<Boot>,
    mut out: impl Write,
) -> io::Result<()> {
    store.advance(now.instant);
    out.write_all(MAGIC)?;
    out.write_all(&VERSION.to_le_bytes())?;

    let mut out = BlockWriter::new(out);
    let flushes =
        store.pending_flushes().map(|(due, scope)| (due.millis_since(now.instant), scope.clone()));
    let header = Header {
        saved: Moment::new(now, boot),
        last_token: store.last_token(),
        flushes: flushes.collect(),
    };
    header.write(&mut out)?;
    // On its own, the last token survives damage to any item.
    out.end_block()?;

    let mut saved = 0u64;
    for mut item in store.items_by_worth() {
        head_of(&item, now.instant).write(&mut out)?;
        out.put(item.key)?;
        item.value.try_for_each(|chunk| out.put(chunk))?;
        saved += 1;
    }
    ItemHead::write_end(&mut out)?;
    out.finish()?;
    log::info!("wrote {saved} items to the restart file");
    Ok(())
}

fn head_of(item: &Listed<'_>, now: Instant) -> ItemHead {
    let Attributes { marks, last_access, deadline, flags, token } = item.attributes;
    ItemHead {
        life: match deadline.instant() {
            Some(instant) => Life::Millis(instant.millis_since(now)),
            None if deadline.is_sticky() => Life::Sticky,
            None => Life::Untimed,
        },
        marks,
        proven: item.proven,
        key_len: item.key.len() as u8,
        value_len: item.value_len as u32,
        flags,
        idle_seconds: u32::try_from(now.seconds() - last_access).unwrap_or(u32::MAX),
        token,
    }
}
