//! Conversations with a server on virtual time, kept in the top-level `snapshots/`.
//!
//! [`script`] explains the notation. `INSTA_UPDATE=always cargo test -p sim --test
//! transcripts` rewrites the snapshots, so that `git diff` shows what changed.

#[path = "../rig/mod.rs"]
mod rig;

mod arcus;
mod binary;
mod errors;
mod expiry;
mod meta;
mod operating;
mod script;
mod text;
