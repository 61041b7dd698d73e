//! Binary packets as an opcode and `name=value` fields. Extras go in the order written.

use super::notation::{abridge, spell_out};
use super::redact::{self, Tokens};

pub const REPLY_MAGIC: u8 = 0x81;
const HEADER_BYTES: usize = 24;

/// By number, from 0. Those that memcached does not serve go by their numbers.
const OPCODES: &str = "get set add replace delete incr decr quit flush getq noop version getk \
    getkq append prepend stat setq addq replaceq deleteq incrq decrq quitq flushq appendq prependq \
    0x1b touch gat gatq 0x1f sasl_list sasl_auth sasl_step gatk gatkq";

pub fn encode(opcode: &str, fields: &[&str]) -> Vec<u8> {
    let opcode = OPCODES.split(' ').position(|name| name == opcode).unwrap() as u8;
    let (mut extras, mut key, mut value) = (Vec::new(), Vec::new(), Vec::new());
    let (mut opaque, mut token, mut claimed_len) = (0u32, 0u64, None);
    for field in fields {
        match field.split_once('=').unwrap() {
            ("key", text) => key = spell_out(text),
            ("value", text) => value = spell_out(text),
            ("flags" | "exptime", text) => {
                extras.extend(text.parse::<u32>().unwrap().to_be_bytes())
            }
            ("delta" | "initial", text) => {
                extras.extend(text.parse::<u64>().unwrap().to_be_bytes())
            }
            ("opaque", text) => opaque = text.parse().unwrap(),
            ("cas", text) => token = text.parse().unwrap(),
            ("body_length", text) => claimed_len = Some(text.parse().unwrap()),
            (name, _) => panic!("no such field: {name}"),
        }
    }
    let body_len = claimed_len.unwrap_or((extras.len() + key.len() + value.len()) as u32);
    let parts: [&[u8]; 9] = [
        &[0x80, opcode],
        &(key.len() as u16).to_be_bytes(),
        &[extras.len() as u8, 0, 0, 0],
        &body_len.to_be_bytes(),
        &opaque.to_be_bytes(),
        &token.to_be_bytes(),
        &extras,
        &key,
        &value,
    ];
    parts.concat()
}

/// A line for each packet, without the fields that are 0 or empty. `about` is the request's key.
pub fn show(mut bytes: &[u8], about: &str, tokens: &mut Tokens) -> Vec<String> {
    let number = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let mut lines = Vec::new();
    while let Some(header) = bytes.split_off(..HEADER_BYTES) {
        assert_eq!((header[0], header[5]), (REPLY_MAGIC, 0), "the magic and the data type");
        let mut value = bytes.split_off(..number(&header[8..12]) as usize).unwrap();
        let extras = value.split_off(..header[4].into()).unwrap();
        let key = abridge(value.split_off(..number(&header[2..4]) as usize).unwrap());
        let opcode = OPCODES.split(' ').nth(header[1].into()).unwrap();
        let status = number(&header[6..8]);
        let value = match (opcode, status) {
            ("incr" | "decr", 0) => u64::from_be_bytes(value.try_into().unwrap()).to_string(),
            ("stat", 0) => redact::figure(&key, &abridge(value)).into(),
            _ => abridge(value),
        };
        let flags = (!extras.is_empty()).then(|| u32::from_be_bytes(extras.try_into().unwrap()));
        let nonzero = |number: u64| Some(number).filter(|&number| number != 0);
        let fields = [
            ("status", nonzero(status).map(|status| format!("{status:#04x}"))),
            ("opaque", nonzero(number(&header[12..16])).map(|opaque| opaque.to_string())),
            ("cas", nonzero(number(&header[16..])).map(|token| tokens.name(about, token))),
            ("flags", flags.map(|flags| flags.to_string())),
            ("key", (!key.is_empty()).then_some(key)),
            ("value", (!value.is_empty()).then_some(value)),
        ];
        let fields =
            fields.into_iter().filter_map(|(name, text)| Some(format!(" {name}={}", text?)));
        lines.push(format!("binary {opcode}{}", fields.collect::<String>()));
    }
    assert!(bytes.is_empty(), "half a header: {bytes:?}");
    lines
}
