//! The IPC port, where readers learn the length of an open replica, small blocks travel, and the NameNode gives orders.

use std::sync::Arc;

use howdah_gate::Audience;
use howdah_wire::{
    Kind,
    proto::node::FenceRequest,
    proto::small_block::GetBlockRequest,
    proto::transfer::{GetReplicaVisibleLengthRequest, GetReplicaVisibleLengthResponse},
    rpc::{self, Call, Method},
};
use tokio::net::TcpListener;

use crate::{node::Node, small_blocks::SmallBlocks, store, transfer, upkeep::Upkeep};

pub(crate) async fn serve_ipc(node: Arc<Node>, transfers: Arc<transfer::Server>, listener: TcpListener) {
    let mut router = rpc::Router::new();
    router.mount(GetReplicaVisibleLengthRequest::PROTOCOL, Audience::Files, Arc::clone(&node));
    router.mount(FenceRequest::PROTOCOL, Audience::Nodes, Arc::new(Upkeep { node: Arc::clone(&node), transfers }));
    router.mount(GetBlockRequest::PROTOCOL, Audience::Files, Arc::new(SmallBlocks::start(&node)));
    rpc::serve(listener, router, node.gate.clone(), node.stop.clone()).await;
}

impl rpc::Service for Node {
    fn call(self: Arc<Self>, call: Call<'_>) {
        if call.method() != GetReplicaVisibleLengthRequest::NAME {
            return call.unknown();
        }
        call.answer(|request: GetReplicaVisibleLengthRequest, _| {
            match self.block(&request.block).and_then(|block| self.store.visible_bytes(block)) {
                Ok(length) => Ok(GetReplicaVisibleLengthResponse { length }),
                Err(error @ store::Error::NotFound(_)) => Err(Kind::ReplicaNotFound.because(error.to_string())),
                Err(error) => Err(Kind::Io.because(error.to_string())),
            }
        });
    }
}
