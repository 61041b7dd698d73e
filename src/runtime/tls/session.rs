//! One connection's records, in and out.
//!
//! rustls's unbuffered interface lets every connection work in the same [`Scratch`]. A session
//! keeps only what a call leaves over, and so holds no buffer at rest.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSlice, Read, Write};
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::server::{ServerConnectionData, UnbufferedServerConnection};
use rustls::unbuffered::{
    ConnectionState, EncodeError, EncodeTlsData, UnbufferedStatus, WriteTraffic,
};
use socket2::Socket;

use crate::runtime::socket::{receive, send};

/// The most that one system call moves, and so the most that a stalled reader leaves here.
const BATCH_BYTES: usize = 64 * 1024;
/// Room for the framing of a batch's records, a key update and an alert.
const FRAMING_BYTES: usize = 1024;
const RECORD_BYTES: usize = 16 * 1024;
/// The most input that may wait for its end. rustls's buffered interface allows the same.
const UNFINISHED_BYTES: usize = 64 * 1024;
/// What a handshake is charged for rustls's own state, rounded up.
const HANDSHAKE_BYTES: usize = 8 * 1024;

pub struct Scratch {
    ciphertext: Box<[u8]>,
    plaintext: Vec<u8>,
}

impl Scratch {
    pub fn new() -> Self {
        let ciphertext = vec![0; UNFINISHED_BYTES + BATCH_BYTES + FRAMING_BYTES].into();
        Self { ciphertext, plaintext: Vec::with_capacity(BATCH_BYTES) }
    }
}

pub struct Session {
    tls: UnbufferedServerConnection,
    /// Part of a record or of a handshake message. rustls keeps offsets into it, so every call
    /// of `process_tls_records` must be given it.
    unfinished: Vec<u8>,
    /// Plaintext that the reader had no room for.
    unread: VecDeque<u8>,
    /// Ciphertext that the kernel had no room for.
    unsent: Vec<u8>,
    /// Plaintext that is encrypted, but that no write has counted. The writer will offer it again.
    uncounted: usize,
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Open,
    Closed,
    Invalid,
}

impl Session {
    pub fn new(config: Arc<ServerConfig>) -> io::Result<Self> {
        Ok(Self {
            tls: UnbufferedServerConnection::new(config).map_err(io::Error::other)?,
            unfinished: Vec::new(),
            unread: VecDeque::new(),
            unsent: Vec::new(),
            uncounted: 0,
            input: Input::Open,
        })
    }

    pub fn is_handshaking(&self) -> bool {
        self.tls.is_handshaking()
    }

    /// Whether a read has something to say even if the socket has not.
    pub fn has_input(&self) -> bool {
        !self.unread.is_empty() || self.input != Input::Open
    }

    /// Whether something waits to be sent that no write will come back for.
    pub fn has_own_output(&self) -> bool {
        !self.unsent.is_empty() && self.uncounted == 0
    }

    pub fn held_bytes(&self) -> usize {
        let handshake = if self.is_handshaking() { HANDSHAKE_BYTES } else { 0 };
        handshake + self.unfinished.capacity() + self.unread.capacity() + self.unsent.capacity()
    }

    pub fn read(
        &mut self,
        socket: &Socket,
        scratch: &mut Scratch,
        buffer: &mut [u8],
    ) -> io::Result<usize> {
        let result = match self.has_input() {
            true => self.read_leftovers(buffer),
            false => self.read_socket(socket, scratch, buffer),
        };
        // If the peer is gone, what it sent can still be read, and the next write will say so.
        if self.has_own_output() && self.flush(socket).is_err_and(|error| !would_block(&error)) {
            self.unsent = Vec::new();
        }
        result
    }

    fn read_leftovers(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.unread.read(buffer)?;
        if self.unread.is_empty() {
            self.unread = VecDeque::new();
        }
        match (length, self.input) {
            (0, Input::Open) => Err(ErrorKind::WouldBlock.into()),
            (0, Input::Invalid) => Err(ErrorKind::InvalidData.into()),
            _ => Ok(length),
        }
    }

    fn read_socket(
        &mut self,
        socket: &Socket,
        scratch: &mut Scratch,
        buffer: &mut [u8],
    ) -> io::Result<usize> {
        // What the reader has no room for is better left with the kernel.
        let carried = self.unfinished.len();
        let room = buffer.len().clamp(RECORD_BYTES, BATCH_BYTES) + FRAMING_BYTES;
        let received = receive(socket, &mut scratch.ciphertext[carried..carried + room])?;
        if received == 0 {
            // Many clients send no close_notify. A request that is cut short is never run anyway.
            return Ok(0);
        }
        let input = &mut scratch.ciphertext[..carried + received];
        input[..carried].copy_from_slice(&self.unfinished);

        let mut space = &mut *buffer;
        if let Err(error) = self.decrypt(input, &mut space) {
            log::debug!("TLS failed: {error}");
            self.input = Input::Invalid;
            self.queue_alert();
        }
        let spare = space.len();
        match buffer.len() - spare {
            0 => self.read_leftovers(buffer),
            length => Ok(length),
        }
    }

