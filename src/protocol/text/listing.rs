//! The lines that list keys. In none of them can a key forge another line.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::protocol::{DumpFormat, Facts, Output};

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
    out: &mut Output,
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
            out.array(b"ITEM ").bytes(key).array(b" [").number(facts.value_len).array(b" b; ");
            out.number(ends.unwrap_or(0)).array(b" s]\r\n")
        }
        DumpFormat::MetaGets if is_text => out.array(b"mg ").bytes(key).array(b"\r\n"),
        DumpFormat::MetaGets => {
            out.array(b"mg ").display(Base64Display::new(key, &BASE64_STANDARD)).array(b" b\r\n")
        }
        DumpFormat::Metadata => {
            percent_encode(key, ESCAPED)
                .fold(out.array(b"key="), |out, part| out.bytes(part.as_bytes()));
            let last_access = now.unix.seconds() - facts.idle_seconds();
            metadata(out, ends.unwrap_or(-1), last_access, facts, *size);
            out.array(b" flags=").number(facts.flags).array(b" \n")
        }
    };
    true
}

/// What `me` and `metadump` have in common.
pub(in crate::protocol) fn metadata(
    out: &mut Output,
    ends: i64,
    last_access: i64,
    facts: &Facts,
    size: usize,
) {
    out.array(b" exp=").number(ends).array(b" la=").number(last_access);
    out.array(b" cas=").number(facts.token);
    out.bytes(if facts.was_fetched { b" fetch=yes" } else { b" fetch=no" });
    out.array(b" cls=1 size=").number(size);
}
