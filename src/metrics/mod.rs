//! `/metrics` and `/healthz`: one HTTP request for each connection.

mod families;

use std::collections::BTreeMap;
use std::fmt::{Display, Write};

use families::{FAMILIES, Source};

use crate::command::{Cache, Figures};
use crate::protocol::Output;
use crate::stats::Vitals;

/// The longest request. With a reply, it stays small enough never to wait for the buffer budget.
const REQUEST_BYTES: usize = 8 << 10;
const MOST_HEADERS: usize = 64;

/// What a request comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    page: Page,
    with_body: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Page {
    Metrics,
    Health,
    Error(&'static str),
}

/// `None` asks for more input.
pub(crate) fn route(input: &[u8]) -> Option<Route> {
    let mut headers = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let mut request = httparse::Request::new(&mut headers);
    let page = match request.parse(&input[..input.len().min(REQUEST_BYTES)]) {
        Ok(httparse::Status::Partial) if input.len() < REQUEST_BYTES => return None,
        Ok(httparse::Status::Partial) => Page::Error("431 Request Header Fields Too Large"),
        Err(_) => Page::Error("400 Bad Request"),
        Ok(_) if !matches!(request.method, Some("GET" | "HEAD")) => {
            Page::Error("405 Method Not Allowed")
        }
        Ok(_) => match request.path.and_then(|path| path.split('?').next()) {
            Some("/metrics") => Page::Metrics,
            Some("/healthz") => Page::Health,
            _ => Page::Error("404 Not Found"),
        },
    };
    Some(Route { page, with_body: request.method != Some("HEAD") })
}

pub(crate) fn respond(route: Route, cache: &Cache, vitals: &Vitals, out: &mut Output) {
    let (status, version, body) = match route.page {
        Page::Metrics => ("200 OK", "; version=0.0.4", exposition(cache, vitals)),
        Page::Health => ("200 OK", "", "ok\n".into()),
        Page::Error(status) => (status, "", format!("{status}\n")),
    };
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain{version}; charset=utf-8\r\n\
         Content-Length: {}\r\nAllow: GET, HEAD\r\nConnection: close\r\n\r\n",
        body.len()
    );
    out.bytes(head.as_bytes());
    if route.with_body {
        out.bytes(body.as_bytes());
    }
}

impl Figures for BTreeMap<String, String> {
    fn figure(&mut self, name: &str, value: &dyn Display) {
        self.insert(name.into(), value.to_string());
    }
}

/// Prometheus's text format, made from the figures of `stats` so that the two cannot disagree.
fn exposition(cache: &Cache, vitals: &Vitals) -> String {
    let mut figures = BTreeMap::new();
    cache.general(vitals, &mut figures);
    cache.items(&mut figures);
    cache.slabs(&mut figures);
    let count =
        |name: &str| figures.get(name).and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);

    let mut page = String::new();
    for (name, help, samples) in FAMILIES {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let mut lines = format!("# HELP {name} {help}\n# TYPE {name} {kind}\n");
        for (labels, source) in *samples {
            let _ = match source {
                Source::One => writeln!(lines, "{name} 1"),
                Source::Label(figure) => {
                    writeln!(lines, "{name}{{{labels}=\"{}\"}} 1", figures[*figure])
                }
                Source::Figure(figure) => match figures.get(*figure) {
                    Some(value) => writeln!(lines, "{name}{labels} {value}"),
                    None => continue,
                },
                Source::Remainder(whole, parts) => {
                    let parts: u64 = parts.iter().map(|part| count(part)).sum();
                    writeln!(lines, "{name}{labels} {}", count(whole).saturating_sub(parts))
                }
            };
            // A family is announced only with its first sample.
            page.push_str(&std::mem::take(&mut lines));
        }
    }
    page
}
