//! Which nodes hold each block.
//!
//! A good replica of a finished block costs two bytes in a table. Every other replica is a [`Claim`]: its block is
//! still being written, or it disagrees with its block, or a reader found it damaged. A node has at most one of either
//! for a block.

use foldhash::HashMap;

use crate::{
    ids::{BlockId, BlockVersion, NodeId},
    table::RowTable,
};

/// The default replication. Further holders go to a side table.
const HOLDERS_INLINE: usize = 3;
const NOBODY: NodeId = NodeId(u16::MAX);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Claim {
    pub(crate) node: NodeId,
    pub(crate) version: BlockVersion,
    pub(crate) condition: Condition,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Condition {
    Unfinished,
    Finalized,
    Damaged,
}

#[derive(Default)]
pub(crate) struct Replicas {
    holders: RowTable<BlockId, [NodeId; HOLDERS_INLINE]>,
    further_holders: HashMap<BlockId, Vec<NodeId>>,
    claims: HashMap<BlockId, Vec<Claim>>,
}

impl Replicas {
    /// The nodes with a good replica.
    pub(crate) fn holders(&self, block: BlockId) -> impl Iterator<Item = NodeId> {
        let inline = self.holders.get(block).into_iter().flatten().filter(|&&node| node != NOBODY);
        inline.chain(self.further_holders.get(&block).into_iter().flatten()).copied()
    }

    pub(crate) fn claims(&self, block: BlockId) -> &[Claim] {
        self.claims.get(&block).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn damaged_count(&self) -> usize {
        self.claims.values().flatten().filter(|claim| claim.condition == Condition::Damaged).count()
    }

    pub(super) fn add_holder(&mut self, block: BlockId, node: NodeId) {
        self.remove(block, node);
        match self.holders.get_mut(block).map(|inline| inline.iter_mut().find(|holder| **holder == NOBODY)) {
            None => self.holders.insert(block, [node, NOBODY, NOBODY]),
            Some(Some(free)) => *free = node,
            Some(None) => self.further_holders.entry(block).or_default().push(node),
        }
    }

    pub(super) fn add_claim(&mut self, claim: Claim) {
        self.remove(claim.version.id, claim.node);
        self.claims.entry(claim.version.id).or_default().push(claim);
    }

    /// Turns the claims that agree with a block that was just finished into good replicas.
    pub(super) fn settle(&mut self, version: BlockVersion) {
        for claim in self.claims.remove(&version.id).unwrap_or_default() {
            match claim {
                Claim { condition: Condition::Finalized, .. } if claim.version == version => {
                    self.add_holder(version.id, claim.node)
                }
                _ => self.add_claim(claim),
            }
        }
    }

    /// Turns the good replicas of a block that is being changed back into claims.
    pub(super) fn unsettle(&mut self, version: BlockVersion) {
        for node in self.holders(version.id).collect::<Vec<_>>() {
            self.add_claim(Claim { node, version, condition: Condition::Finalized });
        }
    }

    /// Forgets what one node has of a block.
    pub(super) fn remove(&mut self, block: BlockId, node: NodeId) {
        self.remove_holder(block, node);
        retain(&mut self.claims, block, |claim| claim.node != node);
    }

    /// Forgets a block, and returns the nodes that had anything of it.
    pub(super) fn remove_block(&mut self, block: BlockId) -> Vec<NodeId> {
        let nodes = self.holders(block).chain(self.claims(block).iter().map(|claim| claim.node)).collect();
        self.holders.remove(block);
        self.further_holders.remove(&block);
        self.claims.remove(&block);
        nodes
    }

    pub(crate) fn page_numbers(&self) -> Vec<u64> {
        self.holders.page_numbers()
    }

    /// Forgets a node's good replicas in one page of blocks.
    pub(crate) fn forget_holder(&mut self, node: NodeId, page: u64) {
        self.holders.keys_of_page(page).for_each(|block| self.remove_holder(block, node));
    }

    /// Forgets a node's claims, except that a replica is damaged: the node does not know that, and cannot report it.
    pub(super) fn forget_claims(&mut self, node: NodeId) {
        self.claims.retain(|_, claims| {
            claims.retain(|claim| claim.node != node || claim.condition == Condition::Damaged);
            !claims.is_empty()
        });
    }

    fn remove_holder(&mut self, block: BlockId, node: NodeId) {
        self.holders
            .get_mut(block)
            .into_iter()
            .flatten()
            .filter(|holder| **holder == node)
            .for_each(|holder| *holder = NOBODY);
        retain(&mut self.further_holders, block, |&holder| holder != node);
    }
}

fn retain<T>(lists: &mut HashMap<BlockId, Vec<T>>, block: BlockId, keep: impl Fn(&T) -> bool) {
    if let Some(list) = lists.get_mut(&block) {
        list.retain(keep);
        if list.is_empty() {
            lists.remove(&block);
        }
    }
}
