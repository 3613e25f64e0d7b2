//! One server to a directory. The kernel releases the lock when its holder dies, so it is never stale.

use std::{
    fs::{File, TryLockError},
    io::{self, Read, Write},
    path::{Path, PathBuf},
};

const LOCK_FILE: &str = "lock";

/// Holds a directory until it is dropped.
#[derive(Debug)]
pub struct DirectoryLock {
    _file: File,
}

#[derive(Debug, thiserror::Error)]
pub enum LockError {
    #[error("{} is in use by another server (process {process}); stop that one, or choose another --dir", directory.display())]
    Held { directory: PathBuf, process: String },
    #[error("cannot use the directory {}: {cause}; choose another --dir", directory.display())]
    Io { directory: PathBuf, cause: io::Error },
}

impl DirectoryLock {
    /// Creates the directory if need be, and locks it.
    pub fn acquire(directory: &Path) -> Result<Self, LockError> {
        let failed = |cause| LockError::Io { directory: directory.to_owned(), cause };
        crate::create_directory(directory).map_err(failed)?;
        let mut file =
            File::options().read(true).append(true).create(true).open(directory.join(LOCK_FILE)).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => {
                file.set_len(0)
                    .and_then(|()| file.write_all(std::process::id().to_string().as_bytes()))
                    .map_err(failed)?;
                Ok(Self { _file: file })
            }
            Err(TryLockError::WouldBlock) => {
                let mut process = String::new();
                file.read_to_string(&mut process).map_err(failed)?;
                Err(LockError::Held { directory: directory.to_owned(), process })
            }
            Err(TryLockError::Error(cause)) => Err(failed(cause)),
        }
    }

    /// The id of the process that holds the directory now, if one does.
    pub fn holder(directory: &Path) -> io::Result<Option<u32>> {
        let file = match File::open(directory.join(LOCK_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        match file.try_lock_shared() {
            Ok(()) => Ok(None),
            Err(TryLockError::WouldBlock) => io::read_to_string(file)?.parse().map(Some).map_err(io::Error::other),
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_server_is_told_who_holds_the_directory() {
        let root = tempfile::tempdir().unwrap();
        let first = DirectoryLock::acquire(root.path()).unwrap();
        let refusal = DirectoryLock::acquire(root.path()).unwrap_err().to_string();
        assert!(refusal.contains(&format!("(process {})", std::process::id())), "{refusal}");
        assert_eq!(DirectoryLock::holder(root.path()).unwrap(), Some(std::process::id()));
        drop(first);
        assert_eq!(DirectoryLock::holder(root.path()).unwrap(), None);
        DirectoryLock::acquire(root.path()).unwrap();
    }
}
