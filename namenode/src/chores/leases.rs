//! Renewing leases, and recovering those whose holders have gone.
//!
//! Renewals are soft state: after a start, every holder has its full time again. Past the soft limit another client may
//! take a file over, and past the hard limit the NameNode closes it. A file has one recovery running at a time.

use std::{
    collections::HashMap,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use futures_util::{StreamExt, future::join_all, stream};
use howdah_wire::{
    Exception,
    proto::node::{FenceRequest, Replica, SealRequest},
};
use parking_lot::Mutex;

use super::ask;
use crate::{
    cluster::{Condition, Verdict, decide},
    core::{Core, HOLD_TIME_MAX},
    ids::{BlockLength, BlockVersion, GenerationStamp, InodeId, NodeId},
    state::{Operation, Outcome, State},
};

const CHECK_INTERVAL_MAX: Duration = Duration::from_secs(2);
/// A node that takes longer is left out of the recovery.
const NODE_TIME_MAX: Duration = Duration::from_secs(15);
const RECOVERIES_AT_ONCE_MAX: usize = 32;

#[derive(Default)]
pub(crate) struct Leases {
    /// When each holder of a lease last renewed it, or else was first seen by [`expire`].
    renewals: Mutex<HashMap<Arc<str>, Instant>>,
    /// Spares busy calls a look at the leases while every holder is on time.
    any_lapsed: AtomicBool,
    recovering: Mutex<foldhash::HashMap<InodeId, Weak<tokio::sync::Mutex<()>>>>,
}

impl Leases {
    pub(crate) fn renew(&self, holder: &str) {
        self.renewals.lock().get_mut(holder).into_iter().for_each(|renewed| *renewed = Instant::now());
    }

    pub(crate) fn any_lapsed(&self) -> bool {
        self.any_lapsed.load(Ordering::Relaxed)
    }

    pub(crate) fn silence_of(&self, holder: &str) -> Duration {
        self.renewals.lock().get(holder).map_or(Duration::ZERO, Instant::elapsed)
    }

    /// Follows the holders that the state has now, and returns the files that are due for recovery.
    fn review(&self, state: &State, soft_limit: Duration, hard_limit: Duration) -> Vec<InodeId> {
        let mut renewals = self.renewals.lock();
        let (earlier, now) = (std::mem::take(&mut *renewals), Instant::now());
        let (mut due, mut any_lapsed) = (Vec::new(), false);
        for (file, lease) in state.files.leases.iter() {
            let renewed = *renewals
                .entry(Arc::clone(&lease.holder))
                .or_insert_with(|| *earlier.get(&lease.holder).unwrap_or(&now));
            any_lapsed |= now - renewed >= soft_limit;
            due.extend((now - renewed >= hard_limit || lease.recovery.is_some()).then_some(file));
        }
        self.any_lapsed.store(any_lapsed, Ordering::Relaxed);
        due
    }

    fn turn_for(&self, file: InodeId) -> Arc<tokio::sync::Mutex<()>> {
        let mut recovering = self.recovering.lock();
        recovering.retain(|_, turn| turn.strong_count() > 0);
        let turn = recovering.get(&file).and_then(Weak::upgrade).unwrap_or_default();
        recovering.insert(file, Arc::downgrade(&turn));
        turn
    }
}

pub(super) async fn expire(core: Arc<Core>) {
    let (soft_limit, hard_limit) = (core.options.lease_soft_limit, core.options.lease_hard_limit);
    let interval = CHECK_INTERVAL_MAX.min(soft_limit.min(hard_limit) / 4);
    // Recoveries that fail are tried ever less often, since each costs a command.
    let (mut pause, mut next_attempt) = (interval, Instant::now());
    let mut running: Option<tokio::task::JoinHandle<usize>> = None;
    loop {
        tokio::time::sleep(interval).await;
        let due = core.leases.review(&core.state.read(), soft_limit, hard_limit);
        if let Some(ended) = running.take_if(|running| running.is_finished()) {
            pause = if ended.await.is_ok_and(|failures| failures == 0) {
                Duration::ZERO
            } else {
                (pause * 2).clamp(interval, hard_limit)
            };
            next_attempt = Instant::now() + pause;
        }
        if running.is_none() && !due.is_empty() && next_attempt <= Instant::now() && !core.is_in_safe_mode() {
            running = Some(tokio::spawn(recover_all(Arc::clone(&core), due)));
        }
    }
}

/// Returns how many stay open.
async fn recover_all(core: Arc<Core>, files: Vec<InodeId>) -> usize {
    let is_due = |core: &Core, holder: &str| core.leases.silence_of(holder) >= core.options.lease_hard_limit;
    let recoveries =
        stream::iter(files).map(|file| recover(&core, file, is_due)).buffer_unordered(RECOVERIES_AT_ONCE_MAX);
    let failures = recoveries.filter(|closed| std::future::ready(*closed != Ok(true))).count();
    core.stop.run_until_cancelled(failures).await.unwrap_or(0)
}

/// Finishes a recovery of the file that was begun, or begins one if `may_revoke` says so of its holder.
/// Returns whether the lease that the file had is gone.
pub(crate) async fn recover(
    core: &Core,
    file: InodeId,
    may_revoke: impl Fn(&Core, &str) -> bool,
) -> Result<bool, Exception> {
    let Some(holder) = core.state.read().files.leases.get(file).map(|lease| Arc::clone(&lease.holder)) else {
        return Ok(true);
    };
    let _turn = core.leases.turn_for(file).lock_owned().await;
    core.until(|core, waited| (waited >= HOLD_TIME_MAX || has_its_nodes(core, file)).then_some(())).await;
    let lease = core.state.read().files.leases.get(file).filter(|lease| lease.holder == holder).cloned();
    let Some(lease) = lease else { return Ok(true) };
    if lease.recovery.is_none() && !may_revoke(core, &holder) {
        return Ok(false);
    }
    let Outcome::Stamp(stamp) = core.run(Operation::Revoke { file, holder }).await? else { return Ok(true) };
    let Some((length, nodes)) = agree_on_last_block(core, file, stamp).await else { return Ok(false) };
    core.run(Operation::CloseRecovered { file, stamp, length, nodes }).await?;
    tracing::debug!(?file, "recovered a lease");
    Ok(true)
}

/// False while a node of the file's pipeline is absent and may be about to report.
fn has_its_nodes(core: &Core, file: InodeId) -> bool {
    let state = core.state.read();
    let cluster = core.cluster.read();
    let has_reported = |&node: &NodeId| cluster.node(node).is_some_and(|node| node.has_reported);
    state.files.pipeline(file).unwrap_or_default().iter().all(has_reported) || !core.expects_reports(&state, &cluster)
}

/// Fences the pipeline's replicas, and seals those that agree. Returns their length and their nodes.
async fn agree_on_last_block(core: &Core, file: InodeId, stamp: GenerationStamp) -> Option<(BlockLength, Vec<NodeId>)> {
    let (cluster_id, block, is_cut, pipeline) = {
        let state = core.state.read();
        let lease = state.files.leases.get(file)?;
        (state.cluster_id().to_owned(), state.last_block(file)?, lease.recovery?.is_cut, lease.pipeline.clone()?)
    };
    let registration = |node| core.cluster.read().node(node).map_or(0, |node| node.registration);
    let fence = |node| FenceRequest {
        cluster_id: cluster_id.clone(),
        block_id: block.id.get(),
        recovery_stamp: stamp.get(),
        registration: registration(node),
    };
    let answers =
        join_all(pipeline.iter().map(async |&node| (node, ask(core, node, &fence(node), NODE_TIME_MAX).await))).await;
    let (length, nodes) = match decide(block, is_cut, &answers) {
        Verdict::Wait => return None,
        Verdict::Drop => return Some((BlockLength::new(0), Vec::new())),
        Verdict::Seal { length_bytes, nodes } => (BlockLength::try_from(length_bytes).ok()?, nodes),
    };

    let sealed = BlockVersion { id: block.id, stamp, length };
    let seal = |node| SealRequest {
        cluster_id: cluster_id.clone(),
        replica: Some(Replica::from(sealed)),
        registration: registration(node),
    };
    let outcomes =
        join_all(nodes.iter().map(async |&node| ask(core, node, &seal(node), NODE_TIME_MAX).await.map(|_| node))).await;
    let nodes: Vec<NodeId> = outcomes.into_iter().flatten().collect();
    let state = core.state.read();
    let mut cluster = core.cluster.write();
    // Their own reports may come after the file is closed and read.
    nodes
        .iter()
        .for_each(|&node| cluster.handle_replica(&state, node, sealed, Condition::Finalized).unwrap_or_default());
    (!nodes.is_empty()).then_some((length, nodes))
}
