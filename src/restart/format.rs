//! The fields of version 1. Each part is written and read side by side, and owes nothing to how
//! the store lays items out.

use std::io::{self, Read, Write};

use super::blocks::{BlockReader, BlockWriter, Fault};
use crate::store::{MOST_PREFIX_FLUSHES, Marks, Scope};
use crate::time::{Boot, Now, UnixTime};

/// As in PNG, a copy made in text mode or over seven bits does not pass for the real thing.
pub const MAGIC: &[u8; 12] = b"\x89lapsed\r\n\x1a\n\0";
pub const VERSION: u32 = 1;

/// Leaves room for more tokens than a server can ever issue.
const HIGHEST_LAST_TOKEN: u64 = 3 << 62;
const LONGEST_KEY_BYTES: u8 = 250;

const FLUSH_ALL: u8 = 0;
const FLUSH_UNPREFIXED: u8 = 1;
const FLUSH_PREFIX: u8 = 2;

const END: u8 = 0;
const TIMED: u8 = 1;
const UNTIMED: u8 = 2;
const STICKY: u8 = 3;

const HEAT_BITS: u8 = 0b11;
const MARK_BITS: [(Marks, u8); 4] = [
    (Marks::FETCHED, 1 << 2),
    (Marks::TOKEN_SEEN, 1 << 3),
    (Marks::STALE, 1 << 4),
    (Marks::WON, 1 << 5),
];
const PROVEN_BIT: u8 = 1 << 6;

/// The moment of a save or a load, on the clocks that outlast a process.
#[derive(Clone, Copy, Debug)]
pub struct Moment {
    /// 0 if the system cannot name its boot.
    pub boot_id: u128,
    pub boot_millis: u64,
    pub unix: UnixTime,
}

impl Moment {
    pub fn new(now: Now, boot: Option<Boot>) -> Self {
        Self {
            boot_id: boot.map_or(0, |boot| boot.id),
            boot_millis: boot.map_or(0, |boot| boot.process_start_millis + now.instant.0),
            unix: now.unix,
        }
    }

    /// `None` if the clock says that `earlier` is later.
    pub fn millis_since(self, earlier: Self) -> Option<u64> {
        if self.boot_id != 0 && self.boot_id == earlier.boot_id {
            return self.boot_millis.checked_sub(earlier.boot_millis);
        }
        // Both readings were rounded, so one more millisecond keeps anything from expiring late.
        (self.unix >= earlier.unix).then(|| self.unix.0.abs_diff(earlier.unix.0).saturating_add(1))
    }
}

pub struct Header {
    pub saved: Moment,
    pub last_token: u64,
    /// Each with the milliseconds until it falls due.
    pub flushes: Vec<(u64, Scope)>,
}

impl Header {
    pub fn write(&self, out: &mut BlockWriter<impl Write>) -> io::Result<()> {
        out.put(&self.saved.boot_id.to_le_bytes())?;
        out.put(&self.saved.boot_millis.to_le_bytes())?;
        out.put(&self.saved.unix.0.to_le_bytes())?;
        out.put(&self.last_token.to_le_bytes())?;
        out.put(&(self.flushes.len() as u32).to_le_bytes())?;
        for (millis_left, scope) in &self.flushes {
            let (kind, prefix): (u8, &[u8]) = match scope {
                Scope::All => (FLUSH_ALL, &[]),
                Scope::Unprefixed => (FLUSH_UNPREFIXED, &[]),
                Scope::Prefix(prefix) => (FLUSH_PREFIX, prefix),
            };
            // Cut to 255 bytes, a prefix is still too long to match any key.
            let len = u8::try_from(prefix.len()).unwrap_or(u8::MAX);
            out.put(&millis_left.to_le_bytes())?;
            out.put(&[kind, len])?;
            out.put(&prefix[..len.into()])?;
        }
        Ok(())
    }

