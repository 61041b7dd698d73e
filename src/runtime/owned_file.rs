//! Files that last only as long as the process: its socket and its pid file.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Removes a file when dropped, unless another has taken its place.
pub struct OwnedFile {
    path: PathBuf,
    adopted: Metadata,
}

impl OwnedFile {
    pub fn adopt(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.into(), adopted: fs::symlink_metadata(path)? })
    }
}

impl Drop for OwnedFile {
    fn drop(&mut self) {
        let identity = |file: &Metadata| (file.dev(), file.ino());
        // `-P /dev/null` names a file that was written to, and is not ours.
        let is_ours = fs::symlink_metadata(&self.path).is_ok_and(|file| {
            identity(&file) == identity(&self.adopted)
                && (file.is_file() || file.file_type().is_socket())
        });
        if is_ours && let Err(error) = fs::remove_file(&self.path) {
            log::warn!("cannot remove {}: {error}", self.path.display());
        }
    }
}
