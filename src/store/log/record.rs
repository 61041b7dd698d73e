//! How an item is laid out in the log.
//!
//! ```text
//! | marks, shape | key len | links | value len | access | deadline | flags   | token | key | value |
//! |      2       |    1    | 0, 10 |  1, 2, 4  |  2, 5  | 0,3,4,8  | 0,1,2,4 | 0,4,8 |     |       |
//! ```
//!
//! Nine bits of shape give the widths. The narrow forms of the access time, the deadline and the
//! token are offsets from the segment's [`Origin`]; an absent token is implied by the record's
//! place. A typical header is 9 bytes.
//!
//! A long value lies in *pieces*, records with only links and a length, which form a ring with
//! the item's own record. So every segment fills to its end, whatever the sizes.
//!
//! Fields are read and written as 8-byte words, which the slack in [`HEADER_ROOM`] allows.

use super::Location;
use crate::time::{Deadline, Instant};

/// The longest header, and a word of slack behind it.
pub const HEADER_ROOM: usize = 42 + 8;
pub const PIECE_HEADER_BYTES: usize = 15;
/// No record is shorter, so each multiple of this in a segment implies a token of its own.
pub const SHORTEST_RECORD_BYTES: usize = 7;

const KEY_LEN_AT: usize = 2;
const LINKS_AT: usize = 3;
const LINK_BYTES: u8 = 5;
const MARK_BITS: u32 = 7;

/// The part of an item that changes in place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks(u8);

impl Marks {
    /// A client has read it since it was written.
    pub const FETCHED: Self = Self(1 << 2);
    /// A client knows its token, which therefore must survive a move.
    pub const TOKEN_SEEN: Self = Self(1 << 3);
    /// It was invalidated, but may still be served.
    pub const STALE: Self = Self(1 << 4);
    /// A client was told to compute it again.
    pub const WON: Self = Self(1 << 5);
    /// The record is garbage.
    pub(super) const DEAD: Self = Self(1 << 6);
    pub const MAX_HEAT: u8 = 0b11;

    #[inline]
    pub fn has(self, mark: Self) -> bool {
        self.0 & mark.0 != 0
    }

    #[inline]
    pub fn with(self, mark: Self, on: bool) -> Self {
        Self(if on { self.0 | mark.0 } else { self.0 & !mark.0 })
    }

    /// How many more rounds of eviction the item has earned by being used.
    #[inline]
    pub fn heat(self) -> u8 {
        self.0 & Self::MAX_HEAT
    }

    #[inline]
    pub fn warmed(self) -> Self {
        Self(self.0 + u8::from(self.heat() < Self::MAX_HEAT))
    }

    #[inline]
    pub fn cooled(self) -> Self {
        self.with_heat(self.heat().saturating_sub(1))
    }

    #[inline]
    pub fn with_heat(self, heat: u8) -> Self {
        Self(self.0 & !Self::MAX_HEAT | heat.min(Self::MAX_HEAT))
    }
}

/// Everything about an item but its key and value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attributes {
    pub marks: Marks,
    /// In [`Instant::seconds`].
    pub last_access: i64,
    pub deadline: Deadline,
    pub flags: u32,
    pub token: u64,
}

/// What a segment's records are relative to.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin {
    opened: Instant,
    /// The same in seconds, which every read needs.
    opened_second: i64,
    first_token: u64,
}

impl Origin {
    pub fn new(opened: Instant, first_token: u64) -> Self {
        Self { opened, opened_second: opened.seconds(), first_token }
    }

    #[inline]
    pub fn token_at(self, offset: usize) -> u64 {
        self.first_token + (offset / SHORTEST_RECORD_BYTES) as u64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An item with its value.
    Whole,
    /// An item whose value is in pieces.
    Chained,
    Piece,
}

#[derive(Clone, Copy)]
pub enum Link {
    Previous = 0,
    Next = 1,
}

#[derive(Clone, Copy, Debug)]
struct Field {
    at: u8,
    width: u8,
}

/// By width. There are 16 to spare a bounds check.
static MASKS: [u64; 16] = {
    let mut masks = [u64::MAX; 16];
    let mut width = 0;
    while width < 8 {
        masks[width] = (1 << (8 * width)) - 1;
        width += 1;
    }
    masks
};

impl Field {
    const fn then(self, width: u8) -> Self {
        Self { at: self.at + self.width, width }
    }

    const fn link(link: Link) -> Self {
        Self { at: LINKS_AT as u8 + link as u8 * LINK_BYTES, width: LINK_BYTES }
    }

    #[inline]
    fn mask(self) -> u64 {
        MASKS[usize::from(self.width % 16)]
    }

    #[inline]
    fn word(self, record: &[u8]) -> u64 {
        let at = usize::from(self.at);
        u64::from_le_bytes(record[at..at + 8].try_into().expect("a word is 8 bytes"))
    }

    #[inline]
    fn get(self, record: &[u8]) -> u64 {
        self.word(record) & self.mask()
    }

