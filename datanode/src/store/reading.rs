//! Finding a replica for a reader. A reader waits for a change to the block only if it would otherwise fail.

use std::io;

use howdah_wire::transfer::short_circuit::ReplicaFiles;

use super::{Block, Error, Found, Source, Store};

/// A replica at one moment.
pub(crate) struct Snapshot {
    pub(crate) stamp: u64,
    pub(crate) is_finalized: bool,
    pub(crate) source: Source,
}

impl Store {
    /// A replica's bytes and sums as they are now, whatever happens to it afterwards.
    pub(crate) fn read(&self, block: Block) -> Result<Source, Error> {
        self.snapshot(block).map(|snapshot| snapshot.source)
    }

    /// Like [`read`](Self::read), with the state that the replica was in.
    pub(crate) fn snapshot(&self, block: Block) -> Result<Snapshot, Error> {
        let snapshot = self.settled(block.id, || self.try_snapshot(block.id))?.ok_or(Error::NotFound(block.id))?;
        check_stamp(block, snapshot.stamp).map(|()| snapshot)
    }

    /// May fail or miss while the replica is being changed.
    pub(super) fn try_snapshot(&self, block_id: u64) -> io::Result<Option<Snapshot>> {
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

    /// The files of a finalized plain replica, open for reading only.
    pub(crate) fn files(&self, block: Block) -> Result<ReplicaFiles, Error> {
        let (replica, files) =
            self.settled(block.id, || self.plain.files(block.id))?.ok_or(Error::NotPlain(block.id))?;
        check_stamp(block, replica.generation_stamp).map(|()| files)
    }

    /// Looks a replica up, and if that fails, once more while nothing changes it. One without files is lost.
    fn settled<T>(&self, block_id: u64, look_up: impl Fn() -> io::Result<Option<T>>) -> io::Result<Option<T>> {
        if let Ok(Some(found)) = look_up() {
            return Ok(Some(found));
        }
        let _turn = self.turn(block_id);
        look_up().inspect_err(|error| {
            if error.kind() == io::ErrorKind::NotFound {
                self.plain.forget(block_id);
                self.announce(block_id);
            }
        })
    }

    /// How much of a replica was acknowledged by this node and all after it.
    pub(crate) fn visible_bytes(&self, block: Block) -> Result<u64, Error> {
        let replica = match self.find(block.id).ok_or(Error::NotFound(block.id))? {
            Found::Open(replica) => replica.visible(),
            Found::Finalized(replica) => replica,
        };
        check_stamp(block, replica.generation_stamp).map(|()| replica.length)
    }
}

/// A newer replica has all the bytes that the older one had; an older one may have missed some.
fn check_stamp(wanted: Block, found: u64) -> Result<(), Error> {
    if found < wanted.stamp { Err(Error::Stale { wanted, found }) } else { Ok(()) }
}
