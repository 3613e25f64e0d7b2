//! [`FileReader`]: a position in a file, and a window of verified bytes that serves small reads.

use std::future::poll_fn;
use std::io::{self, SeekFrom};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::{fmt, mem};

use bytes::{Bytes, BytesMut};
use futures_util::future::BoxFuture;
use howdah_wire::DfsPath;
use parking_lot::Mutex;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncSeek, ReadBuf};

use super::DiskWait;
use super::cursor::Cursor;
use super::file::OpenFile;
use crate::{Client, Result};

/// The window after a jump. It doubles while reading stays sequential. A read of this size or more bypasses it.
const WINDOW_BYTES_MIN: usize = 32 << 10;
const WINDOW_BYTES_MAX: usize = 1 << 20;

impl Client {
    /// Opens a file for reading. Of a file that is still being written, the reader sees at least what has been
    /// flushed by now, and nothing that is written later.
    pub async fn open(&self, path: &DfsPath) -> Result<FileReader> {
        let cursor = Cursor::new(OpenFile::open(self, path).await?);
        Ok(FileReader { cursor, position: 0, window: Window::default(), filling: Mutex::new(None) })
    }

    /// All of a file's bytes.
    pub async fn read(&self, path: &DfsPath) -> Result<Vec<u8>> {
        let reader = self.open(path).await?;
        let mut bytes = vec![0; reader.length_bytes() as usize];
        reader.read_at(0, &mut bytes).await?;
        Ok(bytes)
    }
}

/// A file that is open for reading, from [`Client::open`].
///
/// Every byte has matched its checksum. When a replica is damaged or its node is gone, the read moves to another, and
/// damage is reported to the NameNode. Replicas on this host are read straight from their files.
///
/// | To | Use |
/// |---|---|
/// | Pass a file on without copying it | [`next_chunk`](Self::next_chunk) |
/// | Fill buffers of your own | [`read_into`](Self::read_into) |
/// | Read ranges, from many tasks at once | [`read_at`](Self::read_at) |
/// | Work with Tokio's combinators | [`AsyncRead`], [`AsyncBufRead`] and [`AsyncSeek`] |
/// | Read on a plain thread | [`into_blocking`](Self::into_blocking) |
///
/// All reads are cancel-safe, and the reader stays usable after an error.
///
/// ```no_run
/// # async fn example(client: howdah_client::Client) -> howdah_client::Result<()> {
/// let reader = client.open(&"/tables/events.parquet".parse()?).await?;
/// let mut footer = [0; 8];
/// reader.read_at(reader.length_bytes() - 8, &mut footer).await?;
/// # Ok(()) }
/// ```
pub struct FileReader {
    cursor: Cursor,
    position: u64,
    window: Window,
    /// A fill for `position` that is under way. The lock is never taken: it only makes the reader `Sync`.
    filling: Mutex<Option<Fill>>,
}

/// Owns the cursor while it runs, because a `poll` method cannot keep a borrow.
type Fill = BoxFuture<'static, (Cursor, Result<Window>)>;

#[derive(Default)]
struct Window {
    /// Kept whole, so that it can be filled again once no chunk refers to it.
    buffer: Bytes,
    /// Where in the file the buffer starts, and how much of it is filled.
    position: u64,
    length_bytes: usize,
}

impl FileReader {
    /// The file's length when it was opened.
    pub fn length_bytes(&self) -> u64 {
        self.cursor.file.length_bytes
    }

    /// Where the next sequential read starts.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// Seeks, which costs nothing until the next read. Past the end, reads give no bytes.
    pub fn set_position(&mut self, position: u64) {
        if mem::replace(&mut self.position, position) != position {
            *self.filling.get_mut() = None;
        }
    }

    /// Reads from this DataNode wherever it has a replica, and from others elsewhere.
    pub fn prefer_node(mut self, node_uuid: &str) -> FileReader {
        self.cursor.preferred_uuid = Some(node_uuid.into());
        self
    }

    /// With `false`, gives the stored bytes even if they are damaged. That is for salvage, not for speed.
    pub fn verify_checksums(mut self, verify: bool) -> FileReader {
        self.cursor.verify = verify;
        FileReader { cursor: self.cursor.sibling(), window: Window::default(), filling: Mutex::new(None), ..self }
    }

