//! What a node does unasked. Each volume has its own tasks, so a slow disk delays no other, and they end with it.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{Instant, sleep};

use crate::{node::Node, scrubber};

/// How soon a volume that has gone, or has room again, is noticed without any client's help.
const TENDING_INTERVAL: Duration = Duration::from_secs(1);
/// Deletions come in bursts. Waiting one out saves copying replicas that are about to go.
const COMPACTION_DELAY: Duration = Duration::from_millis(500);
/// Compaction that found no room waits for some to return.
const COMPACTION_RETRY_PAUSE: Duration = Duration::from_secs(3);

pub(crate) fn start(node: &Arc<Node>) {
    node.spawn_until_stopped(scrubber::check_suspects(Arc::clone(node)));
    for volume in 0..node.store.volumes().len() {
        node.spawn_until_stopped(tend(Arc::clone(node), volume));
        node.spawn_until_stopped(compact(Arc::clone(node), volume));
        if let Some(scrubbing) = node.tuning.scrubbing {
            node.spawn_until_stopped(scrubber::scrub(Arc::clone(node), volume, scrubbing));
        }
    }
}

async fn tend(node: Arc<Node>, number: usize) {
    while node.store.volumes()[number].is_working() {
        sleep(TENDING_INTERVAL).await;
        node.on_disk(move |node| node.store.volumes()[number].tend()).await;
    }
}

/// Returns the space that dead records take in segments, starting with what the last run left.
async fn compact(node: Arc<Node>, number: usize) {
    let (volume, mut has_complained) = (&node.store.volumes()[number], false);
    sleep(COMPACTION_DELAY).await;
    while volume.is_working() {
        let began = Instant::now();
        match node.on_disk(move |node| node.store.volumes()[number].compact_one()).await {
            Ok(true) => {
                node.compacted_segments.fetch_add(1, Ordering::Relaxed);
                has_complained = false;
                if volume.is_busy() {
                    sleep(began.elapsed()).await;
                }
            }
            Ok(false) => {
                volume.waste().await;
                sleep(COMPACTION_DELAY).await;
            }
            Err(error) => {
                if !std::mem::replace(&mut has_complained, true) {
                    tracing::warn!(%error, "cannot compact a segment for now");
                }
                sleep(COMPACTION_RETRY_PAUSE).await;
            }
        }
    }
}
