//! Soft state: which DataNodes are there, and what they hold. It is rebuilt from their reports after every start.
//!
//! These are decisions only; time is an argument. A deletion is ordered only for a block that belongs to no file, or
//! for a replica that was dropped from a pipeline, and only once the durable state says so.

mod nodes;
mod placement;
mod recovery;
mod replicas;
mod replication;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Instant,
};

use howdah_wire::proto::node;
pub(crate) use nodes::{Health, Node, Patience};
pub(crate) use placement::Wish;
pub(crate) use recovery::{Verdict, decide};
pub(crate) use replicas::Condition;
pub(crate) use replication::Step;

use self::replicas::{Claim, Replicas};
use crate::{
    ids::{BlockId, BlockVersion, GenerationStamp, NodeId},
    state::{Event, State},
};

pub(crate) struct Cluster {
    /// Every node that has registered since the start, unless it was displaced or expelled.
    nodes: BTreeMap<NodeId, Option<Node>>,
    pub(crate) replicas: Replicas,
    /// Blocks that may have too many or too few replicas.
    pub(crate) misreplicated: BTreeSet<BlockId>,
    pub(crate) patience: Patience,
}

/// A node holds a block that this NameNode never handed out, so the NameNode is older than the node's data.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct FromTheFuture(pub(crate) BlockVersion);

/// How the finished blocks are doing.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Census {
    pub(crate) missing: u64,
    pub(crate) missing_with_one_replica: u64,
    pub(crate) under_replicated: u64,
}

impl Cluster {
    pub(crate) fn new(patience: Patience) -> Self {
        Self { nodes: BTreeMap::new(), replicas: Replicas::default(), misreplicated: BTreeSet::new(), patience }
    }

    pub(crate) fn node(&self, id: NodeId) -> Option<&Node> {
        self.nodes.get(&id)?.as_ref()
    }

    pub(crate) fn node_mut(&mut self, id: NodeId) -> Option<&mut Node> {
        self.nodes.get_mut(&id)?.as_mut()
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().filter_map(|(&id, node)| Some((id, node.as_ref()?)))
    }

