//! A file's bytes on their way in or out, in large pieces that are never copied.
//!
//! Local files are read one piece ahead and written one piece behind, on blocking threads, so the disk and the network
//! work at the same time.

use std::fs::{File, OpenOptions};
use std::io::{self, Seek, SeekFrom, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use howdah_client::{CreateOptions, FileReader, FileWriter};
use rustix::buffer::spare_capacity;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::failure::Fault;
use crate::local;
use crate::location::Location;

/// Large enough that a change of thread does not show, and small enough to stay in the processor's cache.
pub(crate) const PIECE_BYTES: usize = 1 << 20;
/// Writing this much to the page cache costs less than a change of thread.
const DIRECT_WRITE_BYTES_MAX: usize = 64 << 10;
/// The bytes that one checksum covers in Hadoop's `.crc` files.
const CHECKSUM_CHUNK_BYTES: usize = 512;

/// A piece of a file, and the file itself unless it has ended.
type LocalRead = io::Result<(Bytes, Option<File>)>;

pub(crate) enum Source {
    /// The read in progress.
    Local(Option<JoinHandle<LocalRead>>),
    Cluster(Box<FileReader>),
}

impl Source {
    pub(crate) async fn open(location: &Location, verify_checksums: bool) -> Result<Self, Fault> {
        match location.clone() {
            Location::Local(path) => Ok(Self::Local(Some(spawn_blocking(move || {
                let file = File::open(path)?;
                // One byte to spare lets the same read find the end of a small file.
                let expected_bytes =
                    file.metadata()?.len().saturating_add(1).next_multiple_of(CHECKSUM_CHUNK_BYTES as u64);
                read_piece(file, expected_bytes.min(PIECE_BYTES as u64) as usize)
            })))),
            Location::Cluster(client, path) => {
                Ok(Self::Cluster(Box::new(client.open(&path).await?.verify_checksums(verify_checksums))))
            }
        }
    }

    /// Opens a file at `start`, or at the end that this lies beyond, and returns that offset too.
    pub(crate) async fn open_at(location: &Location, start: SeekFrom) -> Result<(Self, u64), Fault> {
        let offset_within = |length_bytes: u64| match start {
            SeekFrom::Start(offset_bytes) => offset_bytes.min(length_bytes),
            SeekFrom::End(distance) | SeekFrom::Current(distance) => length_bytes.saturating_add_signed(distance),
        };
        match location {
            Location::Local(path) => {
                let mut file = File::open(path)?;
                let offset_bytes = offset_within(file.metadata()?.len());
                file.seek(SeekFrom::Start(offset_bytes))?;
                Ok((Self::Local(Some(spawn_blocking(|| read_piece(file, PIECE_BYTES)))), offset_bytes))
            }
            Location::Cluster(client, path) => {
                let mut reader = client.open(path).await?;
                let offset_bytes = offset_within(reader.length_bytes());
                reader.set_position(offset_bytes);
                Ok((Self::Cluster(reader.into()), offset_bytes))
            }
        }
    }

    pub(crate) fn standard_input() -> Self {
        widen_pipe(io::stdin());
        Self::Local(Some(spawn_blocking(|| read_piece(io::stdin().as_fd().try_clone_to_owned()?.into(), PIECE_BYTES))))
    }

    /// The next piece, or nothing at the end.
    pub(crate) async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        match self {
            Self::Local(reading) => {
                let Some(read) = reading.take() else { return Ok(None) };
                let (piece, rest) = read.await.map_err(io::Error::from)??;
                *reading = rest.map(|file| spawn_blocking(|| read_piece(file, PIECE_BYTES)));
                Ok(Some(piece).filter(|piece| !piece.is_empty()))
            }
            Self::Cluster(reader) => Ok(reader.next_chunk().await?),
        }
    }
}

fn read_piece(file: File, capacity_bytes: usize) -> LocalRead {
    let mut piece = Vec::with_capacity(capacity_bytes);
    while piece.len() < capacity_bytes {
        if rustix::io::retry_on_intr(|| rustix::io::read(&file, spare_capacity(&mut piece)))? == 0 {
            return Ok((piece.into(), None));
        }
    }
    Ok((piece.into(), Some(file)))
}

