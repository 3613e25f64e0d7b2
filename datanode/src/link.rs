//! The link to the NameNode: register, report every replica, then heartbeat and report changes. Any failure starts
//! that over, so nothing that either side missed stays missed.
//!
//! A report describes replicas as they are when it is sent, and one is in flight at a time, so the NameNode never
//! hears an older state after a newer one. A deletion is obeyed only if it comes from the NameNode that registered this
//! node, and only once that NameNode's position is on disk.

use std::{convert::Infallible, io, path::PathBuf, sync::Arc, time::Duration};

use howdah_wire::{
    Kind,
    proto::node::{HeartbeatRequest, Position, RegisterRequest, RegisterResponse, Replica, ReportRequest},
    rpc::{self, Method},
};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, timeout},
};

use crate::{
    identity::{Distrust, Identity},
    node::Node,
    store::Block,
};

/// A refused connection costs microseconds, so a NameNode that starts is found at once.
const RETRY_PAUSE_MIN: Duration = Duration::from_millis(1);
const RETRY_PAUSE_MAX: Duration = Duration::from_millis(50);
/// A NameNode that turns this node away needs an operator first.
const REFUSAL_PAUSE: Duration = Duration::from_secs(1);
/// Roles start in any order, so a short absence is not worth a warning.
const ABSENCE_UNREMARKED: Duration = Duration::from_secs(2);
/// Far beyond the time for which a heartbeat is held.
const CALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Small enough that neither side holds a lock for more than about a millisecond.
const REPLICAS_PER_REPORT_MAX: usize = 4_096;
/// Past this many waiting batches of deletions, heartbeats wait for the disk.
const ORDERS_WAITING_MAX: usize = 1_024;
/// Deletions come in bursts. Waiting one out saves copying replicas that are about to go.
const COMPACTION_DELAY: Duration = Duration::from_millis(500);

