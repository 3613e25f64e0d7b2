//! [`FileWriter`]: gathers the caller's bytes into whole chunks, and hands them to the streamer.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::{io, mem};

use bytes::Bytes;
use howdah_wire::DfsPath;
use howdah_wire::checksum::Checksum;
use howdah_wire::proto::hdfs::LocatedBlock;
use tokio::io::AsyncWrite;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::PollSender;
use tokio_util::task::AbortOnDropHandle;

use super::file::OpenFile;
use super::streamer::{self, Order};
use crate::{Client, Result};

/// One order waits while the streamer sends another and the caller fills a third.
const ORDERS_QUEUED_MAX: usize = 1;
/// Less than this is cheaper to copy than to send as a packet of its own.
const UNCOPIED_BYTES_MIN: usize = 64 << 10;

/// How [`Client::create`] makes a file. By default it makes missing parents, and never replaces a file.
#[derive(Debug, Clone, Default)]
pub struct CreateOptions {
    /// Replaces a file that is there, at once rather than at close.
    pub overwrite: bool,
    /// Fails, rather than make the parent directory.
    pub require_parent: bool,
    /// Replicas of each block. Defaults to `dfs.replication`.
    pub replication: Option<u16>,
    /// A multiple of 512. Defaults to `dfs.blocksize`.
    pub block_size_bytes: Option<u64>,
    /// The exact mode. Defaults to `0o666` less the umask.
    pub mode: Option<u16>,
    /// The mode to start from beneath a default ACL, which overrules a umask. Defaults to `mode`, or else `0o666`.
    pub unmasked_mode: Option<u16>,
    /// DataNodes to put replicas on if possible, each as in [`Replica::address`](crate::Replica::address).
    pub favored_nodes: Vec<String>,
}

impl Client {
    /// Creates an empty file, and opens it for writing.
    pub async fn create(&self, path: &DfsPath, options: CreateOptions) -> Result<FileWriter> {
        Ok(FileWriter::start(OpenFile::create(self, path, options).await?, None, Origin::Created))
    }

    /// Opens a file for writing at its end. Fails while another writer has it open.
    ///
    /// ```no_run
    /// # async fn example(client: howdah_client::Client) -> Result<(), Box<dyn std::error::Error>> {
    /// let mut log = client.append(&client.resolve("events.log")?).await?;
    /// log.write_all(b"started\n").await?;
    /// log.hsync().await?;
    /// log.close().await?;
    /// # Ok(()) }
    /// ```
    pub async fn append(&self, path: &DfsPath) -> Result<FileWriter> {
        let (file, partial) = OpenFile::append(self, path, false).await?;
        Ok(FileWriter::start(file, partial, Origin::Existing))
    }

    /// Like [`append`](Self::append), but leaves the last block as it is, however short.
    pub async fn append_in_new_block(&self, path: &DfsPath) -> Result<FileWriter> {
        let (file, last) = OpenFile::append(self, path, true).await?;
        Ok(FileWriter::start(file, last, Origin::Existing))
    }

    /// Creates or replaces a file with these bytes. If writing fails, the file is deleted.
    pub async fn write(&self, path: &DfsPath, data: &[u8]) -> Result<()> {
        let mut writer = self.create(path, CreateOptions { overwrite: true, ..CreateOptions::default() }).await?;
        let mut outcome = writer.write_all(data).await;
        if outcome.is_ok() {
            outcome = poll_fn(|context| writer.poll_close(context)).await;
        }
        if outcome.is_err() {
            // The first failure is the one worth telling.
            writer.abort().await.ok();
        }
        outcome
    }
}

