//! What may happen to a replica.
//!
//! A replica's stamp never falls, and within one stamp it only grows. Once a block is fenced, nothing writes to it
//! under a lower stamp. No order and no copy removes a replica that is later than the one which it names.

use std::collections::BTreeMap;

use howdah_wire::proto::node::{Replica, fence_response::Condition};

/// A block, and the generation stamp under which somebody knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block {
    pub id: u64,
    pub stamp: u64,
}

impl From<Replica> for Block {
    fn from(replica: Replica) -> Self {
        Self { id: replica.block_id, stamp: replica.generation_stamp }
    }
}

impl Block {
    pub fn with_length(self, length: u64) -> Replica {
        Replica { block_id: self.id, generation_stamp: self.stamp, length }
    }

    /// Whether an order to delete this block takes a replica of that stamp, open or finalized.
    pub fn condemns(self, stamp: u64) -> bool {
        stamp <= self.stamp
    }

    /// Whether a reader of this block may have a replica of that stamp. An older one may have missed bytes.
    pub fn check_read(self, stamp: u64) -> Result<(), Refusal> {
        if stamp < self.stamp { Err(Refusal::Stale { wanted: self, found: stamp }) } else { Ok(()) }
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("this DataNode already has a replica of block {0}")]
    Exists(u64),
    #[error("the replica of block {} is stale: it has stamp {found}, not {}", wanted.id, wanted.stamp)]
    Stale { wanted: Block, found: u64 },
    #[error(
        "the replica of block {} has stamp {} and {} bytes, but the writer expects stamp {} to {} and {} to {} bytes",
        .0.block_id, .0.generation_stamp, .0.length, .1.block.stamp, .1.new_stamp, .1.acknowledged_bytes, .1.sent_bytes
    )]
    Unrecoverable(Replica, Recovery),
    #[error("block {0} is being recovered under stamp {1}, so its writer has lost the lease")]
    Fenced(u64, u64),
    #[error("block {0} was not fenced under stamp {1} since this DataNode started")]
    Unfenced(u64, u64),
    #[error(
        "the replica of block {} has stamp {} and {} bytes, which does not fit stamp {} and {} bytes",
        found.block_id, found.generation_stamp, found.length, wanted.generation_stamp, wanted.length
    )]
    Differs { found: Replica, wanted: Replica },
}

/// The replica that a node has of a block.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Held {
    pub replica: Replica,
    pub is_finalized: bool,
}

impl Held {
    /// Whether this is what an order to copy, digest or drop names. Any other replica is left alone.
    pub fn check_exactly(self, wanted: Replica) -> Result<(), Refusal> {
        let found = self.replica;
        if self.is_finalized && found == wanted { Ok(()) } else { Err(Refusal::Differs { found, wanted }) }
    }

    /// What a fence is told after a restart, until a writer takes the replica over. An open one has what was synced,
    /// and after a crash of the process alone also what was flushed, but the node cannot tell which crash it was.
    pub fn after_restart(self) -> Condition {
        if self.is_finalized { Condition::Finalized } else { Condition::Recovered }
    }
}

/// Orders the replicas of one block. A start that finds several keeps the latest.
pub fn recency(replica: Replica) -> (u64, u64) {
    (replica.generation_stamp, replica.length)
}

/// Whether a writer may start a block.
pub fn check_creation(held: Option<Held>) -> Result<(), Refusal> {
    held.map_or(Ok(()), |held| Err(Refusal::Exists(held.replica.block_id)))
}

/// Whether a verified copy may take the place of what the node has. It may of a finalized like only if that is known to
/// be damaged: an order can be late or repeated, and a copy that matches its checksums can still be the wrong one.
pub fn check_replacement(held: Option<Held>, is_damaged: bool, copy: Held) -> Result<(), Refusal> {
    match held {
        Some(Held { replica: found, .. }) if recency(found) > recency(copy.replica) => {
            Err(Refusal::Differs { found, wanted: copy.replica })
        }
        Some(held) if held == copy && held.is_finalized && !is_damaged => Err(Refusal::Exists(held.replica.block_id)),
        _ => Ok(()),
    }
}

/// What a writer that appends, or repairs its pipeline, expects of each replica.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Recovery {
    pub block: Block,
    pub new_stamp: u64,
    pub acknowledged_bytes: u64,
    pub sent_bytes: u64,
}

impl Recovery {
    /// The block as it is to become, which the fences must admit.
    pub fn renewed(&self) -> Block {
        Block { stamp: self.new_stamp, ..self.block }
    }

    /// For a writer that has nothing in flight: one that appends, or repeats a close.
    pub(crate) fn at_rest(self) -> Self {
        Self { sent_bytes: self.acknowledged_bytes, ..self }
    }

    /// An earlier attempt may have left any stamp between the old and the new.
    pub fn check(&self, replica: Replica) -> Result<(), Refusal> {
        let fits = (self.block.stamp..=self.new_stamp).contains(&replica.generation_stamp)
            && (self.acknowledged_bytes..=self.sent_bytes).contains(&replica.length);
        if fits { Ok(()) } else { Err(Refusal::Unrecoverable(replica, *self)) }
    }
}

/// How a replica becomes the one that a block's recovery agreed on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sealing {
    Done,
    Restamp,
    /// Take it over, cut it to the agreed length, and finalize it.
    Cut,
}

/// The stamp of each block's recovery that has begun and not ended.
#[derive(Debug, Clone, Default)]
pub struct Fences(BTreeMap<u64, u64>);

impl Fences {
    /// Whether a block may be created, taken over or copied in under this stamp.
    pub fn admit(&self, block: Block) -> Result<(), Refusal> {
        match self.0.get(&block.id) {
            Some(&stamp) if stamp > block.stamp => Err(Refusal::Fenced(block.id, stamp)),
            _ => Ok(()),
        }
    }

    /// Begins a recovery, even of a block that has not arrived. The caller then ends the current writer's turn.
    pub fn raise(&mut self, recovery: Block) -> Result<(), Refusal> {
        self.admit(recovery)?;
        self.0.insert(recovery.id, recovery.stamp);
        Ok(())
    }

    /// Forgets a fence of at most this stamp: after a seal, an order to delete, or a copy.
    pub fn lift(&mut self, block: Block) {
        if self.0.get(&block.id).is_some_and(|&stamp| stamp <= block.stamp) {
            self.0.remove(&block.id);
        }
    }

    /// How to end a recovery. Without its fence a writer may have gone on, so only a repeated seal is accepted.
    pub fn sealing(&self, Held { replica, is_finalized }: Held, sealed: Replica) -> Result<Sealing, Refusal> {
        let block = Block::from(sealed);
        self.admit(block)?;
        if is_finalized && replica == sealed {
            Ok(Sealing::Done)
        } else if self.0.get(&block.id) != Some(&block.stamp) {
            Err(Refusal::Unfenced(block.id, block.stamp))
        } else if replica.generation_stamp > block.stamp || replica.length < sealed.length {
            Err(Refusal::Differs { found: replica, wanted: sealed })
        } else if is_finalized && replica.length == sealed.length {
            Ok(Sealing::Restamp)
        } else {
            Ok(Sealing::Cut)
        }
    }
}