/// Lets a pipe hold a whole piece, which spares most of the switches between its two processes.
pub(crate) fn widen_pipe(stream: impl AsFd) {
    // It may be no pipe at all, or over its owner's allowance.
    let _ = rustix::pipe::fcntl_setpipe_size(stream, PIECE_BYTES);
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct SinkOptions {
    pub(crate) mode: Option<u16>,
    pub(crate) replication: Option<u16>,
    /// Whether to write Hadoop's `.crc` file beside a local file.
    pub(crate) write_checksums: bool,
    /// Whether a local file must be on the disk when it is closed. A file in a cluster always is.
    pub(crate) durable: bool,
    /// Whether the path is a local pipe or device, which is opened instead of created.
    pub(crate) is_special: bool,
}

pub(crate) enum Sink {
    Local(LocalSink),
    Cluster(Box<FileWriter>),
}

impl Sink {
    /// Fails if the file exists.
    pub(crate) async fn create(location: &Location, options: SinkOptions) -> Result<Self, Fault> {
        match location {
            Location::Local(path) => Ok(Self::Local(LocalSink::create(path.clone(), options).await?)),
            Location::Cluster(client, path) => {
                let SinkOptions { mode, replication, .. } = options;
                let options = CreateOptions { mode, replication, ..CreateOptions::default() };
                Ok(Self::Cluster(Box::new(client.create(path, options).await?)))
            }
        }
    }

    pub(crate) async fn write(&mut self, piece: Bytes) -> Result<(), Fault> {
        match self {
            Self::Local(sink) => Ok(sink.write(piece).await?),
            Self::Cluster(writer) => Ok(writer.write_bytes(piece).await?),
        }
    }

    pub(crate) async fn close(self) -> Result<(), Fault> {
        match self {
            Self::Local(sink) => Ok(sink.close().await?),
            Self::Cluster(writer) => Ok(writer.close().await?),
        }
    }
}

pub(crate) struct LocalSink {
    file: Arc<File>,
    path: PathBuf,
    options: SinkOptions,
    checksums: Checksums,
    writing: Option<JoinHandle<io::Result<()>>>,
}

impl LocalSink {
    async fn create(path: PathBuf, options: SinkOptions) -> io::Result<Self> {
        let file = if options.is_special {
            // A pipe does not open until it has a reader.
            tokio::fs::OpenOptions::new().write(true).open(&path).await?.into_std().await
        } else {
            OpenOptions::new().write(true).create_new(true).mode(options.mode.map_or(0o666, u32::from)).open(&path)?
        };
        Ok(Self { file: file.into(), path, options, checksums: Checksums::default(), writing: None })
    }

    pub(crate) fn file(&self) -> &Arc<File> {
        &self.file
    }

    async fn write(&mut self, piece: Bytes) -> io::Result<()> {
        if self.options.write_checksums {
            self.checksums.add(&piece);
        }
        self.catch_up().await?;
        if piece.len() <= DIRECT_WRITE_BYTES_MAX && !self.options.is_special {
            return self.file.write_all(&piece);
        }
        let mut file = self.file.clone();
        self.writing = Some(spawn_blocking(move || file.write_all(&piece)));
        Ok(())
    }

    async fn catch_up(&mut self) -> io::Result<()> {
        if let Some(writing) = self.writing.take() { writing.await? } else { Ok(()) }
    }

    async fn close(mut self) -> io::Result<()> {
        self.catch_up().await?;
        if self.options.write_checksums {
            tokio::fs::write(local::checksum_file(&self.path), self.checksums.into_file()).await?;
        }
        if self.options.durable { spawn_blocking(move || self.file.sync_data()).await? } else { Ok(()) }
    }
}

/// The content of a `.crc` file: a magic number, the chunk size, and each chunk's CRC-32, all big-endian.
#[derive(Default)]
struct Checksums {
    sums: Vec<u8>,
    unfinished_chunk: Vec<u8>,
}

impl Checksums {
    fn add(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (head, rest) = bytes.split_at(bytes.len().min(CHECKSUM_CHUNK_BYTES - self.unfinished_chunk.len()));
            self.unfinished_chunk.extend_from_slice(head);
            if self.unfinished_chunk.len() == CHECKSUM_CHUNK_BYTES {
                self.finish_chunk();
            }
            bytes = rest;
        }
    }

    fn finish_chunk(&mut self) {
        self.sums.extend(crc_fast::crc32_iso_hdlc(&self.unfinished_chunk).to_be_bytes());
        self.unfinished_chunk.clear();
    }

    fn into_file(mut self) -> Vec<u8> {
        if !self.unfinished_chunk.is_empty() {
            self.finish_chunk();
        }
        [&local::CHECKSUMS_MAGIC, &(CHECKSUM_CHUNK_BYTES as u32).to_be_bytes(), &self.sums[..]].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checksum_file<'a>(pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        let mut checksums = Checksums::default();
        pieces.into_iter().for_each(|piece| checksums.add(piece));
        checksums.into_file()
    }

    #[test]
    fn checksums_do_not_depend_on_how_the_bytes_arrive() {
        assert_eq!(checksum_file([&b"123456789"[..]]), b"crc\0\0\0\x02\0\xCB\xF4\x39\x26");
        let bytes: Vec<u8> = (0..2_000_u32).map(|index| (index % 251) as u8).collect();
        let whole = checksum_file([&bytes[..]]);
        assert_eq!(whole.len(), 8 + 4 * 4);
        for piece_bytes in [1, 511, 512, 513] {
            assert_eq!(checksum_file(bytes.chunks(piece_bytes)), whole);
        }
    }
}