/// A file that is open for writing, from [`Client::create`] or [`Client::append`].
///
/// Bytes stream to the DataNodes in the background, so a failure may surface at a later call. The write goes on as
/// long as one node of each block survives. Nothing is promised until [`hflush`](Self::hflush), [`hsync`](Self::hsync)
/// or [`close`](Self::close) succeeds. A writer that is dropped before its close leaves the file open until its lease
/// is recovered; [`abort`](Self::abort) leaves nothing open.
///
/// The writer needs no further buffering. As an [`AsyncWrite`], `shutdown` closes the file and `flush` does nothing.
///
/// To make a file appear whole or not at all, write it under another name:
///
/// ```no_run
/// # use howdah_client::{Client, CreateOptions};
/// # async fn example(client: Client) -> Result<(), Box<dyn std::error::Error>> {
/// let (draft, target) = (client.resolve("report.csv._COPYING_")?, client.resolve("report.csv")?);
/// let mut writer = client.create(&draft, CreateOptions::default()).await?;
/// tokio::io::copy(&mut tokio::io::stdin(), &mut writer).await?;
/// writer.close().await?;
/// client.rename(&draft, &target).await?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a file is complete only once its writer is closed"]
pub struct FileWriter {
    file: Arc<OpenFile>,
    origin: Origin,
    /// At most a packet's worth. When full, it ends on a chunk's edge.
    staged: Vec<u8>,
    /// How far into a chunk `staged` starts.
    skew_bytes: usize,
    orders: PollSender<Order>,
    state: State,
}

#[derive(Debug)]
enum Origin {
    Created,
    Existing,
}

#[derive(Debug)]
enum State {
    Running(AbortOnDropHandle<Result<()>>),
    Closed,
    Failed,
}

impl FileWriter {
    fn start(file: OpenFile, last: Option<LocatedBlock>, origin: Origin) -> FileWriter {
        let previous = last.as_ref().map(|last| last.block.clone());
        let partial = last.filter(|last| !last.locations.is_empty());
        let (file, (orders, receiver)) = (Arc::new(file), mpsc::channel(ORDERS_QUEUED_MAX));
        let chunk_bytes = Checksum::default().chunk_bytes() as u64;
        let skew_bytes = partial.as_ref().map_or(0, |last| last.block.length() % chunk_bytes) as usize;
        let streamer = tokio::spawn(streamer::stream(Arc::clone(&file), previous, partial, receiver));
        let state = State::Running(AbortOnDropHandle::new(streamer));
        FileWriter { file, origin, staged: Vec::new(), skew_bytes, orders: PollSender::new(orders), state }
    }

    /// Appends `data`, copying it once. If the future is dropped, some of it may have been written.
    pub async fn write_all(&mut self, mut data: &[u8]) -> Result<()> {
        while !data.is_empty() {
            data = &data[poll_fn(|context| self.poll_stage(context, data)).await?..];
        }
        Ok(())
    }

    /// Appends `data` without copying it, but for ragged edges. Pieces of 1 MiB or more do best.
    pub async fn write_bytes(&mut self, mut data: Bytes) -> Result<()> {
        if data.len() >= UNCOPIED_BYTES_MIN {
            let chunk_bytes = Checksum::default().chunk_bytes();
            let end_bytes = self.skew_bytes + self.staged.len();
            let lacking_bytes = end_bytes.next_multiple_of(chunk_bytes) - end_bytes;
            self.write_all(&data.split_to(lacking_bytes)).await?;
            poll_fn(|context| self.poll_send_staged(context)).await?;
            poll_fn(|context| self.poll_room(context)).await?;
            self.send(Order::Write(data.split_to(data.len() - data.len() % chunk_bytes)));
        }
        self.write_all(&data).await
    }

    /// Returns once every DataNode of the pipeline has all that was written, so that new readers see it. It then
    /// survives the writer's death, but not a power cut. The file's listed length may lag until it is closed.
    pub async fn hflush(&mut self) -> Result<()> {
        self.flush_to_nodes(false).await
    }

    /// Like [`hflush`](Self::hflush), and the bytes are also on the DataNodes' disks. Blocks that were already
    /// full are covered by `dfs.datanode.synconclose`, which is on by default in Howdah but not in Apache HDFS.
    pub async fn hsync(&mut self) -> Result<()> {
        self.flush_to_nodes(true).await
    }

    async fn flush_to_nodes(&mut self, sync: bool) -> Result<()> {
        poll_fn(|context| self.poll_room(context)).await?;
        let ((done, flushed), data) = (oneshot::channel(), self.take_staged());
        self.send(Order::Flush { data, sync, done });
        match flushed.await {
            Ok(()) => Ok(()),
            Err(_) => Err(poll_fn(|context| self.poll_refusal(context)).await),
        }
    }

