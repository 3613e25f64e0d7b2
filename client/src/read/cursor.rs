//! One line of reading through a file: it stays with a replica while that works, and moves to another when not.
//!
//! A failure of a local replica's files proves nothing, since the node may have replaced them. The same node is then
//! asked over TCP, and only a mismatch there is reported as damage.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use howdah_wire::proto::hdfs::{DatanodeInfo, LocatedBlock};

use super::file::{OpenFile, holds};
use super::local::{LocalChunks, ReplicaHandle, ReplicaKey};
use super::remote::RemoteChunks;
use super::source::{Chunks, Source};
use super::{DiskWait, Failure};
use crate::Result;

/// When every replica has failed, the NameNode is asked again after each of these pauses. They ride out a DataNode's
/// restart, yet a person whose block is really gone hears so within two seconds.
const REFRESH_PAUSES: [Duration; 4] =
    [Duration::ZERO, Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1_200)];

pub(super) struct Cursor {
    pub(super) file: Arc<OpenFile>,
    pub(super) preferred_uuid: Option<Arc<str>>,
    pub(super) verify: bool,
    pub(super) disk_wait: DiskWait,
    /// Taken out for each read, so that a cancelled one leaves nothing half-read behind.
    current: Option<Current>,
}

/// The replica that served the last read.
struct Current {
    block: Arc<LocatedBlock>,
    node: DatanodeInfo,
    source: Source,
}

impl Cursor {
    pub(super) fn new(file: OpenFile) -> Cursor {
        Cursor {
            file: Arc::new(file),
            preferred_uuid: None,
            verify: true,
            disk_wait: DiskWait::Elsewhere,
            current: None,
        }
    }

    /// A cursor with the same file and options, and no replica yet.
    pub(super) fn sibling(&self) -> Cursor {
        Cursor { file: Arc::clone(&self.file), preferred_uuid: self.preferred_uuid.clone(), current: None, ..*self }
    }

    /// Moves this cursor out, and leaves a sibling in its place.
    pub(super) fn take(&mut self) -> Cursor {
        Cursor { current: self.current.take(), ..self.sibling() }
    }

    /// Reads at least one byte from the start of `wanted`, which is all of the file that the caller may go on to
    /// read. Neither the range nor the buffer is empty.
    pub(super) async fn read(&mut self, wanted: Range<u64>, buffer: &mut [u8]) -> Result<usize> {
        if let Some(mut current) = self.current.take()
            && holds(&current.block, wanted.start)
            && current.source.reaches(wanted.start - current.block.offset)
        {
            let (range, buffer) = within_block(&current.block, &wanted, buffer);
            match current.source.read(range.start, buffer).await {
                Ok(read_bytes) => {
                    self.current = Some(current);
                    return Ok(read_bytes);
                }
                Err(_) if current.source.is_local() => self.forget_files(&current.block, &current.node),
                Err(failure) => self.blame(&current.block, &current.node, &failure).await,
            }
        }
        // Boxed, so that the search does not enlarge the future of every read.
        Box::pin(self.search(wanted, buffer)).await
    }

    /// Tries each replica until one gives bytes.
    async fn search(&mut self, wanted: Range<u64>, buffer: &mut [u8]) -> Result<usize> {
        let mut pauses = REFRESH_PAUSES.into_iter();
        loop {
            let block = self.file.block_at(wanted.start)?;
            let (range, buffer) = within_block(&block, &wanted, buffer);
            let mut causes = Vec::new();
            for node in self.file.ranked(&block, self.preferred_uuid.as_deref()) {
                match self.read_from(&block, node, range.clone(), buffer).await {
                    Ok((source, read_bytes)) => {
                        self.current = Some(Current { block: Arc::clone(&block), node: node.clone(), source });
                        return Ok(read_bytes);
                    }
                    Err(failure) => {
                        self.blame(&block, node, &failure).await;
                        causes.push(format!("{}: {failure}", node.id.transfer_address()));
                    }
                }
            }

            // Waiting mends a node that is away, but not a damaged replica.
            let may_return =
                causes.is_empty() || !block.locations.iter().all(|node| self.file.is_damaged(&block, node));
            let Some(pause) = pauses.next().filter(|pause| pause.is_zero() || may_return) else {
                return Err(self.file.unreadable(wanted.start, explain(&block, &causes)));
            };
            tokio::time::sleep(pause).await;
            self.file.refresh().await?;
        }
    }

    async fn read_from(
        &self,
        block: &LocatedBlock,
        node: &DatanodeInfo,
        range: Range<u64>,
        buffer: &mut [u8],
    ) -> Result<(Source, usize), Failure> {
        let client = &self.file.client;
        let is_finished = !self.file.is_unfinished(block);
        if is_finished && let Some(data) = client.get_small_block(&node.id, &block.block).await {
            let mut source = Source::whole(data);
            return source.read(range.start, buffer).await.map(|read_bytes| (source, read_bytes));
        }
        if is_finished && let Some(handle) = ReplicaHandle::obtain(client, &block.block, &node.id).await {
            let mut source = Source::new(Chunks::Local(LocalChunks::new(handle, self.verify, self.disk_wait)));
            match source.read(range.start, buffer).await {
                Ok(read_bytes) => return Ok((source, read_bytes)),
                Err(_) => self.forget_files(block, node),
            }
        }
        let chunks = RemoteChunks::open(client, block, &node.id, range.clone(), self.verify).await?;
        let mut source = Source::new(Chunks::Remote(Box::new(chunks)));
        source.read(range.start, buffer).await.map(|read_bytes| (source, read_bytes))
    }

    fn forget_files(&self, block: &LocatedBlock, node: &DatanodeInfo) {
        self.file.client.read_caches().replicas.take(&ReplicaKey::new(&block.block, &node.id.uuid));
    }

    async fn blame(&self, block: &LocatedBlock, node: &DatanodeInfo, failure: &Failure) {
        match failure {
            Failure::Damaged => self.file.report_damage(block, node).await,
            Failure::Refused(_) => {}
            Failure::Unavailable(error) => {
                tracing::debug!(node = node.id.transfer_address(), %error, "a read moves to another replica");
                self.file.client.read_caches().suspect_nodes.put(node.id.uuid.clone(), ());
            }
        }
    }
}

/// The part of `wanted` that lies in `block`, counted from the block's start, and as much of `buffer` as that fills.
fn within_block<'a>(block: &LocatedBlock, wanted: &Range<u64>, buffer: &'a mut [u8]) -> (Range<u64>, &'a mut [u8]) {
    let range = wanted.start - block.offset..block.block.length().min(wanted.end - block.offset);
    let length_bytes = (range.end - range.start).min(buffer.len() as u64);
    (range, &mut buffer[..length_bytes as usize])
}

fn explain(block: &LocatedBlock, causes: &[String]) -> String {
    let id = block.block.block_id;
    match causes {
        [] => format!("no live DataNode holds block {id}; `howdah status` shows which are down"),
        _ => format!("every replica of block {id} failed ({})", causes.join("; ")),
    }
}
