//! The replicas on one disk.
//!
//! A replica is open, or finalized in one of two forms: a pair of plain files, or a record packed into a segment.
//! It enters its finalized form before it leaves the open set, so a look-up in that order never misses it.
//! Locks are taken in this order: an open replica's state, the open set, a form's own locks. None of the locks that
//! reports and length queries take is held across a disk access.

mod extent;
mod open;
mod packed;
mod plain;
mod source;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, btree_map::Entry},
    fs::File,
    io,
    path::Path,
    sync::Arc,
};

use howdah_wire::{
    checksum::Checksum,
    proto::node::{Replica, ReportRequest, Usage},
    transfer::short_circuit::ReplicaFiles,
};
use parking_lot::Mutex;
use tokio::sync::mpsc;

pub(crate) use self::{extent::Piece, open::Writer, source::Source};
use self::{open::OpenReplica, packed::PackedReplicas, plain::PlainReplicas};

/// A block, and the generation stamp under which somebody knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Block {
    pub(crate) id: u64,
    pub(crate) stamp: u64,
}

impl Block {
    fn with_length(self, length: u64) -> Replica {
        Replica { block_id: self.id, generation_stamp: self.stamp, length }
    }
}

/// What a writer that repairs its pipeline expects of each replica that is left.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Recovery {
    pub(crate) block: Block,
    pub(crate) new_stamp: u64,
    pub(crate) acknowledged_bytes: u64,
    pub(crate) sent_bytes: u64,
}

impl Recovery {
    /// An earlier attempt may have left any stamp between the old and the new.
    fn check(&self, replica: Replica) -> Result<(), Error> {
        let fits = (self.block.stamp..=self.new_stamp).contains(&replica.generation_stamp)
            && (self.acknowledged_bytes..=self.sent_bytes).contains(&replica.length);
        if fits { Ok(()) } else { Err(Error::Unrecoverable(replica, *self)) }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("this DataNode has no replica of block {0}")]
    NotFound(u64),
    #[error("block {0} belongs to another cluster than this DataNode")]
    OtherCluster(u64),
    #[error("this DataNode already has a replica of block {0}")]
    Exists(u64),
    #[error("the replica of block {} is stale: it has stamp {found}, not {}", wanted.id, wanted.stamp)]
    Stale { wanted: Block, found: u64 },
    #[error("the replica of block {0} is not a finalized plain file; read it over TCP")]
    NotPlain(u64),
    #[error("the replica of block {0} is finalized, and takes no more data")]
    Finalized(u64),
    #[error(
        "the replica of block {} has stamp {} and {} bytes, but the writer expects stamp {} to {} and {} to {} bytes",
        .0.block_id, .0.generation_stamp, .0.length, .1.block.stamp, .1.new_stamp, .1.acknowledged_bytes, .1.sent_bytes
    )]
    Unrecoverable(Replica, Recovery),
    #[error("the replica of block {0} was deleted, or taken over by a newer pipeline")]
    Superseded(u64),
    #[error("a packet starts at byte {offset_bytes}, but only {length_bytes} bytes have arrived")]
    Gap { offset_bytes: u64, length_bytes: u64 },
    #[error("this DataNode's disk is full; delete files and empty the trash, or add a node")]
    Full,
    #[error("this DataNode's disk failed: {0}")]
    Io(#[from] io::Error),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Policy {
    /// Whether a replica is durable before its close is acknowledged, even if the writer does not ask for that.
    pub(crate) sync_on_close: bool,
    /// Space on the disk that is left to others.
    pub(crate) reserved_bytes: u64,
}

pub(crate) struct Store {
    directory: File,
    policy: Policy,
    open: Mutex<BTreeMap<u64, Arc<OpenReplica>>>,
    plain: PlainReplicas,
    packed: PackedReplicas,
    changed: mpsc::UnboundedSender<u64>,
}

