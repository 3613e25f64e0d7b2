//! A file that is being written, as the NameNode sees it. Calls carry its id, so it may be renamed meanwhile.

use std::time::Duration;

use howdah_wire::proto::hdfs::{self, DatanodeInfo, ExtendedBlock, LocatedBlock};
use howdah_wire::{DfsPath, Kind};

use super::CreateOptions;
use crate::{Client, Error, FileStatus, Result};

/// Asks Apache HDFS for plain replicas even in a directory with an erasure-coding policy.
const FLAG_SHOULD_REPLICATE: u32 = 0x80;
/// Apache's NameNode says "not yet" until a DataNode has reported the last block. That usually takes a moment, so the
/// pauses start at a millisecond. They double this many times, to half a minute in all.
const REPORT_PAUSE_COUNT: u32 = 15;

#[derive(Debug)]
pub(super) struct OpenFile {
    pub(super) client: Client,
    pub(super) path: DfsPath,
    pub(super) block_size_bytes: u64,
    pub(super) id: u64,
    favored_nodes: Vec<String>,
}

impl OpenFile {
    pub(super) async fn create(client: &Client, path: &DfsPath, options: CreateOptions) -> Result<OpenFile> {
        let config = client.config();
        let replication = match options.replication.or(config.replication) {
            Some(replication) => replication.into(),
            None => client.server_defaults().await?.replication,
        };
        let block_size_bytes = match options.block_size_bytes.or(config.block_size_bytes) {
            Some(bytes) => bytes,
            None => client.server_defaults().await?.block_size,
        };
        let chunk_bytes = howdah_wire::checksum::Checksum::default().chunk_bytes() as u64;
        if block_size_bytes == 0 || !block_size_bytes.is_multiple_of(chunk_bytes) {
            return Err(Error::Invalid(format!(
                "dfs.blocksize is {block_size_bytes}, but must be a positive multiple of {chunk_bytes}"
            )));
        }

        let overwrite = if options.overwrite { hdfs::CreateFlag::Overwrite as u32 } else { 0 };
        let request = hdfs::CreateRequest {
            path: path.to_string(),
            permission: hdfs::Permission { mode: options.mode.unwrap_or(0o666 & !config.umask).into() },
            client_name: client.lease().holder().to_owned(),
            flags: hdfs::CreateFlag::Create as u32 | overwrite | FLAG_SHOULD_REPLICATE,
            create_parent: !options.require_parent,
            replication,
            block_size: block_size_bytes,
            unmasked: Some(hdfs::Permission { mode: options.unmasked_mode.or(options.mode).unwrap_or(0o666).into() }),
            ..Default::default()
        };
        let id = client.call(path, &request).await?.status.unwrap_or_default().file_id();
        let favored_nodes = options.favored_nodes;
        Ok(OpenFile { client: client.clone(), path: path.clone(), block_size_bytes, id, favored_nodes })
    }

    /// Takes the lease on a file that exists. Also returns its last block, if that has room.
    /// For a `new_block`, the last one comes without nodes, since it is not to be continued.
    pub(super) async fn append(
        client: &Client,
        path: &DfsPath,
        new_block: bool,
    ) -> Result<(OpenFile, Option<LocatedBlock>)> {
        let client_name = client.lease().holder().to_owned();
        let flags =
            Some(hdfs::CreateFlag::Append as u32 | if new_block { hdfs::CreateFlag::NewBlock as u32 } else { 0 });
        let mut response =
            client.call(path, &hdfs::AppendRequest { path: path.to_string(), client_name, flags }).await?;
        if let Some(last) = response.block.as_mut().filter(|_| new_block) {
            last.locations.clear();
        }
        let status = FileStatus::new(path.clone(), response.status.unwrap_or_default());
        let (id, block_size_bytes) = (status.file_id, status.block_size_bytes);
        let file =
            OpenFile { client: client.clone(), path: path.clone(), block_size_bytes, id, favored_nodes: Vec::new() };
        let is_usable = |last: &LocatedBlock| !last.locations.is_empty() && last.block.length() < block_size_bytes;
        let refusal = if status.encrypted {
            "it is encrypted, and this client cannot encrypt"
        } else if block_size_bytes == 0 || !new_block && !response.block.as_ref().is_none_or(is_usable) {
            "no DataNode can continue its last block"
        } else {
            return Ok((file, response.block));
        };
        file.complete(response.block.map(|last| last.block)).await?;
        Err(file.unwritable(refusal.to_owned()))
    }

    pub(super) fn holder(&self) -> String {
        self.client.lease().holder().to_owned()
    }

