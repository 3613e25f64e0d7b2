//! Replicas that arrive from another node.
//!
//! A copy is kept out of sight until it is whole, verified and durable. Only then does it take the place of what the
//! node had, and never of a later replica. So a copy that fails costs nothing, and no crash leaves half of one.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use howdah_wire::{checksum::Checksum, proto::node::Replica};

use super::{
    Block, Error, Piece, Store,
    extent::Extent,
    open::{OpenReplica, is_small},
    plain::OpenFiles,
    recency,
};
use crate::envelope::about;

/// The directory in which copies grow.
pub(super) struct Staging {
    root: Arc<Path>,
    /// Numbers the copies, since two of one block may be under way.
    copy_count: AtomicU64,
}

impl Staging {
    pub(super) fn empty(root: PathBuf) -> io::Result<Self> {
        match fs::remove_dir_all(&root) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(about(&root)(error)),
            _ => Ok(Self { root: root.into(), copy_count: AtomicU64::new(0) }),
        }
    }
}

pub(crate) struct IncomingCopy<'a> {
    store: &'a Store,
    wanted: Replica,
    is_finalized: bool,
    extent: Extent,
    /// Absent for a copy that will be packed, which gathers in `data` and `sums`.
    files: Option<OpenFiles>,
    data: Vec<u8>,
    sums: Vec<u8>,
}

impl Store {
    pub(crate) fn receive(
        &self,
        wanted: Replica,
        checksum: Checksum,
        is_finalized: bool,
    ) -> Result<IncomingCopy<'_>, Error> {
        if self.space()?.1 < wanted.length.max(1) {
            return Err(Error::Full);
        }
        self.check_replaceable(wanted)?;
        let files = (!(is_finalized && is_small(checksum, wanted.length))).then(|| {
            let id = self.staging.copy_count.fetch_add(1, Ordering::Relaxed);
            OpenFiles::create(Arc::clone(&self.staging.root), Block { id, stamp: 0 }, checksum, &[], &[])
        });
        let (extent, files) = (Extent::empty(checksum), files.transpose()?);
        Ok(IncomingCopy { store: self, wanted, is_finalized, extent, files, data: Vec::new(), sums: Vec::new() })
    }

    fn check_replaceable(&self, wanted: Replica) -> Result<(), Error> {
        match self.find(wanted.block_id).map(|found| found.stored()) {
            Some(found) if recency(found) > recency(wanted) => Err(Error::Differs { found, wanted }),
            _ => Ok(()),
        }
    }
}

impl IncomingCopy<'_> {
    pub(crate) fn append(&mut self, pieces: &[Piece<'_>]) -> Result<(), Error> {
        let mut growth = self.extent.grow(pieces)?;
        if growth.extent.length_bytes > self.wanted.length {
            return Err(self.differs(growth.extent.length_bytes));
        }
        match &mut self.files {
            Some(files) => files.append(&self.extent, &mut growth)?,
            None => growth.apply(&self.extent, &mut self.data, &mut self.sums),
        }
        self.extent = growth.extent;
        Ok(())
    }

    /// Makes the copy this node's replica, and queues its report.
    pub(crate) fn install(mut self) -> Result<(), Error> {
        let (store, block, length_bytes) = (self.store, Block::from(self.wanted), self.wanted.length);
        if self.extent.length_bytes != length_bytes {
            return Err(self.differs(self.extent.length_bytes));
        }
        self.files.iter_mut().try_for_each(|files| files.sync(length_bytes))?;
        let _turn = store.turn_to_write(block)?;
        store.check_replaceable(self.wanted)?;
        let installed = self.replace(block);
        store.announce(block.id);
        Ok(installed?)
    }

    fn replace(&mut self, block: Block) -> io::Result<()> {
        let (store, length_bytes) = (self.store, self.wanted.length);
        store.lift_fence(block);
        store.delete_files(block)?;
        let Some(files) = &mut self.files else {
            return store.packed.replace(block, self.extent.checksum, &self.sums, &self.data);
        };
        store.packed.delete(&[block])?;
        store.plain.adopt(files, block, length_bytes)?;
        if self.is_finalized {
            store.plain.finalize(files, length_bytes, true)?;
        }
        if let Some(files) = self.files.take().filter(|_| !self.is_finalized) {
            store.publish(OpenReplica::in_files(block, files, self.extent.clone()));
        }
        Ok(())
    }

    fn differs(&self, length: u64) -> Error {
        Error::Differs { found: Replica { length, ..self.wanted }, wanted: self.wanted }
    }
}

impl Drop for IncomingCopy<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.files.as_ref().map(OpenFiles::remove) {
            tracing::warn!(%error, "a failed copy stays on the disk until the next start");
        }
    }
}
