//! The three wire formats: borrowed bytes become a [`Request`], and outcomes become bytes.
//!
//! A request's [`Command`] says what to do, in the same words for every format. Its [`Style`] says
//! how to answer, and only this module looks inside it.

mod binary;
mod failure;
mod meta;
mod output;
mod parser;
mod reply;
mod request;
mod text;
mod words;

pub use failure::Failure;
pub(crate) use output::Output;
pub use parser::Parser;
pub(crate) use reply::{Facts, Reply};
pub use request::{
    Admin, Command, Count, Credentials, Delete, Direction, DumpFormat, FlushScope, Get, GetOptions,
    Inspection, Mode, Put, Report, Request, Style,
};
pub(crate) use text::attributes::Attribute;
pub(crate) use text::listing::Description;

/// The version of memcached whose protocol this is. Clients parse it.
pub(crate) const VERSION: &str = "1.6.45";
/// The longest key.
pub const KEY_BYTES: usize = 250;
/// The longest command line that does not list keys, without its end.
pub const LINE_BYTES: usize = 2048;
/// The longest line of keys, without its end.
pub const KEY_LINE_BYTES: usize = 4 << 20;
/// The most that a client may send to log in.
pub(crate) const CREDENTIALS_BYTES: usize = 1024;
