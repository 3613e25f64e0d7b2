//! The next step for one finished block: which nodes are to do what, and how urgently.
//!
//! A lone replica is not copied while it is in dispute, since it would vote twice. Nothing is dropped here: a surplus
//! calls for an inspection, and only its findings can lead to an order.

use std::time::Instant;

use super::{
    BlockHealth, Cluster, lot,
    replicas::{Claim, Condition},
};
use crate::ids::{BlockId, BlockVersion, NodeId};

/// Most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Urgency {
    /// One more failure could lose the block.
    LastReplica,
    /// A replica may be bad, or may be needed.
    Doubt,
    TwoReplicas,
    Short,
    Misplaced,
    Surplus,
    Balance,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Task {
    /// From the first node to the second.
    Copy,
    /// Every node checks its replica, and gives its digest.
    Inspect,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Need {
    pub(super) urgency: Urgency,
    pub(super) task: Task,
    /// The block waits in the backlog of the first.
    pub(super) nodes: Vec<NodeId>,
}

impl BlockHealth {
    /// A block that is being written is left alone.
    pub(super) fn needs_nothing(&self) -> bool {
        let is_amiss = self.is_under_replicated() || self.is_over_replicated() || self.is_misplaced;
        self.is_open || (!is_amiss && self.damaged + self.stale + self.disputed == 0)
    }
}

impl Cluster {
    /// What can be done now for a block that is amiss. Where there is a choice, it falls on the nodes of `crew`.
    pub(super) fn need(&self, block: BlockVersion, health: BlockHealth, crew: &[NodeId], now: Instant) -> Option<Need> {
        let id = block.id;
        let sources: Vec<_> = self.replicas.holders(id).filter(|&node| self.is_ready(node, now)).collect();
        let doubted: Vec<_> = (self.replicas.claims(id).iter())
            .filter(|claim| claim.is_in_doubt(block) && self.is_ready(claim.node, now))
            .collect();
        let is_disputed = doubted.iter().any(|claim| claim.condition == Condition::Disputed);
        let mut examined: Vec<_> = doubted.iter().map(|claim| claim.node).collect();
        if is_disputed {
            examined.extend(&sources);
        }
        if !examined.is_empty() {
            examined.sort_unstable();
            return Some(Need { urgency: Urgency::Doubt, task: Task::Inspect, nodes: examined });
        }
        if health.disputed > 0 && health.readable < 2 {
            return None;
        }
        self.copy_for(block, health, &sources, crew, now)
            .or_else(|| self.surplus_of(block, health, &sources, crew, now))
    }

    fn copy_for(
        &self,
        block: BlockVersion,
        health: BlockHealth,
        sources: &[NodeId],
        crew: &[NodeId],
        now: Instant,
    ) -> Option<Need> {
        let urgency = match health.readable {
            _ if !health.is_under_replicated() => health.is_misplaced.then_some(Urgency::Misplaced)?,
            1 => Urgency::LastReplica,
            2 => Urgency::TwoReplicas,
            _ => Urgency::Short,
        };
        let source = self.likeliest(block.id, sources.iter().copied(), crew, now)?;
        let counted: Vec<_> = self.replicas.holders(block.id).filter(|&node| self.counts(node, now)).collect();
        let targets = (self.writable_nodes(block.length.get(), now))
            .filter(|&(id, _)| self.can_take(id, block, now))
            // Copies within the rack would only be dropped again.
            .filter(|(_, node)| urgency != Urgency::Misplaced || self.misfit(&counted, node).0 == 0);
        let (target, _) = targets.min_by_key(|&(id, node)| {
            let work = &node.workload;
            let is_busy = work.jobs >= self.policy.streams_max;
            // Only a second rack matters here. Where a third replica goes is a matter of a pipeline's speed.
            let misfit = self.misfit(&counted, node);
            let misfit = (if health.racks > 1 { 0 } else { misfit.0 }, misfit.1);
            (work.recent_failure(now), misfit, !crew.contains(&id), is_busy, lot(block.id.get(), id))
        })?;
        Some(Need { urgency, task: Task::Copy, nodes: vec![source, target] })
    }

    /// Whether a copy would be of use on this node. It takes the place of a damaged or an earlier replica.
    pub(super) fn can_take(&self, node: NodeId, block: BlockVersion, now: Instant) -> bool {
        let gives_way = |claim: Claim| {
            (claim.version.stamp, claim.version.length) <= (block.stamp, block.length)
                && !matches!(claim.condition, Condition::Leaving | Condition::Disputed)
        };
        self.is_ready(node, now)
            && !self.replicas.is_holder(block.id, node)
            && self.replicas.claim(block.id, node).is_none_or(gives_way)
    }

    /// The inspection that must come before useless or excess replicas are dropped: of one that stays, and of the good
    /// ones that go, in case it is they that have the right bytes.
    fn surplus_of(
        &self,
        block: BlockVersion,
        health: BlockHealth,
        sources: &[NodeId],
        crew: &[NodeId],
        now: Instant,
    ) -> Option<Need> {
        let excess = self.excess(block.id, health.wanted, |_| true, now);
        if excess.is_empty() && self.useless(block, now).next().is_none() {
            return None;
        }
        let keepers = sources.iter().copied().filter(|node| !excess.contains(node) && self.is_in_service(*node));
        let keeper = self.likeliest(block.id, keepers, crew, now)?;
        Some(Need { urgency: Urgency::Surplus, task: Task::Inspect, nodes: [excess, vec![keeper]].concat() })
    }

    /// The replicas that are certainly no good, on nodes that can be told so.
    pub(super) fn useless(&self, block: BlockVersion, now: Instant) -> impl Iterator<Item = &Claim> {
        self.replicas.claims(block.id).iter().filter(move |claim| {
            claim.condition != Condition::Leaving && !claim.is_in_doubt(block) && self.is_ready(claim.node, now)
        })
    }

    /// The good replicas to drop, out of those that are `eligible`. Only nodes that were heard from lately count.
    pub(super) fn excess(
        &self,
        block: BlockId,
        wanted: usize,
        eligible: impl Fn(NodeId) -> bool,
        now: Instant,
    ) -> Vec<NodeId> {
        let mut staying = self.dependable_holders(block, now).collect::<Vec<_>>();
        let mut excess = Vec::new();
        while staying.len() > wanted
            && let Some(victim) = self.victim(&staying, wanted, &eligible)
        {
            staying.retain(|&node| node != victim);
            excess.push(victim);
        }
        excess
    }

    pub(super) fn dependable_holders(&self, block: BlockId, now: Instant) -> impl Iterator<Item = NodeId> {
        self.replicas.holders(block).filter(move |&node| self.is_in_service(node) && self.is_ready(node, now))
    }

    /// The fullest of the holders, unless that would leave all others in one rack.
    pub(super) fn victim(
        &self,
        holders: &[NodeId],
        wanted: usize,
        eligible: impl Fn(NodeId) -> bool,
    ) -> Option<NodeId> {
        let racks_needed = self.rack_count(holders.iter().copied()).min(wanted).min(2);
        let can_go =
            |victim| self.rack_count(holders.iter().copied().filter(move |&node| node != victim)) >= racks_needed;
        let fullness = |id| self.node(id).map_or(0.0, super::Node::fullness);
        (holders.iter().copied().filter(|&node| eligible(node) && can_go(node)))
            .max_by(|&left, &right| fullness(left).total_cmp(&fullness(right)).then(left.cmp(&right)))
    }

    /// The node to give work on a block to: not one that has just failed, and else always the same.
    fn likeliest(
        &self,
        block: BlockId,
        nodes: impl Iterator<Item = NodeId>,
        crew: &[NodeId],
        now: Instant,
    ) -> Option<NodeId> {
        nodes.min_by_key(|&id| {
            (
                self.node(id).and_then(|node| node.workload.recent_failure(now)),
                !crew.contains(&id),
                lot(block.get(), id),
            )
        })
    }
}
