//! The README's chart: the headline ratios as bars, against the peer at 1.

use std::fmt::Write;

use anyhow::{Context, Result, ensure};

use crate::report::Row;

/// Each group's title, and its bars' rows and labels.
const GROUPS: [(&str, &[(&str, &str)]); 2] = [
    (
        "Operations per second of server CPU",
        &[
            ("speed/pipelined", "pipelined, 32 deep"),
            ("speed/multiget", "multi-get of 50 keys"),
            ("speed/sets", "sets, 32 deep"),
            ("speed/single", "one request at a time"),
            ("speed/large", "32 KiB values"),
        ],
    ),
    (
        "Items held in the same memory",
        &[
            ("memory/12 bytes, filled", "12-byte values"),
            ("memory/37 bytes, filled", "37-byte values"),
            ("memory/100 bytes, filled", "100-byte values"),
            ("memory/273 bytes, filled", "273-byte values"),
        ],
    ),
];

const WIDTH: f64 = 720.0;
const MARGIN: f64 = 24.0;
const BARS_LEFT: f64 = 190.0;
const BARS_WIDTH: f64 = 460.0;
const LINE: f64 = 26.0;

const STYLE: &str = "\
text { font: 14px system-ui, 'Segoe UI', Helvetica, Arial, sans-serif; fill: #1f2328 }
.strong { font-weight: 600 }
.note { font-size: 12px; fill: #59636e }
.bar { fill: #3b82d6 }
.peer { stroke: #1f2328; stroke-dasharray: 3 3 }";

pub fn draw(rows: &[Row], peer: &str) -> Result<String> {
    let figure = |name: &str| {
        let row = rows.iter().find(|row| row.name == name).context(name.to_owned())?;
        ensure!(!row.void, "{name} is void, so there is no chart");
        Ok(row.figure)
    };
    // One scale for both groups, so that equal bars mean equal ratios.
    let mut greatest: f64 = 1.0;
    for (name, _) in GROUPS.iter().flat_map(|(_, bars)| *bars) {
        greatest = greatest.max(figure(name)?);
    }
    let unit = BARS_WIDTH / greatest;
    let peer = peer.replace('&', "&amp;").replace('<', "&lt;");

    let mut body = String::new();
    let mut y = MARGIN + 12.0;
    for (title, bars) in GROUPS {
        writeln!(body, r#"<text class="strong" x="{MARGIN}" y="{y}">{title}</text>"#)?;
        let top = y + 8.0;
        for (name, label) in bars {
            y += LINE;
            let ratio = figure(name)?;
            let (width, bar_top) = (ratio * unit, y - 14.0);
            let end = BARS_LEFT + width.max(unit) + 8.0;
            writeln!(
                body,
                r#"<text x="{MARGIN}" y="{y}">{label}</text>
<rect class="bar" x="{BARS_LEFT}" y="{bar_top}" width="{width:.1}" height="18" rx="2"/>
<text class="strong" x="{end:.1}" y="{y}">{ratio:.2}×</text>"#
            )?;
        }
        let (x, bottom, note) = (BARS_LEFT + unit, y + 10.0, y + 24.0);
        writeln!(
            body,
            r#"<path class="peer" d="M{x:.1} {top}V{bottom}"/>
<text class="note" x="{x:.1}" y="{note}" text-anchor="middle">{peer} = 1×</text>"#
        )?;
        y += 2.0 * LINE + 6.0;
    }
    let height = y - 16.0;
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" role="img">
<title>lapsed against {peer}, on one core each</title>
<style>
{STYLE}
</style>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
{body}</svg>
"##
    ))
}
