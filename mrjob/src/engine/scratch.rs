//! Room for intermediate data: memory while a shared budget lasts, and then a file.
//!
//! The file never has a name, so the kernel reclaims it when its last piece is dropped or the process dies.

use std::{
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use bytes::Bytes;
use howdah_wire::settings::Settings;
use parking_lot::Mutex;
use rustix::{
    buffer::spare_capacity,
    io::{pread, retry_on_intr},
};

/// The setting of a [`MemoryBudget`].
pub const MEMORY_KEY: &str = "howdah.worker.memory";
/// Enough for Hadoop's usual sort buffer, and as much again for runs.
const MEMORY_PER_SLOT_DEFAULT_BYTES: u64 = 256 << 20;
/// Below this a merge cannot hold a frame of two runs and its output.
const TASK_BYTES_MIN: usize = 512 << 10;
/// Each slot leaves this fraction of its memory to a spare one.
const SPARE_FRACTION: usize = 8;

/// The memory of a worker. Half keeps runs, and half is divided among its slots and as many spare ones.
#[derive(Debug, Clone)]
pub struct MemoryBudget {
    /// What the scratch spaces may still take between them.
    left_bytes: Arc<AtomicUsize>,
    /// How many slots' memory no task has.
    free_slots: Arc<AtomicUsize>,
    slot_bytes: usize,
    spare_bytes: usize,
}

/// What one task may sort and merge in, until this is dropped.
pub(crate) struct Share {
    pub(crate) bytes_per_core: usize,
    slots: usize,
    free_slots: Arc<AtomicUsize>,
}

impl Drop for Share {
    fn drop(&mut self) {
        self.free_slots.fetch_add(self.slots, Ordering::Relaxed);
    }
}

impl MemoryBudget {
    /// What `settings` give a worker that runs so many tasks at once.
    pub fn configured_bytes(settings: &Settings, slots: usize) -> anyhow::Result<u64> {
        Ok(settings.size(MEMORY_KEY, slots as u64 * MEMORY_PER_SLOT_DEFAULT_BYTES)?)
    }

    pub fn new(bytes: usize, slots: usize) -> Self {
        let both_bytes = bytes / 2 / slots.max(1);
        let spare_bytes = both_bytes / SPARE_FRACTION;
        let (left_bytes, free_slots) = (Arc::new((bytes / 2).into()), Arc::new(slots.into()));
        Self { left_bytes, free_slots, slot_bytes: both_bytes - spare_bytes, spare_bytes }
    }

    /// For a task in a process of its own, whose runs must fit in its [`Share`] too. Sorting needs more than merging.
    pub(crate) fn within_share(bytes_per_core: usize, cores: usize, is_reduce: bool) -> Self {
        let slot_bytes = if is_reduce { bytes_per_core / 4 } else { bytes_per_core / 8 * 7 };
        let left_bytes = Arc::new(((bytes_per_core - slot_bytes) * cores).into());
        Self { left_bytes, free_slots: Arc::new(cores.into()), slot_bytes, spare_bytes: 0 }
    }

    fn copy(&self, bytes: &[u8]) -> Option<Bytes> {
        self.left_bytes
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(bytes.len()))
            .ok()?;
        Some(Bytes::from_owner(Charged { bytes: bytes.into(), budget: self.clone() }))
    }
}

/// Memory that goes back to its budget when dropped.
struct Charged {
    bytes: Box<[u8]>,
    budget: MemoryBudget,
}

impl AsRef<[u8]> for Charged {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Charged {
    fn drop(&mut self) {
        self.budget.left_bytes.fetch_add(self.bytes.len(), Ordering::Relaxed);
    }
}

/// Stores pieces that are written once and share a lifetime. Any number of threads may use it.
#[derive(Debug)]
pub struct Scratch {
    directory: PathBuf,
    budget: MemoryBudget,
    /// The file, once one is needed, and where its next piece goes.
    file: Mutex<Option<(Arc<File>, u64)>>,
}

impl Scratch {
    pub fn new(directory: PathBuf, budget: MemoryBudget) -> Self {
        Self { directory, budget, file: Mutex::default() }
    }

    /// A slot's memory for each of the task's cores, or a spare one's once those are taken.
    pub(crate) fn take_share(&self, cores: usize) -> Share {
        let MemoryBudget { free_slots, slot_bytes, spare_bytes, .. } = &self.budget;
        let taking = |free: usize| Some(free.saturating_sub(cores));
        let slots = free_slots.fetch_update(Ordering::Relaxed, Ordering::Relaxed, taking).unwrap_or(0).min(cores);
        let bytes_per_core = (slots * slot_bytes + (cores - slots) * spare_bytes) / cores.max(1);
        Share { bytes_per_core: bytes_per_core.max(TASK_BYTES_MIN), slots, free_slots: Arc::clone(free_slots) }
    }

    pub(super) fn store(&self, bytes: &[u8]) -> io::Result<Piece> {
        if let Some(bytes) = self.budget.copy(bytes) {
            return Ok(Piece::Memory(bytes));
        }
        self.append(bytes).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot spill to {}: {error}", self.directory.display()))
        })
    }

    fn append(&self, bytes: &[u8]) -> io::Result<Piece> {
        let mut guard = self.file.lock();
        let (file, end) = match &mut *guard {
            Some(open) => open,
            none => none.insert((Arc::new(tempfile::tempfile_in(&self.directory)?), 0)),
        };
        let (file, offset) = (Arc::clone(file), *end);
        *end += bytes.len() as u64;
        drop(guard);
        file.write_all_at(bytes, offset)?;
        Ok(Piece::File { file, offset, length: bytes.len() })
    }
}

/// Some bytes in a [`Scratch`].
#[derive(Debug, Clone)]
pub(super) enum Piece {
    Memory(Bytes),
    File { file: Arc<File>, offset: u64, length: usize },
}

impl Piece {
    pub(super) fn len(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::File { length, .. } => *length,
        }
    }

    pub(super) fn load(&self) -> io::Result<Bytes> {
        match self {
            Self::Memory(bytes) => Ok(bytes.clone()),
            Self::File { file, offset, length } => {
                let mut bytes = Vec::with_capacity(*length);
                while bytes.len() < *length {
                    let offset = offset + bytes.len() as u64;
                    if retry_on_intr(|| pread(file, spare_capacity(&mut bytes), offset))? == 0 {
                        return Err(io::ErrorKind::UnexpectedEof.into());
                    }
                }
                bytes.truncate(*length);
                Ok(bytes.into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_and_spare_ones_together_stay_within_half_the_memory() {
        let scratch = Scratch::new(PathBuf::new(), MemoryBudget::new(512 << 20, 2));
        let megabytes = |share: &Share| share.bytes_per_core >> 20;
        let [first, second, third, fourth] = [1; 4].map(|cores| scratch.take_share(cores));
        assert_eq!([&first, &second, &third, &fourth].map(megabytes), [112, 112, 16, 16]);
        drop((first, third));
        assert_eq!(megabytes(&scratch.take_share(2)), (112 + 16) / 2);
        drop((second, fourth));
        assert_eq!(megabytes(&scratch.take_share(2)), 112);
    }
}
