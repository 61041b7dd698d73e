//! Plays a script to a server, and writes down both sides.
//!
//! | a line of a script | what it does |
//! |---|---|
//! | `# words`, or nothing | is copied |
//! | `(wait 1.5 s)` | lets time pass |
//! | `(wall clock 1700000000)` | steps the wall clock |
//! | `(client b)` | goes on as that client, who connects if need be; `scraper` to `--metrics` |
//! | `binary set key=dog ...` | sends a [`packet`] |
//! | anything else | is sent, [spelled out](notation::spell_out), with CRLF unless it ends in `\` |

mod journal;
mod notation;
mod packet;
mod redact;

use std::collections::BTreeMap;
use std::time::Duration;

use lapsed::{Config, Logins, UnixTime};
use sim::Client;

use crate::rig::{CACHE, METRICS, Rig};
use redact::Tokens;

pub struct Transcript {
    rig: Rig,
    clients: BTreeMap<String, Client>,
    speaker: String,
    tokens: Tokens,
    /// The key of the latest meta or binary request, whose reply need not name it.
    key: String,
    lines: Vec<String>,
}

impl Transcript {
    /// With the default settings.
    pub fn new() -> Self {
        Self::with("", |_| {})
    }

    /// `flags` tells the reader what `adjust` does.
    pub fn with(flags: &str, adjust: impl FnOnce(&mut Config)) -> Self {
        journal::start();
        Self {
            rig: Rig::new(adjust),
            clients: BTreeMap::new(),
            speaker: "a".into(),
            tokens: Tokens::default(),
            key: String::new(),
            lines: vec![format!("$ lapsed {flags}").trim_end().into()],
        }
    }

    pub fn require_login(mut self, file: &str) -> Self {
        self.rig.server.set_logins(Logins::parse(file.as_bytes()).unwrap());
        self
    }

    pub fn play(mut self, script: &str) -> Self {
        for line in script.trim_end().lines().map(str::trim_start) {
            match line.strip_prefix('(').and_then(|line| line.strip_suffix(')')) {
                Some(direction) => {
                    self.lines.push(line.into());
                    self.direct(direction);
                }
                None if line.is_empty() || line.starts_with('#') => self.lines.push(line.into()),
                None => _ = self.say(line),
            }
        }
        self
    }

    /// Does something that is too long to show, and notes what.
    pub fn aside(mut self, note: &str, act: impl FnOnce(&mut Rig)) -> Self {
        self.lines.push(format!("({note})"));
        act(&mut self.rig);
        self
    }

    /// Sends one line of a script, and returns the replies as they are shown.
    pub fn say(&mut self, line: &str) -> Vec<String> {
        self.lines.push(format!("> {line}"));
        let request = self.encode(&self.tokens.reveal(line));
        let listener = if self.speaker == "scraper" { METRICS } else { CACHE };
        let client = self.clients.entry(self.speaker.clone());
        let client = client.or_insert_with(|| self.rig.net.connect(listener));
        let bytes = self.rig.ask(client, &request);
        let replies = match bytes.first() {
            Some(&packet::REPLY_MAGIC) => packet::show(&bytes, &self.key, &mut self.tokens),
            _ if listener == METRICS => redact::page(&bytes),
            _ => redact::text(notation::lines(&bytes), &self.key, &mut self.tokens),
        };
        self.lines.extend(replies.iter().map(|reply| format!("< {reply}").trim_end().into()));
        self.lines.extend(journal::take());
        if client.ending().is_some() {
            self.clients.remove(&self.speaker);
            self.lines.push("(the server closes the connection)".into());
        }
        if std::mem::take(&mut self.rig.has_stopped) {
            self.lines.push("(the server stops)".into());
        }
        replies
    }

    /// Compares all that was said with `snapshots/<name>.snap`.
    #[track_caller]
    pub fn check(self, name: &str) {
        self.rig.server.audit().unwrap();
        check(name, &self.lines.join("\n"));
    }

    fn encode(&mut self, line: &str) -> Vec<u8> {
        match line.split(' ').collect::<Vec<_>>()[..] {
            ["binary", opcode, ref fields @ ..] => {
                let key = fields.iter().find_map(|field| field.strip_prefix("key="));
                self.key = key.unwrap_or_default().into();
                return packet::encode(opcode, fields);
            }
            ["mg" | "ms" | "md" | "ma" | "me", key, ..] => self.key = key.into(),
            _ => {}
        }
        match line.strip_suffix('\\') {
            Some(unended) => notation::spell_out(unended),
            None => notation::spell_out(&format!("{line}\r\n")),
        }
    }

    fn direct(&mut self, direction: &str) {
        match direction.split(' ').collect::<Vec<_>>()[..] {
            ["wait", seconds, "s"] => {
                let millis = seconds.parse::<f64>().unwrap() * 1000.0;
                self.rig.wait(Duration::from_millis(millis.round() as u64));
            }
            ["wall", "clock", seconds] => {
                self.rig.clock.set_wall(UnixTime(seconds.parse::<i64>().unwrap() * 1000));
            }
            ["client", name] => self.speaker = name.into(),
            _ => panic!("no such direction: {direction}"),
        }
    }
}

/// Compares `text` with `snapshots/<name>.snap`.
#[track_caller]
pub fn check(name: &str, text: &str) {
    let mut settings = insta::Settings::new();
    settings.set_snapshot_path(concat!(env!("CARGO_MANIFEST_DIR"), "/../snapshots"));
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}
