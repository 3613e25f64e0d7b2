//! The replicas on one disk.
//!
//! A replica is open, or finalized in one of two forms: a pair of plain files, or a record packed into a segment.
//! It enters its new form before it leaves the old one, so a look-up that holds the open set never misses it.
//! Locks are taken in this order: a block's turn, an open replica's state, the open set, a form's own locks. None of
//! the locks that reports and length queries take is held across a disk access.

mod copy;
mod extent;
mod log;
mod open;
mod packed;
mod plain;
mod reading;
mod recovery;
mod segment;
mod source;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io,
    path::Path,
    sync::Arc,
};

use howdah_wire::{
    checksum::Checksum,
    proto::node::{Replica, ReportRequest, Usage},
};
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc;

use self::{copy::Staging, log::SyncLog, open::OpenReplica, packed::PackedReplicas, plain::PlainReplicas};
pub(crate) use self::{extent::Piece, open::Writer, reading::Snapshot, recovery::Recovery, source::Source};

/// Blocks share this many locks, so that a change to one rarely waits for another's.
const TURN_COUNT: usize = 1_024;

/// A block, and the generation stamp under which somebody knows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Block {
    pub(crate) id: u64,
    pub(crate) stamp: u64,
}

impl From<Replica> for Block {
    fn from(replica: Replica) -> Self {
        Self { id: replica.block_id, stamp: replica.generation_stamp }
    }
}

impl Block {
    pub(crate) fn with_length(self, length: u64) -> Replica {
        Replica { block_id: self.id, generation_stamp: self.stamp, length }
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
    #[error("block {0} is being recovered under stamp {1}, so its writer has lost the lease")]
    Fenced(u64, u64),
    #[error("block {0} was not fenced under stamp {1} since this DataNode started")]
    Unfenced(u64, u64),
    #[error(
        "the replica of block {} has stamp {} and {} bytes, which does not fit stamp {} and {} bytes",
        found.block_id, found.generation_stamp, found.length, wanted.generation_stamp, wanted.length
    )]
    Differs { found: Replica, wanted: Replica },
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

enum Found {
    Open(Arc<OpenReplica>),
    Finalized(Replica),
}

impl Found {
    fn stored(&self) -> Replica {
        match self {
            Self::Open(replica) => replica.stored(),
            Self::Finalized(replica) => *replica,
        }
    }
}

pub(crate) struct Store {
    directory: File,
    policy: Policy,
    open: Mutex<BTreeMap<u64, Arc<OpenReplica>>>,
    plain: PlainReplicas,
    packed: PackedReplicas,
    log: SyncLog,
    staging: Staging,
    /// The stamp of each block's recovery that has begun and not ended.
    fences: Mutex<HashMap<u64, u64>>,
    turns: Vec<Mutex<()>>,
    changed: mpsc::UnboundedSender<u64>,
}

impl Store {
    /// Loads what a directory holds, and repairs what a crash left. From then on, the id of each block whose replica is
    /// finalized, abandoned or lost is sent to `changed`.
    pub(crate) fn open(directory: &Path, policy: Policy, changed: mpsc::UnboundedSender<u64>) -> io::Result<Self> {
        let (plain, unfinished) = PlainReplicas::load(directory.join("blocks"))?;
        let (log, logged) = SyncLog::load(directory.join("log"))?;
        let mut open = BTreeMap::new();
        for block in unfinished {
            if let Some((files, extent)) = plain.salvage(block, logged.get(&block).map_or(&[], Vec::as_slice))? {
                open.insert(block.id, Arc::new(OpenReplica::salvaged(block, files, extent)));
            }
        }
        let store = Self {
            directory: File::open(directory)?,
            policy,
            open: Mutex::new(open),
            plain,
            packed: PackedReplicas::load(directory.join("segments"))?,
            log,
            staging: Staging::empty(directory.join("copies"))?,
            fences: Mutex::default(),
            turns: std::iter::repeat_with(Mutex::default).take(TURN_COUNT).collect(),
            changed,
        };
        store.trim_log()?;
        store.drop_doubles()?;
        Ok(store)
    }

    /// A crash in the middle of a move leaves a block both packed and in files. The later of the two stays, but files
    /// that are open and shorter were never complete.
    fn drop_doubles(&self) -> io::Result<()> {
        let open: Vec<_> = self.open.lock().values().map(|replica| (replica.stored(), true)).collect();
        let finalized = self.plain.page(0, usize::MAX).into_iter().map(|replica| (replica, false));
        for (plain, is_open) in finalized.chain(open) {
            let Some(packed) = self.packed.get(plain.block_id) else { continue };
            if recency(plain) > recency(packed) && !(is_open && plain.length < packed.length) {
                self.packed.delete(&[packed.into()])?;
            } else {
                self.delete_files(plain.into())?;
            }
        }
        Ok(())
    }

