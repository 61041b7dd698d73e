//! Hides what is the store's own business: CAS tokens, sizes and the order of a dump.

use std::collections::BTreeMap;

use super::notation;

/// A token below this is none, or one that a script chose, and is shown as it is.
const LEAST_ISSUED_TOKEN: u64 = 1000;

const VARYING_FIGURES: [&str; 16] = [
    "lapsed_version",
    "bytes",
    "bytes_written",
    "conn_yields",
    "hash_bytes",
    "sticky_bytes",
    "total_malloced",
    "1:total_pages",
    "items:1:mem_requested",
    "lapsed_sticky_bytes",
    "memcached_connections_yielded_total",
    "memcached_current_bytes",
    "memcached_malloced_bytes",
    "memcached_slab_current_pages",
    "memcached_slab_mem_requested_bytes",
    "memcached_written_bytes_total",
];

/// Names the tokens of each key in the order that they are first seen: `<dog#1>`, `<dog#2>`.
#[derive(Default)]
pub struct Tokens(BTreeMap<String, Vec<u64>>);

impl Tokens {
    pub fn name(&mut self, key: &str, token: u64) -> String {
        if token < LEAST_ISSUED_TOKEN {
            return token.to_string();
        }
        let seen = self.0.entry(key.into()).or_default();
        if seen.last() != Some(&token) {
            assert!(seen.last() < Some(&token), "the tokens of {key} must grow");
            seen.push(token);
        }
        format!("<{key}#{}>", seen.len())
    }

    /// Puts the tokens in the place of their names.
    pub fn reveal(&self, line: &str) -> String {
        let mut line = line.to_string();
        for (key, seen) in &self.0 {
            for (token, number) in seen.iter().zip(1..) {
                line = line.replace(&format!("<{key}#{number}>"), &token.to_string());
            }
        }
        line
    }
}

pub fn figure<'a>(name: &str, value: &'a str) -> &'a str {
    if VARYING_FIGURES.contains(&name) { "<varies>" } else { value }
}

/// `key` is the one that a meta reply is about.
pub fn text(lines: Vec<String>, key: &str, tokens: &mut Tokens) -> Vec<String> {
    let mut lines: Vec<_> = lines.iter().map(|line| text_line(line, key, tokens)).collect();
    let is_listed = |line: &String| ["ITEM ", "key=", "mg "].iter().any(|it| line.starts_with(it));
    lines.chunk_by_mut(|a, b| is_listed(a) && is_listed(b)).for_each(<[_]>::sort);
    lines
}

fn text_line(line: &str, key: &str, tokens: &mut Tokens) -> String {
    let words: Vec<_> = line.split(' ').collect();
    let mut name = |key, token: &str| tokens.name(key, token.parse().unwrap());
    let show = |(place, &word): (usize, &&str)| match (words[0], word.split_once('=')) {
        ("VALUE", _) if place == 4 => name(words[1], word),
        ("STAT", _) if place == 2 => figure(words[1], word).into(),
        ("HD" | "VA" | "EX" | "NS" | "NF", _) if word.starts_with('c') => {
            format!("c{}", name(key, &word[1..]))
        }
        ("ME", Some(("cas", token))) => format!("cas={}", name(key, token)),
        (_, Some((field @ ("cas" | "size"), _))) => format!("{field}=<varies>"),
        _ => word.into(),
    };
    words.iter().enumerate().map(show).collect::<Vec<_>>().join(" ")
}

/// An HTTP response. The lines of its body end in LF.
pub fn page(bytes: &[u8]) -> Vec<String> {
    let Some((head, body)) = str::from_utf8(bytes).unwrap().split_once("\r\n\r\n") else {
        return notation::lines(bytes);
    };
    let head = head.replace(&format!("Length: {}\r", body.len()), "Length: <that of the body>\r");
    let sample = |line: &str| match line.rsplit_once(' ') {
        Some((series, value)) if series.starts_with("lapsed_build_info{version=") => {
            format!("lapsed_build_info{{version=<varies>}} {value}")
        }
        Some((series, value)) if !line.starts_with('#') => {
            format!("{series} {}", figure(series.split('{').next().unwrap(), value))
        }
        _ => line.into(),
    };
    head.lines().chain([""]).map(String::from).chain(body.lines().map(sample)).collect()
}
