//! Arcus's `getattr` and `setattr`.

use super::Parsed;
use crate::protocol::words::Words;
use crate::protocol::{Command, Failure, Inspection};
use crate::time::Exptime;

/// What `getattr` can show of a plain item.
#[derive(Clone, Copy)]
pub(crate) enum Attribute {
    Type,
    Flags,
    Expiretime,
}

impl Attribute {
    fn named(name: &[u8]) -> Option<Self> {
        match name {
            b"type" => Some(Self::Type),
            b"flags" => Some(Self::Flags),
            b"expiretime" => Some(Self::Expiretime),
            _ => None,
        }
    }

    /// The attributes that an [`Inspection::Attributes`] asks for, in order.
    pub fn all_in(names: &[u8]) -> impl Iterator<Item = Self> {
        Words(names).filter_map(Self::named)
    }
}

pub(super) fn get(mut names: Words<'_>) -> Parsed<'_> {
    let asked = if names.finish().is_ok() { b"type flags expiretime" } else { names.0 };
    match names.all(|name| Attribute::named(name).is_some()) {
        true => Ok(Command::Inspect(Inspection::Attributes(asked))),
        false => Err(Failure::UnknownAttribute),
    }
}

pub(super) fn set(assignments: Words<'_>) -> Parsed<'_> {
    let mut command = Err(Failure::BadFormat);
    for assignment in assignments {
        command = match assignment.strip_prefix(b"expiretime=") {
            Some(value) => {
                Ok(Command::SetExptime(Exptime::parse(value).ok_or(Failure::BadAttribute)?))
            }
            None if assignment.contains(&b'=') => return Err(Failure::UnknownAttribute),
            None => return Err(Failure::BadFormat),
        };
    }
    command
}
