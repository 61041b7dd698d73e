//! The forms that flags' values take.
//!
//! Each is trimmed, because Helm charts pass `"-m 8192"` as one argument, whose value is `" 8192"`.

use std::net::Ipv6Addr;
use std::num::NonZeroU32;

use crate::MIB;
use crate::runtime::Endpoint;

/// What is wrong with a value. clap adds the flag and the value.
type Parsed<T> = Result<T, &'static str>;

/// One `-l`.
#[derive(Clone, Debug)]
pub(super) struct Addresses {
    pub text: String,
    pub list: Vec<Address>,
}

/// `[prefix:]host[:port]`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub prefix: Option<TlsPrefix>,
    pub host: String,
    pub port: Option<u16>,
}

/// How one listener departs from what `-Z` and `ssl_verify_mode` say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TlsPrefix {
    Plain,
    Basic,
    Mutual,
}

pub(super) fn word(text: &str) -> Parsed<String> {
    Some(text.trim().to_owned()).filter(|word| !word.is_empty()).ok_or("it is empty")
}

pub(super) fn count(text: &str) -> Parsed<NonZeroU32> {
    text.trim().parse().or(Err("expected a whole number above 0"))
}

/// As in memcached, 0 means none and -1 any that is free.
pub(super) fn port(text: &str) -> Parsed<i32> {
    let port = text.trim().parse().ok();
    port.filter(|port| (-1..=65535).contains(port)).ok_or("expected a port, up to 65535")
}

pub(super) fn permissions(text: &str) -> Parsed<u32> {
    let mode = u32::from_str_radix(text.trim(), 8).ok();
    mode.filter(|&mode| mode <= 0o777).ok_or("expected octal permissions, such as 770")
}

/// In bytes. memcached ignores any unit here, so only the one that changes nothing is accepted.
pub(super) fn megabytes(text: &str) -> Parsed<usize> {
    scaled(text, &[("", MIB), ("m", MIB), ("mb", MIB)]).ok_or("expected a number of megabytes")
}

pub(super) fn size(text: &str) -> Parsed<usize> {
    scaled(text, &[("", 1), ("k", 1024), ("m", MIB)]).ok_or("expected a size, such as 512k or 2m")
}

fn scaled(text: &str, units: &[(&str, usize)]) -> Option<usize> {
    let text = text.trim().to_ascii_lowercase();
    units.iter().find_map(|(unit, bytes)| {
        text.strip_suffix(unit)?.parse::<usize>().ok()?.checked_mul(*bytes)
    })
}

pub(super) fn addresses(text: &str) -> Parsed<Addresses> {
    let parts = text.split([',', ';']).map(str::trim).filter(|part| !part.is_empty());
    Ok(Addresses { text: text.trim().into(), list: parts.map(address).collect::<Parsed<_>>()? })
}

pub(super) fn endpoint(text: &str) -> Parsed<Endpoint> {
    match host_and_port(text.trim()) {
        Ok((host, Some(port))) => Ok(Endpoint { host: host.into(), port }),
        _ => Err("expected a host and a port, such as 127.0.0.1:9150"),
    }
}

fn address(text: &str) -> Parsed<Address> {
    let (prefix, rest) = match text.split_once(':') {
        Some(("notls", rest)) => (Some(TlsPrefix::Plain), rest),
        Some(("btls", rest)) => (Some(TlsPrefix::Basic), rest),
        Some(("mtls", rest)) => (Some(TlsPrefix::Mutual), rest),
        _ => (None, text),
    };
    if ["proto[", "tag[", "tag_"].iter().any(|prefix| rest.starts_with(prefix)) {
        return Err("a listener cannot have a protocol or a tag of its own; see -B");
    }
    let (host, port) = host_and_port(rest)?;
    Ok(Address { prefix, host: host.into(), port })
}

fn host_and_port(text: &str) -> Parsed<(&str, Option<u16>)> {
    const EXPECTED: &str = "expected HOST, HOST:PORT or [IPV6]:PORT";
    let without_zone = text.split_once('%').map_or(text, |(address, _)| address);
    let (host, rest) = if let Some(bracketed) = text.strip_prefix('[') {
        bracketed.split_once(']').ok_or(EXPECTED)?
    } else if without_zone.parse::<Ipv6Addr>().is_ok() {
        (text, "")
    } else {
        text.split_at(text.find(':').unwrap_or(text.len()))
    };
    match rest.strip_prefix(':') {
        _ if host.is_empty() => Err(EXPECTED),
        None if rest.is_empty() => Ok((host, None)),
        None => Err(EXPECTED),
        Some("-1") => Ok((host, Some(0))),
        Some(port) => Ok((host, Some(port.parse().or(Err(EXPECTED))?))),
    }
}
