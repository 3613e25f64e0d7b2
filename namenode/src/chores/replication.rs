//! Has DataNodes copy and drop replicas until each block has as many as its file wants.
//!
//! Blocks are queued when their file's replication changes, and by a sweep of all blocks whenever the set of living
//! nodes does. A block has one step under way at a time.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use foldhash::HashSet;
use futures_util::{StreamExt, stream::FuturesUnordered};
use howdah_wire::proto::node::{CopyRequest, DropRequest};

use super::ask;
use crate::{
    cluster::{Condition, Step},
    core::Core,
    ids::{BlockId, NodeId},
};

/// Leaves most of the disks' time to clients.
const STEPS_AT_ONCE_MAX: usize = 4;
const STEP_TIME_MAX: Duration = Duration::from_secs(600);
const STEP_RETRY_PAUSE: Duration = Duration::from_secs(1);
const SWEEP_CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// Takes up blocks whose step failed or had no target.
const SWEEP_INTERVAL_MAX: Duration = Duration::from_secs(300);

pub(super) async fn follow_wishes(core: Arc<Core>) {
    let mut under_way = FuturesUnordered::new();
    let mut busy = HashSet::default();
    loop {
        while under_way.len() < STEPS_AT_ONCE_MAX && !core.is_in_safe_mode() {
            let Some(block) = core.cluster.write().misreplicated.pop_first() else { break };
            // One that is busy is looked at again when its step ends.
            if busy.insert(block) {
                under_way.push(take_step(&core, block));
            }
        }
        tokio::select! {
            Some((block, may_need_more)) = under_way.next() => {
                busy.remove(&block);
                core.cluster.write().misreplicated.extend(may_need_more.then_some(block));
            }
            () = core.blocks_queued.notified() => {}
        }
    }
}

async fn take_step(core: &Core, id: BlockId) -> (BlockId, bool) {
    tokio::task::consume_budget().await;
    let (cluster_id, step) = {
        let state = core.state.read();
        let turn = core.placements.fetch_add(1, Ordering::Relaxed);
        (state.cluster_id().to_owned(), core.cluster.write().next_step(&state, id, turn, Instant::now()))
    };
    let succeeded = match step {
        None => return (id, false),
        Some(Step::Drop { block, from }) => {
            ask(core, from, &DropRequest { cluster_id, replica: Some(block.into()) }, STEP_TIME_MAX).await.is_some()
        }
        Some(Step::Copy { block, from, to }) => {
            let target = core.cluster.read().node(to).map(|node| node.id.clone());
            let copied =
                ask(core, from, &CopyRequest { cluster_id, replica: Some(block.into()), target }, STEP_TIME_MAX).await;
            if copied.is_some() {
                let state = core.state.read();
                let mut cluster = core.cluster.write();
                // The copy has replaced whatever the node had.
                cluster.handle_loss(to, id);
                cluster.handle_replica(&state, to, block, Condition::Finalized).unwrap_or_default();
            }
            copied.is_some()
        }
    };
    if !succeeded {
        tokio::time::sleep(STEP_RETRY_PAUSE).await;
    }
    (id, succeeded)
}

pub(super) async fn sweep(core: Arc<Core>) {
    let mut last: (Vec<(NodeId, u64)>, Instant) = (Vec::new(), Instant::now());
    loop {
        tokio::time::sleep(SWEEP_CHECK_INTERVAL).await;
        let now = Instant::now();
        let (living, pages) = {
            let state = core.state.read();
            let cluster = core.cluster.read();
            let living: Vec<_> = cluster.living_nodes(now).map(|(id, node)| (id, node.registration)).collect();
            if core.expects_reports(&state, &cluster) || (living == last.0 && now - last.1 < SWEEP_INTERVAL_MAX) {
                continue;
            }
            (living, state.files.blocks.page_numbers())
        };
        for page in pages {
            {
                let state = core.state.read();
                core.cluster.write().sweep_page(&state, page, now);
            }
            tokio::task::consume_budget().await;
        }
        core.blocks_queued.notify_one();
        last = (living, now);
    }
}
