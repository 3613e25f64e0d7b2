//! What happens when a NameNode starts on an empty, foreign or older directory.
//!
//! A node of another cluster is refused. One that has seen more of this cluster's history than the NameNode has is
//! *ahead*. It is let in, so that files can be read, but from then on nothing changes and no node is given an order,
//! until the NameNode is started on the right directory or an operator accepts the loss.

use std::collections::BTreeSet;

use super::Cluster;
use crate::{
    ids::{BlockVersion, NodeId},
    state::{LostHistory, State},
};

pub(crate) const BEHIND: &str = "The NameNode is read-only, because DataNodes have seen changes that it lacks: its \
    directory is an older copy. Nothing has been deleted. Start it on the current directory, or give those changes up \
    with `howdah admin accept-restore`";

/// No cluster counts this far, so a client made such a number up. Moving past it would leave no numbers to give.
const NUMBER_PLAUSIBLE_MAX: u64 = 1 << 47;

#[derive(Default)]
pub(crate) struct Ahead {
    pub(crate) nodes: BTreeSet<NodeId>,
    pub(crate) lost: LostHistory,
}

/// Why a node that says it belongs to `cluster_id` is refused, if it is.
pub(crate) fn objection(state: &State, cluster_id: &str) -> Option<String> {
    (!cluster_id.is_empty() && cluster_id != state.cluster_id()).then(|| {
        format!(
            "it belongs to cluster {cluster_id:?}, and this is {:?}. Start the NameNode on that cluster's directory, \
             or the DataNode on an empty one",
            state.cluster_id()
        )
    })
}

impl Cluster {
    pub(crate) fn is_behind(&self) -> bool {
        self.ahead.is_some()
    }

    pub(crate) fn ahead(&self) -> Option<&Ahead> {
        self.ahead.as_ref()
    }

    pub(super) fn note_lost_epoch(&mut self, node: NodeId, epoch: u64) {
        let epochs = &mut self.note_ahead(node).epochs;
        if !epochs.contains(&epoch) {
            epochs.push(epoch);
        }
    }

    /// Takes in a replica that this NameNode never made. Returns whether it shows that its node is ahead.
    pub(super) fn note_stranger(&mut self, state: &State, node: NodeId, version: BlockVersion) -> bool {
        // After its full report a node reports only what was just written to it, and a client can make up an id.
        let is_old = self.is_behind() || self.node(node).is_some_and(|node| !node.has_reported);
        let is_plausible = version.id.get().max(version.stamp.get()) < NUMBER_PLAUSIBLE_MAX;
        let is_ahead = is_old && is_plausible && !state.has_forgiven_stamp(version.stamp);
        if is_ahead {
            let lost = self.note_ahead(node);
            lost.last_block = lost.last_block.max(version.id.get());
            lost.last_stamp = lost.last_stamp.max(version.stamp.get());
        }
        is_ahead
    }

    fn note_ahead(&mut self, node: NodeId) -> &mut LostHistory {
        if self.ahead.is_none() {
            tracing::warn!(first = self.node(node).map(|node| node.id.transfer_address()), "{BEHIND}");
        }
        let ahead = self.ahead.get_or_insert_default();
        ahead.nodes.insert(node);
        &mut ahead.lost
    }

    /// Every node reports again, and what it has of the lost history is then set aside.
    pub(super) fn end_restore(&mut self) {
        self.ahead = None;
        self.nodes().map(|(id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.unregister(id));
    }
}