    pub(crate) fn living_nodes(&self, now: Instant) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes().filter(move |(_, node)| node.health(now, self.patience) != Health::Dead)
    }

    pub(crate) fn is_alive(&self, id: NodeId, now: Instant) -> bool {
        self.node(id).is_some_and(|node| node.health(now, self.patience) != Health::Dead)
    }

    /// Takes a node's registration in place of any earlier one, and of any other node's at that address.
    /// Returns true if it may be on record with good replicas. The caller forgets those, in steps.
    pub(crate) fn register(&mut self, id: NodeId, node: Node) -> bool {
        for other in self.nodes.values_mut() {
            other.take_if(|other| other.ip == node.ip && other.id.transfer_port == node.id.transfer_port);
        }
        self.replicas.forget_claims(id);
        self.nodes.insert(id, Some(node)).is_some()
    }

    pub(crate) fn expel(&mut self, id: NodeId) -> Node {
        self.nodes.get_mut(&id).and_then(Option::take).expect("only a registered node is expelled")
    }

    /// Follows a change of the durable state.
    pub(crate) fn handle_event(&mut self, event: Event) {
        match event {
            Event::Finished(version) => self.replicas.settle(version),
            Event::Reopened(version) => self.replicas.unsettle(version),
            Event::Misreplicated(block) => {
                self.misreplicated.insert(block);
            }
            Event::Freed { block, pipeline } => {
                let mut nodes = self.replicas.remove_block(block);
                nodes.extend(pipeline);
                nodes.sort_unstable();
                nodes.dedup();
                nodes.into_iter().for_each(|node| self.order_deletion(node, block, u64::MAX));
            }
            Event::LeftBehind { block, stamp, node } => {
                self.replicas.remove(block, node);
                self.order_deletion(node, block, stamp.get());
            }
        }
    }

    /// Takes in what a node says that it holds.
    pub(crate) fn handle_replica(
        &mut self,
        state: &State,
        node: NodeId,
        version: BlockVersion,
        condition: Condition,
    ) -> Result<(), FromTheFuture> {
        let block = version.id;
        // After its full report a node reports only what was just written to it, and a client can make up an id.
        if !state.has_issued(block) && self.node(node).is_some_and(|node| !node.has_reported) {
            return Err(FromTheFuture(version));
        }
        let claim = Claim { node, version, condition };
        if state.files.blocks.get(block).is_none() {
            self.order_deletion(node, block, version.stamp.get());
        } else if self.replicas.claims(block).contains(&Claim { condition: Condition::Damaged, ..claim }) {
            // It is still the replica that a reader complained of.
        } else if self.known_stamp(state, node, block).is_some_and(|known| version.stamp < known) {
            // The report was overtaken by a recovery or a copy.
        } else if condition == Condition::Finalized
            && version == state.files.version(block)
            && state.pipeline_of(block).is_none()
        {
            self.replicas.add_holder(block, node);
        } else {
            self.replicas.add_claim(claim);
        }
        Ok(())
    }

    fn known_stamp(&self, state: &State, node: NodeId, block: BlockId) -> Option<GenerationStamp> {
        let claimed =
            self.replicas.claims(block).iter().find(|claim| claim.node == node).map(|claim| claim.version.stamp);
        claimed.or_else(|| {
            self.replicas.holders(block).any(|holder| holder == node).then(|| state.files.version(block).stamp)
        })
    }

    /// The living nodes with a good replica, those that were heard from lately first.
    pub(crate) fn best_holders(&self, block: BlockId, now: Instant) -> Vec<NodeId> {
        let mut nodes: Vec<_> = self.replicas.holders(block).filter(|&node| self.is_alive(node, now)).collect();
        nodes.sort_by_key(|&id| self.node(id).map(|node| node.health(now, self.patience)));
        nodes
    }

    pub(crate) fn handle_loss(&mut self, node: NodeId, block: BlockId) {
        self.replicas.remove(block, node);
    }

    /// Takes a reader's word that a replica is damaged. It is kept, and offered when there is no better one.
    /// Returns whether it counted as good until now.
    pub(crate) fn handle_damage(&mut self, state: &State, node: NodeId, block: BlockId) -> bool {
        let was_good = self.replicas.holders(block).any(|holder| holder == node);
        if was_good {
            self.replicas.add_claim(Claim { node, version: state.files.version(block), condition: Condition::Damaged });
        }
        was_good
    }

    /// Whether `node` has reported a finalized replica that is exactly `version`.
    pub(crate) fn has_finalized(&self, node: NodeId, version: BlockVersion) -> bool {
        self.replicas.claims(version.id).contains(&Claim { node, version, condition: Condition::Finalized })
    }

    /// The living nodes to which a reader of `block` can be sent, and whether all of those are known to be damaged.
    pub(crate) fn readable_at(&self, state: &State, block: BlockVersion, now: Instant) -> (Vec<NodeId>, bool) {
        let alive = |node: &NodeId| self.is_alive(*node, now);
        let sound: Vec<_> = match state.pipeline_of(block.id) {
            Some(pipeline) => pipeline.iter().copied().filter(alive).collect(),
            None => self.replicas.holders(block.id).filter(alive).collect(),
        };
        if !sound.is_empty() {
            return (sound, false);
        }
        let damaged = self.replicas.claims(block.id).iter().filter(|claim| claim.condition == Condition::Damaged);
        let damaged: Vec<_> = damaged.map(|claim| claim.node).filter(alive).collect();
        let any = !damaged.is_empty();
        (damaged, any)
    }

    /// Adds one page of blocks to a census.
    pub(crate) fn count_page(&self, state: &State, page: u64, now: Instant, census: &mut Census) {
        for (_, count, wanted) in self.replica_counts(state, page, now) {
            census.missing += u64::from(count == 0);
            census.missing_with_one_replica += u64::from(count == 0 && wanted == 1);
            census.under_replicated += u64::from(0 < count && count < wanted);
        }
    }

    /// A node that is absent now will report the replica when it comes back, and be told then.
    fn order_deletion(&mut self, node: NodeId, block: BlockId, generation_stamp: u64) {
        if let Some(node) = self.node_mut(node) {
            node.deletions.push(node::Replica { block_id: block.get(), generation_stamp, length: 0 });
        }
    }
}
