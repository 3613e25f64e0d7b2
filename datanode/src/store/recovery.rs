//! Taking over a replica that exists: for an append, for a repaired pipeline, and for the recovery of a block.
//!
//! A new stamp is durable before it is acknowledged wherever the old bytes were, since under the old stamp the replica
//! would count as stale. A finalized replica is made durable as an open one before a byte of it changes, and a packed
//! one leaves its segment only after that.

use howdah_wire::proto::node::{FenceResponse, Replica, fence_response::Condition};

use super::{Block, Error, Recovery, Store, Volume, Writer, open::OpenReplica, turns::Turn};
use crate::rules::Sealing;

impl Store {
    /// Opens a finalized replica for more data. It may be open already, from an attempt that failed at another node.
    pub(crate) fn append(&self, recovery: Recovery) -> Result<Writer<'_>, Error> {
        let (_turn, volume) = self.turn_to_change(recovery.renewed())?;
        volume.room.check()?;
        (volume.take_over(recovery.at_rest(), |replica| volume.reopen(replica, recovery.new_stamp)))
            .inspect_err(|error| self.suspect_after(error, recovery.block.id))
    }

    /// Takes an open replica away from its writer, under a new stamp. Bytes past the acknowledged ones stay: they were
    /// verified, and are skipped when they come again.
    pub(crate) fn resume(&self, recovery: Recovery) -> Result<Writer<'_>, Error> {
        let (_turn, volume) = self.turn_to_change(recovery.renewed())?;
        // An acknowledgement cannot carry a cause, so this is where a writer learns that the disk has filled.
        volume.room.check()?;
        volume.take_over(recovery, |replica| Err(Error::Finalized(replica.block_id)))
    }

    /// Finalizes a replica under a new stamp, whether or not the failed close had reached this node.
    pub(crate) fn recover_close(&self, recovery: Recovery) -> Result<(), Error> {
        let (_turn, volume) = self.turn_to_change(recovery.renewed())?;
        match volume.take_over(recovery.at_rest(), |replica| Err(Error::Finalized(replica.block_id))) {
            Ok(mut writer) => writer.finalize(true),
            Err(Error::Finalized(_)) => volume.restamp(recovery.renewed()),
            Err(error) => Err(error),
        }
    }

    /// Shuts out every writer below the stamp of `recovery`, and says what they left.
    pub(crate) fn fence(&self, recovery: Block) -> Result<FenceResponse, Error> {
        let _turn = self.turns.take(recovery.id);
        self.fences.lock().raise(recovery)?;
        let open = self.working().find_map(|volume| volume.open_replica(recovery.id));
        let fenced = (open.and_then(|replica| replica.fence()))
            .or_else(|| Some((Condition::Finalized, self.held(recovery.id)?.replica)));
        if fenced.is_none() {
            self.check_reachable(recovery.id)?;
        }
        let (condition, replica) = fenced.unzip();
        Ok(FenceResponse { condition: condition.unwrap_or(Condition::Absent).into(), replica })
    }

    /// Ends a block's recovery: its replica becomes `sealed`, durably. A truncation frees space, and a file must close
    /// on a full disk too, so this may have the reserve.
    pub(crate) fn seal(&self, sealed: Replica) -> Result<(), Error> {
        let block = Block::from(sealed);
        let (_turn, volume) = self.turn_to_change(block)?;
        let attempt = || {
            let held = volume.find(block.id).ok_or(Error::NotFound(block.id))?.held();
            let sealing = self.fences.lock().sealing(held, sealed)?;
            match sealing {
                Sealing::Done => Ok(()),
                Sealing::Restamp => volume.restamp(block),
                Sealing::Cut => volume.cut(held.replica, sealed),
            }
        };
        let outcome = match attempt() {
            Err(Error::Full) => {
                volume.room.reserve.release();
                attempt()
            }
            outcome => outcome,
        };
        outcome.inspect_err(|error| self.suspect_after(error, block.id))?;
        self.fences.lock().lift(block);
        Ok(())
    }

    /// The block's turn, unless a recovery under a higher stamp has begun.
    pub(super) fn turn_to_write(&self, block: Block) -> Result<Turn<'_>, Error> {
        let turn = self.turns.take(block.id);
        self.fences.lock().admit(block)?;
        Ok(turn)
    }

    /// Like [`turn_to_write`](Self::turn_to_write), with the volume that has the block's replica.
    fn turn_to_change(&self, block: Block) -> Result<(Turn<'_>, &Volume), Error> {
        let turn = self.turn_to_write(block)?;
        Ok((turn, self.find(block.id).ok_or(Error::NotFound(block.id))?.0))
    }

    fn suspect_after(&self, error: &Error, block_id: u64) {
        if matches!(error, Error::Io(_)) {
            self.suspects.add(block_id);
        }
    }
}

/// The caller of each of these has the block's turn.
impl Volume {
    /// A new writer for a replica that fits `recovery`.
    fn take_over<'a>(
        &'a self,
        recovery: Recovery,
        if_finalized: impl FnOnce(Replica) -> Result<Writer<'a>, Error>,
    ) -> Result<Writer<'a>, Error> {
        let block_id = recovery.block.id;
        match self.open_replica(block_id).map(|replica| Writer::take_over(self, replica, recovery)) {
            Some(Err(Error::Finalized(_))) | None => {
                let replica = self.find(block_id).ok_or(Error::NotFound(block_id))?.held().replica;
                recovery.check(replica)?;
                if_finalized(replica)
            }
            Some(outcome) => outcome,
        }
    }

    fn cut(&self, stored: Replica, sealed: Replica) -> Result<(), Error> {
        let (new_stamp, acknowledged_bytes, sent_bytes) = (sealed.generation_stamp, sealed.length, stored.length);
        let recovery = Recovery { block: stored.into(), new_stamp, acknowledged_bytes, sent_bytes };
        let mut writer = self.take_over(recovery, |replica| self.reopen(replica, new_stamp))?;
        writer.cut(sealed.length)?;
        writer.finalize(true)
    }

    fn restamp(&self, block: Block) -> Result<(), Error> {
        // A replica that cannot be read says nothing against the rest of its disk.
        let body = self.packed.body(block.id)?;
        let is_packed = body.map_or(Ok(false), |body| self.packed.restamp(block, &body));
        if !(self.writing(is_packed)? || self.writing(self.plain.restamp(block))?) {
            return Err(Error::NotFound(block.id));
        }
        self.announce(block.id);
        Ok(())
    }

    /// Turns a finalized replica into a durable open one under `stamp`.
    fn reopen(&self, old: Replica, stamp: u64) -> Result<Writer<'_>, Error> {
        let block = Block { id: old.block_id, stamp };
        self.check_presence()?;
        let source = self.settled_snapshot(block.id)?.ok_or(Error::NotFound(block.id))?.source;
        let extent = source.extent(old.length)?;
        let publish = |files| Writer::first(self, self.publish(OpenReplica::in_files(block, files, extent)));
        if self.plain.get(block.id).is_some() {
            return Ok(self.writing(self.plain.reopen(old, stamp, publish))?);
        }
        let (sums, data) = source.verified(0, old.length as usize)?;
        let mut files = self.writing(self.plain.create(block, source.checksum, &data, &sums))?;
        self.writing(files.sync(old.length).or_else(|error| files.remove().and(Err(error))))?;
        let writer = publish(files);
        self.freeing(|| self.packed.delete(&[old.into()]))?;
        Ok(writer)
    }
}
