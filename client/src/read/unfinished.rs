//! The length of a block that is still being written, which only its DataNodes know.

use howdah_wire::proto::hdfs::LocatedBlock;
use howdah_wire::proto::transfer::GetReplicaVisibleLengthRequest;
use howdah_wire::{DfsPath, Kind, rpc};

use crate::{Client, Error, Result};

/// How much of the block its whole pipeline has acknowledged. A reader never takes silence for an empty block, which
/// would hide flushed bytes.
pub(super) async fn visible_bytes(client: &Client, path: &DfsPath, block: &LocatedBlock) -> Result<u64> {
    let request = GetReplicaVisibleLengthRequest { block: block.block.clone() };
    let mut causes = Vec::new();
    for node in &block.locations {
        let datanode = client.datanode_rpc(&node.id);
        let address = datanode.address();
        match tokio::time::timeout(client.config().socket_timeout, datanode.call(&request)).await {
            Ok(Ok(response)) => return Ok(response.length),
            // The writer has yet to reach this node.
            Ok(Err(rpc::Error::Remote(refusal))) if refusal.kind == Kind::ReplicaNotFound => {}
            Ok(Err(error)) => causes.push(format!("{address}: {error}")),
            Err(_) => causes.push(format!("{address}: no answer")),
        }
    }
    if causes.is_empty() && block.block.length() == 0 {
        return Ok(0);
    }
    causes.insert(0, "no DataNode tells the length of the block that is being written".to_owned());
    Err(Error::Unreadable { path: path.clone(), offset_bytes: block.offset, cause: causes.join("; ") })
}
