//! Replicas that are being written, or whose writer went away.
//!
//! A replica starts in memory, with what it acknowledges in the spool. If it closes while small it is packed; if it
//! outgrows that, must be synced while open, lingers or loses its writer, it moves to plain files. It has one writer at
//! a time: a recovery or a deletion ends the current writer's turn, and that writer finds out at its next step, so
//! nobody ever waits for a stalled connection.

use std::{io, ptr, sync::Arc};

use howdah_wire::{
    checksum::Checksum,
    proto::node::{Replica, fence_response::Condition},
    transfer::short_circuit::PACKED_BYTES_MAX,
};
use parking_lot::{Mutex, MutexGuard};

use super::{
    Block, Error, Recovery, Volume,
    error::is_lasting,
    extent::{Extent, Piece},
    packed::Content,
    plain::OpenFiles,
    source::{Region, Source},
    spool::Slot,
};
use crate::rules::Held;

/// Leaves room for the sums of the largest packed replica at Hadoop's default chunk size, and little more.
const BUFFERED_SUMS_BYTES_MAX: u64 = PACKED_BYTES_MAX / 64;
/// Each time that a replica has grown by this much, the disk's free space is checked and an early sync is started.
pub(super) const STRIDE_BYTES: u64 = 8 << 20;

/// Whether a replica may be held in memory, and packed.
pub(super) fn is_small(checksum: Checksum, length_bytes: u64) -> bool {
    length_bytes <= PACKED_BYTES_MAX && checksum.sums_bytes(length_bytes) <= BUFFERED_SUMS_BYTES_MAX
}

pub(super) struct OpenReplica {
    /// Held across disk accesses.
    state: Mutex<State>,
    /// For those who must not wait for `state`.
    progress: Mutex<Progress>,
}

#[derive(Clone, Copy)]
struct Progress {
    block: Block,
    stored_bytes: u64,
    visible_bytes: u64,
}

struct State {
    block: Block,
    extent: Extent,
    body: Body,
    phase: Phase,
    /// What a fence is told. A replica that was found at a start is vouched for once a writer takes it over.
    condition: Condition,
}

enum Body {
    Memory { data: Vec<u8>, sums: Vec<u8>, slot: Option<Slot> },
    Files(OpenFiles),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// The count of takeovers so far tells whose turn it is.
    Writable {
        turn: u64,
    },
    /// A write or a sync failed, and the files may hold anything past what was synced.
    Broken,
    Finalized,
    Deleted,
}

impl OpenReplica {
    pub(super) fn new(block: Block, checksum: Checksum) -> Self {
        Self::holding(block, Body::Memory { data: Vec::new(), sums: Vec::new(), slot: None }, Extent::empty(checksum))
    }

    /// Marks a replica that was open when the node last stopped.
    pub(super) fn salvaged(mut self) -> Self {
        self.state.get_mut().condition = Held { replica: self.stored(), is_finalized: false }.after_restart();
        self
    }

    pub(super) fn in_files(block: Block, files: OpenFiles, extent: Extent) -> Self {
        Self::holding(block, Body::Files(files), extent)
    }

    fn holding(block: Block, body: Body, extent: Extent) -> Self {
        let progress = Progress { block, stored_bytes: extent.length_bytes, visible_bytes: extent.length_bytes };
        let state = State { block, extent, body, phase: Phase::Writable { turn: 0 }, condition: Condition::Written };
        Self { state: Mutex::new(state), progress: Mutex::new(progress) }
    }

    pub(super) fn stored(&self) -> Replica {
        let progress = self.progress.lock();
        progress.block.with_length(progress.stored_bytes)
    }

    pub(super) fn visible(&self) -> Replica {
        let progress = self.progress.lock();
        progress.block.with_length(progress.visible_bytes)
    }

    /// The stamp, and all that is stored.
    pub(super) fn source(&self) -> (u64, Source) {
        let state = self.state.lock();
        (state.block.stamp, state.source())
    }

