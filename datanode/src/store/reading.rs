//! Finding a replica for a reader. A reader waits for a change to the block only if it would otherwise fail.

use std::io;

use howdah_wire::{proto::node::Replica, transfer::short_circuit::ReplicaFiles};

use super::{Block, Error, Found, Source, Store, Volume};
use crate::rules::Held;

/// A replica at one moment.
pub(crate) struct Snapshot {
    pub(crate) stamp: u64,
    pub(crate) is_finalized: bool,
    pub(crate) source: Source,
}

impl Store {
    /// A replica's bytes and sums as they are now, whatever happens to it afterwards.
    pub(crate) fn read(&self, block: Block) -> Result<Source, Error> {
        let (volume, snapshot) = self.settled(block.id, Volume::try_snapshot)?.ok_or(Error::NotFound(block.id))?;
        volume.activity.note();
        block.check_read(snapshot.stamp)?;
        Ok(snapshot.source)
    }

    /// Like [`read`](Self::read), for a copy, and with the state that the replica was in.
    pub(crate) fn snapshot(&self, block: Block) -> Result<Snapshot, Error> {
        let (_, snapshot) = self.settled(block.id, Volume::try_snapshot)?.ok_or(Error::NotFound(block.id))?;
        block.check_read(snapshot.stamp)?;
        Ok(snapshot)
    }

    /// A finalized replica that is exactly as named, for a copy.
    pub(crate) fn exactly(&self, wanted: Replica) -> Result<Snapshot, Error> {
        let snapshot = self.snapshot(wanted.into())?;
        let replica = Block { id: wanted.block_id, stamp: snapshot.stamp }.with_length(snapshot.source.length_bytes);
        Held { replica, is_finalized: snapshot.is_finalized }.check_exactly(wanted)?;
        Ok(snapshot)
    }

    /// The files of a finalized plain replica, open for reading only.
    pub(crate) fn files(&self, block: Block) -> Result<ReplicaFiles, Error> {
        let found = self.settled(block.id, |volume, block_id| volume.plain.files(block_id))?;
        let (volume, (replica, files)) = found.ok_or(Error::NotPlain(block.id))?;
        volume.activity.note();
        block.check_read(replica.generation_stamp)?;
        Ok(files)
    }

    /// Looks a replica up, and if that fails, once more while nothing changes it.
    fn settled<T>(
        &self,
        block_id: u64,
        look_up: impl Fn(&Volume, u64) -> io::Result<Option<T>>,
    ) -> io::Result<Option<(&Volume, T)>> {
        if let Some(found) = self.working().find_map(|volume| Some((volume, look_up(volume, block_id).ok()??))) {
            return Ok(Some(found));
        }
        let _turn = self.turns.take(block_id);
        let Some((volume, _)) = self.find(block_id) else { return Ok(None) };
        let found = look_up(volume, block_id).inspect_err(|error| {
            volume.note_unreadable(block_id, error);
            self.suspects.add(block_id);
        });
        Ok(found?.map(|found| (volume, found)))
    }

    /// How much of a replica was acknowledged by this node and all after it.
    pub(crate) fn visible_bytes(&self, block: Block) -> Result<u64, Error> {
        let missing = || self.check_reachable(block.id).map_or_else(Error::from, |()| Error::NotFound(block.id));
        let replica = match self.find(block.id).ok_or_else(missing)?.1 {
            Found::Open(replica) => replica.visible(),
            Found::Finalized(replica) => replica,
        };
        block.check_read(replica.generation_stamp)?;
        Ok(replica.length)
    }
}

impl Volume {
    /// May fail or miss while the replica is being changed.
    fn try_snapshot(&self, block_id: u64) -> io::Result<Option<Snapshot>> {
        let open = self.open_replica(block_id);
        let found = match &open {
            Some(replica) => Some(replica.source()),
            None => match self.plain.files(block_id)? {
                Some((replica, files)) => {
                    let source = Source::plain(files, replica.length)?;
                    // An append may have begun, and replaced the last sum, before that was read.
                    (self.plain.get(block_id) == Some(replica)).then_some((replica.generation_stamp, source))
                }
                None => self.packed.source(block_id)?,
            },
        };
        Ok(found.map(|(stamp, source)| Snapshot { stamp, source, is_finalized: open.is_none() }))
    }

    /// For a caller that has the block's turn.
    pub(super) fn settled_snapshot(&self, block_id: u64) -> io::Result<Option<Snapshot>> {
        self.try_snapshot(block_id).inspect_err(|error| self.note_unreadable(block_id, error))
    }

    /// A replica without files is lost, unless its whole volume is.
    fn note_unreadable(&self, block_id: u64, error: &io::Error) {
        if self.check_presence().is_ok() && error.kind() == io::ErrorKind::NotFound {
            self.plain.forget(block_id);
            self.announce(block_id);
        }
    }
}
