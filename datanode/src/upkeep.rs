//! What the NameNode asks of this node: the two halves of a block's recovery, and copying and inspecting replicas.
//!
//! Small replicas are copied in batches, over the target's IPC port. A large one has a connection to its transfer port.

use std::{
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_wire::{
    Exception, Kind,
    proto::{
        hdfs::{DatanodeId, Empty},
        node::{
            CopyReplicasRequest, CopyReplicasResponse, FenceRequest, InspectRequest, InspectResponse, Replica,
            SealRequest, StoreRequest, StoreResponse, store_request::Stored,
        },
    },
    rpc::{self, Call, Method},
};
use tokio::time::{sleep, timeout};

use crate::{
    node::Node,
    store::{Block, News},
    transfer,
};

/// One call, and one write and one sync at a target that has no clients.
const BATCH_BYTES: usize = 1 << 20;
const REPLICAS_PER_BATCH_MAX: usize = 512;

type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Upkeep {
    pub(crate) node: Arc<Node>,
    pub(crate) transfers: Arc<transfer::Server>,
}

impl rpc::Service for Upkeep {
    fn call(self: Arc<Self>, call: Call<'_>) {
        match call.method() {
            FenceRequest::NAME => self.on_disk(call, |node, request: FenceRequest| {
                check_registration(node, request.registration)?;
                Ok(node.store.fence(Block { id: request.block_id, stamp: request.recovery_stamp })?)
            }),
            SealRequest::NAME => self.on_disk(call, |node, request: SealRequest| {
                check_registration(node, request.registration)?;
                node.store.seal(request.replica.ok_or("no replica was named")?)?;
                Ok(Empty {})
            }),
            InspectRequest::NAME => self.on_disk(call, |node, InspectRequest { registration, replicas }| {
                check_registration(node, registration)?;
                let sound = replicas.into_iter().filter_map(|it| node.store.inspect(it, &node.stop)).collect();
                Ok(InspectResponse { sound })
            }),
            StoreRequest::NAME => self.on_disk(call, store),
            CopyReplicasRequest::NAME => {
                call.spawn(|request, _| async move { self.copy(request).await.map_err(exception) })
            }
            _ => call.unknown(),
        }
    }
}

impl Upkeep {
    fn on_disk<M: Method + Send + 'static>(&self, call: Call<'_>, work: fn(&Node, M) -> Result<M::Response, Failure>) {
        let node = Arc::clone(&self.node);
        call.spawn(|request, _| async move { node.on_disk(move |node| work(node, request)).await.map_err(exception) });
    }

    async fn copy(self: Arc<Self>, request: CopyReplicasRequest) -> Result<CopyReplicasResponse, Failure> {
        let CopyReplicasRequest { registration, replicas, target } = request;
        let (node, target) = (&self.node, target.ok_or("no target was named")?);
        check_registration(node, registration)?;
        let cluster_id = node.cluster_id.get().cloned().unwrap_or_default();
        let (mut copied, mut rest) = (Vec::new(), replicas.into_iter());
        let client =
            node.rpc_client(&SocketAddr::new(target.ip_address.parse()?, target.ipc_port.try_into()?).to_string());
        while rest.len() > 0 {
            let (small, large);
            ((small, large), rest) = node.on_disk(move |node| (next_batch(node, &mut rest), rest)).await;
            match self.send_small(&client, StoreRequest { cluster_id: cluster_id.clone(), replicas: small }).await {
                Ok(stored) => copied.extend(stored),
                Err(error) => {
                    tracing::warn!("cannot copy replicas to the DataNode {}: {error}", target.transfer_address());
                    break;
                }
            }
            if let Some(replica) = large {
                let (upkeep, cluster_id, target) = (Arc::clone(&self), cluster_id.clone(), target.clone());
                copied.extend(node.on_disk(move |_| upkeep.send_large(&cluster_id, replica, &target)).await);
            }
        }
        Ok(CopyReplicasResponse { copied })
    }

    /// The blocks that the target took. They were verified here, so a refusal says nothing against them.
    async fn send_small(&self, client: &rpc::Client, request: StoreRequest) -> Result<Vec<u64>, Failure> {
        if request.replicas.is_empty() {
            return Ok(Vec::new());
        }
        let bytes = request.replicas.iter().map(|it| it.data.len() as u64).sum();
        let delay = self.node.copy_pace.lock().delay(Instant::now(), bytes);
        if delay > Duration::ZERO {
            sleep(delay).await;
        }
        let StoreResponse { refused, cause } =
            timeout(self.node.tuning.pipeline_timeout(1), client.call(&request)).await??;
        if !refused.is_empty() {
            tracing::info!(count = refused.len(), cause, "a DataNode refused copies");
        }
        let sent = request.replicas.iter().filter_map(|it| Some(it.replica?.block_id));
        Ok(sent.filter(|block_id| !refused.contains(block_id)).collect())
    }

    /// The block, if the target took it.
    fn send_large(&self, cluster_id: &str, replica: Replica, target: &DatanodeId) -> Option<u64> {
        let outcome = self.transfers.copy(cluster_id, replica, target);
        outcome.map(|()| replica.block_id).inspect_err(|error| doubt(&self.node, replica, error)).ok()
    }
}

/// Reads small replicas until they fill a batch, or a large one is next.
fn next_batch(node: &Node, replicas: &mut impl Iterator<Item = Replica>) -> (Vec<Stored>, Option<Replica>) {
    let (mut batch, mut batch_bytes) = (Vec::new(), 0);
    while batch_bytes < BATCH_BYTES
        && batch.len() < REPLICAS_PER_BATCH_MAX
        && let Some(replica) = replicas.next()
    {
        match node.store.pack(replica) {
            Ok(Some(stored)) => {
                batch_bytes += stored.data.len();
                batch.push(stored);
            }
            Ok(None) => return (batch, Some(replica)),
            Err(error) => doubt(node, replica, &error),
        }
    }
    (batch, None)
}

/// Has a replica that could not be copied checked, and reported as it is.
fn doubt(node: &Node, replica: Replica, error: &dyn std::error::Error) {
    tracing::info!(block = replica.block_id, %error, "cannot copy a replica");
    node.store.suspects.add(replica.block_id);
    node.store.tell(News::Changed(replica.block_id));
}

fn store(node: &Node, StoreRequest { cluster_id, replicas }: StoreRequest) -> Result<StoreResponse, Failure> {
    let first = replicas.first().and_then(|it| it.replica).unwrap_or_default();
    node.check_cluster(&cluster_id, first.block_id)?;
    let (refused, causes): (_, Vec<_>) = node.store.receive_packed(&replicas).into_iter().unzip();
    Ok(StoreResponse { refused, cause: causes.into_iter().next().unwrap_or_default() })
}

fn check_registration(node: &Node, registration: u64) -> Result<(), Failure> {
    let is_obeyed = node.allegiance.lock().obeys(registration);
    if is_obeyed { Ok(()) } else { Err("this DataNode is not registered with the caller".into()) }
}

fn exception(error: Failure) -> Exception {
    Kind::Io.because(error.to_string())
}