    /// Ends the writer's turn, and says what it left. Nothing, if the replica has just stopped being open.
    pub(super) fn fence(&self) -> Option<(Condition, Replica)> {
        let mut state = self.state.lock();
        let condition = match state.phase {
            Phase::Writable { turn } => {
                state.phase = Phase::Writable { turn: turn + 1 };
                state.condition
            }
            Phase::Broken => Condition::Recovered,
            Phase::Finalized | Phase::Deleted => return None,
        };
        Some((condition, self.stored()))
    }

    /// Makes the replica independent of the log. A failure breaks it.
    pub(super) fn leave_log(&self, volume: &Volume) -> Result<(), Error> {
        let mut state = self.state.lock();
        // A broken replica promises nothing new, but what it has promised stands.
        let is_open = !matches!(state.phase, Phase::Finalized | Phase::Deleted);
        let length_bytes = state.extent.length_bytes;
        state.guarded(volume, |state| match &mut state.body {
            Body::Files(files) if is_open => files.leave_log(length_bytes),
            _ => Ok(()),
        })
    }

    /// Ends the replica for a copy that takes its place, and leaves its files. Nothing, if it has just been finalized.
    pub(super) fn retire(&self) -> Option<Block> {
        let mut state = self.state.lock();
        (state.phase != Phase::Finalized).then(|| {
            state.phase = Phase::Deleted;
            state.block
        })
    }

    /// Deletes the replica, unless its stamp is newer than the order's or it has just been finalized.
    pub(super) fn delete(&self, volume: &Volume, order: Block) -> io::Result<()> {
        let mut state = self.state.lock();
        if !order.condemns(state.block.stamp) || matches!(state.phase, Phase::Finalized | Phase::Deleted) {
            return Ok(());
        }
        state.phase = Phase::Deleted;
        let removed = match &state.body {
            Body::Memory { .. } => Ok(()),
            Body::Files(files) => files.remove(),
        };
        volume.open.lock().remove(&state.block.id);
        removed
    }
}

impl State {
    fn source(&self) -> Source {
        let (data, sums) = match &self.body {
            Body::Memory { data, sums, .. } => (Region::Memory(data.clone()), Region::Memory(sums.clone())),
            Body::Files(files) => files.regions(),
        };
        Source::open(&self.extent, data, sums)
    }

    /// What there is to pack, if the replica is in memory.
    fn content(&self) -> Option<Content<'_>> {
        let Body::Memory { data, sums, .. } = &self.body else { return None };
        Some(Content { block: self.block, checksum: self.extent.checksum, sums, data })
    }

    /// Says that the replica is stored as a finalized one.
    fn end(&mut self, volume: &Volume) {
        self.phase = Phase::Finalized;
        volume.open.lock().remove(&self.block.id);
        volume.announce(self.block.id);
    }

    fn leave_memory(&mut self, volume: &Volume) {
        if let Err(error) = self.guarded(volume, |state| state.files(volume).map(drop)) {
            tracing::warn!(block = self.block.id, %error, "an open replica stays in memory");
        }
    }

    /// Lets a replica that is in memory outlive the process as `block`.
    fn spool(&mut self, volume: &Volume, block: Block) -> io::Result<()> {
        let Body::Memory { data, slot, .. } = &mut self.body else { return Ok(()) };
        let slot = match slot {
            Some(slot) => slot,
            None => slot.insert(volume.spool.slot()?),
        };
        if !slot.catch_up(block, self.extent.checksum, data)? {
            self.block = block;
            self.files(volume)?;
        }
        Ok(())
    }

    /// Runs disk accesses. One that fails breaks the replica, unless it met a shortage and left all as it was.
    fn guarded(&mut self, volume: &Volume, access: impl FnOnce(&mut Self) -> io::Result<()>) -> Result<(), Error> {
        volume.check_working()?;
        let outcome = volume.writing(access(self));
        let is_spoiled = matches!(&self.body, Body::Files(files) if files.is_spoiled());
        if outcome.as_ref().is_err_and(|error| is_spoiled || is_lasting(error)) {
            self.phase = Phase::Broken;
        }
        Ok(outcome?)
    }

    /// The replica's files, to which it first moves if it is in memory.
    fn files(&mut self, volume: &Volume) -> io::Result<&mut OpenFiles> {
        if let Body::Memory { data, sums, .. } = &self.body {
            volume.check_presence()?;
            self.body = Body::Files(volume.plain.create(self.block, self.extent.checksum, data, sums)?);
        }
        match &mut self.body {
            Body::Files(files) => Ok(files),
            Body::Memory { .. } => unreachable!("the replica has just left memory"),
        }
    }
}