    /// Also clobbers what follows the field, so a new header is written front to back.
    #[inline]
    fn spill(self, record: &mut [u8], value: u64) {
        let at = usize::from(self.at);
        record[at..at + 8].copy_from_slice(&value.to_le_bytes());
    }

    #[inline]
    fn set(self, record: &mut [u8], value: u64) {
        self.spill(record, self.word(record) & !self.mask() | value & self.mask());
    }
}

/// Where the fields of one shape are.
#[derive(Clone, Copy, Debug)]
struct Layout {
    kind: Kind,
    header_len: u8,
    value_len: Field,
    access: Field,
    deadline: Field,
    flags: Field,
    token: Field,
}

/// A shape is, from its lowest bit: 1 bit for the access time, and 2 each for the deadline, the
/// flags, the token, and the kind with the value's length.
static LAYOUTS: [Layout; 512] = {
    let mut layouts = [Layout::of(0); 512];
    let mut shape = 0;
    while shape < layouts.len() {
        layouts[shape] = Layout::of(shape);
        shape += 1;
    }
    layouts
};

const CHAINED_SHAPE: usize = 2 << 7;
const PIECE_SHAPE: usize = 3 << 7;
/// Keeps a wide access time unsigned.
const WIDE_ACCESS_BIAS: i64 = 1 << 39;

impl Layout {
    const fn of(shape: usize) -> Self {
        let no_links = Field { at: LINKS_AT as u8, width: 0 };
        let links = Field::link(Link::Next);
        let (kind, value_len) = match shape >> 7 {
            0 => (Kind::Whole, no_links.then(1)),
            1 => (Kind::Whole, no_links.then(2)),
            2 => (Kind::Chained, links.then(4)),
            _ => (Kind::Piece, links.then(2)),
        };
        let access =
            value_len.then(if matches!(kind, Kind::Piece) { 0 } else { [2, 5][shape & 1] });
        let deadline = access.then([0, 3, 4, 8][shape >> 1 & 3]);
        let flags = deadline.then([0, 1, 2, 4][shape >> 3 & 3]);
        let token = flags.then([0, 4, 8, 8][shape >> 5 & 3]);
        Self { kind, header_len: token.then(0).at, value_len, access, deadline, flags, token }
    }
}

/// What it takes to find a record's parts, and the record after it.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    layout: &'static Layout,
    marks: Marks,
    key_len: u8,
    value_len: usize,
}

impl Header {
    #[inline(always)]
    pub fn read(record: &[u8]) -> Self {
        let bits = u16::from_le_bytes([record[0], record[1]]);
        let layout = &LAYOUTS[usize::from(bits >> MARK_BITS)];
        Self {
            layout,
            marks: Marks(bits as u8 & ((1 << MARK_BITS) - 1)),
            key_len: record[KEY_LEN_AT],
            value_len: layout.value_len.get(record) as u32 as usize,
        }
    }

    #[inline]
    fn start(
        record: &mut [u8],
        shape: usize,
        marks: Marks,
        key_len: usize,
        value_len: usize,
    ) -> Self {
        let layout = &LAYOUTS[shape];
        let bits = (shape as u16) << MARK_BITS | u16::from(marks.0);
        record[..KEY_LEN_AT].copy_from_slice(&bits.to_le_bytes());
        record[KEY_LEN_AT] = key_len as u8;
        layout.value_len.spill(record, value_len as u64);
        Self { layout, marks, key_len: key_len as u8, value_len }
    }

    /// Writes a piece's header, but for its links.
    pub fn write_piece(record: &mut [u8], len: usize) {
        Self::start(record, PIECE_SHAPE, Marks::default(), 0, len);
    }

    /// Writes an item's header in the narrowest shape that holds it, but for its links.
    #[inline(always)]
    pub fn write_item(
        record: &mut [u8],
        (origin, offset): (Origin, usize),
        (kind, key_len, value_len): (Kind, usize, usize),
        attributes: &Attributes,
    ) -> Self {
        let &Attributes { marks, last_access, deadline, flags, token } = attributes;
        let narrow_access = narrow_access(last_access, origin);
        let deadline_offset = deadline_offset(deadline, origin);
        let token_offset = token.wrapping_sub(origin.first_token) as i64;
        let (token_shape, token_bits) = match i32::try_from(token_offset) {
            _ if token == origin.token_at(offset) => (0, 0),
            Ok(_) => (1, token_offset as u64),
            Err(_) => (2, token),
        };
        let deadline_shape = match deadline_offset {
            u64::MAX => 0,
            ..0xff_ffff => 1,
            0xff_ffff..0xffff_ffff => 2,
            _ => 3,
        };
        let flags_shape =
            usize::from(flags > 0) + usize::from(flags > 0xff) + usize::from(flags > 0xffff);
        let kind_shape =
            if kind == Kind::Chained { CHAINED_SHAPE } else { usize::from(value_len > 0xff) << 7 };
        let shape = usize::from(narrow_access.is_none())
            | deadline_shape << 1
            | flags_shape << 3
            | token_shape << 5
            | kind_shape;

        let header = Self::start(record, shape, marks, key_len, value_len);
        header.layout.access.spill(record, narrow_access.unwrap_or(wide_access(last_access)));
        header.layout.deadline.spill(record, deadline_offset);
        header.layout.flags.spill(record, flags.into());
        header.layout.token.spill(record, token_bits);
        header
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.layout.kind
    }

