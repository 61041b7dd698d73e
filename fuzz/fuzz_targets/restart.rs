//! Any restart file loads into a consistent cache, which then survives a restart of its own.
//!
//! The first byte of an input chooses the settings, and the second the length of the blocks. The
//! rest is put in blocks with true checksums, which a fuzzer could never guess. With a length of 0
//! it is the file as it stands.
#![no_main]

use std::time::Duration;

use lapsed::{Boot, Config, Limits, LoadError, MIB, UnixTime};
use lapsed_fuzz::Host;
use sim::{VirtualClock, VirtualNet};

/// The magic and the version, from `docs/restart-format.md`.
const PREAMBLE: &[u8; 16] = b"\x89lapsed\r\n\x1a\n\0\x01\0\0\0";
const MEMORY_BYTES: usize = 2 * MIB;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [settings, block_root, ref input @ ..] = *input else { return };
    let file = match usize::from(block_root).pow(2) {
        0 => input.to_vec(),
        block_len => in_blocks(&lapsed_fuzz::expand(input), block_len),
    };
    let boot = (settings & 1 != 0).then_some(Boot { id: 1, process_start_millis: 5000 });
    let clock = VirtualClock::with_boot(UnixTime(1_800_000_000_000), boot);
    let (value_bytes, sticky_bytes) = if settings & 2 != 0 { (MIB, 0) } else { (4096, 8192) };
    let start = |memory_bytes, clock, file: &[u8]| {
        let limits = Limits { memory_bytes, value_bytes, sticky_bytes };
        let mut host = Host::new(Config { limits, ..Config::default() }, clock, VirtualNet::new());
        host.server.load(file).map(|()| host)
    };

    let mut first = match start(MEMORY_BYTES, clock.clone(), &file) {
        Ok(host) => host,
        Err(LoadError::Io(error)) => panic!("damage came out as an I/O error: {error}"),
        Err(error) => return assert!(!file.starts_with(PREAMBLE), "it refused ours: {error}"),
    };
    assert!(first.audit().store_bytes <= MEMORY_BYTES);
    let items = contents(&mut first);

    // With a boot to measure by there is no downtime, and with twice the memory no loss.
    let mut saved = Vec::new();
    first.server.save(&mut saved).unwrap();
    let mut second = start(2 * MEMORY_BYTES, clock.next_process(), &saved).unwrap();
    if boot.is_some() {
        assert!(items == contents(&mut second), "a restart changed the items");
    }
    second.audit();

    // No deadline, flush or token from the file may stop the first from working later.
    clock.advance(Duration::from_secs(1 << (settings >> 3)));
    assert_eq!(
        first.ask(b"ms k 1\r\na\r\nms k 1 MA\r\nb\r\nmg k v\r\n"),
        b"HD\r\nHD\r\nVA 2\r\nab\r\n"
    );
    assert!(first.audit().store_bytes <= MEMORY_BYTES);
});

fn in_blocks(payloads: &[u8], block_len: usize) -> Vec<u8> {
    let (mut file, mut checksum) = (PREAMBLE.to_vec(), crc32fast::Hasher::new());
    // A long file gets long blocks, so that it stays quick.
    for payload in payloads.chunks(block_len.max(payloads.len() / 1024)) {
        checksum.update(payload);
        file.extend((payload.len() as u32).to_le_bytes());
        file.extend(checksum.clone().finalize().to_le_bytes());
        file.extend_from_slice(payload);
    }
    file
}

/// Every item's key, value, flags, time left and token, in the order of the keys.
fn contents(host: &mut Host) -> Vec<u8> {
    let dump = host.ask(b"lru_crawler mgdump all\r\n");
    let gets = dump.strip_suffix(b"EN\r\n").unwrap().split_inclusive(|&byte| byte == b'\n');
    let mut gets: Vec<_> = gets.map(|get| get.strip_suffix(b"\r\n").unwrap()).collect();
    gets.sort();
    assert!(gets.windows(2).all(|pair| pair[0] != pair[1]), "a key is listed twice");
    let mut items = Vec::new();
    for get in gets {
        // The first to ask for a stale item wins it, and is answered unlike all who follow.
        host.ask(&[get, b"\r\n"].concat());
        let item = host.ask(&[get, b" k v f t c\r\n"].concat());
        assert!(item.starts_with(b"VA "), "a listed key misses: {}", get.escape_ascii());
        items.extend_from_slice(&item);
    }
    items
}
