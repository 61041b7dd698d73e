//! The warm restart format, over [`Read`](std::io::Read) and [`Write`](std::io::Write).
//!
//! `docs/restart-format.md` specifies it. Version 1 is a promise: every later release reads it.

mod blocks;
mod format;
mod load;
mod save;

#[cfg(test)]
mod tests;

pub use load::LoadError;
pub(crate) use load::load;
pub(crate) use save::save;
