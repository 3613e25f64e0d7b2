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

const MEMORY: &str = "howdah.worker.memory";
/// Enough for Hadoop's usual sort buffer, and as much again for runs.
const MEMORY_PER_SLOT_DEFAULT_BYTES: u64 = 256 << 20;
/// Below this a merge cannot hold a frame of two runs and its output.
const TASK_BYTES_MIN: usize = 512 << 10;

/// The memory of a worker. Half keeps runs, and half is divided among the tasks that sort and merge at once.
#[derive(Debug, Clone)]
pub struct MemoryBudget {
    /// What the scratch spaces may still take between them.
    left_bytes: Arc<AtomicUsize>,
    task_bytes: usize,
}

impl MemoryBudget {
    /// What `settings` give a worker that runs so many tasks at once.
    pub fn configured_bytes(settings: &Settings, slots: usize) -> anyhow::Result<u64> {
        Ok(settings.size(MEMORY, slots as u64 * MEMORY_PER_SLOT_DEFAULT_BYTES)?)
    }

    pub fn new(bytes: usize, slots: usize) -> Self {
        Self { left_bytes: Arc::new((bytes / 2).into()), task_bytes: (bytes / 2 / slots.max(1)).max(TASK_BYTES_MIN) }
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

    /// What one task may hold on each of its cores.
    pub(crate) fn task_bytes(&self) -> usize {
        self.budget.task_bytes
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
                let mut bytes = vec![0; *length];
                file.read_exact_at(&mut bytes, *offset)?;
                Ok(bytes.into())
            }
        }
    }
}
