//! Any bytes, split anywhere, parse to the same requests in bounded memory.
//!
//! The first byte of an input chooses the settings, and the second the splits.
#![no_main]

use lapsed::protocol::{Command, KEY_BYTES, KEY_LINE_BYTES, LINE_BYTES, Parser, Request, Style};
use lapsed::{MIB, Protocols};

/// The most that a client can make the server hold before it logs in.
const STRANGER_BYTES: usize = 4096;
/// A long stream goes in about this many pieces, and a shorter one also byte by byte.
const PIECES: usize = 256;
/// A run of line ends is millions of requests, which would only fill the fuzzer's memory.
const MOST_REQUESTS: usize = 2000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [settings, splits, ref input @ ..] = *input else { return };
    let stream = lapsed_fuzz::expand(input);
    let reader = Reader::new(settings, &stream);
    let whole = reader.clone().read(|| stream.len());

    let mut rng = fastrand::Rng::with_seed(splits.into());
    let longest = usize::from(splits) + 1 + stream.len() / PIECES;
    assert_eq!(whole, reader.clone().read(|| rng.usize(1..=longest)), "in pieces");
    if stream.len() <= LINE_BYTES + PIECES {
        assert_eq!(whole, reader.read(|| 1), "byte by byte");
    }
});

/// Uses a parser as a connection does.
#[derive(Clone)]
struct Reader<'a> {
    parser: Parser,
    value_bytes: usize,
    /// Kept apart from the parser, which is not trusted to know.
    is_stranger: bool,
    stream: &'a [u8],
}

impl<'a> Reader<'a> {
    fn new(settings: u8, stream: &'a [u8]) -> Self {
        let is_stranger = settings & 1 != 0;
        let value_bytes = if settings & 2 != 0 { MIB } else { 1024 };
        let protocols = match settings >> 2 & 3 {
            1 => Protocols::Text,
            2 => Protocols::Binary,
            _ => Protocols::Auto,
        };
        let parser = Parser::new(protocols, value_bytes, is_stranger);
        Self { parser, value_bytes, is_stranger, stream }
    }

    /// The requests up to any that closes the connection.
    fn read(mut self, mut piece_len: impl FnMut() -> usize) -> Vec<Request<'a>> {
        let mut requests = Vec::new();
        let (mut consumed, mut arrived) = (0, 0);
        while arrived < self.stream.len() {
            arrived = self.stream.len().min(arrived + piece_len());
            let mut held = &self.stream[consumed..arrived];
            while let Some(request) = self.parser.next(&mut held) {
                requests.push(request);
                let is_fatal = matches!(request.command, Command::Invalid(it) if it.is_fatal());
                if is_fatal || requests.len() == MOST_REQUESTS {
                    return requests;
                }
                assert!(arrived - held.len() > consumed, "{request:?} came from no bytes");
                consumed = arrived - held.len();
                self.accept(&request);
            }
            consumed = arrived - held.len();
            self.check_pause(held);
        }
        requests
    }

    fn accept(&mut self, request: &Request<'_>) {
        let longest_key = match request.style {
            Style::Meta(_) => KEY_BYTES.div_ceil(3) * 4,
            _ => KEY_BYTES,
        };
        assert!(request.key.len() <= longest_key, "{request:?}");
        match request.command {
            Command::Login(Some(credentials)) if credentials.password == b"secret" => {
                self.parser.log_in();
                self.is_stranger = false;
            }
            Command::Login(_) | Command::ListMechanisms => {}
            Command::Version | Command::Quit | Command::Invalid(_) => {}
            _ if self.is_stranger => panic!("{request:?} came before a login"),
            Command::Put(put) => assert!(put.value.len() <= self.value_bytes),
            Command::Get(_) | Command::Count(_) | Command::Delete(_) => {
                assert!(!request.key.is_empty(), "{request:?}");
            }
            _ => {}
        }
    }

    /// The parser has asked for more, and left `held` to the caller.
    fn check_pause(&self, held: &[u8]) {
        let declared = self.parser.declared_len();
        let most = match declared {
            _ if self.is_stranger => STRANGER_BYTES,
            Some(_) => LINE_BYTES + self.value_bytes + 2 * "\r\n".len(),
            None => KEY_LINE_BYTES + "\r\n".len(),
        };
        let needed = declared.unwrap_or(held.len() + 1);
        assert!(held.len() < needed && needed <= most, "holds {}, needs {needed}", held.len());

        let (mut parser, mut again) = (self.parser, held);
        assert_eq!(parser.next(&mut again), None, "it asked for more than it needed");
        assert_eq!(again.len(), held.len(), "it stopped before it had to");
    }
}
