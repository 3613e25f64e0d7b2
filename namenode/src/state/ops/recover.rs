//! Taking a file from its writer. Recovery raises the stamp first, so that DataNodes can shut the old writer out, and
//! closes the file only under the stamp that it raised last.

use super::{Applied, Change};
use crate::{
    ids::{BlockLength, BlockVersion, GenerationStamp, InodeId, NodeId},
    state::{Outcome, files::Recovery},
};

impl Change<'_> {
    /// Closes the file if no block is unfinished, and otherwise yields the stamp under which to recover that block.
    /// Declines if the lease is no longer `holder`'s.
    pub(super) fn revoke(&mut self, file: InodeId, holder: &str) -> Applied {
        let lease = self.state.files.leases.get(file).filter(|lease| *lease.holder == *holder);
        let Some(lease) = lease.filter(|_| self.state.tree.root_of(file).is_some()) else {
            return Ok(Outcome::Declined);
        };
        if lease.pipeline.is_none() {
            self.close(file, None);
            return Ok(Outcome::Done);
        }
        let is_cut = lease.recovery.is_some_and(|recovery| recovery.is_cut);
        let stamp = self.next_stamp();
        self.lease(file).recovery = Some(Recovery { stamp, is_cut });
        Ok(Outcome::Stamp(stamp))
    }

    /// Closes the file with its last block as `nodes` have sealed it. A length of zero drops the block.
    pub(super) fn close_recovered(
        &mut self,
        file: InodeId,
        stamp: GenerationStamp,
        length: BlockLength,
        nodes: &[NodeId],
    ) -> Applied {
        if !self.is_recovering(file, stamp) {
            return Ok(Outcome::Declined);
        }
        let old = self.state.last_block(file).expect("only a block is recovered");
        if length.get() > 0 {
            self.replace_pipeline(file, old, nodes);
        }
        self.close(file, Some(BlockVersion { id: old.id, stamp, length }));
        Ok(Outcome::Done)
    }

    /// Closes the file with its last block unfinished, and so missing.
    pub(super) fn strand(&mut self, file: InodeId, stamp: GenerationStamp) -> Applied {
        if !self.is_recovering(file, stamp) {
            return Ok(Outcome::Declined);
        }
        let lease = self.lease(file).clone();
        self.state.files.stranded.insert(file, lease);
        self.close(file, None);
        Ok(Outcome::Done)
    }

    pub(super) fn resume(&mut self, file: InodeId) -> Applied {
        let lease = self.state.tree.root_of(file).and_then(|_| self.state.files.stranded.remove(file));
        let Some(lease) = lease else { return Ok(Outcome::Declined) };
        self.edit(file, |change| change.state.files.leases.insert(file, lease));
        Ok(Outcome::Done)
    }

    fn is_recovering(&self, file: InodeId, stamp: GenerationStamp) -> bool {
        let recovery = self.state.files.leases.get(file).and_then(|lease| lease.recovery);
        recovery.is_some_and(|recovery| recovery.stamp == stamp) && self.state.tree.root_of(file).is_some()
    }
}
