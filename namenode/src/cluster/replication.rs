//! Deciding what brings a finished block to the number of replicas that its file wants, one step at a time.
//!
//! A replica is dropped only while more nodes than wanted have a good one and were heard from lately.

use std::time::Instant;

use super::{Cluster, Condition, Health, Wish};
use crate::{
    ids::{BlockId, BlockVersion, NodeId},
    state::State,
};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Copy { block: BlockVersion, from: NodeId, to: NodeId },
    Drop { block: BlockVersion, from: NodeId },
}

impl Cluster {
    /// The next step for a block, if it needs one that can be taken. A replica to drop stops counting at once.
    pub(crate) fn next_step(&mut self, state: &State, id: BlockId, turn: u64, now: Instant) -> Option<Step> {
        let file = state.files.blocks.get(id).filter(|_| state.pipeline_of(id).is_none())?.file;
        let (block, wanted) = (state.files.version(id), usize::from(state.tree.profile(file).replication));
        let holders: Vec<_> = self.replicas.holders(id).filter_map(|node| Some((node, self.node(node)?))).collect();
        let count = |worst| holders.iter().filter(|(_, node)| node.health(now, self.patience) <= worst).count();

        if count(Health::Live) > wanted {
            let from = holders.iter().min_by_key(|(_, node)| node.usage.remaining_bytes)?.0;
            self.replicas.remove(id, from);
            return Some(Step::Drop { block, from });
        }
        if count(Health::Stale) >= wanted {
            return None;
        }
        let sources: Vec<_> =
            holders.iter().filter(|(_, node)| node.health(now, self.patience) == Health::Live).collect();
        let &(from, source) = sources[turn.checked_rem(sources.len() as u64)? as usize];
        let damaged = self.replicas.claims(id).iter().filter(|claim| claim.condition == Condition::Damaged);
        let taken = holders.iter().map(|&(_, node)| node).chain(damaged.filter_map(|claim| self.node(claim.node)));
        let excluded: Vec<&str> = taken.map(|node| node.id.uuid.as_str()).collect();
        let wish = Wish {
            replication: 1,
            block_bytes: block.length.get(),
            writer: source.ip,
            favored: &[],
            excluded: &excluded,
        };
        Some(Step::Copy { block, from, to: self.place(&wish, turn, now).pop()? })
    }

    /// Queues each finished block of one page that has some replicas, but not as many as it should.
    pub(crate) fn sweep_page(&mut self, state: &State, page: u64, now: Instant) {
        let misreplicated: Vec<_> = (self.replica_counts(state, page, now))
            .filter(|&(_, count, wanted)| count > 0 && count != wanted)
            .map(|(id, ..)| id)
            .collect();
        self.misreplicated.extend(misreplicated);
    }

    /// Each finished block of one page, with how many good replicas it has on living nodes and how many it should.
    pub(crate) fn replica_counts(
        &self,
        state: &State,
        page: u64,
        now: Instant,
    ) -> impl Iterator<Item = (BlockId, usize, usize)> {
        state.files.blocks.keys_of_page(page).filter(|&id| state.pipeline_of(id).is_none()).map(move |id| {
            let file = state.files.blocks.get(id).expect("the key was just listed").file;
            (
                id,
                self.replicas.holders(id).filter(|&node| self.is_alive(node, now)).count(),
                state.replicas_wanted(file),
            )
        })
    }
}
