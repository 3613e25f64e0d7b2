//! Giving replicas up on the NameNode's orders. An order never takes a replica with a newer stamp than it names.

use std::{io, sync::Arc};

use howdah_wire::proto::node::Replica;

use super::{Block, Store, Volume, plain::OpenFiles};

/// Blocks whose turns are held at once, and whose packed replicas share a sync.
const BLOCKS_PER_STEP_MAX: usize = 1_024;

impl Store {
    /// Deletes the replica of each block. One failure does not spare the others.
    pub(crate) fn delete(&self, blocks: &[Block]) -> io::Result<()> {
        let step = |blocks: &[Block]| {
            let _turns = self.turns.take_all(blocks.iter().map(|block| block.id));
            blocks.iter().for_each(|&block| self.fences.lock().lift(block));
            self.working().map(|volume| volume.delete(blocks)).fold(Ok(()), Result::and)
        };
        blocks.chunks(BLOCKS_PER_STEP_MAX).map(step).fold(Ok(()), Result::and)
    }

    /// Like [`delete`](Self::delete), but each replica is first made a durable pair of plain files in its volume's
    /// `quarantine`, which only an operator empties. One that cannot be set aside stays.
    pub(crate) fn quarantine(&self, blocks: &[Block]) -> io::Result<()> {
        let mut outcome = Ok(());
        let mut set_aside = Vec::new();
        for &block in blocks {
            let _turn = self.turns.take(block.id);
            let Some((volume, found)) = self.find(block.id) else { continue };
            let replica = found.held().replica;
            if block.condemns(replica.generation_stamp) {
                match volume.set_aside(replica) {
                    Ok(()) => set_aside.push(Block::from(replica)),
                    failure => outcome = outcome.and(failure),
                }
            }
        }
        outcome.and(self.delete(&set_aside))
    }
}

impl Volume {
    /// Files are linked, so that a full disk can do it too.
    fn set_aside(&self, replica: Replica) -> io::Result<()> {
        self.check_presence()?;
        let (block, root) = (Block::from(replica), Arc::from(self.claim.path().join("quarantine")));
        if let Some(open) = self.open_replica(block.id) {
            open.fence();
        }
        if self.plain.link_into(&root, block)? {
            return Ok(());
        }
        let Some(snapshot) = self.settled_snapshot(block.id)? else { return Ok(()) };
        let (source, mut sums, mut data) = (snapshot.source, Vec::new(), Vec::new());
        source.append_sums(&mut sums, 0, source.length_bytes as usize)?;
        source.append_data(&mut data, 0, source.length_bytes as usize)?;
        self.writing(OpenFiles::create(root, block, source.checksum, &data, &sums)?.finalize(true)).map(drop)
    }
}
