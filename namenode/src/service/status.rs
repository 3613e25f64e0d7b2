//! How the cluster is doing, for people and monitors.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use howdah_wire::{
    Exception,
    proto::{
        hdfs::{
            FsStats, GetDatanodeReportRequest, GetDatanodeReportResponse, ReplicatedBlockStats,
            get_datanode_report_request::Filter,
        },
        howdah::{ClusterStatus, ClusterStatusRequest, DatanodeStatus},
    },
    rpc::Caller,
};

use super::{node::NodeService, view};
use crate::{
    cluster::{Census, Cluster},
    core::{Core, HOLD_TIME_MAX, now_ms},
    ids::InodeId,
    state::State,
};

/// A census that took long is reused for this many times as long, so that asking often costs a twentieth of a core.
const CENSUS_REUSE_FACTOR: u32 = 20;
/// A census quicker than this is never reused.
const CENSUS_TIME_NEGLIGIBLE: Duration = Duration::from_millis(20);

pub(super) struct Status {
    core: Arc<Core>,
    nodes: Arc<NodeService>,
    /// The last census, and until when it may be reused.
    census: tokio::sync::Mutex<(Census, Instant)>,
}

impl Status {
    pub(super) fn new(core: Arc<Core>, nodes: Arc<NodeService>) -> Self {
        Self { core, nodes, census: tokio::sync::Mutex::new((Census::default(), Instant::now())) }
    }

    pub(super) fn datanode_report(
        &self,
        request: GetDatanodeReportRequest,
        caller: &Caller,
    ) -> GetDatanodeReportResponse {
        let (cluster, now) = (self.core.cluster.read(), Instant::now());
        let wanted = cluster.nodes().filter(|&(id, _)| match request.filter() {
            Filter::All => true,
            Filter::Live => cluster.is_alive(id, now),
            Filter::Dead => !cluster.is_alive(id, now),
            Filter::Retiring | Filter::EnteringMaintenance | Filter::InMaintenance => false,
        });
        GetDatanodeReportResponse { datanodes: wanted.map(|(_, node)| view::datanode(node, caller)).collect() }
    }

    pub(super) async fn fs_stats(self: Arc<Self>) -> Result<FsStats, Exception> {
        let census = self.census().await;
        let cluster = self.core.cluster.read();
        let mut stats = FsStats {
            under_replicated_blocks: census.under_replicated,
            corrupt_blocks: cluster.replicas.damaged_count() as u64,
            missing_blocks: census.missing,
            ..FsStats::default()
        };
        for (_, node) in cluster.living_nodes(Instant::now()) {
            stats.capacity += node.usage.capacity_bytes;
            stats.used += node.usage.used_bytes;
            stats.remaining += node.usage.remaining_bytes;
        }
        Ok(stats)
    }

    pub(super) async fn block_stats(self: Arc<Self>) -> Result<ReplicatedBlockStats, Exception> {
        let census = self.census().await;
        let cluster = self.core.cluster.read();
        Ok(ReplicatedBlockStats {
            under_replicated: census.under_replicated,
            corrupt: cluster.replicas.damaged_count() as u64,
            missing: census.missing,
            missing_with_one_replica: census.missing_with_one_replica,
            // A node that has any is refused.
            in_future: 0,
            pending_deletion: cluster.nodes().map(|(_, node)| node.orders_pending() as u64).sum(),
        })
    }

    pub(super) async fn cluster_status(
        self: Arc<Self>,
        request: ClusterStatusRequest,
        caller: Arc<Caller>,
    ) -> Result<ClusterStatus, Exception> {
        let core = &self.core;
        let patience = Duration::from_millis(request.wait_until_writable_ms.into()).min(HOLD_TIME_MAX);
        core.until(|core, waited| {
            let state = core.state.read();
            let cluster = core.cluster.read();
            let in_service = cluster.living_nodes(Instant::now()).filter(|(_, node)| node.has_reported).count();
            let is_over = match request.wait_for_datanodes {
                0 => obstacle(core, &state, &cluster).is_none(),
                // Waiting cannot help a node that was refused.
                wanted => in_service >= wanted as usize || !self.nodes.refusals().is_empty(),
            };
            (is_over || waited >= patience).then_some(())
        })
        .await;

        let census = self.census().await;
        let state = core.state.read();
        let (cluster, now) = (core.cluster.read(), Instant::now());
        let totals = state.files.weight(&state.tree, InodeId::ROOT);
        let mut warnings = self.nodes.refusals();
        let absent =
            state.members().filter(|&(id, member)| !member.duty.has_left() && cluster.node(id).is_none()).count();
        if absent > 0 {
            warnings.push(format!(
                "{absent} of {} DataNodes have not registered since the NameNode started",
                state.members().len()
            ));
        }
        Ok(ClusterStatus {
            cluster_id: state.cluster_id().to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            started_ms: now_ms().saturating_sub(core.started.elapsed().as_millis() as u64),
            not_writable: obstacle(core, &state, &cluster).unwrap_or_default(),
            warnings,
            file_count: totals.files.cast_unsigned(),
            directory_count: totals.directories.cast_unsigned(),
            open_file_count: totals.open_files.cast_unsigned(),
            block_count: state.files.blocks.len() as u64,
            missing_block_count: census.missing,
            under_replicated_block_count: census.under_replicated,
            corrupt_replica_count: cluster.replicas.damaged_count() as u64,
            datanodes: (cluster.nodes())
                .map(|(id, node)| DatanodeStatus {
                    info: Some(view::datanode(node, &caller)),
                    live: node.has_reported && cluster.is_alive(id, now),
                })
                .collect(),
            superuser: core.users.system().name.to_string(),
        })
    }

    /// Counts the blocks that are at risk, a page at a time.
    async fn census(&self) -> Census {
        let mut last = self.census.lock().await;
        let began = Instant::now();
        if began >= last.1 {
            let mut census = Census::default();
            let pages = self.core.state.read().files.blocks.page_numbers();
            for page in pages {
                {
                    let state = self.core.state.read();
                    self.core.cluster.read().count_page(&state, page, began, &mut census);
                }
                tokio::task::consume_budget().await;
            }
            *last = (census, began + began.elapsed().saturating_sub(CENSUS_TIME_NEGLIGIBLE) * CENSUS_REUSE_FACTOR);
        }
        last.0
    }
}

/// Why a write would fail or be held now.
fn obstacle(core: &Core, state: &State, cluster: &Cluster) -> Option<String> {
    if let Err(safe_mode) = core.require_writable() {
        return Some(safe_mode.message);
    }
    let (block_bytes, now) = (core.options.block_bytes, Instant::now());
    let is_short = cluster.writable_nodes(block_bytes, now).count() < core.options.replication.into();
    view::obstacle_to_writing(state, cluster, block_bytes, now).or_else(|| {
        (is_short && core.expects_reports(state, cluster)).then(|| "some DataNodes have not reported yet".to_owned())
    })
}
