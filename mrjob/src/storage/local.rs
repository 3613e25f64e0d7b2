//! This host's files, as Hadoop's local file system shows and writes them.

use std::{
    fs::{self, File},
    io::{self, BufWriter, ErrorKind, Write},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use crc_fast::{CrcAlgorithm, Digest};
use howdah_client::{Glob, GlobStep};

use super::{Entry, Location};

/// What Hadoop takes for the size of a block, and so of a split.
const BLOCK_BYTES: u64 = 32 << 20;
const CHUNK_BYTES: usize = 512;

/// The whole path, without `.` and `..`.
pub(super) fn resolve(path: impl AsRef<Path>) -> Result<PathBuf> {
    let mut whole = PathBuf::new();
    for component in std::path::absolute(path)?.components() {
        match component {
            Component::ParentDir => drop(whole.pop()),
            component => whole.push(component),
        }
    }
    ensure!(whole.to_str().is_some(), "The path {whole:?} is not UTF-8; rename it");
    Ok(whole)
}

/// Everything that matches a pattern of Hadoop's, in order.
pub(super) fn glob(pattern: &str) -> Result<Vec<Entry>> {
    let mut found = Vec::new();
    for branch in Glob::parse(pattern)?.branches() {
        let mut paths = vec![resolve(if branch.absolute { "/" } else { "." })?];
        for step in &branch.steps {
            let step_from = |path: &PathBuf| match step {
                GlobStep::Name(name) => Ok(vec![resolve(path.join(name))?]),
                GlobStep::Pattern(_) if !path.is_dir() => Ok(Vec::new()),
                GlobStep::Pattern(pattern) => children(path, |name| pattern.matches(name)),
            };
            paths = paths.iter().map(step_from).collect::<Result<Vec<_>>>()?.concat();
            paths.sort_unstable();
            paths.dedup();
        }
        found.append(&mut paths);
    }
    found.sort_unstable();
    found.dedup();
    let is_absent = |error: io::Error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory);
    found.into_iter().filter(|path| !path.symlink_metadata().is_err_and(is_absent)).map(entry).collect()
}

pub(super) fn list(directory: &Path, wanted: fn(&str) -> bool) -> Result<Vec<Entry>> {
    children(directory, wanted)?.into_iter().map(entry).collect()
}

fn children(directory: &Path, wanted: impl Fn(&str) -> bool) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for child in fs::read_dir(directory).with_context(|| format!("Cannot list {directory:?}"))? {
        let name = child?.file_name();
        if wanted(&name.to_string_lossy()) {
            paths.push(resolve(directory.join(name))?);
        }
    }
    paths.sort_unstable();
    Ok(paths)
}

fn entry(path: PathBuf) -> Result<Entry> {
    let metadata = path.metadata().with_context(|| format!("Cannot read {path:?}"))?;
    ensure!(metadata.is_dir() || metadata.is_file(), "{path:?} is a pipe or a device; save what it gives in a file");
    let (is_directory, length_bytes) = (metadata.is_dir(), metadata.len());
    Ok(Entry { location: Location::Local(path), is_directory, length_bytes, block_bytes: BLOCK_BYTES })
}

/// Writes `_SUCCESS`, and the file of its checksums, in `directory`.
pub fn mark_success(directory: &Path) -> Result<()> {
    Ok(ChecksummedFile::create_in(directory, "_SUCCESS")?.close()?)
}

/// A new file, and beside it `.NAME.crc`, which has a CRC-32 for each chunk.
pub(super) struct ChecksummedFile {
    file: File,
    sums: BufWriter<File>,
    /// Of the chunk that is being written.
    digest: Box<Digest>,
}

impl ChecksummedFile {
    /// Also creates `directory`, but not its parent.
    pub(super) fn create_in(directory: &Path, name: &str) -> Result<Self> {
        let create = || {
            fs::create_dir(directory).or_else(|error| if directory.is_dir() { Ok(()) } else { Err(error) })?;
            let mut sums = BufWriter::new(File::create_new(directory.join(format!(".{name}.crc")))?);
            sums.write_all(b"crc\0")?;
            sums.write_all(&(CHUNK_BYTES as u32).to_be_bytes())?;
            let digest = Digest::new(CrcAlgorithm::Crc32IsoHdlc).into();
            io::Result::Ok(Self { file: File::create_new(directory.join(name))?, sums, digest })
        };
        create().with_context(|| format!("cannot create {:?}", directory.join(name)))
    }

    pub(super) fn write_all(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)?;
        while !bytes.is_empty() {
            let room_bytes = CHUNK_BYTES - self.digest.get_amount() as usize;
            let (chunk, rest) = bytes.split_at(room_bytes.min(bytes.len()));
            self.digest.update(chunk);
            if chunk.len() == room_bytes {
                self.end_chunk()?;
            }
            bytes = rest;
        }
        Ok(())
    }

    pub(super) fn close(mut self) -> io::Result<()> {
        if self.digest.get_amount() > 0 {
            self.end_chunk()?;
        }
        self.sums.into_inner()?.sync_data()?;
        self.file.sync_data()
    }

    fn end_chunk(&mut self) -> io::Result<()> {
        self.sums.write_all(&(self.digest.finalize_reset() as u32).to_be_bytes())
    }
}