/// The right to add to an open replica. Dropping it leaves the replica open, for a recovery to take over.
pub(crate) struct Writer<'a> {
    volume: &'a Volume,
    replica: Arc<OpenReplica>,
    turn: u64,
}

impl<'a> Writer<'a> {
    pub(super) fn first(volume: &'a Volume, replica: Arc<OpenReplica>) -> Self {
        Self { volume, replica, turn: 0 }
    }

    pub(super) fn take_over(volume: &'a Volume, replica: Arc<OpenReplica>, recovery: Recovery) -> Result<Self, Error> {
        let mut state = replica.state.lock();
        let turn = match state.phase {
            Phase::Writable { turn } => turn + 1,
            Phase::Broken => return Err(io::Error::other("an earlier write to this replica failed").into()),
            Phase::Finalized => return Err(Error::Finalized(state.block.id)),
            Phase::Deleted => return Err(Error::NotFound(state.block.id)),
        };
        recovery.check(replica.stored())?;
        (state.phase, state.condition) = (Phase::Writable { turn }, Condition::Written);
        let block = Block { stamp: recovery.new_stamp, ..state.block };
        state.guarded(volume, |state| match &mut state.body {
            Body::Memory { slot: Some(_), .. } => state.spool(volume, block),
            Body::Memory { .. } => Ok(()),
            Body::Files(files) => files.restamp(block.stamp, state.extent.length_bytes),
        })?;
        (state.block, replica.progress.lock().block) = (block, block);
        drop(state);
        Ok(Self { volume, replica, turn })
    }

