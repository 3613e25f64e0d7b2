//! The nodes of one block's pipeline: dropping one that failed, finding a replacement, and connecting them anew.
//!
//! A replacement is a help and never a condition: the write goes on as long as one node has the block.

use std::io;

use howdah_wire::checksum::Checksum;
use howdah_wire::proto::hdfs::{DatanodeInfo, ExtendedBlock, LocatedBlock};
use howdah_wire::proto::transfer::{BlockHeader, ClientHeader, Stage, TransferBlock, WriteBlock};
use howdah_wire::transfer::Operation;

use super::file::OpenFile;
use super::pipeline::{Fault, Pipeline};
use super::window::Window;
use crate::Result;
use crate::error::within;

/// Each attempt tries another newcomer, and another source.
const REPLACEMENT_ATTEMPTS_MAX: usize = 3;
/// A copy is silent until it ends, so it gets one more socket timeout for each so many bytes.
const COPIED_BYTES_PER_TIMEOUT: u64 = 64 << 20;

pub(super) struct Members<'a> {
    file: &'a OpenFile,
    /// The block, with the nodes that are in its pipeline now. There is always one.
    located: LocatedBlock,
    /// How many nodes it started with.
    width: usize,
    /// Nodes that were dropped.
    pub(super) failed: Vec<DatanodeInfo>,
}

impl<'a> Members<'a> {
    pub(super) fn new(file: &'a OpenFile, located: LocatedBlock) -> Self {
        Members { file, width: located.locations.len(), located, failed: Vec::new() }
    }

    pub(super) fn block(&self) -> &ExtendedBlock {
        &self.located.block
    }

    pub(super) fn nodes(&self) -> &[DatanodeInfo] {
        &self.located.locations
    }

    /// Sets up a pipeline under a new stamp, at the first stage and after a failure at the second. Each failure rules a
    /// node out for good, so this ends.
    pub(super) async fn connect(&mut self, [mut stage, retry_stage]: [Stage; 2], window: &Window) -> Result<Pipeline> {
        self.located.block.length = Some(window.acknowledged_bytes());
        loop {
            if self.nodes().len() < self.width && self.file.client.config().replace_failed_nodes {
                self.add_replacement(window).await?;
            }
            let renewed = self.file.renew_stamp(self.block()).await?;
            let stamp = renewed.block.generation_stamp;
            self.located.token = renewed.token;
            match Pipeline::open(&self.file.client, self.nodes(), &self.encode_write(stage, stamp, window)).await {
                Ok(pipeline) => {
                    let old_block = self.block().clone();
                    self.located.block.generation_stamp = stamp;
                    return self.file.record_pipeline(old_block, &self.located).await.map(|()| pipeline);
                }
                Err(fault) => self.drop_culprit(fault)?,
            }
            stage = retry_stage;
        }
    }

    pub(super) fn drop_culprit(&mut self, fault: Fault) -> Result<()> {
        let (index, located) = (fault.culprit.unwrap_or(0), &mut self.located);
        let (address, cause) = (located.locations[index].id.transfer_address(), fault.cause);
        if located.locations.len() == 1 {
            return Err(self.file.unwritable(format!("every DataNode of the block failed, last {address}: {cause}")));
        }
        tracing::warn!(path = ?self.file.path.as_str(), node = address, cause, "a write goes on without a DataNode");
        if index < located.storage_ids.len().min(located.storage_types.len()) {
            located.storage_ids.remove(index);
            located.storage_types.remove(index);
        }
        self.failed.push(located.locations.remove(index));
        Ok(())
    }

    /// Adds one node that has been given a copy of the block so far, if there is such a node.
    async fn add_replacement(&mut self, window: &Window) -> Result<()> {
        let mut excluded = self.failed.clone();
        for attempt in 0..REPLACEMENT_ATTEMPTS_MAX {
            let widened = self.file.additional_node(&self.located, &excluded).await?;
            let is_new = |node: &DatanodeInfo| self.nodes().iter().all(|member| member.id.uuid != node.id.uuid);
            let Some(newcomer) = widened.locations.iter().position(is_new) else { break };
            let source = &self.nodes()[attempt % self.nodes().len()];
            match self.copy(source, &widened, newcomer, window.length_bytes()).await {
                Ok(()) => {
                    self.located = LocatedBlock { block: self.block().clone(), ..widened };
                    break;
                }
                Err(error) => {
                    tracing::warn!(path = ?self.file.path.as_str(), %error, "a DataNode could not join a write");
                    excluded.push(widened.locations[newcomer].clone());
                }
            }
        }
        Ok(())
    }

    async fn copy(&self, source: &DatanodeInfo, widened: &LocatedBlock, target: usize, bytes: u64) -> io::Result<()> {
        let base = BlockHeader { block: self.block().clone(), token: Some(widened.token.clone()) };
        let transfer = TransferBlock {
            header: ClientHeader { base, client_name: self.file.holder() },
            targets: vec![widened.locations[target].clone()],
            target_storage_types: widened.storage_types.get(target).copied().into_iter().collect(),
            target_storage_ids: widened.storage_ids.get(target).cloned().into_iter().collect(),
        };
        let (client, mut request) = (&self.file.client, Vec::new());
        Operation::Transfer(transfer).encode(&mut request);
        let patience = client.config().socket_timeout.saturating_mul(2 + (bytes / COPIED_BYTES_PER_TIMEOUT) as u32);
        let (_, response) = within(patience, client.connections().ask(client.config(), &source.id, &request)).await?;
        if response.is_success() { Ok(()) } else { Err(io::Error::other(response.message().to_owned())) }
    }

    /// Asks for a pipeline through the nodes, after which their replicas carry `stamp`.
    pub(super) fn encode_write(&self, stage: Stage, stamp: u64, window: &Window) -> Vec<u8> {
        let located = &self.located;
        // Here the length is how much room to reserve.
        let block = ExtendedBlock { length: Some(self.file.block_size_bytes), ..located.block.clone() };
        let base = BlockHeader { block, token: Some(located.token.clone()) };
        let request = WriteBlock {
            header: ClientHeader { base, client_name: self.file.holder() },
            targets: located.locations[1..].to_vec(),
            stage: stage.into(),
            pipeline_size: located.locations.len() as u32,
            min_bytes_received: window.acknowledged_bytes(),
            max_bytes_received: window.length_bytes(),
            latest_generation_stamp: stamp,
            checksum: Checksum::default().into(),
            storage_type: located.storage_types.first().copied(),
            target_storage_types: located.storage_types.iter().skip(1).copied().collect(),
            storage_id: located.storage_ids.first().cloned(),
            target_storage_ids: located.storage_ids.iter().skip(1).cloned().collect(),
        };
        let mut bytes = Vec::new();
        Operation::Write(request).encode(&mut bytes);
        bytes
    }
}