    /// Takes in every whole record, and keeps the rest. Plaintext fills `space`, then `unread`.
    fn decrypt(&mut self, mut input: &mut [u8], space: &mut &mut [u8]) -> io::Result<()> {
        let mut more = true;
        while more {
            let UnbufferedStatus { discard, state } = self.tls.process_tls_records(input);
            match state.map_err(io::Error::other)? {
                ConnectionState::ReadTraffic(mut traffic) => {
                    while let Some(record) = traffic.next_record() {
                        let plaintext = record.map_err(io::Error::other)?.payload;
                        self.unread.extend(&plaintext[space.write(plaintext)?..]);
                    }
                }
                ConnectionState::EncodeTlsData(message) => queue(message, &mut self.unsent)?,
                ConnectionState::TransmitTlsData(flight) => flight.done(),
                ConnectionState::PeerClosed | ConnectionState::Closed => {
                    self.input = Input::Closed;
                    more = false;
                }
                _ => more = false,
            }
            input = &mut input[discard..];
        }
        if input.len() > UNFINISHED_BYTES {
            return Err(io::Error::other("a handshake message is too long"));
        }
        self.unfinished = input.to_vec();
        Ok(())
    }

    /// Tells the peer why it is turned away. rustls hands over its output before it reads input.
    fn queue_alert(&mut self) {
        while self.tls.wants_write()
            && let Ok(ConnectionState::EncodeTlsData(alert)) =
                self.tls.process_tls_records(&mut []).state
            && queue(alert, &mut self.unsent).is_ok()
        {}
    }

    /// Counts a batch of plaintext only once the kernel has all of its ciphertext.
    pub fn write(
        &mut self,
        socket: &Socket,
        scratch: &mut Scratch,
        parts: &[IoSlice<'_>],
    ) -> io::Result<usize> {
        self.flush(socket)?;
        let offered: usize = parts.iter().map(|part| part.len()).sum();
        let mut counted = self.uncounted.min(offered);
        self.uncounted -= counted;
        while counted < offered {
            let batch = gather(parts, counted, &mut scratch.plaintext);
            let length = self.traffic()?.encrypt(batch, &mut scratch.ciphertext);
            let ciphertext = &scratch.ciphertext[..length.map_err(io::Error::other)?];
            let sent = match send(socket, ciphertext) {
                Err(error) if would_block(&error) => 0,
                result => result?,
            };
            if sent < ciphertext.len() {
                self.unsent = ciphertext[sent..].to_vec();
                self.uncounted = batch.len();
                return if counted > 0 { Ok(counted) } else { Err(ErrorKind::WouldBlock.into()) };
            }
            counted += batch.len();
        }
        Ok(counted)
    }

    /// Sends close_notify, if the socket has room. Nothing that a write counted depends on it.
    pub fn finish(&mut self, socket: &Socket) {
        let mut alert = [0; FRAMING_BYTES];
        if self.unsent.is_empty()
            && let Ok(mut traffic) = self.traffic()
            && let Ok(length @ 1..) = traffic.queue_close_notify(&mut alert)
        {
            let _ = send(socket, &alert[..length]);
        }
    }

    /// Fails during the handshake. A server that speaks first is only turning the client away.
    fn traffic(&mut self) -> io::Result<WriteTraffic<'_, ServerConnectionData>> {
        if self.input != Input::Invalid
            && let Ok(ConnectionState::WriteTraffic(traffic)) =
                self.tls.process_tls_records(&mut self.unfinished).state
        {
            return Ok(traffic);
        }
        Err(ErrorKind::NotConnected.into())
    }

    /// Succeeds once nothing is left unsent.
    fn flush(&mut self, socket: &Socket) -> io::Result<()> {
        if !self.unsent.is_empty() {
            let sent = send(socket, &self.unsent)?;
            self.unsent = self.unsent.split_off(sent);
        }
        if self.unsent.is_empty() { Ok(()) } else { Err(ErrorKind::WouldBlock.into()) }
    }
}

fn would_block(error: &io::Error) -> bool {
    error.kind() == ErrorKind::WouldBlock
}

fn queue(mut message: EncodeTlsData<ServerConnectionData>, to: &mut Vec<u8>) -> io::Result<()> {
    let start = to.len();
    // The only way to learn its size is to offer too little.
    if let Err(EncodeError::InsufficientSize(needed)) = message.encode(&mut []) {
        to.resize(start + needed.required_size, 0);
        message.encode(&mut to[start..]).map_err(io::Error::other)?;
    }
    Ok(())
}

/// The batch that begins `skip` bytes into `parts`. It is copied only if it spans several.
fn gather<'a>(parts: &'a [IoSlice<'_>], mut skip: usize, joined: &'a mut Vec<u8>) -> &'a [u8] {
    joined.clear();
    for (index, part) in parts.iter().enumerate() {
        let rest = part.get(skip..).unwrap_or_default();
        skip = skip.saturating_sub(part.len());
        let piece = &rest[..rest.len().min(BATCH_BYTES - joined.len())];
        if joined.is_empty() && (piece.len() == BATCH_BYTES || index + 1 == parts.len()) {
            return piece;
        }
        joined.extend_from_slice(piece);
    }
    joined
}
