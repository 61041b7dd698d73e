//! A stream of bytes in checksummed blocks. No byte is handed on before its block is checked.

use std::io::{self, ErrorKind, Read, Write};

use crate::config::MIB;

const LONGEST_BLOCK_BYTES: usize = 64 << 10;
/// A length and a checksum.
const FRAME_BYTES: usize = 8;
/// About a second's worth.
const PROGRESS_BYTES: u64 = 512 << 20;

/// Why reading stopped before the end marker.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("is empty")]
    Empty,
    #[error("is cut short")]
    Cut,
    #[error("is damaged ({0})")]
    Damaged(&'static str),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::UnexpectedEof { Self::Cut } else { Self::Io(error) }
    }
}

/// What has passed so far. Each checksum covers all of it, so a block holds only in its own place.
struct Passed {
    verb: &'static str,
    checksum: crc32fast::Hasher,
    bytes: u64,
}

impl Passed {
    fn new(verb: &'static str) -> Self {
        Self { verb, checksum: crc32fast::Hasher::new(), bytes: 0 }
    }

    /// Returns the block's checksum.
    fn add(&mut self, payload: &[u8]) -> u32 {
        let before = self.bytes;
        self.bytes += payload.len() as u64;
        if self.bytes / PROGRESS_BYTES > before / PROGRESS_BYTES {
            log::info!("{} the restart file: {} MB so far", self.verb, self.bytes / MIB as u64);
        }
        self.checksum.update(payload);
        self.checksum.clone().finalize()
    }
}

pub struct BlockWriter<W> {
    out: W,
    /// Room for the frame, then the payload so far.
    block: Vec<u8>,
    passed: Passed,
}

impl<W: Write> BlockWriter<W> {
    pub fn new(out: W) -> Self {
        Self { out, block: vec![0; FRAME_BYTES], passed: Passed::new("saving") }
    }

    pub fn put(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        loop {
            let room = FRAME_BYTES + LONGEST_BLOCK_BYTES - self.block.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.block.extend_from_slice(now);
            if later.is_empty() {
                return Ok(());
            }
            self.end_block()?;
            bytes = later;
        }
    }

    /// Only after something was put.
    pub fn end_block(&mut self) -> io::Result<()> {
        let (frame, payload) = self.block.split_at_mut(FRAME_BYTES);
        frame[..4].copy_from_slice(&(payload.len() as u32).to_le_bytes());
        frame[4..].copy_from_slice(&self.passed.add(payload).to_le_bytes());
        self.out.write_all(&self.block)?;
        self.block.truncate(FRAME_BYTES);
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.end_block()?;
        self.out.flush()
    }
}

pub struct BlockReader<R> {
    input: R,
    payload: Vec<u8>,
    taken: usize,
    passed: Passed,
}

impl<R: Read> BlockReader<R> {
    pub fn new(input: R) -> Self {
        Self { input, payload: Vec::new(), taken: 0, passed: Passed::new("loading") }
    }

    /// Hands the next `len` bytes to `sink`, in parts.
    pub fn take(&mut self, mut len: usize, mut sink: impl FnMut(&[u8])) -> Result<(), Fault> {
        while len > 0 {
            if self.taken == self.payload.len() {
                self.next_block()?;
            }
            let part_len = len.min(self.payload.len() - self.taken);
            sink(&self.payload[self.taken..][..part_len]);
            self.taken += part_len;
            len -= part_len;
        }
        Ok(())
    }

    /// Replaces what `buffer` holds with the next `len` bytes.
    pub fn take_into(&mut self, len: usize, buffer: &mut Vec<u8>) -> Result<(), Fault> {
        buffer.clear();
        self.take(len, |part| buffer.extend_from_slice(part))
    }

    pub fn take_array<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        let (mut array, mut filled) = ([0; N], 0);
        self.take(N, |part| {
            array[filled..][..part.len()].copy_from_slice(part);
            filled += part.len();
        })?;
        Ok(array)
    }

    fn next_block(&mut self) -> Result<(), Fault> {
        let mut frame = [[0; 4]; 2];
        self.input.read_exact(frame.as_flattened_mut())?;
        let [len, checksum] = frame.map(u32::from_le_bytes);
        if !(1..=LONGEST_BLOCK_BYTES).contains(&(len as usize)) {
            return Err(Fault::Damaged("a block has an impossible length"));
        }
        self.payload.resize(len as usize, 0);
        self.input.read_exact(&mut self.payload)?;
        if self.passed.add(&self.payload) != checksum {
            return Err(Fault::Damaged("a checksum is wrong"));
        }
        self.taken = 0;
        Ok(())
    }
}