    fn state(&self) -> Result<MutexGuard<'_, State>, Error> {
        let state = self.replica.state.lock();
        if state.phase == (Phase::Writable { turn: self.turn }) {
            Ok(state)
        } else {
            Err(Error::Superseded(state.block.id))
        }
    }

    pub(crate) fn block_id(&self) -> u64 {
        self.replica.stored().block_id
    }

    pub(crate) fn checksum(&self) -> Checksum {
        self.replica.state.lock().extent.checksum
    }

    /// Stores whatever is new in the pieces.
    pub(crate) fn append(&mut self, pieces: &[Piece<'_>]) -> Result<(), Error> {
        self.volume.activity.note();
        let mut state = self.state()?;
        let mut growth = state.extent.grow(pieces)?;
        let (before, length_bytes) = (state.extent.clone(), growth.extent.length_bytes);
        if growth.data.is_empty() {
            return Ok(());
        }
        if length_bytes / STRIDE_BYTES > before.length_bytes / STRIDE_BYTES {
            self.volume.room.check()?;
            if let Body::Files(files) = &mut state.body
                && self.volume.policy.sync_on_close
            {
                files.sync_early();
            }
        }
        match &mut state.body {
            Body::Memory { data, sums, .. } if is_small(before.checksum, length_bytes) => {
                growth.apply(&before, data, sums)
            }
            _ => state.guarded(self.volume, |state| state.files(self.volume)?.append(&before, &mut growth))?,
        }
        state.extent = growth.extent;
        self.replica.progress.lock().stored_bytes = length_bytes;
        Ok(())
    }

    /// Lets readers see this many bytes, because every node from here on has them.
    pub(crate) fn acknowledge(&self, length_bytes: u64) {
        let mut progress = self.replica.progress.lock();
        progress.visible_bytes = length_bytes.max(progress.visible_bytes).min(progress.stored_bytes);
    }

    /// Makes all that is stored durable.
    pub(crate) fn sync(&mut self) -> Result<(), Error> {
        self.state()?.guarded(self.volume, |state| {
            let extent = state.extent.clone();
            state.files(self.volume)?.sync_through(&self.volume.log, &extent)
        })?;
        Ok(self.volume.trim_log()?)
    }

    /// Lets what is stored outlive the process, though not a power cut.
    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        self.state()?.guarded(self.volume, |state| state.spool(self.volume, state.block))
    }

    /// Frees the memory of a replica that is not about to be packed.
    pub(crate) fn leave_memory(&mut self) -> Result<(), Error> {
        self.state().map(|mut state| state.leave_memory(self.volume))
    }

    /// Shortens the replica.
    pub(super) fn cut(&mut self, length_bytes: u64) -> Result<(), Error> {
        let mut state = self.state()?;
        let stored_bytes = state.extent.length_bytes;
        if length_bytes < stored_bytes {
            let kept = state.source().extent(length_bytes)?;
            state.guarded(self.volume, |state| state.files(self.volume)?.cut(stored_bytes, &kept))?;
            state.extent = kept;
            *self.replica.progress.lock() =
                Progress { block: state.block, stored_bytes: length_bytes, visible_bytes: length_bytes };
        }
        Ok(())
    }

    /// Ends the replica, and queues its report. It is durable if the writer or the policy asks for that.
    pub(crate) fn finalize(&mut self, sync: bool) -> Result<(), Error> {
        let durably = sync || self.volume.policy.sync_on_close;
        let mut state = self.state()?;
        state.guarded(self.volume, |State { block, extent, body, .. }| match body {
            Body::Memory { data, sums, .. } => {
                self.volume.packed.add(&[Content { block: *block, checksum: extent.checksum, sums, data }], durably)
            }
            Body::Files(files) => self.volume.plain.finalize(files, extent.length_bytes, durably),
        })?;
        state.end(self.volume);
        Ok(())
    }

    /// Like [`finalize`](Self::finalize) for each, but those in memory share one write and one sync on each volume.
    pub(crate) fn finalize_together(writers: &mut [Self]) -> Vec<Result<(), Error>> {
        let mut outcomes: Vec<_> = writers.iter().map(|_| None).collect();
        let mut by_volume: Vec<_> = writers.iter().zip(&mut outcomes).collect();
        by_volume.sort_by_key(|(writer, _)| ptr::from_ref(writer.volume));
        for group in by_volume.chunk_by_mut(|a, b| ptr::eq(a.0.volume, b.0.volume)) {
            let volume = group[0].0.volume;
            let mut packable: Vec<_> = (group.iter_mut())
                .filter_map(|(writer, outcome)| {
                    Some((writer.state().ok().filter(|it| it.content().is_some())?, &mut **outcome))
                })
                .collect();
            let contents: Vec<_> = packable.iter().filter_map(|(state, _)| state.content()).collect();
            let added = (volume.check_working())
                .and_then(|()| volume.writing(volume.packed.add(&contents, volume.policy.sync_on_close)));
            for (state, outcome) in &mut packable {
                let shared = added.as_ref().copied().map_err(|error| io::Error::new(error.kind(), error.to_string()));
                **outcome = Some(shared.map(|()| state.end(volume)).map_err(Error::from));
            }
        }
        writers.iter_mut().zip(outcomes).map(|(writer, done)| done.unwrap_or_else(|| writer.finalize(false))).collect()
    }
}

impl Drop for Writer<'_> {
    /// Frees the memory of an abandoned replica, and reports it, so that the NameNode has it deleted if it is unwanted.
    fn drop(&mut self) {
        let mut state = self.replica.state.lock();
        if state.phase == (Phase::Writable { turn: self.turn }) {
            if state.extent.length_bytes > 0 {
                state.leave_memory(self.volume);
            }
        } else if state.phase != Phase::Broken {
            return;
        }
        self.volume.announce(state.block.id);
    }
}
