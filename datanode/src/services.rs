//! The two small ports: IPC, where readers learn the length of an open replica and the NameNode gives orders, and
//! the local socket, where readers on this host get a finalized replica's files.

use std::{io, sync::Arc};

use howdah_gate::Audience;
use howdah_wire::{
    Kind,
    proto::node::FenceRequest,
    proto::transfer::{GetReplicaVisibleLengthRequest, GetReplicaVisibleLengthResponse, OperationResponse, Status},
    rpc::{self, Call, Method},
    transfer::{
        Operation,
        short_circuit::{self, ReplicaFiles},
    },
};
use tokio::{
    io::AsyncReadExt,
    net::{TcpListener, UnixListener, UnixStream},
};

use crate::{node::Node, store, transfer, upkeep::Upkeep};

/// Accepting fails when descriptors run out, and trying again at once would spin.
const ACCEPT_PAUSE: std::time::Duration = std::time::Duration::from_millis(100);

pub(crate) async fn serve_ipc(node: Arc<Node>, transfers: Arc<transfer::Server>, listener: TcpListener) {
    let mut router = rpc::Router::new();
    router.mount(GetReplicaVisibleLengthRequest::PROTOCOL, Audience::Files, Arc::clone(&node));
    router.mount(FenceRequest::PROTOCOL, Audience::Nodes, Arc::new(Upkeep { node: Arc::clone(&node), transfers }));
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

pub(crate) fn start_short_circuit(node: &Arc<Node>) {
    match short_circuit::listen(&node.id.uuid) {
        Ok(listener) => node.spawn(serve_short_circuit(Arc::clone(node), listener)),
        Err(error) => tracing::warn!(%error, "cannot open the local socket, so readers on this host will use TCP"),
    }
}

async fn serve_short_circuit(node: Arc<Node>, listener: UnixListener) {
    while let Some(accepted) = node.stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, _)) => {
                let exchange = tokio::time::timeout(node.tuning.keepalive, hand_over(Arc::clone(&node), stream));
                let exchange = node.stop.clone().run_until_cancelled_owned(exchange);
                node.spawn(async move {
                    if let Some(Ok(Err(error))) = exchange.await {
                        tracing::debug!(%error, "a local reader went away");
                    }
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a local reader");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn hand_over(node: Arc<Node>, mut stream: UnixStream) -> io::Result<()> {
    let outcome = requested_files(&node, &mut stream).await;
    short_circuit::answer(&mut stream, outcome.map_err(|error| OperationResponse::failure(Status::Error, error))).await
}

async fn requested_files(node: &Arc<Node>, stream: &mut UnixStream) -> io::Result<ReplicaFiles> {
    let mut bytes = Vec::with_capacity(256);
    let operation = loop {
        if stream.read_buf(&mut bytes).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if let Some((operation, _)) = Operation::decode(&bytes)? {
            break operation;
        }
    };
    node.gate.admit(short_circuit::trust(stream), Audience::Files).map_err(io::Error::other)?;
    let Operation::ShortCircuit(request) = operation else {
        return Err(io::Error::other("the local socket only hands out files; use the transfer port"));
    };
    node.on_disk(move |node| node.store.files(node.block(&request.header.block)?)).await.map_err(io::Error::other)
}
