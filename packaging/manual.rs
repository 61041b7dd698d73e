//! Writes the man page and the shell completions, from the flags themselves, into a folder.
//!
//! It is an example so that the generators stay out of the server's binary.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::Context;
use clap_complete::Shell;

fn main() -> anyhow::Result<()> {
    let folder = env::args_os().nth(1).context("usage: cargo run --example manual FOLDER")?;
    let folder = PathBuf::from(folder);
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;

    clap_mangen::generate_to(lapsed::cli::command(), &folder)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut lapsed::cli::command(), "lapsed", &folder)?;
    }
    Ok(())
}
