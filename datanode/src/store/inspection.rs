//! Checking a finalized replica: against its CRCs, and against the SHA-256 that is on record for it.
//!
//! An inspection reads in steps and holds no lock between them. Its finding counts only if the replica that it read is
//! still the one in place, so a copy that arrives meanwhile is never blamed for what it replaced.

use std::io;

use howdah_wire::{
    checksum::malformed,
    proto::node::{Digest, Replica},
};
use sha2::{Digest as _, Sha256};
use tokio_util::sync::CancellationToken;

use super::{
    News, Source, Store, Volume,
    digests::{self, digest},
    error::is_lasting,
    volume::Found,
};
use crate::rules::Held;

/// A client's read waits behind at most this much.
const STEP_BYTES: usize = 512 << 10;

pub(crate) struct Inspection {
    replica: Replica,
    place: Place,
    source: io::Result<Source>,
    checked_bytes: u64,
    sha256: Sha256,
}

/// Tells a replica from an equal one that has replaced it: a device, and an inode or a record's location.
type Place = (u64, Option<u64>);

pub(crate) enum Finding {
    Sound(Digest),
    Damaged,
    /// The replica has changed or gone, or the node was short of something.
    Void,
}

impl Inspection {
    pub(crate) fn replica(&self) -> Replica {
        self.replica
    }

    pub(crate) fn is_finished(&self) -> bool {
        self.source.is_err() || self.checked_bytes == self.replica.length
    }

    /// Checks some more, and says how many bytes.
    pub(crate) fn step(&mut self) -> u64 {
        let Ok(source) = &self.source else { return 0 };
        let step_bytes = STEP_BYTES.next_multiple_of(source.checksum.chunk_bytes()) as u64;
        let step_bytes = step_bytes.min(self.replica.length - self.checked_bytes);
        match source.verified(self.checked_bytes, step_bytes as usize) {
            Ok((_, data)) => self.sha256.update(data),
            Err(error) => self.source = Err(error),
        }
        self.checked_bytes += step_bytes;
        step_bytes
    }
}

impl Volume {
    /// Ends the scrubber's pass, and puts the next on record.
    pub(crate) fn begin_pass(&self, now_ms: u64) -> io::Result<()> {
        self.check_presence()?;
        self.writing(self.digests.begin_pass(now_ms))
    }

    fn place_of(&self, block_id: u64) -> Place {
        (self.claim.device(), self.plain.inode(block_id).or_else(|| self.packed.position(block_id)))
    }
}

impl Store {
    /// Nothing, unless the block has a finalized replica.
    pub(crate) fn begin_inspection(&self, block_id: u64) -> Option<Inspection> {
        let _turn = self.turns.take(block_id);
        let (volume, Found::Finalized(replica)) = self.find(block_id)? else { return None };
        let place = volume.place_of(block_id);
        let source = volume.settled_snapshot(block_id).transpose()?.map(|snapshot| snapshot.source);
        Some(Inspection { replica, place, source, checked_bytes: 0, sha256: Sha256::new() })
    }

    /// Marks the replica as a finished inspection found it, and has any change reported. The scrubber's own
    /// inspections go on record.
    pub(crate) fn conclude(&self, inspection: Inspection, is_scrubbing: bool) -> Finding {
        let Inspection { replica, place, source, sha256, .. } = inspection;
        let (block_id, sha256) = (replica.block_id, digests::Sha256::from(sha256.finalize()));
        let _turn = self.turns.take(block_id);
        let is_in_place = |(volume, found): &(&Volume, Found)| {
            found.held().check_exactly(replica).is_ok() && volume.place_of(block_id) == place
        };
        let Some((volume, _)) = self.find(block_id).filter(is_in_place) else { return Finding::Void };
        let recorded = volume.digests.get(replica);
        let damage = match source {
            Err(error) if !is_lasting(&error) || volume.check_presence().is_err() => return Finding::Void,
            Err(error) => Some(error),
            Ok(_) if recorded.is_some_and(|recorded| recorded != sha256) => {
                Some(malformed("it matches its CRCs, but its SHA-256 has changed"))
            }
            Ok(_) => None,
        };
        if volume.damaged.set(block_id, damage.is_some()) {
            if let Some(error) = &damage {
                tracing::warn!(
                    "the replica of block {block_id} in {} is damaged: {error}",
                    volume.claim.path().display()
                );
            }
            volume.announce(block_id);
        }
        let kept = if damage.is_some() { recorded } else { Some(sha256) };
        if let Some(kept) = kept.filter(|_| is_scrubbing && !volume.room.is_exhausted())
            && let Err(error) = volume.writing(volume.digests.record(replica, &kept))
        {
            tracing::debug!(%error, "cannot record a digest");
        }
        if damage.is_some() { Finding::Damaged } else { Finding::Sound(digest(replica, &sha256)) }
    }

    /// Runs an inspection to its end without a pause.
    pub(crate) fn finish(&self, mut inspection: Inspection, stop: &CancellationToken) -> Finding {
        while !inspection.is_finished() {
            if stop.is_cancelled() {
                return Finding::Void;
            }
            inspection.step();
        }
        self.conclude(inspection, false)
    }

    /// The digest of a replica that is exactly as named, and sound. Of any other, what the node holds is reported.
    pub(crate) fn inspect(&self, wanted: Replica, stop: &CancellationToken) -> Option<Digest> {
        let inspection = self.begin_inspection(wanted.block_id).filter(|it| it.replica == wanted);
        let finding = inspection.map(|inspection| self.finish(inspection, stop));
        let Some(Finding::Sound(digest)) = finding else {
            self.tell(News::Changed(wanted.block_id));
            return None;
        };
        Some(digest)
    }

    /// Those of up to `count` recorded digests of a volume whose replica is in place and sound, from a block id on.
    /// Also where the next page starts, if there is one.
    pub(crate) fn digests_from(&self, volume: usize, first_id: u64, count: usize) -> (Vec<Digest>, Option<u64>) {
        let Some(volume) = self.volumes.get(volume).filter(|it| it.is_working()) else { return (Vec::new(), None) };
        let mut page = volume.digests.page(first_id, count);
        let next_id = page.last().and_then(|last| last.replica?.block_id.checked_add(1));
        page.retain(|digest| {
            let replica = digest.replica.unwrap_or_default();
            volume.find(replica.block_id).map(|found| found.held()) == Some(Held { replica, is_finalized: true })
                && !volume.damaged.contains(replica.block_id)
        });
        (page, next_id)
    }
}
