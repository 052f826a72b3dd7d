//! The data folder.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};

/// Holds the folder's lock. The system drops it when the process ends, however that happens.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let unusable = || format!("cannot use {} as the data folder", path.display());
        DirBuilder::new().recursive(true).mode(0o700).create(path.join("files")).with_context(unusable)?;
        let lock = File::create(path.join("lock")).with_context(unusable)?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path: path.to_owned(), _lock: lock }),
            Err(TryLockError::WouldBlock) => bail!("another reelq process has the data folder {} open", path.display()),
            Err(TryLockError::Error(error)) => Err(error).with_context(unusable),
        }
    }

    pub fn table(&self) -> PathBuf {
        self.path.join("table.sqlite")
    }

    pub fn files(&self) -> PathBuf {
        self.path.join("files")
    }

    pub fn link_key(&self) -> PathBuf {
        self.path.join("link.key")
    }
}
