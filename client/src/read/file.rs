//! What all the reads of one open file share: its blocks, where they are, and which replicas have proved bad.
//!
//! The length and the block ids are fixed when the file is opened. Only locations are ever refreshed, so a reader
//! never mixes the bytes of a file with those of its replacement.

use std::collections::HashSet;
use std::sync::Arc;

use howdah_wire::DfsPath;
use howdah_wire::proto::hdfs::{DatanodeInfo, LocatedBlock, ReportBadBlocksRequest};
use parking_lot::Mutex;

use super::unfinished;
use crate::error::quoted;
use crate::{Client, Error, Result};

pub(super) struct OpenFile {
    pub(super) client: Client,
    pub(super) path: DfsPath,
    pub(super) length_bytes: u64,
    blocks: Mutex<Vec<Arc<LocatedBlock>>>,
    /// The block that was being written, whose files may still change.
    unfinished_id: Option<u64>,
    /// Block ids and node uuids.
    damaged: Mutex<HashSet<(u64, String)>>,
}

impl OpenFile {
    pub(super) async fn open(client: &Client, path: &DfsPath) -> Result<OpenFile> {
        let mut located = client.locate(path).await?;
        if located.encryption.is_some() {
            return Err(Error::encrypted(path));
        }
        // Read as a plain block, a striped group would give its first stripe's cells, with good checksums.
        if located.blocks.iter().any(|located| located.block.block_id.cast_signed() < 0) {
            return Err(Error::Invalid(format!("{}: This client cannot read erasure-coded files", quoted(path))));
        }
        let mut unfinished_id = None;
        if let Some(mut last) = located.last_block.filter(|_| !located.last_block_complete) {
            last.block.length = Some(unfinished::visible_bytes(client, path, &last).await?);
            located.file_length = last.offset + last.block.length();
            located.blocks.retain(|block| block.block.block_id != last.block.block_id);
            unfinished_id = Some(last.block.block_id);
            located.blocks.push(last);
        }
        Ok(OpenFile {
            client: client.clone(),
            path: path.clone(),
            length_bytes: located.file_length,
            blocks: Mutex::new(located.blocks.into_iter().map(Arc::new).collect()),
            unfinished_id,
            damaged: Mutex::default(),
        })
    }

    /// The block that holds the byte at `position`.
    pub(super) fn block_at(&self, position: u64) -> Result<Arc<LocatedBlock>> {
        let blocks = self.blocks.lock();
        let block = blocks[..blocks.partition_point(|block| block.offset <= position)].last();
        let block = block.filter(|block| holds(block, position));
        block.cloned().ok_or_else(|| self.unreadable(position, "the file has no block there any more".to_owned()))
    }

    /// Asks the NameNode again where the blocks are.
    pub(super) async fn refresh(&self) -> Result<()> {
        let located = self.client.locate(&self.path).await?;
        let all = located.blocks.into_iter().chain(located.last_block);
        for (known, mut fresh) in self.blocks.lock().iter_mut().zip(all) {
            if known.block.block_id == fresh.block.block_id {
                // The NameNode does not know how long an unfinished block is.
                if self.is_unfinished(known) {
                    fresh.block.length = known.block.length;
                }
                *known = Arc::new(fresh);
            }
        }
        Ok(())
    }

    /// A block's nodes in the order in which to try them: the NameNode's, but with the preferred one first and those
    /// that have failed last.
    pub(super) fn ranked<'a>(&self, block: &'a LocatedBlock, preferred_uuid: Option<&str>) -> Vec<&'a DatanodeInfo> {
        let mut nodes: Vec<_> = block.locations.iter().collect();
        nodes.sort_by_cached_key(|node| {
            let is_suspect = self.client.read_caches().suspect_nodes.get(&node.id.uuid).is_some();
            (self.is_damaged(block, node), is_suspect, preferred_uuid != Some(&node.id.uuid))
        });
        nodes
    }

    pub(super) fn is_unfinished(&self, block: &LocatedBlock) -> bool {
        self.unfinished_id == Some(block.block.block_id)
    }

    pub(super) fn is_damaged(&self, block: &LocatedBlock, node: &DatanodeInfo) -> bool {
        self.damaged.lock().contains(&(block.block.block_id, node.id.uuid.clone()))
    }

    /// Tells the NameNode of a bad replica, once. The read goes on whether or not the NameNode hears.
    pub(super) async fn report_damage(&self, block: &LocatedBlock, node: &DatanodeInfo) {
        if !self.damaged.lock().insert((block.block.block_id, node.id.uuid.clone())) {
            return;
        }
        let address = node.id.transfer_address();
        tracing::warn!(path = ?self.path.as_str(), block = block.block.block_id, node = address, "a replica is damaged");
        let index = block.locations.iter().position(|location| location == node).expect("the node holds the block");
        let only_this = LocatedBlock {
            locations: vec![node.clone()],
            cached: Vec::new(),
            storage_types: block.storage_types.get(index).copied().into_iter().collect(),
            storage_ids: block.storage_ids.get(index).cloned().into_iter().collect(),
            ..block.clone()
        };
        if let Err(error) = self.client.rpc().call(&ReportBadBlocksRequest { blocks: vec![only_this] }).await {
            tracing::warn!(%error, "could not report a damaged replica");
        }
    }

    pub(super) fn unreadable(&self, offset_bytes: u64, cause: String) -> Error {
        Error::Unreadable { path: self.path.clone(), offset_bytes, cause }
    }
}

/// Whether the byte at `position` in the file lies in this block.
pub(super) fn holds(block: &LocatedBlock, position: u64) -> bool {
    position.checked_sub(block.offset).is_some_and(|offset_bytes| offset_bytes < block.block.length())
}