    /// Spares the next start a scan and a replay.
    pub(crate) fn close(&self) -> io::Result<()> {
        self.log.end();
        self.trim_log().and(self.packed.seal())
    }

    fn trim_log(&self) -> io::Result<()> {
        self.log.trim(|| {
            let open: Vec<_> = self.open.lock().values().cloned().collect();
            for replica in open {
                if let Err(error) = replica.leave_log() {
                    tracing::error!(block = replica.stored().block_id, %error, "cannot sync an open replica");
                }
            }
        })
    }

    pub(crate) fn create(&self, block: Block, checksum: Checksum) -> Result<Writer<'_>, Error> {
        self.check_room()?;
        let _turn = self.turn_to_write(block)?;
        if self.find(block.id).is_some() {
            return Err(Error::Exists(block.id));
        }
        Ok(Writer::first(self, self.publish(OpenReplica::new(block, checksum))))
    }

    /// Deletes the replica of each block, unless its stamp is newer. One failure does not spare the others.
    pub(crate) fn delete(&self, blocks: &[Block]) -> io::Result<()> {
        let mut outcome = Ok(());
        for &block in blocks {
            let _turn = self.turn(block.id);
            self.lift_fence(block);
            outcome = outcome.and(self.delete_files(block));
        }
        outcome.and(self.packed.delete(blocks))
    }

    /// Deletes a replica that is one too many, if it is finalized and exactly this, and reports what is left.
    pub(crate) fn discard(&self, replica: Replica) -> io::Result<()> {
        let _turn = self.turn(replica.block_id);
        if matches!(self.find(replica.block_id), Some(Found::Finalized(found)) if found == replica) {
            self.plain.delete(replica.into())?;
            self.packed.delete(&[replica.into()])?;
        }
        self.announce(replica.block_id);
        Ok(())
    }

    /// Deletes an open or plain replica, unless its stamp is newer.
    fn delete_files(&self, block: Block) -> io::Result<()> {
        let open = self.open_replica(block.id).map_or(Ok(()), |replica| replica.delete(self, block.stamp));
        open.and(self.plain.delete(block))
    }

    /// Waits until a packed replica has been deleted, moved or replaced.
    pub(crate) async fn waste(&self) {
        self.packed.waste.notified().await;
    }

    /// Returns the space of one mostly dead segment to the file system, and says whether there was one.
    pub(crate) fn compact_one(&self) -> io::Result<bool> {
        self.packed.compact_one()
    }

    /// Adds the present state of a block's replica to a report.
    pub(crate) fn describe(&self, block_id: u64, report: &mut ReportRequest) {
        match self.find(block_id) {
            Some(Found::Finalized(replica)) => report.finalized.push(replica),
            Some(Found::Open(replica)) => report.unfinished.push(replica.stored()),
            None => report.lost.push(block_id),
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
            ..Usage::default()
        }
    }

    /// The size of the disk, and how much of it new replicas may take.
    fn space(&self) -> io::Result<(u64, u64)> {
        let disk = rustix::fs::fstatvfs(&self.directory)?;
        let reserved_bytes = self.policy.reserved_bytes.saturating_add(packed::ROOM_BYTES + log::ROOM_BYTES);
        let usable = |blocks: u64| blocks.saturating_mul(disk.f_frsize).saturating_sub(reserved_bytes);
        Ok((usable(disk.f_blocks), usable(disk.f_bavail)))
    }

    fn check_room(&self) -> Result<(), Error> {
        if self.space()?.1 == 0 { Err(Error::Full) } else { Ok(()) }
    }

    fn open_replica(&self, block_id: u64) -> Option<Arc<OpenReplica>> {
        self.open.lock().get(&block_id).cloned()
    }

    fn find(&self, block_id: u64) -> Option<Found> {
        let open = self.open.lock();
        match open.get(&block_id) {
            Some(replica) => Some(Found::Open(Arc::clone(replica))),
            None => self.plain.get(block_id).or_else(|| self.packed.get(block_id)).map(Found::Finalized),
        }
    }

    fn publish(&self, replica: OpenReplica) -> Arc<OpenReplica> {
        let (block_id, replica) = (replica.stored().block_id, Arc::new(replica));
        self.open.lock().insert(block_id, Arc::clone(&replica));
        replica
    }

    /// Held through every change of a block's replica, except those that its writer makes.
    fn turn(&self, block_id: u64) -> MutexGuard<'_, ()> {
        self.turns[block_id as usize % TURN_COUNT].lock()
    }

    fn announce(&self, block_id: u64) {
        // Nobody listens once the node is stopping, and the next full report says the same.
        let _ = self.changed.send(block_id);
    }
}

/// Orders the replicas of one block. Within one stamp a replica only grows.
fn recency(replica: Replica) -> (u64, u64) {
    (replica.generation_stamp, replica.length)
}

fn remove_if_present(path: &Path) -> io::Result<()> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.map_err(crate::envelope::about(path)),
    }
}
