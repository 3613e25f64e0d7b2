//! The audit log's files: `hdfs-audit.log`, then `.1` and so on, each older than the last.
//!
//! Together they stay within their limit, give or take a line each. A file ends with a whole line.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::PathBuf,
};

const NAME: &str = "hdfs-audit.log";
/// The oldest eighth of the history goes at a time.
const FILES: u64 = 8;
/// The last of a disk is for the journal, which must be able to record deletes.
const FREE_BYTES_MIN: u64 = 32 << 20;
/// A larger write gets larger pages of cache, which a hypervisor is more likely to have taken back.
const WRITE_BYTES_MAX: usize = 64 << 10;

pub(super) struct Files {
    directory: PathBuf,
    file_bytes_max: u64,
}

impl Files {
    pub(super) fn new(directory: PathBuf, bytes_max: u64) -> Self {
        Self { directory, file_bytes_max: (bytes_max / FILES).max(1) }
    }

    /// Opens the file by name each time, so that an operator may move or delete it.
    pub(super) fn append(&mut self, mut lines: &[u8]) -> io::Result<()> {
        howdah_disk::create_directory(&self.directory)?;
        if howdah_disk::free_bytes(&self.directory)? < FREE_BYTES_MIN + lines.len() as u64 {
            return Err(io::ErrorKind::StorageFull.into());
        }
        while !lines.is_empty() {
            let mut file = File::options().append(true).create(true).mode(0o600).open(self.path(0))?;
            let length_bytes = file.metadata()?.len();
            if length_bytes >= self.file_bytes_max {
                self.rotate()?;
                continue;
            }
            let last = ((self.file_bytes_max - length_bytes) as usize).min(lines.len()) - 1;
            let end = memchr::memchr(b'\n', &lines[last..]).map_or(lines.len(), |rest| last + rest + 1);
            let written = lines[..end].chunks(WRITE_BYTES_MAX).try_for_each(|piece| file.write_all(piece));
            written.inspect_err(|_| drop(file.set_len(length_bytes)))?;
            lines = &lines[end..];
        }
        Ok(())
    }

    fn rotate(&self) -> io::Result<()> {
        let mut present = (0..FILES - 1).rev().filter(|&age| self.path(age).exists());
        present.try_for_each(|age| fs::rename(self.path(age), self.path(age + 1)))
    }

    fn path(&self, age: u64) -> PathBuf {
        self.directory.join(if age == 0 { NAME.to_owned() } else { format!("{NAME}.{age}") })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_lines_are_kept_whole_and_in_order() {
        let root = tempfile::tempdir().unwrap();
        let mut files = Files::new(root.path().to_owned(), FILES * 8);
        let lines: String = (1_000..1_100).map(|number| format!("{number}\n")).collect();
        lines.as_bytes().chunks(35).for_each(|batch| files.append(batch).unwrap());
        let kept: String = (0..FILES).rev().map(|age| fs::read_to_string(files.path(age)).unwrap()).collect();
        assert_eq!(kept, lines[lines.len() - 80..]);
        assert_eq!(fs::read_dir(root.path()).unwrap().count() as u64, FILES);
    }
}
