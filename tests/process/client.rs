//! Just enough of the text protocol.

use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;

use crate::server::PATIENCE;

pub struct Client<S>(pub BufReader<S>);

impl Client<TcpStream> {
    pub fn tcp(address: SocketAddr) -> Self {
        let stream = TcpStream::connect(address).unwrap();
        stream.set_nodelay(true).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }
}

impl Client<UnixStream> {
    pub fn unix(path: impl AsRef<Path>) -> Self {
        let stream = UnixStream::connect(path).unwrap();
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        Self(BufReader::new(stream))
    }
}

impl<S: Read + Write> Client<S> {
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    pub fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    /// The first line of the reply.
    pub fn ask(&mut self, request: &str) -> String {
        self.send(format!("{request}\r\n"));
        self.line()
    }

    #[track_caller]
    pub fn set(&mut self, key: &str, exptime: &str, value: &str) {
        let request = format!("set {key} 0 {exptime} {}\r\n{value}", value.len());
        assert_eq!(self.ask(&request), "STORED");
    }

    pub fn get(&mut self, key: &str) -> Option<String> {
        self.send(format!("get {key}\r\n"));
        self.value()
    }

    /// The reply to a `get` of one key.
    pub fn value(&mut self) -> Option<String> {
        let header = self.line();
        if header == "END" {
            return None;
        }
        assert!(header.starts_with("VALUE "), "{header}");
        let value = self.line();
        assert_eq!(self.line(), "END");
        Some(value)
    }

    pub fn stat(&mut self, name: &str) -> String {
        self.send("stats\r\n");
        let lines: Vec<_> = std::iter::repeat_with(|| self.line())
            .take_while(|line| line.starts_with("STAT "))
            .collect();
        let prefix = format!("STAT {name} ");
        lines.iter().find_map(|line| line.strip_prefix(&prefix)).expect(name).into()
    }

    #[track_caller]
    pub fn assert_served(&mut self) {
        self.set("dog", "0", "32");
        assert_eq!(self.get("dog").as_deref(), Some("32"));
    }

    /// Checks that a request is met by the end of the connection, and not by a reply or silence.
    #[track_caller]
    pub fn assert_turned_away(&mut self) {
        let mut reply = Vec::new();
        let sent = self.0.get_mut().write_all(b"version\r\n");
        let outcome = sent.and_then(|()| self.0.read_until(b'\n', &mut reply));
        assert!(!reply.ends_with(b"\r\n"), "{}", reply.escape_ascii());
        assert_ne!(outcome.err().map(|error| error.kind()), Some(ErrorKind::WouldBlock));
    }
}
