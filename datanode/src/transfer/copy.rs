//! Copying a replica to another node, for a pipeline that has lost a member or a block that lacks a replica.
//!
//! The sender opens a write at one of the two transfer stages, with the replica's stamp and length. After the reply it
//! sends packets as to a reader, with the stored sums, so damage at rest is found by the receiver and never spreads.
//! A second reply says whether the copy is durable.

use std::{io, time::Instant};

use howdah_wire::{
    checksum::{Checksum, malformed},
    proto::{
        hdfs::{DatanodeId, ExtendedBlock},
        node::Replica,
        transfer::{BlockHeader, ClientHeader, OperationResponse, Stage, Status, TransferBlock, WriteBlock},
    },
    transfer::{Operation, decode_message},
};

use super::{End, Server, batch::Batch, downstream::Downstream, read::send_packets, refuse, socket::Socket};
use crate::{
    node::Node,
    store::{self, Snapshot},
};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Store(#[from] store::Error),
    #[error(transparent)]
    Stream(#[from] io::Error),
    #[error("cannot copy block {block_id} to the DataNode {address}: {cause}")]
    Target { block_id: u64, address: String, cause: io::Error },
}

impl Server {
    /// Copies a finalized replica that is exactly `wanted`.
    pub(crate) fn copy(&self, cluster_id: &str, wanted: Replica, target: &DatanodeId) -> Result<(), Error> {
        self.send_copy(cluster_id, wanted.block_id, &self.node.store.exactly(wanted)?, target)
    }

    /// Copies all that is stored, which may be more than was acknowledged: the writer's recovery allows for that.
    pub(super) fn transfer(&self, socket: &Socket, request: &TransferBlock) -> Result<(), End> {
        let block = &request.header.base.block;
        let snapshot = self.node.block(block).and_then(|block| self.node.store.snapshot(block));
        let outcome = snapshot.map_err(Error::from).and_then(|snapshot| {
            (request.targets.iter())
                .try_for_each(|to| self.send_copy(&block.pool_id, block.block_id, &snapshot, &to.inside_id()))
        });
        conclude(socket, outcome.inspect_err(|_| self.node.store.suspects.add(block.block_id)))
    }

    fn send_copy(
        &self,
        cluster_id: &str,
        block_id: u64,
        snapshot: &Snapshot,
        target: &DatanodeId,
    ) -> Result<(), Error> {
        let Snapshot { stamp, is_finalized, source } = snapshot;
        let length = Some(source.length_bytes);
        let block = ExtendedBlock { pool_id: cluster_id.to_owned(), block_id, generation_stamp: *stamp, length };
        let request = WriteBlock {
            header: ClientHeader { base: BlockHeader { block, token: None }, client_name: String::new() },
            stage: if *is_finalized { Stage::TransferFinalized } else { Stage::TransferOpen }.into(),
            checksum: source.checksum.into(),
            ..WriteBlock::default()
        };
        let mut operation = Vec::new();
        Operation::Write(request).encode(&mut operation);
        let accepted = |response: OperationResponse| {
            if response.is_success() { Ok(()) } else { Err(io::Error::other(response.message().to_owned())) }
        };
        let exchange = || {
            let (mut socket, response) =
                self.neighbours.ask(target, &operation, self.node.tuning.pipeline_timeout(1))?;
            accepted(response)?;
            let delay = |bytes| self.node.copy_pace.lock().delay(Instant::now(), bytes);
            send_packets(&socket, Vec::new(), source, 0..source.length_bytes, source.checksum, delay)?;
            accepted(socket.read(socket.timeout, decode_message)?)?;
            self.neighbours.keep(Some(Downstream { socket, address: target.transfer_address() }));
            Ok(())
        };
        exchange().map_err(|cause| Error::Target { block_id, address: target.transfer_address(), cause })
    }
}

pub(super) fn receive(node: &Node, socket: &mut Socket, request: &WriteBlock) -> Result<(), End> {
    let outcome = take_in(node, socket, request);
    conclude(socket, outcome)
}

fn take_in(node: &Node, socket: &mut Socket, request: &WriteBlock) -> Result<(), Error> {
    let (block, checksum) = (&request.header.base.block, Checksum::try_from(request.checksum)?);
    if checksum.sums_bytes(1) == 0 || !request.targets.is_empty() {
        return Err(malformed("a copy comes with its sums, and goes to one node").into());
    }
    let wanted = node.block(block)?.with_length(block.length());
    let mut copy = node.store.receive(wanted, checksum, request.stage() == Stage::TransferFinalized)?;
    socket.send_message(&OperationResponse::success())?;
    loop {
        let batch = Batch::split(socket.received(), checksum)?;
        batch.verify(checksum)?;
        copy.append(&batch.pieces)?;
        let Batch { heads, size_bytes, missing_bytes, .. } = batch;
        socket.consume(size_bytes);
        if heads.last().is_some_and(|head| head.last) {
            return Ok(copy.install()?);
        }
        let began = Instant::now();
        if size_bytes > 0 && copy.make_way()? {
            // Clients get at least half of the disk's time.
            socket.rest(began.elapsed())?;
        }
        socket.await_more(missing_bytes)?;
    }
}

fn conclude(socket: &Socket, outcome: Result<(), Error>) -> Result<(), End> {
    outcome.map_err(|error| refuse(socket, &OperationResponse::failure(Status::Error, error)))?;
    Ok(socket.send_message(&OperationResponse::success())?)
}
