//! One server to a directory. The kernel releases the lock when its holder dies, so it is never stale.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    os::unix::fs::MetadataExt,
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
        crate::open_directory(directory).map_err(failed)?;
        let mut file =
            File::options().read(true).append(true).create(true).open(directory.join(LOCK_FILE)).map_err(failed)?;
        match file.try_lock() {
            Ok(()) => {
                match file.set_len(0).and_then(|()| file.write_all(std::process::id().to_string().as_bytes())) {
                    // A server must start on a full disk, or nothing could be deleted from it.
                    Err(error) if crate::is_full(&error) => {}
                    written => written.map_err(failed)?,
                }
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
            Err(TryLockError::WouldBlock) => {
                let process = io::read_to_string(&file)?.parse().map_err(io::Error::other)?;
                // An id from another host or container may name some unrelated process here.
                let elsewhere = || io::Error::other("its server runs on another host or in a container");
                if has_open(process, &file)? { Ok(Some(process)) } else { Err(elsewhere()) }
            }
            Err(TryLockError::Error(cause)) => Err(cause),
        }
    }
}

fn has_open(process: u32, file: &File) -> io::Result<bool> {
    let identity = |metadata: fs::Metadata| (metadata.dev(), metadata.ino());
    let wanted = identity(file.metadata()?);
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).into_iter().flatten().flatten();
    Ok(descriptors.filter_map(|entry| fs::metadata(entry.path()).ok()).any(|open| identity(open) == wanted))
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
