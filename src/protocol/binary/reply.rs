//! Binary replies.

use super::{Echo, HEADER_BYTES};
use crate::protocol::failure::Status;
use crate::protocol::{Command, Facts, Failure, Mode, Output, Put, Request};

const REPLY_MAGIC: u8 = 0x81;

impl Echo {
    #[inline(always)]
    fn header(
        self,
        status: u16,
        token: u64,
        [extras, key, value]: [usize; 3],
    ) -> [u8; HEADER_BYTES] {
        let mut header = [0; HEADER_BYTES];
        (header[0], header[1], header[4]) = (REPLY_MAGIC, self.opcode, extras as u8);
        header[2..4].copy_from_slice(&(key as u16).to_be_bytes());
        header[6..8].copy_from_slice(&status.to_be_bytes());
        header[8..12].copy_from_slice(&((extras + key + value) as u32).to_be_bytes());
        header[12..16].copy_from_slice(&self.opaque);
        header[16..].copy_from_slice(&token.to_be_bytes());
        header
    }

    /// All of a hit but its value.
    #[inline(always)]
    pub(in crate::protocol) fn hit(
        self,
        out: &mut Output,
        key: &[u8],
        facts: &Facts,
        with_value: bool,
    ) {
        let key = if self.with_key { key } else { &[] };
        let value_len = if with_value { facts.value_len } else { 0 };
        out.array(&self.header(0, facts.token, [4, key.len(), value_len]));
        out.array(&facts.flags.to_be_bytes());
        if self.with_key {
            out.with_pen(|pen| pen.word(key));
        }
    }

    #[inline(always)]
    pub(in crate::protocol) fn success(
        self,
        out: &mut Output,
        token: u64,
        key: &[u8],
        value: &[u8],
    ) {
        if !self.is_quiet {
            out.array(&self.header(0, token, [0, key.len(), value.len()])).bytes(key).bytes(value);
        }
    }

    pub(in crate::protocol) fn failure(
        self,
        out: &mut Output,
        request: &Request<'_>,
        failure: Failure,
    ) {
        let status = match (failure, &request.command) {
            (Failure::NotFound, Command::Get(_)) if self.is_quiet => return,
            (Failure::NotStored, Command::Put(Put { mode: Mode::Add, .. })) => Status::Exists,
            (Failure::NotStored, Command::Put(Put { mode: Mode::Replace, .. })) => Status::NotFound,
            _ => failure.status(),
        };
        let (key, message) = match failure {
            Failure::NotFound if self.with_key => (request.key, ""),
            Failure::PastDate => (&[][..], failure.line().trim_start_matches("CLIENT_ERROR ")),
            _ => (&[][..], status.message()),
        };
        out.array(&self.header(status as u16, 0, [0, key.len(), message.len()]));
        out.bytes(key).bytes(message.as_bytes());
    }
}