    #[inline]
    pub fn is_dead(self) -> bool {
        self.marks.has(Marks::DEAD)
    }

    #[inline]
    pub fn heat(self) -> u8 {
        self.marks.heat()
    }

    #[inline]
    pub fn key_at(self) -> usize {
        self.layout.header_len.into()
    }

    #[inline]
    pub fn value_at(self) -> usize {
        self.key_at() + usize::from(self.key_len)
    }

    #[inline]
    pub fn key(self, record: &[u8]) -> &[u8] {
        &record[self.key_at()..self.value_at()]
    }

    #[inline]
    pub fn value_len(self) -> usize {
        self.value_len
    }

    /// The bytes of this record alone.
    #[inline]
    pub fn record_len(self) -> usize {
        self.value_at() + if self.kind() == Kind::Chained { 0 } else { self.value_len() }
    }

    /// The bytes of the item, wherever its value lies.
    #[inline]
    pub fn item_len(self) -> usize {
        self.value_at() + self.value_len()
    }

    /// Never sticky: that is a fact about the segment.
    #[inline(always)]
    pub fn deadline(self, record: &[u8], origin: Origin) -> Deadline {
        match self.layout.deadline.get(record) {
            all_ones if all_ones == self.layout.deadline.mask() => Deadline::NEVER,
            offset => Deadline::at(Instant(origin.opened.0 + offset)),
        }
    }

    #[inline(always)]
    pub fn attributes(self, record: &[u8], (origin, offset): (Origin, usize)) -> Attributes {
        let (access, token) = (self.layout.access, self.layout.token);
        Attributes {
            marks: self.marks,
            last_access: match access.width {
                2 => origin.opened_second + i64::from(access.word(record) as i16),
                _ => access.get(record) as i64 - WIDE_ACCESS_BIAS,
            },
            deadline: self.deadline(record, origin),
            flags: self.layout.flags.get(record) as u32,
            token: match token.width {
                0 => origin.token_at(offset),
                4 => origin.first_token.wrapping_add_signed((token.word(record) as i32).into()),
                _ => token.word(record),
            },
        }
    }

    /// Changes the access time in place, if it fits.
    #[inline(always)]
    pub fn try_set_last_access(self, record: &mut [u8], origin: Origin, seconds: i64) -> bool {
        let field = self.layout.access;
        if field.width != 2 {
            field.set(record, wide_access(seconds));
            return true;
        }
        let place = &mut record[usize::from(field.at)..][..2];
        narrow_access(seconds, origin)
            .map(|bits| place.copy_from_slice(&bits.to_le_bytes()[..2]))
            .is_some()
    }

    /// Changes the deadline in place, if it fits.
    #[inline]
    pub fn try_set_deadline(self, record: &mut [u8], origin: Origin, deadline: Deadline) -> bool {
        let offset = deadline_offset(deadline, origin);
        let fits = offset == u64::MAX || offset < self.layout.deadline.mask();
        if fits {
            self.layout.deadline.set(record, offset);
        }
        fits
    }
}

#[inline]
fn narrow_access(seconds: i64, origin: Origin) -> Option<u64> {
    i16::try_from(seconds - origin.opened_second).ok().map(|offset| offset as u64)
}

#[inline]
fn wide_access(seconds: i64) -> u64 {
    (seconds.clamp(-WIDE_ACCESS_BIAS, WIDE_ACCESS_BIAS - 1) + WIDE_ACCESS_BIAS) as u64
}

/// All ones, at any width, means never.
#[inline]
fn deadline_offset(deadline: Deadline, origin: Origin) -> u64 {
    deadline.instant().map_or(u64::MAX, |instant| instant.millis_since(origin.opened))
}

#[inline]
pub fn set_marks(record: &mut [u8], marks: Marks) {
    record[0] = record[0] >> MARK_BITS << MARK_BITS | marks.0;
}

/// Takes one from a record's heat, and returns its length.
#[inline]
pub fn cool(record: &mut [u8]) -> usize {
    let header = Header::read(record);
    set_marks(record, header.marks.cooled());
    header.record_len()
}

#[inline]
pub fn add_mark(record: &mut [u8], mark: Marks) {
    record[0] |= mark.0;
}

pub fn link(record: &[u8], link: Link) -> Location {
    Location(Field::link(link).get(record) as usize)
}

pub fn set_link(record: &mut [u8], link: Link, to: Location) {
    Field::link(link).set(record, to.0 as u64);
}

pub fn set_piece_len(record: &mut [u8], len: usize) {
    LAYOUTS[PIECE_SHAPE].value_len.set(record, len as u64);
}
