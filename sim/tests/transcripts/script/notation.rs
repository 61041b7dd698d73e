//! Bytes as printable text: `\r`, `\n` and `\xff` are one byte each, and `{k*251}` is 251 of `k`.

/// A run this long is shown as a count.
const LONG_RUN: usize = 40;

pub fn spell_out(mut text: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    loop {
        let (more, len) = match text.as_bytes() {
            [] => return bytes,
            [b'\\', b'r', ..] => (vec![b'\r'], 2),
            [b'\\', b'n', ..] => (vec![b'\n'], 2),
            [b'\\', b'x', ..] => (vec![u8::from_str_radix(&text[2..4], 16).unwrap()], 4),
            [b'{', ..] => {
                let end = text.find('}').unwrap();
                let (part, count) = text[1..end].split_once('*').unwrap();
                (spell_out(part).repeat(count.parse().unwrap()), end + 1)
            }
            [byte, ..] => (vec![*byte], 1),
        };
        bytes.extend(more);
        text = &text[len..];
    }
}

pub fn abridge(bytes: &[u8]) -> String {
    let show = |run: &[u8]| {
        let byte = match run[0] {
            quote @ (b'"' | b'\'') => char::from(quote).to_string(),
            byte => byte.escape_ascii().to_string(),
        };
        if run.len() < LONG_RUN {
            byte.repeat(run.len())
        } else {
            format!("{{{byte}*{}}}", run.len())
        }
    };
    bytes.chunk_by(|a, b| a == b).map(show).collect()
}

/// CRLF goes without saying. A line that ends otherwise shows its LF, if any, and then a `\`.
pub fn lines(bytes: &[u8]) -> Vec<String> {
    let show = |line: &[u8]| line.strip_suffix(b"\r\n").map_or(abridge(line) + "\\", abridge);
    bytes.split_inclusive(|&byte| byte == b'\n').map(show).collect()
}