#[derive(Debug, thiserror::Error)]
enum Break {
    #[error(transparent)]
    Call(#[from] rpc::Error),
    #[error("it did not answer in {} s", CALL_TIMEOUT.as_secs())]
    Silent,
    #[error("it has restarted")]
    Restarted,
    #[error(transparent)]
    Distrust(#[from] Distrust),
    #[error("cannot store what it said: {0}")]
    Disk(#[from] io::Error),
}

impl Break {
    /// Whether trying again is likely to be enough.
    fn passes(&self) -> bool {
        match self {
            Self::Call(rpc::Error::Remote(exception)) => exception.kind == Kind::UnregisteredNode,
            Self::Call(error) => !error.is_about_secret(),
            Self::Silent | Self::Restarted => true,
            Self::Distrust(_) | Self::Disk(_) => false,
        }
    }
}

pub(crate) struct Link {
    node: Arc<Node>,
    address: String,
    identity: Identity,
    identity_path: PathBuf,
    orders: mpsc::Sender<Vec<Replica>>,
}

impl Link {
    /// `changes` yields the ids of blocks whose replica has changed.
    pub(crate) fn start(
        node: Arc<Node>,
        address: String,
        identity: Identity,
        identity_path: PathBuf,
        changes: mpsc::UnboundedReceiver<u64>,
    ) {
        let (orders, given) = mpsc::channel(ORDERS_WAITING_MAX);
        let link = Self { node: Arc::clone(&node), address, identity, identity_path, orders };
        let work = (link.keep_up(changes), delete(Arc::clone(&node), given), compact(Arc::clone(&node)));
        let stop = node.stop.clone();
        node.spawn(async move {
            stop.run_until_cancelled(async { tokio::join!(work.0, work.1, work.2) }).await;
        });
    }

    async fn keep_up(mut self, mut changes: mpsc::UnboundedReceiver<u64>) {
        let (mut lost_at, mut complaint) = (Instant::now(), String::new());
        loop {
            // A new client has a new connection, so nothing that was sent before can arrive after what follows.
            let client = rpc::Client::new(&self.address, "datanode")
                .proving(self.node.gate.credential())
                .with_patience(Duration::ZERO);
            let cause = match self.register(&client).await {
                Err(cause) => cause,
                Ok(registered) => {
                    tracing::debug!(namenode = self.address, uuid = self.identity.uuid, "registered");
                    let Err(cause) = tokio::select! {
                        ended = report(Arc::clone(&self.node), &client, registered.registration, &mut changes) => ended,
                        ended = self.heartbeat(&client, &registered) => ended,
                    };
                    (lost_at, complaint) = (Instant::now(), String::new());
                    cause
                }
            };
            if (!cause.passes() || lost_at.elapsed() > ABSENCE_UNREMARKED) && complaint != cause.to_string() {
                complaint = cause.to_string();
                tracing::warn!("the DataNode is waiting for the NameNode at {}: {complaint}", self.address);
            }
            sleep(if cause.passes() {
                lost_at.elapsed().clamp(RETRY_PAUSE_MIN, RETRY_PAUSE_MAX)
            } else {
                REFUSAL_PAUSE
            })
            .await;
        }
    }

    async fn register(&mut self, client: &rpc::Client) -> Result<RegisterResponse, Break> {
        let request = RegisterRequest {
            id: Some(self.node.id.clone()),
            outside: self.node.outside.clone(),
            cluster_id: self.node.cluster_id.get().cloned().unwrap_or_default(),
            seen: self.identity.seen(),
            usage: Some(self.node.usage()),
            ..RegisterRequest::default()
        };
        let registered = call(client, &request).await?;
        self.remember(&registered.cluster_id, registered.position.unwrap_or_default()).await?;
        self.node.cluster_id.get_or_init(|| registered.cluster_id.clone());
        Ok(registered)
    }

    async fn remember(&mut self, cluster_id: &str, position: Position) -> Result<(), Break> {
        let identity = self.identity.hear(cluster_id, position)?;
        if identity != self.identity {
            let path = self.identity_path.clone();
            self.identity = self.node.on_disk(move |_| identity.save(&path).map(|()| identity)).await?;
        }
        Ok(())
    }

    async fn heartbeat(&mut self, client: &rpc::Client, registered: &RegisterResponse) -> Result<Infallible, Break> {
        loop {
            let request = HeartbeatRequest { registration: registered.registration, usage: Some(self.node.usage()) };
            let response = call(client, &request).await?;
            let position = response.position.unwrap_or_default();
            if position.epoch != registered.position.unwrap_or_default().epoch {
                return Err(Break::Restarted);
            }
            self.remember(&registered.cluster_id, position).await?;
            if !response.delete.is_empty() {
                self.orders.send(response.delete).await.expect("the two halves of the link end together");
            }
        }
    }
}

/// Sends the full report a page at a time, with changes riding along, and then changes alone.
async fn report(
    node: Arc<Node>,
    client: &rpc::Client,
    registration: u64,
    changes: &mut mpsc::UnboundedReceiver<u64>,
) -> Result<Infallible, Break> {
    let mut changed = node.store.open_blocks();
    let mut page_start = Some(0);
    loop {
        if page_start.is_none() || !changes.is_empty() {
            changes.recv_many(&mut changed, REPLICAS_PER_REPORT_MAX).await;
        }
        let mut request = ReportRequest { registration, ..ReportRequest::default() };
        changed.drain(..).for_each(|block_id| node.store.describe(block_id, &mut request));
        if let Some(start) = page_start {
            let page = node.store.finalized_from(start, REPLICAS_PER_REPORT_MAX);
            page_start = page.get(REPLICAS_PER_REPORT_MAX - 1).and_then(|last| last.block_id.checked_add(1));
            request.completes_full_report = page_start.is_none();
            request.finalized.extend(page);
        }
        call(client, &request).await?;
    }
}

async fn call<M: Method>(client: &rpc::Client, request: &M) -> Result<M::Response, Break> {
    Ok(timeout(CALL_TIMEOUT, client.call(request)).await.map_err(|_| Break::Silent)??)
}

async fn delete(node: Arc<Node>, mut orders: mpsc::Receiver<Vec<Replica>>) {
    while let Some(order) = orders.recv().await {
        let blocks: Vec<_> = order.into_iter().map(Block::from).collect();
        if let Err(error) = node.on_disk(move |node| node.store.delete(&blocks)).await {
            tracing::error!(%error, "cannot delete freed replicas");
        }
    }
}

/// Returns the space that dead records take in segments, starting with what the last run left.
async fn compact(node: Arc<Node>) {
    loop {
        sleep(COMPACTION_DELAY).await;
        while (node.on_disk(|node| node.store.compact_one()).await)
            .inspect_err(|error| tracing::error!(%error, "cannot compact a segment"))
            .unwrap_or(false)
        {}
        node.store.waste().await;
    }
}