    /// Writes what is left, and completes the file. Once this succeeds, readers see all of it. On Howdah it is then
    /// also on the disks of its DataNodes.
    pub async fn close(mut self) -> Result<()> {
        poll_fn(|context| self.poll_close(context)).await
    }

    /// The file's [`FileStatus::file_id`](crate::FileStatus::file_id). [`DfsPath::of_inode`] makes a path of it.
    pub fn file_id(&self) -> u64 {
        self.file.id
    }

    /// Stops writing. A file that this writer created is deleted, if it still has its path. One that it appended to is
    /// closed, with as much of the new bytes as had arrived.
    pub async fn abort(self) -> Result<()> {
        drop(self.state);
        match self.origin {
            Origin::Created => self.file.delete().await,
            Origin::Existing => self.file.release().await,
        }
    }

    /// Takes as much of `data` as fits without waiting, and returns how much that is.
    pub(crate) fn stage(&mut self, data: &[u8]) -> usize {
        let room_bytes = if self.orders.is_closed() { 0 } else { self.room_bytes() };
        let length_bytes = room_bytes.min(data.len());
        self.staged.extend_from_slice(&data[..length_bytes]);
        length_bytes
    }

    fn room_bytes(&self) -> usize {
        self.packet_bytes() - self.skew_bytes - self.staged.len()
    }

    fn take_staged(&mut self) -> Bytes {
        self.skew_bytes = (self.skew_bytes + self.staged.len()) % Checksum::default().chunk_bytes();
        mem::take(&mut self.staged).into()
    }

    fn packet_bytes(&self) -> usize {
        self.file.client.config().packet_bytes
    }

    /// Takes at least one byte of `data`, if it has any.
    fn poll_stage(&mut self, context: &mut Context<'_>, data: &[u8]) -> Poll<Result<usize>> {
        if self.orders.is_closed() {
            return self.poll_refusal(context).map(Err);
        }
        if self.room_bytes() == 0 {
            ready!(self.poll_send_staged(context))?;
            // Only a file that has filled one packet gets a whole buffer at once.
            self.staged.reserve_exact(self.packet_bytes());
        }
        Poll::Ready(Ok(self.stage(data)))
    }

    fn poll_send_staged(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if !self.staged.is_empty() {
            ready!(self.poll_room(context))?;
            let data = self.take_staged();
            self.send(Order::Write(data));
        }
        Poll::Ready(Ok(()))
    }

    fn poll_close(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        if !self.orders.is_closed() {
            ready!(self.poll_room(context))?;
            let data = self.take_staged();
            self.send(Order::Close(data));
            self.orders.close();
        }
        self.poll_outcome(context)
    }

    /// Waits until one order can be [sent](Self::send).
    fn poll_room(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        match ready!(self.orders.poll_reserve(context)) {
            Ok(()) => Poll::Ready(Ok(())),
            Err(_) => self.poll_refusal(context).map(Err),
        }
    }

    fn send(&mut self, order: Order) {
        self.orders.send_item(order).expect("room was reserved");
    }

    /// Why the streamer takes no more orders.
    fn poll_refusal(&mut self, context: &mut Context<'_>) -> Poll<crate::Error> {
        let outcome = ready!(self.poll_outcome(context));
        Poll::Ready(outcome.err().unwrap_or_else(|| self.file.unwritable("the file is closed".to_owned())))
    }

    fn poll_outcome(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        let outcome = match &mut self.state {
            State::Running(streamer) => ready!(Pin::new(streamer).poll(context))
                .unwrap_or_else(|stopped| Err(self.file.unwritable(stopped.to_string()))),
            State::Closed => Ok(()),
            State::Failed => Err(self.file.unwritable("an earlier write failed".to_owned())),
        };
        self.state = if outcome.is_ok() { State::Closed } else { State::Failed };
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for FileWriter {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().poll_stage(context, data).map_err(io::Error::from)
    }

    fn poll_flush(self: Pin<&mut Self>, _context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_close(context).map_err(io::Error::from)
    }
}
