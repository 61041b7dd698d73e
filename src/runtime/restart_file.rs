//! The file of `-e`. It exists only while no server runs, so it is never older than a reply.

use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tempfile::NamedTempFile;

use crate::{Clock, Net, Server};

pub struct RestartFile {
    path: PathBuf,
    directory: File,
    /// The next save, empty until then. Making it at the start proves that the directory can be
    /// written, and its lock keeps a second server from using the same path.
    draft: NamedTempFile,
}

impl RestartFile {
    /// Prepares to save at `path`, and leaves what is there alone.
    pub fn claim(path: &Path) -> Result<Self> {
        match fs::symlink_metadata(path) {
            Ok(file) => ensure!(file.is_file(), "it is not a regular file"),
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => bail!(error),
        }
        let mut draft_name = OsString::from(path.file_name().context("it names no file")?);
        draft_name.push(".lapsed-draft");
        let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty());
        let directory = directory.unwrap_or(Path::new("."));

        let draft_path = directory.join(&draft_name);
        if let Ok(leftover) = File::open(&draft_path) {
            lock(&leftover)?;
            fs::remove_file(&draft_path).context("cannot remove the draft that a crash left")?;
        }
        // Always a new file, with mode 0600, so nobody else can have it open.
        let draft =
            tempfile::Builder::new().prefix(&draft_name).rand_bytes(0).tempfile_in(directory);
        let draft = draft.context("cannot write in its directory")?;
        lock(draft.as_file())?;
        Ok(Self { path: path.into(), directory: File::open(directory)?, draft })
    }

    /// Fills the cache from the file, if there is one, and removes it for good. Nothing that can
    /// fail the start may follow.
    pub fn consume(&self, server: &mut Server<impl Clock, impl Net>) -> Result<()> {
        match File::open(&self.path) {
            Ok(file) => server.load(file)?,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            Err(error) => bail!(error),
        }
        fs::remove_file(&self.path).context("cannot remove it")?;
        self.directory.sync_all().context("cannot make its removal durable")
    }

    /// The file appears whole or not at all, and replaces nothing: ours was removed at the start.
    pub fn save(self, server: &mut Server<impl Clock, impl Net>) -> Result<()> {
        server.save(self.draft.as_file())?;
        self.draft.as_file().sync_all()?;
        self.draft.persist_noclobber(&self.path).map_err(|failure| failure.error)?;
        Ok(self.directory.sync_all()?)
    }
}

fn lock(draft: &File) -> Result<()> {
    match draft.try_lock() {
        Err(TryLockError::WouldBlock) => bail!("another lapsed is using it, or still saving to it"),
        result => Ok(result?),
    }
}