    /// The next bytes, up to 1 MiB of them, or `None` at the end. Their memory is used again if they are dropped
    /// before the next call.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        self.fill().await?;
        let chunk = self.window.buffer.slice_ref(self.buffered());
        self.position += chunk.len() as u64;
        Ok(Some(chunk).filter(|chunk| !chunk.is_empty()))
    }

    /// Reads the next bytes, straight into `buffer` unless it is small, and returns how many. That may be fewer than
    /// fit, and is zero at the end.
    pub async fn read_into(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let wanted = self.position..self.length_bytes();
        if wanted.is_empty() || buffer.is_empty() {
            return Ok(0);
        }
        let read_bytes = if buffer.len() >= WINDOW_BYTES_MIN && self.buffered().is_empty() {
            self.cursor.read(wanted, buffer).await?
        } else {
            self.fill().await?;
            let length_bytes = buffer.len().min(self.buffered().len());
            buffer[..length_bytes].copy_from_slice(&self.buffered()[..length_bytes]);
            length_bytes
        };
        self.set_position(self.position + read_bytes as u64);
        Ok(read_bytes)
    }

    /// Fills `buffer` from `position` on, and returns how many bytes that took: fewer than fit only if the file ends.
    /// It fetches no more than that, and leaves the reader's own position alone.
    pub async fn read_at(&self, position: u64, buffer: &mut [u8]) -> Result<usize> {
        let length_bytes = self.length_bytes().saturating_sub(position).min(buffer.len() as u64);
        let mut cursor = self.cursor.sibling();
        let mut done_bytes = 0;
        while done_bytes < length_bytes {
            let wanted = position + done_bytes..position + length_bytes;
            done_bytes += cursor.read(wanted, &mut buffer[done_bytes as usize..]).await? as u64;
        }
        Ok(length_bytes as usize)
    }

    pub(crate) fn set_disk_wait(&mut self, disk_wait: DiskWait) {
        self.cursor.disk_wait = disk_wait;
    }

    pub(crate) fn seek_to(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.length_bytes().checked_add_signed(distance),
        };
        self.set_position(position.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "seek out of range"))?);
        Ok(self.position)
    }

    /// What the window holds from the position on.
    pub(crate) fn buffered(&self) -> &[u8] {
        let skipped_bytes = self.position.checked_sub(self.window.position);
        skipped_bytes.and_then(|bytes| self.window.buffer.get(bytes as usize..self.window.length_bytes)).unwrap_or(&[])
    }

    /// Makes sure that something is buffered, unless the file has ended.
    pub(crate) async fn fill(&mut self) -> Result<()> {
        poll_fn(|context| self.poll_fill(context)).await
    }

    fn poll_fill(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if !self.buffered().is_empty() || self.position >= self.length_bytes() {
            return Poll::Ready(Ok(()));
        }
        let filling = self.filling.get_mut();
        let fill = filling.get_or_insert_with(|| {
            let (mut cursor, window, position) = (self.cursor.take(), mem::take(&mut self.window), self.position);
            Box::pin(async move {
                let outcome = window.move_to(position, &mut cursor).await;
                (cursor, outcome)
            })
        });
        let (cursor, outcome) = ready!(fill.as_mut().poll(context));
        (self.cursor, *filling) = (cursor, None);
        Poll::Ready(outcome.map(|window| self.window = window))
    }
}

impl Window {
    async fn move_to(self, position: u64, cursor: &mut Cursor) -> Result<Window> {
        let end = cursor.file.length_bytes;
        let is_sequential = position == self.position + self.length_bytes as u64;
        let size_bytes = if is_sequential { self.length_bytes * 2 } else { 0 };
        let size_bytes = (size_bytes.clamp(WINDOW_BYTES_MIN, WINDOW_BYTES_MAX) as u64).min(end - position) as usize;
        let reusable = self.buffer.try_into_mut().ok().filter(|buffer| buffer.len() >= size_bytes);
        let mut buffer = reusable.unwrap_or_else(|| BytesMut::zeroed(size_bytes));

        let mut length_bytes = 0;
        while length_bytes < size_bytes {
            match cursor.read(position + length_bytes as u64..end, &mut buffer[length_bytes..size_bytes]).await {
                Ok(read_bytes) => length_bytes += read_bytes,
                // The caller may not need the bytes that failed. If it does, the next fill tells it.
                Err(_) if length_bytes > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(Window { buffer: buffer.freeze(), position, length_bytes })
    }
}

impl AsyncBufRead for FileReader {
    fn poll_fill_buf(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let reader = self.get_mut();
        ready!(reader.poll_fill(context))?;
        Poll::Ready(Ok(reader.buffered()))
    }

    fn consume(self: Pin<&mut Self>, amount: usize) {
        self.get_mut().position += amount as u64;
    }
}

impl AsyncRead for FileReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let buffered = ready!(self.as_mut().poll_fill_buf(context))?;
        let length_bytes = buffered.len().min(buffer.remaining());
        buffer.put_slice(&buffered[..length_bytes]);
        self.consume(length_bytes);
        Poll::Ready(Ok(()))
    }
}

impl AsyncSeek for FileReader {
    fn start_seek(self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        self.get_mut().seek_to(target).map(drop)
    }

    fn poll_complete(self: Pin<&mut Self>, _context: &mut Context<'_>) -> Poll<io::Result<u64>> {
        Poll::Ready(Ok(self.position))
    }
}

impl fmt::Debug for FileReader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = &self.cursor.file.path;
        formatter.debug_struct("FileReader").field("path", path).field("position", &self.position).finish()
    }
}
