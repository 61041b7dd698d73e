//! The lines that list keys. In none of them can a key forge another line.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::protocol::DumpFormat;
use crate::protocol::reply::{Append, Facts};

/// All but what a URL leaves unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// An item, as a listing shows it.
pub(crate) struct Description<'a> {
    pub key: &'a [u8],
    pub facts: Facts,
    /// What the item counts for in `stats`.
    pub size: usize,
}

/// Returns whether the format could carry the key.
pub(in crate::protocol) fn line(
    out: &mut Vec<u8>,
    format: DumpFormat,
    item: &Description<'_>,
) -> bool {
    let Description { key, facts, size } = item;
    let is_text = key.iter().all(|byte| *byte > b' ' && *byte != 0x7f);
    let now = facts.now;
    let ends = facts.deadline.instant().map(|end| {
        let millis = i128::from(now.unix.0) + i128::from(end.millis_since(now.instant));
        (millis + 999).div_euclid(1000) as i64
    });
    match format {
        DumpFormat::Cache if !is_text => return false,
        DumpFormat::Cache => {
            out.bytes(b"ITEM ").bytes(key).bytes(b" [").number(facts.value_len).bytes(b" b; ");
            out.number(ends.unwrap_or(0)).bytes(b" s]\r\n")
        }
        DumpFormat::MetaGets if is_text => out.bytes(b"mg ").bytes(key).bytes(b"\r\n"),
        DumpFormat::MetaGets => {
            out.bytes(b"mg ").display(Base64Display::new(key, &BASE64_STANDARD)).bytes(b" b\r\n")
        }
        DumpFormat::Metadata => {
            percent_encode(key, ESCAPED)
                .fold(out.bytes(b"key="), |out, part| out.bytes(part.as_bytes()));
            let last_access = now.unix.seconds() - facts.idle_seconds();
            metadata(out, ends.unwrap_or(-1), last_access, facts, *size);
            out.bytes(b" flags=").number(facts.flags).bytes(b" \n")
        }
    };
    true
}

/// What `me` and `metadump` have in common.
pub(in crate::protocol) fn metadata(
    out: &mut Vec<u8>,
    ends: i64,
    last_access: i64,
    facts: &Facts,
    size: usize,
) {
    out.bytes(b" exp=").number(ends).bytes(b" la=").number(last_access);
    out.bytes(b" cas=").number(facts.token);
    out.bytes(if facts.was_fetched { b" fetch=yes" } else { b" fetch=no" });
    out.bytes(b" cls=1 size=").number(size);
}