    /// Commits the `previous` block's length, and gets the next block with its nodes.
    pub(super) async fn add_block(
        &self,
        previous: Option<&ExtendedBlock>,
        excluded: &[DatanodeInfo],
    ) -> Result<LocatedBlock> {
        let request = hdfs::AddBlockRequest {
            path: self.path.to_string(),
            client_name: self.holder(),
            previous: previous.cloned(),
            excluded: excluded.to_vec(),
            file_id: Some(self.id),
            favored: self.favored_nodes.clone(),
        };
        for pause in report_pauses() {
            match self.client.call(&self.path, &request).await {
                Err(Error::Refused(refusal)) if refusal.kind == Kind::NotReplicatedYet => {
                    tokio::time::sleep(pause).await
                }
                Ok(response) if response.block.locations.is_empty() => {
                    return Err(self.unwritable("the NameNode chose no DataNode for a block".to_owned()));
                }
                outcome => return outcome.map(|response| response.block),
            }
        }
        Err(self.unreported())
    }

    pub(super) async fn abandon_block(&self, block: ExtendedBlock) -> Result<()> {
        let (path, client_name) = (self.path.to_string(), self.holder());
        self.client
            .call(&self.path, &hdfs::AbandonBlockRequest { block, path, client_name, file_id: Some(self.id) })
            .await?;
        Ok(())
    }

    /// Has the NameNode store the file's blocks, and the length of the last so far.
    pub(super) async fn record_length(&self, length_bytes: u64) -> Result<()> {
        let request = hdfs::FsyncRequest {
            path: self.path.to_string(),
            client_name: self.holder(),
            last_block_length: Some(length_bytes.cast_signed()),
            file_id: Some(self.id),
        };
        self.client.call(&self.path, &request).await?;
        Ok(())
    }

    /// The block with its nodes, and one more if there is a spare.
    pub(super) async fn additional_node(
        &self,
        located: &LocatedBlock,
        excluded: &[DatanodeInfo],
    ) -> Result<LocatedBlock> {
        let request = hdfs::GetAdditionalDatanodeRequest {
            path: self.path.to_string(),
            block: located.block.clone(),
            survivors: located.locations.clone(),
            excluded: excluded.to_vec(),
            count: 1,
            client_name: self.holder(),
            survivor_storage_ids: located.storage_ids.clone(),
            file_id: Some(self.id),
        };
        Ok(self.client.call(&self.path, &request).await?.block)
    }

    /// The block under a new generation stamp, which counts only after [`record_pipeline`](Self::record_pipeline).
    pub(super) async fn renew_stamp(&self, block: &ExtendedBlock) -> Result<LocatedBlock> {
        let request = hdfs::UpdateBlockForPipelineRequest { block: block.clone(), client_name: self.holder() };
        Ok(self.client.call(&self.path, &request).await?.block)
    }

    pub(super) async fn record_pipeline(&self, old_block: ExtendedBlock, rebuilt: &LocatedBlock) -> Result<()> {
        let request = hdfs::UpdatePipelineRequest {
            client_name: self.holder(),
            old_block,
            new_block: rebuilt.block.clone(),
            nodes: rebuilt.locations.iter().map(|node| node.id.clone()).collect(),
            storage_ids: rebuilt.storage_ids.clone(),
        };
        self.client.call(&self.path, &request).await?;
        Ok(())
    }

    pub(super) async fn complete(&self, last: Option<ExtendedBlock>) -> Result<()> {
        let (path, client_name) = (self.path.to_string(), self.holder());
        let request = hdfs::CompleteRequest { path, client_name, last, file_id: Some(self.id) };
        for pause in report_pauses() {
            if self.client.call(&self.path, &request).await?.result {
                return Ok(());
            }
            tokio::time::sleep(pause).await;
        }
        Err(self.unreported())
    }

    /// Deletes the file, unless another has taken its path.
    pub(super) async fn delete(&self) -> Result<()> {
        if self.has_its_path().await? {
            self.client.delete(&self.path, false).await?;
        }
        Ok(())
    }

    /// Has the NameNode close the file with what its DataNodes hold, unless another has taken its path.
    pub(super) async fn release(&self) -> Result<()> {
        if self.has_its_path().await? {
            self.client.recover_lease(&self.path).await?;
        }
        Ok(())
    }

    async fn has_its_path(&self) -> Result<bool> {
        Ok(self.client.try_stat(&self.path).await?.is_some_and(|status| status.file_id == self.id))
    }

    pub(super) fn unwritable(&self, cause: String) -> Error {
        Error::Unwritable { path: self.path.clone(), cause }
    }

    fn unreported(&self) -> Error {
        self.unwritable("no DataNode has reported the last block to the NameNode".to_owned())
    }
}

fn report_pauses() -> impl Iterator<Item = Duration> {
    (0..REPORT_PAUSE_COUNT).map(|doublings| Duration::from_millis(1 << doublings))
}
