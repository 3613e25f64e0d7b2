//! Taking over a replica that exists: for an append, for a repaired pipeline, and for the recovery of a block.
//!
//! A new stamp is durable before it is acknowledged wherever the old bytes were, since under the old stamp the replica
//! would count as stale. A finalized replica is made durable as an open one before a byte of it changes, and a packed
//! one leaves its segment only after that. Once a block is fenced, nothing writes to it under a lower stamp.

use std::sync::Arc;

use howdah_wire::proto::node::{FenceResponse, Replica, fence_response::Condition};
use parking_lot::MutexGuard;

use super::{Block, Error, Found, Store, Writer, open::OpenReplica};

/// What a writer that appends, or repairs its pipeline, expects of each replica.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Recovery {
    pub(crate) block: Block,
    pub(crate) new_stamp: u64,
    pub(crate) acknowledged_bytes: u64,
    pub(crate) sent_bytes: u64,
}

impl Recovery {
    fn renewed(&self) -> Block {
        Block { stamp: self.new_stamp, ..self.block }
    }

    /// For a writer that has nothing in flight.
    fn at_rest(self) -> Self {
        Self { sent_bytes: self.acknowledged_bytes, ..self }
    }

    /// An earlier attempt may have left any stamp between the old and the new.
    pub(super) fn check(&self, replica: Replica) -> Result<(), Error> {
        let fits = (self.block.stamp..=self.new_stamp).contains(&replica.generation_stamp)
            && (self.acknowledged_bytes..=self.sent_bytes).contains(&replica.length);
        if fits { Ok(()) } else { Err(Error::Unrecoverable(replica, *self)) }
    }
}

impl Store {
    /// Opens a finalized replica for more data. It may be open already, from an attempt that failed at another node.
    pub(crate) fn append(&self, recovery: Recovery) -> Result<Writer<'_>, Error> {
        self.check_room()?;
        let _turn = self.turn_to_write(recovery.renewed())?;
        self.take_over(recovery.at_rest(), |replica| Ok(Writer::first(self, self.reopen(replica, recovery.new_stamp)?)))
    }

    /// Takes an open replica away from its writer, under a new stamp. Bytes past the acknowledged ones stay: they were
    /// verified, and are skipped when they come again.
    pub(crate) fn resume(&self, recovery: Recovery) -> Result<Writer<'_>, Error> {
        let _turn = self.turn_to_write(recovery.renewed())?;
        self.take_over(recovery, |replica| Err(Error::Finalized(replica.block_id)))
    }

    /// Finalizes a replica under a new stamp, whether or not the failed close had reached this node.
    pub(crate) fn recover_close(&self, recovery: Recovery) -> Result<(), Error> {
        let _turn = self.turn_to_write(recovery.renewed())?;
        match self.take_over(recovery.at_rest(), |replica| Err(Error::Finalized(replica.block_id))) {
            Ok(mut writer) => writer.finalize(true),
            Err(Error::Finalized(_)) => self.restamp(recovery.renewed()),
            Err(error) => Err(error),
        }
    }

    /// Shuts out every writer below the stamp of `recovery`, and says what they left.
    pub(crate) fn fence(&self, recovery: Block) -> Result<FenceResponse, Error> {
        let _turn = self.turn_to_write(recovery)?;
        self.fences.lock().insert(recovery.id, recovery.stamp);
        let fenced = (self.open_replica(recovery.id).and_then(|replica| replica.fence()))
            .or_else(|| Some((Condition::Finalized, self.find(recovery.id)?.stored())));
        let (condition, replica) = fenced.unzip();
        Ok(FenceResponse { condition: condition.unwrap_or(Condition::Absent).into(), replica })
    }

    /// Ends a block's recovery: its replica becomes `sealed`, durably.
    pub(crate) fn seal(&self, sealed: Replica) -> Result<(), Error> {
        let block = Block::from(sealed);
        let _turn = self.turn_to_write(block)?;
        let found = self.find(block.id).ok_or(Error::NotFound(block.id))?;
        let stored = found.stored();
        match found {
            Found::Finalized(_) if stored == sealed => {}
            _ if self.fences.lock().get(&block.id) != Some(&block.stamp) => {
                return Err(Error::Unfenced(block.id, block.stamp));
            }
            _ if stored.generation_stamp > block.stamp || stored.length < sealed.length => {
                return Err(Error::Differs { found: stored, wanted: sealed });
            }
            Found::Finalized(_) if stored.length == sealed.length => self.restamp(block)?,
            _ => {
                let (acknowledged_bytes, sent_bytes) = (sealed.length, stored.length);
                let recovery =
                    Recovery { block: stored.into(), new_stamp: block.stamp, acknowledged_bytes, sent_bytes };
                let mut writer =
                    self.take_over(recovery, |replica| Ok(Writer::first(self, self.reopen(replica, block.stamp)?)))?;
                writer.cut(sealed.length)?;
                writer.finalize(true)?;
            }
        }
        self.lift_fence(block);
        Ok(())
    }

    /// The block's turn, unless a recovery under a higher stamp has begun.
    pub(super) fn turn_to_write(&self, block: Block) -> Result<MutexGuard<'_, ()>, Error> {
        let turn = self.turn(block.id);
        match self.fences.lock().get(&block.id) {
            Some(&stamp) if stamp > block.stamp => Err(Error::Fenced(block.id, stamp)),
            _ => Ok(turn),
        }
    }

    /// Forgets a fence of at most this stamp.
    pub(super) fn lift_fence(&self, block: Block) {
        let mut fences = self.fences.lock();
        if fences.get(&block.id).is_some_and(|&stamp| stamp <= block.stamp) {
            fences.remove(&block.id);
        }
    }

    /// A new writer for a replica that fits `recovery`. The caller has the block's turn.
    fn take_over<'a>(
        &'a self,
        recovery: Recovery,
        if_finalized: impl FnOnce(Replica) -> Result<Writer<'a>, Error>,
    ) -> Result<Writer<'a>, Error> {
        let block_id = recovery.block.id;
        match self.open_replica(block_id).map(|replica| Writer::take_over(self, replica, recovery)) {
            Some(Err(Error::Finalized(_))) | None => {
                let replica = self.find(block_id).ok_or(Error::NotFound(block_id))?.stored();
                recovery.check(replica)?;
                if_finalized(replica)
            }
            Some(outcome) => outcome,
        }
    }

    fn restamp(&self, block: Block) -> Result<(), Error> {
        if !(self.plain.restamp(block)? || self.packed.restamp(block)?) {
            return Err(Error::NotFound(block.id));
        }
        self.announce(block.id);
        Ok(())
    }

    /// Turns a finalized replica into a durable open one under `stamp`.
    fn reopen(&self, old: Replica, stamp: u64) -> Result<Arc<OpenReplica>, Error> {
        let block = Block { id: old.block_id, stamp };
        let source = self.try_snapshot(block.id)?.ok_or(Error::NotFound(block.id))?.source;
        let extent = source.extent(old.length)?;
        let publish = |files| self.publish(OpenReplica::in_files(block, files, extent));
        if self.plain.get(block.id).is_some() {
            return Ok(self.plain.reopen(old, stamp, publish)?);
        }
        let (sums, data) = source.verified(0, old.length as usize)?;
        let mut files = self.plain.create(block, source.checksum, &data, &sums)?;
        files.sync(old.length).or_else(|error| files.remove().and(Err(error)))?;
        let replica = publish(files);
        self.packed.delete(&[old.into()])?;
        Ok(replica)
    }
}
