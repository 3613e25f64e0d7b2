//! Replicas that arrive from another node.
//!
//! A copy is kept out of sight until it is whole, verified and durable. Only then does it take the place of what the
//! node had, and never of a later replica or a sound like. So a copy that fails costs nothing, and no crash leaves half
//! of one, or none.

use std::{
    fs, io,
    path::{Path, PathBuf},
    ptr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use howdah_wire::{
    checksum::{Checksum, malformed},
    proto::node::{Replica, store_request::Stored},
};

use super::{
    Block, Error, Piece, Store, Volume,
    extent::Extent,
    open::{OpenReplica, STRIDE_BYTES, is_small},
    packed::Content,
    plain::OpenFiles,
};
use crate::{
    envelope::about,
    rules::{self, Held, Refusal},
};

/// Bounds the turns that are held through one sync.
const COPIES_PER_PIECE_MAX: usize = 512;
/// Takes a disk little longer than a client's own sync.
const BUSY_PIECE_BYTES: usize = 192 << 10;
/// After such a piece, clients have the disk for this many times as long, within a limit that keeps repair going.
const BUSY_REST_FACTOR: u32 = 2;
const BUSY_REST_MAX: Duration = Duration::from_millis(10);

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
    volume: &'a Volume,
    wanted: Held,
    extent: Extent,
    /// Absent for a copy that will be packed, which gathers in `data` and `sums`.
    files: Option<OpenFiles>,
    data: Vec<u8>,
    sums: Vec<u8>,
}

impl Store {
    pub(crate) fn receive(
        &self,
        replica: Replica,
        checksum: Checksum,
        is_finalized: bool,
    ) -> Result<IncomingCopy<'_>, Error> {
        self.check_replacement(Held { replica, is_finalized })?;
        let holder = self.find(replica.block_id).map(|(volume, _)| volume).filter(|it| it.room.takes(replica.length));
        let volume = holder.map_or_else(|| self.place(replica.length), Ok)?;
        let files = (!(is_finalized && is_small(checksum, replica.length))).then(|| {
            volume.check_presence()?;
            let block = Block { id: volume.staging.copy_count.fetch_add(1, Ordering::Relaxed), stamp: 0 };
            volume.writing(OpenFiles::create(Arc::clone(&volume.staging.root), block, checksum, &[], &[]))
        });
        let (wanted, extent, files) = (Held { replica, is_finalized }, Extent::empty(checksum), files.transpose()?);
        Ok(IncomingCopy { store: self, volume, wanted, extent, files, data: Vec::new(), sums: Vec::new() })
    }

    /// Verifies small finalized replicas, and makes them this node's. Returns those that it refuses.
    ///
    /// Clients' closes share the same segments. While there are any, the copies go in small pieces, one at a time, and
    /// leave most of the disk's time to them.
    pub(crate) fn receive_packed(&self, mut copies: &[Stored]) -> Vec<(u64, String)> {
        let mut refused = Vec::new();
        while !copies.is_empty() {
            let making_way = self.working().any(Volume::is_busy).then(|| self.making_way.lock());
            let mut room_bytes = if making_way.is_some() { BUSY_PIECE_BYTES } else { usize::MAX };
            let has_room = |copy: &&Stored| {
                let had_room = room_bytes > 0;
                room_bytes = room_bytes.saturating_sub(copy.data.len());
                had_room
            };
            let piece;
            (piece, copies) = copies.split_at(copies.iter().take(COPIES_PER_PIECE_MAX).take_while(has_room).count());
            let began = Instant::now();
            refused.extend(self.receive_piece(piece));
            if making_way.is_some() {
                thread::sleep((began.elapsed() * BUSY_REST_FACTOR).min(BUSY_REST_MAX));
            }
        }
        refused
    }

    /// Whoever sent a copy that is refused is wrong about this node. So the replica is reported, and also checked.
    fn check_replacement(&self, copy: Held) -> Result<(), Refusal> {
        let block_id = copy.replica.block_id;
        let Some((volume, found)) = self.find(block_id) else { return Ok(()) };
        rules::check_replacement(Some(found.held()), volume.damaged.contains(block_id), copy).inspect_err(|_| {
            volume.announce(block_id);
            self.suspects.add(block_id);
        })
    }

    /// With one sync.
    fn receive_piece(&self, copies: &[Stored]) -> Vec<(u64, String)> {
        let block_id = |copy: &Stored| copy.replica.unwrap_or_default().block_id;
        let (mut admitted, mut refused) = (Vec::new(), Vec::new());
        let _turns = self.turns.take_all(copies.iter().map(block_id));
        for copy in copies {
            let is_first = !admitted.iter().any(|it: &Content<'_>| it.block.id == block_id(copy));
            match self.admit_packed(copy) {
                Ok(content) if is_first => admitted.push(content),
                Ok(_) => refused.push((block_id(copy), "it was sent twice".to_owned())),
                Err(error) => refused.push((block_id(copy), error.to_string())),
            }
        }
        let length_bytes = admitted.iter().map(|content| content.data.len() as u64).sum();
        if let Err(error) = self.place(length_bytes).and_then(|volume| self.install_packed(volume, &admitted)) {
            refused.extend(admitted.iter().map(|content| (content.block.id, error.to_string())));
        }
        refused
    }

    fn admit_packed<'a>(
        &self,
        Stored { replica, meta, data }: &'a Stored,
    ) -> Result<Content<'a>, Box<dyn std::error::Error>> {
        let replica = replica.ok_or("no replica was named")?;
        let (header, sums) = meta.split_first_chunk().ok_or("a copy comes with its sums")?;
        let (block, checksum) = (Block::from(replica), Checksum::from_meta_header(*header)?);
        let is_whole = data.len() as u64 == replica.length && sums.len() as u64 == checksum.sums_bytes(replica.length);
        if !is_whole || checksum.sums_bytes(1) == 0 || !is_small(checksum, replica.length) {
            return Err("a copy in a batch is small, whole, and comes with its sums".into());
        }
        (checksum.verify(data, sums))
            .map_err(|mismatch| malformed(format!("the chunk at byte {} arrived damaged", mismatch.offset_bytes)))?;
        self.fences.lock().admit(block)?;
        self.check_replacement(Held { replica, is_finalized: true })?;
        Ok(Content { block, checksum, sums, data })
    }

    /// The caller has the blocks' turns.
    fn install_packed(&self, volume: &Volume, copies: &[Content<'_>]) -> Result<(), Error> {
        let blocks: Vec<_> = copies.iter().map(|copy| copy.block).collect();
        volume.check_presence()?;
        volume.writing(volume.packed.replace(copies))?;
        let cleared = blocks.iter().try_for_each(|&block| volume.delete_files(block));
        Ok(cleared.and(self.supersede(volume, &blocks))?)
    }

    /// Ends all that belonged to what copies on `volume` have replaced, and has them reported.
    fn supersede(&self, volume: &Volume, blocks: &[Block]) -> io::Result<()> {
        let others = self.working().filter(|other| !ptr::eq(*other, volume));
        let mut outcome = others.map(|other| other.delete(blocks)).fold(Ok(()), Result::and);
        for &block in blocks {
            self.fences.lock().lift(block);
            volume.damaged.set(block.id, false);
            outcome = outcome.and(volume.writing(volume.digests.forget(block.id)));
            volume.announce(block.id);
        }
        outcome
    }

    /// A finalized replica that is exactly as named, for [`receive_packed`](Self::receive_packed). Nothing if it is too
    /// large for that.
    pub(crate) fn pack(&self, wanted: Replica) -> Result<Option<Stored>, Error> {
        let source = self.exactly(wanted)?.source;
        if !is_small(source.checksum, wanted.length) {
            return Ok(None);
        }
        let (sums, data) = source.verified(0, wanted.length as usize)?;
        let meta = [&source.checksum.meta_header()[..], &sums].concat();
        Ok(Some(Stored { replica: Some(wanted), meta, data }))
    }
}

