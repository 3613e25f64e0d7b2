//! The scrubber reads every finalized replica once a period, and a suspect one at once.
//!
//! A pass goes through a volume in the order of block ids, at a set rate, and far below that while clients use the
//! volume. At the end it follows new replicas, so they soon have a digest too. A restart goes on where the pass was.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use tokio::time::sleep;

use crate::{
    node::{Node, now_ms},
    pace::Pace,
    store::{Finding, Inspection, News, Volume},
    tuning::Scrubbing,
};

/// A replica may cost a seek, in which a disk would have read this much.
const REPLICA_COST_BYTES: u64 = 64 << 10;
/// While clients use a volume, the rate is this much lower. The default then is Hadoop's 1 MiB/s.
const BUSY_SLOWDOWN: u64 = 8;
/// How often a pass that has caught up looks for new replicas.
const REST_MAX: Duration = Duration::from_secs(5);
/// Readers can make a sound replica suspect again and again.
const SUSPECT_BYTES_PER_SECOND: u64 = 256 << 20;

/// Where a volume's pass is.
struct Pass {
    volume: usize,
    period_ms: u64,
    began_ms: Option<u64>,
    next_id: u64,
    inspection: Option<Inspection>,
}

pub(crate) async fn scrub(node: Arc<Node>, number: usize, Scrubbing { bytes_per_second, period }: Scrubbing) {
    let (volume, rest) = (&node.store.volumes()[number], REST_MAX.min(period));
    let (mut pace, period_ms) = (Pace::new(bytes_per_second), period.as_millis().try_into().unwrap_or(u64::MAX));
    let (began_ms, next_id) = volume.digests.progress().unzip();
    let mut pass = Pass { volume: number, period_ms, began_ms, next_id: next_id.unwrap_or(0), inspection: None };
    let mut cost_bytes = None;
    while volume.is_working() {
        let slowdown = if volume.is_busy() { BUSY_SLOWDOWN } else { 1 };
        let pause = cost_bytes.map_or(rest, |cost_bytes| pace.delay(Instant::now(), cost_bytes * slowdown));
        if !pause.is_zero() {
            sleep(pause).await;
        }
        (cost_bytes, pass) = node.on_disk(move |node| (pass.step(node), pass)).await;
    }
}

impl Pass {
    /// Reads some more, and says what that cost. Nothing, if there was nothing to read.
    fn step(&mut self, node: &Node) -> Option<u64> {
        let mut inspection = match self.inspection.take() {
            Some(inspection) => inspection,
            None => {
                let block_id = self.next_block(&node.store.volumes()[self.volume])?;
                let Some(inspection) = node.store.begin_inspection(block_id) else { return Some(REPLICA_COST_BYTES) };
                inspection
            }
        };
        let read_bytes = inspection.step();
        node.scrubbed_bytes.fetch_add(read_bytes, Ordering::Relaxed);
        if !inspection.is_finished() {
            self.inspection = Some(inspection);
        } else {
            if let Finding::Sound(digest) = node.store.conclude(inspection, true) {
                node.store.tell(News::Scrubbed(Box::new(digest)));
            }
            node.scrubbed_replicas.fetch_add(1, Ordering::Relaxed);
        }
        Some(read_bytes.max(REPLICA_COST_BYTES))
    }

    fn next_block(&mut self, volume: &Volume) -> Option<u64> {
        let first_from = |block_id| volume.finalized_from(block_id, 1).first().map(|replica| replica.block_id);
        let now_ms = now_ms();
        // A clock that was set back must not put the next pass off.
        let is_over = |began_ms: u64| now_ms.abs_diff(began_ms) >= self.period_ms && first_from(self.next_id).is_none();
        if self.began_ms.is_none_or(is_over) {
            first_from(0)?;
            if let Err(error) = volume.begin_pass(now_ms) {
                tracing::debug!(%error, "this pass of the scrubber will not be on record");
            }
            (self.began_ms, self.next_id) = (Some(now_ms), 0);
        }
        let block_id = first_from(self.next_id)?;
        self.next_id = block_id.saturating_add(1);
        Some(block_id)
    }
}

pub(crate) async fn check_suspects(node: Arc<Node>) {
    let mut pace = Pace::new(SUSPECT_BYTES_PER_SECOND);
    loop {
        let block_id = node.store.suspects.next().await;
        let check = move |node: &Node| {
            let inspection = node.store.begin_inspection(block_id)?;
            let length_bytes = inspection.replica().length;
            node.store.finish(inspection, &node.stop);
            Some(length_bytes)
        };
        let cost_bytes = node.on_disk(check).await.unwrap_or(0).max(REPLICA_COST_BYTES);
        sleep(pace.delay(Instant::now(), cost_bytes)).await;
    }
}
