//! What a writer's calls wait for, and when a silent writer loses its files.
//!
//! Renewals are soft state: after a start, every holder has its full time again. Past the soft limit another client may
//! take a file over, and past the hard limit the NameNode closes it.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Cluster,
    replicas::{Claim, Condition},
};
use crate::{
    core::HOLD_TIME_MAX,
    ids::{BlockVersion, InodeId, NodeId},
    state::State,
};

/// DataNodes report before they acknowledge, so all reports of a pipeline are due at once. After this, one will do.
const STRAGGLER_TIME_MAX: Duration = Duration::from_secs(1);

/// When each holder of a lease last renewed it, or else was first seen by [`Self::review`].
#[derive(Default)]
pub(crate) struct Renewals(HashMap<Arc<str>, Instant>);

impl Renewals {
    pub(crate) fn renew(&mut self, holder: &str, now: Instant) {
        self.0.get_mut(holder).into_iter().for_each(|renewed| *renewed = now);
    }

    pub(crate) fn silence_of(&self, holder: &str, now: Instant) -> Duration {
        self.0.get(holder).map_or(Duration::ZERO, |&renewed| now.saturating_duration_since(renewed))
    }

    pub(crate) fn longest_silence(&self, now: Instant) -> Duration {
        self.0.values().min().map_or(Duration::ZERO, |&renewed| now.saturating_duration_since(renewed))
    }

    /// Follows the holders that the state has now, and returns the files that are due for recovery.
    pub(crate) fn review(&mut self, state: &State, hard_limit: Duration, now: Instant) -> Vec<InodeId> {
        let (earlier, mut due) = (std::mem::take(&mut self.0), Vec::new());
        for (file, lease) in state.files.leases.iter() {
            let renewed =
                *self.0.entry(Arc::clone(&lease.holder)).or_insert_with(|| *earlier.get(&lease.holder).unwrap_or(&now));
            due.extend(
                (now.saturating_duration_since(renewed) >= hard_limit || lease.recovery.is_some()).then_some(file),
            );
        }
        due
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    Arrived,
    Awaited,
    Overdue,
}

impl Cluster {
    /// Whether DataNodes have the block that a writer is about to finish. Anything else needs no wait.
    pub(crate) fn arrival(
        &self,
        state: &State,
        file: InodeId,
        block: Option<BlockVersion>,
        waited: Duration,
    ) -> Arrival {
        let is_current = |block: &BlockVersion| {
            block.length.get() > 0
                && state.last_block(file).is_some_and(|last| (last.id, last.stamp) == (block.id, block.stamp))
        };
        match (block.filter(is_current), state.files.pipeline(file)) {
            (Some(block), Some(pipeline)) => self.arrival_at(pipeline, block, waited),
            _ => Arrival::Arrived,
        }
    }

    /// Whether these nodes have reported a finalized replica that is exactly `version`, of a block that is unfinished.
    pub(crate) fn arrival_at(&self, nodes: &[NodeId], version: BlockVersion, waited: Duration) -> Arrival {
        let claims = self.replicas.claims(version.id);
        match nodes
            .iter()
            .filter(|&&node| claims.contains(&Claim { node, version, condition: Condition::Finalized }))
            .count()
        {
            0 if waited >= HOLD_TIME_MAX => Arrival::Overdue,
            0 => Arrival::Awaited,
            count if count < nodes.len() && waited < STRAGGLER_TIME_MAX => Arrival::Awaited,
            _ => Arrival::Arrived,
        }
    }
}
