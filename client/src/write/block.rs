//! Getting one block onto its pipeline, whatever single nodes do.
//!
//! A node that fails at set-up is excluded, and the block is exchanged for another. One that fails later is dropped:
//! the survivors go on under a new generation stamp, which makes its replica stale. The closing packet is sent only
//! after all data is acknowledged, so no survivor has finalized a replica while another still lacks bytes.
//! A small block is the exception: it goes out whole with its request, and any failure counts as one at set-up.

use bytes::Bytes;
use howdah_wire::checksum::{Checksum, malformed};
use howdah_wire::packet::{HEARTBEAT_SEQUENCE, Head};
use howdah_wire::proto::hdfs::{DatanodeInfo, ExtendedBlock, LocatedBlock};
use howdah_wire::proto::transfer::{BlockHeader, ClientHeader, Stage, WriteBlock};
use howdah_wire::transfer::Operation;

use super::file::OpenFile;
use super::pipeline::{Fault, Pipeline};
use super::window::Window;
use crate::{Error, Result};

/// Each attempt excludes one more node. After so many, the fault is more likely the client's network.
const SET_UP_ATTEMPTS_MAX: usize = 8;

/// How far to go before returning to the caller.
#[derive(Clone, Copy)]
enum Until {
    RoomForMore,
    AllAcknowledged,
}

pub(super) struct BlockWriter<'a> {
    file: &'a OpenFile,
    /// The block, with the nodes that are still in its pipeline.
    located: LocatedBlock,
    pipeline: Pipeline,
    window: Window,
    /// Nodes dropped from the pipeline.
    failed: Vec<DatanodeInfo>,
    /// How much was acknowledged when the pipeline last broke without a culprit.
    unexplained_at_bytes: Option<u64>,
}

