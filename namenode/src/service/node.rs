//! The calls that DataNodes make.
//!
//! A node is admitted only if it belongs to this cluster and has seen nothing that this NameNode has not. One that is
//! refused gets no orders, so a NameNode on an empty, foreign or older directory deletes nothing.

use std::{
    collections::BTreeMap,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_wire::{
    Exception, Kind,
    proto::node::*,
    rpc::{Call, Caller, Method, Service},
};
use parking_lot::Mutex;

use super::{
    addresses::{self, Whereabouts},
    namespace::identifier,
};
use crate::{
    cluster::{Cluster, Condition, FromTheFuture, Node},
    core::Core,
    ids::{BlockId, BlockVersion, NodeId},
    state::{Operation, State},
};

const DELETIONS_PER_HEARTBEAT_MAX: usize = 50_000;
/// Lets a burst of deletions gather into one reply.
const DELETION_DELAY: Duration = Duration::from_millis(20);
/// Clients and commands get the locks between two steps.
const REPLICAS_PER_STEP_MAX: usize = 512;

pub(super) struct NodeService {
    core: Arc<Core>,
    /// Why each node that is being turned away is, by uuid.
    refusals: Mutex<BTreeMap<String, String>>,
}

impl Service for NodeService {
    fn call(self: Arc<Self>, call: Call<'_>) {
        match call.method() {
            RegisterRequest::NAME => call.spawn(|request: RegisterRequest, caller| self.register(request, caller)),
            HeartbeatRequest::NAME => call.spawn(|request: HeartbeatRequest, _| self.heartbeat(request)),
            ReportRequest::NAME => call.answer(|request: ReportRequest, _| self.report(&request)),
            _ => call.unknown(),
        }
    }
}

impl NodeService {
    pub(super) fn new(core: Arc<Core>) -> Self {
        Self { core, refusals: Mutex::default() }
    }

    pub(super) fn refusals(&self) -> Vec<String> {
        self.refusals.lock().values().cloned().collect()
    }

    async fn register(
        self: Arc<Self>,
        request: RegisterRequest,
        caller: Arc<Caller>,
    ) -> Result<RegisterResponse, Exception> {
        let core = &self.core;
        let mut id = request.id.ok_or_else(|| Kind::IllegalArgument.because("A registration needs an id"))?;
        let Whereabouts { ip, shares_namenode_address } = (addresses::locate(&id.ip_address, &caller).await)
            .map_err(|objection| self.refuse(&id.uuid, &caller.address.ip().to_string(), &objection))?;
        id.ip_address = ip.to_string();

        let objection = objection(&core.state.read(), &request.cluster_id, request.seen.unwrap_or_default());
        if let Some(objection) = objection {
            return Err(self.refuse(&id.uuid, &id.transfer_address(), &objection));
        }
        if core.state.read().node_id(&id.uuid).is_none() {
            core.run(Operation::AdmitNode { uuid: identifier("A uuid", id.uuid.clone())? }).await?;
        }
        let node = core.state.read().node_id(&id.uuid).expect("members are never removed");
        self.refusals.lock().remove(&id.uuid);
        tracing::debug!(address = id.transfer_address(), "a DataNode registered");

        // The low bits say which node it is.
        let registration = crate::random_u64() << 16 | u64::from(node.0);
        let usage = request.usage.unwrap_or_default();
        let last_contact = Instant::now();
        let record = Node {
            id,
            outside: request.outside,
            ip,
            shares_namenode_address,
            registration,
            usage,
            last_contact,
            has_reported: false,
            deletions: Vec::new(),
        };
        if core.cluster.write().register(node, record) {
            let pages = core.cluster.read().replicas.page_numbers();
            for page in pages {
                {
                    let mut cluster = core.cluster.write();
                    registered(&mut cluster, registration)?;
                    cluster.replicas.forget_holder(node, page);
                }
                tokio::task::consume_budget().await;
            }
        }
        let state = core.state.read();
        Ok(RegisterResponse {
            cluster_id: state.cluster_id().to_owned(),
            position: Some(position(&state)),
            registration,
            forgiven: None,
        })
    }

    async fn heartbeat(self: Arc<Self>, request: HeartbeatRequest) -> Result<HeartbeatResponse, Exception> {
        let core = &self.core;
        {
            let mut cluster = core.cluster.write();
            let (_, node) = registered(&mut cluster, request.registration)?;
            (node.last_contact, node.usage) = (Instant::now(), request.usage.unwrap_or_default());
        }
        let deadline = tokio::time::Instant::now() + core.options.heartbeat_interval;
        loop {
            let ordered = pin!(core.deletions_ordered.notified());
            let delete = self.take_deletions(request.registration)?;
            if !delete.is_empty() || tokio::time::Instant::now() >= deadline {
                return Ok(HeartbeatResponse {
                    position: Some(position(&core.state.read())),
                    delete,
                    ..Default::default()
                });
            }
            if tokio::time::timeout_at(deadline, ordered).await.is_ok() {
                tokio::time::sleep(DELETION_DELAY).await;
            }
        }
    }

    fn take_deletions(&self, registration: u64) -> Result<Vec<Replica>, Exception> {
        let mut cluster = self.core.cluster.write();
        let (_, node) = registered(&mut cluster, registration)?;
        // Until its report is whole, the node may yet show that this NameNode is behind.
        let count = if node.has_reported { node.deletions.len().min(DELETIONS_PER_HEARTBEAT_MAX) } else { 0 };
        let delete = node.deletions.split_off(node.deletions.len() - count);
        node.deletions.shrink_to(2 * node.deletions.len());
        Ok(delete)
    }

    fn report(&self, request: &ReportRequest) -> Result<ReportResponse, Exception> {
        let core = &self.core;
        for (replicas, condition) in
            [(&request.finalized, Condition::Finalized), (&request.unfinished, Condition::Unfinished)]
        {
            replicas
                .chunks(REPLICAS_PER_STEP_MAX)
                .try_for_each(|step| self.take_in(request.registration, step, condition))?;
        }
        let mut cluster = core.cluster.write();
        let (id, node) = registered(&mut cluster, request.registration)?;
        node.last_contact = Instant::now();
        node.has_reported |= request.completes_full_report;
        if !node.deletions.is_empty() {
            core.deletions_ordered.notify_waiters();
        }
        request
            .lost
            .iter()
            .filter_map(|&block| BlockId::try_from(block).ok())
            .for_each(|block| cluster.handle_loss(id, block));
        drop(cluster);
        core.reported.notify_waiters();
        Ok(ReportResponse {})
    }

    fn take_in(&self, registration: u64, replicas: &[Replica], condition: Condition) -> Result<(), Exception> {
        let state = self.core.state.read();
        let mut cluster = self.core.cluster.write();
        let (id, _) = registered(&mut cluster, registration)?;
        for replica in replicas {
            // No NameNode hands out numbers past 48 bits, so such a replica is nobody's.
            let Ok(version) = BlockVersion::new(replica.block_id, replica.generation_stamp, replica.length) else {
                continue;
            };
            if let Err(FromTheFuture(block)) = cluster.handle_replica(&state, id, version, condition) {
                let node = cluster.expel(id);
                let objection = format!("it holds {block}, which this NameNode never made. {OLDER_DIRECTORY}");
                return Err(self.refuse(&node.id.uuid, &node.id.transfer_address(), &objection));
            }
        }
        Ok(())
    }

    fn refuse(&self, uuid: &str, address: &str, objection: &str) -> Exception {
        let message = format!("The DataNode at {address} is refused, and keeps its data: {objection}");
        if self.refusals.lock().insert(uuid.to_owned(), message.clone()).is_none() {
            tracing::warn!("{message}");
        }
        Kind::Io.because(message)
    }
}

const OLDER_DIRECTORY: &str = "The NameNode's directory seems to be an older copy; start it on the current one";

fn objection(state: &State, cluster_id: &str, seen: Position) -> Option<String> {
    if !cluster_id.is_empty() && cluster_id != state.cluster_id() {
        return Some(format!(
            "it belongs to cluster {cluster_id:?}, and this is {:?}. Start the NameNode on that cluster's directory, \
             or the DataNode on an empty one",
            state.cluster_id()
        ));
    }
    (seen.epoch != 0 && !state.descends_from(seen.epoch, seen.index))
        .then(|| format!("it has seen changes that this NameNode lacks. {OLDER_DIRECTORY}"))
}

fn registered(cluster: &mut Cluster, registration: u64) -> Result<(NodeId, &mut Node), Exception> {
    let id = NodeId(registration as u16);
    let node = cluster.node_mut(id).filter(|node| node.registration == registration);
    Ok((id, node.ok_or_else(|| Kind::UnregisteredNode.because("This DataNode must register again"))?))
}

fn position(state: &State) -> Position {
    Position { epoch: state.epoch(), index: state.index() }
}