impl IncomingCopy<'_> {
    pub(crate) fn append(&mut self, pieces: &[Piece<'_>]) -> Result<(), Error> {
        let mut growth = self.extent.grow(pieces)?;
        let length_bytes = growth.extent.length_bytes;
        if length_bytes > self.wanted.replica.length {
            return Err(self.differs(length_bytes));
        }
        match &mut self.files {
            Some(files) => {
                self.volume.check_working()?;
                if length_bytes / STRIDE_BYTES > self.extent.length_bytes / STRIDE_BYTES {
                    self.volume.room.check()?;
                    files.sync_early();
                }
                self.volume.writing(files.append(&self.extent, &mut growth))?;
            }
            None => growth.apply(&self.extent, &mut self.data, &mut self.sums),
        }
        self.extent = growth.extent;
        Ok(())
    }

    /// If clients are using the volume, puts what has arrived on the disk, so that their syncs never find much ahead of
    /// them. Says whether it did.
    pub(crate) fn make_way(&mut self) -> Result<bool, Error> {
        let Some(files) = self.files.as_mut().filter(|_| self.volume.is_busy()) else { return Ok(false) };
        self.volume.writing(files.sync_data())?;
        Ok(true)
    }

    /// Makes the copy this node's replica, and queues its report.
    pub(crate) fn install(mut self) -> Result<(), Error> {
        let (store, volume, Held { replica, is_finalized }) = (self.store, self.volume, self.wanted);
        let block = Block::from(replica);
        if self.extent.length_bytes != replica.length {
            return Err(self.differs(self.extent.length_bytes));
        }
        volume.check_presence()?;
        volume.writing(self.files.iter_mut().try_for_each(OpenFiles::sync_content))?;
        let _turn = store.turn_to_write(block)?;
        store.check_replacement(self.wanted)?;
        let Some(files) = &mut self.files else {
            let content = Content { block, checksum: self.extent.checksum, sums: &self.sums, data: &self.data };
            return store.install_packed(volume, &[content]);
        };
        let old_open = volume.open_replica(block.id).and_then(|open| open.retire());
        let adopted = volume.writing(volume.plain.adopt(files, self.wanted, old_open));
        match self.files.take_if(|_| adopted.is_ok()) {
            Some(files) if !is_finalized => {
                drop(volume.publish(OpenReplica::in_files(block, files, self.extent.clone())))
            }
            _ => drop(volume.open.lock().remove(&block.id)),
        }
        adopted.inspect_err(|_| volume.announce(block.id))?;
        let cleared = volume.freeing(|| volume.packed.delete(&[block]));
        Ok(cleared.and(store.supersede(volume, &[block]))?)
    }

    fn differs(&self, length: u64) -> Error {
        let wanted = self.wanted.replica;
        Refusal::Differs { found: Replica { length, ..wanted }, wanted }.into()
    }
}

impl Drop for IncomingCopy<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.files.as_ref().filter(|_| self.volume.is_working()).map(OpenFiles::remove) {
            tracing::warn!(%error, "a failed copy stays on the disk until the next start");
        }
    }
}