impl Store {
    /// Loads what a directory holds, and repairs what a crash left. From then on, the id of each block whose replica is
    /// finalized, abandoned or lost is sent to `changed`.
    pub(crate) fn open(directory: &Path, policy: Policy, changed: mpsc::UnboundedSender<u64>) -> io::Result<Self> {
        let (plain, unfinished) = PlainReplicas::load(directory.join("blocks"))?;
        let mut open = BTreeMap::new();
        for block in unfinished {
            if let Some((files, extent)) = plain.salvage(block)? {
                open.insert(block.id, Arc::new(OpenReplica::salvaged(block, files, extent)));
            }
        }
        Ok(Self {
            directory: File::open(directory)?,
            policy,
            open: Mutex::new(open),
            plain,
            packed: PackedReplicas::load(directory.join("segments"))?,
            changed,
        })
    }

    /// Spares the next start a scan.
    pub(crate) fn close(&self) -> io::Result<()> {
        self.packed.seal()
    }

    pub(crate) fn create(&self, block: Block, checksum: Checksum) -> Result<Writer<'_>, Error> {
        self.check_room()?;
        let replica = match self.open.lock().entry(block.id) {
            Entry::Vacant(entry) if self.finalized(block.id).is_none() => {
                Arc::clone(entry.insert(Arc::new(OpenReplica::new(block, checksum))))
            }
            _ => return Err(Error::Exists(block.id)),
        };
        Ok(Writer::first(self, replica))
    }

    /// Takes an open replica away from its writer, under a new stamp. Bytes past the acknowledged ones stay: they were
    /// verified, and are skipped when they come again.
    pub(crate) fn resume(&self, recovery: Recovery) -> Result<Writer<'_>, Error> {
        let block_id = recovery.block.id;
        match self.open_replica(block_id) {
            Some(replica) => Writer::take_over(self, replica, recovery),
            None if self.finalized(block_id).is_some() => Err(Error::Finalized(block_id)),
            None => Err(Error::NotFound(block_id)),
        }
    }

    /// Finalizes a replica under a new stamp, whether or not the failed close had reached this node.
    pub(crate) fn recover_close(&self, recovery: Recovery) -> Result<(), Error> {
        let recovery = Recovery { sent_bytes: recovery.acknowledged_bytes, ..recovery };
        match self.resume(recovery) {
            Ok(mut writer) => writer.finalize(true),
            Err(Error::Finalized(block_id)) => {
                if !(self.plain.restamp(recovery)? || self.packed.restamp(recovery)?) {
                    return Err(Error::NotFound(block_id));
                }
                self.announce(block_id);
                Ok(())
            }
            Err(error) => Err(error),
        }
    }

    /// A replica's bytes and sums as they are now, whatever happens to it afterwards.
    pub(crate) fn read(&self, block: Block) -> Result<Source, Error> {
        let found = match self.open_replica(block.id) {
            Some(replica) => Some(replica.source()),
            None => self.finalized_source(block.id).inspect_err(|_| self.announce(block.id))?,
        };
        let (stamp, source) = found.ok_or(Error::NotFound(block.id))?;
        check_stamp(block, stamp).map(|()| source)
    }

    fn finalized_source(&self, block_id: u64) -> io::Result<Option<(u64, Source)>> {
        match self.plain.files(block_id)? {
            Some((replica, files)) => Ok(Some((replica.generation_stamp, Source::plain(files, replica.length)?))),
            None => self.packed.source(block_id),
        }
    }

    /// The files of a finalized plain replica, open for reading only.
    pub(crate) fn files(&self, block: Block) -> Result<ReplicaFiles, Error> {
        let found = self.plain.files(block.id).inspect_err(|_| self.announce(block.id))?;
        let (replica, files) = found.ok_or(Error::NotPlain(block.id))?;
        check_stamp(block, replica.generation_stamp).map(|()| files)
    }

    /// How much of a replica was acknowledged by this node and all after it.
    pub(crate) fn visible_bytes(&self, block: Block) -> Result<u64, Error> {
        let visible = self.open_replica(block.id).map(|replica| replica.visible());
        let replica = visible.or_else(|| self.finalized(block.id)).ok_or(Error::NotFound(block.id))?;
        check_stamp(block, replica.generation_stamp).map(|()| replica.length)
    }

    /// Deletes the replica of each block, unless its stamp is newer. One failure does not spare the others.
    pub(crate) fn delete(&self, blocks: &[Block]) -> io::Result<()> {
        let mut outcome = Ok(());
        for &block in blocks {
            if let Some(replica) = self.open_replica(block.id) {
                outcome = outcome.and(replica.delete(self, block.stamp));
            }
            outcome = outcome.and(self.plain.delete(block));
        }
        outcome.and(self.packed.delete(blocks))
    }

    /// Returns the space of one mostly dead segment to the file system, and says whether there was one.
    pub(crate) fn compact_one(&self) -> io::Result<bool> {
        self.packed.compact_one()
    }

    /// Adds the present state of a block's replica to a report.
    pub(crate) fn describe(&self, block_id: u64, report: &mut ReportRequest) {
        let unfinished = self.open_replica(block_id).map(|replica| replica.stored());
        match (self.finalized(block_id), unfinished) {
            (Some(replica), _) => report.finalized.push(replica),
            (None, Some(replica)) => report.unfinished.push(replica),
            (None, None) => report.lost.push(block_id),
        }
    }

    pub(crate) fn open_blocks(&self) -> Vec<u64> {
        self.open.lock().keys().copied().collect()
    }

    /// The first `count` finalized replicas from a block id on, in order.
    pub(crate) fn finalized_from(&self, first_id: u64, count: usize) -> Vec<Replica> {
        let mut page = self.plain.page(first_id, count);
        page.extend(self.packed.page(first_id, count));
        page.sort_by_key(|replica| replica.block_id);
        page.truncate(count);
        page
    }

    pub(crate) fn usage(&self) -> Usage {
        let (capacity_bytes, remaining_bytes) = self.space().unwrap_or_default();
        let open = self.open.lock();
        let open_bytes = open.values().map(|replica| replica.stored().length).sum();
        let totals = [(open.len(), open_bytes), self.plain.totals(), self.packed.totals()];
        Usage {
            capacity_bytes,
            remaining_bytes,
            replica_count: totals.iter().map(|&(count, _)| count as u64).sum(),
            used_bytes: totals.iter().map(|&(_, bytes)| bytes).sum(),
            transfer_count: 0,
        }
    }

    /// The size of the disk, and how much of it new replicas may take.
    fn space(&self) -> io::Result<(u64, u64)> {
        let disk = rustix::fs::fstatvfs(&self.directory)?;
        let reserved_bytes = self.policy.reserved_bytes.saturating_add(packed::ROOM_BYTES);
        let usable = |blocks: u64| blocks.saturating_mul(disk.f_frsize).saturating_sub(reserved_bytes);
        Ok((usable(disk.f_blocks), usable(disk.f_bavail)))
    }

    fn check_room(&self) -> Result<(), Error> {
        if self.space()?.1 == 0 { Err(Error::Full) } else { Ok(()) }
    }

    fn open_replica(&self, block_id: u64) -> Option<Arc<OpenReplica>> {
        self.open.lock().get(&block_id).cloned()
    }

    fn finalized(&self, block_id: u64) -> Option<Replica> {
        self.packed.get(block_id).or_else(|| self.plain.get(block_id))
    }

    fn announce(&self, block_id: u64) {
        // Nobody listens once the node is stopping, and the next full report says the same.
        let _ = self.changed.send(block_id);
    }
}

/// A newer replica has all the bytes that the older one had; an older one may have missed some.
fn check_stamp(wanted: Block, found: u64) -> Result<(), Error> {
    if found < wanted.stamp { Err(Error::Stale { wanted, found }) } else { Ok(()) }
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(crate::envelope::about(path)),
    }
}
