//! Room that a server holds back, so that it can still delete once its disk is full, whoever filled it.
//!
//! The room is the blocks of a file that has no content. It is given up when a write that frees space finds none, and
//! taken again once the disk can spare it.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use rustix::{fs::FallocateFlags, io::Errno};

/// Stays free when the room is taken again, so that the next write does not give it up at once.
const MARGIN_BYTES: u64 = 4 << 20;
/// A small disk gives at most this part of itself.
const SHARE_OF_DISK_MAX: u64 = 32;
/// The unit of `st_blocks`.
const STAT_BLOCK_BYTES: u64 = 512;

/// Whether an error says that a disk or a quota has no more room, rather than that something is broken.
pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// Whether an error says that descriptors or memory are short for now, so that the call never reached the disk. An error
/// that names its file has lost its number, so its words must do.
pub fn is_shortage(error: &io::Error) -> bool {
    let words = error.to_string();
    [Errno::MFILE, Errno::NFILE, Errno::NOMEM].iter().any(|code| words.ends_with(&io::Error::from(*code).to_string()))
}

/// How much the file system of a path still takes from an ordinary user.
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    let disk = rustix::fs::statvfs(path)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[derive(Debug)]
pub struct Reserve {
    path: PathBuf,
    size_bytes: u64,
    is_held: AtomicBool,
}

impl Reserve {
    /// The reserve in a directory: the one that an earlier run left, or a new one if there is room.
    pub fn new(directory: &Path, size_bytes: u64) -> Self {
        let path = directory.join("reserve");
        let capacity_bytes =
            rustix::fs::statvfs(directory).map_or(u64::MAX, |disk| disk.f_blocks.saturating_mul(disk.f_frsize));
        let size_bytes = size_bytes.min(capacity_bytes / SHARE_OF_DISK_MAX).max(1);
        let is_held = fs::metadata(&path).is_ok_and(|file| file.blocks() * STAT_BLOCK_BYTES >= size_bytes);
        let reserve = Self { path, size_bytes, is_held: AtomicBool::new(is_held) };
        reserve.restore();
        reserve
    }

    pub fn size_bytes(&self) -> u64 {
        self.size_bytes
    }

    pub fn is_held(&self) -> bool {
        self.is_held.load(Ordering::Relaxed)
    }

    /// Takes the room again, if it was given up and the disk can spare it.
    pub fn restore(&self) {
        let is_spared =
            || free_bytes(crate::parent(&self.path)).is_ok_and(|free| free >= self.size_bytes + MARGIN_BYTES);
        if !self.is_held() && is_spared() {
            let allocated = File::create(&self.path)
                .and_then(|file| Ok(rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, 0, self.size_bytes)?));
            match allocated {
                Err(error) if is_full(&error) => self.release(),
                // A file system that cannot promise room must not count as full for that.
                _ => self.is_held.store(true, Ordering::Relaxed),
            }
        }
    }

    /// Runs work that may have the room, and once more with it if the disk was full. The second attempt must write
    /// anew whatever it syncs.
    pub fn lend_to<T>(&self, mut work: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        match work() {
            Err(error) if is_full(&error) => {
                self.release();
                work()
            }
            outcome => outcome,
        }
    }

    /// Gives the room to the file system.
    pub fn release(&self) {
        self.is_held.store(false, Ordering::Relaxed);
        // If this fails, so does the write that needs the room, which is the error to report.
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_room_goes_only_to_work_that_found_the_disk_full_and_is_taken_again() {
        let root = tempfile::tempdir().unwrap();
        let (reserve, path) = (Reserve::new(root.path(), 1 << 20), root.path().join("reserve"));
        let failing = |kind: io::ErrorKind| reserve.lend_to(|| if path.exists() { Err(kind.into()) } else { Ok(()) });
        assert!(failing(io::ErrorKind::PermissionDenied).is_err() && reserve.is_held());
        assert!(failing(io::ErrorKind::StorageFull).is_ok() && !reserve.is_held());
        reserve.restore();
        assert!(reserve.is_held() && path.exists());
    }
}
