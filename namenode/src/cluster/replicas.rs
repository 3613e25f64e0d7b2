//! Which nodes hold each block.
//!
//! A good replica of a finished block costs two bytes in a table. Every other replica is a [`Claim`]. A node has at
//! most one of either for a block.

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
    /// Its block is still being written, or has another stamp or length.
    Finalized,
    /// By its node's word.
    Damaged,
    /// A reader says that it is damaged, and its node has not checked yet.
    Suspect,
    /// It matches its checksums, but another replica that does so has other bytes.
    Disputed,
    /// Its node is told to give it up, and has not said yet that it has.
    Leaving,
}

impl Claim {
    pub(crate) fn is_damaged(&self) -> bool {
        matches!(self.condition, Condition::Damaged | Condition::Suspect)
    }

    /// Whether the replica may yet turn out to be a good one of `block`.
    pub(super) fn is_in_doubt(&self, block: BlockVersion) -> bool {
        self.version == block && matches!(self.condition, Condition::Suspect | Condition::Disputed)
    }
}

/// The start of a SHA-256. It is enough to notice a difference, and all that a block can afford to keep.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Fingerprint(u32);

impl Fingerprint {
    pub(super) fn of(sha256: &[u8]) -> Option<Self> {
        sha256.first_chunk().copied().map(u32::from_le_bytes).map(Self)
    }
}

#[derive(Default)]
pub(crate) struct Replicas {
    holders: RowTable<BlockId, [NodeId; HOLDERS_INLINE]>,
    further_holders: HashMap<BlockId, Vec<NodeId>>,
    claims: HashMap<BlockId, Vec<Claim>>,
    fingerprints: RowTable<BlockId, Fingerprint>,
}

impl Replicas {
    /// The nodes with a good replica. Some may be dead.
    pub(crate) fn holders(&self, block: BlockId) -> impl Iterator<Item = NodeId> + Clone {
        let inline = self.holders.get(block).map_or(&[][..], |inline| inline);
        let further = self.further_holders.get(&block).map_or(&[][..], Vec::as_slice);
        inline.iter().chain(further).copied().filter(|&node| node != NOBODY)
    }

    pub(super) fn prefetch(&self, blocks: impl Iterator<Item = BlockId>) {
        self.holders.prefetch(blocks);
    }

    pub(super) fn is_holder(&self, block: BlockId, node: NodeId) -> bool {
        self.holders(block).any(|holder| holder == node)
    }

    pub(crate) fn claims(&self, block: BlockId) -> &[Claim] {
        self.claims.get(&block).map_or(&[], Vec::as_slice)
    }

    pub(super) fn claim(&self, block: BlockId, node: NodeId) -> Option<Claim> {
        self.claims(block).iter().find(|claim| claim.node == node).copied()
    }

    pub(crate) fn damaged_count(&self) -> usize {
        self.claims.values().flatten().filter(|claim| claim.is_damaged()).count()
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

    /// The fingerprint that the block has on record, which is this one if it had none.
    pub(super) fn first_fingerprint(&mut self, block: BlockId, fingerprint: Fingerprint) -> Fingerprint {
        self.fingerprints.get(block).copied().unwrap_or_else(|| {
            self.fingerprints.insert(block, fingerprint);
            fingerprint
        })
    }

    pub(super) fn forget_fingerprint(&mut self, block: BlockId) {
        self.fingerprints.remove(block);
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
        self.forget_fingerprint(version.id);
        for node in self.holders(version.id).collect::<Vec<_>>() {
            self.add_claim(Claim { node, version, condition: Condition::Finalized });
        }
    }

    /// Forgets what one node has of a block.
    pub(super) fn remove(&mut self, block: BlockId, node: NodeId) {
        self.remove_holder(block, node);
        retain(&mut self.claims, block, |claim| claim.node != node);
    }

    /// Forgets a block, and adds the nodes that had anything of it to `nodes`.
    pub(super) fn remove_block(&mut self, block: BlockId, nodes: &mut Vec<NodeId>) {
        nodes.extend(self.holders(block).chain(self.claims(block).iter().map(|claim| claim.node)));
        self.holders.remove(block);
        self.further_holders.remove(&block);
        self.claims.remove(&block);
        self.forget_fingerprint(block);
    }

    pub(super) fn page_numbers(&self) -> Vec<u64> {
        self.holders.page_numbers()
    }

    /// Forgets a node's good replicas in one page of blocks.
    pub(super) fn forget_holder(&mut self, node: NodeId, page: u64) {
        self.holders.keys_of_page(page).for_each(|block| self.remove_holder(block, node));
    }

    /// Forgets a node's claims, except its side of a dispute: no dispute is won by the other side's absence.
    pub(super) fn forget_claims(&mut self, node: NodeId) {
        self.claims.retain(|_, claims| {
            claims.retain(|claim| claim.node != node || claim.condition == Condition::Disputed);
            !claims.is_empty()
        });
    }

    fn remove_holder(&mut self, block: BlockId, node: NodeId) {
        if let Some(inline) = self.holders.get_mut(block) {
            inline.iter_mut().filter(|holder| **holder == node).for_each(|holder| *holder = NOBODY);
        }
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
