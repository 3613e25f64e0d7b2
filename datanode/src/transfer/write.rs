//! Setting up a write: this node's replica first, then the rest of the pipeline, then one reply for all of them.

use howdah_wire::{
    checksum::Checksum,
    proto::{
        hdfs::ChecksumType,
        transfer::{OperationResponse, Stage, Status, WriteBlock},
    },
};

use super::{End, copy, downstream::Neighbours, pipeline::Pipeline, refuse, socket::Socket};
use crate::{
    node::Node,
    rules::Refusal,
    store::{self, Recovery, Writer},
};

pub(super) fn serve(
    node: &Node,
    neighbours: &Neighbours,
    upstream: &mut Socket,
    request: &WriteBlock,
) -> Result<(), End> {
    if let Ok(Stage::TransferOpen | Stage::TransferFinalized) = Stage::try_from(request.stage) {
        return copy::receive(node, upstream, request);
    }
    let (writer, checksum) = prepare(node, request).map_err(|response| refuse(upstream, &response))?;
    let mut downstream = neighbours.extend_pipeline(request).map_err(|response| refuse(upstream, &response))?;
    upstream.send_message(&OperationResponse::success())?;
    if let Some(writer) = writer {
        downstream = Pipeline::new(upstream, downstream, writer, checksum).run()?;
    }
    neighbours.keep(downstream);
    Ok(())
}

/// Readies the replica. Returns its writer, unless no packets follow, and the checksum that they will carry.
fn prepare<'a>(node: &'a Node, request: &WriteBlock) -> Result<(Option<Writer<'a>>, Checksum), Box<OperationResponse>> {
    let failure = |status, cause: &dyn ToString| Box::new(OperationResponse::failure(status, cause.to_string()));
    let refused = |error: store::Error| match error {
        store::Error::Refused(Refusal::Exists(_)) => failure(Status::ErrorExists, &error),
        store::Error::Full => {
            let trash = node.trash_bytes.lock().map(|bytes| format!(" (the trash holds {bytes} bytes)"));
            failure(Status::Error, &format!("{error}{}", trash.unwrap_or_default()))
        }
        _ => failure(Status::Error, &error),
    };
    let checksum = Checksum::try_from(request.checksum).map_err(|error| failure(Status::ErrorInvalid, &error))?;
    let block = node.block(&request.header.base.block).map_err(refused)?;
    let recovery = Recovery {
        block,
        new_stamp: request.latest_generation_stamp,
        acknowledged_bytes: request.min_bytes_received,
        sent_bytes: request.max_bytes_received,
    };
    let writer = match Stage::try_from(request.stage) {
        // A writer may send no sums, but no replica is stored without.
        Ok(Stage::Create) if checksum.kind() == ChecksumType::None => {
            node.store.create(block, Checksum::default()).map(Some)
        }
        Ok(Stage::Create) => node.store.create(block, checksum).map(Some),
        Ok(Stage::StreamingRecovery) => node.store.resume(recovery).map(Some),
        Ok(Stage::CloseRecovery) => node.store.recover_close(recovery).map(|()| None),
        Ok(Stage::Append | Stage::AppendRecovery) => node.store.append(recovery).map(Some),
        Ok(Stage::Streaming | Stage::Close | Stage::TransferOpen | Stage::TransferFinalized) | Err(_) => {
            return Err(failure(Status::ErrorInvalid, &format!("a write cannot start at stage {}", request.stage)));
        }
    };
    Ok((writer.map_err(refused)?, checksum))
}