impl<'a> BlockWriter<'a> {
    /// Starts the block after `previous`. Nodes that fail are added to `excluded`. Given its `whole` content, the
    /// block is also written, in the same round trip, and can then only be finished.
    pub(super) async fn start(
        file: &'a OpenFile,
        previous: Option<&ExtendedBlock>,
        excluded: &mut Vec<DatanodeInfo>,
        whole: Option<&Bytes>,
    ) -> Result<BlockWriter<'a>> {
        let mut causes = Vec::new();
        while causes.len() < SET_UP_ATTEMPTS_MAX {
            let located = match file.add_block(previous, excluded).await {
                Ok(located) => located,
                // Nodes that failed on earlier blocks are all that is left. They may be back by now.
                Err(Error::Refused(_)) if excluded.len() > causes.len() => {
                    excluded.drain(..excluded.len() - causes.len());
                    continue;
                }
                Err(Error::Refused(_)) if !causes.is_empty() => break,
                Err(error) => return Err(error),
            };
            match BlockWriter::create(file, located.clone(), whole).await {
                Ok(writer) => return Ok(writer),
                Err(fault) => {
                    let node = &located.locations[fault.culprit.unwrap_or(0)];
                    causes.push(format!("{}: {}", node.id.transfer_address(), fault.cause));
                    excluded.push(node.clone());
                    file.abandon_block(located.block).await?;
                }
            }
        }
        Err(file.unwritable(format!("no DataNode took a new block ({})", causes.join("; "))))
    }

    async fn create(file: &'a OpenFile, located: LocatedBlock, whole: Option<&Bytes>) -> Result<Self, Fault> {
        let mut window = Window::default();
        let mut request = encode_request(file, &located, Stage::Create, located.block.generation_stamp, &window);
        if let Some(data) = whole {
            window.push(data.clone());
            window.push(Bytes::new());
        }
        while let Some(packet) = window.next_to_send() {
            request.extend_from_slice(&packet.prefix);
            request.extend_from_slice(&packet.data);
        }
        let pipeline = Pipeline::open(&file.client, &located.locations, &request).await?;
        let mut writer =
            BlockWriter { file, located, pipeline, window, failed: Vec::new(), unexplained_at_bytes: None };
        writer.exchange(Until::AllAcknowledged).await?;
        Ok(writer)
    }

    pub(super) fn room_bytes(&self) -> u64 {
        self.file.block_size_bytes - self.window.length_bytes()
    }

    /// Sends one packet of data, and waits only if the window is full.
    pub(super) async fn send(&mut self, data: Bytes) -> Result<()> {
        self.window.push(data);
        self.advance(Until::RoomForMore).await
    }

    /// Keeps the nodes from giving up on an idle writer, and notices if one has died.
    pub(super) async fn heartbeat(&mut self) -> Result<()> {
        self.advance(Until::AllAcknowledged).await?;
        let mut head = Vec::new();
        Head::heartbeat().encode(&mut head);
        let exchange = async {
            self.pipeline.send(&head, &[]).await?;
            self.pipeline.acknowledgement().await
        };
        match exchange.await {
            Ok(_) => self.unexplained_at_bytes = None,
            Err(fault) => self.rebuild(fault).await?,
        }
        Ok(())
    }

    /// Has the nodes finalize the block, and returns it with its length. Nodes that failed are added to `excluded`.
    pub(super) async fn finish(mut self, excluded: &mut Vec<DatanodeInfo>) -> Result<ExtendedBlock> {
        if !self.window.is_closing() {
            self.advance(Until::AllAcknowledged).await?;
            self.window.push(Bytes::new());
            self.advance(Until::AllAcknowledged).await?;
        }
        let first_node = self.located.locations.swap_remove(0);
        self.file.client.connections().keep(first_node.id.uuid, self.pipeline.into_connection());
        excluded.append(&mut self.failed);
        Ok(ExtendedBlock { length: Some(self.window.length_bytes()), ..self.located.block })
    }

    async fn advance(&mut self, until: Until) -> Result<()> {
        while let Err(fault) = self.exchange(until).await {
            self.rebuild(fault).await?;
        }
        Ok(())
    }

    /// Sends what is due, takes the acknowledgements that have come, and waits for as many more as `until` needs.
    async fn exchange(&mut self, until: Until) -> Result<(), Fault> {
        while let Some(packet) = self.window.next_to_send() {
            self.pipeline.send(&packet.prefix, &packet.data).await?;
        }
        while !self.window.is_empty() {
            let sequence = match (self.pipeline.ready_acknowledgement(), until) {
                (Some(outcome), _) => outcome?,
                (None, Until::RoomForMore) if !self.window.is_full() => break,
                (None, _) => self.pipeline.acknowledgement().await?,
            };
            if sequence != HEARTBEAT_SEQUENCE && !self.window.acknowledge(sequence) {
                return Err(malformed(format!("packet {sequence} was acknowledged out of turn")).into());
            }
        }
        Ok(())
    }

    /// Sets up a pipeline of the surviving nodes. Each round drops a node or is the one free retry, so this ends.
    async fn rebuild(&mut self, mut fault: Fault) -> Result<()> {
        let stage = if self.window.is_closing() { Stage::CloseRecovery } else { Stage::StreamingRecovery };
        let acknowledged_bytes = Some(self.window.acknowledged_bytes());
        self.located.block.length = acknowledged_bytes;
        loop {
            // Rather than guess at a culprit, try all the nodes once more: set-up names a dead one exactly.
            if fault.culprit.is_none() && self.unexplained_at_bytes != acknowledged_bytes {
                self.unexplained_at_bytes = acknowledged_bytes;
            } else {
                self.drop_node(fault)?;
            }
            let renewed = self.file.renew_stamp(&self.located.block).await?;
            let stamp = renewed.block.generation_stamp;
            self.located.token = renewed.token;
            let request = encode_request(self.file, &self.located, stage, stamp, &self.window);
            match Pipeline::open(&self.file.client, &self.located.locations, &request).await {
                Ok(pipeline) => {
                    self.pipeline = pipeline;
                    self.window.rewind();
                    let old_block = self.located.block.clone();
                    self.located.block.generation_stamp = stamp;
                    return self.file.record_pipeline(old_block, &self.located).await;
                }
                Err(next) => fault = next,
            }
        }
    }

    fn drop_node(&mut self, fault: Fault) -> Result<()> {
        let (index, located) = (fault.culprit.unwrap_or(0), &mut self.located);
        let node = located.locations.remove(index);
        let (address, cause) = (node.id.transfer_address(), fault.cause);
        if located.locations.is_empty() {
            return Err(self.file.unwritable(format!("every DataNode of the block failed, last {address}: {cause}")));
        }
        tracing::warn!(path = ?self.file.path.as_str(), node = address, cause, "a write goes on without a DataNode");
        if index < located.storage_ids.len().min(located.storage_types.len()) {
            located.storage_ids.remove(index);
            located.storage_types.remove(index);
        }
        self.failed.push(node);
        Ok(())
    }
}

/// Asks for a pipeline through the block's nodes, after which their replicas carry `stamp`.
fn encode_request(file: &OpenFile, located: &LocatedBlock, stage: Stage, stamp: u64, window: &Window) -> Vec<u8> {
    // Here the length is how much room to reserve.
    let block = ExtendedBlock { length: Some(file.block_size_bytes), ..located.block.clone() };
    let base = BlockHeader { block, token: Some(located.token.clone()) };
    let request = WriteBlock {
        header: ClientHeader { base, client_name: file.holder() },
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