    pub fn read(input: &mut BlockReader<impl Read>) -> Result<Self, Fault> {
        let saved = Moment {
            boot_id: u128::from_le_bytes(input.take_array()?),
            boot_millis: u64::from_le_bytes(input.take_array()?),
            unix: UnixTime(i64::from_le_bytes(input.take_array()?)),
        };
        let last_token = u64::from_le_bytes(input.take_array()?);
        let flush_count = u32::from_le_bytes(input.take_array()?);
        if last_token > HIGHEST_LAST_TOKEN || flush_count as usize > MOST_PREFIX_FLUSHES + 1 {
            return Err(Fault::Damaged("a number is out of range"));
        }
        let flushes = (0..flush_count).map(|_| read_flush(input)).collect::<Result<_, _>>()?;
        Ok(Self { saved, last_token, flushes })
    }
}

fn read_flush(input: &mut BlockReader<impl Read>) -> Result<(u64, Scope), Fault> {
    let millis_left = u64::from_le_bytes(input.take_array()?);
    let [kind, len] = input.take_array()?;
    let mut prefix = Vec::new();
    input.take_into(len.into(), &mut prefix)?;
    match kind {
        FLUSH_ALL => Ok((millis_left, Scope::All)),
        FLUSH_UNPREFIXED => Ok((millis_left, Scope::Unprefixed)),
        FLUSH_PREFIX => Ok((millis_left, Scope::Prefix(prefix.into()))),
        _ => Err(Fault::Damaged("a flush is of no known kind")),
    }
}

/// How long an item had left at the save.
#[derive(Clone, Copy, Debug)]
pub enum Life {
    Millis(u64),
    Untimed,
    Sticky,
}

/// What comes before an item's key and value.
#[derive(Clone, Copy, Debug)]
pub struct ItemHead {
    pub life: Life,
    pub marks: Marks,
    pub proven: bool,
    pub key_len: u8,
    pub value_len: u32,
    pub flags: u32,
    pub idle_seconds: u32,
    pub token: u64,
}

impl ItemHead {
    pub fn write(&self, out: &mut BlockWriter<impl Write>) -> io::Result<()> {
        let kind = match self.life {
            Life::Millis(_) => TIMED,
            Life::Untimed => UNTIMED,
            Life::Sticky => STICKY,
        };
        let marks = MARK_BITS.iter().filter(|(mark, _)| self.marks.has(*mark));
        let state = marks.fold(self.marks.heat(), |state, (_, bit)| state | bit);
        out.put(&[kind, state | if self.proven { PROVEN_BIT } else { 0 }, self.key_len])?;
        out.put(&self.value_len.to_le_bytes())?;
        out.put(&self.flags.to_le_bytes())?;
        out.put(&self.idle_seconds.to_le_bytes())?;
        out.put(&self.token.to_le_bytes())?;
        match self.life {
            Life::Millis(millis) => out.put(&millis.to_le_bytes()),
            Life::Untimed | Life::Sticky => Ok(()),
        }
    }

    pub fn write_end(out: &mut BlockWriter<impl Write>) -> io::Result<()> {
        out.put(&[END])
    }

    /// `None` at the end marker.
    pub fn read(input: &mut BlockReader<impl Read>) -> Result<Option<Self>, Fault> {
        let [kind] = input.take_array()?;
        if kind == END {
            return Ok(None);
        }
        let [state, key_len] = input.take_array()?;
        if !(1..=LONGEST_KEY_BYTES).contains(&key_len) {
            return Err(Fault::Damaged("a key has an impossible length"));
        }
        let heat = Marks::default().with_heat(state & HEAT_BITS);
        Ok(Some(Self {
            marks: MARK_BITS
                .iter()
                .fold(heat, |all, &(mark, bit)| all.with(mark, state & bit != 0)),
            proven: state & PROVEN_BIT != 0,
            key_len,
            value_len: u32::from_le_bytes(input.take_array()?),
            flags: u32::from_le_bytes(input.take_array()?),
            idle_seconds: u32::from_le_bytes(input.take_array()?),
            token: u64::from_le_bytes(input.take_array()?),
            life: match kind {
                TIMED => Life::Millis(u64::from_le_bytes(input.take_array()?)),
                UNTIMED => Life::Untimed,
                STICKY => Life::Sticky,
                _ => return Err(Fault::Damaged("an item is of no known kind")),
            },
        }))
    }
}
