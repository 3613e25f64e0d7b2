//! Backups of the namespace: checking one, and making a NameNode's directory from one.
//!
//! A restore reads all of its backup before it writes anything, and deletes nothing: a directory that is there is moved
//! aside. The new one appears whole, in one rename.

mod format;
#[cfg(test)]
mod tests;

use std::{
    fs::{self, File},
    io::{self, BufReader},
    path::{Path, PathBuf},
};

pub(crate) use format::Encoder;
pub use format::{Flaw, Manifest};
use howdah_disk::{DirectoryLock, LockError};

use crate::{
    core::now_ms,
    state::{Restorer, State},
    store,
};

/// Checks every byte of a backup, in constant memory.
pub fn verify(file: &Path) -> Result<Manifest, Flaw> {
    format::decode(BufReader::new(File::open(file)?), |_, _| true)
}

/// A backup that was read into memory.
pub struct Backup {
    pub manifest: Manifest,
    state: State,
}

#[derive(Debug, thiserror::Error)]
pub enum RestoreError {
    #[error(transparent)]
    Lock(#[from] LockError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Backup {
    pub fn read(file: &Path) -> Result<Self, Flaw> {
        let mut restorer = Restorer::default();
        let manifest = format::decode(BufReader::new(File::open(file)?), |key, page| restorer.add(key, page).is_ok())?;
        Ok(Self { manifest, state: restorer.finish() })
    }

    /// Makes `directory` a NameNode's, unless one runs on it. Returns where the former directory is now, if any.
    pub fn restore(&self, directory: &Path) -> Result<Option<PathBuf>, RestoreError> {
        let former = directory.try_exists()?.then(|| DirectoryLock::acquire(directory)).transpose()?;
        let draft = directory.with_added_extension("restoring");
        if draft.try_exists()? {
            fs::remove_dir_all(&draft)?;
        }
        howdah_disk::create_directory(&draft)?;
        store::install(&draft, &self.state).inspect_err(|_| drop(fs::remove_dir_all(&draft)))?;

        let aside = former.as_ref().map(|_| directory.with_added_extension(format!("replaced-{}", now_ms())));
        aside.iter().try_for_each(|aside| fs::rename(directory, aside))?;
        fs::rename(&draft, directory)?;
        howdah_disk::sync_directory(&directory.join(".."))?;
        Ok(aside)
    }
}
