//! What the NameNode asks of this node: the two halves of a block's recovery, and copying and dropping replicas.

use std::sync::Arc;

use howdah_wire::{
    Kind,
    proto::{
        hdfs::Empty,
        node::{CopyRequest, DropRequest, FenceRequest, Replica, SealRequest},
    },
    rpc::{self, Call, Method},
};

use crate::{node::Node, store::Block, transfer};

type Failure = Box<dyn std::error::Error>;

pub(crate) struct Upkeep {
    pub(crate) node: Arc<Node>,
    pub(crate) transfers: Arc<transfer::Server>,
}

impl rpc::Service for Upkeep {
    fn call(self: Arc<Self>, call: Call<'_>) {
        match call.method() {
            FenceRequest::NAME => self.on_disk(call, |Self { node, .. }, request: FenceRequest| {
                node.check_cluster(&request.cluster_id, request.block_id)?;
                Ok(node.store.fence(Block { id: request.block_id, stamp: request.recovery_stamp })?)
            }),
            SealRequest::NAME => self.on_disk(call, |upkeep, request: SealRequest| {
                upkeep.node.store.seal(upkeep.replica(&request.cluster_id, request.replica)?)?;
                Ok(Empty {})
            }),
            CopyRequest::NAME => self.on_disk(call, |upkeep, request: CopyRequest| {
                let replica = upkeep.replica(&request.cluster_id, request.replica)?;
                upkeep.transfers.copy(&request.cluster_id, replica, &request.target.ok_or("no target was named")?)?;
                Ok(Empty {})
            }),
            DropRequest::NAME => self.on_disk(call, |upkeep, request: DropRequest| {
                upkeep.node.store.discard(upkeep.replica(&request.cluster_id, request.replica)?)?;
                Ok(Empty {})
            }),
            _ => call.unknown(),
        }
    }
}

impl Upkeep {
    fn on_disk<M: Method + Send + 'static>(
        self: Arc<Self>,
        call: Call<'_>,
        work: fn(&Self, M) -> Result<M::Response, Failure>,
    ) {
        call.spawn(|request, _| async move {
            let node = Arc::clone(&self.node);
            node.on_disk(move |_| work(&self, request).map_err(|error| Kind::Io.because(error.to_string()))).await
        });
    }

    fn replica(&self, cluster_id: &str, replica: Option<Replica>) -> Result<Replica, Failure> {
        let replica = replica.ok_or("no replica was named")?;
        self.node.check_cluster(cluster_id, replica.block_id)?;
        Ok(replica)
    }
}
