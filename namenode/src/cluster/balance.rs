//! Evening out how full the nodes are, while nothing else needs doing.
//!
//! A move is only an extra copy: the block then has one too many, and the fullest holder drops its own in the usual
//! way. A round plans a bounded number of moves, none of which takes a node past the cluster's average. The next round
//! waits until heartbeats have told what they came to.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use foldhash::HashMap;

use super::{
    Cluster, Task,
    needs::{Need, Urgency},
};
use crate::{
    ids::{BlockId, NodeId},
    state::State,
};

const MOVES_PER_ROUND_MAX: usize = 4_096;
/// After a round that found nothing to move, for this many heartbeats. Five minutes by default.
const FRUITLESS_PAUSE_HEARTBEATS: u32 = 100;
/// After the last job, until every node has told its usage.
const SETTLING_HEARTBEATS: u32 = 3;

pub(super) struct Balancer {
    /// The source and the target of each move that has not begun.
    moves: HashMap<BlockId, [NodeId; 2]>,
    round: Option<Round>,
    next_round: Instant,
    /// The page before which the last round stopped.
    next_page: u64,
}

struct Round {
    /// How many bytes each node has above its share, or below it.
    surplus_bytes: BTreeMap<NodeId, i64>,
    is_fruitful: bool,
    pages: std::vec::IntoIter<u64>,
}

impl Balancer {
    pub(super) fn new(now: Instant) -> Self {
        Self { moves: HashMap::default(), round: None, next_round: now, next_page: 0 }
    }

    pub(super) fn forget_move(&mut self, block: BlockId) {
        self.moves.remove(&block);
    }

    fn pause(&mut self, pause: Duration, now: Instant) {
        self.next_round = self.next_round.max(now + pause);
    }
}

impl Cluster {
    /// The move that is planned for a healthy block, if it can still be made.
    pub(super) fn move_of(&self, block: BlockId, now: Instant) -> Option<Need> {
        let &[source, target] = self.balancer.moves.get(&block)?;
        let is_possible = self.dependable_holders(block, now).any(|holder| holder == source)
            && self.is_in_service(target)
            && self.is_ready(target, now)
            && !self.replicas.is_holder(block, target)
            && self.replicas.claims(block).is_empty();
        is_possible.then(|| Need { urgency: Urgency::Balance, task: Task::Copy, nodes: vec![source, target] })
    }

    /// Plans the moves in one page of blocks. Returns whether there was anything to do.
    pub(super) fn balance_page(&mut self, state: &State, now: Instant) -> bool {
        let Some(mut round) = self.balancer.round.take().or_else(|| self.begin_round(state, now)) else { return false };
        let Some(page) = round.pages.next().filter(|_| self.balancer.moves.len() < MOVES_PER_ROUND_MAX) else {
            let heartbeats = if round.is_fruitful { SETTLING_HEARTBEATS } else { FRUITLESS_PAUSE_HEARTBEATS };
            self.balancer.pause(self.policy.heartbeat_interval.saturating_mul(heartbeats), now);
            return false;
        };
        for block in state.files.blocks.keys_of_page(page) {
            if let Some(nodes) = self.plan_move(state, block, &mut round.surplus_bytes, now) {
                self.balancer.moves.insert(block, nodes);
                self.repairs.review(block);
                round.is_fruitful = true;
            }
        }
        (self.balancer.next_page, self.balancer.round) = (page + 1, Some(round));
        true
    }

    fn begin_round(&mut self, state: &State, now: Instant) -> Option<Round> {
        if self.is_repairing() {
            self.balancer.pause(self.policy.heartbeat_interval.saturating_mul(SETTLING_HEARTBEATS), now);
        }
        if now < self.balancer.next_round {
            return None;
        }
        self.balancer.moves.clear();
        self.balancer.pause(self.policy.heartbeat_interval, now);
        let nodes: Vec<_> = (self.writable_nodes(0, now))
            .filter(|&(id, node)| self.is_ready(id, now) && node.usage.capacity_bytes > 0)
            .collect();
        let used_bytes: f64 = nodes.iter().map(|(_, node)| node.usage.used_bytes as f64).sum();
        let average = used_bytes / nodes.iter().map(|(_, node)| node.usage.capacity_bytes as f64).sum::<f64>();
        if nodes.iter().all(|(_, node)| (node.fullness() - average).abs() <= self.policy.imbalance_max) {
            return None;
        }
        let surplus_bytes = nodes.into_iter().map(|(id, node)| {
            let surplus_bytes = (node.fullness() - average) * node.usage.capacity_bytes as f64;
            // Other data on its disk may leave a node less room than its share.
            (id, surplus_bytes.max(-(node.usage.remaining_bytes as f64) / 2.0) as i64)
        });
        let mut pages = state.files.blocks.page_numbers();
        let passed = pages.partition_point(|&page| page < self.balancer.next_page);
        pages.rotate_left(passed);
        Some(Round { surplus_bytes: surplus_bytes.collect(), pages: pages.into_iter(), is_fruitful: false })
    }

    fn plan_move(
        &self,
        state: &State,
        id: BlockId,
        surplus_bytes: &mut BTreeMap<NodeId, i64>,
        now: Instant,
    ) -> Option<[NodeId; 2]> {
        let wanted = state.replicas_wanted(state.file_at_rest(id)?);
        let block = state.files.version(id);
        let bytes = block.length.get().cast_signed();
        let mut holders: Vec<_> = self.dependable_holders(id, now).collect();
        let can_give = |node| surplus_bytes.get(&node).is_some_and(|&surplus| surplus >= bytes);
        if holders.len() != wanted || !holders.iter().copied().any(can_give) {
            return None;
        }
        let takers =
            surplus_bytes.iter().filter(|&(&node, &surplus)| surplus <= -bytes && self.can_take(node, block, now));
        let (&target, _) = takers.min_by_key(|&(_, surplus)| surplus)?;
        holders.push(target);
        let source = self.victim(&holders, wanted, |_| true).filter(|&victim| can_give(victim))?;
        *surplus_bytes.entry(source).or_default() -= bytes;
        *surplus_bytes.entry(target).or_default() += bytes;
        Some([source, target])
    }
}
